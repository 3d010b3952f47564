"""Stage 4: times as people write them: numbers in any convention, dates and times of day."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.readwrite.request import Request

DAY = 86_400
SERIAL_1970 = 25_569  # spreadsheets count days from 30 December 1899
MISSING = ["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", r"\N"]
_MONTH = r"(?:[Jj]an|[Ff]eb|[Mm]a[ry]|[Aa]pr|[Jj]u[nl]|[Aa]ug|[Ss]ep|[Oo]ct|[Nn]ov|[Dd]ec)[a-z]*"
DATE = (
    r"(?:\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/]\d{1,2}[-/](?:\d{4}|\d\d)|\d{1,2}\.\d{1,2}\.(?:\d{4}|\d\d)"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9} \d{1,2},? \d{4}"
    rf"|(?:19|20)\d\d[-/](?:0[1-9]|1[0-2])|{_MONTH}[- ]\d{{4}})"
)
CLOCK = (
    r"(?:(?P<days>\d+) days?,? )?"
    r"(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?\s*(?P<half>[AaPp][Mm])?"
    r"\s*(?:Z|UTC|GMT)?(?:(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?"
)
_GROUPING = [" ", "'", "\N{RIGHT SINGLE QUOTATION MARK}"]
# A date's shape, once its punctuation is made dashes, and the ways to read that shape.
_DAY_FORMATS = {
    r"\d{4}-\d+-\d+": ("%Y-%m-%d",),
    r"\d\d?-\d+-\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?-\d+-\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d+-[A-Za-z]+-\d{4}": ("%d-%B-%Y",),
    r"\d+-[A-Za-z]+-\d\d": ("%d-%B-%y",),
    r"[A-Za-z]+-\d+-\d{4}": ("%B-%d-%Y",),
    r"\d{4}-\d+": ("%Y-%m",),
    r"[A-Za-z]+-\d{4}": ("%B-%Y",),
}

_SINCE_1970 = "Dates are counted in seconds since 1970, in UTC."

Refuse = Callable[[int, str], NoReturn]


def parse_times(cells: pl.Series, request: Request, refuse: Refuse, *, continental: bool = False) -> FloatArray:
    """Times as floats, with NaN for a missing one. Dates become seconds since 1970 in UTC.

    `refuse(position, problem)` reports a bad cell. In a `continental` file, 1.500 may be 1500.
    """
    has_format = request.date_format not in (None, "number", "serial", "24h")
    if cells.dtype == pl.Object:
        cells = pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)
    if cells.dtype in (pl.Date, pl.Datetime):
        request.notes.append(_SINCE_1970)
        return _seconds(cells.dt.epoch("us")).to_numpy()
    if cells.dtype in (pl.Duration, pl.Time):
        return _seconds(cells.cast(pl.Duration("us")).dt.total_microseconds()).to_numpy()
    if cells.dtype.is_nested() or cells.dtype == pl.Binary:
        refuse(0, f"a time cannot be of type {cells.dtype}. Choose another column with columns=.")
    if has_format or cells.dtype == pl.Float32 or not cells.dtype.is_numeric():
        cells = cells.cast(pl.String)
    numbers = cells.cast(pl.Float64, strict=False)
    if continental:
        continental = cells.head(100).cast(pl.String).str.contains(r"^[1-9]\d{0,2}\.\d{3}$").any()
    is_plain = numbers.null_count() == cells.null_count() and not (has_format or continental or request.decimal == ",")
    if cells.dtype == pl.String and not is_plain:
        times = _from_text(cells, request, refuse, has_format=has_format, continental=continental)
    else:
        times = numbers.to_numpy()
    if request.date_format != "serial":
        return times
    if np.any(times > 1e6):
        refuse(int(np.argmax(times > 1e6)), "this is no serial date. Leave out date_format='serial'.")
    request.notes.append(_SINCE_1970)
    return _serial_seconds(times)


def coded(text: pl.Series) -> tuple[pl.Series, IntArray]:
    """The distinct cells, and the position of each cell among them. Work on text is then done once a value."""
    values = text.head(2**14).unique(maintain_order=True).drop_nulls()  # the first rows show most labels
    codes = text.cast(pl.Enum(values), strict=False).to_physical()
    if codes.null_count() > text.null_count():
        values = pl.concat([values, text.filter(codes.is_null()).unique(maintain_order=True).drop_nulls()])
        codes = text.cast(pl.Enum(values)).to_physical()
    if text.has_nulls():
        return values.extend_constant(None, 1), codes.cast(pl.Int32).fill_null(len(values)).to_numpy()
    return values, codes.to_numpy()


def unix_unit(time: float) -> float | None:
    """The seconds in the unit of a Unix time between 1980 and 2100, or None if `time` is no such time."""
    return next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if 315_532_800 <= time * unit < 4_102_444_800), None)


def rough_numbers(cells: pl.Series) -> pl.Series:
    """Numbers good enough to tell a column's role, and null for other text."""
    plain = cells.cast(pl.Float64, strict=False)
    if plain.null_count() == cells.null_count():
        return plain
    ungrouped = cells.str.replace_all(r"[\s'’]", "").str.replace_all(r"[.,](\d{3})\b", "$1")
    return ungrouped.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def decimals(numbers: FloatArray) -> int:
    """How many digits after the point the numbers need, up to 9."""
    return next((k for k in range(9) if np.array_equal(np.round(numbers, k), numbers, equal_nan=True)), 9)


