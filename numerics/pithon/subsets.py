"""The moment equations over all sets of links of one component, without a matrix.

A set of k links has its place in colexicographic order. Sets that differ in one link share a set R of k - 1
links, and the sum over the links adjacent to (u, v) is the sum at u plus the sum at v. So a product with the
matrix costs O(k) for each set, whatever the degrees.
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.limits import allowed_bytes
from hypertempo.core.network import Network
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.moments import Equations
from hypertempo.numerics.pithon.request import Request, components


def subset_equations(network: Network, request: Request) -> Iterator[tuple[IntArray, Equations]]:
    """For each component, which simplices lie in it, and their equations."""
    for rows, members, links in components(network, request.simplices):
        nodes, ends = np.unique(network.ends[members], return_inverse=True)
        part = Network(range(len(nodes)), ends.astype(np.int32))
        top = min(request.n_links + request.endings, part.n_links)
        levels = [SubsetLevel(part, size) for size in range(2, top + 1)]
        added = None
        if top > request.n_links:
            chosen = _ones(links, part.n_links)
            at_node = _ones(part.ends, part.n_nodes)
            near = (chosen / part.link_degree @ at_node @ at_node.T).tocoo()
            outside = (links[near.row] != near.col[:, None]).all(axis=1)
            row, link = near.row[outside], near.col[outside]
            column = _places(np.column_stack((links[row], link)), part.n_links)
            added = csr_array((near.data[outside], (row, column)), (len(links), math.comb(part.n_links, top)))
        yield rows, Equations(part.n_links, levels, _places(links, part.n_links), added)


def subset_seconds(network: Network, forms: list[VoterForm], request: Request) -> float:
    """A rough forecast of the time that `subset_equations` take to solve. Infinite if they do not fit in memory."""
    component = network.link_component
    held = np.bincount(component)[np.unique(component[network.links_of(request.simplices[:, :2])])]
    copying = {(form.copy, form.redraw) for form in forms}
    seconds, by_stops = 0.0, request.endings or len(forms) > len(copying)
    for links, count in zip(*(x.tolist() for x in np.unique(held, return_counts=True)), strict=True):
        top = min(request.n_links + request.endings, links)
        sets = [math.comb(links, size) for size in range(top + 1)]
        stored_numbers = max(4 * k * sets[k - 1] + 10 * sets[k] for k in range(1, top + 1))
        if 8 * stored_numbers > allowed_bytes():
            return math.inf
        product = sum(k**by_stops * (4e-9 * (links * sets[k - 1] + 3 * sets[k]) + 4e-5) for k in range(2, top + 1))
        sweeps = sum(min(5 + 30 * math.sqrt(copy / redraw), 40 + 3 * links) for copy, redraw in copying)
        seconds += count * (1e-3 + product * sweeps)
    return seconds


class SubsetLevel:
    """All sets of `size` links."""

    def __init__(self, network: Network, size: int) -> None:
        self._network, self._size = network, size
        self._binomials = _binomials(network.n_links, size)
        self._tables = network.ends, 1 / (size * network.link_degree), self._binomials
        self._count = math.comb(network.n_links, size)

    @cached_property
    def _scale(self) -> FloatArray:
        """The walk is reversible, so the root of the product of the degrees makes the matrix symmetric."""
        roots, scale = np.sqrt(self._network.link_degree / self._network.link_degree.mean()), np.ones(1)
        for size in range(self._size):
            scale = np.concatenate([scale[: self._binomials[size, j]] * root for j, root in enumerate(roots)])
        return scale

    def source(self, stopped: FloatArray, merged: FloatArray) -> FloatArray:
        result = np.zeros(self._count)
        _add_sources(*self._tables, stopped, merged, result)
        return result

    def diagonal(self, form: VoterForm) -> float:
        return 1.0

    def product(self, form: VoterForm, x: FloatArray) -> FloatArray:
        result = x.copy()
        _add_moves(*self._tables, -form.copy, x, result)
        return result

    def solve(self, form: VoterForm, right: FloatArray, rtol: float) -> FloatArray:
        scale = self._scale
        matrix = LinearOperator((self._count,) * 2, lambda y: scale * self.product(form, y / scale), dtype=float)
        return cg(matrix, scale * right, rtol=rtol, maxiter=200 + 30 * self._network.n_links)[0] / scale


def _ones(columns: IntArray, width: int) -> csr_array:
    starts = np.arange(0, columns.size + 1, columns.shape[1])
    return csr_array((np.ones(columns.size), columns.ravel(), starts), (len(columns), width))


def _binomials(links: int, size: int) -> IntArray:
    """``[k, j]`` is j choose k."""
    table = np.zeros((size + 1, links), np.int64)
    table[0] = 1
    for k in range(size):
        table[k + 1, 1:] = np.cumsum(table[k, :-1])
    return table


def _places(sets: IntArray, links: int) -> IntArray:
    return _binomials(links, sets.shape[1])[np.arange(1, sets.shape[1] + 1), np.sort(sets)].sum(axis=1)


@kernel
def _add_moves(
    ends: IntArray, share: FloatArray, binomials: IntArray, factor: float, x: FloatArray, result: FloatArray
) -> None:
    rest, at_node = np.arange(len(binomials) - 2), np.empty(ends.max() + 1)
    place, values = np.empty(len(ends), np.int64), np.empty(len(ends))
    while rest[-1] < len(ends):
        _places_with_each_link(rest, binomials, place)
        at_node[:] = 0
        for j in range(len(ends)):
            values[j] = x[place[j]] if place[j] >= 0 else 0.0
            at_node[ends[j, 0]] += values[j]
            at_node[ends[j, 1]] += values[j]
        for j in range(len(ends)):
            if place[j] >= 0:
                result[place[j]] += factor * share[j] * (at_node[ends[j, 0]] + at_node[ends[j, 1]] - 2 * values[j])
        _next_set(rest)


@kernel
def _add_sources(
    ends: IntArray, share: FloatArray, binomials: IntArray, stopped: FloatArray, merged: FloatArray, result: FloatArray
) -> None:
    rest, at_node = np.arange(len(binomials) - 2), np.empty(ends.max() + 1)
    place = np.empty(len(ends), np.int64)
    for below in range(len(stopped)):
        _places_with_each_link(rest, binomials, place)
        at_node[:] = 0
        for link in rest:
            at_node[ends[link, 0]] += merged[below]
            at_node[ends[link, 1]] += merged[below]
        for j in range(len(ends)):
            if place[j] >= 0:
                beside = at_node[ends[j, 0]] + at_node[ends[j, 1]]
                result[place[j]] += stopped[below] / (len(rest) + 1) + share[j] * beside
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
    i = 0
    while i < len(rest) - 1 and rest[i] + 1 == rest[i + 1]:
        rest[i] = i
        i += 1
    rest[i] += 1
