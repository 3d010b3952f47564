"""Expansions for weak collaboration, for large networks and for rare links."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from hypertempo.core.checks import one_of, whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.link_models import require_linear
from hypertempo.core.link_values import each, is_per_link, symbols_in
from hypertempo.core.parameters import exact
from hypertempo.core.pithon import Pithon
from hypertempo.core.selection import Labels, Selection
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.orbits import Orbits, Weights
from hypertempo.theory.pithon.ratios import Ratio, by_power, one_symbol_per_name
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.simplices import QUANTITIES
from hypertempo.theory.pithon.solvers import orbits_of, quantity_of, require_formulas
from hypertempo.theory.pithon.truncated import ManyNodes, RareLinks, WeakCopying

SIGMA_DEGREE, LARGE_N_DEGREE = 50, 8  # reached in seconds

SMALL = sp.Dummy("small", positive=True)  # the factor on every link's alpha


def sigma_series(
    model: Pithon,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    quantity: str = "activity",
    degree: int = 2,
) -> sp.Expr:
    """A quantity's Taylor polynomial in sigma, up to ``sigma**degree``, on a network of any size.

    Asymptotic, for small sigma. Each power of sigma is one step of a backward walk, so only the links within
    `degree` steps of the simplex are read, and the cost grows as the number of those walks.

    Parameters
    ----------
    model : Pithon
        Without closure. Each link's sigma is a symbol, a multiple of one, or 0. Several symbols are small together,
        and `degree` is the total degree in them.
    simplex, order
        As for `activity`.
    quantity : {"activity", "deactivation_rate", "duration", "mean_gap", "formation_rate", "dissolution_rate"}
        Under a rhythm, over all time.
    degree : int

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, series in sigma.

    Examples
    --------
    >>> theory.sigma_series(ht.Pithon(nx.karate_club_graph()), (0, 1, 2), degree=1)
    alpha**3 + 1351*alpha**2*sigma*(1 - alpha)/9384
    """
    rule, degree = require_linear(model, "A series in sigma"), _degree(degree, SIGMA_DEGREE)
    sigmas = set(np.ravel(np.array(rule.parameters["sigma"], object)).tolist()) - {0}
    if not sigmas or not all(isinstance(x, sp.Expr) and x.as_coeff_Mul()[1].is_Symbol for x in sigmas):
        raise HypertempoError("A series in sigma needs sigma as a symbol, or on each link a multiple of one or 0.")
    names, orbits = symbols_in(rule.parameters["sigma"]), orbits_of(model, radius=degree + 2)
    shares = orbits.select(Selection.of(simplex, order))
    moments = WeakCopying(orbits, shares, _needs_flows(quantity), degree)
    for form in moments.variables.forms.values():
        zero = {x: 0 for x in sp.Tuple(*form).free_symbols if x.name in names}
        on, copy, rate = (sp.cancel(x).subs(zero) if x.has(*zero) else x for x in (form.on, form.copy, form.rate))
        if copy != 0 or on in (0, 1) or rate == 0 or sp.Tuple(on, rate).has(sp.zoo, sp.nan):
            raise HypertempoError("A series in sigma needs alpha, tau and the coupling to stay in range at sigma = 0.")
    ratio, symbols = moments.variables.for_print(quantity_of(quantity, moments, shares), names)

    # The spare variable counts the powers of all sigmas together.
    small, variables = _variables(symbols, names), ratio.numerator.context().gens()
    ratio = ratio.compose([Ratio(x * variables[-1] if i in small else x) for i, x in enumerate(variables)])
    terms = [(x, sp.S.One) for x in _taylor(ratio, len(symbols) - 1, degree)]
    for i in small:
        terms = [
            (Ratio(coefficient, x.denominator), monomial * symbols[i] ** power)
            for x, monomial in terms
            for power, coefficient in by_power(x.numerator, i).items()
        ]
    return sp.Add(*(readable(x, symbols) * monomial for x, monomial in terms))


def large_n_expansion(
    model: Pithon,
    simplex: Labels | None = None,
    *,
    order: int | None = None,
    quantity: str = "activity",
    degree: int = 1,
) -> sp.Expr:
    """A quantity on a network of the symbolic size N, in powers of 1/N up to ``N**-degree``.

    Asymptotic, for N much larger than ``1 / (alpha (1 - sigma))``. On the complete graph two backward walks meet
    with a probability of order 1/N, and orders 1 to 3 are feasible. Parameters may be rational functions of N; then
    the formula for every N is expanded, for orders 1 and 2.

    Parameters
    ----------
    model : Pithon
        On one of `ht.graphs`, with a symbol in its size. Of several symbols N grows, and the others stay fixed.
    simplex, order, quantity, degree
        As for `sigma_series`.

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, PITHON: derivations, symbolic sizes.

    Examples
    --------
    >>> theory.large_n_expansion(ht.Pithon.complete(ht.symbols.N), order=2)
    alpha**3 + 3*alpha**2*sigma*(1 - alpha)/(N*(2 - sigma))
    >>> N = ht.symbols.N
    >>> theory.large_n_expansion(ht.Pithon.complete(N, sigma=1 - 1 / N**2), order=2, degree=0)
    alpha*(alpha + 2)*(alpha + 4)/15
    """
    rule, degree = require_linear(model, "An expansion for large N"), _degree(degree, LARGE_N_DEGREE)
    names = model.network.unset & {"N"} or model.network.unset
    if len(names) != 1:
        raise HypertempoError("An expansion for large N needs N as a symbol, as in ht.Pithon.complete(ht.symbols.N).")
    orbits, flows = orbits_of(model), _needs_flows(quantity)
    (small,) = _variables([1 / value for value in orbits.values], names)
    shares = orbits.select(Selection.of(simplex, order))
    if not any(symbols_in(x) & names for x in (*rule.parameters.values(), rule.rhythm and rule.rhythm.formula)):
        moments = ManyNodes(orbits, shares, flows, degree, small)
        terms = quantity_of(quantity, moments, shares).taylor(small, degree)
        return sp.Add(*(moments.expression(x) * orbits.values[small] ** power for power, x in enumerate(terms)))

    # Parameters that vary with N would mix the orders of a perturbation, so this is the exact formula's Laurent series.
    exactly = Moments(orbits, shares, flows)
    ratio, symbols = exactly.variables.for_print(quantity_of(quantity, exactly, shares), names)
    (size,) = _variables(symbols, names)
    reciprocal = ratio.numerator.context().gens()[size]
    ratio = ratio.replace(size, 1 / Ratio(reciprocal))
    pole = min(by_power(ratio.denominator, size))  # the quantity grows as N**pole
    terms = (ratio * reciprocal**pole).taylor(size, degree + pole)
    return sp.Add(*(readable(x, symbols) * symbols[size] ** (pole - power) for power, x in enumerate(terms)))


def small_alpha_expansion(
    model: Pithon, simplex: Labels | None = None, *, order: int | None = None, quantity: str = "activity"
) -> sp.Expr:
    """A quantity's leading term for rare links, at a fixed tau, sigma and closure.

    Asymptotic, as every link's alpha shrinks by one factor. With closure it comes from Q, power by power.

    Parameters
    ----------
    model : Pithon
    simplex, order, quantity
        As for `sigma_series`.

    Returns
    -------
    SymPy expression

    Examples
    --------
    >>> theory.small_alpha_expansion(ht.Pithon(nx.complete_graph(3)), order=2)
    alpha*sigma**2/(2 - sigma)
    >>> theory.small_alpha_expansion(ht.Pithon(nx.complete_graph(3), sigma=0, closure=ht.symbols.kappa), order=2)
    alpha**2*kappa*tau
    """
    rare, scale = with_small_alpha(model)
    orbits = orbits_of(rare)
    shares = orbits.select(Selection.of(simplex, order))
    flows = _needs_flows(quantity)
    if rare.linear_form is None:
        chains = _up_to_leading_order(orbits, shares)
        ratio, symbols = quantity_of(quantity, chains, shares), chains.field.symbols
    else:
        moments = Moments(orbits, shares, flows)
        ratio, symbols = moments.variables.for_print(quantity_of(quantity, moments, shares), {SMALL.name})
    (small,) = _variables(symbols, {SMALL.name})
    top, bottom = by_power(ratio.numerator, small), by_power(ratio.denominator, small)
    leading = readable(Ratio(top[min(top)], bottom[min(bottom)]), symbols)
    return one_symbol_per_name(leading * scale ** (min(top) - min(bottom)))


def with_small_alpha(model: Pithon) -> tuple[Pithon, sp.Expr]:
    """The model with each alpha in proportion to `SMALL`, and the value of `SMALL` that gives the model back."""
    require_formulas(model)
    if model.voter_rule is None:
        raise HypertempoError("An expansion for small alpha needs ht.Pithon's own rule. Use sympy.series on a formula.")
    others = {name: x for name, x in model.parameters.items() if name not in ("alpha", "tau0", "tau1")}
    fixed = Pithon(model.network, **others | {"alpha": SMALL, "tau": model.tau})
    if shared := symbols_in(model.parameters.get("alpha")) & (fixed.unset - model.network.unset):
        raise HypertempoError(f"Both alpha and another parameter hold {min(shared)}. Use sympy.series on a formula.")
    if is_per_link(model.alpha):
        return fixed.at(alpha=each(lambda x: SMALL * exact(x), model.alpha)), sp.S.One
    return fixed, exact(model.alpha)


def _up_to_leading_order(orbits: Orbits, shares: Weights) -> RareLinks:
    """The expansion of the lowest degree that sees the simplex active. Its flow has the same order."""
    for degree in range(1, orbits.size(next(iter(shares))) + 1):
        chains = RareLinks(orbits, shares, degree, SMALL)
        powers = by_power(chains.combination(shares).numerator, chains.field.symbols.index(SMALL))
        if any(power <= degree for power in powers):
            break
    return chains


def _needs_flows(quantity: str) -> bool:
    one_of("quantity", quantity, (*QUANTITIES, "mean_gap"))
    return quantity != "activity"


def _taylor(ratio: Ratio, variable: int, degree: int) -> list[Ratio]:
    if 0 not in by_power(ratio.denominator, variable):
        raise HypertempoError("A series in sigma needs the rhythm and the attention to stay in range at sigma = 0.")
    return ratio.taylor(variable, degree)


def _variables(symbols: Sequence[sp.Expr], names: set[str]) -> list[int]:
    """The numbers of the variables to expand in, which must not hide inside others."""
    numbers = [i for i, x in enumerate(symbols) if symbols_in(x) & names]
    if hiding := [symbols[i] for i in numbers if not symbols[i].is_Symbol]:
        raise HypertempoError(
            f"This expansion needs parameters that are rational in {min(symbols_in(hiding[0]) & names)}, and "
            f"{hiding[0]} is not. Use sympy.series on the exact formula."
        )
    return numbers


def _degree(degree: int, affordable: int) -> int:
    degree = whole_number("degree", degree, minimum=0)
    check_size(degree, allowed_size(affordable, growth=4), "The degree", "Choose a lower one.")
    return degree
