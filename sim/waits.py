"""Drawing the waits of a renewal clock."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from hypertempo.core.arrays import FloatArray
from hypertempo.core.jit import kernel
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.sim.uniforms import new_key, uniform

# SciPy has accurate quantiles of these. For many other laws it searches for each one, which takes far too long.
TABULATED = ("gamma", "weibull_min", "lomax")
TOLERANCE = 1e-12  # relative, of each wait
DEGREE = 7
# A tail probability's exponent and first four bits name its cell, and its other bits are the position in the cell.
POSITION_BITS = 48
FIRST_CELL, END_CELL = (np.array([2.0**-53, 0.5]).view(np.int64) >> POSITION_BITS).tolist()


@lru_cache(maxsize=16)
def wait_sampler(law: Law) -> Callable[[int, np.random.Generator], FloatArray]:
    """A function that draws as ``law.sample`` does, but from a table of quantiles where the law has one."""
    table = _quantile_table(law)
    if table is None:
        return law.sample

    def sample(n: int, rng: np.random.Generator) -> FloatArray:
        waits = np.empty(n)
        _invert(new_key(rng), table, waits)
        return waits

    return sample


def draw_length_biased(law: Law, n: int, rng: np.random.Generator) -> FloatArray:
    """Waits drawn in proportion to their length."""
    if isinstance(law, AtomicLaw):
        values, chances = law.atoms
        return rng.choice(values, n, p=values * chances / (values @ chances))
    assert isinstance(law, ContinuousLaw)
    # Rejection sampling. Between the upper quantiles at p and 2p, the one at p bounds the length.
    tails = np.ldexp(np.ones(999), -np.arange(1, 1000))
    with np.errstate(all="ignore"):
        bounds = law.upper_quantile(tails)
    envelope = np.where(np.isfinite(bounds), tails * bounds, 0)
    kept = np.empty(0)
    while len(kept) < n:
        proposals = int(1.3 * (n - len(kept))) + 100
        stratum = np.repeat(np.arange(len(tails)), rng.multinomial(proposals, envelope / envelope.sum()))
        proposed = law.upper_quantile(tails[stratum] * (1 + rng.random(len(stratum))))
        kept = np.append(kept, proposed[rng.random(len(stratum)) * bounds[stratum] < proposed])
    return rng.permutation(kept)[:n]


def _quantile_table(law: Law) -> FloatArray | None:
    """A polynomial for each cell of the lower tail, then of the upper. None unless all are within the tolerance."""
    if not isinstance(law, ContinuousLaw) or law.parameters.get("distribution") not in TABULATED:
        return None
    edges = (np.arange(FIRST_CELL, END_CELL + 1) << POSITION_BITS).view(np.float64)
    nodes = (chebyshev.chebpts1(DEGREE + 1) + 1) / 2
    positions = np.append(nodes, [0, 1])  # interpolation errs most at the ends
    tails = edges[:-1] + positions[:, None] * np.diff(edges)
    with np.errstate(all="ignore"):
        quantiles = np.hstack((law.quantile(tails), law.upper_quantile(tails)))
        coefficients = np.linalg.solve(polynomial.polyvander(nodes, DEGREE), quantiles[:-2])
        errors = polynomial.polyval(positions, coefficients).T / quantiles - 1
    return np.ascontiguousarray(coefficients.T, float) if np.all(np.abs(errors) < TOLERANCE) else None


@kernel
def _invert(key: int, table: FloatArray, waits: FloatArray) -> None:
    cells = np.empty(len(waits), np.uint32)
    for i in range(len(waits)):  # this loop vectorises, and the next does not
        u = uniform(key, i)
        bits = np.float64(min(u, 1 - u)).view(np.int64)
        cells[i] = (bits >> POSITION_BITS) - FIRST_CELL + (u > 0.5) * (END_CELL - FIRST_CELL)
        waits[i] = (bits & (2**POSITION_BITS - 1)) / 2**POSITION_BITS
    for i in range(len(waits)):
        wait = table[cells[i], DEGREE]
        for power in range(DEGREE - 1, -1, -1):
            wait = wait * waits[i] + table[cells[i], power]
        waits[i] = wait
