"""What is stored beside the rows, so that a record comes back whole. Nothing is pickled or evaluated."""

import base64
import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from polars.exceptions import PolarsError

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.labels import sorted_labels
from hypertempo.core.limits import check_size
from hypertempo.core.network import Network
from hypertempo.core.records import Origin, Window, checked_window
from hypertempo.readwrite.tables import Record, Stated

PLAIN_VERSION = 1
GAPS_VERSION = 2  # only for a record with gaps, which a reader of version 1 would take as observed
KEY = "hypertempo"

Header = dict[str, Any]
_ARRAY_TYPES = {"f": "<f8", "i": "<i4"}
MARKER = "# hypertempo"


class UnknownLink(LookupError):
    """A row of a stored record joins two nodes that its header does not."""


def header_of(record: Record) -> Header:
    """All of `record` but its rows, as JSON data."""
    network = record.network if isinstance(record, Contacts) else None
    origin = None
    if record.origin is not None:
        from hypertempo.readwrite.stored_models import encode_model  # SymPy is slow to import

        model = encode_model(record.origin.model, network)
        origin = {"seed": encode(record.origin.seed), "method": record.origin.method, "model": model}
    header = {
        "version": PLAIN_VERSION,
        "record": "groups" if network is None else "contacts",
        "window": list(map(float, record.window)),
        "resolution": None if record.resolution is None else float(record.resolution),
        "notes": list(record.notes),
        "origin": origin,
        "nodes": encode(record.nodes),
    }
    if record.gaps:
        header |= {"version": GAPS_VERSION, "gaps": record.gaps}
    if isinstance(record, Groups):
        return header | {"initiators": record.initiator is not None}
    return header | {"links": encode(record.network.ends)}


def check_version(version: Any, name: str) -> None:
    if float(version) not in (PLAIN_VERSION, GAPS_VERSION):
        raise HypertempoError(
            f"{name} has format version {version}, and this hypertempo reads up to version {GAPS_VERSION}. "
            "Upgrade hypertempo to read it."
        )


@contextmanager
def restoring(name: str) -> Iterator[None]:
    """Report a stored record whose parts do not fit together as damaged."""
    try:
        yield
    except HypertempoError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError, PolarsError) as error:
        raise HypertempoError(
            f"{name} is damaged, or was changed after it was written ({error!r:.200}). Write it again."
        ) from error


def stored_nodes(header: Header, name: str) -> Sequence[Hashable]:
    """The labels in a header of a version that can be read."""
    check_version(header["version"], name)
    return _checked_nodes(decode(header["nodes"]))


def stored_network(nodes: Sequence[Hashable], ends: IntArray) -> Network:
    """The network that a file describes. Kernels check no index, so it is checked here."""
    return _checked_network(_checked_nodes(nodes), ends)


def _checked_network(nodes: Sequence[Hashable], ends: IntArray) -> Network:
    _require(np.all((ends[:, 0] >= 0) & (ends[:, 0] < ends[:, 1]) & (ends[:, 1] < len(nodes))), "a link has no nodes")
    network = Network.from_pairs(nodes, *ends.T)[0]
    _require(np.array_equal(network.ends, ends), "links must be sorted and distinct")
    return network


def _checked_nodes(nodes: Sequence[Hashable]) -> Sequence[Hashable]:
    check_size(len(nodes), np.iinfo(np.int32).max, "The number of stored nodes", "The file is damaged.")
    if not isinstance(nodes, range):
        _require(len(set(nodes)) == len(nodes) and nodes == sorted_labels(nodes), "nodes must be sorted and distinct")
    return nodes


def stored_contacts(
    header: Header, nodes: Sequence[Hashable], u: IntArray, v: IntArray, start: FloatArray, end: FloatArray
) -> Record:
    """The contacts of a header and its rows."""
    network = _checked_network(nodes, decode(header["links"]))
    link = network.find_links(u, v)
    window, resolution = _clock(header, start, end)
    if np.any(link < 0):
        raise UnknownLink("a row is on no link of the network")
    return _completed(Contacts.from_intervals(network, link, start, end, window, resolution), header, network)


def stored_groups(
    header: Header,
    nodes: Sequence[Hashable],
    sizes: IntArray,
    members: IntArray,
    time: FloatArray,
    initiator: IntArray | None,
) -> Record:
    """The groups of a header and its rows."""
    window, resolution = _clock(header, time, time)
    keys = np.sort(np.repeat(np.arange(len(time)) * len(nodes), sizes) + members)
    _require(np.all(np.diff(keys) > 0) and np.all(sizes > 0), "a group is empty or holds a node twice")
    offsets = np.concatenate(([0], np.cumsum(sizes, dtype=np.int64)))
    groups = Groups(nodes, offsets, members, time, window, resolution, initiator)
    if np.any(time[1:] < time[:-1]):
        groups = groups.take(np.argsort(time, kind="stable"))
    return _completed(groups, header, None)


