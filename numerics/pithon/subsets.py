"""The moment equations over all sets of links of one component, without a matrix.

A set of k links has its place in colexicographic order. Sets that differ in one link share a set R of k - 1
links, and the sum over the links adjacent to (u, v) is the sum at u plus the sum at v. So a product with the
matrix costs O(k) for each set, whatever the degrees.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import allowed_bytes
from hypertempo.core.network import Network
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.equal_moments import Equations
from hypertempo.numerics.pithon.request import Request, component_sizes, components


class CopyRates(NamedTuple):
    """Link l copies each adjacent link at the rate ``even[l]``, or under attention at those in a row of a matrix."""

    ends: IntArray
    even: FloatArray
    offsets: IntArray = np.empty(0, np.int64)
    others: IntArray = np.empty(0, np.int32)
    uneven: FloatArray = np.empty(0)


def subset_equations(network: Network, request: Request) -> Iterator[tuple[IntArray, Equations]]:
    """For each component, which simplices lie in it, and their equations where all links are equal."""
    for rows, members, links in components(network, request):
        part = subnetwork(network, members)
        top = min(request.largest_set, part.n_links)
        levels = [SubsetLevel(part, size) for size in range(2, top + 1)]
        added = None
        if top > request.n_links:
            added = added_links(part, CopyRates(part.ends, 1 / part.link_degree), links)
        yield rows, Equations(part.n_links, levels, places(links, part.n_links), added)


def subnetwork(network: Network, links: IntArray) -> Network:
    """The network of some whole components. Links and their ranks keep their order."""
    if len(links) == network.n_links:
        return network
    nodes, ends = np.unique(network.ends[links], return_inverse=True)
    return Network(range(len(nodes)), ends.astype(np.int32))


def added_links(network: Network, copying: CopyRates, sets: IntArray) -> csr_array:
    """For each set S, the rate at which its links copy each link j outside it, in the column of S + j."""
    size, (offsets, others) = network.n_links, network.line_graph
    rates = copying.uneven if len(copying.offsets) else np.repeat(copying.even, network.link_degree)
    chosen = csr_array(
        (np.ones(sets.size), sets.ravel(), np.arange(0, sets.size + 1, sets.shape[1])), (len(sets), size)
    )
    near = (chosen @ csr_array((rates, others, offsets), (size, size))).tocoo()
    outside = (sets[near.row] != near.col[:, None]).all(axis=1)
    row, link = near.row[outside], near.col[outside]
    column = places(np.column_stack((sets[row], link)), size)
    return csr_array((near.data[outside], (row, column)), (len(sets), math.comb(size, sets.shape[1] + 1)))


def subset_seconds(network: Network, request: Request, copying: list[float], *, by_stops: bool) -> float:
    """A rough forecast of the time of one solution for each ratio of `copying` to redrawing. Infinite past memory."""
    seconds, sizes = 0.0, np.unique(component_sizes(network, request)[0], return_counts=True)
    for links, count in zip(*(x.tolist() for x in sizes), strict=True):
        top = min(request.largest_set, links)
        sets = [math.comb(links, size) for size in range(top + 1)]
        stored_numbers = max(4 * k * sets[k - 1] + 10 * sets[k] for k in range(1, top + 1))
        if 8 * stored_numbers > allowed_bytes():
            return math.inf
        product = sum(k**by_stops * product_seconds(links, k) for k in range(2, top + 1))
        sweeps = sum(min(5 + 30 * math.sqrt(ratio), 40 + 3 * links) for ratio in copying)
        seconds += count * (1e-3 + product * sweeps)
    return seconds


def product_seconds(links: int, size: int) -> float:
    """The nominal time of `add_gains`."""
    return 4e-9 * (links * math.comb(links, size - 1) + 3 * math.comb(links, size)) + 4e-5


class SubsetLevel:
    """All sets of `size` links, where links are equal."""

    def __init__(self, network: Network, size: int) -> None:
        self._network, self._size = network, size
        self._binomials = binomials_of(network.n_links, size)
        self._shares, self._stops = 1 / (size * network.link_degree), np.full(network.n_links, 1 / size)
        self._count, self._nothing = math.comb(network.n_links, size), np.zeros(math.comb(network.n_links, size - 1))

    @cached_property
    def _scale(self) -> FloatArray:
        """The walk is reversible, so the root of the product of the degrees makes the matrix symmetric."""
        roots, scale = np.sqrt(self._network.link_degree / self._network.link_degree.mean()), np.ones(1)
        for size in range(self._size):
            scale = np.concatenate([scale[: self._binomials[size, j]] * root for j, root in enumerate(roots)])
        return scale

    def source(self, stopped: FloatArray, merged: FloatArray) -> FloatArray:
        result, copying = np.zeros(self._count), CopyRates(self._network.ends, self._shares)
        add_gains(copying, self._stops, self._binomials, np.zeros(self._count), stopped, merged, result)
        return result

    def diagonal(self, form: VoterForm) -> float:
        return 1.0

    def product(self, form: VoterForm, x: FloatArray) -> FloatArray:
        result, copying = x.copy(), CopyRates(self._network.ends, -form.copy * self._shares)
        add_gains(copying, self._stops, self._binomials, x, self._nothing, self._nothing, result)
        return result

    def solve(self, form: VoterForm, right: FloatArray, rtol: float) -> FloatArray:
        scale = self._scale
        matrix = LinearOperator((self._count,) * 2, lambda y: scale * self.product(form, y / scale), dtype=float)
        return cg(matrix, scale * right, rtol=rtol, maxiter=200 + 30 * self._network.n_links)[0] / scale


def binomials_of(links: int, size: int) -> IntArray:
    """``[k, j]`` is j choose k."""
    table = np.zeros((size + 1, links), np.int64)
    table[0] = 1
    for k in range(size):
        table[k + 1, 1:] = np.cumsum(table[k, :-1])
    return table


def places(sets: IntArray, links: int) -> IntArray:
    """The place of each row among the sets of its size. A link that is named twice counts once."""
    sets = np.sort(sets)
    new = np.diff(sets, prepend=-1) > 0
    return (binomials_of(links, sets.shape[1])[np.cumsum(new, axis=1), sets] * new).sum(axis=1)


@kernel
def add_gains(
    copying: CopyRates,
    stops: FloatArray,
    binomials: IntArray,
    x: FloatArray,
    stopped: FloatArray,
    merged: FloatArray,
    result: FloatArray,
) -> None:
    """Add the positive terms of dm(S)/dt, for the sets of ``len(binomials) - 1`` links.

    A link of S copies one outside S, which gives an entry of `x`; or one inside, which gives an entry of `merged`;
    or it is redrawn active at the rate `stops`, which gives one of `stopped`. Those two are of the size below.
    """
    ends, even = copying.ends, copying.even
    rest, at_node = np.arange(len(binomials) - 2), np.empty(ends.max() + 1)
    place, values = np.empty(len(ends), np.int64), np.empty(len(ends))
    for below in range(len(stopped)):  # the place of `rest`, the set R that the sets R + j share
        _places_with_each_link(rest, binomials, place)
        at_node[:] = 0
        inside, redrawn = merged[below], stopped[below]
        for j in range(len(ends)):
            value = values[j] = x[np.uint64(place[j])] if place[j] >= 0 else inside
            at_node[np.uint32(ends[j, 0])] += value
            at_node[np.uint32(ends[j, 1])] += value
        for j in range(len(ends)):
            if place[j] < 0:
                continue
            gain = stops[j] * redrawn
            if len(copying.offsets):
                for i in range(copying.offsets[j], copying.offsets[j + 1]):
                    gain += copying.uneven[i] * values[copying.others[i]]
            else:
                gain += even[j] * (at_node[np.uint32(ends[j, 0])] + at_node[np.uint32(ends[j, 1])] - 2 * values[j])
            result[np.uint64(place[j])] += gain
        if len(rest):
            _next_set(rest)


@inline
def _places_with_each_link(rest: IntArray, binomials: IntArray, place: IntArray) -> None:
    """The place of `rest` with each link j added, or -1 where it holds j already."""
    base, smaller = 0, 0
    for i in range(len(rest)):
        base += binomials[i + 2, rest[i]]
    for j in range(len(place)):
        if smaller < len(rest) and rest[smaller] == j:
            place[j] = -1
            base += binomials[smaller + 1, j] - binomials[smaller + 2, j]
            smaller += 1
        else:
            place[j] = base + binomials[smaller + 1, j]


@inline
def _next_set(rest: IntArray) -> None:
    """Step to the next set in colexicographic order."""
    i = 0
    while i < len(rest) - 1 and rest[i] + 1 == rest[i + 1]:
        rest[i] = i
        i += 1
    rest[i] += 1
