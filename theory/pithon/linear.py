"""Exact linear systems whose entries are polynomials.

A matrix is a list of sparse rows. A solution is a list of numerators and their common denominator.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

from flint import fmpq_mat, fmpz, fmpz_mat

from hypertempo.core.errors import LimitError
from hypertempo.core.limits import allowed_size
from hypertempo.theory.pithon.ratios import Polynomial, by_power, constant

TERM_PRODUCTS = 2e8  # a few seconds

Rows = Sequence[dict[int, Polynomial]]
Solution = tuple[list[Polynomial], Polynomial]


def solve(rows: Rows, right: Sequence[Polynomial]) -> Solution:
    """Solve ``rows @ u = right``."""
    ring = right[0].context()
    if len(rows) == 1:
        return list(right), rows[0][0]
    if not _is_constant(rows):
        return _solve_pencil(rows, right) or _eliminate(rows, right)
    # A matrix of numbers acts on each monomial of the right side by itself.
    monomials = list({powers: None for polynomial in right for powers in polynomial.monoms()})
    columns = fmpq_mat(len(rows), len(monomials), [p[powers] for p in right for powers in monomials])
    numerators, denominator = _dense(rows).solve(columns).numer_denom()
    found = [ring.from_dict(dict(zip(monomials, row, strict=True))) for row in numerators.tolist()]
    return found, ring.constant(denominator)


def solve_shifted(rows: Rows, x: Polynomial, right: Sequence[Polynomial]) -> Solution:
    """Solve ``(1 - x * rows) @ u = right``, where `x` is a number or a variable."""
    if x.is_constant() or not _is_constant(rows):
        shifted = [{j: -x * entry for j, entry in row.items()} for row in rows]
        return solve([row | {i: row.get(i, x * 0) + 1} for i, row in enumerate(shifted)], right)
    return _solve_by_minimal_polynomial(_dense(rows), x, right)


def _solve_by_minimal_polynomial(dense: fmpq_mat, x: Polynomial, right: Sequence[Polynomial]) -> Solution:
    """The Neumann series of ``inv(1 - x * dense)`` ends once it is multiplied by the reversed minimal polynomial.

    It is summed by Horner's rule in integers, as a series in x / scale, because fractions cost a gcd at every step.
    """
    matrix, scale = dense.numer_denom()
    ring, at, size = x.context(), x.degrees().index(1), len(right)
    coefficients = matrix.minpoly().coeffs()[::-1]
    right = [polynomial.compose(*(v * scale if v == x else v for v in ring.gens())) for polynomial in right]
    unit = reduce(fmpz.lcm, (c.q for polynomial in right for c in polynomial.coeffs()), fmpz(1))
    denominator = unit * sum(c * x**power for power, c in enumerate(coefficients))
    # The right side by power of x, with a column for each monomial in the other variables.
    column: dict[tuple[int, ...], int] = {}
    sources = defaultdict(list)
    for i, polynomial in enumerate(right):
        for powers, c in (polynomial * denominator).terms():
            sources[powers[at]].append((i, column.setdefault(powers[:at] + powers[at + 1 :], len(column)), c.p))
    terms: list[dict[tuple[int, ...], fmpz]] = [{} for _ in right]
    current = fmpz_mat(size, len(column))
    for power in range(len(coefficients) - 1 + max(p.degrees()[at] for p in right)):
        current = matrix * current
        for i, j, c in sources.pop(power, ()):
            current[i, j] += c
        monomials = [(*others[:at], power, *others[at:]) for others in column]
        for found, row in zip(terms, current.tolist(), strict=True):
            found.update(zip(monomials, row, strict=True))
    back = [v / scale if v == x else v for v in ring.gens()]
    return [ring.from_dict(found).compose(*back) for found in terms], denominator.compose(*back)


def solve_series(rows: Rows, right: Sequence[Polynomial], small: int, degree: int) -> Solution:
    """`solve`, up to the power `degree` of the variable with the number `small`. The matrix must be regular at 0."""
    zero, x = right[0] * 0, right[0].context().gens()[small]
    entries = [{j: by_power(entry, small) for j, entry in row.items()} for row in rows]
    leading = [{j: parts[0] for j, parts in row.items() if 0 in parts} for row in entries]
    sources = [by_power(polynomial, small) for polynomial in right]
    terms: list[list[Polynomial]] = []  # of each power so far, over the denominator
    denominator = zero + 1
    for power in range(degree + 1):
        step = []
        for source, row in zip(sources, entries, strict=True):
            known = (a * terms[power - i][j] for j, parts in row.items() for i, a in parts.items() if 0 < i <= power)
            step.append(source.get(power, zero) * denominator - sum(known))
        last, factor = solve(leading, step) if any(step) else (step, 1)
        terms = [*([u * factor for u in term] for term in terms), last]
        denominator *= factor
    return [sum(u * x**power for power, u in enumerate(series)) for series in zip(*terms, strict=True)], denominator


def _solve_pencil(rows: Rows, right: Sequence[Polynomial]) -> Solution | None:
    """`solve_shifted` for a matrix D - x A, with D diagonal and both constant. None for any other matrix."""
    ring = right[0].context()
    degrees = next(entry for row in rows for entry in row.values() if not entry.is_constant()).degrees()
    at = degrees.index(max(degrees))
    x, matrix, scaled = ring.gens()[at], [], []
    for i, row in enumerate(rows):
        diagonal = row[i][(0,) * ring.nvars()] if i in row else 0
        slopes = {j: entry.derivative(at) for j, entry in row.items()}
        linear = all(
            slope.is_constant() and row[j] == x * slope + diagonal * int(i == j) for j, slope in slopes.items()
        )
        if not (diagonal and linear):
            return None
        matrix.append({j: -slope / diagonal for j, slope in slopes.items()})
        scaled.append(right[i] / diagonal)
    return solve_shifted(matrix, x, scaled)


def _is_constant(rows: Rows) -> bool:
    return all(entry.is_constant() for row in rows for entry in row.values())


def _dense(rows: Rows) -> fmpq_mat:
    matrix = fmpq_mat(len(rows), len(rows))
    for i, row in enumerate(rows):
        for j, entry in row.items():
            matrix[i, j] = constant(entry)
    return matrix


def _eliminate(rows: Rows, right: Sequence[Polynomial]) -> Solution:
    """Bareiss's elimination, in which every division is exact."""
    size, zero = len(rows), right[0] * 0
    work, most_work = 0, allowed_size(TERM_PRODUCTS)

    def multiply(a: Polynomial, b: Polynomial) -> Polynomial:
        nonlocal work
        work += (len(a) + 10) * (len(b) + 10)
        if work > most_work:
            raise LimitError(
                f"Solving these {size:,} equations in symbols takes more than the limit of {most_work:,} "
                "products of terms. Give some parameters a value, or use hypertempo.numerics."
            )
        return a * b

    left = [{j: entry for j, entry in (row | {size: b}).items() if entry} for row, b in zip(rows, right, strict=True)]
    pivots, previous = [], zero + 1
    while left:
        # Markowitz's rule: the pivot with the least fill keeps the polynomials short.
        _, i, j = min((len(row) * len(e), i, j) for i, row in enumerate(left) for j, e in row.items() if j < size)
        top = left.pop(i)
        pivot = top.pop(j)
        for i, row in enumerate(left):
            lead = row.pop(j, zero)
            changed = sorted(row.keys() | top.keys() if lead else row)
            entries = {k: multiply(pivot, row.get(k, zero)) - multiply(lead, top.get(k, zero)) for k in changed}
            left[i] = {k: entry / previous for k, entry in entries.items() if entry}
        pivots.append((j, pivot, top))
        previous = pivot
    found = {size: -previous}  # back substitution, with the right side as a last column
    for j, pivot, row in reversed(pivots):
        found[j] = -sum((multiply(entry, found[k]) for k, entry in row.items()), zero) / pivot
    return [found[j] for j in range(size)], previous
