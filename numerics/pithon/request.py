"""What every method is asked, and what it answers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.link_models import require_link_model
from hypertempo.core.network import Network
from hypertempo.core.parameters import require_numbers

ROUNDING = 4 * float(np.finfo(float).eps)
MIN_POPULATIONS = 32  # the independent samples behind a standard error


class Request(NamedTuple):
    """Which numbers are wanted.

    Attributes
    ----------
    simplices, pattern : arrays
        Rows of node numbers, and the two columns that each link of a set joins.
    pooled : bool
        One answer for all rows, or one for each.
    flow : {None, "endings", "beginnings", "survivors"}
        What is counted for each unit of time. Survivors are the beginnings that last for `span`.
    times : array or None
        None asks for the mean over time.
    n_lagged : int
        So many links at the end of a set are looked at `span` after the others.
    rtol_of_flow : bool
        Whether `rtol` is meant for the flow itself, and not for its ratio to the activity.
    """

    simplices: IntArray
    pattern: IntArray
    pooled: bool
    resolution: float | None
    rtol: float
    seed: int
    times: FloatArray | None = None
    flow: str | None = None
    span: float = 0.0
    n_lagged: int = 0
    rtol_of_flow: bool = False

    @property
    def n_links(self) -> int:
        """The number of links in one set."""
        return len(self.pattern)

    @property
    def endings(self) -> bool:
        return self.flow == "endings"

    @property
    def largest_set(self) -> int:
        """The most links in a moment that the answer needs."""
        return self.n_links + (self.flow is not None)

    @property
    def delays(self) -> list[float]:
        """The later moments that an answer depends on, counted from its own."""
        if self.resolution and self.endings:
            return [self.resolution, 2 * self.resolution]
        delay = self.resolution or self.span
        return [delay] if delay else []

    def links(self, network: Network) -> IntArray:
        """The link numbers of each set."""
        return network.find_links(*(self.simplices[:, column] for column in self.pattern.T))


class Answer(NamedTuple):
    """Arrays with a row for each point or time, and a column for each simplex, or one column if pooled.

    The flow is ``activity * rate``. For survivors, `activity` holds all beginnings. For beginnings, only the product
    has a meaning.
    """

    activity: FloatArray
    activity_error: FloatArray
    rate: FloatArray
    rate_error: FloatArray

    @classmethod
    def of_flow(cls, activity: FloatArray, error: FloatArray, flow: FloatArray, flow_error: FloatArray) -> "Answer":
        with np.errstate(invalid="ignore", divide="ignore"):
            rate = flow / activity
            return cls(activity, error, rate, (flow_error + rate * error) / activity)

    def pooled(self, counts: FloatArray) -> "Answer":
        """The mean over columns that stand for `counts` simplices each. Errors add, as bounds do."""
        share = counts / counts.sum()
        activity = self.activity @ share
        with np.errstate(invalid="ignore", divide="ignore"):
            rates = np.nan_to_num(self.rate)  # a simplex that is never active has no rate and no weight
            rate = (self.activity * rates) @ share / activity
            drift = self.activity_error * np.abs(rates - rate[:, None])
            rate_error = (self.activity * np.nan_to_num(self.rate_error) + drift) @ share / activity
        return Answer(*(x[:, None] for x in (activity, self.activity_error @ share, rate, rate_error)))


def check_model(model: Any) -> None:
    """Refuse anything but a model of links with a number for each parameter."""
    require_link_model(model)
    require_numbers(model.unset)


def components(network: Network, request: Request) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """For each component that holds sets: their rows, its links, and their links' places among those."""
    links = request.links(network)
    component = _joined_components(network, links)
    members = _grouped(component)
    for number, rows in _grouped(component[links[:, 0]]).items():
        yield rows, members[number], np.searchsorted(members[number], links[rows])


def component_sizes(network: Network, request: Request) -> tuple[IntArray, IntArray]:
    """The number of links, and of sets, in each of `components`. A complete graph is not listed for this."""
    if network.is_complete:
        return np.array([network.n_links], object), np.array([len(request.simplices)])
    if len(request.simplices) > 1:  # only a single set can span components, so the first links are enough
        request = request._replace(pattern=request.pattern[:1])
    links = request.links(network)
    component = _joined_components(network, links)
    sets = np.bincount(component[links[:, 0]])
    return np.bincount(component)[np.flatnonzero(sets)], sets[sets > 0]


def spans_components(network: Network, request: Request) -> bool:
    if network.is_complete or len(request.simplices) > 1:
        return False
    return len(set(network.component[request.simplices[0]])) > 1


def _joined_components(network: Network, links: IntArray) -> IntArray:
    """Each link's component. Those that the first set of `links` spans count as one."""
    component = network.link_component
    spanned = component[links[0]]
    return np.where(np.isin(component, spanned), spanned[0], component)


def _grouped(keys: IntArray) -> dict[int, IntArray]:
    """The positions of each key, in order."""
    by_key = np.argsort(keys, kind="stable")
    distinct, first = np.unique(keys[by_key], return_index=True)
    return dict(zip(distinct.tolist(), np.split(by_key, first[1:]), strict=True))
