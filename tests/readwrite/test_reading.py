import datetime as dt
import re

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo import readwrite

T = 1_560_426_900  # 2019-06-13 11:55:00 UTC
ROWS = [(T, 1, 2), (T + 20, 1, 2), (T + 20, 2, 3), (T + 40, 1, 3), (T + 400, 1, 2)]
SPELLS = [(T, T + 40, 1, 2), (T + 20, T + 40, 2, 3), (T + 40, T + 60, 1, 3), (T + 400, T + 420, 1, 2)]


def lines(pattern, top="", end="\n"):
    moment = lambda t: dt.datetime.fromtimestamp(t, dt.UTC)  # noqa: E731
    return top + "".join(
        pattern.format(t=t, i=i, j=j, d=moment(t), local=moment(t + 7200), k=k + 1) + end
        for k, (t, i, j) in enumerate(ROWS)
    )


SAVED = {
    "spaces": lines("{t} {i} {j}"),
    "aligned": lines("  {t}   {i} \t{j} "),
    "windows": lines("{t}\t{i}\t{j}", end="\r\n"),
    "old mac": lines("{t},{i},{j}", end="\r"),
    "time last": lines("{i},{j},{t}"),
    "konect": lines("{i} {j} 1\t{t}", "% sym\n% 5 3 3\n"),
    "classes": lines("{t} {i} {j} MP MP"),
    "spreadsheet": lines("{t},0;{i};{j}", "\ufeffContacts, June;;\n;;\nTIME;ID1;ID2\n", "\r\n;;\r\n"),
    "title with a year": lines("{t} {i} {j}", "2019 study\nt i j\n"),
    "units": lines("{t},{i},{j}", "time,source,target\n(s),-,-\n"),
    "excel separator": lines("{t};{i};{j}", "sep=;\nt;i;j\n"),
    "commented header": lines("{j} {t} {i}", "# j t i\n"),
    "trailing commas": lines("{t},{i},{j},", "t,i,j\n"),
    "typed": lines('{t}, "{i}" , {j}', "t, i, j\n"),
    "R": lines('"{k}" {t} "{i}" "{j}"', '"t" "i" "j"\n'),
    "pandas": lines("{k},{t},{i}.0,{j}", ",0,1,2\n"),
    "unknown names": lines("{t}|{i}|{j}", "zeit|wer|wen\n"),
    "wide digits": lines("{t},{i},{j}", "t,i,j\n").replace("156", "１５６"),
    "thousands": lines('"{t:,}",{i},{j}'),
    "notes": lines('{t},{i},{j},"a;\n""b"", c"', "t,i,j,note\n"),
    "inches": lines('{t},{i},{j},5" away', "t,i,j,note\n"),
    "joined": lines("{t},{i},{j}", end="\nt,i,j\n", top="t,i,j\n"),
    "ISO": lines("{d:%Y-%m-%dT%H:%M:%S}Z,{i},{j}"),
    "zone": lines("{local:%Y-%m-%d %H:%M:%S}.000+02:00,{i},{j}"),
    "date then clock": lines("{d:%Y-%m-%d %H:%M:%S} {i} {j}"),
    "day first": lines("{i};{j};{d:%d/%m/%Y %H:%M:%S}"),
    "month first": lines("{d:%m/%d/%y},{d:%I:%M:%S %p},{i},{j}", "Date,Time,From,To\n"),
    "dots": lines("{d:%d.%m.%Y %H:%M:%S};{i};{j}"),
    "short year": lines("{d:%d-%b-%y %H:%M:%S},{i},{j}"),
    "month name first": lines('"{d:%B %d, %Y %H:%M:%S}",{i},{j}'),
    "month name": lines("{d:%d %b %Y %H:%M:%S}\t{i}\t{j}"),
    "duration": lines("{i},{j},{t},20", "node_a,node_b,onset,duration\n"),
}


@pytest.mark.parametrize("form", SAVED)
def test_the_same_contacts_however_they_are_saved(form, read_text, spells):
    record = read_text(SAVED[form])
    assert (spells(record), record.window, record.resolution) == (SPELLS, (T, T + 420), 20)


