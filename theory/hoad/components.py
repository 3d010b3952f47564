"""The giant component and the finite ones of any hypergraph model, as formulas."""

from typing import Any

import numpy as np
import sympy as sp
from sympy.polys.ring_series import rs_mul, rs_pow

from hypertempo.core.checks import whole_number
from hypertempo.core.components import Kept
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import subscript
from hypertempo.core.kernels import components
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.parameters import Parameter, symbol_names
from hypertempo.theory.hoad import configuration
from hypertempo.theory.hoad.arguments import checked_part, require_finite_means
from hypertempo.theory.hoad.averages import average, diverges
from hypertempo.theory.hoad.branching import Branching, has_infinite_moment, order_scale
from hypertempo.theory.hoad.factors import Factors, separated
from hypertempo.theory.hoad.firings import node_mean, own_firings
from hypertempo.theory.hoad.kernels import tidy
from hypertempo.theory.hoad.names import distinct_symbols
from hypertempo.theory.hoad.sizes import expanded

u, v = sp.symbols("u v", positive=True)
S = sp.Symbol("S", nonnegative=True)
SYMBOLIC_TYPES, NUMERIC_TYPES = 4, 12  # the determinant of a larger matrix is too long to read
WRITTEN_SIZES = 10
ONLY_BELOW = "This formula holds only below the threshold, or before the percolation time. Use numerics."


@distinct_symbols
def giant_component_equations(
    model: Any, *, t: Parameter = None, order: Parameter = None, keep_nodes: Parameter = 1, keep_groups: Parameter = 1
) -> list[sp.Eq]:
    """The equations whose least solution gives the giant component, S = 1 - u.

    Exact for a large, locally tree-like hypergraph. Each v is the chance that a member of one type does not lead to
    the giant component: a HOAD link's initiator, a node drawn in proportion to one factor of a separable kernel, or
    the owner of a stub. For any other kernel v is a function of h. `numerics.giant_component` solves them.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t : number or SymPy expression, optional
        The integration time of a HOAD model, by default the symbol ``T``.
    order : int or symbol, optional
        Count only the links of this order. By default all orders count.
    keep_nodes, keep_groups : number or SymPy expression
        The chance that each node, and each group, escapes removal. A group that loses nodes still joins its others.

    Returns
    -------
    list of sympy.Eq
        That of u, then the others. With attractiveness, u is for a picked member, and a last equation gives S.

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> theory.giant_component_equations(ht.Hoad({1: ht.laws.Exponential(1)}))[0]
    Eq(u, exp(-T*(1 - v))/(T*(1 - u) + 1))
    >>> theory.giant_component_equations(ht.Configuration(3, 2), keep_nodes=sp.Symbol("q"))
    [Eq(u, q*v**3 - q + 1), Eq(v, q*v**2 - q + 1)]
    """
    part, kept = _checked(model, t, order, keep_nodes, keep_groups)
    if part.dynamics == "firing":
        finite = _hoad_equations(part, t, kept.groups)
    elif part.dynamics == "matching":
        finite = configuration.equations(part, kept.groups, u, v)
    elif found := separated(part):
        finite = _factor_equations(part, found, kept.groups)
    else:
        return _integral_equations(part, kept)
    removed = {x: 0 if x == S else 1 - kept.nodes for x in finite}
    return [sp.Eq(x, removed[x] + kept.nodes * side, evaluate=False) for x, side in finite.items()]


@distinct_symbols
def mean_component_size(
    model: Any, *, t: Parameter = None, order: Parameter = None, keep_nodes: Parameter = 1, keep_groups: Parameter = 1
) -> sp.Expr:
    """The mean size of the component of a random kept node, below the threshold.

    Exact for a large, locally tree-like hypergraph: the sum over all generations of the branching process. A kernel
    must be separable. From the threshold on there is no closed form: numbers there are refused, and
    `numerics.mean_component_size` has the value.

    Parameters
    ----------
    model, t, order, keep_nodes, keep_groups
        As for `giant_component_equations`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> theory.mean_component_size(ht.Hoad({2: ht.symbols.a}))
    1/(-6*T*a + 1)
    >>> theory.mean_component_size(ht.Configuration(3, 2), keep_groups=sp.Symbol("p"))
    (p + 1)/(1 - 2*p)
    """
    part, kept = _checked(model, t, order, keep_nodes, keep_groups)
    if part.dynamics == "firing":
        return _hoad_mean_size(part, t, kept.nodes * kept.groups)
    offspring = kept.nodes * kept.groups * _offspring(part)
    first, matrix = offspring[0, :], offspring[1:, :]
    types = SYMBOLIC_TYPES if matrix.has(sp.Symbol, sp.Function, sp.Pow) else NUMERIC_TYPES
    check_size(matrix.rows, types, "The number of types of member", "Use numerics.mean_component_size.")
    is_above = diverges(matrix)
    if not (is_above or matrix.free_symbols or matrix.has(sp.Integral)):
        is_above = np.abs(np.linalg.eigvals(np.array(matrix, float))).max(initial=0) >= 1 - 1e-14
    if is_above:
        raise HypertempoError(ONLY_BELOW)
    gap = sp.eye(matrix.rows) - matrix
    # 1 + first @ gap**-1 @ ones is a ratio of two determinants, by the matrix determinant lemma.
    top, bottom = (x.det(method="berkowitz") for x in (gap + sp.ones(matrix.rows, 1) * first, gap))
    return min(expanded(top) or top, tidy(top), key=sp.count_ops) / bottom


