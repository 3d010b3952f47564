"""The degrees of a node's neighbours in a large, sparse hypergraph."""

from typing import Any

import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hoad import checked_hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.parameters import Parameter
from hypertempo.theory.hoad.arguments import require_finite_means
from hypertempo.theory.hoad.averages import diverges, mixture
from hypertempo.theory.hoad.branching import Branching
from hypertempo.theory.hoad.degrees import by_time, degree_distribution, degree_law, mean_degree
from hypertempo.theory.hoad.firings import node_mean
from hypertempo.theory.hoad.kernels import over_partner, tidy


def neighbour_parts(model: HypergraphModel, t: Parameter) -> tuple[sp.Expr, sp.Expr]:
    """`neighbour_terms` of a HOAD model."""
    firing = checked_hoad(model)
    require_finite_means(firing)
    member, excess = neighbour_terms(Branching.of(firing, t) if firing.elapsed(t) != 0 else None)
    if diverges(member):
        return sp.oo, sp.S.Zero
    return member, sp.oo if diverges(excess) else by_time(excess)


def neighbour_terms(process: Branching | None) -> tuple[Any, Any]:
    """A plain member's other links, and the X of ``hidden_neighbour_degree = those + b * X / expected_degree``."""
    if process is None or not any(r != 0 for r in process.fired.values()):
        raise HypertempoError("No node has a neighbour, as t or every activity is 0.")
    ((m, fired),) = process.fired.items()
    member = process.initiator[m] + m * process.member
    return member * fired, process.pairs[m, m] - (member - m * process.initiator[m]) * fired**2


def require_neighbours(mean: sp.Expr) -> None:
    if mean == 0 or diverges(mean):
        raise HypertempoError(f"The expected degree is {mean}, so the neighbours' degree is undefined.")


def hidden_neighbour_degree(model: HypergraphModel, own: sp.Expr, t: Parameter) -> sp.Expr:
    """The mean degree of the neighbours of a node with the value `own`, without the link they share."""
    mean = mean_degree(model, own, t)
    if model.dynamics == "firing":
        overall, excess = neighbour_parts(model, t)
        b = own[1] if isinstance(own, sp.Tuple) else checked_hoad(model).attractiveness_symbol
        return overall + tidy(b * excess / mean)
    require_neighbours(mean)
    static = model.hidden_variables()
    return tidy(over_partner(static, over_partner(static), own) / mean)


def neighbour_degree(model: HypergraphModel, k: sp.Expr, t: Parameter) -> sp.Expr:
    """k_nn(k)."""
    if model.dynamics == "firing":
        overall, excess = neighbour_parts(model, t)
        if excess in (0, sp.oo):
            return 1 + overall + excess
        below, here = (degree_distribution(model, x, t) for x in (k - 1, k))
        if not checked_hoad(model).picks_uniformly:
            weighted = symbols.b * degree_law(model, model.variable, t).probability(k - 1)
            below = node_mean(weighted, model, closed=False)
        if here.is_Mul and not k.is_number:  # a closed form, whose powers and factorials cancel
            here = here.xreplace({sp.factorial(k): k * sp.factorial(k - 1)})
            return 1 + overall + sp.powsimp(excess * below / (k * here), combine="exp")
        return 1 + overall + excess * below / (k * here)
    h, static = model.variable, model.hidden_variables()
    if not (given := hidden_neighbour_degree(model, h, t)).free_symbols & h.free_symbols:
        return 1 + given
    # g(k | h) / expected_degree(h) is g(k - 1 | h) / k, which also holds for nodes that expect no link.
    weighted = degree_law(model, h, t).probability(k - 1) * over_partner(static, over_partner(static)) / k
    return 1 + mixture(weighted, static.law, h) / degree_distribution(model, k, t)
