"""What every method is asked, and what it answers."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.link_models import require_link_model
from hypertempo.core.network import Network
from hypertempo.core.parameters import require_numbers

ROUNDING = 4 * float(np.finfo(float).eps)


class Request(NamedTuple):
    """Which numbers are wanted.

    `simplices` holds rows of node numbers. They are `pooled` into one answer, or answered one by one.
    `endings` asks for the deactivation rate as well as the activity.
    """

    simplices: IntArray
    pooled: bool
    endings: bool
    resolution: float | None
    rtol: float
    seed: int

    @property
    def n_links(self) -> int:
        """The number of links in one simplex."""
        return self.simplices.shape[1] * (self.simplices.shape[1] - 1) // 2


class Answer(NamedTuple):
    """Arrays with a row for each parameter point and a column for each simplex, or one column if pooled."""

    activity: FloatArray
    activity_error: FloatArray
    rate: FloatArray
    rate_error: FloatArray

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


def components(network: Network, simplices: IntArray) -> Iterator[tuple[IntArray, IntArray, IntArray]]:
    """For each component that holds simplices: their rows, its links, and their links' places among those."""
    component, links = network.link_component, network.links_of(simplices)
    members = _grouped(component)
    for number, rows in _grouped(component[links[:, 0]]).items():
        yield rows, members[number], np.searchsorted(members[number], links[rows])


def _grouped(keys: IntArray) -> dict[int, IntArray]:
    """The positions of each key, in order."""
    by_key = np.argsort(keys, kind="stable")
    distinct, first = np.unique(keys[by_key], return_index=True)
    return dict(zip(distinct.tolist(), np.split(by_key, first[1:]), strict=True))
