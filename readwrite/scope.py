"""The observation window, the resolution and the node set, as the user states them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.contacts import Contacts, regridded
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.network import Network
from hypertempo.core.records import Window, describe_window, joined_gaps
from hypertempo.readwrite.assembly import Grid
from hypertempo.readwrite.labels import number_objects, plain_labels
from hypertempo.readwrite.tables import Record, Request


def in_window(record: Record, window: Window, request: Request) -> Record:
    """The record as observed during `window`, which may be longer or shorter than its own."""
    if window[0] > record.window[1] or window[1] < record.window[0]:
        raise HypertempoError(
            f"window={window} misses the record, which has {describe_window(record.window, record.resolution)}."
        )
    if record.resolution is not None:  # the steps that begin in the window
        grid = Grid(record.window[0], record.resolution)
        low, high = grid.position(np.array(window))
        if np.ceil(low) == np.ceil(high):
            raise HypertempoError(f"No step of {grid.step:g} begins in window={window}. Choose a longer one.")
        edges = np.where([low % 1 == 0, high % 1 == 0], window, grid.time(np.ceil([low, high])))
        window = float(edges[0]), float(edges[1])
    low, high = window
    moved = partial(regridded, old=record.window[0], new=low, resolution=record.resolution)
    if isinstance(record, Groups):
        margin = 0 if record.resolution is None else record.resolution / 2
        inside = (record.time >= low - margin) & (record.time <= high - margin)
        record = replace(record.take(inside), time=moved(record.time[inside]), window=window)
    else:
        start, end = np.maximum(moved(record.start), low), np.minimum(moved(record.end), high)
        inside = end - start > (record.resolution or 0) / 2
        inside |= (record.start == record.end) & (start == end)  # instants, also on the window's last edge
        record = replace(record, link=record.link[inside], start=start[inside], end=end[inside], window=window)
    request.count(f"{type(record).__name__} outside the window dropped", len(inside) - len(record))
    return replace(record, gaps=joined_gaps(moved(record.gaps), window, record.resolution))


def at_resolution(record: Record, resolution: float | None) -> Record:
    """A record that came with its own window and resolution, at the resolution that was asked for."""
    if resolution is None or resolution == record.resolution:
        return record
    if isinstance(record, Contacts):
        return record.windowed(resolution)
    grid = Grid(record.window[0], resolution)
    time = grid.time(np.floor(grid.position(record.time)))
    end = max(grid.time(np.ceil(grid.position(np.array(record.window[1])))), time.max(initial=-np.inf) + grid.step)
    record = replace(record, time=time, window=(grid.origin, float(end)), resolution=grid.step)
    return record.with_gaps(joined_gaps(record.gaps, record.window, record.resolution))


def on_nodes(record: Record, nodes: Iterable[Hashable], request: Request) -> Record:
    """The record among `nodes`: others are dropped with their contacts, and new ones are silent."""
    if isinstance(nodes, str | bytes) or not isinstance(nodes, Iterable):
        raise HypertempoError(f"nodes must be a collection of labels, such as range(100), not {nodes!r}.")
    labels, _ = number_objects([plain_labels(nodes)])
    number = _renumbering(record.nodes, labels)
    if not np.any(number >= 0):
        examples = ", ".join(map(repr, record.nodes[:3]))
        raise HypertempoError(f"None of nodes= is in the record, whose labels are such as {examples}.")
    request.count("Nodes outside nodes= dropped", np.count_nonzero(number < 0))
    request.count("Silent nodes added", len(labels) - np.count_nonzero(number >= 0))
    renamed = {old: labels[k] for old, k in zip(record.nodes, number.tolist(), strict=True) if k >= 0}
    attributes = {
        name: {renamed[node]: value for node, value in values.items() if node in renamed}
        for name, values in record.attributes.items()
    }
    record = replace(record, attributes=attributes)
    if isinstance(record, Groups):
        strangers = np.concatenate(([0], np.cumsum(number[record.members] < 0)))
        inside = np.diff(strangers[record.offsets]) == 0
        record = record.take(inside)
        initiator = None if record.initiator is None else number[record.initiator]
        record = replace(record, nodes=labels, members=number[record.members], initiator=initiator)
    else:
        ends = number[record.network.ends]
        among = ends.min(axis=1) >= 0
        link = np.full(len(ends), -1, np.int32)
        network, link[among] = Network.from_pairs(labels, *ends[among].T)
        inside = among[record.link]
        link, start, end = link[record.link[inside]], record.start[inside], record.end[inside]
        record = replace(record, network=network, link=link, start=start, end=end)
    request.count(f"{type(record).__name__} of other nodes dropped", len(inside) - len(record))
    return record


def _renumbering(old: Sequence[Hashable], new: Sequence[Hashable]) -> IntArray:
    """The position in `new` of each old label, or -1. Text cannot tell 7 from "7", so they match."""
    exact, taken = {label: k for k, label in enumerate(new)}, set(old)
    by_text = {str(label): k for label, k in exact.items() if label not in taken}
    return np.array([exact[x] if x in exact else by_text.pop(str(x), -1) for x in old], dtype=np.int32)
