"""What both kinds of record share: an observation window, its grid, and where the record came from."""

import re
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite, positive_number
from hypertempo.core.errors import HypertempoError

Window = tuple[float, float]
Attributes = Mapping[str, Mapping[Hashable, Any]]  # for each name, such as "class", the value of each node


@dataclass(frozen=True)
class Origin:
    """The model, seed and method that made a simulated record."""

    model: Any
    seed: int
    method: str


def checked_window(start: Any, end: Any) -> Window:
    """An observation window of positive length."""
    if not (is_finite(start) and is_finite(end) and start < end):
        raise HypertempoError(f"A time window needs finite numbers with start < end, not ({start!r}, {end!r}).")
    return float(start), float(end)


def as_time(value: Any) -> Any:
    """A number as it is, and an ISO date or time of day as seconds since 1970, in UTC unless it has an offset."""
    if is_finite(value):
        return value
    text = str(value).strip()
    try:
        if re.fullmatch(r"[-+]?[\d.]+([eE][-+]?\d+)?", text):
            return float(text)
        if re.match(r"\d\d?:", text):
            hours, _, rest = text.partition(":")
            text = f"1970-01-01 {hours:0>2}:{rest}"
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise HypertempoError(f"A time must be a finite number or an ISO date, not {value!r}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def grid_position(times: Any, origin: float, resolution: float) -> FloatArray:
    """How many steps `times` lie past `origin`. A time within rounding of a grid point is on it."""
    steps = (np.asarray(times, dtype=float) - origin) / resolution
    nearest = np.rint(steps)
    rounding = 4 * np.finfo(float).eps * (np.abs(steps) + abs(origin) / resolution)
    return np.where(np.abs(steps - nearest) <= rounding, nearest, steps)


def whole_steps(window: Window, resolution: float) -> float:
    """How many steps of width `resolution` fit in `window`."""
    steps = float(np.floor(grid_position(window[1], window[0], positive_number("resolution", resolution))))
    if not steps:
        span = window[1] - window[0]
        raise HypertempoError(f"resolution={resolution:g} is longer than the record. Choose at most {span:g}.")
    return steps


def narrowed(window: Window, resolution: float | None, start: Any, end: Any) -> Window:
    """The part of `window` from `start` to `end`: on a grid, the steps that begin in that range."""
    low = window[0] if start is None else as_time(start)
    high = window[1] if end is None else as_time(end)
    low, high = checked_window(low, high)
    if resolution is not None:
        low, high = window[0] + resolution * np.ceil(grid_position((low, high), window[0], resolution))
    low, high = max(low, window[0]), min(high, window[1])
    if low >= high:
        raise HypertempoError(
            f"Nothing was observed from {start} to {end}. Choose times within {describe_window(window, resolution)}."
        )
    return float(low), float(high)


def joined_gaps(gaps: Any, window: Window, resolution: float | None) -> tuple[Window, ...]:
    """`gaps` grown to whole steps, cut to `window`, sorted, and joined where they overlap or touch."""
    starts, ends = np.array(gaps, float).reshape(-1, 2).T
    if resolution is not None:
        starts = window[0] + resolution * np.floor(grid_position(starts, window[0], resolution))
        steps = np.ceil(grid_position(ends, window[0], resolution))
        to_the_end = steps >= grid_position(window[1], window[0], resolution)
        ends = np.where(to_the_end, window[1], window[0] + resolution * steps)
    joined: list[Window] = []
    for start, end in sorted(zip(np.clip(starts, *window).tolist(), np.clip(ends, *window).tolist(), strict=True)):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        elif start < end:
            joined.append((start, end))
    if joined == [window]:
        raise HypertempoError(f"The gaps leave nothing observed of {describe_window(window, resolution)}.")
    return tuple(joined)


def describe_window(window: Window, resolution: float | None) -> str:
    steps = "" if resolution is None else f" in steps of {resolution:g}"
    return f"time {window[0]:.15g} to {window[1]:.15g}{steps}"
