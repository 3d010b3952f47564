"""The formulas of a hidden-variable model beside simulation."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hypertempo import measure, sim
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.seeds import child_seed, random_stream
from hypertempo.core.vectorise import vectorised
from hypertempo.sim import populations
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import Check, PendingRow, calls, run_checks
from hypertempo.verification.components import component_rows
from hypertempo.verification.degrees import degree_checks

GROWTH = 3  # runs are overlaid until walks multiply by this much with each step
MOST_LAYERS = 100
PARTNER_DRAWS = 10


def hidden_rows(model: HiddenVariables, t: None, plan: Plan) -> tuple[str, list[PendingRow]]:
    """The nodes that were simulated, in words, and the rows of the degrees, the threshold and the components.

    A sparse model is simulated on more nodes of the same law, each with the same expected degree. A dense one has
    no such limit, and is simulated as it is.
    """
    n, order = model.n or 0, int(model.order)
    values = populations.representatives(model.laws, populations.NODES, plan.seed)[order]
    chances = _chances(model, values, plan.seed)
    if not chances.any():
        raise HypertempoError("The kernel is 0 for these nodes, so there is nothing to check.")
    rough_degrees = float(model.candidates) * chances.mean(axis=0)
    band = populations.narrowest_band(values, rough_degrees)
    # How far the model is from its limit: by the chance of a typical hyperlink, and by its number of nodes.
    distance = np.sum(chances**2) / chances.sum() + order / n

    def enlarged(size: int) -> HiddenVariables:
        nodes = populations.representatives(model.laws, size, plan.seed)[order]
        return HiddenVariables(order, nodes, model.kernel * model.candidates / candidate_sets(len(nodes), order))

    def degrees_in(each: HiddenVariables) -> Any:
        return measure.degrees(sim.simulate(each, seed=plan.seed), order=order)

    if sparse := distance <= plan.tolerance / 10:
        first = max(n, int(populations.NODES / max(rough_degrees.mean() / 10, 1)))
        simulated = enlarged(populations.enough_nodes(lambda size: degrees_in(enlarged(size)), plan, first))
    else:
        simulated = model
    work = (simulated.n or 0) * (rough_degrees.mean() / (order + 1) + 1 / 4)
    degrees = degrees_in(simulated)
    biases = distance + populations.finite_size_bias(degrees, 1), distance + populations.finite_size_bias(degrees, 2)

    checks = degree_checks(model, None, band, biases if sparse else (0, 0))
    rows = run_checks(
        lambda seed: populations.Degrees(sim.simulate(simulated, seed=seed), band), checks, plan.part(0), work
    )
    ratio = order * np.sum(degrees * (degrees - 1.0)) / max(degrees.sum(), 1)
    layers = math.ceil(GROWTH / max(ratio, GROWTH / MOST_LAYERS))
    name = "branching_ratio" if model.kernel.is_polynomial(*model.variables) else "numerics.branching_ratio"
    growth = populations.branching(lambda overlaid: np.divide(populations.walk_growth(overlaid), layers), biases[1])
    checks = [
        Check("branching ratio", calls(name, model), growth),
        Check("uncorrelated branching ratio", calls(name, model, correlated=False), growth, "approximate"),
    ]
    rows += run_checks(partial(_overlaid, simulated, layers), checks, plan.part(1), layers * work)
    if sparse:
        rows += component_rows(model, simulated, t, plan.part(2))
    return f"in its sparse limit, on {simulated.n:,} nodes" if sparse else "as it is", rows


def _chances(model: HiddenVariables, values: FloatArray, seed: int) -> FloatArray:
    """The kernel of each node with random partners, a row for each draw of them."""
    partners = random_stream(seed, 0).choice(values, (int(model.order), PARTNER_DRAWS, len(values)))
    own = np.broadcast_to(values, partners.shape[1:])
    with np.errstate(all="ignore"):
        return np.nan_to_num(vectorised(model.kernel, *model.variables)(own, *partners).real)


def _overlaid(model: HiddenVariables, layers: int, seed: int) -> Groups:
    """The union of several hypergraphs on the same nodes, whose branching ratios add up."""
    drawn = model.draw(seed)
    runs = [sim.simulate(drawn, seed=child_seed(seed, layer)) for layer in range(layers)]
    members = np.concatenate([run.members for run in runs])
    offsets = np.arange(0, len(members) + 1, model.order + 1)
    return replace(runs[0], offsets=offsets, members=members, time=np.zeros(len(offsets) - 1))