def _serial_seconds(days: FloatArray) -> FloatArray:
    """A spreadsheet's days as seconds since 1970, without the rounding that would hide the grid of steps."""
    seconds = (days - SERIAL_1970) * DAY
    has_fractions = np.any(np.abs(seconds - np.rint(seconds)) > 0.51 * DAY * 10.0 ** -decimals(days))
    return np.round(seconds, 3 if has_fractions else 0)


def _seconds(microseconds: pl.Series) -> pl.Series:
    return pl.Series(microseconds.to_numpy() / 1e6)  # Polars would multiply by 1e-6, which is not exact


def _from_text(
    cells: pl.Series, request: Request, refuse: Refuse, *, has_format: bool, continental: bool
) -> FloatArray:
    text, codes = coded(cells)
    text = text.str.normalize("NFKC").set(text.is_in(MISSING).fill_null(False), None)

    def refuse_value(value: int, problem: str) -> NoReturn:
        refuse(int(np.argmax(codes == value)), problem)

    first = text.drop_nulls().head(101)
    if has_format:
        times = _formatted(text.str.replace(r"^(\d+)\.0$", "$1"), request.date_format or "", refuse_value)
        request.notes.append(_SINCE_1970)
    elif 2 * first.str.contains(f"^(?:{DATE}|{CLOCK}$)").sum() > len(first):
        times = _moments(text, refuse_value, request.notes)
    else:
        times = _numbers(text, request, refuse_value, continental=continental)
    numbers = times.to_numpy()
    for bad in np.flatnonzero(np.isnan(numbers) & text.is_not_null().to_numpy()).tolist():
        remedy = "Correct or remove the row, or say how to read it with columns= or date_format=."
        refuse_value(bad, f"{text[bad][:60]!r} is not a time. {remedy}")
    return numbers[codes]


def _formatted(text: pl.Series, date_format: str, refuse: Refuse) -> pl.Series:
    """Polars parses the dates, and Python's strptime confirms the extremes: the two differ on some directives."""
    if "%Z" in date_format:
        refuse(0, "%Z would ignore the time zone. In date_format, write UTC itself, or use %z for offsets like +0200.")
    if re.search(r"(?<!\.)%f", date_format):
        refuse(0, "date_format= takes %f only after a point, as in %S.%f. Write the fractions of a second so.")
    # Polars needs a whole date and time, so what the format lacks is taken from 1970-01-01 00:00.
    for directives, value in {"Yy": "1970", "mbBj": "1", "dj": "1", "HI": "0", "M": "0"}.items():
        if not re.search(f"%[{directives}]", date_format):
            text, date_format = text + f"|{value}", f"{date_format}|%{directives[0]}"
    try:
        moments = text.str.to_datetime(date_format.replace(".%f", "%.f"), time_unit="us", strict=False).dt.epoch("us")
        for position in {moments.arg_min() or 0, moments.arg_max() or 0}:
            moment = datetime.strptime(text[position] or "", date_format)
            if round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) != moments[position]:
                raise ValueError("it has more than one meaning. Write years in full, or use %y")
    except (ValueError, re.error, pl.exceptions.PolarsError) as error:
        problem = re.sub(r"\|[^']*'", "'", str(error).splitlines()[0])
        refuse(0, f"date_format= does not fit these times: {problem}.")
    return _seconds(moments)


def _numbers(text: pl.Series, request: Request, refuse: Refuse, *, continental: bool) -> pl.Series:
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and request.decimal != "," and not continental:
        return plain
    text = text.str.replace_many([*_GROUPING, "\N{MINUS SIGN}"], [""] * len(_GROUPING) + ["-"])
    readings = {}
    for decimal, grouping in {".": ",", ",": "."}.items():
        valid = text.str.contains(
            rf"^[-+]?(\d*|[1-9]\d{{0,2}}(\{grouping}\d{{3}})+)(\{decimal}\d*)?([eE][-+]?\d+)?$".replace(r"\,", ",")
        )
        digits = text.str.replace_all(grouping, "", literal=True).str.replace(decimal, ".", literal=True)
        readings[decimal] = digits.cast(pl.Float64, strict=False).set(~valid.fill_null(False), None)
    if request.decimal is not None:
        return readings[request.decimal]
    point, comma = readings.values()
    if point.null_count() == comma.null_count() and (differ := point != comma).any():
        row = differ.arg_true()[0]
        refuse(
            row, f"{text[row]!r} may be {point[row]:g} or {comma[row]:g}. Say which with decimal='.' or decimal=','."
        )
    if comma.null_count() < point.null_count():
        request.notes.append("Times are written with a decimal comma.")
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
