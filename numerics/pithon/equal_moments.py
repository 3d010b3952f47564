"""The moment equations of equal links in floating point, with a bound on the error.

They are solved for the law of K, the number of backward walkers that stop, because ``m(S) = E[alpha^K]``.
That law is free of alpha, so one solution serves a whole curve, and each of its terms keeps its own accuracy.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import spsolve

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.limits import allowed_size
from hypertempo.core.progress import progress
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request

if TYPE_CHECKING:
    from hypertempo.theory.pithon.orbits import Orbits

ORBITS = 3_000  # of one size, found and solved in seconds


class Level(Protocol):
    """The equations ``(1 - copy * moves) @ x = source`` of the sets of one size."""

    def source(self, stopped: FloatArray, merged: FloatArray) -> FloatArray:
        """The mean over a set's links of `stopped` without the link, plus `merged` times its chance to merge."""

    def diagonal(self, form: VoterForm) -> Any: ...

    def product(self, form: VoterForm, x: FloatArray) -> FloatArray: ...

    def solve(self, form: VoterForm, right: FloatArray, rtol: float) -> FloatArray: ...


class Equations(NamedTuple):
    """The levels from size 2 on, over `singles` sets of size 1.

    `places` finds each simplex S in its level. A row of `added` holds the sets S + j of the next level, each
    with the sum of 1/|∂l| over the links l of S that are adjacent to j.
    """

    singles: int
    levels: Sequence[Level]
    places: IntArray
    added: csr_array | None


class OrbitLevel:
    """The orbits of one size, as sparse matrices."""

    def __init__(self, orbits: Orbits, level: list[int], below: list[int]) -> None:
        equations = [equation for orbit in level for equation in orbits.equations(orbit).values()]  # of the one kind
        size = equations[0].size
        others = [{o: w for o, w in e.copied.items() if o != own} for own, e in zip(level, equations, strict=True)]
        self._leaving = np.array([float(sum(row.values()) / size) for row in others])  # 1 - staying would cancel
        self._moves, self._merges = _matrix(others, level) / size, _matrix(others, below) / size
        self._stops = _matrix([equation.removed for equation in equations], below) / size

    def source(self, stopped: FloatArray, merged: FloatArray) -> FloatArray:
        return self._stops @ stopped + self._merges @ merged

    def diagonal(self, form: VoterForm) -> FloatArray:
        return form.redraw + form.copy * self._leaving

    def product(self, form: VoterForm, x: FloatArray) -> FloatArray:
        return self.diagonal(form) * x - form.copy * (self._moves @ x)

    def solve(self, form: VoterForm, right: FloatArray, rtol: float) -> FloatArray:
        matrix = (diags_array(self.diagonal(form)) - form.copy * self._moves).tocsc()
        x = spsolve(matrix, right)
        return x + spsolve(matrix, right - self.product(form, x))  # refinement makes each small entry accurate


def orbit_equations(orbits: Orbits, targets: list[int], endings: bool) -> Equations:
    """The equations that the `targets`, orbits of one size, depend on."""
    size = orbits.size(targets[0])
    larger = [next(iter(orbits.additions(target).values())) if endings else {} for target in targets]
    sets = orbits.levels([*targets, *(orbit for row in larger for orbit in row)], allowed_size(ORBITS, growth=2))
    levels = [OrbitLevel(orbits, sets[k], sets[k - 1]) for k in range(2, len(sets))]
    places = np.array([sets[size].index(target) for target in targets])
    return Equations(len(sets[1]), levels, places, _matrix(larger, sets[-1]) if any(larger) else None)


def _matrix(rows: Sequence[Mapping[int, Any]], columns: list[int]) -> csr_array:
    number = {orbit: j for j, orbit in enumerate(columns)}
    entries = [(i, number[o], float(w)) for i, row in enumerate(rows) for o, w in row.items() if o in number]
    i, j, weight = np.array(entries).reshape(-1, 3).T
    return csr_array((weight, (i.astype(int), j.astype(int))), (len(rows), len(columns)))