@pytest.mark.parametrize("form", ["spaces", "notes", "joined", "spreadsheet", "month first"])
def test_a_broken_row_is_reported_with_its_line(form, read_text):
    text = SAVED[form] + "\n\nbroken\n"
    with pytest.raises(ht.HypertempoError, match=f"line {len(text.splitlines())}:"):
        read_text(text)


@pytest.mark.parametrize("first", [0, 100, -2, T, 1000 * T])
def test_four_steps(first, read_text):
    record = read_text("".join(f"{first + t} a {j}\n" for t, j in zip((0, 0, 2, 3), "bcbb", strict=True)))
    assert (record.resolution, record.window) == (1, (first, first + 4))


def test_fractions_of_a_second_with_a_decimal_comma(read_text):
    record = read_text("t;i;j\n0,1;a;b\n0,2;a;b\n0,30000000000000004;a;b\n0,7;a;c\n")
    assert (record.resolution, len(record)) == (0.1, 2)
    assert record.window == pytest.approx((0.1, 0.8))


def test_a_stray_first_row_moves_neither_the_step_nor_the_grid(read_text, spells):
    record = read_text("93 a c\n" + "".join(f"{t} a b\n" for t in range(100, 500, 20)))
    assert spells(record) == [(80, 100, "a", "c"), (100, 500, "a", "b")]


def test_a_long_run_of_missing_dates(read_text, monkeypatch):
    monkeypatch.setattr("hypertempo.readwrite.times.BLOCK_ROWS", 2)
    text = "t,i,j\n01/06/2019,a,b\n02/06/2019,a,b\nNA,a,b\n,a,b\n13/06/2019,a,b"
    assert read_text(text, skip_invalid=True).span == 13 * 86_400


def test_days_whose_clocks_are_out_of_step(read_text):
    times = [*range(0, 400, 20), *range(86_407, 86_807, 20)]
    assert read_text("".join(f"{t} a b\n" for t in times)).resolution == 20


def test_a_weight_before_the_time_is_no_start(read_text, spells):
    text = "1 2 1 20\n1 2 3 40\n2 3 2 80\n1 3 1 80"
    with pytest.raises(ht.HypertempoError, match="columns='i,j,_,t'"):
        read_text(text)
    assert spells(read_text("% sym posweighted\n" + text))[0] == (20, 60, 1, 2)
    assert spells(read_text(f"1 2 1 {T}\n1 2 1 {T + 20}\n2 3 1 {T + 60}"))[0] == (T, T + 40, 1, 2)


def test_intervals_keep_their_lengths(read_text, spells):
    text = "i j start end\na b 0.5 2.25\nb a 2 3.1\nb c 1 1.3\n"
    assert spells(read_text(text)) == [(0.5, 3.1, "a", "b"), (1, 1.3, "b", "c")]
    assert spells(read_text(text, resolution=1, window=(0, 5))) == [(0, 4, "a", "b"), (1, 2, "b", "c")]


def test_what_is_merged_is_counted(read_text, spells):
    record = read_text("t,i,j,x\n20,a,b,0\n0,a,b,0\n0,b,a,0\n40,c,c,0\n")
    assert (spells(record), record.nodes, record.window) == ([(0, 40, "a", "b")], ("a", "b", "c"), (0, 60))
    for what in ("Self-contacts", "Reversed pairs", "Duplicate rows", "Rows out of time order", "Other columns"):
        assert any(note.startswith(what) and note.endswith(": 1.") for note in record.notes)


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("t,i,j\n0,007,x\n20,7,x", ("007", "7", "x")),
        ("t,i,j\n0,0,10\n20,-1,10", (-1, 0, 10)),
        ("t,i,j\n0,1.1,1.10\n20,1e5,1.1", ("1.1", "1.10", "1e5")),
        ("#a,#b,0\n#b,#c,20\n#b,#c,40", ("#a", "#b", "#c")),
        ("0,Zo\u00eb,A\n20,Zoe\u0308,A", ("A", "Zo\u00eb")),
        ("t,i,j\n0,\uff11,2\n20,1,2", (1, 2)),
        ("0,'=a,b\n20,b,c", ("'=a", "b", "c")),
    ],
)
def test_labels_stay_as_typed(text, nodes, read_text):
    assert read_text(text).nodes == nodes


