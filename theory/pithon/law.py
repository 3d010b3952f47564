"""The generator Q and the stationary law π, over all joint states.

A state is a number whose binary digits, read from the left, are the states of the links.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.network import Simplex
from hypertempo.core.parameters import Parameter, exact_rate, parameter
from hypertempo.theory.pithon import harmonics
from hypertempo.theory.pithon.chains import Chains, balance, check_unknowns, recurrent_states, total_of
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.orbits import Orbits
from hypertempo.theory.pithon.ratios import Field, Ratio, over_common_denominator
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.shapes import Shape, automorphisms
from hypertempo.theory.pithon.simplices import checked_instant
from hypertempo.theory.pithon.solvers import Solver, orbits_of
from hypertempo.theory.pithon.states import States

GENERATOR_ROWS, LISTED_STATES = 2**12, 2**16  # a few seconds
SHOWN_GROUPS = 12
ROW_SUM_TOLERANCE = 1e-9


class StationaryLaw(Mapping[str, sp.Expr]):
    """A mapping from each state to its probability. A row number of Q is accepted for the state's name.

    States are named by bit strings in the order of `links`, or by row numbers if Q is not of size 2^L.
    A probability is put in readable form when it is first asked for. `stationary` builds this mapping.

    Parameters
    ----------
    classes : sequence of int
        For each state, the number of its class of states that are alike by symmetry.
    value : callable
        From the number of a class to the probability of one of its states.
    links : sequence of pairs of nodes
    """

    def __init__(self, classes: Sequence[int], value: Callable[[int], sp.Expr], links: Sequence[Simplex] = ()) -> None:
        self._classes, self._value, self.links = classes, cache(value), tuple(links)
        self._rows = {name: row for row, name in enumerate(state_names(len(classes)))}

    def __getitem__(self, state: str | int) -> sp.Expr:
        row = int(state) if isinstance(state, Integral) else self._rows.get(str(state), -1)
        if not 0 <= row < len(self):
            raise UnknownStateError(f"{state!r} is not a state. Name one as {next(reversed(self._rows))!r} does.")
        return self._value(self._classes[row])

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._classes)

    def groups(self) -> Iterator[tuple[list[str], sp.Expr]]:
        """The states that are alike by symmetry, with the probability that each of them has."""
        members: dict[int, list[str]] = {}
        for name, number in zip(self, self._classes, strict=True):
            members.setdefault(number, []).append(name)
        return ((names, self._value(number)) for number, names in members.items())

    def apply(self, function: Callable[[sp.Expr], sp.Expr]) -> StationaryLaw:
        """The same states, with `function` applied to each probability."""
        return StationaryLaw(self._classes, self._values(function).__getitem__, self.links)

    def _values(self, function: Callable[[sp.Expr], sp.Expr] = lambda x: x) -> dict[int, sp.Expr]:
        return {number: function(self._value(number)) for number in dict.fromkeys(self._classes)}

    def __reduce__(self) -> tuple[Any, ...]:
        return StationaryLaw, (self._classes, self._values().__getitem__, self.links)

    def _shown(self) -> Iterator[tuple[list[str], str, sp.Expr]]:
        for names, value in islice(self.groups(), SHOWN_GROUPS):
            yield names[:3], f" = ... ({len(names):,} states)" if len(names) > 3 else "", value

    def __repr__(self) -> str:
        lines = [f"{' = '.join(names)}{more}: {value}" for names, more, value in self._shown()]
        if max(self._classes) >= SHOWN_GROUPS:
            lines.append(f"... {len(self):,} states in all")
        return "\n".join(lines)

    def _repr_latex_(self) -> str:
        lines = [
            "=".join(rf"\pi_{{{name}}}" for name in names) + rf"\text{{{more}}} &= {sp.latex(value)}"
            for names, more, value in self._shown()
        ]
        if max(self._classes) >= SHOWN_GROUPS:
            lines.append(r"&\vdots")
        return r"$\displaystyle\begin{aligned}" + r"\\".join(lines) + r"\end{aligned}$"


class UnknownStateError(HypertempoError, KeyError):
    """Bad input that a mapping must also report as a missing key."""


def state_names(count: int) -> list[str]:
    bits = (count - 1).bit_length()
    return [f"{row:0{bits}b}" if count == 1 << bits else str(row) for row in range(count)]


def generator(model: LinkProcess) -> sp.ImmutableSparseMatrix:
    """The transition-rate matrix Q of the joint states of all links, the PITHON paper's Eq. 11.

    Row ``int(state, 2)`` belongs to a bit string in the order of ``model.links``. Under a rhythm it holds the time t.
    Exact; up to 12 links.

    Parameters
    ----------
    model : Pithon or LinkModel

    Returns
    -------
    sympy.ImmutableSparseMatrix

    Examples
    --------
    >>> q = theory.generator(ht.Pithon(nx.complete_graph(3)))
    >>> q.shape, q[0b111, 0b111], q[0b111, 0b011]
    ((8, 8), -3*(1 - sigma)/tau, (1 - sigma)/tau)
    """
    require_link_model(model)
    bits = _bits(model, GENERATOR_ROWS)
    states = ({link for link, bit in enumerate(bits) if state & bit} for state in range(1 << len(bits)))
    rates = [[model.rate_in(link, active) for link in range(len(bits))] for active in states]
    field = Field(rate for row in rates for rate in row)

    @cache
    def total(*counts: tuple[sp.Expr, int]) -> sp.Expr:
        return readable(total_of(field[rate] * count for rate, count in counts), field.symbols)

    entries: dict[tuple[int, int], sp.Expr] = {}
    for state, row in enumerate(rates):
        entries |= {(state, state ^ bit): total((rate, 1)) for bit, rate in zip(bits, row, strict=True)}
        entries[state, state] = total(*((rate, -Counter(row)[rate]) for rate in sorted(set(row), key=hash)))
    return sp.ImmutableSparseMatrix(len(rates), len(rates), entries)


def stationary(model: LinkProcess | sp.MatrixBase, *, t: Parameter = None) -> StationaryLaw:
    """The stationary law π, with πQ = 0, as a mapping from bit strings in the order of ``model.links``.

    Exact, for up to 16 links. A linear model's law comes from its moments by Möbius inversion. With closure, for a
    `LinkModel`, or for a generator of your own, it comes from Q itself.

    Parameters
    ----------
    model : Pithon, LinkModel or square matrix
        A matrix has the constant rate from state i to state j in row i and column j, and its rows sum to 0.
    t : number or SymPy expression, optional
        Under a rhythm, the time at which the periodic law is taken. By default, its mean over time.

    Returns
    -------
    StationaryLaw

    References
    ----------
    The manual, PITHON: derivations, the stationary law.

    Examples
    --------
    >>> theory.stationary(ht.Pithon(nx.complete_graph(3)))["111"]
    alpha*(alpha*(1 - sigma) + sigma)*(2*alpha*(1 - sigma) + sigma)/(2 - sigma)
    >>> up, down = sp.symbols("up down", positive=True)
    >>> theory.stationary(sp.Matrix([[-up, up], [down, -down]]))
    0: down/(down + up)
    1: up/(down + up)
    """
    t = checked_instant(t)
    if isinstance(model, sp.MatrixBase | np.ndarray | list):
        return _of_generator(model)
    require_link_model(model)
    bits, orbits = _bits(model, LISTED_STATES), orbits_of(model)
    pairs = model.network.ends.tolist()
    parts = []  # each component's shape, and the bit of each of its links
    for part in orbits.components.split(pairs):
        shape, links = orbits.components.placed(part)
        parts.append((shape, {link: bits[pairs.index(pair)] for link, pair in zip(links, part, strict=True)}))
    solve = _by_balance if model.linear_form is None else _by_moments
    solver, probability = solve(orbits, [shape for shape, _ in parts])
    representatives, classes = np.unique(_first_alike(model, bits), return_inverse=True)

    def value(number: int) -> sp.Expr:
        state = int(representatives[number])
        active = (orbits.of(shape, (link for link, bit in own.items() if state & bit)) for shape, own in parts)
        return solver.expression(reduce(harmonics.product, map(probability, active)), t)

    return StationaryLaw(classes.tolist(), value, model.links)


def _bits(model: LinkProcess, affordable: int) -> list[int]:
    """The bit of each link in a state, if the default budget affords to list `affordable` states."""
    links, limit = model.network.n_links, allowed_size(affordable).bit_length() - 1
    if links > limit:
        raise LimitError(
            f"This needs all 2^{links} joint states of {links:,} links, and the limit is {limit} links. "
            "Use a smaller network, or hypertempo.numerics."
        )
    return [1 << place for place in reversed(range(links))]


def _first_alike(model: LinkProcess, bits: list[int]) -> np.ndarray:
    """For each state, the first one that a symmetry maps it to."""
    network, size = model.network, len(bits)
    colours = [1] * size if model.link_kinds is None else (model.link_kinds + 1).tolist()
    if model.linear_form:  # it sees only the line graph, which may have more symmetries
        edges = [(i, j) for i in range(size) for j in network.adjacent_links(i) if j < i]
    else:
        nodes, ends = np.unique(network.ends.ravel(), return_inverse=True)
        edges, colours = [(i // 2, size + node) for i, node in enumerate(ends.tolist())], colours + [0] * len(nodes)
    symmetries = automorphisms(colours, edges)
    states = first = np.arange(1 << size)
    images = [((states[:, None] & bits) > 0) @ np.take(bits, symmetry[:size]) for symmetry in symmetries]
    while True:  # label propagation along the generators
        lower = np.min([first, *(first[image] for image in images)], axis=0)
        if np.array_equal(first, lower):
            return first
        first = lower[lower]


def _by_balance(orbits: Orbits, shapes: list[Shape]) -> tuple[Solver, Callable[[int], Ratio]]:
    chains = Chains(orbits, [orbits.of(shape, ()) for shape in shapes])
    for states in chains.states.values():
        chains.law(states)
    return chains, chains.probability


def _by_moments(orbits: Orbits, shapes: list[Shape]) -> tuple[Solver, Callable[[int], Ratio]]:
    parts = {shape: States(orbits, shape) for shape in dict.fromkeys(shapes)}
    moments = Moments(orbits, [orbit for states in parts.values() for orbit in states.active])
    moments.moments(())  # so that a refusal comes now

    def probability(orbit: int) -> Ratio:
        """Möbius inversion: the alternating sum of the moments of all supersets."""
        states = parts[orbits.members[orbit][0]]
        supersets = {other: share * states.sizes[other] for other, share in states.containing(orbit).items() if share}
        return moments.combination({x: n * (-1) ** (orbits.size(x) - orbits.size(orbit)) for x, n in supersets.items()})

    return moments, probability


def _of_generator(matrix: Any) -> StationaryLaw:
    entries = _rates(matrix)
    rates = list(dict.fromkeys([sp.S.Zero, *(rate for row in entries for rate in row.values())]))
    size, field = len(entries), Field(rates)
    numerators, _ = over_common_denominator([field[rate] for rate in rates])
    check_unknowns(size, numerators)
    scaled = dict(zip(rates, numerators, strict=True))
    rows = [{j: scaled[rate] for j, rate in row.items() if scaled[rate]} for row in entries]
    start = recurrent_states(rows, state_names(size).__getitem__)[0]
    weights = balance([row | {i: -sum(row.values(), numerators[0])} for i, row in enumerate(rows)], start)
    first: dict[str, int] = {}
    classes = [first.setdefault(str(weight), len(first)) for weight in weights]
    total = sum(weights)
    return StationaryLaw(classes, lambda number: readable(Ratio(weights[classes.index(number)], total), field.symbols))


def _rates(matrix: Any) -> list[dict[int, sp.Expr]]:
    """The exact rates off the diagonal of a user's generator, row by row."""
    if isinstance(matrix, sp.MatrixBase):
        shape, entries = matrix.shape, matrix.todok()
    else:
        array = np.array(matrix, dtype=object)
        shape, entries = array.shape, dict(np.ndenumerate(array))
    if len(shape) != 2 or not 0 < shape[0] == shape[1]:
        raise HypertempoError(f"A generator is a square matrix, but this one has the shape {shape}.")
    check_unknowns(shape[0], ())
    checked = {entry: exact_rate(parameter("An entry of Q", entry)) for entry in dict.fromkeys(entries.values())}
    if any(symbol.name == "t" for rate in checked.values() for symbol in rate.free_symbols):
        raise HypertempoError("Q holds the time t, so πQ = 0 does not give its law. Use theory.stationary(model, t=).")
    # Row sums are tried at one arbitrary point, because a diagonal summed in floats is off by its rounding.
    symbols = sorted({symbol for rate in checked.values() for symbol in rate.free_symbols}, key=str)
    point = {symbol: 1 / sp.Float(i + math.pi) for i, symbol in enumerate(symbols)}
    values = {entry: complex(rate.xreplace(point)) for entry, rate in checked.items()}
    rows: list[dict[int, sp.Expr]] = [{} for _ in range(shape[0])]
    sums = np.zeros((shape[0], 2), complex)
    for (i, j), entry in entries.items():
        sums[i] += values[entry], abs(values[entry])
        if i != j and checked[entry].is_negative:
            raise HypertempoError(f"Q[{i}, {j}] = {entry} is a negative rate. Only the diagonal may be below 0.")
        if i != j and checked[entry] != 0:
            rows[i][j] = checked[entry]
    if (wrong := np.flatnonzero(abs(sums[:, 0]) > ROW_SUM_TOLERANCE * sums[:, 1].real)).size:
        raise HypertempoError(
            f"Row {wrong[0]} of Q does not sum to 0. The diagonal holds minus the rate of leaving each state; "
            "if the columns sum to 0, pass the transpose."
        )
    return rows
