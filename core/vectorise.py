"""Formulas as functions of arrays."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from hypertempo.core.errors import HypertempoError


@lru_cache(maxsize=256)
def vectorised(formula: sp.Basic, *variables: sp.Symbol) -> Callable[..., Any]:
    """`formula` as a function of one array for each of `variables`. The result has their broadcast shape.

    A variable that is a `sympy.Tuple` is a vector, whose components lie along the last axis of its array.
    """
    if undefined := formula.atoms(AppliedUndef):
        raise HypertempoError(f"The formula cannot be evaluated, as {undefined.pop().func} is an undefined function.")
    # SymPy prints steps and deltas as code for scalars, and NumPy cannot hold the integers of 1 / C(N, m).
    plain = formula.replace(sp.Heaviside, sp.Function("heaviside"))
    plain = plain.replace(sp.KroneckerDelta, lambda x, y: sp.Piecewise((1, sp.Eq(x, y)), (0, True)))
    huge = {x: sp.Float(x, 17) for x in plain.atoms(sp.Rational) if max(abs(x.p), x.q) > 2**53}
    unknown = "The formula cannot be evaluated on arrays. Write the kernel with functions that SciPy has."
    try:
        function = sp.lambdify(sp.flatten(variables), plain.xreplace(huge), ["scipy", "numpy"])
    except NotImplementedError as error:
        raise HypertempoError(unknown) from error
    logical = formula.has(sp.And, sp.Or)

    def call(*given: Any) -> Any:
        arrays: list[Any] = []
        for variable, array in zip(variables, given, strict=True):
            arrays += list(np.moveaxis(array, -1, 0)) if isinstance(variable, sp.Tuple) else [array]
        try:
            with np.errstate(all="ignore"):
                values = function(*(np.broadcast_arrays(*arrays) if logical else arrays))
        except (NameError, TypeError) as error:
            raise HypertempoError(unknown) from error
        return np.broadcast_to(values, np.broadcast_shapes(*map(np.shape, arrays)))

    return call
