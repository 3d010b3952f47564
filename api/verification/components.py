"""The components of a hypergraph model beside simulation."""

from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from hypertempo import measure, sim
from hypertempo.core.configuration import Configuration
from hypertempo.core.errors import HypertempoError
from hypertempo.core.laws import Discrete
from hypertempo.sim.populations import enough_nodes, finite_size_bias, walk_growth
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import Check, PendingRow, calls, run_checks

# Between these branching ratios, a finite hypergraph is far from its limit.
ABOVE, BELOW = 1.25, 0.5


def component_rows(model: Any, large: Any, t: float | None, plan: Plan, depth: int = 1) -> list[PendingRow]:
    """Up to `depth` rows for the components of `model`, measured on `large`.

    The giant component comes first, where there is one. The finite ones are measured once removal leaves no other.
    """
    simulate = partial(sim.simulate, large, t)
    first: Any = simulate(seed=plan.seed)
    if not np.any(first.sizes > 1):
        raise HypertempoError("No group joins two nodes, so there is nothing to check.")
    ratio = np.fmax(walk_growth(first)[0], 1)
    bias, q = finite_size_bias(measure.degrees(first), 2), float(f"{BELOW / ratio:.1g}")
    kept: dict[str, Any] = {"keep_nodes": q, "keep_groups": 0.9}

    def mean_size(run: Any) -> float:
        largest = measure.giant_component(run, **kept, seed=run.origin.seed) / q
        others = measure.mean_component_size(run, **kept, seed=run.origin.seed)
        return subcritical_size(others, largest, q * len(run.nodes))

    def pairs(run: Any) -> float:
        return measure.component_size_distribution(run, 2, **kept, seed=run.origin.seed)

    left = f"{q:g} of the nodes and 0.9 of the groups kept"
    checks = [
        Check(f"mean component size, {left}", calls("mean_component_size", model, t=t, **kept), mean_size),
        Check(f"share in components of 2, {left}", calls("component_size_distribution", model, 2, t=t, **kept), pairs),
    ]
    if ratio >= ABOVE:
        solved = calls("giant_component_equations", model, t=t, then=least_solution)
        checks.insert(0, Check("giant component", calls("giant_component", model, t=t), measure.giant_component))
        checks.append(Check("u = 1 - S", solved, lambda run: 1 - measure.giant_component(run)))
    return run_checks(simulate, checks[:depth], plan, len(first) + len(first.nodes) / 4, bias)


def subcritical_size(others: float, largest: float, nodes: float) -> float:
    """The mean size where no component is giant, from that of the `others` and the `largest` one's share."""
    return others * (1 - largest) + largest**2 * nodes


def configuration_rows(model: Configuration, t: None, plan: Plan) -> tuple[str, list[PendingRow]]:
    """The nodes that were simulated, in words, and the rows of the components."""
    degrees = Discrete(*model.degrees.atoms)
    n = enough_nodes(lambda size: degrees.sample(size, plan.seed), plan)
    return f"on {n:,} nodes", component_rows(model, Configuration(degrees, model.sizes, n), t, plan, depth=3)


def least_solution(equations: list[sp.Eq]) -> float:
    """For u, by iteration from 0. With attractiveness, 1 - S takes its place."""
    step = sp.lambdify([equation.lhs for equation in equations], [equation.rhs for equation in equations], "math")
    values = [0.0] * len(equations)
    for _ in range(1000):
        values = [min(value, 1) for value in step(*values)]
    return 1 - values[-1] if equations[-1].lhs.name == "S" else values[0]
