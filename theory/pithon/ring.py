"""The infinite ring, on which two backward walkers a distance d apart meet with the probability x^d."""

import sympy as sp

from hypertempo.core.families import infinite_error
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.selection import Selection
from hypertempo.core.voter_rule import VoterForm
from hypertempo.theory.pithon.ratios import one_symbol_per_name
from hypertempo.theory.pithon.solvers import per_interaction


def ring_quantity(name: str, model: LinkProcess, selection: Selection) -> sp.Expr:
    """A quantity of a link."""
    selection.count(model.network)
    form = _form(model)
    if name == "activity":
        return form.on
    flow = form.rate * form.on * form.off * sp.sqrt(1 - form.copy**2)
    return flow if name in ("formation_rate", "dissolution_rate") else per_interaction(name, form.on, flow)


def ring_moment(model: LinkProcess, positions: list[int]) -> sp.Expr:
    """The moment of the links (i, i + 1) at one or two `positions` i."""
    form = _form(model)
    if len(positions) > 2:
        raise infinite_error()
    if len(positions) == 1:
        return form.on
    x = form.copy / (1 + sp.sqrt(1 - form.copy**2))  # the root below 1 of x = sigma (1 + x²) / 2
    return form.on**2 + form.on * form.off * x ** (max(positions) - min(positions))


def _form(model: LinkProcess) -> VoterForm:
    if model.linear_form is None or not model.is_uniform:
        raise infinite_error()
    return VoterForm(*one_symbol_per_name(sp.Tuple(*model.linear_form.exact_form())))