@distinct_symbols
def component_size_distribution(
    model: Any,
    s: Parameter,
    *,
    t: Parameter = None,
    order: Parameter = None,
    keep_nodes: Parameter = 1,
    keep_groups: Parameter = 1,
) -> sp.Expr:
    """The share of all nodes that are in a finite component of `s` nodes.

    Exact for a large, locally tree-like hypergraph, on both sides of the threshold. It has a formula, by Lagrange
    inversion, where members are of one type: for a configuration model, and for a uniform or product kernel.

    Parameters
    ----------
    model, t, order, keep_nodes, keep_groups
        As for `giant_component_equations`.
    s : int or SymPy symbol
        A symbol leaves a derivative of order s - 1, except in a random graph.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Components: derivation.

    Examples
    --------
    >>> c, s = sp.symbols("c s", positive=True)
    >>> theory.component_size_distribution(ht.HiddenVariables.uniform(1, c / ht.symbols.N), s)
    (c*s)**(s - 1)*exp(-c*s)/factorial(s)
    """
    if not symbol_names(s):
        s = whole_number("s", s)
        check_size(s, allowed_size(WRITTEN_SIZES, 8), "A numeric s", "Leave s symbolic, or use numerics.")
    equations = giant_component_equations(model, t=t, order=order, keep_nodes=keep_nodes, keep_groups=keep_groups)
    removed, last = 1 - Kept.exactly(keep_nodes, keep_groups).nodes, equations[-1].lhs
    root, branch = (equations[i].rhs - removed for i in (0, -1))
    others = [equation.lhs for equation in equations[:-1]]
    if not last.is_Symbol or sp.Tuple(root, branch).has(*others, sp.Sum):
        raise HypertempoError("This has no short formula. Use numerics.component_size_distribution.")
    x = sp.Symbol(last.name)  # not positive, as it is taken at 0 if no node is removed
    root, branch = root.xreplace({last: x}), branch.xreplace({last: x})
    if s == 1 or branch.subs(x, removed) == 0:
        return root.subs(x, removed) * sp.KroneckerDelta(s, 1)
    if root == branch and not (mean := sp.powsimp(branch.diff(x) / branch)).has(x):  # Borel's law
        at_start = sp.powsimp(sp.powdenest(branch.subs(x, removed) ** s, force=True))
        return (mean * s) ** (s - 1) * at_start / sp.factorial(s)
    if not symbol_names(s):
        return _lagrange_coefficient(root.diff(x), branch, x, removed, s - 1)
    # Integrating by parts raises the derivative to order s - 1, and so takes in s = 1.
    product = root * branch ** (s - 1) * (1 - (x - removed) * tidy(branch.diff(x) / branch))
    return sp.Subs(sp.Derivative(product, (x, s - 1)), x, removed) / sp.factorial(s - 1)


def _lagrange_coefficient(slope: sp.Expr, branch: sp.Expr, x: sp.Symbol, start: sp.Expr, n: int) -> sp.Expr:
    """``1 / n`` of the term of degree n - 1 in ``slope * branch**n``. Series multiply faster than products derive."""
    _, w, *names = sp.ring([sp.Dummy() for _ in range(2 * n + 1)], sp.ZZ)
    series, values = [], {}
    for function, own in ((slope, names[:n]), (branch, names[n:])):
        series.append(sum(name * w**i for i, name in enumerate(own)))
        for i, name in enumerate(own):
            values[name.as_expr()] = function.subs(x, start) / sp.factorial(i)
            function = function.diff(x) if i < n - 1 else function
    term = rs_mul(series[0], rs_pow(series[1], n, w, n), w, n).coeff_wrt(w, n - 1)
    return tidy(term.as_expr().xreplace(values) / n)


def _checked(model: Any, t: Parameter, order: Parameter, *keep: Parameter) -> tuple[Any, Kept]:
    part, kept = checked_part(model, t, order, "matching"), Kept.exactly(*keep)
    if part.dynamics == "static" and part.n is None and not part.is_large_and_sparse:
        raise HypertempoError("Components need a sparse model. Give n, or a kernel that falls as N**-m.")
    return part, kept


def _hoad_mean_size(model: Hoad, t: Parameter, kept: sp.Expr) -> sp.Expr:
    """The matrix has rank 2, so ``det(1 - matrix)`` follows from its trace and the product of its eigenvalues."""
    if kept * model.elapsed(t) == 0:
        return sp.S.One
    if not has_infinite_moment(model):
        process, scale = Branching.of(model, t).thinned(kept), order_scale(model)
        trace = scale * process.trace(scale)
        margin = 1 - trace - scale**2 * tidy(sp.sympify(process.excess(scale)))
        # Both eigenvalues can exceed 1, which makes the determinant positive again.
        if not margin.is_number or margin.has(sp.Integral) or (margin.evalf() > 0 and trace.evalf() < 2):
            return (1 if model.picks_uniformly else process.finite_size_numerator()) / margin
    raise HypertempoError(ONLY_BELOW)


