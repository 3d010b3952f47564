"""Averages that are right up to a power of a small quantity, at a fraction of the cost of the exact ones."""

import math
from collections.abc import Collection, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import Any

import sympy as sp

from hypertempo.core.limits import allowed_size
from hypertempo.core.voter_rule import VoterForm
from hypertempo.theory.pithon.chains import Chains
from hypertempo.theory.pithon.harmonics import multiply
from hypertempo.theory.pithon.linear import Rows, Solution, solve_series
from hypertempo.theory.pithon.moments import ORBITS_SYMBOLIC, Moments
from hypertempo.theory.pithon.orbits import SEARCH_WORK, Orbits
from hypertempo.theory.pithon.ratios import Polynomial, Ratio, over_common_denominator


class WeakCopying(Moments):
    """Sums over the backward walks with at most `degree` copies, which are right up to that power of sigma."""

    def __init__(self, orbits: Orbits, wanted: Collection[int], flows: bool, degree: int) -> None:
        self._degree, self._uniform = degree, orbits.model.is_uniform
        super().__init__(orbits, wanted, flows)

    def limit(self, forms: Collection[VoterForm]) -> tuple[int, str]:
        return allowed_size(SEARCH_WORK), "Choose a lower degree."  # nothing is solved, so only the search sets a limit

    def search(self, wanted: Collection[int], larger: Collection[int], limit: int, remedy: str) -> None:
        # The larger sets of a flow come with a factor sigma.
        self._copies = dict.fromkeys(larger, max(self._degree - 1, 0)) | dict.fromkeys(wanted, self._degree)
        waiting = list(self._copies.items())
        self._sources: dict[tuple[int, int], list[tuple[int, int]]] = {key: [] for key in waiting}
        for orbit, copies in waiting:
            if self._is_known(orbit, copies):
                continue
            for _, removed, copied in self.orbits.equations(orbit).values():
                sources = [(rest, copies) for rest in removed] + [(other, copies - 1) for other in copied if copies]
                self._sources[orbit, copies] += sources
                new = [key for key in sources if key not in self._sources]
                self._sources |= {key: [] for key in new}
                waiting += new

    def moments(self, orbits: Iterable[int]) -> Solution:
        return over_common_denominator([self._sums[orbit, self._copies[orbit]] for orbit in orbits])

    @cached_property
    def _sums(self) -> dict[tuple[int, int], Any]:
        sums: dict[tuple[int, int], Any] = {}
        for orbit, copies in sorted(self._sources, key=lambda key: (key[1], self.orbits.size(key[0]))):
            if self._is_known(orbit, copies):
                sums[orbit, copies] = self._first_terms(orbit, copies)
                continue
            row, sources = self.row(orbit), list(dict.fromkeys(self._sources[orbit, copies]))
            weights = [(row.redrawn if left == copies else row.copied)[other] for other, left in sources]
            values, scale = over_common_denominator([sums[key] for key in sources])
            (top,), bottom = self.solve_harmonics([{0: row.total}], [row.scale], [sum(map(multiply, weights, values))])
            bottom *= scale
            sums[orbit, copies] = top / bottom if bottom.is_constant() else Ratio(top, bottom)
        return sums

    def _is_known(self, orbit: int, copies: int) -> bool:
        """Whether `_first_terms` has the sum. That spares listing the last and widest steps."""
        if self.orbits.size(orbit) < self.orbits.least_unknown:
            return True
        return copies <= 1 if self._uniform else not (copies or self.orbits.model.rhythm)

    def _first_terms(self, orbit: int, copies: int) -> Any:
        """Independent links, and for equal links the chance that the first copy merges two walkers."""
        (shape, links), variables = self.orbits.members[orbit], self.variables
        if not self._uniform or len(links) < 2:
            return math.prod((variables.alphas[shape.kind(link)] for link in links), start=variables.one)
        kind = shape.kind(links[0])
        alpha, (update, copy, _) = variables.alphas[kind], variables.rates[kind]
        degrees = [shape.link_degree(a) for a, b in permutations(links, 2) if copies and (a[0] in b or a[1] in b)]
        if not degrees:
            return alpha ** len(links)
        meeting = variables.weight(sum(Fraction(1, 2) / degree for degree in degrees))
        return (meeting * (copy / update * (1 - alpha)) + alpha) * alpha ** (len(links) - 1)


class ManyNodes(Moments):
    """Perturbation around N = ∞, up to the power `degree` of the variable with the number `small`, which is 1/N."""

    def __init__(self, orbits: Orbits, wanted: Collection[int], flows: bool, degree: int, small: int) -> None:
        self._degree, self._small = degree, small
        super().__init__(orbits, wanted, flows)

    def limit(self, forms: Collection[VoterForm]) -> tuple[int, str]:
        return allowed_size(ORBITS_SYMBOLIC, growth=4), "Choose a lower order."

    def solve_level(self, rows: Rows, right: list[Polynomial]) -> Solution:
        return solve_series(rows, right, self._small, self._degree)


class RareLinks(Chains):
    """Perturbation around the empty state, up to the power `degree` of the symbol `small`, a factor on every alpha."""

    def __init__(self, orbits: Orbits, wanted: Iterable[int], degree: int, small: sp.Symbol) -> None:
        super().__init__(orbits, wanted)
        self._degree, self._small = degree, self.field.symbols.index(small)

    def solve(self, rows: Rows, right: Sequence[Polynomial]) -> Solution:
        return solve_series(rows, right, self._small, self._degree)
