"""One run of any model."""

from dataclasses import replace
from typing import Any

from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.sim.flips import check_record_size
from hypertempo.sim.link_runs import begin_run, intervals_rate
from hypertempo.sim.starts import Start


def simulate(
    model: Any,
    t_max: float | None = None,
    *,
    seed: Seed = None,
    method: str = "auto",
    start: Start | None = None,
    burn_in: float | None = None,
    resolution: float | None = None,
) -> Any:
    """Simulate a model exactly, event by event, from time 0 to `t_max`."""
    seed = fix_seed(seed)
    if isinstance(model, LinkProcess):
        t_max = positive_number("t_max", t_max)
        check_record_size(intervals_rate(model) * t_max)
        run, how = begin_run(model, t_max, seed, method, start, burn_in)
        with progress("simulating", t_max) as bar:
            record = replace(run.record(t_max, bar.update), origin=Origin(model, seed, how))
        return record if resolution is None else record.windowed(resolution)
    from hypertempo.core.hoad import Hoad

    if isinstance(model, Hoad):
        from hypertempo.sim.hoad import simulate_hoad

        return simulate_hoad(model, t_max, seed)
    from hypertempo.sim.hidden import sample_hidden

    return sample_hidden(model, seed)
