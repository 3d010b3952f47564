"""Files that are easy to misread. Each gives the right record, or a question whose option does."""

import datetime as dt
import re
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgi
from hypergraphx import Hypergraph, TemporalHypergraph

import hypertempo as ht
from hypertempo import readwrite

CASES = Path(__file__).with_name("cases")
T = 1_560_426_900  # 2019-06-13 11:55:00 UTC


def active(record):
    return np.sum(record.end - record.start)


def rows(times, header="t,i,j"):
    return "\n".join([header, *(f"{time},a,b" for time in times)])


@pytest.mark.parametrize(
    ("name", "option", "options", "nodes", "links", "time"),
    [
        ("attributes-as-nodes.csv", None, {}, 24, 18, 1360),
        ("duration-with-unit.csv", None, {}, 9, 8, 600),
        ("no-break-space.csv", None, {}, 3, 2, 60),
        ("local-midnights.csv", None, {}, 5, 6, 24 * 86_400),
        ("dynamic.gexf", None, {}, 3, 2, 100),
        ("tacoma.taco", None, {}, 4, 2, 6),
        ("start-duration-no-header.csv", "'i,j,t,duration'", {"columns": "i,j,t,duration"}, 6, None, 3_727_000),
        ("missing-partner.csv", "skip_invalid=True", {"skip_invalid": True}, 5, 5, 15 * 20),
        ("open-ties.csv", "window=", {"window": (0, 10)}, 4, 4, 24),
        ("day-and-hour.csv", "'i,j,date,t'", {"columns": "i,j,date,t"}, 4, 4, 12),
        ("household-and-member.csv", "NAME+NAME", {"columns": "i=h1+m1,j=h2+m2,date=day,t=hour"}, 12, 14, 24),
    ],
)
def test_contacts(name, option, options, nodes, links, time):
    if option:
        with pytest.raises(ht.HypertempoError, match=re.escape(option)):
            readwrite.read(CASES / name)
    record = readwrite.read(CASES / name, **options)
    assert (len(record.nodes), active(record)) == (nodes, time)
    assert links in (None, record.network.n_links)


@pytest.mark.parametrize("name", ["person-and-room.csv", "household-and-member.csv"])
def test_a_question_shows_the_rows_and_suggests_no_wrong_nodes(name):
    with pytest.raises(ht.HypertempoError, match="does not settle") as caught:
        readwrite.read(CASES / name)
    assert (CASES / name).read_text().splitlines()[1].replace(",", "  ") in str(caught.value)
    assert "columns='" not in str(caught.value)


def test_members_numbered_within_households_are_asked_about(read_text):
    with pytest.raises(ht.HypertempoError, match="spans two columns"):
        read_text("t,hh1,id1,hh2,id2\n0,P,1,P,2\n20,P,1,Q,1")


@pytest.mark.parametrize(
    ("name", "columns", "kept", "skipped"),
    [("empty-recipient.tsv", "t,i,j,_,_,duration:s", 8, 4), ("missed-calls.csv", None, 15, 5)],
)
def test_invalid_rows_are_skipped_and_counted(name, columns, kept, skipped):
    with pytest.raises(ht.HypertempoError, match="skip_invalid=True"):
        readwrite.read(CASES / name)
    record = readwrite.read(CASES / name, columns=columns, skip_invalid=True)
    assert len(record) == kept
    assert any(note.startswith("Rows left out") and note.endswith(f": {skipped}.") for note in record.notes)


def test_na_is_a_node_only_when_asked_for(read_text):
    text = "t,i,j\n0,007,NA\n20,x,null\n40,x,007"
    with pytest.raises(ht.HypertempoError, match="named NA or the like, give columns='t,i,j'"):
        read_text(text)
    assert read_text(text, columns="t,i,j").nodes == ("007", "NA", "null", "x")
    with pytest.raises(ht.HypertempoError, match="a node is missing"):
        readwrite.read(CASES / "missing-partner.csv", columns="t,i,j")
    for members in ([["a", "b", np.nan], ["a", None, "c"]], [[1, 2, np.nan], [1.0, pd.NA, 3]]):
        assert readwrite.read(pd.DataFrame({"t": [0, 1], "members": members})).sizes.tolist() == [2, 2]


