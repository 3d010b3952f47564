"""The Hypergraph Interchange Format, and XGI's older JSON."""

import json
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress, islice
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory
from hypertempo.core.records import checked_window
from hypertempo.readwrite.convert import attributes_by_node, timed_edges
from hypertempo.readwrite.labels import plain_labels
from hypertempo.readwrite.objects import Hypergraph, attributes_by_name, hypergraph_table
from hypertempo.readwrite.stored import (
    KEY,
    Header,
    UnknownLink,
    decode,
    header_of,
    restoring,
    stored_contacts,
    stored_groups,
    stored_nodes,
)
from hypertempo.readwrite.tables import Record, Request, Stated, Table

BYTES_A_NODE = 200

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
    node_data: dict[str, dict[str, Any]] = {}
    edge_data: dict[str, dict[str, Any]] = {}


def write_hif(record: Record, path: Path) -> None:
    names = _names(record.nodes)
    sections = {
        "nodes": (
            {"node": name, "attrs": attrs} if attrs else {"node": name}
            for name, attrs in zip(names, attributes_by_node(record), strict=True)
        ),
        "edges": ({"edge": k, "attrs": attrs} for k, (_, attrs) in enumerate(timed_edges(record, names))),
        "incidences": (
            {"edge": k, "node": node} for k, (members, _) in enumerate(timed_edges(record, names)) for node in members
        ),
    }
    with path.open("w", encoding="ascii") as file:
        file.write('{"network-type": "undirected",\n"metadata": ')
        file.write(json.dumps({KEY: header_of(record)}, allow_nan=False))
        for section, entries in sections.items():  # in blocks, since a dict for every entry would fill the memory
            file.write(f',\n"{section}": [')
            separator = ""
            while block := list(islice(entries, 10_000)):
                file.write(separator + json.dumps(block, allow_nan=False, default=str)[1:-1])
                separator = ",\n"
            file.write("]")
        file.write("}\n")


def read_hif(name: str, text: bytes, request: Request) -> Record | Table:
    """The record that `write_hif` stored, or the table of any other HIF file."""
    document = decoded(text, _Hif, "HIF", name)
    if document.network_type == "directed":
        request.notes.append("Directions are ignored.")
    hypergraph = _from_hif(document, name)
    if KEY not in document.metadata:
        return hypergraph_table(name, hypergraph, request)
    with restoring(name):
        return _stored(name, hypergraph, document.metadata[KEY], request)


def read_xgi_json(name: str, text: bytes, request: Request) -> Table:
    document = decoded(text, _Xgi, "XGI JSON", name)
    # JSON keys are text, so the nodes of an edge must be too, or 1 and "1" would be two nodes.
    hypergraph = Hypergraph.of(document.node_data, document.edge_data, document.edge_dict)
    return hypergraph_table(name, hypergraph._replace(members=list(map(str, _ids(hypergraph.members, name)))), request)


def _names(nodes: Sequence[Hashable]) -> list[Any]:
    """HIF knows only text and ints. If there are other labels, all go in as Python spells them."""
    labels = plain_labels(nodes)
    return labels if set(map(type, labels)) <= {str, int} else list(map(repr, labels))


def decoded(text: bytes, schema: Any, kind: str, name: str) -> Any:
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


def _from_hif(document: _Hif, name: str) -> Hypergraph:
    def ids(entries: Sequence[_Entry], field: str) -> list[Any]:
        return _ids(map(attrgetter(field), entries), name)

    edges: dict[Hashable, dict[str, Any]] = {}
    for edge, entry in zip(ids(document.edges, "edge"), document.edges, strict=True):
        if edges.setdefault(edge, attrs := entry.attrs or {}) != attrs:
            raise HypertempoError(f"{name} lists edge {edge!r} twice, with different attrs. Rename one.")
    owners = ids(document.incidences, "edge")
    edges |= {edge: {} for edge in dict.fromkeys(owners) if edge not in edges}
    position = dict(zip(edges, range(len(edges)), strict=True))
    owner = np.fromiter(map(position.__getitem__, owners), np.int32)
    members = np.array(ids(document.incidences, "node"), object)[np.argsort(owner, kind="stable")].tolist()
    nodes = {node: entry.attrs or {} for node, entry in zip(ids(document.nodes, "node"), document.nodes, strict=True)}
    return Hypergraph(nodes, edges, np.bincount(owner, minlength=len(edges)), members)


def _ids(written: Iterable[_Id], name: str) -> list[Any]:
    if float not in set(map(type, ids := list(written))):
        return ids
    if bad := next((x for x in ids if isinstance(x, float) and not x.is_integer()), None):
        raise HypertempoError(f"{name} is not valid HIF: {bad} names a node or an edge. Use text or whole numbers.")
    return [int(x) if isinstance(x, float) else x for x in ids]


def _stored(name: str, hypergraph: Hypergraph, header: Header, request: Request) -> Record | Table:
    """The record in a file of ours. Where another program has changed its nodes or links, the rows decide."""
    nodes = stored_nodes(header, name)
    check_memory(BYTES_A_NODE * len(nodes), f"Reading the {len(nodes):,} nodes of {name}", "Use Parquet.")
    number = {text: k for k, text in enumerate(_names(nodes))}
    present = {*hypergraph.nodes, *hypergraph.members}
    label = {text: nodes[number[text]] if text in number else text for text in present}
    is_contacts = header["record"] == "contacts"
    keeps_links = is_contacts and (present <= number.keys() or present >= number.keys())  # not after a relabelling
    if present == number.keys() and np.all(hypergraph.sizes == 2 if is_contacts else hypergraph.sizes > 0):
        attributes = attributes_by_name({label[text]: values for text, values in hypergraph.nodes.items()})
        with suppress(UnknownLink):
            return replace(_unchanged(hypergraph, header, nodes, number), attributes=attributes)
        keeps_links = False

    request.notes.append("The nodes or links were changed after the record was written, so its origin is dropped.")
    kept = hypergraph.sizes > is_contacts  # removing a node leaves its contacts with one end
    edited = Hypergraph(
        {label[text]: hypergraph.nodes.get(text, {}) for text in present},
        dict(compress(hypergraph.edges.items(), kept)),
        hypergraph.sizes[kept],
        [label[text] for text in compress(hypergraph.members, np.repeat(kept, hypergraph.sizes))],
    )
    stated = Stated(checked_window(*header["window"]), header["resolution"], gaps=header.get("gaps", ()))
    if keeps_links:
        links = ((nodes[u], nodes[v]) for u, v in decode(header["links"]).tolist())
        stated.links = [(i, j) for i, j in links if i in edited.nodes and j in edited.nodes]
    return hypergraph_table(name, edited, request, stated)


def _unchanged(hypergraph: Hypergraph, header: Header, nodes: Sequence[Hashable], number: dict[Any, int]) -> Record:
    edges = hypergraph.edges.values()
    members = np.fromiter(map(number.__getitem__, hypergraph.members), np.int32)
    if header["record"] == "contacts":
        start, end = (np.fromiter(map(itemgetter(key), edges), float) for key in ("start", "end"))
        return stored_contacts(header, nodes, members[::2], members[1::2], start, end)
    time = np.fromiter(map(itemgetter("timestamp"), edges), float)
    initiator = np.array([number[edge["initiator"]] for edge in edges], np.int32) if header["initiators"] else None
    return stored_groups(header, nodes, hypergraph.sizes, members, time, initiator)
