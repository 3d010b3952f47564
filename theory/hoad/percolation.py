"""When a HOAD network percolates."""

import warnings
from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.parameters import Parameter, exact
from hypertempo.theory.hoad.branching import Branching, has_infinite_moment, order_scale
from hypertempo.theory.hoad.kernels import root, tidy
from hypertempo.theory.hoad.names import distinct_symbols

INFINITE_MOMENT = "the second moment of the activity or attractiveness is infinite, so hubs percolate at once"


def _steady_process(model: Hoad) -> Branching:
    """The branching process in T without the rhythm, if T_c is then the root of a quadratic."""
    steady = model.at(rhythm=None) if model.rhythm else model
    if not model.clock.firings(symbols.a, symbols.T).factorial_moment(2).is_polynomial(symbols.T):
        raise HypertempoError(
            "On this clock the percolation time has no closed form. It is the T at which theory.branching_ratio "
            "is 1, and numerics.percolation_time finds it."
        )
    return Branching.of(steady)


def _coefficients(polynomial: Any) -> tuple[sp.Expr, sp.Expr]:
    """Of T and of T**2. Unlike `Poly`, this expands nothing."""
    slope = sp.sympify(polynomial).diff(symbols.T)
    return slope.xreplace({symbols.T: sp.S.Zero}), slope.diff(symbols.T) / 2


def _root_sum(process: Branching, scale: sp.Expr) -> sp.Expr:
    """``2 / (scale * T_c)``, from ``det(1 - matrix) = 1 - scale * slope * T - scale**2 * variance * T**2``."""
    drift, _ = _coefficients(process.trace(scale))
    linear, variance = _coefficients(process.excess(scale))
    slope = drift + scale * linear
    spread = sp.Mul(4, variance, evaluate=variance.is_number or not variance.is_Add)  # keeps s**2 in one piece
    return slope + root(slope**2 + spread)


def _under_rhythm(model: Hoad, steady_time: sp.Expr) -> sp.Expr:
    """The time at which the integral of the rhythm is `steady_time`."""
    if model.rhythm is None:
        return steady_time
    elapsed, area = model.elapsed(), sp.Dummy(positive=True)
    is_quadratic = elapsed.is_polynomial(symbols.T) and sp.degree(elapsed, symbols.T) <= 2
    if is_quadratic or (elapsed.count(symbols.T) == 1 and not elapsed.has(sp.Integral, sp.sin, sp.cos)):
        roots = sp.solve(elapsed - area, symbols.T, check=False, simplify=False)
        roots = [x for x in roots if not x.has(sp.I) and sp.simplify(x.subs(area, 0)) == 0 and not x.is_negative]
        found = roots[0].xreplace({area: steady_time}) if len(roots) == 1 else sp.nan
        if found.free_symbols or (found.is_real and found > 0 and model.elapsed(found) != 0):
            return found
    raise HypertempoError(
        "Under this rhythm the percolation time has no closed form. It is the T at which model.elapsed() equals "
        "that of model.at(rhythm=None), and numerics.percolation_time finds it."
    )


def _unless_infinite(formula: sp.Expr, otherwise: sp.Expr) -> sp.Expr:
    """`formula` where moments that depend on a symbolic exponent are finite, so that no value gives NaN."""
    moments = [x for x in formula.atoms(sp.Piecewise) if x.args[-1].expr == sp.oo]
    finite = formula.xreplace({x: x.args[0].expr for x in moments})
    return sp.Piecewise((finite, sp.And(*(x.args[0].cond for x in moments))), (otherwise, True))


@distinct_symbols
def percolation_time(model: Hoad, *, order: Parameter = None, correlated: bool = True) -> sp.Expr:
    """T_c, the integration time at which a giant component appears.

    Exact for large N: the root of ``det(1 - branching_matrix)``. Without attractiveness that is
    ``1 - m * (m + 1) * <r> - m**2 * (<r * (r - 1)> - <r>**2)``, where r is the number of times that a node has
    fired. On the discrete clock T_c interpolates between steps. A renewal clock has no closed form, nor has a
    rhythm whose integral cannot be inverted: use `numerics.percolation_time`.

    Parameters
    ----------
    model : Hoad
    order : int or symbol, optional
        Count only the links of this order. By default all orders percolate together.
    correlated : bool
        False gives the threshold of an uncorrelated hypergraph with the same degrees (Approximate).
        Over several orders, only `numerics.percolation_time` has that.

    Returns
    -------
    SymPy expression
        0, with a warning that says so, for an infinite second moment. Infinity if no node ever fires.

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, HOAD: percolation time.

    Examples
    --------
    >>> theory.percolation_time(ht.Hoad({ht.symbols.m: ht.symbols.a}))
    1/(a*m*(m + 1))
    >>> theory.percolation_time(ht.Hoad({1: ht.laws.Exponential(1)}))
    1/(1 + sqrt(2))
    """
    model = checked_hoad(model, order)
    if has_infinite_moment(model):
        model.elapsed()  # refuses steps, which may begin with a pause
        warnings.warn(f"The percolation time is 0: {INFINITE_MOMENT}.", stacklevel=3)
        return sp.S.Zero
    process, m = _steady_process(model), order_scale(model)
    if not process.fired:
        return sp.oo
    if correlated:
        time = 2 / (m * _root_sum(process, m))
    elif len(model.orders) == 1:  # where m * <k * (k - 1)> = <k>
        order = model.only_order()
        rate, _ = _coefficients(process.fired[order])
        linear, square = _coefficients(process.degree_pairs(order, order))
        time = ((m + 1) * rate - m * linear) / (m * tidy(square))
    else:
        raise HypertempoError("The uncorrelated time of several orders has no formula. Choose order=, or use numerics.")
    return _unless_infinite(_under_rhythm(model, tidy(time)), sp.S.Zero)


@distinct_symbols
def first_order_ratio(model: Hoad, *, order: Parameter = None) -> sp.Expr:
    """T(1) / T(m): the percolation time of `Hoad.first_order` over that of the model itself.

    Exact for large N. On the continuous clock it falls from 1, for equal activities, toward 2 / (m + 1),
    which is what an infinite second moment gives. It compares two models: flattening a given hypergraph
    leaves its components as they are.

    Parameters
    ----------
    model, order
        As for `percolation_time`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, HOAD: the first-order projection.

    Examples
    --------
    >>> theory.first_order_ratio(ht.Hoad({5: 0.1}))
    1
    >>> theory.first_order_ratio(ht.Hoad({2: ht.laws.Moments()}))
    (3*mean_a + sqrt(5*mean_a**2 + 4*mean_a2))/(3*(mean_a + sqrt(mean_a2)))
    """
    model = checked_hoad(model, order)
    is_plain = len(model.orders) == 1 and model.picks_uniformly and not (model.rhythm or model.clock.waits)
    limit = 2 / (exact(model.orders[0]) + 1) if is_plain else None
    if has_infinite_moment(model) and limit is not None:
        return limit
    if has_infinite_moment(model) or (own := percolation_time(model)) == sp.oo:
        raise HypertempoError("Both percolation times are 0 or both are infinite, so they have no ratio.")
    if limit is None:
        return tidy(percolation_time(model.first_order()) / own)
    m, law = model.orders[0], model.laws[model.orders[0]]
    ratio = _root_sum(Branching.of(model), exact(m)) / (law.moment(1) + sp.sqrt(law.moment(2)))
    return _unless_infinite(tidy(tidy(ratio) / (m + 1)), limit)
