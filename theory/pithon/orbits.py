"""The moment equations, with one unknown for each orbit of sets of links.

With m(S) the probability that all links of S are active, and `VoterForm`'s probabilities, equal links give

    size * m(S) = redraw * on * sum(count * m(T) for T, count in removed)
                  + copy * sum(weight * m(T) for T, weight in copied)

Unequal links give one such balance for each kind of link in S, and the equation is their sum, weighted by the rates.
This module only builds the equations. They hold no rate, so any arithmetic can solve them.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.link_values import is_per_link
from hypertempo.core.selection import Selection
from hypertempo.core.voter_rule import VoterForm
from hypertempo.theory.pithon.components import Components, joined_simplices
from hypertempo.theory.pithon.ratios import Field
from hypertempo.theory.pithon.shapes import Kind, Link, Shape

SEARCH_WORK = 500_000  # a few seconds
SIMPLEX_LINKS = 45  # with more, a single equation uses up the search

Weights = dict[int, Any]  # from orbit to a Fraction, or to a Ratio in `Orbits.values`


class Equation(NamedTuple):
    """For `size` links l of S: `removed` counts the sets S - l, and `copied` weighs the sets S - l + j by W_lj."""

    size: int
    removed: dict[int, int]
    copied: Weights


class Orbits:
    """Numbers the orbits of a model's sets of links, as a search meets them. `members` has one set of each.

    Parameters
    ----------
    model : LinkProcess
        The equations need a linear form.
    radius : int, optional
        Look no further than this from a simplex that is named.
    max_work : int, optional
        The search is refused after this much work, in units of about ten microseconds.
    prune : bool
        Leave out what links with sigma = 0 would copy. Otherwise the equations hold for every sigma.
    """

    def __init__(
        self, model: LinkProcess, *, radius: int | None = None, max_work: int | None = None, prune: bool = False
    ) -> None:
        self.model, self.components, self._prune = model, Components(model, radius), prune
        self._work = 0
        self._max_work = allowed_size(SEARCH_WORK) if max_work is None else max_work
        self._attention = model.linear_form and model.linear_form.attention
        self._by_certificate: dict[Hashable, int] = {}
        self._by_member: dict[Hashable, int] = {}
        self._forms: dict[Kind, VoterForm] = {}
        self._shares: dict[int, Weights] = {}
        self._equations: dict[int, dict[Kind, Equation]] = {}
        self._additions: dict[int, dict[Kind, Weights]] = {}
        self.members: list[tuple[Shape, tuple[Link, ...]]] = []

    @property
    def values(self) -> list[sp.Expr]:
        """What the variables in the weights stand for."""
        return self._attention_field.symbols[:-1] if self._attention else self.components.values

    @cached_property
    def least_unknown(self) -> int:
        """The least size that needs equations. One constant alpha solves those of single links, on any graph."""
        rule = require_linear(self.model, "Closing the moments")
        differs = any(is_per_link(rule.parameters.get(name)) for name in ("alpha", "tau0", "tau1"))
        return 1 if differs or rule.rhythm else 2

    def form(self, kind: Kind) -> VoterForm:
        """The voter form of a kind of link. A lone link always redraws."""
        if kind not in self._forms:
            kinds = self.components.kinds
            link = 0 if kinds is None else int(np.argmax(kinds == kind.number))
            form = require_linear(self.model, "Closing the moments").exact_form(link)
            if kind.lone:
                form = form._replace(rate=form.lone_rate, copy=sp.S.Zero, redraw=sp.S.One)
            self._forms[kind] = form
        return self._forms[kind]

    def select(self, selection: Selection) -> Weights:
        """The orbits of the selected simplices, each with its share of them."""
        network, joined = self.model.network, self.components.joined
        remedy = "Ask for one simplex or a lower order, or use hypertempo.numerics."
        if selection.n_links > (most := allowed_size(SIMPLEX_LINKS, growth=4)):
            raise LimitError(f"This simplex has {selection.n_links:,} links, and the limit is {most}. {remedy}")
        if selection.labels is not None:
            return {self._clique(selection.members(network)[0].tolist()): Fraction(1)}
        self.components.radius = None
        count = selection.count(network)
        if joined:
            ways = math.comb(len(joined.sizes), selection.order + 1)
            check_size(ways, self._max_work / 10, f"The number of kinds of simplices of {selection}", remedy)
            return _shares((self.of(joined, links), n) for links, n in joined_simplices(joined, selection.order))
        check_size(count, 10 * self._max_work, f"The number of simplices of {selection}", remedy)
        # Simplices on the same classes of twins are alike, so one for each choice of classes is enough.
        simplices, classes = selection.members(network), np.zeros(network.n_nodes, np.int32)
        numbers: dict[Hashable, int] = {}
        for node in np.unique(simplices).tolist():
            shape, (group, _) = self.components.place(node)
            classes[node] = numbers.setdefault((shape, group), len(numbers))
        _, first, counts = np.unique(np.sort(classes[simplices]), axis=0, return_index=True, return_counts=True)
        return _shares(zip(map(self._clique, simplices[first].tolist()), counts.tolist(), strict=True))

    def wedges(self) -> Weights:
        """The orbits of the pairs of adjacent links, each with its share of them."""
        pairs = []
        for orbit, share in self.select(Selection(order=1)).items():
            shape, (link,) = self.members[orbit]
            pairs += [(self.of(shape, (link, other)), share * number) for other, number in shape.adjacent(link, ())]
        return _shares(pairs)

    def of_pairs(self, pairs: Sequence[Sequence[int]]) -> int:
        """The orbit of one or more links of one component, given by their node numbers."""
        return self.of(*self.components.placed(pairs))

    def of(self, shape: Shape, links: Iterable[Link]) -> int:
        """The orbit of a set of links."""
        member = shape, tuple(sorted(set(links)))
        self._work += 1
        if member in self._by_member:
            return self._by_member[member]
        work_before = shape.work
        certificate = shape, shape.certificate(member[1])
        if certificate not in self._by_certificate:
            self._by_certificate[certificate] = len(self.members)
            self.members.append(member)
        self._work += shape.work - work_before
        if self._work > self._max_work:
            raise LimitError(
                f"The search stopped at its limit of {self._max_work:,} steps, after {len(self.members):,} "
                f"different sets of links on {self._network_text(shape)}. Ask for less, or use hypertempo.numerics."
            )
        return self._by_member.setdefault(member, self._by_certificate[certificate])

    def size(self, orbit: int) -> int:
        """The number of links in each set of the orbit."""
        return len(self.members[orbit][1])

    def subsets(self, orbit: int) -> list[int]:
        """The orbit of S - l for each link l of S."""
        shape, links = self.members[orbit]
        return [self.of(shape, rest) for rest in _without_each(links)]

    def equations(self, orbit: int) -> dict[Kind, Equation]:
        """The balance of the links of each kind in a set."""
        if orbit not in self._equations:
            shape, links = self.members[orbit]
            removed: dict[Kind, Counter[int]] = defaultdict(Counter)
            for link, rest in zip(links, self.subsets(orbit), strict=True):
                removed[shape.kind(link)][rest] += 1
            steps = self._steps(orbit, _without_each(links))
            self._equations[orbit] = {kind: Equation(x.total(), x, steps[kind]) for kind, x in removed.items()}
        return self._equations[orbit]

    def additions(self, orbit: int) -> dict[Kind, Weights]:
        """The sets S + j, for j outside S and adjacent to a link l of S, with the weights W_lj, by the kind of l."""
        if orbit not in self._additions:
            links = self.members[orbit][1]
            self._additions[orbit] = self._steps(orbit, [links] * len(links))
            for weights in self._additions[orbit].values():
                weights.pop(orbit, None)
        return self._additions[orbit]

    def levels(self, wanted: Iterable[int], limit: int, remedy: str = "", least: int | None = None) -> list[list[int]]:
        """The orbits that the `wanted` moments depend on, listed by size. At most `limit` of a size are allowed.

        Sets of fewer than `least` links, by default `least_unknown`, depend on nothing.
        """
        waiting = list(dict.fromkeys(wanted))
        found = set(waiting)
        levels: list[list[int]] = [[] for _ in range(max(map(self.size, waiting)) + 1)]
        counts = Counter(map(self.size, waiting))
        for orbit in waiting:
            size = self.size(orbit)
            levels[size].append(orbit)
            if size < (least or self.least_unknown):
                continue
            if counts[size] > limit:
                network = self._network_text(self.members[orbit][0], size)
                raise LimitError(
                    f"This needs the moments of sets of {size} links on {network}. "
                    f"More than the limit of {limit:,} remain after symmetry. {remedy}".rstrip()
                )
            for _, removed, copied in self.equations(orbit).values():
                new = [other for other in dict.fromkeys(chain(removed, copied)) if other not in found]
                found.update(new)
                counts.update(map(self.size, new))
                waiting += new
        return levels

    def _clique(self, nodes: Sequence[int]) -> int:
        return self.of_pairs(list(combinations(nodes, 2)))

    def _steps(self, orbit: int, kept: Iterable[tuple[Link, ...]]) -> dict[Kind, Weights]:
        """Sum over the links of a set: the sets made of what is `kept` and the adjacent link that is copied."""
        shape, links = self.members[orbit]
        steps: dict[Kind, Weights] = {}
        for link, rest in zip(links, kept, strict=True):
            kind = shape.kind(link)
            weights = steps.setdefault(kind, {})
            if kind.lone or (self._prune and self.form(kind).copy == 0):
                continue
            targets, step = shape.adjacent(link, links), Fraction(1) / shape.link_degree(link)
            if self._attention:  # each link is then a kind of its own
                shares, step = self._attention_shares(kind.number), Fraction(1)
                targets = ((other, shares[j]) for other, _ in targets if (j := shape.kind(other).number) in shares)
            counts: Counter[int] = Counter()
            for target, number in targets:
                counts[self.of(shape, (*rest, target))] += number
            for other, number in counts.items():
                weight = step if number == 1 else step * number  # arithmetic on fractions is half of a search
                weights[other] = weights[other] + weight if other in weights else weight
        return steps

    def _attention_shares(self, link: int) -> Weights:
        """Each W_lj above 0, by j."""
        if self._attention and link not in self._shares:
            self._shares[link] = {
                other: Fraction(share.p, share.q) if share.is_Rational else self._attention_field[share]
                for other, share in self._attention.shares(link).items()
                if share != 0
            }
        return self._shares[link]

    @cached_property
    def _attention_field(self) -> Field:
        if not self._attention or self._attention.weights.dtype != object:
            return Field([])
        shares = (x for link in range(self.model.network.n_links) for x in self._attention.shares(link).values())
        return Field(share for share in shares if not share.is_Rational)

    def _network_text(self, shape: Shape, size: int = 0) -> str:
        if self.model.network.unset:
            return str(self.model.network)
        return f"a network of {shape.n_links:,} links" + (f" ({math.comb(shape.n_links, size):,} sets)" if size else "")


def _without_each(links: tuple[Link, ...]) -> Iterator[tuple[Link, ...]]:
    return (links[:i] + links[i + 1 :] for i in range(len(links)))


def _shares(counts: Iterable[tuple[int, Any]]) -> Weights:
    """Each orbit's share of the counts."""
    totals: Counter[int] = Counter()
    for orbit, count in counts:
        totals[orbit] += count
    one = Fraction(1) / totals.total()
    return {orbit: one * count for orbit, count in totals.items()}
