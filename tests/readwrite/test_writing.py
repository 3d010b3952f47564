import csv
import json
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import jsonschema
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.stats
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import readwrite, sim
from hypertempo.core.labels import sorted_labels
from hypertempo.core.network import Network
from hypertempo.core.records import Origin
from hypertempo.readwrite import parquet

STORED = Path(__file__).with_name("stored")
MIXED = st.recursive(st.integers() | st.text(max_size=4) | st.just(0.5), lambda x: st.tuples(x, x), max_leaves=3)
TEXT = st.text("ab7=+-@'\",;#%<\\ \té", max_size=4).map(lambda text: f"{text.strip()}x")


@st.composite
def records(draw, labels):
    nodes = sorted_labels(draw(st.sets(labels, min_size=2, max_size=5)))
    first, step = draw(st.sampled_from([0.0, -7.5, 0.3, 1.5e9])), draw(st.sampled_from([None, 1.0, 0.1, 20.0, 1 / 3]))
    moments = (st.floats(0, 9) if step is None else st.integers(0, 8)).map(lambda k: k * (step or 1))
    window = (first, first + 12 * (step or 1))
    if draw(st.booleans()):
        groups = draw(st.lists(st.lists(st.integers(0, len(nodes) - 1), min_size=1, unique=True), max_size=5))
        time = first + np.sort([draw(moments) for _ in groups])
        members, offsets = np.array(sum(groups, []), np.int32), np.cumsum([0, *map(len, groups)])  # noqa: RUF017
        return ht.Groups(
            nodes, offsets, members, time, window, step, draw(st.sampled_from([None, members[offsets[:-1]]]))
        )
    pairs = draw(st.sets(st.sampled_from(list(combinations(range(len(nodes)), 2))), min_size=1))
    network, _ = Network.from_pairs(nodes, *np.array(list(pairs)).T)
    link = np.array(draw(st.lists(st.integers(0, len(pairs) - 1), max_size=6)), int)
    start, end = first + np.sort(np.reshape([draw(moments) for _ in range(2 * len(link))], (2, -1)), axis=0)
    record = ht.Contacts.from_intervals(network, link, start, end, window)
    return record if step is None else record.windowed(step)


@st.composite
def records_with_gaps(draw, labels):
    record = draw(records(labels))
    low, step = record.window[0], record.resolution or 1
    return record.without((low + step * k, low + step * (k + 1)) for k in draw(st.sets(st.integers(0, 11), max_size=2)))


def again(record, path):
    readwrite.write(record, path)
    return readwrite.read(path)


@pytest.mark.parametrize("suffix", ["parquet", "json"])
@given(record=records_with_gaps(MIXED))
def test_stored_formats_keep_everything(suffix, tmp_path_factory, record):
    back = again(replace(record, notes=("A note.",)), tmp_path_factory.getbasetemp() / f"record.{suffix}")
    assert back == record
    assert (repr(back.nodes), back.notes[0]) == (repr(record.nodes), "A note.")


@pytest.mark.parametrize("suffix", ["csv", "dat.gz"])
@given(record=records_with_gaps(TEXT) | records_with_gaps(st.integers(-5, 5)))
def test_text_keeps_the_window_and_what_is_silent(suffix, tmp_path_factory, record):
    assert again(record, tmp_path_factory.getbasetemp() / f"record.{suffix}") == record


def test_a_run_in_continuous_time_survives_csv(tmp_path):
    graph = nx.complete_graph(8)
    graph.add_node(99)
    run = sim.simulate(ht.Pithon(graph, alpha=0.02, tau=1, sigma=0.5), t_max=30, seed=0)
    assert 0 < len(np.unique(run.link)) < 28
    assert again(run, tmp_path / "run.csv") == run
    assert readwrite.read_network(tmp_path / "run.csv") == run.network
    assert readwrite.read(tmp_path / "run.csv", resolution=4) == run.windowed(4)


