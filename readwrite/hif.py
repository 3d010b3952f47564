"""The Hypergraph Interchange Format, and XGI's older JSON."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn

import msgspec
import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.limits import check_memory
from hypertempo.readwrite.assembly import Request, build_contacts, build_groups
from hypertempo.readwrite.coded_dates import number_format
from hypertempo.readwrite.convert import timed_edges
from hypertempo.readwrite.headers import named_roles
from hypertempo.readwrite.labels import number_objects, plain_labels
from hypertempo.readwrite.sources import File
from hypertempo.readwrite.stored import KEY, header_of, restoring, stored_contacts, stored_groups, stored_nodes
from hypertempo.readwrite.tables import series_of
from hypertempo.readwrite.times import parse_times

_Id = str | int | float  # the schema's integers may be written as 1.0


class _Entry(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    weight: float = 1.0
    attrs: dict[str, Any] | msgspec.UnsetType = msgspec.UNSET


class _Node(_Entry):
    node: _Id


class _Edge(_Entry):
    edge: _Id


class _Incidence(_Entry):
    edge: _Id
    node: _Id
    direction: Literal["head", "tail"] = "head"


class _Hif(msgspec.Struct, rename="kebab", forbid_unknown_fields=True):
    incidences: list[_Incidence]
    nodes: list[_Node] = []
    edges: list[_Edge] = []
    network_type: Literal["undirected", "directed", "asc"] = "undirected"
    metadata: dict[str, Any] = {}


class _Xgi(msgspec.Struct, rename="kebab"):
    edge_dict: dict[str, list[_Id]]
    node_data: dict[str, Any] = {}
    edge_data: dict[str, dict[str, Any]] = {}


class _Hypergraph(NamedTuple):
    """Edge ``edges[k]`` has ``attributes[k]``, and the next ``sizes[k]`` of `members`."""

    name: str
    nodes: list[Hashable]
    edges: list[Hashable]
    attributes: list[dict[str, Any]]
    sizes: IntArray
    members: list[Hashable]
    header: Any = None


def write_hif(record: Contacts | Groups, path: Path) -> None:
    names = _names(record.nodes)
    sections = {
        "nodes": ({"node": name} for name in names),
        "edges": ({"edge": k, "attrs": attrs} for k, (_, attrs) in enumerate(timed_edges(record, names))),
        "incidences": (
            {"edge": k, "node": node} for k, (members, _) in enumerate(timed_edges(record, names)) for node in members
        ),
    }
    with path.open("w", encoding="ascii") as file:
        file.write(
            f'{{"network-type": "undirected",\n"metadata": {json.dumps({KEY: header_of(record)}, allow_nan=False)}'
        )
        for section, entries in sections.items():  # in blocks, since a dict for every entry would fill the memory
            file.write(f',\n"{section}": [')
            for k, block in enumerate(_blocks(entries)):
                file.write(",\n" * bool(k) + json.dumps(block, allow_nan=False)[1:-1])
            file.write("]")
        file.write("}\n")


def read_json(file: File, request: Request) -> Contacts | Groups:
    """The record in a HIF or XGI file."""
    text = file.take_text(request.encoding)
    containers = text.count(b"{") + text.count(b"[")
    check_memory(2 * len(text) + 250 * containers, f"Reading {file.name}", "Use Parquet or contact rows.")
    if b'"edge-dict"' in text and "edge-dict" in _decoded(text, dict[str, Any], "XGI JSON", file.name):
        hypergraph = _from_xgi(_decoded(text, _Xgi, "XGI JSON", file.name), file.name)
    else:
        hypergraph = _from_hif(_decoded(text, _Hif, "HIF", file.name), file.name, request)
    del text
    if hypergraph.header is not None:
        with restoring(file.name):
            return _stored(hypergraph)
    return _record(hypergraph, request)


def _blocks(entries: Iterator[Any]) -> Iterator[list[Any]]:
    while block := list(islice(entries, 10_000)):
        yield block


def _names(nodes: Sequence[Hashable]) -> list[Any]:
    """HIF knows only text and ints. If there are other labels, all go in as Python spells them."""
    labels = plain_labels(nodes)
    return labels if set(map(type, labels)) <= {str, int} else list(map(repr, labels))


def _decoded(text: bytes, schema: Any, kind: str, name: str) -> Any:
    try:
        try:
            return msgspec.json.decode(text, type=schema)
        except msgspec.DecodeError:  # Python writes NaN, which only its own parser takes
            return msgspec.convert(json.loads(text), schema)
    except msgspec.ValidationError as error:
        problem = f"is not valid {kind}: {error!s:.200}"
    except (ValueError, RecursionError) as error:
        problem = f"is not valid JSON: {error}"
    raise HypertempoError(
        f"{name} {problem}. Correct it. For JSON of another kind, such as a list of rows, load it with "
        "pandas.read_json and pass the frame."
    )


def _from_hif(document: _Hif, name: str, request: Request) -> _Hypergraph:
    def ids(entries: Sequence[_Entry], field: str) -> list[Any]:
        return _ids(map(attrgetter(field), entries), name)

    if document.network_type == "directed":
        request.notes.append("Directions are ignored.")
    listed, owners = ids(document.edges, "edge"), ids(document.incidences, "edge")
    attributes: dict[Hashable, dict[str, Any]] = {}
    for edge, entry in zip(listed, document.edges, strict=True):
        if attributes.setdefault(edge, attrs := entry.attrs or {}) != attrs:
            raise HypertempoError(f"{name} lists edge {edge!r} twice, with different attrs. Rename one.")
    edges = list(dict.fromkeys(listed + owners))
    owner = _positions(owners, edges)
    members = np.array(ids(document.incidences, "node"), object)[np.argsort(owner, kind="stable")].tolist()
    nodes, sizes = ids(document.nodes, "node"), np.bincount(owner, minlength=len(edges))
    unlisted: list[dict[str, Any]] = [{}] * (len(edges) - len(attributes))
    return _Hypergraph(
        name, nodes, edges, [*attributes.values(), *unlisted], sizes, members, document.metadata.get(KEY)
    )


def _from_xgi(document: _Xgi, name: str) -> _Hypergraph:
    edges = document.edge_dict
    attributes = [document.edge_data.get(edge, {}) for edge in edges]
    # JSON keys are text, so the nodes of an edge must be too, or 1 and "1" would be two nodes.
    members: list[Hashable] = list(map(str, _ids(chain.from_iterable(edges.values()), name)))
    sizes = np.fromiter(map(len, edges.values()), np.int64)
    return _Hypergraph(name, list(document.node_data), list(edges), attributes, sizes, members)


def _ids(written: Iterable[_Id], name: str) -> list[Any]:
    if float not in set(map(type, ids := list(written))):
        return ids
    if bad := next((x for x in ids if isinstance(x, float) and not x.is_integer()), None):
        raise HypertempoError(f"{name} is not valid HIF: {bad} names a node or an edge. Use text or whole numbers.")
    return [int(x) if isinstance(x, float) else x for x in ids]


def _positions(items: Iterable[Hashable], among: Sequence[Hashable]) -> IntArray:
    position = dict(zip(among, range(len(among)), strict=True))
    return np.fromiter(map(position.__getitem__, items), np.int32)


def _record(hypergraph: _Hypergraph, request: Request) -> Contacts | Groups:
    edges, attributes, sizes = hypergraph.edges, hypergraph.attributes, hypergraph.sizes
    keys = list(dict.fromkeys(chain.from_iterable(attributes)))
    roles = {role: keys[k] for role, k in named_roles(keys).items()}
    if isinstance(request.columns, str) and request.columns.startswith("t="):
        roles = {"t": request.columns.removeprefix("t=")}
    if not {"t", "start"} & set(roles):
        raise HypertempoError(
            f"{hypergraph.name} has no times, so it is no temporal record. Give each edge an attribute 'timestamp', "
            "or name the attribute that holds its time, as in columns='t=published'."
        )

    def refuse(k: int, problem: str) -> NoReturn:
        raise HypertempoError(f"{hypergraph.name}, edge {edges[k]!r}: {problem}")

    def times(key: str) -> FloatArray:
        request.notes.append(f"Times are the edges' attribute {key!r}.")
        values = series_of([attrs.get(key) for attrs in attributes])
        spelling = request.spelling
        if values.dtype.is_numeric() and not spelling.date_format and not values.has_nulls():
            spelling = spelling._replace(date_format=number_format(values.to_numpy(), key))
        return parse_times(values, spelling, refuse, request.notes)

    start = times(roles.get("t") or roles["start"])
    nodes, (members, _) = number_objects([hypergraph.members, hypergraph.nodes])
    if "end" in roles and np.all(sizes == 2):
        if np.any(backward := (end := times(roles["end"])) < start):
            refuse(int(np.argmax(backward)), "it ends before it starts. Correct or remove it.")
        return build_contacts(nodes, members[::2], members[1::2], start, end, request)
    if "end" in roles:
        request.notes.append("Each group is placed at its start, and its end is ignored.")
    return build_groups(nodes, np.repeat(np.arange(len(edges)), sizes), members, start, request)


def _stored(hypergraph: _Hypergraph) -> Contacts | Groups:
    header, attributes, sizes = hypergraph.header, hypergraph.attributes, hypergraph.sizes
    nodes = stored_nodes(header, hypergraph.name)
    names = _names(nodes)
    if not set(names) >= set(hypergraph.nodes):
        raise ValueError("nodes were added")

    def times(key: str) -> FloatArray:
        return np.fromiter(map(itemgetter(key), attributes), float)

    members = _positions(hypergraph.members, names)
    if header["record"] == "contacts":
        if np.any(sizes != 2):
            raise ValueError("a contact does not have two nodes")
        return stored_contacts(header, nodes, members[::2], members[1::2], times("start"), times("end"))
    initiator = _positions(map(itemgetter("initiator"), attributes), names) if header["initiators"] else None
    return stored_groups(header, nodes, sizes, members, times("timestamp"), initiator)
