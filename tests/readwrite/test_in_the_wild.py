"""Files as other programs and people leave them: each gives the right record, or an error that names the cause."""

import json
import re

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest

import hypertempo as ht
from hypertempo import readwrite

T = 1_560_426_900  # 2019-06-13 11:55:00 UTC
TRIO = "Ann,Bob\nBob,Cy\nAnn,Cy\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Character1,Character2\n" + TRIO, {}),
        ('"V1","V2"\n' + TRIO, {}),
        ("0,1\n" + TRIO, {}),
        ("#Wer,Wen\n" + TRIO, {}),
        ("Wer,Wen\n" + TRIO, {"columns": "i=Wer,j=Wen"}),
        (",0,1\n0,Ann,Bob\n1,Bob,Cy\n2,Ann,Cy", {}),
        ('"V1" "V2"\n"4" "Ann" "Bob"\n"7" "Bob" "Cy"\n"8" "Ann" "Cy"', {}),
        ("Source,Target,Id\nAnn,Bob,10\nBob,Cy,12\nAnn,Cy,13", {}),
        ("| from | to |\n|---|---|\n| Ann | Bob |\n| Bob | Cy |\n| Ann | Cy |", {}),
        ("Ann -> Bob\nBob -> Cy  # twice\nAnn -> Cy", {}),
    ],
)
def test_no_header_or_mark_becomes_a_node(text, options, read_text):
    record = read_text(text, **options)
    assert (record.network.links, record.window) == ((("Ann", "Bob"), ("Ann", "Cy"), ("Bob", "Cy")), (0, 1))


@pytest.mark.parametrize(
    "text", ["a b", "0 1\n1 a\na b\nb c", "team_a team_b\nteam_c team_d\nteam_c team_e", "0,1\n2,3"]
)
def test_no_link_becomes_a_header(text, read_text):
    assert len(read_text(text)) == len(text.splitlines())


@pytest.mark.parametrize("seed", range(20))
def test_edge_lists_of_random_graphs(seed, tmp_path):
    graph = nx.gnm_random_graph(4 + seed, 3 + 2 * seed, seed)
    nx.write_edgelist(graph, tmp_path / "edges", data=False)
    assert nx.utils.edges_equal(readwrite.read_graph(tmp_path / "edges").edges, graph.edges)


@pytest.mark.parametrize("options", [{}, {"data": False}, {"delimiter": "\t"}])
def test_edge_lists_of_grids(options, tmp_path):
    graph = nx.grid_2d_graph(3, 2)
    nx.set_edge_attributes(graph, 2, "weight")
    nx.write_edgelist(graph, tmp_path / "edges", **options)
    assert nx.utils.edges_equal(readwrite.read_graph(tmp_path / "edges").edges, nx.relabel_nodes(graph, str).edges)


@pytest.mark.parametrize(
    "top",
    [
        "List of participants by date\nt i j x",
        "Meeting person data",
        "# Nodes: 3 Time: 2019",
        "time user partner team",
        "time individual other group",
    ],
)
def test_words_for_groups_above_rows_of_pairs(top, read_text, spells):
    assert spells(read_text(f"{top}\n0 a b x\n20 a b x\n20 b c y")) == [(0, 40, "a", "b"), (20, 40, "b", "c")]


def test_sorted_pairs_are_not_taken_for_intervals(read_text):
    pairs = np.sort([np.random.default_rng(k).choice(100, 2, replace=False) for k in range(60)])
    text = "".join(f"{i} {j} {900 + 20 * (k // 2)} {920 + 20 * (k // 2)}\n" for k, (i, j) in enumerate(pairs))
    with pytest.raises(ht.HypertempoError, match="columns='i,j,start,end'"):
        read_text(text)


def test_an_edge_list_with_times_in_dicts_is_read_through_networkx(read_text, tmp_path):
    with pytest.raises(ht.HypertempoError, match="read_edgelist"):
        read_text("a b {'t': 20, 'w': 1}\nb c {'w': 2, 't': 40}")
    assert readwrite.read(nx.read_edgelist(tmp_path / "contacts.txt")).window == (20, 60)


