"""The solver for any rule: the generator Q between classes of states, and averages over the solution of πQ = 0."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from fractions import Fraction

import igraph
import sympy as sp

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_size, check_size
from hypertempo.theory.pithon.exponentials import check_modes
from hypertempo.theory.pithon.linear import Rows, Solution, solve
from hypertempo.theory.pithon.orbits import Orbits, Weights
from hypertempo.theory.pithon.ratios import Field, Polynomial, Ratio, common_factor, constant, over_common_denominator
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.shapes import Shape
from hypertempo.theory.pithon.states import States

# How many unknowns of πQ = 0 are solved in seconds: with symbols in the rates, and with fractions of few digits.
STATES_SYMBOLIC, STATES_RATIONAL = 128, 1_024
FOLLOWED_FLIPS = 200_000  # a few seconds


class Chains:
    """The Markov chains of the components that hold the `wanted` orbits, lumped by symmetry and solved exactly."""

    def __init__(self, orbits: Orbits, wanted: Iterable[int]) -> None:
        self.orbits = orbits
        shapes = dict.fromkeys(orbits.members[orbit][0] for orbit in wanted)
        self.states = {shape: States(orbits, shape) for shape in shapes}
        self._rates: dict[tuple[int, frozenset[int]], sp.Expr] = {}
        self.field = Field(rate for states in self.states.values() for rate in self._rates_of(states))
        self._laws: dict[Shape, tuple[dict[int, Polynomial], Polynomial]] = {}

    def combination(self, weights: Weights) -> Ratio:
        """The sum of the moments of some orbits, each times its weight."""
        terms = []
        for orbit, weight in weights.items():
            states = self.states[self.orbits.members[orbit][0]]
            terms.append(self._average(states, states.containing(orbit)) * weight)
        return total_of(terms)

    def flow(self, shares: Weights) -> Ratio:
        """How often, per unit of time, an active simplex loses a link (the PITHON paper's Eqs. 13 and 14)."""
        terms = []
        for simplex, share in shares.items():
            states = self.states[self.orbits.members[simplex][0]]
            inside = states.containing(simplex)
            ending: dict[sp.Expr, dict[int, Fraction]] = defaultdict(lambda: defaultdict(Fraction))
            for orbit, active in states.active.items():
                for link, target, count in states.losses(orbit):
                    ending[self._rate(link, active)][orbit] += count * (inside[orbit] - inside[target])
            terms += [self._average(states, ended) * self.field[rate] * share for rate, ended in ending.items()]
        return total_of(terms)

    def change(self, ratio: Ratio) -> Ratio:
        """The derivative by time."""
        return ratio * 0

    def expression(self, ratio: Ratio, t: sp.Expr | None = None) -> sp.Expr:
        return readable(ratio, self.field.symbols)

    def probability(self, orbit: int) -> Ratio:
        """The probability of one state of a class."""
        states = self.states[self.orbits.members[orbit][0]]
        return self._average(states, {orbit: Fraction(1, states.sizes[orbit])})

    def simplex_block(self, simplex: int, active: bool) -> tuple[list[Ratio], Rows, Polynomial]:
        """`block` on the states in which one simplex of an orbit is active, or on the others."""
        states = self.states[self.orbits.members[simplex][0]]
        links = [states.links[link] for link in states.active[simplex]]
        finer = States(self.orbits, states.shape.fixing(links))
        inside = finer.containing(self.orbits.of(finer.shape, links))
        return self.block(states.shape, finer, [orbit for orbit, share in inside.items() if share == active])

    def block(self, shape: Shape, finer: States, kept: Sequence[int]) -> tuple[list[Ratio], Rows, Polynomial]:
        """π and Q on some of the `finer` classes of a shape's states, and the denominator of Q."""
        rows, unit = self._lumped(finer, kept)
        check_modes(rows)
        coarse = (self.orbits.of(shape, self.orbits.members[orbit][1]) for orbit in kept)
        return [self.probability(x) * finer.sizes[orbit] for x, orbit in zip(coarse, kept, strict=True)], rows, unit

    def law(self, states: States) -> tuple[dict[int, Polynomial], Polynomial]:
        """The stationary probability of each class, as numerators and their denominator."""
        if states.shape not in self._laws:
            classes = list(states.active)
            rows, _ = self._lumped(states, classes)
            check_unknowns(len(rows), [entry for row in rows for entry in row.values()])
            recurrent = recurrent_states(rows, lambda i: states.name(states.active[classes[i]]))
            self._check_single_law(states, [classes[i] for i in recurrent])
            weights = balance(rows, recurrent[0], self.solve)
            self._laws[states.shape] = dict(zip(classes, weights, strict=True)), sum(weights)
        return self._laws[states.shape]

    def solve(self, rows: Rows, right: Sequence[Polynomial]) -> Solution:
        return solve(rows, right)

    def _rate(self, link: int, active: frozenset[int]) -> sp.Expr:
        if (link, active) not in self._rates:
            self._rates[link, active] = self.orbits.model.rate_in(link, active)
        return self._rates[link, active]

    def _rates_of(self, states: States) -> list[sp.Expr]:
        rates = (self._rate(flip.link, states.active[orbit]) for orbit, flips in states.flips.items() for flip in flips)
        return list(dict.fromkeys(rates))

    def _average(self, states: States, values: Mapping[int, Fraction]) -> Ratio:
        numerators, denominator = self.law(states)
        terms = (numerators[orbit] * x.numerator / x.denominator for orbit, x in values.items() if x)
        return Ratio(sum(terms, denominator * 0), denominator)

    def _lumped(self, states: States, kept: Sequence[int]) -> tuple[Rows, Polynomial]:
        """The generator between the `kept` classes, as polynomials and their common denominator."""
        rates = self._rates_of(states)
        numerators, denominator = over_common_denominator([self.field[rate] for rate in rates])
        scaled, column = dict(zip(rates, numerators, strict=True)), {orbit: i for i, orbit in enumerate(kept)}
        rows = []
        for i, orbit in enumerate(kept):
            row = {i: denominator * 0}
            for link, target, count in states.flips[orbit]:
                rate = count * scaled[self._rate(link, states.active[orbit])]
                row[i] -= rate
                if target in column:
                    row[column[target]] = row.get(column[target], 0) + rate
            rows.append(row)
        return rows, denominator

    def _check_single_law(self, states: States, recurrent: Collection[int]) -> None:
        """The recurrent classes may hide mirror images that never reach each other, unless one is a single state."""
        sizes = [states.sizes[orbit] for orbit in recurrent]
        if min(sizes) == 1:
            return
        what = "The number of flips to follow, to see that this chain has a single stationary law,"
        check_size(sum(sizes) * len(states.links), allowed_size(FOLLOWED_FLIPS), what, "Use hypertempo.numerics.")
        # A breadth-first search through single states must reach all that the recurrent classes hold.
        waiting = [states.active[min(recurrent)]]
        reached = set(waiting)
        for state in waiting:
            new = {state ^ {link} for link in states.links if self.field[self._rate(link, state)]} - reached
            reached |= new
            waiting += new
        if len(reached) < sum(sizes):
            raise _several_laws(sum(sizes) // len(reached), states.name(waiting[0]), "its mirror image")


def total_of(terms: Iterable[Ratio]) -> Ratio:
    """The sum of one or more ratios."""
    numerators, denominator = over_common_denominator(list(terms))
    return Ratio(sum(numerators), denominator)


def check_unknowns(count: int, rates: Sequence[Polynomial]) -> None:
    affordable, remedy = float(STATES_SYMBOLIC), "Give the symbols values, or use"
    if all(rate.is_constant() for rate in rates):  # long rates make a long solution
        bits = math.lcm(*(int(constant(rate).q) for rate in rates)).bit_length()
        affordable, remedy = STATES_RATIONAL / max(1, bits / 16) ** 0.5, "Round the rates, or use"
    if count > (limit := allowed_size(affordable, growth=4)):
        raise LimitError(
            f"This chain has {count:,} different states, and the limit is {limit:,}. {remedy} hypertempo.numerics."
        )


def recurrent_states(rows: Rows, name: Callable[[int], object]) -> list[int]:
    """The states that the chain keeps returning to, if it has a single stationary law."""
    moves = [(i, j) for i, row in enumerate(rows) for j, rate in row.items() if rate]
    parts = igraph.Graph(len(rows), moves, directed=True).connected_components("strong")
    part = parts.membership
    left = {part[i] for i, j in moves if part[i] != part[j]}
    closed = sorted(members for number, members in enumerate(parts) if number not in left)
    if len(closed) > 1:
        raise _several_laws(len(closed), name(closed[0][0]), name(closed[1][0]))
    return closed[0]


def _several_laws(count: int, state: object, other: object) -> HypertempoError:
    return HypertempoError(
        f"The chain has no single stationary law: it has at least {count:,} sets of states that it never leaves, "
        f"such as those of {state} and of {other}. Give the flips out of them a rate above 0."
    )


def balance(rows: Rows, recurrent: int, solver: Callable[..., Solution] = solve) -> list[Polynomial]:
    """A solution of πQ = 0, up to a factor: the weight of a `recurrent` state is fixed, and its equation dropped."""
    others = [i for i in range(len(rows)) if i != recurrent]
    zero = rows[recurrent][recurrent] * 0
    if not others:
        return [zero + 1]
    columns = [{k: rows[i][j] for k, i in enumerate(others) if j in rows[i]} for j in others]
    weights, pivot = solver(columns, [-rows[recurrent].get(j, zero) for j in others])
    weights.insert(recurrent, pivot)
    common = common_factor(weights)
    return [weight / common for weight in weights]
