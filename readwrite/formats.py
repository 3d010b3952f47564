"""Which format a file has. Each is read by its own library, where it has one."""

import io
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory
from hypertempo.core.records import checked_window
from hypertempo.readwrite.assembly import build_groups
from hypertempo.readwrite.cells import split, text_table
from hypertempo.readwrite.convert import optional
from hypertempo.readwrite.hif import BYTES_A_NODE, decoded, read_hif, read_xgi_json
from hypertempo.readwrite.labels import number_labels
from hypertempo.readwrite.objects import graph_table, hypergraphx_table, role_table
from hypertempo.readwrite.parquet import MAGIC, read_parquet
from hypertempo.readwrite.sources import BENSON_PART, File
from hypertempo.readwrite.tables import Record, Request, Stated, Table, series_of
from hypertempo.readwrite.times import parse_times

_LOAD = "Load it with networkx.{}, and pass the graph."
_NOT_READ = {
    rb"\s*<(!doctype|html)": "a web page, not a table. If it is a download, fetch it again.",
    rb"\s*<(\?xml|graphml)": f"XML, not a table. {_LOAD.format('read_graphml')}",
    rb"(.*\n){,5}\*vertices\s": f"a Pajek file. {_LOAD.format('read_pajek')}",
    rb"(.*\n){,5}graph\s*\[": f"a GML file. {_LOAD.format('read_gml')}",
    rb"[^{}\"\n]+\{'(?!weight': [^,]*\})": f"an edge list with attributes. {_LOAD.format('read_edgelist')}",
    rb'"# hypertempo"': "a saved record whose # lines were put in quotes. Remove the quotes from those lines.",
    rb"% bip\b": "bipartite, so one number stands for two nodes. Give the two sides labels that differ.",
}
_Pairs = list[tuple[int, int]]
PARTS = ("nverts", "simplices", "times")


class _Taco(msgspec.Struct):
    type: Literal["edge_lists", "edge_changes"]
    N: int
    t: list[float]
    tmax: float
    int_to_node: dict[int, Any] = {}
    edges: list[_Pairs] = []
    t0: float = 0
    edges_initial: _Pairs = []
    edges_in: list[_Pairs] = []
    edges_out: list[_Pairs] = []


def parse_file(file: File, request: Request) -> list[Table | Record]:
    """The table or the stored record in a file. A workbook has a table for each sheet."""
    name = file.name
    if file.data.startswith(b"PK\x03\x04"):  # any other archive is unpacked by now
        return [text_table(f"{name}, sheet {sheet}", text, request) for sheet, text in _sheets(file).items()]
    if file.data.startswith(MAGIC) and (b"\0" in file.data or name.lower().endswith(".parquet")):
        return [read_parquet(file)]
    if re.match(rb"(\xef\xbb\xbf)?\s*(<[?!][^>]*>\s*)*<gexf", file.data[:10_000]):
        with _reading(name, "GEXF"):
            graph = optional("networkx").read_gexf(io.BytesIO(file.data))
        return [graph_table(name, graph, request)]
    text = file.take_text(request.encoding)
    if re.search(r"\.(json|hif|taco)(\.\w+)?$", name, re.I) or re.match(rb'\s*(\[\s*)?\{\s*["}]', text):
        return [_json(name, text, request)]
    if re.match(rb"%+\s*MatrixMarket", text):
        return [_matrix_market(name, text)]
    for start, problem in _NOT_READ.items():
        if re.match(start, text[:10_000], re.I):
            raise HypertempoError(f"{name} is {problem}")
    return [text_table(name, text, request)]


@contextmanager
def _reading(name: str, kind: str, remedy: str = "Correct it, or export it again.") -> Iterator[None]:
    """Report whatever another library raises on a bad file as bad input."""
    try:
        yield
    except HypertempoError:
        raise
    except Exception as error:
        raise HypertempoError(f"{name} cannot be read as {kind} ({error!r:.200}). {remedy}") from error


def _sheets(file: File) -> dict[str, bytes]:
    """Each sheet that holds anything, as tab-separated text, so that its titles are found as in a text file."""
    optional("fastexcel")
    with _reading(file.name, "an Excel workbook", "Save the sheet as CSV."):
        sheets = pl.read_excel(file.data, sheet_id=0, has_header=False, infer_schema_length=0, raise_if_empty=False)
    texts = {name: rows.write_csv(separator="\t", include_header=False).encode() for name, rows in sheets.items()}
    return {name: text for name, text in texts.items() if text} or {"1": b""}


def _json(name: str, text: bytes, request: Request) -> Table | Record:
    containers = text.count(b"{") + text.count(b"[")
    check_memory(2 * len(text) + 250 * containers, f"Reading {name}", "Use Parquet or contact rows.")
    if b'"incidences"' not in text:
        if b'"edge-dict"' in text:
            return read_xgi_json(name, text, request)
        if b'"tmax"' in text:
            with _reading(name, "a file of tacoma"):
                return _tacoma(name, decoded(text, _Taco, "tacoma JSON", name))
        if b'"hypergraph_type"' in text:
            load = optional("hypergraphx.readwrite").load_hypergraph
            with tempfile.TemporaryDirectory() as folder, _reading(name, "a file of HypergraphX"):
                (path := Path(folder, "hypergraph.json")).write_bytes(text)  # by this name it is never unpickled
                return hypergraphx_table(name, load(str(path)), request)
    return read_hif(name, text, request)


