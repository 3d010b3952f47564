"""Stage 4: times as people write them: numbers in any convention, dates and times of day."""

import re
from datetime import UTC, datetime

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.readwrite.tables import CLOCK, DATE, DATES, MISSING, Request, Table, as_text, coded

DAY = 86_400
SERIAL_1970 = 25_569  # spreadsheets count days from 30 December 1899
ISO_LENGTH = len("2019-06-13 11:55:00")
BLOCK_ROWS = 2**16  # the parts of a date take much more memory than its text
_DAY_FORMATS = ["%Y-%m-%d", "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y", "%Y-%m"]


def has_directives(request: Request) -> bool:
    return request.date_format not in (None, "number", "serial", "24h")


def parse_times(table: Table, k: int, request: Request, noun: str = "time") -> FloatArray:
    """Column `k` as floats, with NaN for a missing time. Dates become seconds since 1970 in UTC."""
    cells = table.column(k)
    if cells.dtype == pl.String and not has_directives(request) and (cells.str.len_bytes() == ISO_LENGTH).all():
        iso_format = "%Y-%m-%dT%H:%M:%S" if cells.head(1).str.contains("T").any() else "%Y-%m-%d %H:%M:%S"
        moments = cells.str.to_datetime(iso_format, time_unit="us", strict=False, cache=False)
        if moments.null_count() == cells.null_count():  # the commonest dates, several times faster
            cells = moments
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us").to_numpy() / 1e6  # Polars would multiply by 1e-6, which is not exact
    if cells.dtype in (pl.Duration, pl.Time):
        return cells.cast(pl.Duration("us")).dt.total_microseconds().to_numpy() / 1e6
    if has_directives(request) or cells.dtype == pl.Float32 or not cells.dtype.is_numeric():
        cells = as_text(cells)
    numbers = cells.cast(pl.Float64, strict=False)
    # Where commas do not separate cells, one may be the decimal mark, and 1.500 may then be 1500.
    is_continental = table.separator not in (None, ",") and not table.stated
    may_be_grouped = is_continental and cells.head(100).str.contains(r"^[1-9]\d{0,2}\.\d{3}$").any()
    is_plain = numbers.null_count() == cells.null_count() and not may_be_grouped and request.decimal != ","
    if cells.dtype == pl.String and (has_directives(request) or not is_plain):
        numbers = _from_text(table, k, cells, request, noun)
    if request.date_format != "serial":
        return numbers.to_numpy()
    if (numbers > 1e6).any():
        table.refuse((numbers > 1e6).arg_max(), "this is no serial date. Leave out date_format='serial'.")
    days = numbers.to_numpy()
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
        if has_directives(request):
            readings = _formatted(table, text, request.date_format or "")
        else:
            readings = (
                _moments(text, has_day=table.kinds[k] != "clock") if is_dated else _numbers(text, request.decimal)
            )
        blocks.append(readings[codes])
    best, *others = sorted(pl.concat(blocks).get_columns(), key=pl.Series.null_count)
    for other in others:
        if other.null_count() == best.null_count() and (differ := best != other).any():
            remedy = "date_format=, as in '%d/%m/%Y %H:%M:%S'" if is_dated else "decimal='.' or decimal=','"
            row = differ.arg_true()[0]
            table.refuse(row, f"{cells[row]!r} may have {best.name} or {other.name}. Say which with {remedy}.")
        if other.null_count() > best.null_count():
            request.notes.append(f"The times have {best.name}.")
    if best.has_nulls():
        remedy = ", or give columns= or date_format=" if noun == "time" else ""
        for row in (best.is_null() & ~cells.is_in(MISSING)).arg_true().head(1):
            table.refuse(row, f"{cells[row][:60]!r} is not a {noun}. Correct the row{remedy}.")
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
    text = text.str.replace_all(r"[ '’]", "").str.replace("\N{MINUS SIGN}", "-")
    readings = {}
    for name, mark, grouping in [("a decimal point", ".", ","), ("a decimal comma", ",", ".")]:
        valid = text.str.contains(rf"^[-+]?(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?$")
        digits = text.str.replace_many([grouping, mark], ["", "."])
        if decimal in (None, mark):
            readings[name] = digits.cast(pl.Float64, strict=False).set(~valid, None)
    return pl.DataFrame(readings)


def _moments(text: pl.Series, *, has_day: bool) -> pl.DataFrame:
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