def _clock(header: Header, start: FloatArray, end: FloatArray) -> tuple[Window, float | None]:
    """The window, which must hold the rows, and the resolution."""
    low, high = window = checked_window(*header["window"])
    resolution = header["resolution"] and positive_number("The stored resolution", header["resolution"])
    slack = 1e-6 * (resolution or 0)  # grid times carry the rounding of their own origin
    _require(np.all((low - slack <= start) & (start <= end) & (end <= high + slack)), "a row is outside the window")
    return window, resolution


def _completed(record: Record, header: Header, network: Network | None) -> Record:
    """`record` with the gaps, the origin and the notes of `header`."""
    if (origin := header["origin"]) is not None:
        from hypertempo.readwrite.stored_models import decode_model

        origin = Origin(decode_model(origin["model"], network), origin["seed"], origin["method"])
    return replace(record.without(header.get("gaps", ())), origin=origin, notes=tuple(map(str, header["notes"])))


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _refuse_label(value: Any) -> Any:
    raise HypertempoError(
        f"A label of type {type(value).__name__} cannot be stored. Use numbers, text, or tuples of them."
    )


def _refuse_entry(entry: dict[str, Any]) -> Any:
    raise ValueError(f"unknown entry {list(entry)}")


def encode(value: Any, other: Callable[[Any], Any] = _refuse_label) -> Any:
    """`value` as JSON data. What JSON lacks becomes an object whose first key names its type.

    Examples
    --------
    >>> encode((2, "2", np.int64(3), float("inf")))
    {'tuple': [2, '2', 3, {'float': 'inf'}]}
    """
    if isinstance(value, np.number | np.bool_ | np.str_):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, int | float | str):
        return value
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.dtype == object):
        return {"tuple": [x if type(x) in (int, str) else encode(x, other) for x in value]}
    if isinstance(value, frozenset):
        return {"frozenset": sorted((encode(x, other) for x in value), key=repr)}
    if isinstance(value, dict):
        return {"dict": [[encode(key, other), encode(x, other)] for key, x in value.items()]}
    if isinstance(value, np.ndarray):
        data = base64.b64encode(value.astype(_ARRAY_TYPES[value.dtype.kind]).tobytes()).decode()
        return {"array": data, "kind": value.dtype.kind, "shape": list(value.shape)}
    return other(value)


def decode(entry: Any, other: Callable[[dict[str, Any]], Any] = _refuse_entry) -> Any:
    """The value that `encode` turned into `entry`."""
    if not isinstance(entry, dict):
        return entry
    if "float" in entry:
        return float(entry["float"])
    if "range" in entry:
        return range(*entry["range"])
    if "dict" in entry:
        return {decode(key, other): decode(x, other) for key, x in entry["dict"]}
    if "array" in entry:
        values = np.frombuffer(base64.b64decode(entry["array"]), _ARRAY_TYPES[entry["kind"]])
        return values.reshape(entry["shape"]).copy()
    if "tuple" in entry:
        return tuple(decode(x, other) for x in entry["tuple"])
    if "frozenset" in entry:
        return frozenset(decode(x, other) for x in entry["frozenset"])
    return other(entry)


def description(stated: Stated, separator: str) -> str:
    """The # lines that say what the rows of a text file do not show."""
    text = io.StringIO()
    lines = csv.writer(text, delimiter=separator, lineterminator="\n")
    lines.writerow((MARKER, GAPS_VERSION if stated.gaps else PLAIN_VERSION))
    lines.writerow(("# window", *map(float, stated.window or ())))
    lines.writerow(("# resolution", "none" if stated.resolution is None else float(stated.resolution)))
    lines.writerows(("# gap", *gap) for gap in stated.gaps)
    lines.writerows(("# node", node) for node in stated.nodes)
    lines.writerows(("# link", *link) for link in stated.links)
    return text.getvalue()


def parse_description(comments: list[str], name: str) -> Stated | None:
    """The window, resolution, gaps, silent nodes and never-active links among a file's comments, if they are there."""
    marks = [mark for line in comments if (mark := re.match(rf"{MARKER}([,;\t])(\d+)", line))]
    if not marks:
        return None
    if len(marks) > 1:
        raise HypertempoError(f"{name} holds several records end to end. Read each from a file of its own.")
    check_version(marks[0][2], name)
    found = defaultdict(list)
    for line in comments:
        key, *cells = next(csv.reader([line], delimiter=marks[0][1]))
        found[key].append([cell for cell in cells if cell])  # a spreadsheet pads the lines with empty cells
    try:
        (window,) = map(_time_range, found["# window"])
        ((step,),) = found["# resolution"]
        resolution = None if step == "none" else positive_number("resolution", float(step.replace(",", ".")))
        nodes = [node for (node,) in found["# node"]]
        links = [(i, j) for i, j in found["# link"]]
        return Stated(window, resolution, nodes, links, gaps=list(map(_time_range, found["# gap"])))
    except ValueError:
        raise HypertempoError(f"The '#' lines of {name} are damaged. Restore or remove them all.") from None


def _time_range(cells: list[str]) -> Window:
    start, end = (float(cell.replace(",", ".")) for cell in cells)
    return checked_window(start, end)
