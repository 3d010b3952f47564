"""When each row begins and ends: its columns of times together, in one unit."""

import re
from dataclasses import replace
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import spelt, unit_of, words
from hypertempo.readwrite.request import Request
from hypertempo.readwrite.tables import DATES, NUMBERS, Roles, Table
from hypertempo.readwrite.times import DAY, decimals, parse_times, unix_unit

MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_SERIALS = 36_526, 51_136  # the years 2000 to 2039
_AS_NUMBERS = "or give date_format='number' to take them as they are."


def row_times(table: Table, roles: Roles, request: Request) -> tuple[FloatArray, FloatArray | None]:
    """The starts, and the ends if the table has ends or durations. A missing one is NaN."""
    first = roles.get("t", roles.get("start", 0))
    is_own = table.stated is not None and table.stated.window is not None
    positions = [roles[role] for role in ("t", "start", "end") if role in roles]
    times = [_times(table, roles, k, request) for k in positions]
    is_plain = table.kinds[first] in NUMBERS and "date" not in roles and not request.date_format
    if is_plain and not is_own and (date_format := _hidden_dates(table, first, np.concatenate(times), request)):
        request.notes.append(f"The times are dates, read with date_format={date_format!r}.")
        request = replace(request, date_format=date_format)
        times = [_times(table, roles, k, request) for k in positions]
    start = times[0]
    is_dated = request.date_format not in (None, "number", "24h") or any(
        table.kinds[k] in DATES for k in (first, roles.get("date", first))
    )
    end = times[1] if "end" in roles else None
    if "duration" in roles:
        end = start + _durations(table, roles, start, request, is_dated=is_dated)
    if request.in_months:
        if not is_dated:
            table.refuse(0, "a resolution of months needs dates. Give date_format=, or a number as the resolution.")
        return in_months(start, request), None if end is None else in_months(end, request, up=True)
    if is_dated and request.resolution is None:
        _check_not_monthly(table, start)
    if table.kinds[first] in ("clock", "moment") and not request.date_format and table.separator:
        _check_clock(table, first, start, has_date=table.kinds[first] == "moment" or "date" in roles)
    return start, end


