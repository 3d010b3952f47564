"""Random hypergraphs with given hyper-degrees."""

import itertools
import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.checks import is_finite, whole_number
from hypertempo.core.configuration import Configuration
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.laws import PerNode
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.parameters import require_numbers
from hypertempo.core.records import Origin
from hypertempo.core.seeds import Seed, fix_seed, random_stream

SECONDS_PER_OPERATION = 1e-9  # of the non-negative least squares
# About how far an entry of P(k'|k) may be from one that the degrees allow.
TOLERANCE = 0.005

Conditional = Mapping[int, Mapping[int, float]]


def configuration_model(
    degrees: ArrayLike, order: int, *, conditional: Conditional | None = None, seed: Seed = None
) -> Groups:
    """A random hypergraph in which node i is in exactly ``degrees[i]`` hyperlinks of the given order.

    Stubs are matched at random. A node that lands in a hyperlink twice swaps a stub with another
    hyperlink, which becomes rare as the hypergraph grows. The same set of nodes may occur more than once.

    Parameters
    ----------
    degrees : array of int
        Their sum must be a multiple of ``order + 1``.
    order : int
        Each hyperlink has ``order + 1`` members.
    conditional : mapping, optional
        ``P(k'|k)`` as ``{k: {k': probability}}``: the degree k' of another member, seen from a member of degree
        k. It must obey ``k P(k) P(k'|k) = k' P(k') P(k|k')``. By default degrees are uncorrelated.
    seed : int, optional
        The same seed gives the same hypergraph.

    Returns
    -------
    Groups
        All in one step, from time 0 to 1.

    References
    ----------
    The manual, Percolation in runs and data.

    Examples
    --------
    >>> measure.degrees(sim.configuration_model([3, 2, 2, 1, 1, 0], 2, seed=0))
    array([3, 2, 2, 1, 1, 0])
    """
    size, seed = whole_number("order", order) + 1, fix_seed(seed)
    degree = _checked_degrees(degrees, size)
    rng = random_stream(seed, 0)
    stubs = rng.permutation(np.repeat(np.arange(len(degree), dtype=np.int32), degree))
    if conditional is not None and len(stubs):
        stubs = _correlated(stubs, degree, size, conditional)
    offsets = np.arange(0, len(stubs) + 1, size)
    _swap_out_repeats(stubs, offsets, degree if conditional is not None else np.zeros_like(degree), rng)
    return _record(stubs, offsets, len(degree), None, seed)