def test_pandas_numbers_above_unix_times_are_no_row(read_text):
    assert read_text(f"0,1,2\n{T},11,12\n{T + 20},12,13\n{T + 20},13,11").window == (T, T + 40)


def test_the_size_line_of_matrix_market_is_no_link(read_text):
    text = "%%MatrixMarket matrix coordinate pattern symmetric\n% remark\n4 4 2\n2 1\n4 1\n"
    assert read_text(text).network.links == ((1, 2), (1, 4))


@pytest.mark.parametrize(
    ("title", "times", "options"),
    [
        ("Time", "43629.4965277778 43629.4967592593 43629.4972222222", {"date_format": "serial"}),
        ("Date", "43629.49653 43629.49676 43629.49722", {"date_format": "serial"}),
        ("Time", "43629.49653 43629.49676 43629.49722", {"date_format": "serial"}),
        ("Time", "20190613115500 20190613115520 20190613115600", {}),
    ],
)
def test_dates_that_look_like_numbers(title, times, options, read_text, spells):
    frame = pl.DataFrame({title: times.split(), "i": "a", "j": "b"})
    records = read_text(frame.write_csv(), **options), readwrite.read(frame.cast({title: pl.Float64}), **options)
    for record in records:
        assert (spells(record), record.resolution) == ([(T, T + 40, "a", "b"), (T + 60, T + 80, "a", "b")], 20)


@pytest.mark.parametrize(
    ("text", "options", "span"),
    [
        ("date,i,j\n20190131,a,b\n20190201,a,b", {}, 2 * 86_400),
        ("date,i,j\n43629,a,b\n43630,a,b", {"date_format": "serial"}, 2 * 86_400),
        ("date,i,j\n43629,a,b\n43630,a,b", {"date_format": "number"}, 2),
        ("t,i,j\n43629,a,b\n43630,a,b", {}, 2),
        ("t,i,j\n0959,a,b\n1000,a,b", {"date_format": "%H%M"}, 120),
        ("t,i,j\n0 days 23:59:40,a,b\n1 days 00:00:00,a,b", {}, 40),
        ("time,i,j,Duration (min)\n9:00,a,b,5", {}, 300),
        ("time,i,j,duration\n9:00,a,b,0:05", {"columns": "t,i,j,duration:h"}, 300),
        ("time,i,j,duration\n9:00:20,a,b,5", {}, 5),
        ("time_min,i,j,duration_h\n10,a,b,2", {}, 120),
        ("time,i,j,duration_min\n10,a,b,2", {"columns": "t:min,i,j,duration"}, 2),
        (f"time,i,j,duration_ms\n{T},a,b,2000", {}, 2),
        (f"{T},1,5,-78\n{T + 1},3,8,-64\n{T + 2},4,1,-60", {}, 3),
        ("i,j,start,end\na,b,43629.375,43629.3784722222", {"date_format": "serial"}, 300),
        ("person1,person2,from,to\na,b,10,25", {}, 15),
        ("who,with,from,to\na,b,9:00,9:10\nb,c,9:05,9:20", {}, 1200),
        ("onset,terminus,tail,head,onset.censored,terminus.censored\n0,5,1,2,FALSE,FALSE", {}, 5),
        ("day,time,i,j\n1,0,a,b\n1,20,a,b\n2,86400,a,b", {}, 86_420),
        ("source_user_name,target_user_name,post,timestamp\na,b,x,0\nb,c,y,20", {}, 40),
    ],
)
def test_times_in_their_units(text, options, span, read_text):
    assert read_text(text, **options).span == span


