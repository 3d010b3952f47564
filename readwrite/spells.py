"""When each row begins and ends: its columns of times together, in one unit."""

import re
from dataclasses import replace
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.readwrite.names import SECONDS, option_for, words
from hypertempo.readwrite.tables import DATES, NUMBERS, Request, Roles, Table, as_text, unix_unit
from hypertempo.readwrite.times import DAY, decimals, has_directives, parse_times

MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIALS = 36_526, 51_136  # the years 2000 to 2039


def row_times(table: Table, roles: Roles, request: Request) -> dict[str, FloatArray]:
    """The "start" of each row, and its "end" if the table has ends or durations. A missing one is NaN."""
    first, date = roles.get("t", roles.get("start", 0)), roles.get("date")
    kinds = {table.kinds[k] for k in (first, roles.get("date", first))}
    times = {"start": _times(table, roles, first, request)}
    is_dated = has_directives(request) or request.date_format == "serial" or bool(kinds & DATES)
    is_own = table.stated is not None and table.stated.window is not None
    may_hide_dates = kinds <= NUMBERS and date is None and not request.date_format and not is_own
    if may_hide_dates and (date_format := _hidden_dates(table, first, times["start"], request)):
        return row_times(table, roles, replace(request, date_format=date_format))
    if "end" in roles:
        times["end"] = _times(table, roles, roles["end"], request)
    if "duration" in roles:
        times["end"] = times["start"] + _durations(table, roles, times["start"], request, is_dated=is_dated)
    if request.in_months:
        if not is_dated:
            table.refuse(0, "a resolution of months needs dates. Give date_format=, or a number as the resolution.")
        return {name: in_months(seconds, request, up=name == "end") for name, seconds in times.items()}
    if is_dated:
        request.notes.append("Times are in seconds since midnight, or with dates since 1970 in UTC.")
    if is_dated and request.resolution is None:
        _check_not_monthly(table, times["start"])
    if kinds & {"clock", "moment"} and not request.date_format and table.separator:
        _check_clock(table, first, times["start"], has_date=kinds != {"clock"})
    return times