def test_contact_rows_are_plain_when_they_say_it_all(read_text, tmp_path):
    readwrite.write(read_text("0 a b\n20 b a\n20 b c"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "t,i,j\n0,a,b\n20,a,b\n20,b,c\n"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("steps", [1, 150_000])  # pandas infers types for 131,072 rows at a time
def test_any_reader_opens_a_csv_that_describes_itself(steps, tmp_path):
    frame = pl.DataFrame({"t": range(steps), "i": "a", "j": "b"})
    record = readwrite.read(frame, resolution=1, window=(-9, steps), gaps=[(-5, -2)], nodes=["a", "b", "c, d"])
    path = tmp_path / "out.csv"
    assert again(record, path) == record
    assert pl.read_csv(path).drop("hypertempo").equals(frame)
    theirs = pd.read_csv(path)
    assert theirs.drop(columns="hypertempo").to_dict("list") == frame.to_dict(as_series=False)
    for separator in ",;":
        theirs.assign(remark="checked").to_csv(path, sep=separator)
        assert readwrite.read(path) == record


def test_a_csv_without_its_description(read_text, tmp_path):
    record = read_text("0 a b\n20 a b\n40 b c", window=(0, 100))
    readwrite.write(record, path := tmp_path / "out.csv", rows_only=True)
    assert path.read_text() == "t,i,j\n0,a,b\n20,a,b\n40,b,c\n"
    readwrite.write(record, path)
    pl.read_csv(path).head(2).write_csv(path)
    assert any("lost its description" in note for note in readwrite.read(path).notes)


def test_no_cell_is_a_formula(tmp_path):
    labels = ["=1+1", "+x", "-x", "@x", "'x", "[red]\\%<"]
    record = readwrite.read(pl.DataFrame({"t": range(5), "i": labels[1:], "j": labels[:-1]}), nodes=[*labels, "=y"])
    assert again(record, tmp_path / "out.csv") == record
    with (tmp_path / "out.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]


@pytest.mark.parametrize("pair", [(2, "2"), ("a", " a"), ("a", "b\nc"), ("1", "1.0")])
def test_text_refuses_labels_that_it_would_lose(pair, tmp_path):
    record = ht.Groups(sorted_labels(pair), np.array([0, 2]), np.arange(2), np.zeros(1), (0, 1))
    with pytest.raises(ht.HypertempoError, match="parquet"):
        readwrite.write(record, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


TRIANGLE = nx.complete_graph([2, "2", (0, 1)])
MODELS = [
    ht.Pithon(TRIANGLE, alpha=0.3, tau=sp.Rational(1, 3), sigma=0.5, coupling=(1 - ht.symbols.alpha) / ht.symbols.tau),
    ht.Pithon.complete(3, tau0=2, tau1=sp.sqrt(2), sigma=0),
    ht.Pithon(nx.path_graph(9), alpha=0.1, tau=1, sigma=0.5),
    ht.Hoad({1: np.linspace(0, 1, 5), 2: np.linspace(1, 0, 5)}, clock="discrete"),
    ht.Hoad({1: ht.laws.PowerLaw(3.5, 0.1, np.inf), 2: scipy.stats.gamma(2), 3: ht.laws.Discrete([1, 2], [3, 1])}, n=9),
    ht.HiddenVariables(1, ht.laws.Uniform(0, 1), lambda x, y: sp.Min(1, sp.exp(-x * y) / ht.symbols.N), n=9),
    ht.HiddenVariables(1, ht.laws.Uniform(0, 1), lambda x, y: sp.Piecewise((1, x + y > 1), (0, True)), n=9),
]


@pytest.fixture(scope="module")
def run():
    return sim.simulate(MODELS[0], t_max=3, seed=0)


@pytest.mark.parametrize("suffix", ["parquet", "json"])
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_origin(model, suffix, run, tmp_path):
    origin = Origin(model, 2**70, "by hand")
    assert again(replace(run, origin=origin), tmp_path / f"run.{suffix}").origin == origin


@pytest.mark.parametrize(
    "model", [MODELS[0], MODELS[3], ht.LinkModel(TRIANGLE, lambda link, state, k, n: 1 + state * k / 3)], ids=repr
)
def test_the_stored_origin_makes_the_record_again(model, tmp_path):
    record = sim.simulate(model, t_max=5, seed=None)
    origin = again(record, tmp_path / "run.parquet").origin
    assert sim.simulate(origin.model, t_max=5, seed=origin.seed) == record


def test_a_model_without_a_stored_form_leaves_its_description(run, tmp_path):
    model = ht.Pithon(TRIANGLE, tau=sp.Function("f")(sp.Symbol("x")))
    back = again(replace(run, origin=Origin(model, 1, "")), tmp_path / "run.json")
    assert (back, back.origin.model) == (run, repr(model))


@pytest.mark.parametrize("name", ["version1.parquet", "version1.json"])
def test_files_of_version_1_stay_readable(name):
    record = readwrite.read(STORED / name)
    assert (record.nodes, record.network.links) == ((2, "2", "silent", (0, 1)), ((2, "2"), (2, (0, 1))))
    assert readwrite.to_frame(record).rows() == [(20, 60, 2, "2")]
    assert (record.window, record.resolution) == ((0, 100), 20)
    assert record.origin == Origin(ht.Pithon(record.graph, alpha=0.3, tau=60, sigma=sp.Rational(1, 2)), 0, "by hand")


@pytest.mark.parametrize("suffix", ["parquet", "json", "csv"])
def test_a_newer_version_is_refused_by_name(suffix, read_text, tmp_path, monkeypatch):
    record = read_text("0 a b\n20 a b", window=(0, 100))
    with monkeypatch.context() as newer:
        newer.setattr("hypertempo.readwrite.stored.PLAIN_VERSION", 3)
        readwrite.write(record, tmp_path / f"new.{suffix}")
    with pytest.raises(ht.HypertempoError, match="format version 3"):
        readwrite.read(tmp_path / f"new.{suffix}")


@pytest.mark.parametrize("suffix", ["parquet", "json", "csv", "tsv"])
def test_files_of_version_2_stay_readable(suffix, spells):
    record = readwrite.read(STORED / f"version2.{suffix}")
    assert (record.nodes, record.window, record.resolution) == (("a", "b", "c", "d"), (0, 200), 20)
    assert (spells(record), record.gaps) == ([(0, 40, "a", "b"), (120, 140, "b", "c")], ((40, 100), (160, 180)))


@pytest.mark.parametrize(("gaps", "version"), [([], "1"), ([(40, 60)], "2")])
@pytest.mark.parametrize("suffix", ["json", "csv", "tsv"])
def test_only_gaps_need_version_2(gaps, version, suffix, read_text, tmp_path):
    readwrite.write(read_text("0 a b\n20 a b", window=(0, 100), gaps=gaps), path := tmp_path / f"out.{suffix}")
    assert re.findall(r'(?:"version": |# hypertempo\t)(\d)', path.read_text()) == [version]


@pytest.mark.parametrize(
    ("old", "new"),
    [('"end": 60.0', '"end": 600.0'), ('"Pithon"', '"print"'), ('"links"', '"gone"'), ('"rational"', '"x"')],
)
def test_an_edited_stored_file_is_reported(old, new, read_text):
    with pytest.raises(ht.HypertempoError, match="damaged"):
        read_text((STORED / "version1.json").read_text().replace(old, new))


def number(n):
    return {"rational": [str(n), "1"]}


def call(operation, *arguments):
    return {"operation": operation, "arguments": [number(x) if isinstance(x, int) else x for x in arguments]}


@pytest.mark.parametrize(
    "tree",
    [
        call("Pow", 9, call("Pow", 9, call("Pow", 9, 9))),
        call("Pow", call("Pow", call("Pow", {"rational": ["1001", "1000"]}, 999), 999), 999),
        call("Pow", call("Mul", 9, {"symbol": "x", "assumptions": {}}), 10**9),
        call("Pow", {"real": 9.0}, call("Pow", {"real": 9.0}, {"real": 1e300})),
        call("exp", call("exp", call("exp", call("exp", 9)))),
        call("factorial", call("factorial", 20)),
        call("fibonacci", 10**12),
    ],
)
def test_a_stored_number_that_is_too_large_to_compute_is_refused(tree, read_text):
    document = json.loads((STORED / "version1.json").read_text())
    document["metadata"]["hypertempo"]["origin"]["model"]["parameters"]["tau"] = tree
    with pytest.raises(ht.LimitError, match="stored model"):
        read_text(json.dumps(document))


def test_parquet_of_others_and_broken_parquet(read_text, spells, tmp_path):
    pl.DataFrame({"u": ["a"] * 3, "v": ["b"] * 3, "time": [0, 20, 60]}).write_parquet(tmp_path / "table.parquet")
    assert spells(readwrite.read(tmp_path / "table.parquet")) == [(0, 40, "a", "b"), (60, 80, "a", "b")]
    with pytest.raises(ht.HypertempoError, match="truncated"):
        read_text((STORED / "version1.parquet").read_bytes()[:-20])
    pl.DataFrame({"t": np.zeros(10**6, np.int32)}).write_parquet(tmp_path / "flood.parquet")
    with ht.budget(gigabytes=0.01), pytest.raises(ht.LimitError):
        readwrite.read(tmp_path / "flood.parquet")


def test_hif_is_valid_under_the_schema(data, run, tmp_path):
    schema = json.loads((data / "hif/hif_schema.json").read_text())
    for record in (run, sim.simulate(MODELS[3], t_max=3, seed=0), replace(run, origin=Origin(MODELS[4], 0, ""))):
        readwrite.write(record, tmp_path / "out.json")
        document = json.loads((tmp_path / "out.json").read_text(), parse_constant=pytest.fail)
        jsonschema.validate(document, schema)
        assert (len(document["nodes"]), len(document["edges"])) == (len(record.nodes), len(record))
        assert all("timestamp" in edge["attrs"] for edge in document["edges"])


@pytest.mark.parametrize(("failure", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, ht.HypertempoError)])
def test_an_interrupted_write_leaves_the_old_file(failure, raised, run, tmp_path, monkeypatch):
    def fail(frame, path, **options):
        path.write_text("half")
        raise failure

    monkeypatch.setattr(parquet.pl.DataFrame, "write_parquet", fail)
    (path := tmp_path / "old.parquet").write_text("old")
    with pytest.raises(raised):
        readwrite.write(run, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_a_write_keeps_links_and_permissions(tmp_path):
    (target := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(target)
    with readwrite.atomic_write(link) as temporary:
        temporary.write_text("new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(
    ("name", "message"), [("a.xlsx", ".parquet"), ("no/a.csv", "does not exist"), ("d.csv", "folder")]
)
def test_output_paths_are_checked_at_once(name, message, tmp_path):
    (tmp_path / "d.csv").mkdir()
    with pytest.raises(ht.HypertempoError, match=re.escape(message)):
        readwrite.check_output(tmp_path / name)