def test_days_and_hours_add_up():
    record = readwrite.read(CASES / "day-and-hour.csv", columns="i,j,date,t")
    assert record.start.tolist() == [24 * day + hour for day in (1, 2, 3) for hour in (8, 9, 10, 11)]


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2,100\n1,2,3,120\n2,1,3,140\n3,1,2,160",
        "0,a,b\n1,b,c\n2,a,b",
        "1 2 5\n2 3 1\n1 3 2\n1 2 7\n3 1 9",
        "% sym posweighted\n1 2 1\n2 3 1\n1 3 2\n1 2 7",
        f"{T} a b 13/06/2019 11:55\n{T + 60} b c 13/06/2019 11:56",
        f"{T} a b 20\n{T + 60} b c 40",
        "a b 1 0\na b 1 20\nb c 1 60\nc a 1 80",  # steps of 20, or contacts that last 1
    ],
)
def test_an_index_a_weight_or_a_duration_is_not_guessed(text, read_text):
    with pytest.raises(ht.HypertempoError, match="does not settle"):
        read_text(text)


def test_an_interval_trace_whose_ends_cannot_be_durations(read_text, spells):
    assert spells(read_text("a b 100 120\nb c 110 190\na b 130 140"))[-1] == (130, 140, "a", "b")


@pytest.mark.parametrize(("title", "no", "yes"), [("active", 0, 1), ("in_contact", "FALSE", "TRUE")])
def test_only_the_true_rows_are_contacts(title, no, yes, read_text, spells):
    text = f"t,i,j,{title}\n0,a,b,{no}\n20,a,b,{yes}\n40,a,b,{no}"
    with pytest.raises(ht.HypertempoError, match="columns='t,i,j,active'"):
        read_text(text)
    record = read_text(text, columns="t,i,j,active")
    assert (spells(record), record.window) == ([(20, 40, "a", "b")], (0, 60))


@pytest.mark.parametrize(
    ("header", "row", "columns", "length"),
    [
        ("time,i,j,duration_s", f"{T}000,a,b,20", None, 20_000),
        ("time,i,j,duration_min", f"{T},a,b,2", None, 120),
        ("time,i,j,duration_min", "100,a,b,2", "t:s,i,j,duration", 120),
        ("time,i,j,duration", "2019-06-13 11:55:20,a,b,01:20", "t,i,j,duration:min", 80),
        ("t,i,j,exposure_time", f"{T},a,b,30", "t,i,j,duration", 30),
        ("time,i,j,length", f"{T},a,b,30", "t,i,j,duration", 30),
    ],
)
def test_a_duration_is_used_in_its_unit_or_asked_about(header, row, columns, length, read_text):
    if columns:
        with pytest.raises(ht.HypertempoError, match="duration"):
            read_text(f"{header}\n{row}")
    assert active(read_text(f"{header}\n{row}", columns=columns)) == length


@pytest.mark.parametrize("window", [None, (T - 100, T + 10_000)])
def test_rows_near_a_grid_point_belong_to_it(window, read_text):
    steps = np.array([k for k in range(300) if k % 5 < 3])
    jitter = np.random.default_rng(0).uniform(-0.005, 0.005, len(steps))
    record = read_text(rows(np.round(T + 20 * steps + jitter, 3)), resolution=20, window=window)
    assert record.end - record.start == pytest.approx([60] * 60)


def test_a_few_local_midnights(read_text):
    record = read_text(rows([1615525200, 1615611600, 1615698000, 1615780800, 1615867200]))
    assert (record.resolution, active(record)) == (86_400, 5 * 86_400)


def test_fine_times(read_text):
    record = read_text(rows(T * 10**9 + 123 + 10**7 * k for k in (0, 1, 2, 5, 6, 9)))
    assert (record.resolution, len(record)) == (1e7, 3)
    frame = pl.DataFrame({"t": [dt.time(9, 0, 0, 250_000 * k) for k in (1, 2, 3)], "i": "a", "j": "b"})
    assert readwrite.read(frame).window == (32_400.25, 32_401)


