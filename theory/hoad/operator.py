"""The branching operator of a static model, f -> sum over orders of m * mean(w(h, h1) f(h1)), as a matrix."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import sympy as sp
from sympy.polys.matrices import DomainMatrix

from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components, is_member, with_members
from hypertempo.theory.hoad.averages import average, diverges, few_values
from hypertempo.theory.hoad.factors import as_products, type_values
from hypertempo.theory.hoad.kernels import pair_kernel, root, tidy
from hypertempo.theory.hoad.sizes import is_short

LARGEST_MATRIX = 24  # rows, past which an exact eigenvalue takes too long


def kernel_ratio(model: HiddenVariables) -> sp.Expr | None:
    """The operator's leading eigenvalue, if it has a formula."""
    pair = sp.Add(*(part.order * pair_kernel(part) for part in model.parts))
    terms = _separated(model, pair)
    if terms is not None and len(terms) <= 2:
        return leading_eigenvalue(_matrix(model, terms)[0])
    atoms = few_values(model.law)
    if 0 < len(atoms) <= min(LARGEST_MATRIX, len(terms or atoms)) and is_short(pair, len(atoms) ** 2):
        h, partner = model.variable, model.member(1)
        rows = [[share * with_members(pair, {h: x, partner: y}) for y, share in atoms] for x, _ in atoms]
        return leading_eigenvalue(_reduced(sp.Matrix(rows), sp.ones(len(atoms), 1)))
    terms = []
    for inside, within in _blocks(model, pair):
        if (found := _separated(model, within)) is None or len(terms) + len(found) > LARGEST_MATRIX:
            return None
        terms += [(inside * left, right) for left, right in found]
    return leading_eigenvalue(_reduced(*_matrix(model, terms)))


def _separated(model: HiddenVariables, pair: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]] | None:
    """`pair` as a sum of products of a function of h and one of h1, both written in h."""
    if (products := as_products(pair, model.variable, model.member(1))) is None:
        return None
    parts: dict[sp.Expr, sp.Expr] = defaultdict(int)
    for coefficient, left, right in products:
        parts[left] += coefficient * right
    return list(parts.items())


def _blocks(model: HiddenVariables, pair: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
    """The indicator of each set of values of h on which `pair` has no cases in h, and `pair` there."""
    pair = pair.replace(sp.Heaviside, lambda *arguments: sp.Heaviside(*arguments).rewrite(sp.Piecewise))
    blocks = [(sp.S.One, pair)]
    for choice in _choices(model, pair):
        parts = [(sp.Piecewise((1, condition), (0, True)), known) for condition, known in choice]
        blocks = [(inside * part, within.xreplace(known)) for inside, within in blocks for part, known in parts]
        blocks = [block for block in blocks if average(block[0], model.law, model.variable) != 0]
        if len(blocks) > LARGEST_MATRIX:
            break
    return blocks


def _choices(model: HiddenVariables, pair: sp.Expr) -> Iterator[list[tuple[sp.Basic, dict[sp.Basic, sp.Basic]]]]:
    """Ways to divide the nodes, by a type or at a threshold. Each part is a condition and what it settles."""
    law, own = model.law, components(model.variable)
    cases, continuous = sp.Tuple(*pair.atoms(sp.Rel, sp.KroneckerDelta)), set(own)
    for i, x in enumerate(own if law.names else ()):
        if cases.has(x) and (types := type_values(law, i)):
            continuous.remove(x)
            yield [(sp.Eq(x, value), {x: value}) for value in types]
    for cut in sorted(pair.atoms(sp.Rel), key=sp.default_sort_key):
        members = {x for x in cut.free_symbols if is_member(x, of_vector=bool(law.names))}
        if members and members <= continuous:
            yield [(cut, {cut: sp.true}), (~cut, {cut: sp.false})]


def _matrix(model: HiddenVariables, terms: list[tuple[sp.Expr, sp.Expr]]) -> tuple[sp.Matrix, sp.Matrix]:
    """The operator on the left factors of `terms`, and in that basis its image of the constant 1."""
    factors = [*(left for left, _ in terms), 1]
    means = sp.Matrix([[average(right * left, model.law, model.variable) for left in factors] for _, right in terms])
    return means[:, :-1], means[:, -1]


def _reduced(matrix: sp.Matrix, start: sp.Matrix) -> sp.Matrix:
    """The matrix on the Krylov space of `start`, if that has one or two dimensions, as for equal blocks.

    The leading eigenfunction is positive, so the constant, and with it that space, has a share of it.
    """
    if matrix.has(sp.Float, sp.Integral, sp.Piecewise) or any(map(diverges, matrix)) or not is_short(matrix, 100):
        return matrix
    both = DomainMatrix.from_Matrix(matrix.row_join(start), composite=True).to_field()
    operator, vectors = both[:, :-1], both[:, -1]
    for size in range(1, min(matrix.rows, 3)):
        vectors = vectors.hstack(operator * vectors[:, -1])
        echelon, pivots = vectors.rref()
        if len(pivots) <= size:  # the last vector is a combination of the others
            return sp.eye(size)[:, 1:].row_join(echelon.to_Matrix()[:size, -1])
    return matrix


def leading_eigenvalue(matrix: sp.Matrix | None) -> sp.Expr | None:
    """Of a matrix with at most two rows, or of a multiple of a matrix of numbers."""
    if matrix is None:
        return None
    if any(map(diverges, matrix)):
        return sp.oo
    if matrix.rows < 2:
        return tidy(sp.Add(*matrix))
    if matrix.rows == 2:
        (a, b), (c, d) = matrix.tolist()
        return tidy((a + d + root((a - d) ** 2 + 4 * b * c)) / 2)
    scale = sp.factor_terms(matrix.trace() or sum(matrix)).as_coeff_Mul()[1]
    numbers = (matrix / scale).applyfunc(sp.cancel) if matrix.free_symbols and is_short(matrix, 100) else matrix
    size = abs(scale) if matrix.free_symbols else 1
    if all(x.is_Rational for x in numbers):
        return size * max(map(abs, sp.Poly(numbers.charpoly().all_coeffs(), sp.Symbol("x")).real_roots()))
    if all(x.is_number for x in numbers) and not numbers.has(sp.Integral):
        return size * sp.Float(np.abs(np.linalg.eigvals(np.array(numbers, float))).max())
    return None