def in_months(seconds: FloatArray, request: Request, *, up: bool = False) -> FloatArray:
    """Seconds since 1970 as calendar months since then, rounded down or up to the resolution."""
    step = request.resolution or 1
    months = (seconds - up).astype("datetime64[s]").astype("datetime64[M]").astype(float)
    return np.where(np.isfinite(seconds), step * (months // step + up), seconds)


def number_format(numbers: FloatArray, title: str = "") -> str | None:
    """The `date_format` that numbers may have: digits such as 20190613, or a spreadsheet's days."""
    low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    for length, digits in _DIGITS.items():
        if 19 * 10 ** (length - 2) <= low <= high < 21 * 10 ** (length - 2) and not np.any(numbers % 1 > 0):
            text = pl.Series(numbers).drop_nans().unique().cast(pl.Int64).cast(pl.String) + "01" * (length == 6)
            if not text.str.to_datetime(_DIGITS[max(length, 8)], strict=False).has_nulls():
                return digits
    if {"date", "datetime"} & set(words(title)) and 10_000 < low <= high < 80_000:
        return "serial"
    return "serial" if _SERIALS[0] <= low <= high < _SERIALS[1] and decimals(numbers) > 3 else None


def _unit(table: Table, k: int) -> float | None:
    """The seconds in the unit that `columns=` gives, or a name such as "Duration (min)"."""
    return table.units.get(k) or next((SECONDS[word] for word in words(table.title(k)) if word in SECONDS), None)


def _ask_unit(table: Table, roles: Roles, k: int, problem: str, *units: str) -> NoReturn:
    """Refuse, with the options that give column `k` each of `units`."""
    options = ({f"{role}:{unit}" if at == k else role: at for role, at in roles.items()} for unit in units)
    table.refuse(0, f"{problem}. Give {' or '.join(map(option_for, options))}.")


def _times(table: Table, roles: Roles, k: int, request: Request) -> FloatArray:
    """Column `k` as numbers, with the date added if that has a column of its own."""
    date = None if k == roles.get("duration") else roles.get("date")
    if date is not None and has_directives(request):
        both = (as_text(table.column(date)) + " " + as_text(table.column(k))).alias(str(k))
        return parse_times(replace(table, rows=table.rows.with_columns(both)), k, request)
    times, unit = parse_times(table, k, request), _unit(table, k)
    if table.kinds[k] == "clock":
        has_two_parts = not request.date_format and all(re.fullmatch(r"\d+:\d\d|\D*", x) for x in table.sample(k))
        may_be_minutes = k == roles.get("duration") or (date is None and np.any((times < 3600) | (times >= DAY)))
        if has_two_parts and may_be_minutes and unit not in (60, 3600):
            _ask_unit(table, roles, k, "this may be minutes and seconds, or hours and minutes", "min", "h")
        times, unit = times / (60 if has_two_parts and unit == 60 else 1), 1
    if date is None:
        return times
    if unit is None:
        _ask_unit(table, roles, k, "the time of day needs a unit to be added to the date", "h", "min", "s")
    days = parse_times(table, date, request)
    if table.kinds[date] in DATES or request.date_format == "serial":
        return days + times * unit
    if number_format(days, table.title(date)):
        table.refuse(0, "these dates are written as numbers. Give date_format= for the date, a space and the time.")
    return days * (_unit(table, date) or DAY) / unit + times


def _durations(table: Table, roles: Roles, start: FloatArray, request: Request, *, is_dated: bool) -> FloatArray:
    """The durations, in the unit of the times."""
    k, t = roles["duration"], roles["t"]
    lengths = _times(table, roles, k, replace(request, date_format=None))
    unit = 1 if table.kinds[k] == "clock" or table.column(k).dtype == pl.Duration else _unit(table, k)
    if unit is None:
        if is_dated and request.columns is None and not np.any(start % 60 > 0):
            _ask_unit(table, roles, k, "the times are whole minutes, and the durations have no unit", "min", "s")
        return lengths
    time_unit = 1 if is_dated else _unit(table, t) or unix_unit(np.fmax.reduce(start))
    if time_unit is None:
        _ask_unit(table, roles, t, "the durations have a unit, and the times have none", "ms", "min", "s")
    return lengths * unit / time_unit


def _hidden_dates(table: Table, k: int, numbers: FloatArray, request: Request) -> str | None:
    """The format of numbers that can only be dates. Those that may be dates or times of day are asked about."""
    found, text = number_format(numbers, table.title(k)), table.sample(k)
    of_day = all(re.fullmatch(r"([01]\d|2[0-3])([0-5]\d){1,2}", cell) and len(cell) == len(text[0]) for cell in text)
    if of_day and any(re.match("0[1-9]", cell) for cell in text):
        problem = f"times of day. Give date_format={'%H%M%S'[: len(text[0])]!r}"
    elif text and all(re.fullmatch(r"\d([.,]\d{1,5})?E\+(09|1\d)", cell) for cell in text):
        problem = "cut short by a spreadsheet. Save all their digits"
    elif found == "serial":
        problem = "a spreadsheet's days. Give date_format='serial'"
    elif found == "%Y%m" and not request.in_months:
        problem = "years and months. Give resolution='month'"
    else:
        return found
    table.refuse(0, f"times such as {text[0]} may be {problem}, or give date_format='number' to take them as they are.")


def _check_not_monthly(table: Table, seconds: FloatArray) -> None:
    """Months differ in length, so monthly dates lie on no grid of seconds."""
    if np.any(seconds[:100] % DAY > 0) or np.any(seconds % DAY > 0):
        return
    days = np.unique(seconds[np.isfinite(seconds)]).astype("datetime64[s]").astype("datetime64[D]")
    is_monthly = any(len(set(x - x.astype("datetime64[M]"))) == 1 for x in (days, days + 1))  # or the months' last days
    if is_monthly and len(set(np.diff(days))) > 1:
        remedy = f"Give resolution='month', 'quarter' or 'year', or resolution={DAY} for steps of a day."
        table.refuse(0, f"the dates are whole months apart, and months differ in length. {remedy}")


def _check_clock(table: Table, k: int, seconds: FloatArray, *, has_date: bool) -> None:
    """Refuse a clock that jumps back by more than half of its dial."""
    has_am_or_pm = any(cell.upper().endswith("M") for cell in table.sample(k))
    if not has_am_or_pm and not np.any((seconds - 3600) % DAY >= DAY / 2):  # all are from 1:00 to 12:59
        back = (np.diff(seconds) < -DAY / 4) & (np.diff(seconds // DAY) == 0)
        problem = "the clock jumps back, as a 12-hour clock does at 1 pm. Add AM and PM"
    else:
        back = (np.diff(seconds) < -DAY / 2) & (not has_date)
        problem = "the clock jumps back by half a day or more, as it does at midnight. Add the dates"
    if back.any():
        table.refuse(np.argmax(back) + 1, f"{problem}; or give date_format='24h' to take the times as they are.")
