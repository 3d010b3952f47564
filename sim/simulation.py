"""One run of any model."""

from dataclasses import replace
from typing import Any, overload

from hypertempo.core.checks import positive_number
from hypertempo.core.configuration import Configuration
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.models import require_model
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin, whole_steps
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.sim.configuration import sample_configuration
from hypertempo.sim.hidden import sample_hidden
from hypertempo.sim.hoad import simulate_hoad
from hypertempo.sim.link_runs import begin_run
from hypertempo.sim.starts import Start


@overload
def simulate(
    model: LinkProcess,
    t_max: float,
    *,
    seed: Seed = None,
    method: str = "auto",
    start: Start | None = None,
    burn_in: float | None = None,
    resolution: float | None = None,
) -> Contacts: ...
@overload
def simulate(
    model: Hoad | HiddenVariables | Configuration, t_max: float | None = None, *, seed: Seed = None
) -> Groups: ...
def simulate(
    model: Any,
    t_max: float | None = None,
    *,
    seed: Seed = None,
    method: str = "auto",
    start: Start | None = None,
    burn_in: float | None = None,
    resolution: float | None = None,
) -> Contacts | Groups:
    """Simulate a model exactly, event by event, from time 0 to `t_max`.

    Parameters
    ----------
    model : Pithon, LinkModel, Hoad, HiddenVariables or Configuration
        With a number for every parameter. The last two are static and take no `t_max`.
    t_max : float
        The length of the run: on HOAD's discrete clock, a whole number of steps.
    seed : int, optional
        The same seed gives the same record. Without one, ``record.origin.seed`` tells which was drawn.
    method : {"auto", "voter", "active", "gillespie"}
        For link models. All are exact, and "auto" takes the fastest: plain voter updates where activity is
        common, events driven from the active links where it is rare, and the PITHON paper's Algorithm 1
        for sigma near 1 on a small graph and for a `LinkModel`.
    start : {"stationary", "independent"} or bits, optional
        A linear `Pithon` starts from an exact draw of its stationary or periodic law. "independent" is the paper's
        start, with each link on with probability alpha. Any other model starts so and burns in.
    burn_in : float, optional
        Time to run, unrecorded, before time 0.
    resolution : float, optional
        Cut the run into windows of this width, as `Contacts.windowed` does.

    Returns
    -------
    Contacts or Groups
        Link intervals for a link model, and hyperlinks for the others. A record that would not fit in
        memory is refused; `statistics` and `stream` store none.

    References
    ----------
    The manual, Simulation. For HOAD, Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024).

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> run = sim.simulate(model, t_max=1e7, seed=0)
    >>> round(measure.activity(run, order=2).value, 2)
    0.1
    """
    seed = fix_seed(seed)
    require_model(model, remedy="Build one, as in ht.Pithon(graph, ...).")
    if model.dynamics == "flips":
        t_max = positive_number("t_max", t_max)
        if resolution is not None:
            whole_steps((0.0, t_max), resolution)
        run, how = begin_run(model, t_max, seed, method, start, burn_in, stored=True)
        with progress("simulating", t_max) as bar:
            record = replace(run.record(t_max, bar.update), origin=Origin(model, seed, how))
        return record if resolution is None else record.windowed(resolution)
    if method != "auto" or any(option is not None for option in (start, burn_in, resolution)):
        raise HypertempoError("method, start, burn_in and resolution apply to link models only. Leave them out.")
    if model.dynamics == "firing":
        return simulate_hoad(model, positive_number("t_max", t_max), seed)
    if t_max is not None:
        raise HypertempoError("This model is static. Leave t_max out.")
    if model.dynamics == "matching":
        return sample_configuration(model, seed)
    return sample_hidden(model, seed)