def test_a_date_format_applies_to_a_frame_of_ints():
    frame = pl.DataFrame({"t": [31012019, 10022019], "i": "a", "j": "b"})
    assert readwrite.read(frame, date_format="%d%m%Y", resolution=86_400).span == 11 * 86_400


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0 1 2 3\n20 1 2\n40 4", "t,members"),
        ("0,1,2,3\n20,1,2,\n40,4,,", "t,members"),
        ('"t","n1","n2","n3"\n0,"1","2","3"\n20,"1","2",NA\n40,"4",NA,NA', "t,members"),
        ("time,members\n0,1,2,3\n20,1,2\n40,4", None),
        ("time,members\n0,1 2 3\n20,1 2\n40,4", None),
        ("Meetings\n\ntime;members\n0;1 2 3\n20;1 2\n40;4", None),
        ('time,members\n0,"1, 2, 3"\n20,"1,2"\n40,4', None),
        ("authors,year,title\n1;2;3,0,x\n1; 2,20,y\n4,40,z", None),
        ("t,nodes\n0,\"['1', '2', '3']\"\n20,\"['1', '2']\"\n40,['4']", None),
        ("year,paper,author\n0,x,1\n0,x,2\n0,x,3\n20,y,1\n20,y,2\n40,z,4", None),
    ],
)
def test_groups_however_they_are_listed(text, columns, read_text):
    assert list(read_text(text, columns=columns)) == [(0, (1, 2, 3)), (20, (1, 2)), (40, (4,))]


@pytest.mark.parametrize("library", [pl, pd])
def test_frames_with_lists_of_members(library):
    frame = library.DataFrame({"t": [0, 20, 40], "members": [["a", "b", "c"], [], ["a", "b"]]})
    assert list(readwrite.read(frame)) == [(0, ("a", "b", "c")), (40, ("a", "b"))]
    with pytest.raises(ht.HypertempoError, match="one column of lists"):
        readwrite.read(library.DataFrame({"t": [0], "x": ["a"], "y": ["b"]}), columns="t,members")


DOUBTS = {
    "may be a header, a title": "Wer,Wen\n" + TRIO,
    "'i j' may be a header": "i,j\na,b\nb,c",
    "date_format='serial'": "date,i,j\n43629,a,b\n43630,a,b",
    "duration:h": "time,i,j,duration\n9:00,a,b,0:05",
    "the size of the graph": "4 3\n0 1\n1 2\n2 3",
    "'day' seems to be a part of the time": "day,time,i,j\n1,20,a,b\n1,40,a,b\n2,20,a,c",
    "'Day' seems to be a part of the time": "Day,Time,From,To\nMon,9:00,a,b\nTue,10:00,a,c",
    "'month' seems to be a part of the time": "year,month,i,j\n2019,1,a,b\n2019,2,a,b\n2020,1,b,c",
    "line 3: the clock jumps back": "t,i,j\n23:59:40,a,b\n00:00:00,a,b",
    "column 4 seems to say when links come and go": "0 a b up\n20 b c up\n40 a b down",
    "'Timeset' seems to say when": 'Source,Target,Timeset\n1,2,"<[2000.0, 2005.0]>"',
    "'node3' seems to hold nodes": "time,node1,node2,node3\n0,1,2,3\n20,1,2,\n40,2,3,4",
    "'id3' seems to hold nodes": "time,id1,id2,id3\n0,1,2,3\n20,1,2,4",
    "column 4 seems to hold nodes": "0 Ann Lee Bob Ray\n20 Bob Ray Ann Lee",
    "'b,c' seems to list several": 'time,from,to\n0,a,"b,c"\n20,a,b',
    "'(0' holds an open bracket": "(0, 1)\n(1, 2)\n(0, 2)",
    "stood for nobody": "timestamp,user_a,user_b\n0,0,-1\n300,3,5",
    "duration:min": "time,i,j,duration\n9:00,a,b,5",
    "a spreadsheet's days": "t,i,j\n43629.49653,a,b\n43629.49676,a,b",
    "1.56043E+09 may be cut short": "t,i,j\n1.56043E+09,a,b\n1.56044E+09,a,c",
    "date_format='%H%M'": "t,i,j\n0959,a,b\n1000,a,b",
    "columns='start,end,i,j' or": "1,7,28820,28821\n4,5,28820,28821\n3,6,28821,28822",
    "'Ann Bob' may be a header": "Ann Bob\nCy Dee",
    "the times have none": "time,i,j,duration_min\n10,a,b,2",
    "does not settle": "a b 9\nb c 5\na c 2",
}


