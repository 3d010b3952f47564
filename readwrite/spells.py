"""When each row of a table begins and ends."""

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.cells import Cells
from hypertempo.readwrite.coded_dates import number_format
from hypertempo.readwrite.columns import spelt
from hypertempo.readwrite.doubts import check_clock
from hypertempo.readwrite.headers import unit_of
from hypertempo.readwrite.times import DAY, Spelling, parse_times


def spells(cells: Cells) -> tuple[FloatArray, FloatArray | None]:
    """The starts, and the ends if the table has ends or durations."""
    role = "t" if "t" in cells.roles else "start"
    start, end = cells.times(role), cells.times("end") if "end" in cells.roles else None
    in_seconds = cells.kind not in ("whole", "fraction")
    if not in_seconds and (date_format := _number_format(cells, role, start, end)) != "number":
        cells.request.notes.append(f"The times are dates, read with date_format={date_format!r}.")
        spelling, in_seconds = Spelling(date_format), True
        start = parse_times(pl.Series(start), spelling, cells.refuse, cells.request.notes)
        end = None if end is None else parse_times(pl.Series(end), spelling, cells.refuse, cells.request.notes)
    if "duration" in cells.roles:
        end = start + cells.times("duration") * _duration_unit(cells, start, in_seconds)
    if end is not None and np.any(end < start):
        cells.refuse(int(np.argmax(end < start)), "the contact ends before it starts. Correct or remove the row.")
    if cells.request.columns is None and len(start):
        check_clock(cells, start)
    if len(sizes := cells.part_sizes[cells.part_sizes > 0]) > 1 and start.max() <= DAY and "group" not in cells.roles:
        firsts = np.cumsum(sizes) - sizes
        if np.maximum.reduceat(start, firsts).min() > np.minimum.reduceat(start, firsts).max():
            raise HypertempoError(
                f"The files of {cells.table.name} cover the same times, as if the clock started anew in each. "
                "Put them on one clock; or, if they were recorded side by side, join them into one file."
            )
    return start, end


def _number_format(cells: Cells, role: str, start: FloatArray, end: FloatArray | None) -> str:
    if cells.request.spelling.date_format or cells.table.preamble or not len(start):
        return "number"
    found = number_format(start if end is None else np.concatenate((start, end)), cells.title(role))
    if not cells.table.is_text:
        return found or "number"
    text, way_out = cells.table.sample[cells.roles[role]], "or give date_format='number' to take them as they are."
    if found is None:
        cells.refuse(0, f"times such as {text[0]} may be a spreadsheet's days. Give date_format='serial', {way_out}")
    if text.str.contains(r"^\d([.,]\d{1,5})?E\+(09|1\d)$").all():
        cells.refuse(0, f"a spreadsheet cut times such as {text[0]} short. Save them with all their digits, {way_out}")
    of_day = text.str.contains(r"^([01]\d|2[0-3])([0-5]\d){1,2}$").all() and text.str.len_bytes().n_unique() == 1
    if of_day and text.str.contains("^0[1-9]").any():
        clock = "%H%M%S"[: len(text[0])]
        cells.refuse(0, f"times such as {text[0]} may be times of day. Give date_format={clock!r}, {way_out}")
    return found


def _duration_unit(cells: Cells, start: FloatArray, in_seconds: bool) -> float:
    """The unit of the durations, in that of the times."""
    if cells.kind_of("duration") == "clock":
        return 1
    title = cells.title("duration")
    unit = 1 if in_seconds else unit_of(cells.title("t")) or (1 if 3e8 < start.max(initial=0) < 1e10 else None)
    if stated := unit_of(title):
        return stated / (unit or stated)
    if in_seconds and cells.request.columns is None and not np.any(start % 60):
        raise HypertempoError(
            f"{cells.table.name} has its times in whole minutes, and does not give the unit of {title!r:.60}. "
            f"Name it duration_min, duration_h or duration_days; or give columns={spelt(cells.roles)!r} for seconds."
        )
    return 1
