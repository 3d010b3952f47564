"""The check of the whole package."""

from collections.abc import Iterator
from dataclasses import replace

from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed
from hypertempo.sim.repeated_runs import Plan
from hypertempo.verification.checks import PendingRow
from hypertempo.verification.general_link_suite import general_link_suite
from hypertempo.verification.hypergraph_suite import hypergraph_suite
from hypertempo.verification.link_suite import link_suite
from hypertempo.verification.models import checked_plan
from hypertempo.verification.report import TOLERANCE, Report
from hypertempo.verification.spreading_suite import spreading_suite


def verify_all(*, thorough: bool = False, seed: Seed = 0, effort: float = 1, tolerance: float = TOLERANCE) -> Report:
    """Check every public formula against simulation.

    Parameters
    ----------
    thorough : bool
        Check each over a wide grid of models, and not just once.
    seed, effort, tolerance
        As for `verify`.

    Returns
    -------
    Report
    """
    plan, rows = checked_plan(seed, effort, tolerance), []
    with progress("verifying", None) as bar:
        for name, pending in measured_rows(thorough, plan):
            row = pending()
            rows.append(replace(row, quantity=f"{name}: {row.quantity}"))
            bar.update()
    return Report(f"Every formula against simulation, seed {plan.seed}", tuple(rows), tolerance=plan.tolerance)


def measured_rows(thorough: bool, plan: Plan) -> Iterator[tuple[str, PendingRow]]:
    """Every row with the name of its model, measured but not yet predicted."""
    plan = replace(plan, rows=1000 if thorough else 150, effort=4 * plan.effort)
    for family, suite in enumerate((link_suite, hypergraph_suite, general_link_suite, spreading_suite)):
        for number, (name, measure) in enumerate(suite(thorough)):
            for pending in measure(plan.part(family, number)):
                yield name, pending
