"""The statistics of a run of any length, in constant memory."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.network import Network, check_simplex_or_order, checked_order, no_simplices, simplex_labels
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin, Window, whole_steps
from hypertempo.core.seeds import Seed, fix_seed
from hypertempo.measure.totals import Totals
from hypertempo.sim.link_runs import begin_run
from hypertempo.sim.starts import Start

PIECE_INTERVALS = 500_000

Labels = Iterable[Hashable]


@dataclass(frozen=True, repr=False)
class Statistics:
    """What `statistics` kept of a run. Each method answers as its namesake in `measure` does."""

    origin: Origin
    orders: tuple[int, ...]
    _totals: dict[object, Totals]

    def activity(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        return self._of(simplex, order).activity().estimate

    def duration(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        return self._of(simplex, order).duration().estimate

    def deactivation_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        return self._of(simplex, order).deactivation_rate().estimate

    def formation_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        return self._of(simplex, order).formation_rate().estimate

    def dissolution_rate(self, simplex: Labels | None = None, *, order: int | None = None) -> Estimate:
        return self._of(simplex, order).dissolution_rate().estimate

    def table(self) -> list[list[str]]:
        """The header and the rows as text."""
        rows = [[str(k), self.activity(order=k).rounded(), self.duration(order=k).rounded()] for k in self.orders]
        return [["order", "activity", "duration"], *rows]

    def _of(self, simplex: Labels | None, order: int | None) -> Totals:
        check_simplex_or_order(simplex, order)
        key = order if simplex is None else frozenset(simplex_labels(simplex))
        if key not in self._totals:
            raise HypertempoError("That was not tallied during the run. Name it in orders= or simplices=.")
        return self._totals[key]

    def __repr__(self) -> str:
        return "\n".join(f"order {k}: activity {a}, duration {d}" for k, a, d in self.table()[1:]) or "<Statistics>"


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
) -> Statistics:
    """Run a link model as `simulate` does, and keep only its statistics.

    Parameters
    ----------
    orders : int or iterable of int, optional
        The orders to tally. By default, those of 1, 2 and 3 that the network has.
    simplices : sequence of tuples
        Single simplices to tally too.

    The other parameters are those of `simulate`, and the same seed gives the same run.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> round(sim.statistics(model, 1e7, seed=0).duration(order=2).value)
    40
    """
    if not isinstance(model, LinkProcess):
        raise HypertempoError("sim.statistics runs Pithon and LinkModel. For a long run of Hoad, use sim.stream.")
    t_max, seed, network = positive_number("t_max", t_max), fix_seed(seed), model.network
    if resolution is not None:
        t_max = resolution * whole_steps((0.0, t_max), resolution)
    orders = tuple(usual_orders(network, orders))
    totals: dict[object, Totals] = {k: Totals(network, (0.0, t_max), order=k, resolution=resolution) for k in orders}
    for simplex in map(simplex_labels, simplices):
        totals[frozenset(simplex)] = Totals(network, (0.0, t_max), simplex, resolution=resolution)

    run, how = begin_run(model, t_max, seed, method, start, burn_in, stored=False)
    wanted = max(PIECE_INTERVALS, 2 * network.n_links)  # each piece also costs a pass over the links
    length = min(wanted / run.intervals_rate if run.intervals_rate else t_max, t_max / 8)
    with progress("simulating", t_max) as bar:
        while run.now < t_max:
            until = run.now + length
            if resolution is not None:
                until = resolution * float(np.ceil(until / resolution))
            piece = run.record(min(until, t_max), bar.update)
            length *= min(wanted / max(len(piece), 1), 4)
            if resolution is not None:  # the piece's own edges, so that rounding leaves no gap between pieces
                piece = _snapped(piece.windowed(resolution), piece.window)
            for tally in totals.values():
                tally.add(piece)
    return Statistics(Origin(model, seed, how), orders, totals)


def usual_orders(network: Network, given: int | Iterable[int] | None = None) -> list[int]:
    """Those of the orders 1, 2 and 3 that the network has, or else the `given` ones, which it must have."""
    if given is None:
        return [k for k in (1, 2, 3) if network.count_simplices(k)]
    orders = list(map(checked_order, given if isinstance(given, Iterable) else [given]))
    if lacking := [k for k in orders if not network.count_simplices(k)]:
        raise no_simplices(lacking[0])
    return orders


def _snapped(piece: Contacts, window: Window) -> Contacts:
    return replace(piece, end=np.where(piece.end >= piece.window[1], window[1], piece.end), window=window)
