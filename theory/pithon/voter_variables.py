"""The variables that the moment equations are solved in: those of the voter form.

The model's own parameters go in last. So a coupling, sojourn times or any other expression need no further code.
"""

from collections.abc import Set
from functools import cached_property
from typing import Any, NamedTuple

import sympy as sp

from hypertempo.core.parameters import symbol_names
from hypertempo.theory.pithon import harmonics
from hypertempo.theory.pithon.orbits import Orbits
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, one_symbol_per_name, variables
from hypertempo.theory.pithon.readable import readable


class Rates(NamedTuple):
    """How often a link updates, copies, and redraws as active. The last follows the rhythm."""

    update: Polynomial
    copy: Polynomial
    on: Polynomial


class VoterVariables:
    """A ring with one variable for each symbolic value among the links that `orbits` has met.

    Values that differ by a rational factor share a variable. If all rates share one, it is the `unit` of the others.

    Attributes
    ----------
    values : list of SymPy expressions
        What each variable stands for. Those of `Orbits.values` come first, and the last is the label of `harmonics`.
    rates : dict from Kind to Rates
    alphas : dict from Kind to Polynomial
    frequency : Polynomial
        The rhythm's, or 0.
    """

    def __init__(self, orbits: Orbits) -> None:
        kinds = dict.fromkeys(shape.kind(link) for shape, links in orbits.members for link in links)
        self.forms = {kind: orbits.form(kind) for kind in kinds}
        coupled = [form for kind, form in self.forms.items() if not kind.lone] or self.forms.values()
        self._time_scales = list(dict.fromkeys(_primitive(form.rate) for form in coupled))
        unit = self._time_scales[0] if len(self._time_scales) == 1 else sp.S.One
        self._frequency, series = sp.S.Zero, {0: sp.S.One}
        if orbits.model.rhythm:
            self._frequency, series = harmonics.fourier_series(orbits.model.rhythm)

        own = {kind: (_over(form.rate, unit), form.copy, form.on) for kind, form in self.forms.items()}
        needed = [*(x for three in own.values() for x in three), *series.values(), unit, self._frequency / unit]
        symbolic = [x for x in dict.fromkeys(map(_primitive, needed)) if not x.is_Rational]
        self.values: list[sp.Expr] = [*orbits.values, *symbolic, sp.S.Zero]
        *others, label = variables(len(self.values))
        self._variables = dict(zip(symbolic, others[len(orbits.values) :], strict=True))
        self.one = label**0

        self.unit, self.frequency = self._polynomial(unit), self._polynomial(self._frequency / unit)
        rhythm = sum(self._polynomial(value) * label**power for power, value in series.items())
        self.rates, self.alphas = {}, {}
        for kind, three in own.items():
            rate, copy, self.alphas[kind] = map(self._polynomial, three)
            self.rates[kind] = Rates(rate, rate * copy, rate * (1 - copy) * self.alphas[kind] * rhythm)

    def _polynomial(self, value: sp.Expr) -> Polynomial:
        if value.is_Rational:
            return self.one * value.p / value.q
        content, primitive = value.as_content_primitive()
        return self._variables[primitive] * content.p / content.q

    def weight(self, weight: Any) -> Any:
        """One of the weights of `Orbits` in this ring: a polynomial for a number, and otherwise a ratio."""
        if isinstance(weight, Ratio):
            ring = self.one.context()
            return Ratio(weight.numerator.project_to_context(ring), weight.denominator.project_to_context(ring))
        return self.one * weight.numerator / weight.denominator

    @cached_property
    def field(self) -> Field:
        return Field(self.values)

    def in_parameters(self, ratio: Ratio) -> Ratio:
        """`ratio`, which is constant in time, in the model's own parameters: the variables of `field`."""
        return ratio.compose([self.field[value] for value in self.values])

    def expression(self, ratio: Ratio, t: sp.Expr | None = None) -> sp.Expr:
        """The formula at the time `t`, or its mean over time."""
        if t is not None and self.frequency:
            terms = harmonics.evaluated(ratio, self._frequency * t)
            return one_symbol_per_name(sp.Add(*(self.expression(amplitude) * wave for amplitude, wave in terms)))
        return readable(*self.for_print(harmonics.mean(ratio)))

    def for_print(self, ratio: Ratio, expanded: Set[str] = frozenset()) -> tuple[Ratio, list[sp.Expr]]:
        """`in_parameters` for print, and what each variable stands for.

        Rates 1/(tau (1 - alpha)) in unrelated symbols stay whole, and so does the frequency over the rate, unless they
        hold a name in `expanded`. Expanding them would cancel nothing.
        """
        names = list(map(symbol_names, self._time_scales))
        products = []
        if len(names) == 1:
            products = [_primitive(self._frequency / self._time_scales[0])]
        elif len(set().union(*names)) == sum(map(len, names)):
            products = self._time_scales
        whole = {
            x: sp.Dummy(f"rate {x}") for x in products if len(x.free_symbols) > 1 and not symbol_names(x) & expanded
        }
        values = [whole.get(value, value) for value in self.values]
        field = Field(values) if whole else self.field
        back = {dummy: rate for rate, dummy in whole.items()}
        symbols = one_symbol_per_name(sp.Tuple(*(back.get(symbol, symbol) for symbol in field.symbols)))
        return ratio.compose([field[value] for value in values]), list(symbols)


def _primitive(value: sp.Expr) -> sp.Expr:
    """`value` without its rational factor."""
    return sp.S.One if value.is_Rational else value.as_content_primitive()[1]


def _over(rate: sp.Expr, unit: sp.Expr) -> sp.Expr:
    content, primitive = rate.as_content_primitive()
    return content if primitive == unit else rate / unit
