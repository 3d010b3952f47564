"""The formulas of a hidden-variable model beside simulation."""

import numpy as np
import sympy as sp

from hypertempo import numerics, sim, theory
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import positive_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables, candidate_sets
from hypertempo.core.laws import PerNode
from hypertempo.core.parameters import exact
from hypertempo.numerics.hoad.arguments import numeric_model
from hypertempo.numerics.hoad.quadrature import coarse_rule
from hypertempo.theory.hoad.kernels import operator_matrix
from hypertempo.verification.hoad_degrees import degree_rows, levelled
from hypertempo.verification.hoad_runs import MAX_NODES, Plan, compared, effective_hubs, walk_growth
from hypertempo.verification.report import Report

GROWTH = 3  # the kernel is scaled to this branching ratio to measure it
MAX_DRAWN = MAX_NODES // 100


def verify_hidden(model: HiddenVariables, *, seed: int = 0, effort: float = 1.0) -> Report:
    """Check a model's degrees and its branching ratio.

    The checks run on copies of one draw of the hidden variables, with the kernel scaled so that every node
    keeps its expected degree, and predict from that draw.
    """
    numeric_model(model, None, None)
    plan, rng = Plan(seed, positive_number("effort", effort)), np.random.default_rng(seed)
    if isinstance(model.law, PerNode):
        values = rng.permutation(model.values)[:MAX_NODES]
    else:
        values = model.law.sample(min(model.n or 0, MAX_DRAWN), rng)
    nodes, weights = coarse_rule(PerNode(values), 0, 64)
    means = numerics.expected_degree(_on(model, np.tile(values, plan.copies(len(values)))), nodes).value
    if not means.any():
        raise HypertempoError("The kernel is 0 for these nodes, so there is nothing to check.")
    values, value = levelled(values, np.interp(values, nodes, means) > 0)
    hubs = effective_hubs(means, weights * len(values))
    large = _on(model, np.tile(values, plan.copies(len(values), hubs)))
    rows = degree_rows(large, value, None, plan.part(0), "")

    ratio = numerics.branching_ratio(large)
    factor = float(f"{GROWTH / ratio.value:.3g}")
    kernel = exact(factor) * large.kernel
    scaled = HiddenVariables(large.order, large.law, sp.Min(1, kernel) if factor > 1 else kernel)
    (growth,) = plan.part(1).measure(
        lambda seed: sim.simulate(scaled, seed=seed), [lambda run: (walk_growth(run)[0], factor)]
    )
    short = large.kernel.is_polynomial(*large.variables) and operator_matrix(large) is not None
    formula = theory.branching_ratio(large) if short else None
    rows.append(compared("branching ratio", "branching_ratio", ratio, growth, formula, "exact"))
    ratio = numerics.branching_ratio(large, correlated=False)
    formula = theory.branching_ratio(large, correlated=False) if short else None
    rows.append(compared("uncorrelated branching ratio", "branching_ratio", ratio, growth, formula, "approximate"))
    return Report(f"{model}, on copies of {len(values):,} drawn nodes, seed {seed}", tuple(rows))


def _on(model: HiddenVariables, values: FloatArray) -> HiddenVariables:
    """The model on nodes with these `values`, each with the expected degree that it has in `model`."""
    return HiddenVariables(
        model.order, values, model.kernel * model.candidates / candidate_sets(len(values), model.order)
    )
