"""Growing rules for a static model's law, cut where its kernels break in one member alone."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import product, takewhile

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.law import Law
from hypertempo.core.laws import Joint
from hypertempo.numerics.hoad.break_points import own_breaks
from hypertempo.numerics.hoad.law_rules import Nodes, atom_count, axis_of, block_rule, cut_rule, rule
from hypertempo.numerics.hoad.refinement import LEVELS
from hypertempo.numerics.hoad.sobol_rules import sobol_rule

GAUSS_SIZES = (1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 48, 64, 96, 128, 192, 256, 384, 512)
PIECE = 32  # the most nodes in one Gauss rule
FINE_POINTS = 2**15


def fine_rules(model: HiddenVariables) -> Iterator[tuple[FloatArray, FloatArray, int]]:
    """Rules for means over one node, each with the number of coarser ones that its error needs."""
    if not model.law.names:
        axis = axis_of(model.law)
        cuts = axis.coordinate(own_breaks(model, model.variable, axis.probes))
        yield from ((*rule(axis, level, cuts), 1) for level in LEVELS[:4])
    elif atom_count(model.law) <= max(FINE_POINTS, min(model.n or 0, 10**7)):
        values, weights = model.law.atoms
        yield values, weights, 0
    else:
        yield from ((*each, 3) for each in list(small_rules(model, FINE_POINTS))[-4:])


def small_rules(model: HiddenVariables, largest: float) -> Iterator[Nodes]:
    """Gauss rules of up to `largest` nodes, or Sobol' points for a vector of which no good product rule is so small."""
    law = model.law
    if not law.names:
        rules = (_gauss_blocks(model, law, model.variable, size) for size in GAUSS_SIZES)
    elif isinstance(law, Joint) and _product_size(law, 8) <= largest:
        rules = (_product_rule(model, law, size) for size in GAUSS_SIZES)
    else:
        points = (sobol_rule(law, 1, 2**level, seed=level) for level in range(4, 20))
        rules = ((values[weights > 0], weights[weights > 0]) for values, weights in points)
    return takewhile(lambda found: len(found[1]) <= largest, rules)


def _product_size(law: Joint, size: int) -> float:
    return sum(math.prod(min(atom_count(part), size) for part in parts) for parts, _ in law.terms)


def _product_rule(model: HiddenVariables, law: Joint, size: int) -> Nodes:
    values: list[tuple[float, ...]] = []
    weights = []
    for parts, share in law.terms:
        rules = [_gauss_blocks(model, part, x, size) for part, x in zip(parts, model.variable, strict=True)]
        values += product(*(nodes for nodes, _ in rules))
        weights.append(reduce(np.kron, (each for _, each in rules), np.array([float(share)])))
    return np.array(values), np.concatenate(weights)


def _gauss_blocks(model: HiddenVariables, law: Law, x: sp.Symbol, size: int) -> Nodes:
    """About `size` values of the component x between each two breaks. A few atoms are types, and stay as they are."""
    if atom_count(law) <= max(size, 8):
        return law.atoms
    axis = axis_of(law)
    breaks = own_breaks(model, x, axis.probes)
    if (pieces := math.ceil(size / PIECE)) > 1:
        breaks = np.union1d(breaks, block_rule(cut_rule(axis, 1, breaks), pieces - 1)[0])
    return block_rule(cut_rule(axis, 1, breaks), size // pieces)
