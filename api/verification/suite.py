"""The check of the whole package."""

from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.verification.hoad_suite import hoad_rows
from hypertempo.verification.pithon_suite import pithon_rows
from hypertempo.verification.report import Report


def verify_all(*, thorough: bool = False, seed: Seed = 0, tolerance: float = 0.05) -> Report:
    """Check every public formula against simulation: once each, or over a wide grid if `thorough`."""
    seed, rows = fix_seed(seed), []
    with progress("verifying", None) as bar:
        for family in (pithon_rows, hoad_rows):
            for row in family(thorough=thorough, seed=seed):
                rows.append(row)
                bar.update()
    return Report(f"Every formula against simulation, seed {seed}", tuple(rows), tolerance=tolerance)
