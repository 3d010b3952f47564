"""When a HOAD network percolates, and its components before and after."""

import re
import warnings
from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import Hoad, checked_hoad
from hypertempo.core.laws import PerNode
from hypertempo.core.parameters import Parameter, exact
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.averages import average, mixture
from hypertempo.theory.hoad.branching import Branching, has_infinite_moment, order_scale
from hypertempo.theory.hoad.firings import mean_firings, over_arrays, own_attractiveness
from hypertempo.theory.hoad.kernels import root, tidy
from hypertempo.theory.hoad.names import distinct_symbols

INFINITE_MOMENT = "the second moment of the activity or attractiveness is infinite, so hubs percolate at once"
S = sp.Symbol("S", nonnegative=True)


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


@distinct_symbols
def mean_component_size(model: Hoad, *, t: Parameter = None, order: Parameter = None) -> sp.Expr:
    """The mean size of the component of a random node, before the percolation time.

    Exact for large N: ``1 / det(1 - branching_matrix)``, with another numerator under attractiveness. From T_c on
    there is no closed form: a numeric time there is refused, and `numerics.mean_component_size` has the value.
    """
    model = checked_hoad(model, order)
    if model.elapsed(t) == 0:
        return sp.S.One
    if not has_infinite_moment(model):
        process, scale = Branching.of(model, t), order_scale(model)
        trace = scale * process.trace(scale)
        margin = 1 - trace - scale**2 * tidy(sp.sympify(process.excess(scale)))
        # Both eigenvalues can exceed 1, which makes the determinant positive again.
        if not margin.is_number or margin.has(sp.Integral) or (margin.evalf() > 0 and trace.evalf() < 2):
            return (1 if model.picks_uniformly else process.finite_size_numerator()) / margin
    raise HypertempoError("This formula holds only before the percolation time. Use numerics.mean_component_size.")


@distinct_symbols
def giant_component_equations(
    model: Hoad, *, t: Parameter = None, order: Parameter = None, keep_groups: Parameter = 1
) -> list[sp.Eq]:
    """The equations whose least solution gives the giant component, S = 1 - u.

    Exact for large N. A node reached as a plain member of a link leads to finitely many others with
    probability u, and one reached as its initiator with probability v (``v_m`` where there are several
    orders). With G the generating function of the number r of a node's firings, taken at ``u**m``, they are
    ``u = H * <G>`` and ``v = H * <G'> / <r>``, where ``H = exp(-m * <r> * (1 - v * u**(m - 1)))``.
    With attractiveness b, the exponent of H gains the factor b, u is ``<b * H * G>``, and a last equation
    gives ``S = 1 - <H * G>``. `numerics.giant_component` solves them.
    """
    model = checked_hoad(model, order)
    require_finite_means(model)
    span, u = model.elapsed(t), sp.Symbol("u", positive=True)
    laws = {m: law for m, law in model.laws.items() if not law.moment(1).is_zero}
    subscripts = {m: "_" + re.sub(r"[ _]", "", str(m)) if len(laws) > 1 else "" for m in laws}
    v = {m: sp.Symbol(f"v{subscripts[m]}", positive=True) for m in laws}
    a = {m: sp.Symbol(f"a{subscripts[m]}", nonnegative=True) for m in laws}
    if span == 0:
        return [sp.Eq(x, 1) for x in (u, *v.values())] + [sp.Eq(S, 0)] * (not model.picks_uniformly)
    # The averages are taken for a positive time and a positive 1 - u**m, whose signs decide if they converge.
    time, reaching = sp.Dummy(positive=True), {m: sp.Dummy(positive=True) for m in laws}
    meanings = {time: span} | {reaching[m]: keep_groups * (1 - u**m) for m in laws}
    steady, b = model.at(rhythm=None) if model.rhythm else model, own_attractiveness(model)
    fired = {m: mean_firings(steady, time, m) for m in laws}
    received = keep_groups * sp.Add(*(m * fired[m] * (1 - v[m] * u ** (m - 1)) for m in laws))
    variables = {a[m]: laws[m] for m in laws} | ({} if model.picks_uniformly else {b: model.attractiveness})
    joint = {x: law for x, law in variables.items() if isinstance(law, PerNode) or "covariances" in model.parameters}
    joint = joint if len(joint) > 1 else {}
    exponent = sp.Dummy(positive=True)

    def finite(initiated: Parameter = None, weight: sp.Expr = sp.S.One) -> sp.Expr:
        factors = {b: weight * sp.exp(-b * exponent)}
        for m in laws:
            counts = steady.firings(time, a[m], order=m)
            factors[a[m]] = counts.generating_function(1 - reaching[m])
            if m == initiated:
                factors[a[m]] = counts.biased_generating_function(1 - reaching[m]) / fired[m]
        for x in variables.keys() - joint.keys():
            factors[x] = (mixture if factors[x].has(sp.Sum) else average)(factors[x], variables[x], x)
        dependent = sp.Mul(*(factors.pop(x) for x in joint))
        mean = sp.Mul(*factors.values()) * (over_arrays(dependent, joint) if joint else 1)
        return mean.xreplace({exponent: received}).xreplace(meanings)

    sides = {u: finite(weight=b)} | {v[m]: finite(m) for m in laws}
    if not model.picks_uniformly:
        sides[S] = 1 - finite()
    return [sp.Eq(x, side, evaluate=False) for x, side in sides.items()]
