"""Times as people write them: numbers in any convention, dates and times of day."""

import re
from collections.abc import Callable
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray

DAY = 86_400
SERIAL_1970 = 25_569  # spreadsheets count days from 30 December 1899
DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/]\d{1,2}[-/](?:\d{4}|\d\d)|\d{1,2}\.\d{1,2}\.(?:\d{4}|\d\d)"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d{1,2},? \d{4})"
)
CLOCK = (
    r"(?:(?<days>\d+) days?,? )?"
    r"(?<hour>\d{1,3}):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?<half>[AaPp][Mm])?"
    r"\s*(?:Z|UTC|GMT)?(?:(?<sign>[-+])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
)
_GROUPING = [" ", "'", "\N{NO-BREAK SPACE}", "\N{NARROW NO-BREAK SPACE}", "\N{RIGHT SINGLE QUOTATION MARK}"]
# A date's shape, once its punctuation is made dashes, and the ways to read that shape.
_DAY_FORMATS = {
    r"\d{4}-\d+-\d+": ("%Y-%m-%d",),
    r"\d\d?-\d+-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?-\d+-\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d+-[A-Za-z]+-\d{4}": ("%d-%B-%Y",),
    r"\d+-[A-Za-z]+-\d\d": ("%d-%B-%y",),
    r"[A-Za-z]+-\d+-\d{4}": ("%B-%d-%Y",),
}

_SINCE_1970 = "Dates are counted in seconds since 1970, in UTC."

Refuse = Callable[[int, str], NoReturn]


class Spelling(NamedTuple):
    """How times are written, where the user has said so."""

    date_format: str | None = None
    decimal: str | None = None
    continental: bool = False  # a file with semicolons, in which 1.500 may well be 1500


def rough_numbers(text: pl.Series) -> pl.Series:
    """Numbers good enough to tell a column's role, and null for other text."""
    plain = text.str.replace_many(_GROUPING, [""] * len(_GROUPING))
    ungrouped = plain.str.replace_all(r"[.,](\d{3})", "$1").str.replace(",", ".", literal=True)
    first, second = (x.cast(pl.Float64, strict=False) for x in (plain.str.replace(",", ".", literal=True), ungrouped))
    return first.fill_null(second)


def parse_times(values: pl.Series, spelling: Spelling, refuse: Refuse, notes: list[str]) -> FloatArray:
    """Times as floats. Dates become seconds since 1970 in UTC. `refuse(position, problem)` reports a bad one."""
    if values.dtype == pl.Object:
        values = pl.Series([None if value is None else str(value) for value in values], dtype=pl.String)
    if spelling.date_format in ("number", "serial"):
        numbers = parse_times(values, spelling._replace(date_format=None), refuse, notes)
        if spelling.date_format == "number":
            return numbers
        if len(late := np.flatnonzero(numbers > 1e6)):
            refuse(int(late[0]), f"{str(values[int(late[0])])!r} is no serial date. Leave out date_format='serial'.")
        notes.append(_SINCE_1970)
        return serial_seconds(numbers)
    if spelling.date_format and values.dtype.is_numeric():
        values = values.cast(pl.String).str.strip_suffix(".0")
    if values.dtype in (pl.Date, pl.Datetime):
        notes.append(_SINCE_1970)
        times = _seconds(values.dt.epoch("us"))
    elif values.dtype == pl.Duration:
        times = _seconds(values.dt.total_microseconds())
    elif values.dtype.is_numeric():
        times = (values.cast(pl.String) if values.dtype == pl.Float32 else values).cast(pl.Float64)
    elif values.dtype.is_nested() or values.dtype == pl.Binary:
        refuse(0, f"a time cannot be of type {values.dtype}. Choose another column with columns=.")
    else:
        times = _from_text(values.cast(pl.String), spelling, refuse, notes)
    numbers = times.to_numpy()
    if len(bad := np.flatnonzero(~(np.abs(numbers) < 1e100))):
        value = values[int(bad[0])]
        problem = "the time is missing" if value is None else f"{str(value)[:60]!r} is not a time"
        refuse(
            int(bad[0]), f"{problem}. Correct or remove the row, or say how to read it with columns= or date_format=."
        )
    return numbers


def serial_seconds(days: FloatArray) -> FloatArray:
    """A spreadsheet's days as seconds since 1970, without the rounding that would hide the grid of steps."""
    return np.round((days - SERIAL_1970) * DAY, 0 if are_whole_seconds(days) else 3)


def are_whole_seconds(days: FloatArray) -> bool:
    return bool(np.all(np.abs(days * DAY - np.rint(days * DAY)) <= 0.51 * DAY * 10.0 ** -decimals(days)))


def decimals(numbers: FloatArray) -> int:
    """How many digits after the point the numbers need, up to 9."""
    return next((k for k in range(9) if np.array_equal(np.round(numbers, k), numbers)), 9)