def sample_configuration(model: Configuration, seed: int) -> Groups:
    """One hypergraph of the model. Groups are drawn until the stubs cannot fill the next, and those are left over."""
    require_numbers(model.unset)
    if (n := model.n) is None:
        raise HypertempoError("This needs the number of nodes. Give it with model.at(n=...).")
    check_memory(40 * n * float(1 + model.degrees.moment(1)), f"A hypergraph on {n:,} nodes", "Use fewer nodes.")
    rng = random_stream(seed, 0)
    degree = model.degrees.values if isinstance(model.degrees, PerNode) else model.degrees.sample(n, rng)
    stubs = rng.permutation(np.repeat(np.arange(n, dtype=np.int32), degree.astype(np.int64)))
    values, chances = model.sizes.atoms
    values, chances = values[values > 0].astype(np.int64), chances[values > 0]
    offsets = np.append(0, np.cumsum(rng.choice(values, len(stubs) // values.min(), p=chances / chances.sum())))
    offsets = offsets[offsets <= len(stubs)]
    stubs = stubs[: offsets[-1]]
    _check_gale_ryser(np.bincount(stubs, minlength=n), np.diff(offsets))
    _swap_out_repeats(stubs, offsets, np.zeros(n, int), rng)
    return _record(stubs, offsets, n, model, seed)


def _record(members: IntArray, offsets: IntArray, n: int, model: Configuration | None, seed: int) -> Groups:
    origin = Origin(model, seed, "configuration model")
    return Groups(range(n), offsets, members, np.zeros(len(offsets) - 1), (0.0, 1.0), 1.0, origin=origin)


def _check_gale_ryser(degree: IntArray, sizes: IntArray) -> None:
    """The Gale-Ryser condition: the j nodes of largest degree can fill at most j places of each group."""
    larger = len(sizes) - np.cumsum(np.bincount(sizes, minlength=len(degree)))[: len(degree)]
    if np.any(np.cumsum(np.sort(degree)[::-1]) > np.cumsum(larger)):
        raise HypertempoError("With these degrees and sizes some group would hold a node twice. Use more nodes.")


def _checked_degrees(degrees: ArrayLike, size: int) -> IntArray:
    given = np.asarray(degrees)
    if given.ndim != 1 or not len(given) or given.dtype.kind not in "iuf" or not np.all(np.floor(abs(given)) == given):
        raise HypertempoError("degrees must hold a whole number of at least 0 for each node.")
    total = given.sum(dtype=float)
    check_memory(40 * total, f"A hypergraph with {total:.3g} stubs", "Use smaller degrees.")
    if total % size:
        raise HypertempoError(
            f"The degrees add up to {total:,.0f}, which does not fill groups of {size}. Add {-total % size:.0f} in all."
        )
    if given.max() > total / size:
        raise HypertempoError(
            f"A node cannot be in {given.max():,.0f} of {total / size:,.0f} hyperlinks. Lower it, or raise the others."
        )
    return given.astype(np.int64)


def _correlated(stubs: IntArray, degree: IntArray, size: int, conditional: Conditional) -> IntArray:
    """Order shuffled stubs into hyperlinks. Those that rounding leaves over fill the last ones."""
    classes, stub_class, supply = np.unique(degree[stubs], return_inverse=True, return_counts=True)
    compositions, shares = _compositions(classes.tolist(), supply / len(stubs), size, conditional)
    used = np.bincount(compositions.ravel(), np.repeat(shares, size), len(classes))
    with np.errstate(divide="ignore"):
        counts = np.floor(shares * np.min(supply / used) + 1e-9).astype(np.int64)
    wanted = np.repeat(compositions, counts, axis=0).ravel()
    spare = np.repeat(np.arange(len(classes)), supply - np.bincount(wanted, minlength=len(classes)))
    # Dealing the spare stubs out in turn mixes their degrees.
    wanted = np.concatenate((wanted, spare.reshape(size, -1).T.ravel()))
    ordered = np.empty_like(stubs)
    ordered[np.argsort(wanted, kind="stable")] = stubs[np.argsort(stub_class, kind="stable")]
    return ordered


def _compositions(
    classes: list[int], stub_share: FloatArray, size: int, conditional: Conditional
) -> tuple[IntArray, FloatArray]:
    """The degrees that a hyperlink's members can have, and shares of these whose pairs follow P(k'|k)."""
    from scipy.optimize import nnls

    try:
        given = [[conditional[k].get(other, 0) for other in classes] for k in classes]
    except (KeyError, IndexError, AttributeError, TypeError):
        raise HypertempoError(f"conditional needs a row {{k': probability}} for each k in {classes}.") from None
    if not all(is_finite(p) and p >= 0 for row in given for p in row) or not np.allclose(np.sum(given, 1, float), 1):
        raise HypertempoError(f"Each row of conditional must be probabilities of the degrees {classes} that sum to 1.")
    if size > 2:
        kinds, pairs_of_degrees = math.comb(len(classes) + size - 1, size), math.comb(len(classes) + 1, 2)
        what, remedy = f"Mixing {len(classes)} different degrees in groups of {size}", "Use fewer different degrees."
        check_memory(kinds * (48 * pairs_of_degrees + 24 * size), what, remedy)
        check_time(kinds * (pairs_of_degrees**2 + 1000 * size) * SECONDS_PER_OPERATION, what, remedy)
    joint = stub_share[:, None] * np.array(given, float)
    upper = np.triu_indices(len(classes))
    target = (joint + joint.T - np.diag(np.diag(joint)))[upper]
    compositions = np.array(list(itertools.combinations_with_replacement(range(len(classes)), size)))
    if np.max(np.abs(joint - joint.T) / stub_share) > 2 * TOLERANCE:
        raise HypertempoError("conditional does not fit these degrees: k P(k) P(k'|k) must equal k' P(k') P(k|k').")
    if size == 2:
        return compositions, target
    first, second = ((compositions[..., None] == np.arange(len(classes))).sum(axis=1)[:, side] for side in upper)
    pairs = first * np.where(upper[0] == upper[1], first - 1, 2 * second) / (size * (size - 1))
    scale = np.minimum.outer(stub_share, stub_share)[upper]  # so that rare degrees are matched as well as common ones
    shares, gap = nnls((pairs / scale).T, target / scale)
    if gap > 4 * TOLERANCE:
        raise HypertempoError(f"No groups of {size} have pairs that follow this P(k'|k). Make it less disassortative.")
    return compositions, shares


def _swap_out_repeats(members: IntArray, offsets: IntArray, kind: IntArray, rng: np.random.Generator) -> None:
    """Swap each repeated member into a hyperlink that lacks it, for a node of its own kind if one can be found."""
    sizes = np.diff(offsets)
    group, places = np.repeat(np.arange(len(sizes)), sizes), np.arange(sizes.max(initial=0))
    ordered = np.sort(group * len(kind) + members)
    for row in np.unique(group[1:][ordered[1:] == ordered[:-1]]):
        own = members[offsets[row] : offsets[row + 1]]
        for position in range(1, len(own)):
            tries = 16
            while (node := own[position]) in own[:position]:
                stubs = rng.integers(len(members), size=min(tries, len(members)))
                other, offered = group[stubs, None], members[stubs]
                fits = ~np.any(members[offsets[other] + places % sizes[other]] == node, axis=1)
                if tries <= 64 * len(members):  # failing that, the repeat moves on to the node that comes in
                    fits &= ~np.isin(offered, own) & ((kind[offered] == kind[node]) | (tries > 4 * len(members)))
                if fits.any():
                    pick = np.argmax(fits)
                    own[position], members[stubs[pick]] = offered[pick], node
                tries *= 2