def _tacoma(name: str, taco: _Taco) -> Table:
    """tacoma lists the links that are active from each time on, or those that come and go then."""
    if taco.type == "edge_lists":
        times, coming, going = taco.t, taco.edges, [[], *taco.edges[:-1]]  # touching intervals are joined later
    else:
        times, coming, going = [taco.t0, *taco.t], [taco.edges_initial, *taco.edges_in], [[], *taco.edges_out]
    rows = []
    since: dict[frozenset[int], float] = {}
    for time, come, go in zip(times, coming, going, strict=True):
        rows += [(since.pop(link), time, min(link), max(link)) for link in set(map(frozenset, go))]
        for link in come:
            since.setdefault(frozenset(link), time)
    rows += [(start, taco.tmax, min(link), max(link)) for link, start in since.items()]
    check_memory(BYTES_A_NODE * taco.N, f"Reading the {taco.N:,} nodes of {name}", "Check its N.")
    nodes = [taco.int_to_node.get(k, k) for k in range(taco.N)]
    start, end, i, j = pl.DataFrame(rows, ["start", "end", "i", "j"], orient="row").get_columns()
    columns = {"start": start, "end": end, "i": series_of([nodes[k] for k in i]), "j": series_of([nodes[k] for k in j])}
    return role_table(name, columns, Stated(checked_window(times[0], taco.tmax), None, nodes))


def _matrix_market(name: str, text: bytes) -> Table:
    import scipy.io
    import scipy.sparse

    with _reading(name, "a Matrix Market file"):  # Network Repository starts the banner with a single %
        matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(b"%%" + text.lstrip(b"% "))))
    size, other = matrix.shape
    if size != other:
        raise HypertempoError(f"{name} is a {size} by {other} matrix, so its rows and columns are different nodes.")
    check_memory(BYTES_A_NODE * size, f"Reading the {size:,} nodes of {name}", "Check its size line.")
    i, j = (pl.Series(index + 1, dtype=pl.Int64) for index in matrix.nonzero())
    return role_table(name, {"i": i, "j": j}, Stated(nodes=range(1, size + 1)))


def benson_files(files: list[File]) -> list[File] | None:
    """The three files in the order of `PARTS`, or None if `files` are of another kind."""
    sets: dict[str, dict[str, File]] = {}
    for file in files:
        if match := BENSON_PART.fullmatch(PurePath(file.name).name):
            sets.setdefault(str(PurePath(file.name).parent / match["prefix"]), {})[match["part"].lower()] = file
    sets = {prefix: parts for prefix, parts in sets.items() if set(parts) != {"times"}}  # any table may be so named
    if not sets:
        return None
    if len(sets) > 1:
        raise HypertempoError(f"There are several data sets here: {', '.join(sets)}. Give the path of one.")
    ((prefix, parts),) = sets.items()
    if missing := [f"{prefix}-{part}.txt" for part in PARTS if part not in parts]:
        raise HypertempoError(f"Missing or empty: {' and '.join(missing)}. Put all three files in one folder.")
    return [parts[part] for part in PARTS]


def read_benson(files: list[File], request: Request) -> Groups:
    """The groups in the three files."""
    nverts, simplices, times = files
    table = _lines(nverts, request)
    sizes = table.column(0).cast(pl.Int32, strict=False).fill_null(-1).to_numpy()
    table.check(sizes < 0, "this is not a number of nodes. Correct the line.")
    table = _lines(times, request)
    time = parse_times(table, 0, request)
    table.check(~np.isfinite(time), "this is not a time. Correct the line.")
    del table
    nodes, (member,) = number_labels([_lines(simplices, request).column(0)], from_text=True)
    if len(sizes) != len(time):
        raise HypertempoError(
            f"{nverts.name} has {len(sizes):,} groups, but {times.name} has {len(time):,} times. "
            "Check that both are complete and from the same data set."
        )
    if (total := int(sizes.sum(dtype=np.int64))) != len(member):
        raise HypertempoError(
            f"The sizes in {nverts.name} add up to {total:,}, but {simplices.name} has {len(member):,} "
            "members. Check that both are complete and from the same data set."
        )
    request.notes.append(f"Read {nverts.name}, {simplices.name} and {times.name}.")
    return build_groups(nodes, np.repeat(np.arange(len(sizes), dtype=np.int32), sizes), member, time, request)


def _lines(file: File, request: Request) -> Table:
    """The table of a file that has one value on each line."""
    return Table(file.name, split(file.name, file.take_text(request.encoding), "\0", 1))