def test_labels_that_look_like_slips_are_pointed_out(read_text):
    assert any("'Ann' and 'ann'" in note for note in read_text("0 Ann Bob\n20 ann Bob").notes)
    assert any("'2?'" in note for note in read_text("t,i,j\n0,1,2\n20,2?,3").notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,i,j\n0,a,b\n\n# remark\nsoon,a,b\n40,a,b", "line 5: 'soon' is not a time"),
        ("t,i,j\nsoon,x,y\n20,a,b\n40,a,b", "line 2: 'soon'"),
        ("soon,a,b\n20,a,b\n40,a,b\n60,a,b", "line 1: 'soon'"),
        ("0,a\n20,a,b\n40,a,b\n60,a,b", "line 1: a node is missing"),
        ("0 1 2\n20 1 2\n40 1 3\n60 1", "line 4: this row does not have the 3 cells"),
        ("t,i,j\n0,1,2\n20,5,1,3\n40,1,2", "line 3: this row"),
        ("t,i,j\n0,1,2\n#DIV/0!,1,3\n40,1,2", "line 3: the time is missing"),
        ("t,i,j\n0,1,2\n20,#REF!,3\n40,1,2", "line 3: a node is missing"),
        ("t,i,j\n0,1,2\ninf,1,3\n40,1,2", "line 3: the time is missing or infinite"),
        ('t,i,j\n0,"a,b\n20,a,b\n40,a,b', "line 2: a quote"),
        ("start,end,i,j\n0,5,a,b\n9,7,a,b", "line 3: the contact ends before it starts"),
        ("t,i,j\n2019-02-28,a,b\n2019-02-30,a,b", "line 3: '2019-02-30'"),
        ("t,i,j\n01/02/2019,a,b\n01/03/2019,a,b", "date_format="),
        ("t;i;j\n1.500;a;b\n2.500;a;b", "decimal="),
        ("54.120\ta\tb\n54.140\ta\tb", "decimal="),
        ("0 1 2\n1 2 3\n2 3 4", "columns='t,i,j' or columns='i,j,t'"),
        ("a b 5\nb c 1\na c 2", "columns='i,j'"),
        ("a b c\nb c d", "columns="),
        ("5 a b\n5 b c", "resolution="),
        ("t,i,j\n", "no rows"),
        ("# nothing", "no rows"),
        (" \n", "empty"),
        ("t,i,j\n0,a,a\n20,b,b", "two different nodes"),
        ("<!DOCTYPE html><p>Not found", "web page"),
        ('{"incidences": [', "not valid JSON"),
        (b"\x89PNG\r\n\x1a\n\0\0", "not utf-8 text"),
        (b"\0" * 100, "binary"),
        ("0 Zoë Ann\n20 Zoë Bob".encode("cp1252"), "encoding='cp1252'"),
    ],
)
def test_errors_name_the_line_or_the_option(text, message, read_text):
    with pytest.raises(ht.HypertempoError, match=re.escape(message)):
        read_text(text)


def test_options_settle_what_the_file_does_not(read_text, spells):
    assert spells(read_text("0 1 2\n1 2 3", columns="i,j,t")) == [(2, 3, 0, 1), (3, 4, 1, 2)]
    assert spells(read_text("0 1 2\n1 2 3", columns=["t", "i", "j"])) == [(0, 1, 1, 2), (1, 2, 2, 3)]
    assert spells(read_text("P,x,Q,R\na,1,b,5", columns="t=r, i=P, j=Q", resolution=2)) == [(5, 7, "a", "b")]
    assert read_text("01/02/1970,a,b\n02/02/1970,a,b", date_format="%d/%m/%Y").window == (31 * 86400, 33 * 86400)
    assert read_text("t;i;j\n1.500;a;b\n2.500;a;b", decimal=",").window == (1500, 3500)
    assert read_text("0 Zoë Ann\n20 Zoë Ann".encode("utf-16"), encoding="utf-16").nodes == ("Ann", "Zoë")


