"""How much of the time simplices are active, for how long at a stretch, and how often they change."""

from hypertempo.core.estimate import Estimate
from hypertempo.core.selection import Labels
from hypertempo.measure.selection import Record
from hypertempo.measure.totals import Totals


def activity(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """The share of the observation during which all links of a simplex are active.

    Parameters
    ----------
    record : Contacts or Groups
        A group counts as a clique for one time step.
    simplex : tuple of node labels, optional
    order : int, optional
        In place of `simplex`: the mean over all cliques of ``order + 1`` nodes in the underlying
        network, maximal or not, and also those that are never active.

    Returns
    -------
    Estimate
        The error allows for correlation in time and between simplices. It is infinite where the record holds
        too few independent bursts to bound it, and `method` then says so. `events` counts the interactions seen.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> run = sim.simulate(model, t_max=1e7, seed=0)
    >>> print(f"{measure.activity(run, order=2):.2f}")
    0.10
    """
    return Totals.of(record, simplex, order=order).activity().estimate


def duration(
    record: Record, simplex: Labels | None = None, *, order: int | None = None, count_unfinished: bool = False
) -> Estimate:
    """The mean length of an interaction: total active time over the number of interactions that end.

    An interaction that the end of the observation cuts off adds its time but is not counted, so a short
    record does not shorten the mean. If none ends, the value is NaN and `method` says why.

    Parameters
    ----------
    record, simplex, order
        As in `activity`. An order pools the interactions of all its simplices.
    count_unfinished : bool
        Count every interaction as if it were whole, which is Eq. 6 of the PITHON paper to the letter.

    Returns
    -------
    Estimate
        `events` counts the interactions in the denominator.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> run = sim.simulate(model, t_max=1e7, seed=0)
    >>> round(measure.duration(run, (0, 1, 2)).value, -1)
    40.0
    """
    return Totals.of(record, simplex, order=order).duration(count_unfinished=count_unfinished).estimate


def deactivation_rate(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """The rate at which an active simplex stops being active: the reciprocal of `duration`.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.

    Returns
    -------
    Estimate
        It is 0 where no interaction ends, and NaN where nothing is ever active.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{measure.deactivation_rate(sim.simulate(model, t_max=1e7, seed=0), order=2):.3f}")
    0.025
    """
    return Totals.of(record, simplex, order=order).deactivation_rate().estimate


def mean_gap(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """The mean wait for the next interaction: total inactive time over the number of interactions that begin.

    The gaps that the observation cuts off add their time, and so do simplices that are never active. The
    ``mean_gap`` columns of `summary` and `per_simplex` hold only the gaps that were seen whole, which are shorter.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> run = sim.simulate(ht.Pithon(nx.path_graph(2), alpha=0.2, tau=1, sigma=0), t_max=1e6, seed=0)
    >>> print(f"{measure.mean_gap(run, (0, 1)):.1f}")
    4.0
    """
    return Totals.of(record, simplex, order=order).mean_gap().estimate


def formation_rate(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """How many interactions of a simplex begin in a unit of time. For an order, the mean over its simplices.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{measure.formation_rate(sim.simulate(model, t_max=1e7, seed=0), order=2):.4f}")
    0.0026
    """
    return Totals.of(record, simplex, order=order).formation_rate().estimate


def dissolution_rate(record: Record, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
    """How many interactions of a simplex end in a unit of time. For an order, the mean over its simplices.

    Parameters
    ----------
    record, simplex, order
        As in `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{measure.dissolution_rate(sim.simulate(model, t_max=1e7, seed=0), order=2):.4f}")
    0.0026
    """
    return Totals.of(record, simplex, order=order).dissolution_rate().estimate
