"""Definite integrals by direct rules. SymPy's `integrate` searches, and nothing bounds how long it takes.

An integrand is cut at each step or kink whose place is the root of a linear function. Each piece is multiplied
out into terms ``x**n * (x + shift)**p * exp(b * x + c * x**2)``, with waves as imaginary b.
"""

from collections import defaultdict

import sympy as sp
from sympy.core.relational import Relational

from hypertempo.core.kernels import is_member
from hypertempo.theory.hoad.sizes import Allowance, collected

Range = tuple[sp.Expr, sp.Expr]

SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Min, sp.Max, Relational)
CUT_COST = 10  # SymPy compares the arguments of every Min and Max that it builds, which is slow


class NoRuleError(Exception):
    """The integrand is not of a form that the rules cover."""


def integral(integrand: sp.Expr, x: sp.Symbol, support: Range, allowance: Allowance) -> sp.Expr:
    """The integral over `support`, in which every member h, h1, ... is taken to lie as well."""

    def between(piece: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
        if low == high or piece == 0:
            return sp.S.Zero
        switches = (part for part in sp.postorder_traversal(piece) if isinstance(part, SWITCHES) and part.has(x))
        if (switch := next(switches, None)) is None:
            return _smooth_integral(piece, x, low, high, allowance)
        allowance.spend(sp.Tuple(piece, low, high), CUT_COST)
        place, before, after = _sides(switch, x)
        cut = _clipped(place, low, high, support)
        parts = ((before, low, cut), (after, cut, high))
        return sp.Add(*(between(piece.xreplace({switch: side}), a, b) for side, a, b in parts if a != b))

    found = between(integrand, *support)
    if found.has(sp.nan, sp.zoo):  # terms that diverge one by one may cancel
        raise NoRuleError
    return found


def _sides(switch: sp.Basic, x: sp.Symbol) -> tuple[sp.Expr, sp.Basic, sp.Basic]:
    """Where `switch` changes its form as x grows, and its forms before and after."""
    if isinstance(switch, sp.Eq | sp.Ne):
        _line(switch.lhs - switch.rhs, x)  # so they are equal at one point only
        almost_surely = sp.sympify(isinstance(switch, sp.Ne))
        return sp.S.Zero, almost_surely, almost_surely
    if isinstance(switch, Relational):
        gap, negative, positive = switch.gts - switch.lts, sp.false, sp.true
    elif isinstance(switch, sp.Min | sp.Max):
        first, second, *others = sorted(switch.args, key=lambda part: (not part.has(x), sp.default_sort_key(part)))
        gap = first - second if isinstance(switch, sp.Min) else second - first
        negative, positive = switch.func(first, *others), switch.func(second, *others)
    else:
        gap = switch.args[0]
        negative, positive = {sp.Abs: (-gap, gap), sp.sign: (-1, 1), sp.Heaviside: (0, 1)}[switch.func]
    slope, intercept = _line(gap, x)
    if _generic(slope).is_positive:
        return -intercept / slope, sp.sympify(negative), sp.sympify(positive)
    if _generic(slope).is_negative:
        return -intercept / slope, sp.sympify(positive), sp.sympify(negative)
    raise NoRuleError


def _generic(expression: sp.Expr) -> sp.Expr:
    """For a test of its sign: `expression` with the symbols that may be 0, such as h, taken as positive."""
    return expression.xreplace({s: sp.Dummy(positive=True) for s in expression.free_symbols if s.is_nonnegative})


def _line(expression: sp.Expr, x: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """The slope and the intercept."""
    if not expression.is_polynomial(x) or (slope := expression.diff(x)).has(x) or slope == 0:
        raise NoRuleError
    return slope, expression.xreplace({x: sp.S.Zero})


def _clipped(place: sp.Expr, low: sp.Expr, high: sp.Expr, support: Range) -> sp.Expr:
    if _in_order(place, low, support):
        return low
    if _in_order(high, place, support):
        return high
    raised = place if _in_order(low, place, support) else sp.Max(low, place)
    return raised if _in_order(place, high, support) else sp.Min(high, raised)


def _in_order(lesser: sp.Expr, greater: sp.Expr, support: Range) -> bool:
    """Whether ``lesser <= greater`` is known for all members within `support`."""
    if lesser == -sp.oo or greater == sp.oo:
        return True
    gap = greater - lesser
    for member in sorted(filter(is_member, gap.free_symbols), key=str):
        if gap.is_polynomial(member) and (slope := gap.diff(member)).is_number:
            gap = gap.xreplace({member: support[0] if slope > 0 else support[1]})
    return bool(gap.is_extended_nonnegative)


def _smooth_integral(piece: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, allowance: Allowance) -> sp.Expr:
    waves = {wave: wave.rewrite(sp.exp) for wave in piece.atoms(sp.sin, sp.cos) if wave.has(x)}
    parts = []
    for term, constant in collected(piece.xreplace(waves), x, allowance).items():
        found = _term_integral(term, x, low, high, allowance)
        parts += [constant * part for part in sp.Add.make_args(found)]
    total = sp.Add(*parts)
    if not waves:
        return total
    allowance.spend(total, CUT_COST)
    real = sp.Add(*(sp.expand_complex(part).as_independent(sp.I, as_Add=True)[0] for part in parts))
    if real.has(sp.re, sp.im, sp.I):
        raise NoRuleError
    return real


def _term_integral(term: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr, allowance: Allowance) -> sp.Expr:
    constant, exponent, logs = sp.S.One, sp.S.Zero, []
    powers: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)  # of x + shift, by shift
    for factor in sp.Mul.make_args(term):
        base, power = factor.as_base_exp()
        if not base.has(x):
            exponent += power * sp.log(base)
        elif power.has(x):
            raise NoRuleError
        elif isinstance(factor, sp.log):
            logs.append(_line(factor.args[0], x))
        else:
            slope, intercept = _line(base, x)
            if not (power.is_integer or _generic(slope).is_positive):
                raise NoRuleError
            constant *= slope**power
            powers[intercept / slope] += power

    # In y = x + shift, the term is a polynomial times one power of y.
    shifts = {shift for shift, power in powers.items() if not (power.is_Integer and power >= 0)}
    shifts |= {intercept / slope for slope, intercept in logs}
    if len(shifts) > 1 or len(logs) > 1 or (logs and (exponent != 0 or not _generic(logs[0][0]).is_positive)):
        raise NoRuleError
    shift = next(iter(shifts), sp.S.Zero)
    ends = low + shift, high + shift
    if shifts and not any(_generic(y).is_extended_nonnegative for y in (ends[0], x + shift)):
        raise NoRuleError
    shifted = constant * sp.Mul(*((x + own - shift) ** power for own, power in powers.items() if own != shift))
    parts = []
    for monomial, factor in collected(shifted, x, allowance).items():
        power = monomial.as_coeff_exponent(x)[1] + powers[shift]
        if logs:
            found = sp.log(logs[0][0]) * _power_integral(power, *ends) + _log_integral(power, *ends)
        elif exponent == 0:
            found = _power_integral(power, *ends)
        else:
            found = _exponential_integral(power, exponent.xreplace({x: x - shift}), x, ends, allowance)
        allowance.spend(found)
        parts += [factor * part for part in sp.Add.make_args(found)]
    return sp.Add(*parts)


def _power_integral(power: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Of ``y**power``."""
    raised = power + 1
    if low == -sp.oo:
        raise NoRuleError
    if high == sp.oo:
        return sp.oo if low == 0 else _where(-raised, -(low**raised) / raised)
    if low == 0:
        return _where(raised, high**raised / raised)
    if raised.is_zero:
        return sp.log(high / low)
    return sp.Piecewise((sp.log(high / low), sp.Eq(raised, 0)), ((high**raised - low**raised) / raised, True))


def _log_integral(power: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    """Of ``y**power * log(y)``."""
    raised = power + 1
    if high == sp.oo or not raised.is_positive:
        raise NoRuleError
    below, above = (0 if y == 0 else y**raised * (sp.log(y) / raised - 1 / raised**2) for y in (low, high))
    return above - below


def _exponential_integral(
    power: sp.Expr, exponent: sp.Expr, y: sp.Symbol, ends: Range, allowance: Allowance
) -> sp.Expr:
    """Of ``y**power * exp(exponent)``."""
    low, high = ends
    if not exponent.is_polynomial(y) or low == -sp.oo:
        raise NoRuleError
    start, slope = exponent.xreplace({y: sp.S.Zero}), exponent.diff(y)
    if slope.has(y):  # a Gaussian, by completing the square
        curvature, growth = _line(slope, y)
        if power != 0 or not curvature.is_negative:
            raise NoRuleError
        scale, centre = sp.sqrt(-curvature / 2), -growth / curvature
        below, above = (1 if end == sp.oo else sp.erf(scale * (end - centre)) for end in ends)
        return sp.exp(exponent.xreplace({y: centre})) * sp.sqrt(sp.pi) * (above - below) / (2 * scale)
    if slope == 0:
        return sp.exp(start) * _power_integral(power, low, high)
    decay = -slope.as_independent(sp.I, as_Add=True)[0]

    def beyond(end: sp.Expr) -> sp.Expr:
        """The integral from `end` on, continued to a slope of either sign."""
        if end == sp.oo:
            return sp.S.Zero
        if power.is_Integer and power >= 0:  # by parts
            allowance.spend(sp.Tuple(end, exponent), int(power))
            terms = (sp.ff(power, i) * end ** (power - i) / (-slope) ** (i + 1) for i in range(power + 1))
            return sp.Add(*(term * sp.exp(start + slope * end) for term in terms))
        regular = (power + 1).is_positive or (high == sp.oo and low.is_positive)
        if not (regular and slope.is_negative):
            raise NoRuleError
        return sp.exp(start) * sp.uppergamma(power + 1, -slope * end) / (-slope) ** (power + 1)

    found = beyond(low) - beyond(high)
    return _where(decay, found) if high == sp.oo else found


def _where(margin: sp.Expr, value: sp.Expr) -> sp.Expr:
    """`value` where `margin` is positive. Elsewhere the integral diverges."""
    if margin.is_extended_real is False:
        raise NoRuleError
    return sp.Piecewise((value, margin > 0), (sp.oo, True))
