"""The statistics of a run of any length, in constant memory."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.models import require_model
from hypertempo.core.network import Network, checked_order, no_simplices
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin, Window, whole_steps
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.core.selection import Labels, Selection
from hypertempo.core.tables import Table
from hypertempo.measure.totals import Totals
from hypertempo.sim.link_runs import begin_run, fastest_intervals_rate
from hypertempo.sim.starts import Start

PIECE_INTERVALS = 500_000


@dataclass(frozen=True, repr=False)
class Statistics(Table):
    """What `statistics` kept of a run. Each method answers as its namesake in `measure` does.

    Attributes
    ----------
    origin : Origin
        The model, seed and method.
    orders : tuple of int
        The orders that were tallied. The table has a row for each.
    flips : int
        How many flips the run made after its burn-in.
    """

    origin: Origin
    orders: tuple[int, ...]
    flips: int
    _totals: dict[object, Totals]

    def activity(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.activity`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).activity().estimate

    def duration(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.duration`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).duration().estimate

    def deactivation_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.deactivation_rate`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).deactivation_rate().estimate

    def mean_gap(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.mean_gap`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).mean_gap().estimate

    def formation_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.formation_rate`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).formation_rate().estimate

    def dissolution_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        """As `measure.dissolution_rate`, for a `simplex` or an `order` that was tallied."""
        return self._of(simplex, order).dissolution_rate().estimate

    def columns(self) -> dict[str, Sequence[Any]]:
        return {
            "order": list(self.orders),
            "activity": [self.activity(order=k) for k in self.orders],
            "duration": [self.duration(order=k) for k in self.orders],
        }

    def caption(self) -> str:
        return f"{self.origin.model}, seed {self.origin.seed}"

    def _of(self, simplex: Labels | None, order: int | None) -> Totals:
        key = _key(Selection.of(simplex, order))
        if key not in self._totals:
            raise HypertempoError("That was not tallied during the run. Name it in orders= or simplices=.")
        return self._totals[key]


def _key(selection: Selection) -> object:
    return selection.order if selection.labels is None else frozenset(selection.labels)


def statistics(
    model: LinkProcess,
    t_max: float,
    *,
    orders: int | Iterable[int] | None = None,
    simplices: Sequence[Labels] = (),
    seed: Seed = None,
    method: str = "auto",
    start: Start | None = None,
    burn_in: float | None = None,
    resolution: float | None = None,
    most_flips: float | None = None,
) -> Statistics:
    """Run a link model as `simulate` does, and keep only its statistics.

    Parameters
    ----------
    model : Pithon or LinkModel
        With a number for every parameter.
    t_max : float
        The length of the run. Memory does not grow with it.
    orders : int or iterable of int, optional
        The orders to tally. By default, those of 1, 2 and 3 that the network has.
    simplices : sequence of tuples
        Single simplices to tally too.
    seed, method, start, burn_in, resolution
        As for `simulate`. The same seed gives the same run.
    most_flips : float, optional
        Give up with a `LimitError` once the run has made more flips than this.

    Returns
    -------
    Statistics
        With `activity`, `duration` and the rates of what was tallied.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> round(sim.statistics(model, 1e7, seed=0).duration(order=2).value)
    40
    """
    require_model(model, "flips", remedy="For a long run of Hoad, use sim.stream.")
    t_max, seed, network = positive_number("t_max", t_max), fix_seed(seed), model.network
    most_flips = math.inf if most_flips is None else positive_number("most_flips", most_flips)
    if resolution is not None:
        t_max = resolution * whole_steps((0.0, t_max), resolution)
    orders = tuple(usual_orders(network, orders))
    selections = [*map(Selection, orders), *(Selection.of(simplex, None) for simplex in simplices)]
    totals = {_key(each): Totals(network, (0.0, t_max), **each.arguments, resolution=resolution) for each in selections}

    run, how = begin_run(model, t_max, seed, method, start, burn_in, stored=False)
    wanted = max(PIECE_INTERVALS, 2 * network.n_links)  # each piece also costs a pass over the links
    rate = fastest_intervals_rate(model) if model.voter_rule is None else run.intervals_rate
    length = min(wanted / rate if rate else t_max, t_max / 8)
    flips = 0
    with progress("simulating", t_max) as bar:
        while run.now < t_max:
            until = run.now + length
            if resolution is not None:
                until = resolution * float(np.ceil(until / resolution))
            piece = run.record(min(until, t_max), bar.update)
            flips += int(np.count_nonzero(piece.start > piece.window[0]) + np.count_nonzero(piece.end < run.now))
            check_size(flips, most_flips, "The number of flips", "Shorten the run, or raise most_flips.")
            length *= min(wanted / max(len(piece), 1), 4)
            if resolution is not None:  # the piece's own edges, so that rounding leaves no gap between pieces
                piece = _in_window(piece.windowed(resolution), piece.window)
            for tally in totals.values():
                tally.add(piece)
    return Statistics(Origin(model, seed, how), orders, flips, totals)


def usual_orders(network: Network, given: int | Iterable[int] | None = None) -> list[int]:
    """Those of the orders 1, 2 and 3 that the network has, or else the `given` ones, which it must have."""
    if given is None:
        return [k for k in (1, 2, 3) if network.count_simplices(k)]
    orders = list(map(checked_order, given if isinstance(given, Iterable) else [given]))
    if lacking := [k for k in orders if not network.count_simplices(k)]:
        raise no_simplices(lacking[0])
    return orders


def _in_window(piece: Contacts, window: Window) -> Contacts:
    return replace(piece, end=np.where(piece.end >= piece.window[1], window[1], piece.end), window=window)
