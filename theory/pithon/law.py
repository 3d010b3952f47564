"""The stationary law π of the joint states."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core.errors import HypertempoError
from hypertempo.core.link_models import LinkProcess, require_link_model
from hypertempo.core.network import Simplex
from hypertempo.core.parameters import exact_rate, parameter
from hypertempo.theory.pithon.chains import Chains, balance, check_unknowns, recurrent_state
from hypertempo.theory.pithon.moments import Moments
from hypertempo.theory.pithon.ratios import Field, Ratio, over_common_denominator
from hypertempo.theory.pithon.readable import readable
from hypertempo.theory.pithon.states import States, all_states, component_links

SHOWN_GROUPS = 12
ROW_SUM_TOLERANCE = 1e-9


class StationaryLaw(Mapping[str, sp.Expr]):
    """A mapping from each state to its probability. A row number of Q is accepted for the state's name.

    States are named by bit strings in the order of `links`, or by row numbers if Q is not of size 2^L.
    A probability is put in readable form when it is first asked for.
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
        return "\n".join(lines + [f"... {len(self):,} states in all"] * (max(self._classes) >= SHOWN_GROUPS))

    def _repr_latex_(self) -> str:
        lines = [
            "=".join(rf"\pi_{{{name}}}" for name in names) + rf"\text{{{more}}} &= {sp.latex(value)}"
            for names, more, value in self._shown()
        ]
        lines += [r"&\vdots"] * (max(self._classes) >= SHOWN_GROUPS)
        return r"$\displaystyle\begin{aligned}" + r"\\".join(lines) + r"\end{aligned}$"


class UnknownStateError(HypertempoError, KeyError):
    """Bad input that a mapping must also report as a missing key."""


def state_names(count: int) -> list[str]:
    bits = (count - 1).bit_length()
    return [f"{row:0{bits}b}" if count == 1 << bits else str(row) for row in range(count)]


def stationary(model: LinkProcess | sp.MatrixBase) -> StationaryLaw:
    """The stationary law π, with πQ = 0, as a mapping from bit strings in the order of ``model.links``.

    Exact. A `Pithon` model's law comes from its moments by Möbius inversion, for up to 16 links. That of a
    `LinkModel`, or of a generator of your own, comes from Q itself, for a handful of links.

    Parameters
    ----------
    model : Pithon, LinkModel or square matrix
        A matrix has the rate from state i to state j in row i and column j, and its rows sum to 0.

    Examples
    --------
    >>> theory.stationary(ht.Pithon(nx.complete_graph(3)))["111"]
    alpha*(alpha*(1 - sigma) + sigma)*(2*alpha*(1 - sigma) + sigma)/(2 - sigma)
    >>> up, down = sp.symbols("up down", positive=True)
    >>> theory.stationary(sp.Matrix([[-up, up], [down, -down]]))
    0: down/(down + up)
    1: up/(down + up)
    """
    if isinstance(model, sp.MatrixBase | np.ndarray | list):
        return _of_generator(model)
    require_link_model(model)
    whole = all_states(model)
    parts = [States(model, links) for links in {tuple(component_links(model.network, j)): 0 for j in whole.links}]
    law = _by_balance(model, parts) if not model.is_uniform else _by_moments(model, parts)

    def value(number: int) -> sp.Expr:
        active = set(whole.active(whole.representatives[number]))
        return math.prod(law(part, part.mask(active.intersection(part.links))) for part in parts)

    return StationaryLaw(whole.classes.tolist(), value, model.links)


def _by_balance(model: LinkProcess, parts: list[States]) -> Callable[[States, int], sp.Expr]:
    chains = Chains(model, range(model.network.n_links))
    for part in parts:
        chains.law(part)
    return lambda part, state: chains.expression(chains.probability(part, [state]))


def _by_moments(model: LinkProcess, parts: list[States]) -> Callable[[States, int], sp.Expr]:
    moments, ends = Moments(model), model.network.ends
    solved = {}
    for part in parts:
        orbits = [moments.orbits.of_pairs(ends[part.active(state)].tolist()) for state in part.representatives[1:]]
        numerators, denominator = moments.solve(orbits)
        solved[part] = [denominator, *(numerators[orbit] for orbit in orbits)]

    def law(part: States, state: int) -> sp.Expr:
        larger = np.flatnonzero(np.arange(len(part)) & state == state)
        counts = np.bincount(part.classes[larger], (-1.0) ** np.bitwise_count(larger ^ state)).astype(int).tolist()
        numerator = sum(count * moment for count, moment in zip(counts, solved[part], strict=True))
        return moments.expression(Ratio(numerator, solved[part][0]))

    return law


def _of_generator(matrix: Any) -> StationaryLaw:
    entries = _rates(matrix)
    size, field = len(entries), Field([sp.S.Zero, *(rate for row in entries for rate in row.values())])
    rates = list(dict.fromkeys([sp.S.Zero, *(rate for row in entries for rate in row.values())]))
    numerators, _ = over_common_denominator([field[rate] for rate in rates])
    check_unknowns(size, numerators)
    scaled = dict(zip(rates, numerators, strict=True))
    rows = [{j: scaled[rate] for j, rate in row.items() if scaled[rate]} for row in entries]
    moves = [(i, j) for i, row in enumerate(rows) for j in row]
    start = recurrent_state(size, moves, state_names(size).__getitem__)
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
