"""Whether a record holds enough independent bursts to bound the error of a measurement.

Where links copy each other, a few large bursts can carry a mean, and a record that met none of them looks
deceptively steady. So a finite error needs enough bursts, both in the links of each component and in the
events that the measurement counts. Bursts of sizes x count as (Σx)² / Σx², Kish's effective sample size.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.estimate import Estimate
from hypertempo.core.jit import kernel
from hypertempo.core.network import Network
from hypertempo.core.selection import Selection
from hypertempo.measure.batches import METHOD, TINY, batch_totals, variance_of_sum

LINK_BURSTS = 20
EVENT_BURSTS = 10
SMALL_COMPONENT = 1 / 64  # those with a smaller share of the links are pooled with others of like size


class Bursts:
    """The contacts of each part of the network in each batch of time, over a run that may come in pieces.

    A part is one component, or all the small components of like size.
    """

    def __init__(self, network: Network, edges: FloatArray) -> None:
        self._network, self._edges, self._span = network, edges, edges[-1] - edges[0]
        self._part = _parts(network)
        self._links = np.bincount(self._part, minlength=1)
        self._active, self._ended = np.zeros((2, len(self._links), len(edges) - 1))
        self._whole: Contacts | None = None

    @classmethod
    def of(cls, record: Contacts, edges: FloatArray) -> "Bursts":
        """The bursts of a whole spliced record."""
        bursts = cls(record.network, edges)
        bursts.add(record)
        return bursts

    def add(self, piece: Contacts) -> None:
        """Count the next piece."""
        for stale in ("_sampled", "_variances"):  # a run may be measured, and then go on
            vars(self).pop(stale, None)
        active, _, ended, _ = batch_totals(
            piece, piece.start, piece.end, self._edges, self._part_of(piece), len(self._links)
        )
        self._active += active
        self._ended += ended
        if piece.span >= self._span:
            self._whole = piece

    def checked(self, estimate: Estimate, selection: Selection, event_bursts: FloatArray | float) -> Estimate:
        """`estimate`, with an infinite error where the links or its `event_bursts` are too few to bound it."""
        if reason := self._why_unbounded(estimate, selection):
            unbounded = np.ones(np.shape(estimate.value), bool)
        else:
            unbounded = np.asarray(event_bursts) < EVENT_BURSTS
            reason = f"the events counted come in fewer than {EVENT_BURSTS} bursts"
        if not unbounded.any():
            return estimate
        error = np.where(unbounded, np.inf, estimate.error)
        if not unbounded.all():
            return replace(estimate, error=error, method=f"{METHOD}; an entry is unbounded where {reason}")
        return replace(estimate, error=error if error.ndim else np.inf, method=f"unbounded: {reason}")

    def _why_unbounded(self, estimate: Estimate, selection: Selection) -> str:
        """Why the links cannot bound the error of `estimate`, or nothing if they can."""
        too_few = f"holds fewer than {LINK_BURSTS} independent bursts"
        if not self._sampled.any():
            return f"the record {too_few}"
        if len(self._links) == 1:
            return ""
        if self._unsampled_parts_matter(estimate, selection):
            return f"a component of the network {too_few}"
        # The variances of independent parts add up, unless the noise of a fast one hides the drift of a slow one.
        together = self._variance(self._active.sum(axis=0), self._ended.sum(), self._links.sum())
        if selection.labels is None and self._variances.sum() > 2 * together:
            return "a component of the network changes too slowly for a record of this length"
        return ""

    def _unsampled_parts_matter(self, estimate: Estimate, selection: Selection) -> bool:
        """Whether the parts with too few bursts could move `estimate` by more than its error."""
        network, unsampled = self._network, ~self._sampled[self._part]
        if selection.labels is not None:
            return bool(unsampled[selection.links(network)].any())
        simplices = selection.number_in(Network(network.nodes, network.ends[unsampled]))
        if not simplices:
            return False
        share = max(simplices / selection.count(network), self._active[~self._sampled].sum() / self._active.sum())
        floor, ceiling = estimate.bounds
        size = np.minimum(estimate.value - floor, ceiling - estimate.value)
        return bool(np.any(share * size >= (1 - share) * estimate.error))

    @cached_property
    def _sampled(self) -> BoolArray:
        """Whether each part has had enough bursts, one after another or side by side."""
        changing = effective_bursts(self._ended, np.diff(self._edges), self._ended.sum(axis=1)) >= LINK_BURSTS
        # Independent bursts of sizes x give a total Σx with the variance Σx².
        active = self._active.sum(axis=1)
        rarer = np.minimum(active, self._links * self._span - active)
        sampled = changing & (rarer**2 >= LINK_BURSTS * self._variances)
        # Days and nights make real data look like a few long bursts, though it holds many separate meetings.
        if self._whole is not None and (changing & ~sampled).any():
            sampled |= changing & (self._clusters(self._whole) >= LINK_BURSTS)
        return sampled

    @cached_property
    def _variances(self) -> FloatArray:
        return np.array(list(map(self._variance, self._active, self._ended.sum(axis=1), self._links)))

    def _variance(self, active: FloatArray, ended: float, links: int) -> float:
        """The variance of the total active time of some links, given their active time in each batch."""
        rarer = min(active.sum(), links * self._span - active.sum())
        if rarer <= 0:
            return 0.0
        expected = active.sum() * np.diff(self._edges) / self._span
        return float(variance_of_sum(active - expected, lifetimes=self._span * max(ended, 1) / rarer)[0])

    def _clusters(self, record: Contacts) -> FloatArray:
        """The effective number of clusters in each part. Contacts that overlap at a node are in one cluster."""
        sizes = np.bincount(first_of_cluster(record), record.end - record.start, len(record))
        squares = np.bincount(self._part_of(record), sizes**2, len(self._links))
        return self._active.sum(axis=1) ** 2 / np.maximum(squares, TINY)

    def _part_of(self, piece: Contacts) -> IntArray:
        if len(self._links) == 1:
            return np.zeros(len(piece), np.uint8)
        return self._part[piece.link]


def effective_bursts(totals: FloatArray, exposure: FloatArray, events: IntArray | float) -> FloatArray:
    """How many bursts the batch `totals` of some `events` amount to, if batches are independent. Rows are separate."""
    rates = totals / np.where(exposure > 0, exposure, np.inf)
    total, squares = rates.sum(axis=-1), rates.var(axis=-1) * rates.shape[-1]
    return np.minimum(events, total**2 / (squares + 1e-20 * total**2 + TINY))  # equal batches leave no squares


def bursts_of_share(time: FloatArray, exposure: FloatArray, visits: IntArray | float) -> FloatArray:
    """`effective_bursts` of the time in a state or of the time outside it, whichever is fewer."""
    return np.minimum(effective_bursts(time, exposure, visits), effective_bursts(exposure - time, exposure, visits))


def _parts(network: Network) -> IntArray:
    """The part of each link. There are at most 64 large components and 32 classes of size."""
    links = np.bincount(network.link_component)
    present = np.flatnonzero(links)
    size_class = np.log2(links[present]).astype(int)
    key = np.where(links[present] >= SMALL_COMPONENT * network.n_links, present, -1 - size_class)
    part = np.zeros(len(links), np.uint8)
    part[present] = np.unique(key, return_inverse=True)[1]
    return part[network.link_component]


def first_of_cluster(record: Contacts) -> IntArray:
    """The earliest contact of each contact's cluster."""
    first, longest = np.arange(len(record)), np.full(len(record.nodes), -1)
    _join_clusters(record.network.ends, record.link, record.start, record.end, first, longest)
    return first


@kernel
def _join_clusters(
    ends: IntArray, link: IntArray, start: FloatArray, end: FloatArray, first: IntArray, longest: IntArray
) -> None:
    """Union-find with path halving. `longest` holds, for each node, its contact so far that ends last."""
    for i in range(len(link)):
        for side in range(2):
            node = ends[link[i], side]
            other = longest[node]
            if other < 0 or end[other] < end[i]:
                longest[node] = i
            if other < 0 or end[other] < start[i]:
                continue
            while first[other] != other:
                first[other] = first[first[other]]
                other = first[other]
            own = first[i]
            first[own] = first[other] = first[i] = min(own, other)
    for i in range(len(link)):
        first[i] = first[first[i]]