@pytest.mark.parametrize("cause", DOUBTS)
def test_a_doubt_names_its_cause_and_a_way_out_that_works(cause, read_text):
    with pytest.raises(ht.HypertempoError, match=re.escape(cause)) as caught:
        read_text(DOUBTS[cause])
    option, value = re.findall(r"(\w+)='([^']+)'", str(caught.value))[-1]
    assert len(read_text(DOUBTS[cause], **{option: value}))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",A,B,C\nA,0,1,1\nB,1,0,0\nC,1,0,0", "adjacency matrix"),
        ("0 1 1 0\n1 0 1 0\n1 1 0 1\n0 0 1 0", "adjacency matrix"),
        ('*Vertices 2\n1 "a"\n2 "b"\n*Edges\n1 2', "read_pajek"),
        ("\n".join(nx.generate_gml(nx.path_graph(2))), "read_gml"),
        ("\n".join(nx.generate_graphml(nx.path_graph(2))), "read_graphml"),
        ("0 CONN 1 2 up\n20 CONN 2 3 up\n40 CONN 1 2 down", "does not settle"),
        ("% bip unweighted\n1 1\n1 2", "bipartite"),
        ('[{"t": 0, "i": 1, "j": 2}]', "pandas.read_json"),
        ("user_id,item_id,timestamp\n0,0,0\n1,0,20\n1,2,40", "i=NAME"),
        ("user,item,timestamp,state\nu,v,0,u\nw,x,20,v", "i=NAME"),
        ("group,node\n1,1\n1,2", "no times"),
        ("time,x,z,people\n0,a,b,2\n20,a,b,3", "no row lists several members"),
        ("i,j,start_date,start_time,end_date,end_time\na,b,2019-01-13,9:00,2019-01-14,10:00", "columns="),
    ],
)
def test_other_kinds_of_file_are_named(text, cause, read_text):
    with pytest.raises(ht.HypertempoError, match=cause):
        read_text(text)


@pytest.mark.parametrize("first", [43629.49653, 20190613.0, 201906.0, 1.125])
@pytest.mark.parametrize("labels", [("a", "b", "c"), ("(a", "b", "b,c"), (-1, 0, 1), ("NA", "b", "c")])
def test_what_was_written_raises_no_doubt(first, labels, tmp_path):
    frame = pl.DataFrame({"t": [first, first + 1], "i": labels[1:], "j": labels[:2]})
    readwrite.write(record := readwrite.read(frame, columns="t,i,j", date_format="number"), tmp_path / "out.tsv")
    assert readwrite.read(tmp_path / "out.tsv") == record


@pytest.mark.parametrize("odd", ["007", "9" * 19, "5000000", "x"])
def test_one_odd_label_among_ints(odd, read_text):
    record = read_text(f"t,i,j\n0,7,10\n20,0,7\n\n40,7,10\n60,{odd},7\n80,7,10\n")
    assert set(map(str, record.nodes)) == {"0", "7", "10", odd}
    assert np.bincount(record.link).max() == 3


def test_json_as_python_writes_it(read_text):
    edges = [{"edge": k, "attrs": {"timestamp": 20 * k, "score": float("nan")}} for k in range(2)]
    incidences = [{"edge": edge, "node": node} for edge, node in ((1, "a"), (0.0, "b"), (1, 2.0), (0, "a"))]
    record = read_text(json.dumps({"incidences": incidences, "edges": edges}), "x.json")
    assert list(record) == [(0, ("a", "b")), (20, (2, "a"))]


def test_json_with_digits_for_dates(read_text):
    document = {"edge-dict": {"x": [1.0, 2], "y": [1, 3]}, "edge-data": {"x": {"t": 20190131}, "y": {"t": 20190201}}}
    record = read_text(json.dumps(document), "x.json")
    assert (record.nodes, record.span) == (("1", "2", "3"), 2 * 86_400)
