"""The Hypergraph Interchange Format, and XGI's older JSON."""

import json
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.memory import check_memory
from hypertempo.readwrite.assembly import Request, build_contacts, build_groups
from hypertempo.readwrite.convert import timed_edges
from hypertempo.readwrite.headers import named_roles
from hypertempo.readwrite.labels import number_objects, plain_labels
from hypertempo.readwrite.sources import File
from hypertempo.readwrite.stored import KEY, header_of, restoring, stored_contacts, stored_groups, stored_nodes
from hypertempo.readwrite.tables import series_of
from hypertempo.readwrite.times import parse_times

# The schema: the types or values that each field may have, and the fields that must be there.
_ID, _EXTRAS = (str, int), {"weight": (int, float), "attrs": (dict,)}
_SCHEMA: dict[str, tuple[dict[str, Any], set[str]]] = {
    "the file": (
        {"network-type": ["undirected", "directed", "asc"], "metadata": (dict,)}
        | dict.fromkeys(("incidences", "nodes", "edges"), (list,)),
        {"incidences"},
    ),
    "incidences": ({"edge": _ID, "node": _ID, "direction": ["head", "tail"], **_EXTRAS}, {"edge", "node"}),
    "nodes": ({"node": _ID, **_EXTRAS}, {"node"}),
    "edges": ({"edge": _ID, **_EXTRAS}, {"edge"}),
}


@dataclass
class _Hypergraph:
    name: str
    nodes: list[Hashable]
    members: dict[Hashable, list[Hashable]]
    attributes: dict[Hashable, dict[str, Any]]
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
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise HypertempoError(f"{file.name} is not valid JSON ({error}). Correct it, or save it again.") from None
    is_xgi = isinstance(document, dict) and "edge-dict" in document
    hypergraph = (_from_xgi if is_xgi else _from_hif)(document, file.name, request)
    del text, document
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
    return labels if set(map(type, labels)) <= set(_ID) else list(map(repr, labels))


def _check(entries: list[Any], section: str, name: str) -> None:
    fields, required = _SCHEMA[section]

    def refuse(k: int, problem: str) -> NoReturn:
        where = section if section == "the file" else f"{section}[{k}]"
        raise HypertempoError(f"{name} is not valid HIF: {where} {problem}. Correct it, or save it again.")

    for k, entry in enumerate(entries):
        if not isinstance(entry, dict):
            refuse(k, "is not a JSON object")
        if not required <= entry.keys():
            refuse(k, f"lacks {min(required - entry.keys())!r}")
        for field, value in entry.items():
            allowed = fields.get(field)
            if allowed is None:
                refuse(k, f"has the unknown field {field!r:.60}")
            if (value if isinstance(allowed, list) else type(value)) not in allowed:
                if not (allowed is _ID and isinstance(value, float) and value.is_integer()):
                    refuse(k, f"cannot have {value!r:.60} as its {field!r}")
                entry[field] = int(value)


def _from_hif(document: Any, name: str, request: Request) -> _Hypergraph:
    _check([document], "the file", name)
    for section in ("incidences", "nodes", "edges"):
        _check(document.setdefault(section, []), section, name)
    if document.get("network-type") == "directed":
        request.notes.append("Directions are ignored.")
    attributes: dict[Hashable, dict[str, Any]] = {}
    for entry in document["edges"]:
        if attributes.setdefault(entry["edge"], attrs := entry.get("attrs", {})) != attrs:
            raise HypertempoError(f"{name} lists edge {entry['edge']!r} twice, with different attrs. Rename one.")
    members: dict[Hashable, list[Hashable]] = {edge: [] for edge in attributes}
    for entry in document["incidences"]:
        members.setdefault(entry["edge"], []).append(entry["node"])
    nodes = [entry["node"] for entry in document["nodes"]]
    return _Hypergraph(name, nodes, members, attributes, document.get("metadata", {}).get(KEY))


def _from_xgi(document: dict[str, Any], name: str, request: Request) -> _Hypergraph:
    members, nodes, attributes = (document.get(key, {}) for key in ("edge-dict", "node-data", "edge-data"))
    if not (
        all(isinstance(part, dict) for part in (members, nodes, attributes))
        and all(isinstance(edge, list) and set(map(type, edge)) <= set(_ID) for edge in members.values())
        and all(isinstance(attrs, dict) for attrs in attributes.values())
    ):
        raise HypertempoError(f"{name} is not XGI JSON: 'edge-dict' must map each edge to a list of its nodes.")
    # JSON keys are text, so the nodes of an edge must be too, or 1 and "1" would be two nodes.
    return _Hypergraph(name, list(nodes), {edge: list(map(str, x)) for edge, x in members.items()}, attributes)


def _record(hypergraph: _Hypergraph, request: Request) -> Contacts | Groups:
    edges = list(hypergraph.members)
    attributes = [hypergraph.attributes.get(edge, {}) for edge in edges]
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
        return parse_times(series_of([attrs.get(key) for attrs in attributes]), request.spelling, refuse, request.notes)

    start = times(roles.get("t") or roles["start"])
    sizes = np.array([len(members) for members in hypergraph.members.values()], np.int64)
    nodes, (members, _) = number_objects([list(chain.from_iterable(hypergraph.members.values())), hypergraph.nodes])
    if "end" in roles and np.all(sizes == 2):
        if np.any(backward := (end := times(roles["end"])) < start):
            refuse(int(np.argmax(backward)), "it ends before it starts. Correct or remove it.")
        return build_contacts(nodes, members[::2], members[1::2], start, end, request)
    if "end" in roles:
        request.notes.append("Each group is placed at its start, and its end is ignored.")
    return build_groups(nodes, np.repeat(np.arange(len(edges)), sizes), members, start, request)


def _stored(hypergraph: _Hypergraph) -> Contacts | Groups:
    header, edges = hypergraph.header, hypergraph.members
    nodes = stored_nodes(header, hypergraph.name)
    number = {name: k for k, name in enumerate(_names(nodes))}
    if not number.keys() >= set(hypergraph.nodes):
        raise ValueError("nodes were added")

    def numbers(names: Iterator[Hashable]) -> IntArray:
        return np.fromiter(map(number.__getitem__, names), np.int32)

    def times(key: str) -> FloatArray:
        return np.fromiter((hypergraph.attributes[edge][key] for edge in edges), float)

    sizes, members = np.fromiter(map(len, edges.values()), np.int64), numbers(chain.from_iterable(edges.values()))
    if header["record"] == "contacts":
        if np.any(sizes != 2):
            raise ValueError("a contact does not have two nodes")
        return stored_contacts(header, nodes, members[::2], members[1::2], times("start"), times("end"))
    initiator = numbers(hypergraph.attributes[edge]["initiator"] for edge in edges) if header["initiators"] else None
    return stored_groups(header, nodes, sizes, members, times("timestamp"), initiator)
