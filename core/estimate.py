"""A number with its error and method."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hypertempo.core.errors import HypertempoError


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number, or an array of them, with its error and the method that gave it.

    Attributes
    ----------
    value : float, array or mpmath number
    error : float or array
        One standard error for a random method; a bound on the error for a deterministic one. It is infinite
        where the data cannot bound it, and `method` then says why.
    method : str
    events : int, optional
        How many observed events a measurement rests on.
    dof : float
        Degrees of freedom of `error`, where that was itself estimated from few batches or runs.
    bounds : (float, float)
        The range of the quantity, such as (0, 1) for a share. No interval leaves it.
    skew : float or array
        The skewness of `value` from one sample to the next. It is positive for a sum of a few bursts.

    Examples
    --------
    >>> ht.Estimate(0.104031, 0.00021, "batch means")
    0.10403 ± 0.00021 (batch means)
    """

    value: Any
    error: Any
    method: str
    events: Any = None
    dof: Any = math.inf
    bounds: tuple[float, float] = (-math.inf, math.inf)
    skew: Any = 0.0

    def __float__(self) -> float:
        return float(self.value)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.value, dtype=dtype or float, copy=copy)

    def entry(self, index: Any) -> "Estimate":
        """One entry, or a slice, of an estimate that holds an array."""
        picked = {}
        for name in ("value", "error", "events", "dof", "skew"):
            field = getattr(self, name)
            if np.ndim(field):
                field = field[index]
            picked[name] = field.item() if isinstance(field, np.generic) else field
        return replace(self, **picked)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """The confidence interval from Student's t, cut to `bounds`.

        Parameters
        ----------
        level : float
            The share of samples in which it should hold the true value.

        Returns
        -------
        low, high : float or array
        """
        from scipy.special import stdtrit

        if not 0 < level < 1:
            raise HypertempoError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
        quantile = stdtrit(self.dof, (1 + level) / 2)
        # A sample that missed the large bursts has both its value and its error too low. So each end takes the
        # error that a value there would have, to first order in the skew: a score interval.
        stretch = (1 + np.minimum(quantile * np.abs(self.skew) / 2, 1)) ** np.sign(self.skew)
        below, above = quantile / stretch, quantile * stretch
        if not np.ndim(below):
            below, above = float(below), float(above)
        low, high = self.value - below * self.error, self.value + above * self.error
        if np.ndim(low):
            return np.clip(low, *self.bounds), np.clip(high, *self.bounds)
        return max(low, self.bounds[0]), min(high, self.bounds[1])

    def to_dict(self) -> dict[str, Any]:
        """Plain values for strict JSON: NaN and infinity become None."""
        return {"value": json_number(self.value), "error": json_number(self.error), "method": self.method}

    def __format__(self, spec: str) -> str:
        return format(float(self), spec) if spec else repr(self)

    def __repr__(self) -> str:
        return f"{self.rounded()} ({self.method})"

    def rounded(self) -> str:
        """``value ± error``, with the digits that the error supports."""
        if np.ndim(self.value):
            value, error = (np.array2string(np.asarray(x), threshold=12) for x in (self.value, self.error))
            return f"{value} ± {error}"
        if not isinstance(self.value, int | float):  # mpmath: the digits were asked for
            return f"{self.value} ± {float(self.error):.2g}"
        if self.error == math.inf:
            return f"{self.value:.4g} ± inf"
        shown, error = f"{self.value:.12g}", f"{self.error:.2g}"
        if self.value and math.isfinite(self.value) and 0 < self.error < math.inf:
            supported = math.floor(math.log10(abs(self.value))) - math.floor(math.log10(self.error)) + 2
            if supported < 10:  # zeros that were measured stay
                shown = f"{self.value:#.{max(supported, 2)}g}".removesuffix(".")
                error = f"{self.error:#.2g}".removesuffix(".")
        return f"{shown} ± {error}"


def json_number(value: Any) -> Any:
    """A float or nested lists of floats, with None where JSON has no such number."""
    array = np.asarray(value, dtype=float)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
