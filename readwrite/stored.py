"""What Parquet and HIF store beside the rows, so that a record comes back whole."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.labels import sorted_labels
from hypertempo.core.network import Network
from hypertempo.core.records import Origin, checked_window
from hypertempo.readwrite.encoding import decode, encode

FORMAT_VERSION = 1
KEY = "hypertempo"

Header = dict[str, Any]


def header_of(record: Contacts | Groups) -> Header:
    """All of `record` but its rows, as JSON data."""
    network = record.network if isinstance(record, Contacts) else None
    origin = None
    if record.origin is not None:
        from hypertempo.readwrite.stored_models import encode_model  # SymPy is slow to import

        model = encode_model(record.origin.model, network)
        origin = {"seed": encode(record.origin.seed), "method": record.origin.method, "model": model}
    return {
        "version": FORMAT_VERSION,
        "record": "groups" if network is None else "contacts",
        "window": list(map(float, record.window)),
        "resolution": None if record.resolution is None else float(record.resolution),
        "notes": list(record.notes),
        "origin": origin,
        "nodes": encode(record.nodes),
        **({"initiators": record.initiator is not None} if isinstance(record, Groups) else {}),
        **({} if network is None else {"links": encode(network.ends)}),
    }


def check_version(version: Any, name: str) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise HypertempoError(
            f"{name} has format version {version}, and this hypertempo reads version {FORMAT_VERSION}. "
            "Upgrade hypertempo to read it."
        )


@contextmanager
def restoring(name: str) -> Iterator[None]:
    """Report a stored record whose parts do not fit together as damaged."""
    try:
        yield
    except HypertempoError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, pl.exceptions.PolarsError) as error:
        raise HypertempoError(
            f"{name} is damaged, or was changed after it was written ({error!r:.200}). Write it again."
        ) from error


def stored_nodes(header: Header, name: str) -> Sequence[Hashable]:
    """The labels in a header of a version that can be read."""
    check_version(header["version"], name)
    nodes = decode(header["nodes"])
    if not isinstance(nodes, range):
        _require(len(set(nodes)) == len(nodes) and nodes == sorted_labels(nodes), "nodes must be sorted and distinct")
    return nodes


def stored_contacts(
    header: Header, nodes: Sequence[Hashable], u: IntArray, v: IntArray, start: FloatArray, end: FloatArray
) -> Contacts:
    """The contacts of a header and its rows."""
    ends = decode(header["links"])
    _require(np.all((ends[:, 0] >= 0) & (ends[:, 0] < ends[:, 1]) & (ends[:, 1] < len(nodes))), "a link has no nodes")
    network = Network.from_pairs(nodes, *ends.T)[0]
    link, (window, resolution) = network.find_links(u, v), _frame(header, start, end)
    _require(np.all(link >= 0), "a row is on no link of the network")
    record = Contacts.from_intervals(network, link, start, end, window, resolution)
    return replace(record, origin=_origin(header, network), notes=tuple(map(str, header["notes"])))


def stored_groups(
    header: Header,
    nodes: Sequence[Hashable],
    sizes: IntArray,
    members: IntArray,
    time: FloatArray,
    initiator: IntArray | None,
) -> Groups:
    """The groups of a header and its rows."""
    window, resolution = _frame(header, time, time)
    keys = np.sort(np.repeat(np.arange(len(time)) * len(nodes), sizes) + members)
    _require(np.all(np.diff(keys) > 0) and np.all(sizes > 0), "a group is empty or holds a node twice")
    offsets, notes = np.concatenate(([0], np.cumsum(sizes, dtype=np.int64))), tuple(map(str, header["notes"]))
    groups = Groups(nodes, offsets, members, time, window, resolution, initiator, _origin(header, None), notes)
    return groups if np.all(time[1:] >= time[:-1]) else groups.take(np.argsort(time, kind="stable"))


def _frame(header: Header, start: FloatArray, end: FloatArray) -> tuple[tuple[float, float], float | None]:
    low, high = window = checked_window(*header["window"])
    resolution = header["resolution"] and positive_number("The stored resolution", header["resolution"])
    slack = 1e-6 * (resolution or 0)  # grid times carry the rounding of their own origin
    _require(np.all((low - slack <= start) & (start <= end) & (end <= high + slack)), "a row is outside the window")
    return window, resolution


def _origin(header: Header, network: Network | None) -> Origin | None:
    if (origin := header["origin"]) is None:
        return None
    from hypertempo.readwrite.stored_models import decode_model

    return Origin(decode_model(origin["model"], network), origin["seed"], origin["method"])


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)
