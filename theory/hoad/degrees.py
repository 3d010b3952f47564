"""The degree of a node: its propagator, its distribution and its moments."""

from functools import cache
from typing import Any

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from hypertempo.core import symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.laws import Exponential, Moments, Uniform
from hypertempo.core.parameters import Parameter, exact, parameter, symbol_names
from hypertempo.theory.hoad.arguments import Model, degree, require_finite_means, static, time
from hypertempo.theory.hoad.averages import average, density, mixture
from hypertempo.theory.hoad.kernels import over_partner, tidy

MAX_POWER = 20
MAX_EXACT_TRIALS = 10**4

GENERIC = Hoad({symbols.m: Moments()})


def specialised(formula: sp.Expr, model: Hoad, t: Parameter, order: Parameter) -> sp.Expr:
    """A formula of the `GENERIC` model, for one order of `model`."""
    order = model.only_order(order)
    require_finite_means(model.of_order(order))
    moments = {Moments().moment(i): model.laws[order].moment(i) for i in (1, 2)}
    return formula.xreplace({symbols.m: exact(order), symbols.T: time(model, t), symbols.h: symbols.a, **moments})


def variable_and_law(model: Model, order: Parameter) -> tuple[sp.Symbol, Law]:
    if isinstance(model, Hoad):
        return symbols.a, model.laws[model.only_order(order)]
    return model.variable, model.law


def for_node(formula: sp.Expr, model: Model, value: Parameter) -> sp.Expr:
    """`formula` for a node whose activity or hidden variable is `value`."""
    if value is None:
        return formula
    value = exact(parameter("value", value))
    if isinstance(model, Hoad):
        return formula.subs(symbols.a, value)
    if isinstance(model.law, ContinuousLaw) and value.is_number and model.kernel.has(sp.core.function.Application):
        low, high = model.law.support
        if (value - low).is_extended_negative or (value - high).is_extended_positive:
            raise HypertempoError(f"The formula holds for the law's values, from {low} to {high}, not for {value}.")
    return formula.subs(model.variable, value)


@cache
def _generic_degree() -> sp.Expr:
    return sp.factor(over_partner(GENERIC.hidden_variables()))


def expected_degree(model: Model, value: Parameter = None, *, t: Parameter = None, order: Parameter = None) -> sp.Expr:
    """The mean number of m-links of a node, given its hidden variable or activity.

    Exact: ``C(N - 1, m) * <p(h, h1, ..., hm)>``, with ``N**m / m!`` sets for a symbolic N. The HOAD kernel
    gives ``T * (a + m * <a>)`` on either clock, counting repeated links.

    Parameters
    ----------
    model : Hoad or HiddenVariables
    value : number or SymPy expression, optional
        The node's own value. By default the symbol ``a`` for a HOAD model, and ``h`` otherwise.
    t : number or SymPy expression, optional
        The integration time of a HOAD model, by default the symbol ``T``.
    order : int or symbol, optional
        Needed where a HOAD model has several.

    Examples
    --------
    >>> theory.expected_degree(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*(a + m*mean_a)
    """
    if isinstance(model, Hoad):
        return for_node(specialised(_generic_degree(), model, t, order), model, value)
    return for_node(over_partner(static(model, t, order)), model, value)


def is_binomial(model: Model) -> bool:
    """Whether the model has a constant kernel on a given number of nodes, so that its formulas need no limit."""
    return isinstance(model, HiddenVariables) and bool(model.n) and not model.kernel.has(model.variable, sp.Indexed)


def binomial_part(model: Model, t: Parameter, order: Parameter) -> tuple[sp.Expr, sp.Expr, sp.Expr]:
    """A node's degree as Binomial(trials, chance) plus Poisson(rate): those three."""
    mean = expected_degree(model, t=t, order=order)
    if isinstance(model, Hoad) and model.clock == "discrete":
        return time(model, t), symbols.a, mean.subs(symbols.a, 0)
    if isinstance(model, HiddenVariables) and is_binomial(model):
        return model.candidates, _float_if_large(model.kernel, model.candidates), sp.S.Zero
    return sp.S.Zero, sp.S.Zero, mean


