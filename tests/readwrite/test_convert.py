import gc
import json

import numpy as np
import polars as pl
import pytest
import xgi
from hypergraphx.readwrite.hif import read_hif

import hypertempo as ht
from hypertempo import readwrite


@pytest.fixture
def contacts(read_text):
    return read_text("t i j\n0 1 2\n20 1 2\n20 2 3\n80 1 2", nodes=range(1, 5))


@pytest.fixture
def groups(read_text):
    return read_text(
        "t,group,node,initiator\n0.5,x,a,1\n0.5,x,b,0\n0.5,x,c,0\n1,y,a,0\n1,y,b,1", nodes=["a", "b", "c", "d"]
    )


def test_networkx(contacts, groups):
    graph = readwrite.to_networkx(contacts)
    assert (list(graph), list(graph.edges(data="weight"))) == ([1, 2, 3, 4], [(1, 2, 60), (2, 3, 20)])
    assert list(readwrite.to_networkx(groups).edges(data="count")) == [("a", "b", 2), ("a", "c", 1), ("b", "c", 1)]


@pytest.mark.parametrize("convert", [readwrite.to_frame, readwrite.to_pandas])
def test_frames_read_back(convert, contacts, groups):
    for record in (contacts, groups):
        assert readwrite.read(convert(record), nodes=record.nodes) == record


def test_xgi_takes_objects_and_files(contacts, groups, tmp_path):
    for record, members, times in (
        (contacts, [{1, 2}, {2, 3}, {1, 2}], [0, 20, 80]),
        (groups, [set("abc"), set("ab")], [0.5, 1]),
    ):
        readwrite.write(record, tmp_path / "ours.json")
        for hypergraph in (readwrite.to_xgi(record), xgi.read_hif(tmp_path / "ours.json")):
            assert (hypergraph.edges.members(), set(hypergraph.nodes)) == (members, set(record.nodes))
            assert hypergraph.edges.attrs("timestamp").aslist() == times
        xgi.write_hif(hypergraph, tmp_path / "theirs.json")
        assert readwrite.read(tmp_path / "theirs.json") == record


def test_xgi_keeps_tuples_as_labels(tmp_path):
    import pandas as pd

    record = readwrite.read(pd.DataFrame({"t": [0, 1], "i": [(0, 0), (0, 1)], "j": [(0, 1), (1, 1)]}))
    assert readwrite.to_xgi(record).edges.members() == [{(0, 0), (0, 1)}, {(0, 1), (1, 1)}]


def test_hypergraphx_takes_objects_and_files(contacts, groups, tmp_path):
    temporal = readwrite.to_hypergraphx(contacts)
    assert sorted(temporal.get_edges()) == [(0, (1, 2)), (20, (1, 2)), (20, (2, 3)), (80, (1, 2))]
    assert ({type(time) for time, _ in temporal.get_edges()}, temporal.num_nodes()) == ({int}, 4)
    temporal = readwrite.to_hypergraphx(groups)
    assert sorted(temporal.get_edges()) == [(0, ("a", "b", "c")), (1, ("a", "b"))]
    assert {"time_origin": 0.5, "time_unit": 0.5}.items() <= temporal.get_hypergraph_metadata().items()
    readwrite.write(groups, tmp_path / "groups.json")
    opened = read_hif(str(tmp_path / "groups.json"))
    assert (opened.num_nodes(), sorted(opened.get_sizes())) == (4, [2, 3])


def test_continuous_time_needs_steps_for_hypergraphx(read_text):
    record = read_text("start,end,i,j\n0,1.37,a,b\n2.91,4,a,b")
    with pytest.raises(ht.HypertempoError, match="resolution="):
        readwrite.to_hypergraphx(record)
    assert [time for time, _ in readwrite.to_hypergraphx(record, resolution=2).get_edges()] == [0, 2]


def test_hif_of_others(read_text, spells):
    def hif(*attrs):
        edges = [{"edge": k, "attrs": x} for k, x in enumerate(attrs)]
        return json.dumps({"edges": edges, "incidences": [{"edge": k, "node": n} for k in (0, 1) for n in (2, "2")]})

    assert spells(read_text(hif({"start": 0, "end": 1.5}, {"start": 3, "end": 4})))[0] == (0, 1.5, 2, "2")
    assert list(read_text(hif({"out": 5}, {"out": 4}), columns="t=out")) == [(4, (2, "2")), (5, (2, "2"))]
    with pytest.raises(ht.HypertempoError, match="edge at index 1: the time is missing"):
        read_text(hif({"time": 5}, {}))


@pytest.mark.parametrize("name", ["frame", "contact_rows", "pandas", "networkx", "xgi", "hypergraphx"])
def test_only_records_convert(name):
    with pytest.raises(ht.HypertempoError, match="Contacts"):
        getattr(readwrite, f"to_{name}")([(0, 1)])


def test_steps_of_a_slice_keep_their_number():
    frame = pl.DataFrame({"t": np.arange(-1000, 50, 2) / 10, "i": "a", "j": "b"})
    window = (0.03, 5)
    for part in (
        readwrite.read(frame, resolution=0.1).between(*window),
        readwrite.read(frame, resolution=0.1, window=window),
    ):
        times = readwrite.to_contact_rows(part)["t"].to_list()
        assert times == pytest.approx([k / 10 for k in range(2, 50, 2)], abs=1e-9)


def test_converters_leave_the_garbage_collector_as_it_was(contacts):
    with pytest.raises(ht.HypertempoError):
        readwrite.to_xgi(None)
    assert gc.isenabled()
    gc.disable()
    try:
        readwrite.to_hypergraphx(contacts)
        assert not gc.isenabled()
    finally:
        gc.enable()
