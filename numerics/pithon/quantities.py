"""The quantities of link models, as numbers with errors."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hypertempo.core.checks import is_finite, one_of
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.selection import Labels, LinkSet, Selection, Wedges
from hypertempo.numerics.pithon.questions import FLOWS, Options, Question

if TYPE_CHECKING:
    from collections.abc import Iterable

    import polars as pl


def activity(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """The probability that all links of a simplex are active. Exact, to within the error given.

    Parameters
    ----------
    model : Pithon or LinkModel
    simplex : tuple of node labels, optional
    order : int, optional
        In place of `simplex`: the mean over all cliques of ``order + 1`` nodes.
    t : float or array, optional
        The time, under a rhythm or presence. By default, the mean over a period; presence has none.
    resolution : float, optional
        As seen through a window of this width from `t` on, in which a link counts if it is active at any moment.
    alpha, sigma : array, optional
        Values for all links in place of the model's own. They broadcast with `t`, and the result has that shape.
    rtol : float
        The relative standard error at which walks and simulations stop, by default 0.01. An exact method gives
        about 1e-11.
    digits : int, optional
        Evaluate the exact solution to this many digits, as a ``sympy.Float``. For small or symmetric graphs.
    method : {"auto", "moments", "states", "walks", "simulation"}
        The moment equations and the chain over all states are exact. "auto" takes one of them if it needs
        only a few seconds, or less time than walks would. It simulates only where no other method reaches.
        The choice depends on the request alone.
    seed : int
        For walks and simulations. The result does not depend on the number of cores.

    Returns
    -------
    Estimate
        `error` is a standard error for walks and simulations, and a bound for the other methods.

    References
    ----------
    The PITHON paper, Eq. 3. The manual, Numbers for link models: methods.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.activity(model, (0, 1, 2)):.10f}")
    0.1040000000
    >>> numerics.activity(model, order=2, sigma=[0, 0.5, 0.9]).value.round(4)
    array([0.027 , 0.104 , 0.2435])
    """
    return Options(**options).estimate(model, Question.of("activity", simplex, order))


def deactivation_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """The rate at which an active simplex loses a link: the reciprocal of `duration`.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.deactivation_rate(model, order=2):.6f}")
    0.025000
    """
    return Options(**options).estimate(model, Question.of("deactivation_rate", simplex, order))


def duration(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """The mean length of an interaction: `activity` over `dissolution_rate`, both as means over time.

    An order pools the interactions of all its simplices, as `measure.duration` does. Through windows, an
    interaction is a run of consecutive active windows. A simplex that is never active has the duration NaN, and one
    that stays active has infinity.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`, except `t`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.duration(model, order=1):.6f}")
    72.000000
    """
    return Options(**options).estimate(model, Question.of("duration", simplex, order))


def dissolution_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """How many interactions of a simplex end in a unit of time, apart from those that a node ends by leaving.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.dissolution_rate(model, order=2):.6f}")
    0.002600
    """
    return Options(**options).estimate(model, Question.of("dissolution_rate", simplex, order))


def formation_rate(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """How many interactions of a simplex begin in a unit of time: `dissolution_rate` plus the rise of `activity`.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.formation_rate(model, order=2):.6f}")
    0.002600
    """
    return Options(**options).estimate(model, Question.of("formation_rate", simplex, order))


def mean_gap(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """The mean time from one interaction of a simplex to the next: ``(1 - activity) / dissolution_rate``.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`, except `t`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.mean_gap(model, order=1):.6f}")
    168.000000
    """
    return Options(**options).estimate(model, Question.of("mean_gap", simplex, order))


def active_links(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, **options: Any
) -> Estimate:
    """The probability that exactly j of a simplex's links are active, for j from 0 to all of them.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`, except `resolution`.

    Returns
    -------
    Estimate
        The last axis is j.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> numerics.active_links(model, order=2).value.round(3)
    array([0.476, 0.252, 0.168, 0.104])
    """
    return Options(**options).estimate(model, Question.of("active_links", simplex, order))


def duration_survival(
    model: LinkProcess, simplex: Labels | None = None, *, order: int | None = None, time: float, **options: Any
) -> Estimate:
    """The probability that an interaction lasts longer than `time`. With `t`, one that begins then.

    Parameters
    ----------
    model, simplex, order, **options
        As for `activity`, except `resolution`. The method is "states" or "simulation".
    time : float

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.duration_survival(model, order=2, time=40):.6f}")
    0.367879
    """
    selection, time = Selection.of(simplex, order), _length("time", time)
    question = Question("duration_survival", selection, {**selection.arguments, "time": time}, span=time)
    return Options(**options).estimate(model, question)


def moment(model: LinkProcess, links: Iterable[Labels], **options: Any) -> Estimate:
    """The probability that all of `links` are active.

    Parameters
    ----------
    model, **options
        As for `activity`.
    links : sequence of pairs of nodes
        They need not touch, or lie in one component.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.moment(model, [(0, 1), (1, 2)]):.6f}")
    0.160000
    """
    selection = LinkSet.of_links(links)
    pairs = [(selection.labels[u], selection.labels[v]) for u, v in selection.pairs]
    return Options(**options).estimate(model, Question("moment", selection, {"links": pairs}))


def wedge_activity(model: LinkProcess, **options: Any) -> Estimate:
    """The probability that two adjacent links are both active, as a mean over all such pairs.

    Parameters
    ----------
    model, **options
        As for `activity`.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> print(f"{numerics.wedge_activity(ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)):.6f}")
    0.160000
    """
    return Options(**options).estimate(model, Question("wedge_activity", Wedges(), {}))


def covariance(model: LinkProcess, link: Labels, other: Labels, *, lag: float = 0, **options: Any) -> Estimate:
    """The covariance of the state of `link` at `t` with that of `other` a time `lag` later. Both may be simplices.

    Without `t` it is taken over all times, as `measure.covariance` takes it, so a rhythm adds to it.

    Parameters
    ----------
    model, **options
        As for `activity`, except `resolution`. Near 0, `rtol` is met only relative to the activities.
    link, other : tuples of node labels
    lag : float

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.covariance(model, (0, 1), (1, 2)):.6f}")
    0.070000
    """
    first, second, lag = Selection.of(link, None), Selection.of(other, None), _length("lag", lag)
    question = Question("covariance", first, {"lag": lag}, second, lag)
    return Options(**options).estimate(model, question)


def windowed_activity(model: LinkProcess, link: Labels | None = None, *, resolution: float, **options: Any) -> Estimate:
    """The probability that a link is active at some time in a window. By default, the mean over all links.

    Parameters
    ----------
    model, resolution, **options
        As for `activity`.
    link : pair of nodes, optional

    Returns
    -------
    Estimate

    Examples
    --------
    >>> model = ht.Pithon(nx.path_graph(2), alpha=0.5, tau=1, sigma=0)
    >>> print(f"{numerics.windowed_activity(model, resolution=1):.6f}")  # 1 - exp(-1) / 2
    0.816060
    """
    selection = Selection(order=1) if link is None else Selection.of_link(link)
    return activity(model, **selection.arguments, resolution=resolution, **options)


def per_simplex(model: LinkProcess, quantity: str = "activity", *, order: int, **options: Any) -> pl.DataFrame:
    """A quantity of every simplex of an order, one to a row.

    Parameters
    ----------
    model, order, **options
        As for `activity`, with one number for `t`. `rtol` holds for each row.
    quantity : {"activity", "deactivation_rate", "duration", "dissolution_rate", "formation_rate", "mean_gap"}

    Returns
    -------
    polars.DataFrame
        Columns ``node_0`` to ``node_k``, the quantity, its error (such as ``activity_error``), and ``method``.

    Examples
    --------
    >>> model = ht.Pithon(nx.lollipop_graph(3, 1), alpha=0.3, tau=60, sigma=0.5)
    >>> numerics.per_simplex(model, "duration", order=1)["duration"].round(1).to_list()
    [69.6, 69.3, 69.3, 69.6]
    """
    import polars as pl

    from hypertempo.measure.listing import node_columns

    quantity = one_of("quantity", quantity, ("activity", "deactivation_rate", "duration", *FLOWS))
    if "digits" in options or any(np.iterable(options.get(name)) for name in ("t", "alpha", "sigma")):
        raise HypertempoError("per_simplex gives one float for each simplex, so it takes no digits= and no arrays.")
    question = replace(Question.of(quantity, None, order), pooled=False)
    found = Options(**options).estimate(model, question)
    simplices = question.selection.members(model.network)
    value, error = (np.resize(x, len(simplices)) for x in (found.value, found.error))
    columns = node_columns(model.network.nodes, simplices) | {quantity: value, f"{quantity}_error": error}
    return pl.DataFrame(columns).with_columns(method=pl.lit(found.method))


def _length(name: str, value: Any) -> float:
    if not (is_finite(value) and value >= 0):
        raise HypertempoError(f"{name} must be a finite number, 0 or more, not {value!r}.")
    return float(value)