def _float_if_large(number: sp.Expr, trials: sp.Expr) -> sp.Expr:
    """The base of a power of `trials`, as a float where the exact power would not fit in memory."""
    if number.is_Rational and trials.is_Integer and trials > MAX_EXACT_TRIALS:
        return sp.Float(number, 17 + len(str(trials)))
    return number


class log1p(sp.Function):
    """``log(1 + x)``. With `sympy.log`, a large N would turn ``exp(N * log(...))`` into an exact power."""

    @classmethod
    def eval(cls, x: sp.Expr) -> sp.Expr | None:
        return {sp.S.Zero: sp.S.Zero, sp.S.NegativeOne: -sp.oo}.get(x)

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / (1 + self.args[0])

    def _eval_rewrite_as_log(self, x: sp.Expr, **hints: bool) -> sp.Expr:
        return sp.log(1 + x)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return printer._print_log(sp.log(1 + self.args[0], evaluate=False), exp)


def propagator_generating_function(
    model: Model,
    value: Parameter = None,
    *,
    z: Parameter = symbols.z,
    t: Parameter = None,
    order: Parameter = None,
    sparse: bool = False,
) -> sp.Expr:
    """The mean of ``z**k`` over the degree k of a node with a given hidden variable or activity.

    Exact for large N, in a fixed population: ``exp(C(N - 1, m) * <log(1 - (1 - z) * p)>)``. With `sparse`,
    its limit for small p, ``exp(-(1 - z) * expected_degree)`` (Asymptotic). A HOAD model has the second form
    on the continuous clock and ``(1 - a * (1 - z))**T * exp(-(1 - z) * m * <a> * T)`` on the discrete one,
    both exact for large N. The other arguments are those of `expected_degree`.

    Examples
    --------
    >>> theory.propagator_generating_function(ht.HiddenVariables.uniform(2, sp.Symbol("p"), n=5))
    (-p*(1 - z) + 1)**6
    """
    gap = 1 - exact(parameter("z", z))
    trials, chance, rate = binomial_part(model, t, order)
    if isinstance(model, Hoad) or (trials != 0 and not sparse):
        chance, rate = (for_node(x, model, value) for x in (chance, rate))
        return _float_if_large(1 - chance * gap, trials) ** trials * sp.exp(-gap * rate)
    if sparse:
        return sp.exp(-gap * expected_degree(model, value))
    if symbol_names(model.order) and model.kernel.has(sp.Indexed):
        raise HypertempoError("The general form averages over m variables. Give the order a value, or sparse=True.")
    others = () if symbol_names(model.order) else model.variables[1:]
    logarithm = average(for_node(sp.log(1 - gap * model.kernel), model, value), model.law, *others)
    return sp.exp(model.candidates * logarithm.replace(sp.log, lambda x: log1p(x - 1)))


def propagator(
    model: Model, value: Parameter = None, *, k: Parameter = symbols.k, t: Parameter = None, order: Parameter = None
) -> sp.Expr:
    """g(k | h), the probability that a node with a given hidden variable or activity has degree `k`.

    It is Poisson with mean `expected_degree`: Exact for large N if the hypergraph stays sparse. On the
    discrete clock it is Binomial(T, a) convolved with Poisson(m <a> T), and for a constant kernel on a
    given number of nodes it is binomial. The other arguments are those of `expected_degree`.

    Examples
    --------
    >>> theory.propagator(ht.Hoad({2: 0.5}), 0.5, t=2)
    3**k*exp(-3)/factorial(k)
    """
    k, j = degree(k), sp.Symbol("j", integer=True, nonnegative=True)
    trials, chance, rate = (for_node(x, model, value) for x in binomial_part(model, t, order))

    def poisson(count: sp.Expr) -> sp.Expr:
        return rate**count * sp.exp(-rate) / sp.factorial(count)

    def binomial(count: sp.Expr) -> sp.Expr:
        return sp.binomial(trials, count) * chance**count * (1 - chance) ** (trials - count)

    if trials == 0:
        return poisson(k)
    if rate == 0:
        return sp.S.Zero if (k - trials).is_positive else binomial(k)
    return sp.Sum(binomial(j) * poisson(k - j), (j, 0, sp.Min(k, trials)))