def _offspring(model: Any) -> sp.Matrix:
    """The mean number of new members of each type (columns): of a random node, and then of each type."""
    if model.dynamics == "matching":
        groups = sp.Matrix([model.degrees.moment(1), configuration.mean_excess(model.degrees)])
        return groups * configuration.mean_excess(model.sizes)
    if not (found := separated(model)):
        raise HypertempoError("This kernel is not separable. The function of the same name in numerics takes it.")
    functions, means, terms = found
    members = sp.zeros(len(functions))  # of each type, for a unit of each factor
    for (own, *others), coefficient in terms.items():
        for other in others:
            members[own, other] += coefficient
    biased = [
        [average(f * g, model.law, model.variable) / mean for g in functions]
        for f, mean in zip(functions, means, strict=True)
    ]
    return sp.Matrix([means, *biased]) * members


def _hoad_equations(model: Hoad, t: Parameter, keep_groups: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """``u = <b * H**b * G>`` and ``v = <H**b * G'> / <r>``, as in the manual (HOAD: components)."""
    require_finite_means(model)
    orders, span, b = model.firing_orders, model.elapsed(t), model.attractiveness_symbol
    names = {m: sp.Symbol(f"v_{subscript(m)}", positive=True) if len(orders) > 1 else v for m in orders}
    # The averages are taken for positive rates, whose signs decide if they converge.
    time = sp.Dummy(positive=True) if span != 0 else span
    picked, leading = sp.Dummy(positive=True), {m: sp.Dummy(positive=True) for m in orders}
    steady = model.at(rhythm=None) if model.rhythm else model
    counts = {m: own_firings(steady, time, m) for m in orders}
    fired = {m: node_mean(counts[m].mean, steady) for m in orders}
    meanings = {leading[m]: keep_groups * (1 - u**m) for m in orders}
    meanings[picked] = keep_groups * sp.Add(*(m * fired[m] * (1 - names[m] * u ** (m - 1)) for m in orders))

    def mean(weight: sp.Expr, initiated: Parameter = None) -> sp.Expr:
        if span == 0:
            return sp.S.One
        own = [counts[m].generating_function(1 - leading[m]) for m in orders if m != initiated]
        return node_mean(sp.Mul(weight, sp.exp(-b * picked), *own), steady).xreplace(meanings).xreplace({time: span})

    sides = {u: mean(b)}
    for m in orders:
        sides[names[m]] = mean(counts[m].biased_generating_function(1 - leading[m]) / fired[m], m)
    if not model.picks_uniformly:
        sides[S] = 1 - mean(sp.S.One)
    return sides


def _factor_equations(model: HiddenVariables, found: Factors, keep_groups: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """One unknown for each factor: u for the constant one, and v, or v_1, v_2 and so on, for the others."""
    functions, means, terms = found
    varying = [f for f in functions if f != 1]
    names = {f: sp.Symbol(f"v_{i + 1}", positive=True) if len(varying) > 1 else v for i, f in enumerate(varying)}
    unknowns = [names.get(f, u) for f in functions]
    leading = [sp.S.Zero] * len(functions)  # the groups that lead on, for a unit of each factor
    for (own, *others), coefficient in terms.items():
        leading[own] += coefficient * (1 - sp.Mul(*(unknowns[b] for b in others)))
    # The averages are taken for positive rates, whose signs decide if they converge.
    is_positive = all(x.is_nonnegative is not False for x in terms.values())
    rates = [sp.Dummy(positive=is_positive or None, real=True) for _ in functions]
    finite = sp.exp(-sp.Add(*(rate * f for rate, f in zip(rates, functions, strict=True))))
    meanings = {rate: keep_groups * x for rate, x in zip(rates, leading, strict=True)}
    weights = {u: sp.S.One} | {x: f / mean for x, f, mean in zip(unknowns, functions, means, strict=True)}
    return {x: average(weight * finite, model.law, model.variable).xreplace(meanings) for x, weight in weights.items()}


def _integral_equations(model: HiddenVariables, kept: Kept) -> list[sp.Eq]:
    def finite(member: sp.Symbol) -> sp.Expr:
        return sp.Function("v")(*components(member))

    leading = sp.S.Zero
    for part in model.parts:
        others = part.variables[1:]
        leading += part.candidates * average(part.kernel * (1 - sp.Mul(*map(finite, others))), model.law, *others)
    own = finite(model.variable)
    chance = 1 - kept.nodes + kept.nodes * sp.exp(-kept.groups * leading)
    return [sp.Eq(u, average(own, model.law, model.variable), evaluate=False), sp.Eq(own, chance, evaluate=False)]
