"""Stage 4: when each row begins and ends, from numbers in any convention, dates, times of day and durations."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.readwrite.names import SECONDS, option_for, words
from hypertempo.readwrite.tables import (
    CLOCK,
    DATE,
    DATES,
    DAY,
    MISSING,
    NUMBERS,
    Request,
    Roles,
    Table,
    as_text,
    coded,
    unix_unit,
)

SERIAL_1970 = 25_569  # spreadsheets count days from 30 December 1899
ISO_LENGTH = len("2019-06-13 11:55:00")
BLOCK_ROWS = 2**16  # the parts of a date take much more memory than its text
_DAY_FORMATS = ["%Y-%m-%d", "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y", "%Y-%m"]
MONTHS = {"month": 1, "quarter": 3, "year": 12}
_DIGIT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_RECENT_SERIALS = 36_526, 51_136  # the years 2000 to 2039


def row_times(table: Table, roles: Roles, request: Request) -> dict[str, FloatArray]:
    """The "start" of each row, and its "end" if the table has ends or durations. A missing one is NaN."""
    first = roles.get("t", roles.get("start", 0))
    kinds = {table.kinds[k] for k in (first, roles.get("date", first))}
    times = {"start": _times(table, roles, first, request)}
    is_dated = _has_directives(request) or request.date_format == "serial" or bool(kinds & DATES)
    is_own = table.stated is not None and table.stated.window is not None
    may_hide_dates = kinds <= NUMBERS and "date" not in roles and not request.date_format and not is_own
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
    for length, digits in _DIGIT_FORMATS.items():
        if 19 * 10 ** (length - 2) <= low <= high < 21 * 10 ** (length - 2) and not np.any(numbers % 1 > 0):
            text = pl.Series(numbers).drop_nans().unique().cast(pl.Int64).cast(pl.String)
            if length == 6:  # a month, which needs a day
                text += "01"
            if not text.str.to_datetime(_DIGIT_FORMATS[max(length, 8)], strict=False).has_nulls():
                return digits
    if {"date", "datetime"} & set(words(title)) and 10_000 < low <= high < 80_000:
        return "serial"
    if _RECENT_SERIALS[0] <= low <= high < _RECENT_SERIALS[1] and decimals(numbers) > 3:
        return "serial"
    return None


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
    if date is not None and _has_directives(request):
        both = (as_text(table.column(date)) + " " + as_text(table.column(k))).alias(str(k))
        return parse_times(replace(table, rows=table.rows.with_columns(both)), k, request)
    times, unit = parse_times(table, k, request), _unit(table, k)
    if table.kinds[k] == "clock":
        has_two_parts = not request.date_format and all(re.fullmatch(r"\d+:\d\d|\D*", x) for x in table.sample(k))
        may_be_minutes = k == roles.get("duration") or (date is None and np.any((times < 3600) | (times >= DAY)))
        if has_two_parts and may_be_minutes and unit not in (60, 3600):
            _ask_unit(table, roles, k, "this may be minutes and seconds, or hours and minutes", "min", "h")
        if has_two_parts and unit == 60:
            times = times / 60
        unit = 1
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
    if np.any(seconds % DAY > 0):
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


def _has_directives(request: Request) -> bool:
    """Whether `date_format` is one for strptime."""
    return request.date_format not in (None, "number", "serial", "24h")


def parse_times(table: Table, k: int, request: Request, noun: str = "time") -> FloatArray:
    """Column `k` as floats, with NaN for a missing time. Dates become seconds since 1970 in UTC."""
    cells = table.column(k)
    if cells.dtype == pl.String and not _has_directives(request) and (cells.str.len_bytes() == ISO_LENGTH).all():
        iso_format = "%Y-%m-%dT%H:%M:%S" if cells.head(1).str.contains("T").any() else "%Y-%m-%d %H:%M:%S"
        moments = cells.str.to_datetime(iso_format, time_unit="us", strict=False, cache=False)
        if moments.null_count() == cells.null_count():  # the commonest dates, several times faster
            cells = moments
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us").to_numpy() / 1e6  # Polars would multiply by 1e-6, which is not exact
    if cells.dtype in (pl.Duration, pl.Time):
        return cells.cast(pl.Duration("us")).dt.total_microseconds().to_numpy() / 1e6
    if _has_directives(request) or cells.dtype == pl.Float32 or not cells.dtype.is_numeric():
        cells = as_text(cells)
    numbers = cells.cast(pl.Float64, strict=False)
    # Where commas do not separate cells, one may be the decimal mark, and 1.500 may then be 1500.
    is_continental = table.separator not in (None, ",") and not table.stated
    may_be_grouped = is_continental and cells.head(100).str.contains(r"^[1-9]\d{0,2}\.\d{3}$").any()
    is_plain = numbers.null_count() == cells.null_count() and not may_be_grouped and request.decimal != ","
    if cells.dtype == pl.String and (_has_directives(request) or not is_plain):
        numbers = _from_text(table, k, cells, request, noun)
    if request.date_format != "serial":
        return numbers.to_numpy()
    days = numbers.to_numpy()
    table.check(days > 1e6, "this is no serial date. Leave out date_format='serial'.")
    seconds = (days - SERIAL_1970) * DAY
    # The rounding of the days would hide the grid of steps.
    has_fractions = np.any(np.abs(seconds - np.rint(seconds)) > 0.51 * DAY * 10.0 ** -decimals(days))
    return np.round(seconds, 3 if has_fractions else 0)


def decimals(numbers: FloatArray) -> int:
    """How many digits after the point the numbers need, up to 9."""
    return next((k for k in range(9) if np.array_equal(np.round(numbers, k), numbers, equal_nan=True)), 9)


def _from_text(table: Table, k: int, cells: pl.Series, request: Request, noun: str) -> pl.Series:
    """Text has up to two readings. The one that reads more cells is taken, and a tie is asked about."""
    is_dated, blocks = table.kinds[k] in DATES, []
    for start in range(0, max(len(cells), 1), BLOCK_ROWS):
        text, codes = coded(cells.slice(start, BLOCK_ROWS).fill_null(MISSING[0]))
        text = text.str.normalize("NFKC")
        if _has_directives(request):
            readings = _formatted(table, text, request.date_format or "")
        elif is_dated:
            readings = _moments(text, has_day=table.kinds[k] != "clock")
        else:
            readings = _numbers(text, request.decimal)
        blocks.append(readings[codes])
    best, *others = sorted(pl.concat(blocks).get_columns(), key=pl.Series.null_count)
    for other in others:
        if other.null_count() > best.null_count():
            request.notes.append(f"The times have {best.name}.")
            continue
        option = "date_format=, as in '%d/%m/%Y %H:%M:%S'" if is_dated else "decimal='.' or decimal=','"
        differ = (best != other).fill_null(False)
        table.check(differ, f"may have {best.name} or {other.name}. Say which with {option}.", cells)
    if best.has_nulls():
        remedy = ", or give columns= or date_format=" if noun == "time" else ""
        is_unread = best.is_null() & ~cells.is_in(MISSING).fill_null(True)
        table.check(is_unread, f"is not a {noun}. Correct the row{remedy}.", cells)
    return best


def _formatted(table: Table, text: pl.Series, date_format: str) -> pl.DataFrame:
    """Polars parses the dates, and Python's strptime confirms the extremes: the two differ on some directives."""
    if "%Z" in date_format or re.search(r"(?<!\.)%f", date_format):
        table.refuse(0, "date_format= takes %f only after a point, and no %Z. Write UTC itself, or %z for +0200.")
    text = text.str.replace(r"^(\d+)\.0$", "$1")
    # Polars needs a whole date and time, so what the format lacks is taken from 1970-01-01 00:00.
    for directives, value in {"Yy": "1970", "mbBj": "1", "dj": "1", "HI": "0", "M": "0"}.items():
        if not re.search(f"%[{directives}]", date_format):
            text, date_format = text + f"|{value}", f"{date_format}|%{directives[0]}"
    try:
        moments = text.str.to_datetime(date_format.replace(".%f", "%.f"), time_unit="us", strict=False).dt.epoch("us")
        for position in {moments.arg_min(), moments.arg_max()} - {None}:
            moment = datetime.strptime(text.item(position), date_format)
            if round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) != moments.item(position):
                raise ValueError("it has more than one meaning. Write years in full, or use %y")
    except (ValueError, re.error, pl.exceptions.PolarsError) as error:
        problem = re.sub(r"\|[^']*'", "'", str(error).splitlines()[0])
        table.refuse(0, f"date_format= does not fit these times: {problem}.")
    return pl.DataFrame({"the given format": moments.to_numpy() / 1e6}, nan_to_null=True)


