"""Dates that pass for plain numbers: a spreadsheet's serial days, and digits such as 20190613."""

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray
from hypertempo.readwrite.headers import words
from hypertempo.readwrite.times import are_whole_seconds, decimals, serial_seconds

_LIKELY_SERIALS = 36_526, 51_136  # the years 2000 to 2039
_DIGITS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def number_format(numbers: FloatArray, title: str) -> str | None:
    """The `date_format` of a column of numbers, or None if they may be serial days as well as plain numbers.

    Examples
    --------
    >>> number_format(np.array([20190131.0, 20190201]), "t"), number_format(np.array([43629.0, 43630]), "Date")
    ('%Y%m%d', 'serial')
    >>> number_format(np.array([43629.0, 43630]), "t"), number_format(np.array([43629.49653, 43630]), "t")
    ('number', None)
    """
    low, high = (numbers.min(), numbers.max()) if len(numbers) else (0, 0)
    for length, digits in _DIGITS.items():
        in_years = 19 * 10 ** (length - 2) <= low <= high < 21 * 10 ** (length - 2)
        if in_years and not np.any(numbers % 1) and _are_dates(numbers, digits):
            return digits
    if {"date", "datetime"} & set(words(title)) and 10_000 < low <= high < 80_000:
        return "serial"
    if _LIKELY_SERIALS[0] <= low <= high < _LIKELY_SERIALS[1] and (places := decimals(numbers)) > 3:
        # Thirds of a second, or the frames of a video, are whole seconds too when taken for days, but coarse ones.
        is_fine = np.gcd.reduce(serial_seconds(numbers).astype(np.int64)) <= 300
        return "serial" if places > 7 and is_fine and are_whole_seconds(numbers) else None
    return "number"


def _are_dates(numbers: FloatArray, digits: str) -> bool:
    text = pl.Series(np.unique(numbers).astype(np.int64)).cast(pl.String)
    return not text.str.to_datetime(digits, strict=False).has_nulls()