def in_months(seconds: FloatArray, request: Request, *, up: bool = False) -> FloatArray:
    """Seconds since 1970 as calendar months since then, rounded down or up to the resolution."""
    step = request.resolution or 1
    months = (seconds - up).astype("datetime64[s]").astype("datetime64[M]").astype(float)
    return np.where(np.isfinite(seconds), step * (months // step + up), seconds)


def number_format(numbers: FloatArray, title: str = "") -> str | None:
    """The `date_format` that numbers may have: digits such as 20190613, or a spreadsheet's days."""
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    low, high = numbers.min(), numbers.max()
    for length, digits in _DIGITS.items():
        if 19 * 10 ** (length - 2) <= low <= high < 21 * 10 ** (length - 2) and not np.any(numbers % 1):
            text = pl.Series(np.unique(numbers).astype(np.int64)).cast(pl.String) + "01" * (length == 6)
            if not text.str.to_datetime(_DIGITS[max(length, 8)], strict=False).has_nulls():
                return digits
    if _is_called_date(title) and 10_000 < low <= high < 80_000:
        return "serial"
    return "serial" if _SERIALS[0] <= low <= high < _SERIALS[1] and decimals(numbers) > 3 else None


def _is_called_date(title: str) -> bool:
    return bool({"date", "datetime"} & set(words(title)))


def _unit(table: Table, k: int) -> float | None:
    return table.units.get(k) or unit_of(table.title(k))


def _ask_unit(table: Table, roles: Roles, k: int, problem: str, *units: str) -> NoReturn:
    """Refuse, with the options that give column `k` each of `units`."""
    options = ({f"{role}:{unit}" if at == k else role: at for role, at in roles.items()} for unit in units)
    table.refuse(0, f"{problem}. Give {' or '.join(f'columns={spelt(option)!r}' for option in options)}.")


def _times(table: Table, roles: Roles, k: int, request: Request) -> FloatArray:
    cells, date = table.column(k), roles.get("date")
    if date is not None and table.kinds[date] == "day" and table.kinds[k] == "clock" and table.separator:
        return parse_times(table.column(date) + " " + cells, request, table.refuse)
    if date is not None and request.date_format not in (None, "number", "24h"):
        return parse_times(table.column(date).cast(pl.String) + " " + cells.cast(pl.String), request, table.refuse)
    times = parse_times(cells, request, table.refuse, continental=table.is_continental)
    if date is None:
        if request.date_format or not _has_two_parts(table, k):
            return times
        may_be_minutes = np.any((times < 3600) | (times >= DAY)) or _unit(table, k) == 60
        return times * _first_part(table, roles, k) / 3600 if may_be_minutes else times
    unit = 1 if table.kinds[k] == "clock" else _unit(table, k)
    if unit is None:
        _ask_unit(table, roles, k, "the time of day needs a unit to be added to the date", "h", "min", "s")
    days = parse_times(table.column(date), request, table.refuse)
    if table.kinds[date] in DATES:
        return days + times * unit
    if number_format(days, table.title(date)):
        table.refuse(0, "these dates are written as numbers. Give date_format= for the date, a space and the time.")
    return days * (_unit(table, date) or DAY) / unit + times


def _has_two_parts(table: Table, k: int) -> bool:
    return table.kinds[k] == "clock" and all(re.fullmatch(r"\d+:\d\d|\D*", cell) for cell in table.sample(k))


def _first_part(table: Table, roles: Roles, k: int) -> float:
    """The seconds in the first number of a time such as 00:20."""
    unit = _unit(table, k)
    if unit is None or unit not in (60, 3600):
        _ask_unit(table, roles, k, f"{table.sample(k)[0]} may be minutes and seconds, or hours and minutes", "min", "h")
    return unit


def _durations(table: Table, roles: Roles, start: FloatArray, request: Request, *, is_dated: bool) -> FloatArray:
    """The durations, in the unit of the times."""
    k, t = roles["duration"], roles["t"]
    plain = replace(request, date_format=None)
    lengths = parse_times(table.column(k), plain, table.refuse, continental=table.is_continental)
    unit = _unit(table, k)
    if table.kinds[k] == "clock" or table.column(k).dtype == pl.Duration:
        unit = 1
        if _has_two_parts(table, k) and (_unit(table, k) or not _has_two_parts(table, t)):
            unit = _first_part(table, roles, k) / 3600
        elif _has_two_parts(table, k) and _unit(table, t) == 60:
            unit = 1 / 60
    if unit is None:
        if is_dated and request.columns is None and not np.any(start % 60 > 0):
            _ask_unit(table, roles, k, "the times are whole minutes, and the durations have no unit", "min", "s")
        return lengths
    time_unit = 1 if is_dated or table.kinds[t] == "clock" else _unit(table, t) or unix_unit(np.nanmax(start))
    if time_unit is None:
        _ask_unit(table, roles, t, "the durations have a unit, and the times have none", "ms", "min", "s")
    return lengths * unit / time_unit


def _hidden_dates(table: Table, k: int, numbers: FloatArray, request: Request) -> str | None:
    """The format of numbers that can only be dates. Those that may be dates or clock times are asked about."""
    found, text = number_format(numbers, table.title(k)), table.sample(k)
    if found == "serial" and not _is_called_date(table.title(k)):
        table.refuse(
            0, f"times such as {text[0]} may be a spreadsheet's days. Give date_format='serial', {_AS_NUMBERS}"
        )
    if found == "%Y%m" and not request.in_months:
        table.refuse(0, f"times such as {text[0]} may be years and months. Give resolution='month', {_AS_NUMBERS}")
    if all(re.fullmatch(r"\d([.,]\d{1,5})?E\+(09|1\d)", cell) for cell in text):
        table.refuse(0, f"a spreadsheet cut times such as {text[0]} short. Save all their digits, {_AS_NUMBERS}")
    of_day = all(re.fullmatch(r"([01]\d|2[0-3])([0-5]\d){1,2}", cell) and len(cell) == len(text[0]) for cell in text)
    if of_day and any(re.match("0[1-9]", cell) for cell in text):
        clock = "%H%M%S"[: len(text[0])]
        table.refuse(0, f"times such as {text[0]} may be times of day. Give date_format={clock!r}, {_AS_NUMBERS}")
    return found


def _check_not_monthly(table: Table, seconds: FloatArray) -> None:
    """Months differ in length, so monthly dates lie on no grid of seconds."""
    if np.any(seconds[:100] % DAY > 0) or np.any(seconds % DAY > 0):
        return
    days = np.unique(seconds[np.isfinite(seconds)]).astype("datetime64[s]").astype("datetime64[D]")
    is_monthly = any(len(set(x - x.astype("datetime64[M]"))) == 1 for x in (days, days + 1))  # or the months' last days
    if is_monthly and len(set(np.diff(days))) > 1:
        apart = np.gcd.reduce(np.diff(days.astype("datetime64[M]")).astype(int))
        step = [name for name, months in MONTHS.items() if apart % months == 0][-1]
        raise HypertempoError(
            f"The dates in {table.name} are whole months apart, and months differ in length. Give resolution={step!r} "
            f"to count time in calendar months, or resolution={DAY} for steps of a day."
        )


def _check_clock(table: Table, k: int, seconds: FloatArray, *, has_date: bool) -> None:
    """Refuse a clock that jumps back by more than half of its dial."""
    jumps, clock = np.diff(seconds), seconds % DAY
    has_am_or_pm = any(cell.upper().endswith(("AM", "PM")) for cell in table.sample(k))
    if not has_am_or_pm and not np.any((clock < 3600) | (clock >= 13 * 3600)):
        back = (jumps < -DAY / 4) & (np.diff(seconds // DAY) == 0)
        problem = "the clock jumps back, as a 12-hour clock does at 1 pm. Add AM and PM"
    else:
        back = (jumps < -DAY / 2) & (not has_date)
        problem = "the clock jumps back by half a day or more, as it does at midnight. Add the dates"
    if back.any():
        table.refuse(np.argmax(back) + 1, f"{problem}; or give date_format='24h' to take the times as they are.")