def degree_distribution(
    model: Model, *, k: Parameter = symbols.k, t: Parameter = None, order: Parameter = None, asymptotic: bool = False
) -> sp.Expr:
    """P(k), the share of nodes with `k` m-links: the `propagator` averaged over the law.

    Exact for large N, at every k and T. It is in closed form for a discrete law, and for a uniform or
    exponential one when the propagator is Poisson with a linear mean; otherwise it is an integral, which
    `numerics.degree_distribution` evaluates. With `asymptotic`, a HOAD model gives its form for large k
    and T, ``rho(k / T - m * <a>) / T`` (Asymptotic).

    Examples
    --------
    >>> theory.degree_distribution(ht.Hoad({ht.symbols.m: ht.laws.Moments()}), asymptotic=True)
    rho(-m*mean_a + k/T)/T
    """
    trials, _, rate = binomial_part(model, t, order)
    k, (x, law) = degree(k), variable_and_law(model, order)
    if asymptotic:
        return _large_degree_distribution(model, k, t, order)
    slope = rate.diff(x) if rate.is_polynomial(x) else sp.S.Zero
    if trials != 0 or slope.has(x) or slope == 0 or slope.is_negative or not isinstance(law, Uniform | Exponential):
        given = propagator(model, k=k, t=t, order=order)
        return mixture(given, law, x) if x in given.free_symbols else given

    def tail(mean: sp.Expr) -> sp.Expr:  # left as it is, or SymPy writes out k terms
        return sp.uppergamma(k + 1, mean, evaluate=False) / sp.factorial(k) if mean != 0 else sp.S.One

    low, high = law.support
    if isinstance(law, Uniform):
        return (tail(rate.subs(x, low)) - tail(rate.subs(x, high))) / (slope * (high - low))
    start, scale = rate.subs(x, 0), slope * law.moment(1)
    return sp.exp(start / scale) * scale**k / (1 + scale) ** (k + 1) * tail(start + start / scale)


def _large_degree_distribution(model: Model, k: sp.Expr, t: Parameter, order: Parameter) -> sp.Expr:
    law = variable_and_law(model, order)[1]
    if not isinstance(model, Hoad) or isinstance(law, AtomicLaw) or time(model, t) == 0:
        raise HypertempoError("The asymptotic P(k) needs a HOAD model whose law has a density, and a time above 0.")
    span = time(model, t)
    activity = k / span - model.only_order(order) * law.moment(1)
    if isinstance(law, Moments):
        return density(law, activity) / span
    low, high = law.support
    inside = (activity > low) & (activity <= high if high.is_finite is not False else True)
    return sp.Piecewise((density(law, activity) / span, inside), (0, True))


def conditional_moment(power: int, trials: sp.Expr, chance: sp.Expr, rate: sp.Expr) -> sp.Expr:
    """The mean of ``k**power`` for k = Binomial(trials, chance) + Poisson(rate), from its factorial moments."""
    if whole_number("power", power, minimum=0) > MAX_POWER:
        raise LimitError(f"Degree moments go up to the power {MAX_POWER}, not {power}.")
    return sp.Add(
        *(
            stirling(int(power), n) * sp.binomial(n, i) * sp.ff(trials, i) * chance**i * rate ** (n - i)
            for n in range(int(power) + 1)
            for i in range(n + 1)
        )
    )


def degree_moment(model: Model, power: int = 1, *, t: Parameter = None, order: Parameter = None) -> sp.Expr:
    """The mean of ``k**power`` over `degree_distribution`. Exact for large N; it may be infinite.

    Examples
    --------
    >>> theory.degree_moment(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    T*mean_a*(m + 1)
    """
    moment = conditional_moment(power, *binomial_part(model, t, order))
    x, law = variable_and_law(model, order)
    if moment.is_polynomial(x):
        (highest,), factor = sp.Poly(moment, x).terms()[0]
        if factor != 0 and law.moment(highest) == sp.oo:  # lower terms may be infinite with the other sign
            return sp.oo
    return tidy(average(moment, law, x))