def _seconds(microseconds: pl.Series) -> pl.Series:
    return pl.Series(microseconds.to_numpy() / 1e6)  # Polars would multiply by 1e-6, which is not exact


def _from_text(text: pl.Series, spelling: Spelling, refuse: Refuse, notes: list[str]) -> pl.Series:
    if spelling.date_format is not None:
        date_format = spelling.date_format
        if not re.search("%-?[YyFDGcsvx+dembBj]", date_format):  # a time of day
            text, date_format = "1970-01-01 " + text, f"%F {date_format}"
        try:
            moments = text.str.to_datetime(date_format, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            refuse(0, f"date_format={spelling.date_format!r} cannot be used: {str(error).splitlines()[0]}")
        notes.append(_SINCE_1970)
        return _seconds(moments.dt.epoch("us"))
    first = text.drop_nulls().head(101)
    if 2 * first.str.contains(f"^(?:{DATE}|{CLOCK}$)").sum() <= len(first):
        return _numbers(text, spelling, refuse, notes)
    return _moments(text, refuse, notes)


def _numbers(text: pl.Series, spelling: Spelling, refuse: Refuse, notes: list[str]) -> pl.Series:
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and spelling.decimal != "," and not spelling.continental:
        return plain
    text = text.str.replace_many([*_GROUPING, "\N{MINUS SIGN}"], [""] * len(_GROUPING) + ["-"])
    readings = {}
    for decimal, grouping in {".": ",", ",": "."}.items():
        valid = text.str.contains(
            rf"^[-+]?(\d*|[1-9]\d{{0,2}}(\{grouping}\d{{3}})+)(\{decimal}\d*)?([eE][-+]?\d+)?$".replace(r"\,", ",")
        )
        digits = text.str.replace_all(grouping, "", literal=True).str.replace(decimal, ".", literal=True)
        readings[decimal] = digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)
    if spelling.decimal is not None:
        return readings[spelling.decimal]
    point, comma = readings.values()
    if point.null_count() == comma.null_count() and (differ := point != comma).any():
        row = differ.arg_true()[0]
        refuse(
            row, f"{text[row]!r} may be {point[row]:g} or {comma[row]:g}. Say which with decimal='.' or decimal=','."
        )
    if comma.null_count() < point.null_count():
        notes.append("Times are written with a decimal comma.")
        return comma
    return point


def _moments(text: pl.Series, refuse: Refuse, notes: list[str]) -> pl.Series:
    blocks = (text.slice(start, 2**18) for start in range(0, len(text), 2**18))  # the parts are large
    parts = pl.concat(map(_day_and_clock, blocks))
    if parts["day"].null_count() == len(parts):
        notes.append("Times of day are counted in seconds since midnight.")
        return parts["clock"]
    notes.append(_SINCE_1970)
    return _days(parts["day"], refuse, notes) + parts["clock"]


def _day_and_clock(text: pl.Series) -> pl.DataFrame:
    parts = text.str.extract_groups(rf"^(?<day>{DATE})?(?:T|,?\s*)(?:{CLOCK})?$").struct.unnest()

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    zone = (60 * number("zone_hour") + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    valid = pl.when(pl.col("day").is_null()).then(pl.col("hour").is_not_null()).otherwise(hour <= 24)
    clock = DAY * number("days") + 3600 * hour + 60 * (number("minute") - zone) + number("second")
    return parts.select("day", clock=pl.when(valid).then(clock))


def _days(days: pl.Series, refuse: Refuse, notes: list[str]) -> pl.Series:
    """Midnight of each day. Day and month are told apart only by a value that fits one order alone."""
    distinct = days.drop_nulls().unique(maintain_order=True)
    dashed = distinct.str.replace_all(r"[/., ]+", "-")
    midnight = pl.Series([None] * len(distinct), dtype=pl.Int64)
    for shape, formats in _DAY_FORMATS.items():
        if not (fits := dashed.str.contains(f"^{shape}$")).any():
            continue
        if distinct.filter(fits).str.contains(".", literal=True).all():
            formats = formats[:1]  # nobody writes month.day.year
        readings = {f: dashed.set(~fits, None).str.to_date(f, strict=False).dt.epoch("s") for f in formats}
        best, *other = sorted(readings, key=lambda f: readings[f].null_count())
        if other:
            differ = readings[best] != readings[other[0]]
            if readings[best].null_count() == readings[other[0]].null_count() and differ.any():
                day = distinct.filter(differ)[0]
                refuse(
                    (days == day).arg_true()[0],
                    f"{day!r} may have the day or the month first. Say which, as in date_format='%d/%m/%Y %H:%M:%S'.",
                )
            notes.append(f"Dates have the {'day' if best.startswith('%d') else 'month'} first.")
        midnight = midnight.fill_null(readings[best])
    return days.replace_strict(distinct, midnight, default=None, return_dtype=pl.Int64)