@pytest.mark.parametrize(
    "times", ["2019-01-01 2019-02-01 2019-03-01", "2019-01-31 2019-02-28 2019-03-31", "2019-01 2019-02 2019-03"]
)
@pytest.mark.parametrize("digits", [False, True])
def test_months_are_asked_about(times, digits, read_text):
    text = rows(times.replace("-", "" if digits else "-").split())
    with pytest.raises(ht.HypertempoError, match="resolution='month'"):
        read_text(text)
    record = read_text(text, resolution="month", window=("2019-01-01", "2020-01-01"))
    assert (record.window, record.resolution, active(record)) == ((49 * 12, 50 * 12), 1, 3)


@pytest.mark.parametrize(
    ("times", "cause", "options", "span"),
    [
        (["12:58", "12:59", "1:00"], "12-hour clock", {"date_format": "24h", "resolution": 60}, 12 * 3600),
        (["2019-06-13 12:59", "2019-06-13 01:00"], "12-hour clock", {"date_format": "24h", "resolution": 60}, 43_200),
        (["00:20", "00:40", "01:00"], "minutes and seconds", {"columns": "t:min,i,j"}, 60),
        (["00:20", "00:40", "01:00"], "minutes and seconds", {"date_format": "%M:%S"}, 60),
        (["00:20", "00:40", "01:00"], "hours and minutes", {"columns": "t:h,i,j"}, 3600),
    ],
)
def test_clocks_are_asked_about(times, cause, options, span, read_text):
    with pytest.raises(ht.HypertempoError, match=cause):
        read_text(rows(times))
    assert read_text(rows(times), **options).span == span


def test_a_date_format_has_pythons_meaning_or_is_refused(read_text):
    text = rows(["13/06/2019 11:55:00.25", "13/06/2019 11:55:00.5"])
    assert read_text(text, date_format="%d/%m/%Y %H:%M:%S.%f").window == (T + 0.25, T + 0.75)
    for times, date_format in [
        (["13/06/19", "14/06/19"], "%d/%m/%Y"),
        (["13/06/2019", "14/06/19"], "%d/%m/%Y"),
        (["13/06/2019 11:55 CET", "13/06/2019 11:56 EST"], "%d/%m/%Y %H:%M %Z"),
        (["11:55:00:25", "11:55:00:5"], "%H:%M:%S:%f"),
    ]:
        with pytest.raises(ht.HypertempoError, match="date_format"):
            read_text(rows(times), date_format=date_format)


def test_between_takes_the_dates_that_window_takes(read_text):
    text, window = rows(range(T, T + 400, 20)), ("2019-06-13 11:56", "2019-06-13T13:58:00+02:00")
    assert read_text(text).between(*window) == read_text(text, window=window)
    assert read_text(text).between(*window).window == (T + 60, T + 180)


def test_hypergraphs_of_other_libraries():
    groups = [(0, (1, 2, 3)), (1, (1, 2)), (2, (2, 3, 4))]
    theirs, temporal = xgi.Hypergraph(), TemporalHypergraph()
    for time, members in groups:
        theirs.add_edge(members, timestamp=time)
        temporal.add_edge(members, time)
    for source in (CASES / "hypergraphx-temporal.json", theirs, temporal):
        assert list(readwrite.read(source)) == groups
    for timeless in (xgi.Hypergraph([[1, 2]]), Hypergraph([(1, 2)])):
        with pytest.raises(ht.HypertempoError, match="no times"):
            readwrite.read(timeless)


def test_tacomas_changes_are_its_lists(read_text):
    changes = '"t0": 0, "t": [2, 3], "edges_initial": [[0, 1]], "edges_in": [[[1, 2]], []], "edges_out": [[], [[0, 1]]]'
    record = read_text(f'{{"type": "edge_changes", "N": 4, "tmax": 5, {changes}}}', "x.taco")
    assert record == readwrite.read(CASES / "tacoma.taco")