def _numbers(text: pl.Series, decimal: str | None) -> pl.DataFrame:
    """A column for each decimal mark, with null where a cell is no number with that mark."""
    text = text.str.replace_all(r"[ '’]", "").str.replace("\N{MINUS SIGN}", "-")
    readings = {}
    for name, mark, grouping in [("a decimal point", ".", ","), ("a decimal comma", ",", ".")]:
        valid = text.str.contains(rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?$")
        digits = text.str.replace_many([grouping, mark], ["", "."])
        if decimal in (None, mark):
            readings[name] = digits.cast(pl.Float64, strict=False).set(~valid, None)
    return pl.DataFrame(readings)


def _moments(text: pl.Series, *, has_day: bool) -> pl.DataFrame:
    """A column of seconds for each order of day and month, with null where a cell is no date in that order."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)

    parts = text.str.extract_groups(rf"^(?<day>{DATE})?(?:T|,?\s*)(?:{CLOCK})?$").struct.unnest()
    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    zone = (60 * number("zone_hour") + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    clock = DAY * number("days") + 3600 * hour + 60 * (number("minute") - zone) + number("second")
    if not has_day:
        return parts.select(clock=pl.when(pl.col("day").is_null() & pl.col("hour").is_not_null()).then(clock))
    days, readings = parts["day"].drop_nulls().unique(), {}
    for name, order in {"the day first": "%d-%m", "the month first": "%m-%d"}.items():
        midnights = _midnights(days, order)
        readings[name] = pl.when(hour <= 24).then(pl.col("day").replace_strict(days, midnights, default=np.nan) + clock)
    return parts.select(**readings).fill_nan(None)


def _midnights(days: pl.Series, order: str) -> pl.Series:
    if days.str.contains(".", literal=True).all():
        order = "%d-%m"  # nobody writes month.day.year
    dashed = pl.lit(days.str.replace_all("[/., ]+", "-"))
    dates = [dashed.str.to_date(form, strict=False) for form in (*_DAY_FORMATS, f"{order}-%Y", f"{order}-%y")]
    in_full = [pl.when(date.dt.year() >= 1000).then(date) for date in dates]  # Polars' %Y takes 19 as the year 19
    return pl.select(pl.coalesce(in_full).dt.epoch("s").cast(pl.Float64)).to_series()
