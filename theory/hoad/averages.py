"""Averages over a law: in closed form where one is found soon, and otherwise as an integral."""

import inspect
import sys
import time
from collections.abc import Callable, Iterator
from functools import lru_cache
from types import FrameType
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef

from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.laws import MAX_EXACT_ATOMS, Discrete

# About two seconds. Counting calls, not time, gives the same formula on a slow machine as on a fast one.
MAX_CALLS = 1_500_000
MAX_SECONDS = 6  # of processor time, for work that makes few but long calls


class _OutOfCalls(BaseException):
    """Not an Exception, which SymPy would catch in places."""


def within_budget(job: Callable[[], Any]) -> Any:
    """The result of `job`, or None if SymPy gives up or is not done within `MAX_CALLS` and `MAX_SECONDS`.

    A trace function can stop it in any thread and on any system, which a signal cannot.
    """
    calls, deadline = 0, time.thread_time() + MAX_SECONDS

    def count(frame: FrameType, event: str, argument: Any) -> None:
        nonlocal calls
        calls += MAX_CALLS if calls % 1000 == 0 and time.thread_time() > deadline else 1
        # Python ignores an error raised while it closes a generator or runs a finaliser.
        if (
            calls > MAX_CALLS
            and "sympy" in frame.f_code.co_filename
            and not frame.f_code.co_flags & inspect.CO_GENERATOR
        ):
            raise _OutOfCalls

    previous = sys.gettrace()
    sys.settrace(count)
    try:
        return job()
    except (_OutOfCalls, RecursionError, NotImplementedError, sp.PolynomialError):
        return None
    finally:
        sys.settrace(previous)


def average(expression: sp.Expr, law: Law, *variables: sp.Symbol) -> sp.Expr:
    """The mean of `expression` when each of `variables` follows `law` independently."""
    if isinstance(law, AtomicLaw) and not isinstance(law, Discrete):  # hashing a long array costs more than this
        return _average(expression, law, variables)
    return _remembered_average(expression, law, variables)


def _average(expression: sp.Expr, law: Law, variables: tuple[sp.Symbol, ...]) -> sp.Expr:
    def in_turn(integrate: bool) -> sp.Expr:
        result = expression
        for variable in reversed(variables):
            result = _termwise(result, law, variable, integrate)
        return result

    for integrate in (True, False):
        if (found := within_budget(lambda: in_turn(integrate))) is not None:  # noqa: B023
            return found
    return _integral(expression, law, *variables)


_remembered_average = lru_cache(maxsize=256)(_average)


def _termwise(expression: sp.Expr, law: Law, x: sp.Symbol, integrate: bool, expanded: bool = False) -> sp.Expr:
    if x not in expression.free_symbols:
        return expression
    if expression.is_Add:
        return sp.Add(*(_termwise(term, law, x, integrate, expanded) for term in expression.args))
    constant, rest = expression.as_independent(x, as_Add=False)
    if constant != 1:
        return constant * _termwise(rest, law, x, integrate, expanded)
    if expression.is_polynomial(x):
        return sp.Add(*(term * law.moment(power) for power, term in _taylor_terms(expression, x)))
    if not expanded and not expression.has(sp.Integral):
        split = sp.expand(expression)
        if all(term.as_independent(x, as_Add=False)[1].free_symbols <= {x} for term in sp.Add.make_args(split)):
            return _termwise(split, law, x, integrate, expanded=True)
    result = mixture(expression, law, x)
    many_values = isinstance(law, AtomicLaw) and isinstance(result, sp.Integral)
    if many_values and expression.free_symbols == {x} and not expression.has(sp.Integral, AppliedUndef):
        return sp.Float(sp.lambdify(x, expression, ["scipy", "numpy"])(law.atoms[0]) @ law.atoms[1])
    if integrate and isinstance(law, ContinuousLaw) and not result.function.has(sp.Integral, AppliedUndef):
        closed = sp.integrate(
            result.function.rewrite(sp.Abs, sp.Min, sp.Max, sp.Heaviside, sp.Piecewise), *result.limits
        )
        if not closed.has(sp.Integral, sp.nan, sp.zoo, sp.I, sp.meijerg, sp.exp_polar):
            return closed
    if expression.free_symbols == {x} and "x" not in law.unset:  # under one name, equal integrals cancel
        return result.xreplace({x: sp.Symbol("x", **x.assumptions0)})
    return result


def _taylor_terms(polynomial: sp.Expr, x: sp.Symbol) -> Iterator[tuple[int, sp.Expr]]:
    """The coefficient of each power, in terms. Unlike `Poly`, this leaves a power of a long sum unexpanded."""
    power = 0
    while polynomial != 0:
        yield from ((power, term) for term in sp.Add.make_args(polynomial.xreplace({x: sp.S.Zero})) if term != 0)
        power += 1
        polynomial = polynomial.diff(x) / power


def mixture(expression: sp.Expr, law: Law, x: sp.Symbol) -> sp.Expr:
    """The mean over `x` as it stands: a sum over a few values, or else an integral."""
    if isinstance(law, Discrete) and len(law.values) <= MAX_EXACT_ATOMS:
        return sp.Add(*(weight * expression.subs(x, value) for value, weight in law.terms))
    if isinstance(law, AtomicLaw) and len(law.atoms[0]) <= MAX_EXACT_ATOMS:
        return mixture(expression, Discrete(*law.atoms), x)
    return _integral(expression, law, x)


def diverges(expression: sp.Expr) -> bool:
    """Whether an infinite moment occurs, other than in one case of several. The limits of an integral do not count."""
    opaque = {x: sp.Dummy() for x in expression.atoms(sp.Integral, sp.Piecewise)}
    return expression.xreplace(opaque).has(sp.oo, -sp.oo, sp.nan)


def density(law: Law, x: sp.Expr) -> sp.Expr:
    """The law's density, or an undefined function rho where it has no formula."""
    return law.density(x) if isinstance(law, ContinuousLaw) else sp.Function("rho")(x)


def _integral(expression: sp.Expr, law: Law, *variables: sp.Symbol) -> sp.Expr:
    weight = sp.Mul(*(density(law, x) for x in variables))
    return sp.Integral(expression * weight, *((x, *law.support) for x in variables))
