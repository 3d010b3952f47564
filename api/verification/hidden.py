"""The formulas of a hidden-variable model beside simulation."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hypertempo import measure, sim
from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.groups import Groups
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.kernels import components
from hypertempo.core.laws import Joint, PerNode
from hypertempo.core.seeds import child_seed, random_stream
from hypertempo.core.vectorise import vectorised
from hypertempo.measure.hyperdegrees import projection
from hypertempo.sim import populations
from hypertempo.sim.repeated_runs import Plan, Statistic
from hypertempo.verification.checks import Check, PendingRow, calls, run_checks
from hypertempo.verification.components import component_rows
from hypertempo.verification.degrees import degree_checks, total_checks

GROWTH = 3  # runs are overlaid until walks multiply by this much with each step
MOST_LAYERS = 100
PARTNER_DRAWS = 10


def hidden_rows(model: HiddenVariables, t: None, plan: Plan) -> tuple[str, list[PendingRow]]:
    """The nodes that were simulated, in words, and the rows of the degrees, the threshold and the components.

    A sparse model is simulated on more nodes of the same law, each with the same expected degree. A dense one has
    no such limit, and is simulated as it is.
    """
    n, order = model.n or 0, int(max(model.orders))
    values = _nodes(model, populations.NODES, plan.seed)
    chances = [_chances(part, values, plan.seed) for part in model.parts]
    if not all(each.any() for each in chances):
        raise HypertempoError("The kernel is 0 for these nodes, so there is nothing to check.")
    node_degrees = [float(part.candidates) * each.mean(axis=0) for part, each in zip(model.parts, chances, strict=True)]
    mean_degree = sum(each.mean() for each in node_degrees)
    # How far the model is from its limit: by the chance of a typical hyperlink, and by its number of nodes.
    distance = max(np.sum(each**2) / each.sum() for each in chances) + order / n

    def enlarged(size: int) -> HiddenVariables:
        nodes = _nodes(model, size, plan.seed)
        kernels = {x.order: x.kernel * x.candidates / candidate_sets(len(nodes), x.order) for x in model.parts}
        # Vectors have no quantiles. One sample of them would bias every run, so each run draws its own.
        law = model.law if isinstance(model.law, Joint) else PerNode(nodes, model.law.names)
        return HiddenVariables(kernels, law, n=len(nodes))

    def degrees_in(each: HiddenVariables) -> Any:
        return measure.degrees(sim.simulate(each, seed=plan.seed))

    if sparse := distance <= plan.tolerance / 10:
        first = max(n, int(populations.NODES / max(mean_degree / 10, 1)))
        simulated = enlarged(populations.enough_nodes(lambda size: degrees_in(enlarged(size)), plan, first))
    else:
        simulated = model
    work = (simulated.n or 0) * (mean_degree / (order + 1) + 1 / 4)
    degrees = degrees_in(simulated)
    biases = distance + populations.finite_size_bias(degrees, 1), distance + populations.finite_size_bias(degrees, 2)

    rows = []
    for part, large, each in zip(model.parts, simulated.parts, node_degrees, strict=True):
        band = populations.narrowest_band(values, each)
        label = f", order {part.order}" if len(model.orders) > 1 else ""
        checks = degree_checks(part, None, band, biases if sparse else (0, 0), label)
        rows += run_checks(partial(_degrees, large, band), checks, plan.part(0), work)
    if order > 1:
        checks = total_checks(model, None, round(mean_degree))[: 3 if len(model.orders) > 1 else 1]
        rows += run_checks(partial(sim.simulate, simulated), checks, plan.part(3), work, biases[1] if sparse else 0)
    if not sparse:
        rows += _short_cycle_rows(model, plan.part(4), work)
    ratio = min(model.orders) * np.sum(degrees * (degrees - 1.0)) / max(degrees.sum(), 1)
    layers = math.ceil(GROWTH / max(ratio, GROWTH / MOST_LAYERS))
    polynomial = all(part.kernel.is_polynomial(*components(*part.variables)) for part in model.parts)
    name = "branching_ratio" if polynomial else "numerics.branching_ratio"
    growth = populations.branching(lambda overlaid: np.divide(populations.walk_growth(overlaid), layers), biases[1])
    checks = [
        Check("branching ratio", calls(name, model), growth),
        Check("uncorrelated branching ratio", calls(name, model, correlated=False), growth, "approximate"),
    ]
    rows += run_checks(partial(_overlaid, simulated, layers), checks, plan.part(1), layers * work)
    if sparse:
        rows += component_rows(model, simulated, t, plan.part(2))
    return f"in its sparse limit, on {simulated.n:,} nodes" if sparse else "as it is", rows


def _nodes(model: HiddenVariables, size: int, seed: int) -> FloatArray:
    """The values of about `size` nodes that follow the model's law."""
    if isinstance(model.law, PerNode) and model.law.names:
        return np.tile(model.values, (math.ceil(size / len(model.values)), 1))
    return populations.representatives({0: model.law}, size, seed)[0]


def _degrees(model: HiddenVariables, band: populations.Band, seed: int) -> populations.Degrees:
    return populations.Degrees(sim.simulate(model, seed=seed), band)


def _short_cycle_rows(model: HiddenVariables, plan: Plan, work: float) -> list[PendingRow]:
    """A row that fails for a short-range kernel: one whose triangles are far more than its degrees explain."""

    def paths(run: Groups) -> tuple[float, float]:
        """Of the two-step paths through different groups, those whose ends are not neighbours, and all."""
        joined = projection(run).astype(np.int64)
        neighbours, within = np.diff(joined.indptr), run.sizes * (run.sizes - 1.0) @ (run.sizes - 2)
        total = neighbours @ (neighbours - 1.0)
        return total - (joined @ joined).multiply(joined).sum(), total - within

    run = sim.simulate(model, seed=plan.seed)
    neighbours = np.diff(projection(run).indptr).astype(float)
    by_chance = (neighbours @ neighbours) ** 2 / max(neighbours.sum(), 1) ** 3  # the configuration model's clustering
    if 5 * by_chance > 1 - plan.tolerance:
        return []
    open_paths, total = paths(run)
    if open_paths >= (1 - plan.tolerance - 5 * by_chance) * total:
        return []
    check = Check("share of open two-step paths (1 if locally tree-like)", [], Statistic(paths, bias=by_chance))
    (row,) = run_checks(partial(sim.simulate, model), [check], plan, work)
    return [lambda: replace(row(), predicted=Estimate(1.0, 0.0, "assumed by the theory of percolation"))]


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
    offsets = np.cumsum(np.concatenate([[0], *(run.sizes for run in runs)]))
    return replace(runs[0], offsets=offsets, members=members, time=np.zeros(len(offsets) - 1))
