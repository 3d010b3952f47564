"""The degree formulas of a HOAD or hidden-variable model beside simulation."""

import math
from typing import Any

import numpy as np

from hypertempo import measure
from hypertempo.core.estimate import Estimate
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.kernels import components
from hypertempo.numerics.hoad.law_rules import atom_count
from hypertempo.sim.populations import Band
from hypertempo.sim.repeated_runs import Statistic
from hypertempo.verification.checks import Check, calls

FEW_TERMS = 64  # formulas that sum over more values, or reach a higher degree, are left to their numbers


def mean(values: Any) -> tuple[float, float]:
    return values.sum(), len(values)


def degree_checks(
    model: HypergraphModel, t: float | None, band: Band, biases: tuple[float, float], label: str = "", b: Any = None
) -> list[Check]:
    """For a model of one order. `biases` allow for finite size in the first and second moment of the degrees.

    `b` is the band's mean attractiveness, if any. It stands for the band only in what is linear in b.
    """
    low, middle, high = (max(1, round(band.typical + shift * math.sqrt(band.typical))) for shift in (-1, 0, 1))
    own = max(1, round(band.degree))
    z = round(1 - 1 / (band.degree + 2), 3 + int(math.log10(band.degree + 1)))
    value = band.value if b is None else (band.value, b)
    node = f"h = {value}" if np.ndim(band.low) else f"{model.variable} = {band.value:.3g}"
    atoms = atom_count(model.law_of())
    static = model.hidden_variables() if model.dynamics == "static" else None
    polynomial = static is None or static.kernel.is_polynomial(*components(*static.variables))
    few = atoms ** (1 if polynomial else model.only_order() + 1) <= FEW_TERMS / 4 and high <= FEW_TERMS
    moments, counts = polynomial or few, (polynomial or few) and own <= FEW_TERMS

    def check(quantity: str, statistic: Any, name: str, *given: Any, short: bool, power: int = 1, **how: Any) -> Check:
        routes = calls(name if short else f"numerics.{name}", model, *given, t=t, **how)
        return Check(f"{quantity}{label}", routes, Statistic(statistic, bias=biases[power - 1]))

    def exponential(logarithm: Estimate) -> Estimate:
        share = math.exp(logarithm.value)
        return Estimate(share, share * math.expm1(logarithm.error), logarithm.method)

    # fmt: off
    of_a_node = [
        check(f"degree at {node}", lambda run: mean(run.of_band), "expected_degree", value, short=moments),
        check(f"g({own} | {node})", lambda run: mean(run.of_band == own), "propagator", value, k=own, short=counts),
        check(f"<{z}^k> at {node}", lambda run: mean(z**run.of_band), "propagator_generating_function", value, z=z,
              short=counts and model.dynamics == "firing"),
        check(f"k_nn at {node}", lambda run: run.neighbour_degree(run.in_band, less=1), "hidden_neighbour_degree",
              value, short=moments, power=2),
    ]
    checks = [
        *(of_a_node if value is not None else ()),
        check(f"P({middle})", lambda run: mean(run.own == middle), "degree_distribution", k=middle, short=few),
        check(f"P({high}), from its logarithm", lambda run: mean(run.own == high), "log_degree_distribution", k=high,
              then=exponential, short=False),
        check("<k^2>", lambda run: mean(run.own**2), "degree_moment", 2, short=moments, power=2),
        check(f"k_nn({low})", lambda run: run.neighbour_degree(run.own == low), "neighbour_degree", k=low, short=few,
              power=2),
    ]
    # fmt: on
    return [each for each in checks if b is None or "propagator" not in each.routes[0].function]


def total_checks(model: Any, t: float | None, k: int, layer: str = "numerics.") -> list[Check]:
    """Of all orders together, measured on whole records. With no `layer`, the formulas are checked too."""
    neighbours = calls(f"{layer}distinct_neighbours", model, t=t)
    share = calls(f"{layer}degree_distribution", model, k=k, t=t)
    moment = calls(f"{layer}degree_moment", model, 2, t=t)
    return [
        Check("distinct neighbours", neighbours, lambda run: measure.distinct_neighbours(run).value),
        Check(f"P({k}) of all orders", share, lambda run: mean(measure.degrees(run) == k)),
        Check("<k^2> of all orders", moment, lambda run: mean(measure.degrees(run) ** 2)),
    ]