@pytest.mark.parametrize(
    "options",
    [
        *({"columns": x} for x in ("t,i", "t,i,i", "_,t,i,j", "t=when,i,j", 3)),
        *({"resolution": x} for x in (0, np.nan, "20", 1e-300)),
        *({"window": x} for x in ((5, 1), 5, (0, "later"), (1000, 2000), (1, 2))),
        *({"nodes": x} for x in ("ab", ["x"], [["a"]], 5)),
        *({"gaps": x} for x in ("20", 0, True, (5, 10), [(5, 1)], ["ab"], [(0, 40)])),
        {"encoding": "hex"},
        {"decimal": ";"},
        {"date_format": "%Q"},
    ],
    ids=str,
)
def test_bad_options(options, read_text):
    with pytest.raises(ht.HypertempoError):
        read_text("0 a b\n20 a b", **options)


def test_window(read_text, spells):
    text = "100 a b\n120 a b\n160 b c"
    longer = read_text(text, window=(0, 400))
    assert (longer.window, spells(longer)) == ((0, 400), spells(read_text(text)))
    shorter = read_text(text, window=(110, 160))
    assert (shorter.window, spells(shorter)) == ((120, 160), [(120, 140, "a", "b")])
    assert (shorter.nodes, shorter.network.n_links) == (("a", "b", "c"), 2)
    assert read_text(SAVED["ISO"], window=("2019-06-13", dt.datetime(2019, 6, 14))).span == 86_400


def test_one_instant_in_a_window(read_text, spells):
    record = read_text("t,i,j\n5,a,b", window=(0, 12))
    assert (record.window, spells(record)) == ((0, 12), [(5, 5, "a", "b")])


def test_gaps(read_text, spells):
    text = "100 a b\n120 a b\n400 b c\n460 a b"
    cut = read_text(text, gaps=[(120, 150)])
    assert (cut.gaps, spells(cut)[0]) == (((120, 160),), (100, 120, "a", "b"))
    assert read_text(text, gaps=100, window=(-100, 500)).gaps == ((-100, 100), (140, 400))
    assert read_text(text, gaps=100, nodes=["a", "b"]).gaps == ((140, 400),)  # others were observed meanwhile
    assert read_text(SAVED["ISO"], gaps=[("2019-06-13 11:56", "2019-06-13 12:00")]).gaps == ((T + 60, T + 300),)
    assert "outside the window" in read_text(text, gaps=[(0, 50)]).notes[-1]
    months = read_text("1970-01-01,a,b\n1970-06-01,a,b", resolution="month", gaps=[("1970-02-01", "1970-04-01")])
    assert months.gaps == ((1, 3),)


@pytest.mark.parametrize("text", ["t,i,j\n0,a,b\n20,a,b\n140,a,b", "t,members\n0,a;b\n20,a;b\n140,a;b"])
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_stored_gaps_follow_the_window_and_the_resolution(text, suffix, read_text, tmp_path):
    readwrite.write(read_text(text, gaps=[(60, 120)]), path := tmp_path / f"out.{suffix}")
    assert readwrite.read(path, window=(80, 300)).gaps == ((80, 120),)
    assert readwrite.read(path, resolution=40).gaps == ((40, 120),)


def test_nodes(read_text, spells):
    record = read_text("t i j\n0 1 2\n20 2 3\n40 1 3", nodes=np.array([9, 3, 2]))
    assert (record.nodes, spells(record), record.window) == ((2, 3, 9), [(20, 40, 2, 3)], (0, 60))
    assert spells(read_text("t i j\n0 1 2\n20 2 3", nodes=["2", "3"])) == [(20, 40, "2", "3")]
    groups = read_text("t,group,node\n0,x,1\n0,x,2\n1,x,2\n1,x,3", nodes=range(2, 5))
    assert (list(groups), groups.nodes) == ([(1, (2, 3))], (2, 3, 4))


