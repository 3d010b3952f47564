"""The joint states of a component's links, lumped by symmetry without listing them."""

from collections import defaultdict
from collections.abc import Collection
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.parameters import require_numbers
from hypertempo.theory.pithon.orbits import Orbits
from hypertempo.theory.pithon.shapes import Node, Shape

CLASSES = 1_500  # more could not be solved anyway


class Flip(NamedTuple):
    """The flip of a `link` leads to the class `target`, and it stands for `links` equivalent ones."""

    link: int
    target: int
    links: int


class States:
    """A search from the empty state. A class of states is the orbit of their active links.

    Attributes
    ----------
    links : dict
        The place in the shape of each link of one component.
    active : dict
        The active links of one state of each class. Classes with fewer come first.
    flips, sizes : dict
        The flips out of that state, and the number of states in the class.
    """

    def __init__(self, orbits: Orbits, shape: Shape) -> None:
        network, limit = orbits.model.network, allowed_size(CLASSES, growth=4)
        require_numbers(network.unset)
        refusal = LimitError(
            f"This needs the joint states of {shape.n_links:,} links, and more than the limit of {limit:,} remain "
            "after symmetry. Use a smaller network, or hypertempo.numerics."
        )
        if shape.n_links >= limit:
            raise refusal
        numbers = np.flatnonzero(network.link_component == network.component[shape.root])
        self.shape = shape
        _, places = orbits.components.placed(network.ends[numbers].tolist())
        self.links = dict(zip(numbers.tolist(), places, strict=True))
        waiting = [orbits.of(shape, ())]
        self.active: dict[int, frozenset[int]] = {waiting[0]: frozenset()}
        self.flips: dict[int, list[Flip]] = {}
        for orbit in waiting:
            self.flips[orbit] = []
            for link, *others in self._equivalent_links(self.active[orbit]):
                state = self.active[orbit] ^ {link}
                target = orbits.of(shape, map(self.links.__getitem__, state))
                self.flips[orbit].append(Flip(link, target, 1 + len(others)))
                if self.active.setdefault(target, state) is state:
                    waiting.append(target)
            if len(waiting) > limit:
                raise refusal

        # Double counting gives the sizes: there are as many flips from one class to another as back.
        self.sizes = {waiting[0]: 1}
        for orbit in waiting[1:]:
            below = self.losses(orbit)[0].target
            self.sizes[orbit] = self.sizes[below] * self._count(below, orbit) // self._count(orbit, below)

    def losses(self, orbit: int) -> list[Flip]:
        """The flips that turn a link off."""
        return [flip for flip in self.flips[orbit] if flip.link in self.active[orbit]]

    def containing(self, subset: int) -> dict[int, Fraction]:
        """The share of the states of each class in which one given set of the orbit `subset` is active.

        It is the number of such sets inside a state, over the number of all. A set inside a state is also inside
        each state one link smaller, unless that link is its own.
        """
        shares = dict.fromkeys(self.active, Fraction(0)) | {subset: Fraction(1, self.sizes[subset])}
        for orbit, active in self.active.items():
            if (spare := len(active) - len(self.active[subset])) > 0:
                inside = (count * shares[target] for _, target, count in self.losses(orbit) if shares[target])
                shares[orbit] = sum(inside, Fraction(0)) / spare
        return shares

    def name(self, active: Collection[int]) -> str:
        return "".join(str(int(link in active)) for link in self.links)

    def _count(self, source: int, target: int) -> int:
        return sum(flip.links for flip in self.flips[source] if flip.target == target)

    def _equivalent_links(self, active: Collection[int]) -> list[list[int]]:
        """The links, grouped where their ends are twins in this state too."""
        partners: dict[Node, set[Node]] = defaultdict(set)
        for u, v in map(self.links.__getitem__, active):
            partners[u].add(v)
            partners[v].add(u)

        def role(node: Node) -> Any:
            width = self.shape.blades[node[0]]
            blade = node[1] // width if width > 1 else 0
            return node[0], blade, node in self.shape.marked, frozenset(partners[node])

        roles = {node: role(node) for node in {node for link in self.links.values() for node in link}}
        groups = defaultdict(list)
        for link, (u, v) in self.links.items():
            groups[frozenset((roles[u], roles[v]))].append(link)
        return list(groups.values())
