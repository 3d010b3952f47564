"""Percolation conditions. Each is a branching ratio: there is a giant component when it is above 1."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from hypertempo.core import symbols
from hypertempo.core.atomic_laws import law_of_counts
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hypergraph_models import RandomHypergraph, checked_order
from hypertempo.core.law import checked
from hypertempo.core.parameters import Parameter, exact, symbol_names
from hypertempo.theory.hoad.arguments import checked_part
from hypertempo.theory.hoad.averages import average, diverges
from hypertempo.theory.hoad.branching import branching_matrix, firing_ratio, has_infinite_moment
from hypertempo.theory.hoad.configuration import mean_excess
from hypertempo.theory.hoad.kernels import over_partner, tidy
from hypertempo.theory.hoad.names import distinct_symbols
from hypertempo.theory.hoad.operator import kernel_ratio, leading_eigenvalue
from hypertempo.theory.hoad.series import factorial_sums

Conditional = Mapping[int, Mapping[int, Parameter]]


@distinct_symbols
def branching_ratio(
    model: RandomHypergraph, *, t: Parameter = None, order: Parameter = None, correlated: bool = True
) -> sp.Expr:
    """The factor by which the number of nodes grows with each step away from a node. Above 1, they percolate.

    Exact for large N if the hypergraph stays sparse: the leading eigenvalue of ``m * k(h) * p(h' | h)``, or
    of `branching_matrix`. It has a formula when the kernel, averaged over all but two members, is a sum of
    products within each block, and its matrix comes down to two rows or to numbers. `numerics` takes any kernel.

    Parameters
    ----------
    model : Hoad, HiddenVariables or Configuration
    t : number or SymPy expression, optional
        The integration time of a HOAD model, by default the symbol ``T``.
    order : int or symbol, optional
        Count only the links of this order. By default all orders count.
    correlated : bool
        False gives ``m * (<k**2> - <k>) / <k>``, which ignores degree correlations (Approximate).

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> c, N = sp.Symbol("c", positive=True), ht.symbols.N
    >>> theory.branching_ratio(ht.HiddenVariables.product(2, ht.laws.Moments(), 2 * c / N**2))
    2*c*mean_a*mean_a2
    """
    part = checked_part(model, t, order, "matching")
    if part.dynamics == "matching":
        return tidy(mean_excess(part.degrees) * mean_excess(part.sizes))
    if part.dynamics == "firing":
        if correlated or has_infinite_moment(part):
            return firing_ratio(part, t)
        return _required(leading_eigenvalue(branching_matrix(part, t=t, correlated=False)))
    mean = over_partner(part)
    if mean == 0 or diverges(mean):
        return sp.S.Zero if mean == 0 else sp.oo
    return _required(kernel_ratio(part) if correlated else leading_eigenvalue(_uncorrelated_matrix(part)))


def _uncorrelated_matrix(model: HiddenVariables) -> sp.Matrix:
    """A node that was reached by a link of the row's order leads to this many nodes by links of the column's."""
    degrees = {part.order: degree for part in model.parts if (degree := over_partner(part)) != 0}
    law, h = model.law, model.variable
    return sp.Matrix(
        [
            [m * average(own * other, law, h) / average(own, law, h) for m, other in degrees.items()]
            for own in degrees.values()
        ]
    )


def _required(eigenvalue: sp.Expr | None) -> sp.Expr:
    if eigenvalue is None:
        raise HypertempoError("This eigenvalue has no short formula. The function of the same name in numerics has it.")
    return eigenvalue


@distinct_symbols
def degree_branching_ratio(degrees: Any, order: Parameter) -> sp.Expr:
    """``m * (<k**2> - <k>) / <k>``: an uncorrelated hypergraph of order m percolates when this is above 1.

    Exact for large N.

    Parameters
    ----------
    degrees : mapping, array, Estimate, law or SymPy expression
        P(k) as ``{k: weight}``, as `degree_distribution` returns it over all k, or as an expression in the
        symbol k, summed from 0. Or else each node's degree, or their law.
    order : int or symbol

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> theory.degree_branching_ratio({1: 0.5, 2: 0.5}, order=2)
    4/3
    """
    order = checked_order(order)
    if "k" in symbol_names(degrees):
        weight = exact(degrees).xreplace({s: symbols.k for s in degrees.free_symbols if s.name == "k"})
        first, pairs = factorial_sums(weight)
    else:
        if isinstance(degrees, Estimate):
            degrees = dict(enumerate(np.atleast_1d(degrees.value)))
        law = law_of_counts("Degrees", degrees)
        first, pairs = law.moment(1), law.moment(2) - law.moment(1)
    if first == 0:
        return sp.S.Zero
    return sp.oo if pairs in (sp.oo, sp.nan) else tidy(order * pairs / first)


def conditional_entries(conditional: Conditional) -> tuple[list[int], list[tuple[int, int, Parameter]]]:
    """The degrees, and each P(k' | k) with its row and column."""
    rows = conditional.values() if isinstance(conditional, Mapping) else ()
    if not rows or not all(isinstance(row, Mapping) for row in rows):
        raise HypertempoError("Give P(k'|k) as {k: {k': probability}}, such as {1: {3: 1}, 3: {1: 0.5, 3: 0.5}}.")
    position = {whole_number("A neighbour's degree", k): i for i, k in enumerate(conditional)}
    for k, row in conditional.items():
        if missing := [other for other in row if other not in position]:
            raise HypertempoError(f"Degree {missing[0]} occurs in P(k'|{k}), but has no row of its own.")
        total = sum(
            p if isinstance(p, float) and p >= 0 else checked("A probability", p, least=0) for p in row.values()
        )
        if not symbol_names(total) and not abs(total - 1) < 1e-6:
            raise HypertempoError(f"P(k'|{k}) must sum to 1, but sums to {total}.")
    return list(position), [(position[k], position[j], p) for k, row in conditional.items() for j, p in row.items()]


def conditional_branching_ratio(conditional: Conditional, order: Parameter) -> sp.Expr:
    """The leading eigenvalue of ``m * (k' - 1) * P(k' | k)``, given as ``{k: {k': probability}}``.

    Exact for large N in a hypergraph that is correlated through degrees alone. HOAD is not: its
    activities say more than its degrees do. There is a formula for up to two degrees above 1, and
    `numerics.conditional_branching_ratio` takes any number.

    Parameters
    ----------
    conditional : mapping
    order : int or symbol

    Returns
    -------
    SymPy expression

    References
    ----------
    The manual, Hidden variables: percolation.

    Examples
    --------
    >>> p = sp.Symbol("p")
    >>> theory.conditional_branching_ratio({1: {3: 1}, 3: {1: 1 - p, 3: p}}, order=2)
    4*p
    """
    degrees, entries = conditional_entries(conditional)
    leading = [i for i, k in enumerate(degrees) if k > 1]
    found = {(row, column): exact(checked("A probability", p)) * (degrees[column] - 1) for row, column, p in entries}
    matrix = None
    if len(leading) < 3:
        matrix = sp.Matrix([[found.get((i, j), 0) for j in leading] for i in leading])
    return checked_order(order) * _required(leading_eigenvalue(matrix))
