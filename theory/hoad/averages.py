"""Averages over a law: in closed form where a rule applies and the result is short, and otherwise as an integral."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from itertools import chain, product

import numpy as np
import sympy as sp
from mpmath.libmp import prec_to_dps
from sympy.core.function import AppliedUndef

from hypertempo.core.atomic_laws import EXACT_ATOMS
from hypertempo.core.counts import RenewalSum
from hypertempo.core.kernels import components
from hypertempo.core.law import AtomicLaw, Law
from hypertempo.core.laws import Discrete, Exponential, Joint, LogNormal
from hypertempo.core.parameters import exact
from hypertempo.core.vectorise import vectorised
from hypertempo.theory.hoad.integrals import NoRuleError, integral
from hypertempo.theory.hoad.sizes import Allowance, TooLongError, collected, expanded, is_short


def average(expression: sp.Expr, law: Law, *variables: sp.Symbol) -> sp.Expr:
    """The mean of `expression` when each of `variables` follows `law` independently."""
    if law.names:
        for member in reversed(variables):
            expression = _over_vector(expression, law, member)
        return expression
    if isinstance(law, AtomicLaw) and not isinstance(law, Discrete):  # hashing a long array costs more than this
        return _average(expression, law, variables)
    return _remembered_average(expression, law, variables, law.density_name)


def _average(expression: sp.Expr, law: Law, variables: tuple[sp.Symbol, ...], *cache_key: str) -> sp.Expr:
    allowance, result = Allowance(), expression
    try:
        for variable in reversed(variables):
            result = _termwise(result, law, variable, allowance)
    except TooLongError:
        if len(variables) == 1 and _is_summable(expression, law, *variables):
            return _in_floats(expression, law, *variables)
        constant, rest = expression.as_independent(*variables, as_Add=False)
        return constant * _integral(rest, law, *variables)
    return result


_remembered_average = lru_cache(maxsize=256)(_average)


def _over_vector(expression: sp.Expr, law: Law, member: sp.Tuple, is_split: bool = False) -> sp.Expr:
    if expression.free_symbols.isdisjoint(member):
        return expression
    if expression.is_Add:
        return sp.Add(*(_over_vector(term, law, member, is_split) for term in expression.args))
    constant, rest = expression.as_independent(*member, as_Add=False)
    if not is_split and rest.is_polynomial(*member) and (split := expanded(rest)) is not None:
        return constant * _over_vector(split, law, member, is_split=True)
    if not _rows(law) and _is_summable(rest, law, member):
        return constant * _in_floats(rest, law, member)
    return constant * _by_rows(average, rest, law, member)


def _by_rows(mean: Callable[..., sp.Expr], expression: sp.Expr, law: Law, member: sp.Tuple) -> sp.Expr:
    """In each row the components are independent. Types go first, as they settle the cases of a block model."""
    rows, total = _rows(law), []
    if not rows or not is_short(expression, 10 * len(rows)):
        return _integral(expression, law, member)
    for laws, weight in rows:
        term = expression
        for part, x in sorted(zip(laws, member, strict=True), key=lambda pair: not pair[0].is_atomic):
            term = mean(term, part, x)
        total.append(weight * term)
    return sp.Add(*total)


def _rows(law: Law) -> list[tuple[tuple[Law, ...], sp.Expr]]:
    """The `Joint.terms` of a vector, or nothing if it has too many to write out."""
    if isinstance(law, Joint):
        return law.terms if len(law.rows) <= EXACT_ATOMS else []
    values, weights = law.atoms
    if len(values) > EXACT_ATOMS:
        return []
    return Joint(values, weights=np.rint(weights * len(law.values))).terms


def _termwise(expression: sp.Expr, law: Law, x: sp.Symbol, allowance: Allowance, is_split: bool = False) -> sp.Expr:
    if x not in expression.free_symbols:
        return expression
    if expression.is_Add:
        return sp.Add(*(_termwise(term, law, x, allowance, is_split) for term in expression.args))
    constant, rest = expression.as_independent(x, as_Add=False)
    if constant != 1:
        return constant * _termwise(rest, law, x, allowance, is_split)
    allowance.spend(expression)
    base, power = expression.as_base_exp()
    if base == x and power.is_Integer and power > 0:
        allowance.spend(x, int(power))
        return law.moment(int(power))
    if base == x and not power.has(x) and isinstance(law, LogNormal):
        return sp.exp(power * exact(law.mu) + (power * exact(law.sigma)) ** 2 / 2)
    if expression.is_polynomial(x):
        terms = collected(expression, x, allowance)
        moments = ((law.moment(power.as_coeff_exponent(x)[1]), factor) for power, factor in terms.items())
        return sp.Add(*(moment * term for moment, factor in moments for term in sp.Add.make_args(factor) if term != 0))
    if not is_split and not expression.has(sp.Integral) and (split := expanded(expression)) is not None:
        factors = [term.as_independent(x, as_Add=False)[1] for term in sp.Add.make_args(split)]
        if all(factor.free_symbols <= {x} for factor in factors):
            return _termwise(split, law, x, allowance, is_split=True)
    return _whole(expression, law, x, allowance)


def _whole(expression: sp.Expr, law: Law, x: sp.Symbol, allowance: Allowance) -> sp.Expr:
    """The mean of a term that neither splits nor is a polynomial."""
    if terms := few_values(law):
        allowance.spend(expression, len(terms))
        return mixture(expression, law, x)
    if _is_summable(expression, law, x):
        return _in_floats(expression, law, x)
    if not expression.has(sp.Integral, AppliedUndef) and not law.density(x).has(AppliedUndef):
        with suppress(NoRuleError):
            return _closed_form(expression, law, x, allowance)
    result = _integral(expression, law, x)
    if expression.free_symbols == {x} and "x" not in law.unset:  # under one name, equal integrals cancel
        return result.xreplace({x: sp.Symbol("x", **x.assumptions0)})
    return result


def _is_summable(expression: sp.Expr, law: Law, x: sp.Symbol) -> bool:
    explicit = expression.free_symbols <= set(components(x)) and not expression.has(sp.Integral, AppliedUndef)
    return explicit and law.is_atomic and not law.unset


def _in_floats(expression: sp.Expr, law: Law, x: sp.Symbol) -> sp.Expr:
    values, weights = law.atoms
    terms = (vectorised(term, x)(values) @ weights for term in sp.Add.make_args(expression))
    return sp.Float(math.fsum(terms))


def _closed_form(expression: sp.Expr, law: Law, x: sp.Symbol, allowance: Allowance) -> sp.Expr:
    if isinstance(law, Exponential) and law.mean != 1:  # in units of the mean, which is positive whatever its symbol
        mean = exact(law.mean)
        unit = mean if mean.is_positive else sp.Dummy(positive=True)
        scaled = expression.xreplace({x: unit * x})
        return _closed_form(scaled, Exponential(1), x, allowance).xreplace({unit: mean})
    return integral(expression * law.density(x), x, law.support, allowance)


def mixture(expression: sp.Expr, law: Law, x: sp.Symbol) -> sp.Expr:
    """The mean over `x` as it stands: a sum over a few values, or else an integral."""
    if expression.free_symbols.isdisjoint(components(x)):
        return expression
    if law.names:
        return _by_rows(mixture, expression, law, x)
    if (terms := few_values(law)) and is_short(expression, len(terms)):
        return sp.Add(*(weight * expression.subs(x, value) for value, weight in terms))
    return _integral(expression, law, x)


def few_values(law: Law) -> list[tuple[sp.Expr, sp.Expr]]:
    """Each value with its probability, or nothing if the law has too many to write out."""
    if law.names:
        rows = [(list(map(few_values, laws)), weight) for laws, weight in _rows(law)] if law.is_atomic else []
        if not all(all(parts) for parts, _ in rows) or sum(math.prod(map(len, x)) for x, _ in rows) > EXACT_ATOMS:
            return []
        picks = [(*zip(*pick, strict=True), weight) for parts, weight in rows for pick in product(*parts)]
        return [(sp.Tuple(*values), sp.Mul(*weights, weight)) for values, weights, weight in picks]
    if isinstance(law, Discrete) and len(law.values) <= EXACT_ATOMS:
        return law.terms
    if isinstance(law, AtomicLaw) and len(law.atoms[0]) <= EXACT_ATOMS:
        return Discrete(*law.atoms).terms
    return []


def diverges(expression: sp.Expr) -> bool:
    """Whether an infinite moment occurs, other than in one case of several. The limits of an integral do not count."""
    opaque = {x: sp.Dummy() for x in expression.atoms(sp.Integral, sp.Sum, sp.Piecewise)}
    return expression.xreplace(opaque).has(sp.oo, -sp.oo, sp.nan)


def _integral(expression: sp.Expr, law: Law, *variables: sp.Symbol) -> sp.Expr:
    weight = sp.Mul(*(law.density(x) for x in variables))
    limits = (zip(*map(components, (x, *law.support)), strict=True) for x in variables)
    kind = _IntegralOfSeries if expression.has(RenewalSum) else sp.Integral
    return kind(expression * weight, *chain(*limits))


class _IntegralOfSeries(sp.Integral):
    """SymPy's printers evaluate each number to sort the terms, which for this one may never end."""

    is_number = False

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return None if self.free_symbols else sp.Integral(*self.args).evalf(prec_to_dps(prec))
