"""The second route: the generator Q, and averages over the solution of πQ = 0."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import igraph
import numpy as np
import sympy as sp

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.selection import Selection
from hypertempo.theory.pithon.exponentials import check_modes
from hypertempo.theory.pithon.linear import Rows, solve
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, constant, over_common_denominator
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.states import States, all_states, check_state_count, component_links

GENERATOR_ROWS = 2**12  # a few seconds
# How many unknowns of πQ = 0 are solved in seconds: with symbols in the rates, and with fractions of few digits.
STATES_SYMBOLIC, STATES_RATIONAL = 128, 1_024

Simplices = dict[tuple[States, int], Fraction]  # a component and a simplex's links in it, with its share


def generator(model: LinkProcess) -> sp.ImmutableSparseMatrix:
    """The transition-rate matrix Q of the joint states of all links, the PITHON paper's Eq. 11.

    Row ``int(state, 2)`` belongs to a bit string in the order of ``model.links``. Exact; up to 12 links.

    Examples
    --------
    >>> q = theory.generator(ht.Pithon(nx.complete_graph(3)))
    >>> q.shape, q[0b111, 0b111], q[0b111, 0b011]
    ((8, 8), -3*(1 - sigma)/tau, (1 - sigma)/tau)
    """
    require_link_model(model)
    states = all_states(model, GENERATOR_ROWS)
    field = rate_field([states])
    written: dict[frozenset[tuple[sp.Expr, int]], sp.Expr] = {}

    def total(counts: Mapping[sp.Expr, int]) -> sp.Expr:
        if (key := frozenset(counts.items())) not in written:
            written[key] = readable(total_of(field[rate] * count for rate, count in counts.items()), field.symbols)
        return written[key]

    entries: dict[tuple[int, int], sp.Expr] = {}
    for state in range(len(states)):
        flips = dict(states.flips(state))
        entries |= {(state, target): total({rate: 1}) for target, rate in flips.items()}
        entries[state, state] = total({rate: -count for rate, count in Counter(flips.values()).items()})
    return sp.ImmutableSparseMatrix(len(states), len(states), entries)


class Chains:
    """The Markov chains of the components that hold some `links`, lumped by symmetry and solved exactly."""

    def __init__(self, model: LinkProcess, links: Iterable[int]) -> None:
        self.model = model
        self.components: dict[int, States] = {}
        for link in links:
            if link not in self.components:
                states = States(model, component_links(model.network, link))
                self.components |= dict.fromkeys(states.links, states)
        self.field = rate_field(dict.fromkeys(self.components.values()))
        self._laws: dict[Any, tuple[list[Polynomial], Polynomial]] = {}

    @classmethod
    def of_simplices(cls, model: LinkProcess, selection: Selection) -> tuple[Chains, Simplices]:
        """The chains of one simplex or of a whole order, and one simplex of each kind."""
        network = model.network
        if network.is_complete:
            check_state_count(network.n_links)
        elif selection.count(network) > 2 * network.n_links:  # small components cannot hold so many: do not list them
            check_state_count(int(np.bincount(network.link_component).max()))
        rows = network.links_of(selection.members(network))
        chains = cls(model, rows[:, 0].tolist())
        first: dict[Any, tuple[States, int]] = {}
        counts: Counter[tuple[States, int]] = Counter()
        for links in rows.tolist():
            states = chains.components[links[0]]
            alike, mask = first.setdefault((states.near, states.rates), (states, 0))[0], states.mask(links)
            counts[first.setdefault((alike, int(alike.classes[mask])), (alike, mask))] += 1
        return chains, {kind: Fraction(count, len(rows)) for kind, count in counts.items()}

    def lumped(self, states: States) -> tuple[Rows, Polynomial]:
        """The generator between the classes of `states`, as polynomials and their common denominator."""
        rates = list(dict.fromkeys(rate for table in states.rates for pair in table for rate in pair))
        numerators, denominator = over_common_denominator([self.field[rate] for rate in rates])
        scaled, classes = dict(zip(rates, numerators, strict=True)), states.classes.tolist()
        check_unknowns(len(states.representatives), numerators)
        rows = []
        for i, state in enumerate(states.representatives):
            row = {i: denominator * 0}
            for target, rate in states.flips(state):
                row[classes[target]] = row.get(classes[target], 0) + scaled[rate]
                row[i] = row[i] - scaled[rate]
            rows.append(row)
        return rows, denominator

    def block(self, states: States, mask: int, pattern: int) -> tuple[list[Ratio], Rows, Polynomial]:
        """π and Q on the lumped states in which the links of `mask` show `pattern`, and the denominator of Q."""
        finer = States(self.model, states.links, marked=states.active(mask))
        rows, unit = self.lumped(finer)
        kept = [number for number, state in enumerate(finer.representatives) if state & mask == pattern]
        block = [{k: rows[i][j] for k, j in enumerate(kept) if j in rows[i]} for i in kept]
        check_modes(block)
        return [self.probability(states, finer.classes == number) for number in kept], block, unit

    def law(self, states: States) -> tuple[list[Polynomial], Polynomial]:
        """The stationary probability of one state of each class, as numerators and their denominator."""
        if (key := (states.near, states.rates)) not in self._laws:
            rows, _ = self.lumped(states)
            moves = [(i, j) for i in range(len(states)) for j, rate in states.flips(i) if self.field[rate]]
            start = recurrent_state(len(states), moves, lambda state: f"{state:0{len(states.links)}b}")
            weights = balance(rows, int(states.classes[start]))
            sizes = np.bincount(states.classes).tolist()
            self._laws[key] = [weight / size for weight, size in zip(weights, sizes, strict=True)], sum(weights)
        return self._laws[key]

    def probability(self, states: States, chosen: Any) -> Ratio:
        """The probability of the states that `chosen` indexes."""
        numerators, denominator = self.law(states)
        counts = np.bincount(states.classes[chosen], minlength=len(numerators)).tolist()
        return Ratio(sum(count * x for count, x in zip(counts, numerators, strict=True)), denominator)

    def activity(self, shares: Simplices) -> Ratio:
        return self._exactly(shares, next(iter(shares))[1].bit_count())

    def active_links(self, shares: Simplices) -> list[Ratio]:
        return [self._exactly(shares, count) for count in range(next(iter(shares))[1].bit_count() + 1)]

    def _exactly(self, shares: Simplices, count: int) -> Ratio:
        return total_of(
            self.probability(states, np.bitwise_count(np.arange(len(states)) & mask) == count) * share
            for (states, mask), share in shares.items()
        )

    def flow(self, shares: Simplices) -> Ratio:
        """How often, per unit of time, an active simplex loses a link."""
        terms = []
        for (states, mask), share in shares.items():
            leaving: dict[sp.Expr, list[int]] = {}
            for state in (state for state in range(len(states)) if state & mask == mask):
                for target, rate in states.flips(state):
                    if target & mask != mask:
                        leaving.setdefault(rate, []).append(state)
            terms += [self.probability(states, chosen) * self.field[rate] * share for rate, chosen in leaving.items()]
        return total_of(terms)

    def expression(self, ratio: Ratio) -> sp.Expr:
        return readable(ratio, self.field.symbols)


def total_of(terms: Iterable[Ratio]) -> Ratio:
    """The sum of one or more ratios."""
    numerators, denominator = over_common_denominator(list(terms))
    return Ratio(sum(numerators), denominator)


def rate_field(components: Iterable[States]) -> Field:
    return Field(rate for states in components for table in states.rates for pair in table for rate in pair)


def check_unknowns(count: int, rates: Sequence[Polynomial]) -> None:
    affordable, remedy = float(STATES_SYMBOLIC), "Give the symbols values, or use"
    if all(rate.is_constant() for rate in rates):  # long rates make a long solution
        bits = math.lcm(*(int(constant(rate).q) for rate in rates)).bit_length()
        affordable, remedy = STATES_RATIONAL / max(1, bits / 16) ** 0.5, "Round the rates, or use"
    if count > (limit := allowed_size(affordable, growth=4)):
        raise LimitError(
            f"This chain has {count:,} different states, and the limit is {limit:,}. {remedy} hypertempo.numerics."
        )


def recurrent_state(size: int, moves: Sequence[tuple[int, int]], name: Callable[[int], object]) -> int:
    """A state that the chain keeps returning to, if the chain has a single stationary law."""
    parts = igraph.Graph(size, moves, directed=True).connected_components("strong")
    part = parts.membership
    left = {part[i] for i, j in moves if part[i] != part[j]}
    closed = sorted(min(members) for number, members in enumerate(parts) if number not in left)
    if len(closed) > 1:
        raise HypertempoError(
            f"The chain has no single stationary law: it has {len(closed):,} sets of states that it never leaves, "
            f"such as those of {name(closed[0])} and of {name(closed[1])}. Give the flips out of them a rate above 0."
        )
    return closed[0]


def balance(rows: Rows, recurrent: int) -> list[Polynomial]:
    """A solution of πQ = 0, up to a factor."""
    others = [i for i in range(len(rows)) if i != recurrent]
    zero = rows[recurrent][recurrent] * 0
    if not others:
        return [zero + 1]
    columns = [{k: rows[i][j] for k, i in enumerate(others) if j in rows[i]} for j in others]
    weights, pivot = solve(columns, [-rows[recurrent].get(j, zero) for j in others])
    weights.insert(recurrent, pivot)
    for weight in weights:
        pivot = pivot.gcd(weight)
    return [weight / pivot for weight in weights]