def solve_equal_moments(equations: Equations, forms: Sequence[VoterForm], request: Request) -> Answer:
    """The answer for each simplex of `equations`. Points that differ only in alpha share one solution."""
    size, sharing = request.n_links, defaultdict(list)
    for i, form in enumerate(forms):
        sharing[form.copy, form.redraw].append(i)
    numbers = np.empty((4, len(forms), len(equations.places)))
    with progress("Moment equations", len(sharing)) as bar:
        for points in sharing.values():
            # Indices: value or error, K, simplex.
            own, larger = np.zeros((2, 2, size + 2, len(equations.places)))
            for links, stops, pair in _laws_of_stops(equations, forms[points[0]], len(points) > 1 or request.endings):
                if links == size:
                    own[:, stops] = [x[equations.places] for x in pair]
                elif links > size and equations.added is not None:
                    larger[:, stops] = [equations.added @ x for x in pair]
                bar.update(0)
            bar.update()
            reach = 0.0 if equations.added is None else equations.added.sum(axis=1)
            numbers[:, points] = _at_points(own, larger, reach, VoterForm(*np.array(forms)[points].T[..., None]))
    return Answer(*numbers)


def _laws_of_stops(equations: Equations, form: VoterForm, by_stops: bool) -> Iterable[tuple[int, int, tuple[Any, Any]]]:
    """For each size and each K: the coefficient of ``alpha^K`` on every set, and a bound on its error.

    That is P(K). Unless `by_stops`, all terms are summed into that of K = 1, which takes one solution for a size.
    The inverse matrix has no negative entry, so solving for the residual and the rounding bounds the error.
    """
    below = {1: (np.ones(equations.singles), np.zeros(equations.singles))}
    yield 1, 1, below[1]
    # A stop raises K by `shift`, or else its factor alpha goes into its weight.
    shift, stop = (1, form.redraw) if by_stops else (0, form.redraw * form.on)
    for size, level in enumerate(equations.levels, 2):
        found, nothing = {}, (np.zeros_like(below[1][0]),) * 2
        for stops in range(1, size + 1 if by_stops else 2):
            sources = zip(below.get(stops - shift, nothing), below.get(stops, nothing), strict=True)
            right, bound = (level.source(stop * stopped, form.copy * merged) for stopped, merged in sources)
            x = _solve(level, form, right, 1e-15)
            bound += np.abs(right - level.product(form, x)) + ROUNDING * level.diagonal(form) * np.abs(x)
            del right
            pair = x, np.abs(_solve(level, form, bound, 1e-3)) + bound
            yield size, stops, pair
            if level is not equations.levels[-1]:
                found[stops] = pair
        below = found


def _solve(level: Level, form: VoterForm, right: FloatArray, rtol: float) -> FloatArray:
    largest = np.abs(right).max()  # the squares of tiny probabilities would underflow in a norm
    return largest * level.solve(form, right / largest, rtol) if largest else np.zeros_like(right)


def _at_points(own: FloatArray, larger: FloatArray, reach: Any, form: VoterForm) -> list[FloatArray]:
    """The fields of `Answer` at each alpha, from P(K) and its error on S (`own`) and summed over S + j (`larger`).

    `reach` is the sum of the weights of the sets S + j. The rate is the PITHON paper's Eq. 14.
    """
    stops, size = np.arange(own.shape[1]), own.shape[1] - 2
    powers = form.on**stops
    activity = powers @ own[0]
    error = powers @ own[1] + size * ROUNDING * activity
    # The flow from copying is the sum of m(S) - m(S + j), which cancels where both are near alpha.
    # There the same sum is taken over alpha - m, in which the term K = 1 drops out.
    change = larger[0] - reach * own[0]
    bound = larger[1] + reach * own[1] + size * ROUNDING * (larger[0] + reach * own[0])
    geometric_sums = (np.cumsum(powers, axis=1) - powers)[:, np.maximum(stops - 1, 0)]
    gaps = form.on * form.off * geometric_sums  # alpha - alpha^K
    direct = powers @ bound <= gaps @ bound
    flow, flow_error = np.where(direct, -powers @ change, gaps @ change), np.minimum(powers @ bound, gaps @ bound)
    with np.errstate(invalid="ignore", divide="ignore"):
        rate = form.rate * (size * form.redraw * form.off + form.copy * flow / activity)
        rate_error = form.rate * form.copy * (flow_error + np.abs(flow) * error / activity) / activity
    return [activity, error, rate, rate_error + ROUNDING * rate]