def test_a_workbook_with_a_title_and_dates(tmp_path, spells):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "x.xlsx", {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        sheet = book.add_worksheet()
        book.add_worksheet()
        sheet.write(0, 0, "Contacts in June")
        sheet.write_row(2, 0, ["Time", "ID1", "ID2"])
        for k in range(3):
            sheet.write_row(3 + k, 0, [dt.datetime(2019, 6, 13, 11, 55, 20 * k), 1, 2 + k // 2])
    assert spells(readwrite.read(tmp_path / "x.xlsx")) == [(T, T + 40, 1, 2), (T + 40, T + 60, 1, 3)]


def test_matrix_market_with_one_percent_sign(read_text):
    record = read_text("%MatrixMarket matrix coordinate pattern symmetric\n4 4 2\n2 1\n4 1\n")
    assert (record.nodes, record.network.links) == ((1, 2, 3, 4), ((1, 2), (1, 4)))


@pytest.mark.parametrize("text", ["t,i,j\n0,1,2\n20,2,3\n40,3,4", "t,members\n0,1;2\n20,2;3\n40,3;4"])
@pytest.mark.parametrize(
    ("edit", "nodes", "pairs"),
    [
        (lambda h: h.add_node(9), (1, 2, 3, 4, 9), [(1, 2), (2, 3), (3, 4)]),
        (lambda h: h.remove_node(4), (1, 2, 3), [(1, 2), (2, 3)]),
        (lambda h: h.remove_node(4, strong=True), (1, 2, 3), [(1, 2), (2, 3)]),
        (lambda h: xgi.convert_labels_to_integers(h, in_place=True), (0, 1, 2, 3), [(0, 1), (1, 2), (2, 3)]),
        (
            lambda h: h.add_edge([1, 4], idx=9, timestamp=0, start=0, end=20),
            (1, 2, 3, 4),
            [(1, 2), (1, 4), (2, 3), (3, 4)],
        ),
    ],
)
def test_our_hif_after_xgi_has_edited_it(text, edit, nodes, pairs, read_text, tmp_path):
    readwrite.write(read_text(text, window=(0, 100)), path := tmp_path / "x.json")
    edit(hypergraph := xgi.read_hif(path))
    xgi.write_hif(hypergraph, path)
    record = readwrite.read(path)
    assert (tuple(record.nodes), record.window, record.resolution) == (nodes, (0, 100), 20)
    assert sorted(readwrite.read_graph(path).edges) == pairs


@pytest.mark.parametrize("header", ["", "t i j class_i class_j\n", "time id1 id2 class1 class2\n"])
def test_node_attributes_stay_with_the_record(header, read_text, tmp_path):
    text, classes = header + "0 1 2 MP PC\n20 2 3 PC PC\n40 3 1 PC MP", {"class": {1: "MP", 2: "PC", 3: "PC"}}
    record = read_text(text)
    kept = [record, record.between(20), record.windowed(30)]
    for name in ("x.parquet", "x.json"):
        readwrite.write(record, tmp_path / name)
        kept.append(readwrite.read(tmp_path / name))
    kept += [readwrite.read(getattr(readwrite, f"to_{name}")(record)) for name in ("networkx", "xgi", "hypergraphx")]
    assert [other.attributes for other in kept] == [classes] * len(kept)
    assert read_text(text, nodes=["1", "2"]).attributes == {"class": {"1": "MP", "2": "PC"}}
    assert read_text(text + "\n60 1 2 PC PC").attributes == {}  # node 1 has two values


@pytest.mark.parametrize("text", ["0 a b x y\n20 a b x y", "start,end,i,j\n0,1.37,a,b\n2.91,4,a,b"])
@pytest.mark.parametrize("kind", ["graphml", "gml", "gexf"])
def test_networkx_can_save_the_graph(text, kind, read_text, tmp_path):
    graph = readwrite.to_networkx(read_text(text))
    getattr(nx, f"write_{kind}")(graph, tmp_path / "graph")
    assert getattr(nx, f"read_{kind}")(tmp_path / "graph").edges["a", "b"]["weight"] == graph.edges["a", "b"]["weight"]