@pytest.mark.parametrize("library", [pl, pd])
def test_frames(library, spells):
    t, i, j = map(list, zip(*ROWS, strict=True))
    assert spells(readwrite.read(library.DataFrame({"source": i, "target": j, "time": t}))) == SPELLS
    moments = [dt.datetime.fromtimestamp(x, dt.timezone(dt.timedelta(hours=2))) for x in t]
    assert spells(readwrite.read(library.DataFrame({"t": moments, "i": i, "j": list(map(float, j))}))) == SPELLS
    assert readwrite.read(library.DataFrame({"t": [0, 1], "i": ["1", "1"], "j": ["2", "3"]})).nodes == ("1", "2", "3")
    with pytest.raises(ht.HypertempoError, match=r"row 1: a node is missing"):
        readwrite.read(library.DataFrame({"t": [0, 1], "i": [1, None], "j": [2, 3]}))
    with pytest.raises(ht.HypertempoError, match="no rows"):
        readwrite.read(library.DataFrame({"t": [], "i": [], "j": []}))


def test_pandas_index_and_mixed_labels(spells):
    assert spells(readwrite.read(pd.DataFrame(ROWS))) == SPELLS
    frame = pd.DataFrame({"i": [2, (0, 1)], "j": ["2", np.int64(2)]}, index=pd.to_datetime([0, 20], unit="s"))
    record = readwrite.read(frame)
    assert (record.nodes, record.window) == ((2, "2", (0, 1)), (0, 40))


@pytest.mark.parametrize(
    "text",
    [
        "a b\nb c\nc a",
        "node1,node2\nnode2,node3\nnode3,node1",
        "source,target\nAnn,Bob\nBob,Cy\nCy,Ann",
        "0 1 {'weight': 2}\n1 2 {}\n0 2 {}",
        "Source,Target,Type,Id,Weight\n1,2,U,0,1.0\n2,3,U,1,2.0\n1,3,U,2,1",
    ],
)
def test_plain_edge_lists(text, read_text, tmp_path):
    assert read_text(text).window == (0, 1)
    assert nx.is_isomorphic(readwrite.read_graph(tmp_path / "contacts.txt"), nx.complete_graph(3))


@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.les_miserables_graph()])
def test_weights_are_not_read_as_times(graph, tmp_path):
    nx.write_weighted_edgelist(graph, tmp_path / "weighted")
    assert set(map(frozenset, readwrite.read_graph(tmp_path / "weighted").edges)) == set(map(frozenset, graph.edges))
    with pytest.raises(ht.HypertempoError, match="columns="):
        readwrite.read(tmp_path / "weighted")


PIECES = [*'0127 \n\n,,;\t"#-.aé{', "20", "t,i,j\n", "start end i j\n", "2019-06-13", "8:00", "1e400", "t,group,node\n"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
@example("\ufeff")
@settings(max_examples=300)
@pytest.mark.filterwarnings("error")
def test_any_text_gives_a_record_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "noise.txt"
    path.write_bytes(text.encode())
    try:
        record = readwrite.read(path)
    except ht.HypertempoError as error:
        assert len(str(error)) < 1000
    else:
        assert len(record) and record.span > 0


@pytest.mark.parametrize("form", ["spaces", "aligned", "classes", "joined", "month first", "duration"])
def test_blocks_of_a_long_file_are_read_as_one(form, read_text, monkeypatch):
    whole = read_text(SAVED[form])
    monkeypatch.setattr("hypertempo.readwrite.cells.BLOCK_BYTES", 300)
    monkeypatch.setattr("hypertempo.readwrite.cells.LARGE_BYTES", 0)
    assert read_text(SAVED[form] + SAVED[form].split("\n", 1)[1] * 20) == whole


def test_files_whose_labels_repeat_join_those_whose_labels_do_not(tmp_path, monkeypatch):
    monkeypatch.setattr("hypertempo.readwrite.cells.LARGE_BYTES", 0)
    (tmp_path / "1.csv").write_text("t,i,j\n" + "".join(f"{t},a,b\n" for t in range(9)))
    (tmp_path / "2.csv").write_text("t,i,j\n9,c,d\n9,e,f\n9,a,g\n")
    record = readwrite.read(tmp_path)
    assert (record.nodes, len(record), record.window) == (tuple("abcdefg"), 4, (0, 10))
