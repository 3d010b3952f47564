"""The joint states of a few links, grouped by symmetry.

A state is a number whose binary digits, read from the left, are the states of the links.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import igraph
import numpy as np
import sympy as sp

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.network import Network
from hypertempo.theory.pithon.shapes import symmetry_search

LISTED_STATES = 2**16  # a few seconds


class States:
    """The states of some `links` of a model, which include every link adjacent to one of them.

    Two states are in one class when a symmetry that keeps the rates, and the `marked` links, maps one to the other.
    """

    def __init__(self, model: LinkProcess, links: Sequence[int], marked: Collection[int] = ()) -> None:
        self.links = list(links)
        self.bits = {link: 1 << place for place, link in enumerate(reversed(self.links))}
        self.near = tuple(self.mask(model.network.adjacent_links(link)) for link in self.links)
        self.rates = tuple(
            tuple((model.flip_rate(link, 0, k), model.flip_rate(link, 1, k)) for k in range(near.bit_count() + 1))
            for link, near in zip(self.links, self.near, strict=True)
        )
        self.marked = self.mask(marked)

    def __len__(self) -> int:
        return 1 << len(self.links)

    def mask(self, links: Collection[int]) -> int:
        """The state in which just these links are active."""
        return sum(self.bits[link] for link in links)

    def active(self, state: int) -> list[int]:
        """The links that are active in a state."""
        return [link for link in self.links if state & self.bits[link]]

    def flips(self, state: int) -> Iterator[tuple[int, sp.Expr]]:
        """The states one flip away, each with the rate of that flip."""
        for link, near, rates in zip(self.links, self.near, self.rates, strict=True):
            yield state ^ self.bits[link], rates[(state & near).bit_count()][bool(state & self.bits[link])]

    @cached_property
    def classes(self) -> IntArray:
        """The number of each state's class. Classes are numbered in the order of their first states."""
        bits = [self.bits[link] for link in self.links]
        kinds = [(rates, bool(bit & self.marked)) for rates, bit in zip(self.rates, bits, strict=True)]
        pairs = [(i, j) for i, near in enumerate(self.near) for j in range(i) if near & bits[j]]
        symmetries = symmetry_search(igraph.Graph(len(bits), pairs).automorphism_group, list(map(kinds.index, kinds)))
        states = first = np.arange(len(self))
        images = [((states[:, None] & bits) > 0) @ np.take(bits, symmetry) for symmetry in symmetries]
        while not np.array_equal(first, lower := np.min([first, *(first[image] for image in images)], axis=0)):
            first = lower[lower]
        return np.unique(first, return_inverse=True)[1]

    @cached_property
    def representatives(self) -> list[int]:
        """The first state of each class."""
        return np.unique(self.classes, return_index=True)[1].tolist()


def all_states(model: LinkProcess, affordable: int = LISTED_STATES) -> States:
    """The states of all links of a model."""
    check_state_count(model.network.n_links, affordable)
    return States(model, range(model.network.n_links))


def component_links(network: Network, link: int) -> list[int]:
    """The links of the component that holds `link`, which must be few enough to list their states."""
    most, found = _most_links(LISTED_STATES), [link]
    for known in found:
        found += [other for other in network.adjacent_links(known)[: most + 1] if other not in found]
        if len(found) > most:
            check_state_count(int(np.count_nonzero(network.link_component == network.link_component[link])))
    return sorted(found)


def check_state_count(links: int, affordable: int = LISTED_STATES) -> None:
    """Refuse to list the states of `links` links, if the default budget affords `affordable` states."""
    if links > (limit := _most_links(affordable)):
        raise LimitError(
            f"This needs all 2^{links} joint states of {links:,} links, and the limit is {limit} links. "
            "Use a smaller network, or hypertempo.numerics."
        )


def _most_links(affordable: int) -> int:
    return allowed_size(affordable).bit_length() - 1
