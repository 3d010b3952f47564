"""Exact degrees of a static model on its own N nodes, however dense it is.

Under a law the other nodes' variables are independent, and two sets depend on each other through the members
that they share. With per-node values the population is fixed, and all sets are independent.
"""

import math
from collections.abc import Iterator
from itertools import product
from typing import NoReturn

import sympy as sp
from sympy.utilities.iterables import partitions

from hypertempo.core.counts import Binomial
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components, with_members
from hypertempo.core.laws import PerNode
from hypertempo.core.limits import check_time
from hypertempo.core.parameters import symbol_names
from hypertempo.theory.hoad.averages import average, diverges, mixture
from hypertempo.theory.hoad.kernels import log_generating_function, mean_kernel, over_partner, pair_kernel, tidy

Sets = tuple[frozenset[int], ...]  # the numbers of the other members of some sets that hold one node

SECONDS_PER_AVERAGE = 0.02  # over one variable
SECONDS_PER_POLYNOMIAL = 0.001
WRITTEN_POWER = 100  # SymPy would multiply out a higher power of a fraction
REMEDY = "Pass sparse=True for the limit of a large, sparse hypergraph."


def has_equal_sets(model: HiddenVariables) -> bool:
    """Whether all sets of a node have the same probability, because the kernel or the law is constant."""
    low, high = model.law.support
    return low == high or not model.kernel.has(*components(model.variable), sp.Indexed)


def has_given_values(model: HiddenVariables) -> bool:
    """Whether the model has one given value for each node, and these matter."""
    return isinstance(model.law, PerNode) and not has_equal_sets(model)


def expected_degree(model: HiddenVariables, own: sp.Expr) -> sp.Expr:
    parts = (_over_sets(x, own, x.kernel) if has_given_values(x) else over_partner(x, own=own) for x in model.parts)
    return tidy(sp.Add(*parts))


def degree_law(model: HiddenVariables, own: sp.Expr) -> Binomial:
    """The degree of a node with the value `own`, where its sets are independent trials with one probability."""
    if len(model.orders) > 1 or (not has_equal_sets(model) and (model.order != 1 or has_given_values(model))):
        _refuse(model, "The law of a degree")
    return Binomial(model.candidates, mean_kernel(model, own))


def generating_function(model: HiddenVariables, own: sp.Expr, z: sp.Expr) -> sp.Expr:
    if len(model.orders) > 1:
        _refuse(model, "The generating function")
    if has_given_values(model):
        return sp.exp(_over_sets(model, own, log_generating_function(model.kernel, z)))
    return degree_law(model, own).generating_function(z)


def degree_distribution(model: HiddenVariables, k: sp.Expr) -> sp.Expr:
    degree = degree_law(model, model.variable)
    return mixture(Binomial(degree.trials, _capped(model, degree.chance)).probability(k), model.law, model.variable)


def factorial_moments(model: HiddenVariables, power: int) -> list[sp.Expr]:
    """The factorial moments of a node's degree up to `power`, given its variable."""
    if len(model.orders) > 1:
        if power > 1:
            _refuse(model, "This moment")
        return [sp.S.One, expected_degree(model, model.variable)][: power + 1]
    h, order = model.variable, model.order
    if has_given_values(model):  # by Newton's identities, from the power sums of the sets' probabilities
        sums = [_over_sets(model, h, model.kernel ** (i + 1), calls=power) for i in range(power)]
        moments = [sp.S.One]
        for r in range(power):
            moments.append(sp.Add(*((-1) ** i * sp.ff(r, i) * sums[i] * moments[r - i] for i in range(r + 1))))
        return moments
    if has_equal_sets(model) or order == 1 or power < 2:
        return [Binomial(model.candidates, mean_kernel(model, h)).factorial_moment(r) for r in range(power + 1)]
    if symbol_names(order):
        _refuse(model, "This moment")
    # A further set takes its members from the regions of the earlier sets' Venn diagram, or from outside.
    overlaps = math.prod(math.comb(min(2**i - 1, i * order) + order, order) for i in range(power))
    _check_time(model, overlaps * order * power, "The exact moment")
    moments, tuples = [sp.S.One], [(sp.S.One, Sets())]
    for _ in range(power):
        tuples = [(ways * more, longer) for ways, sets in tuples for more, longer in _with_another(model, sets)]
        moments.append(sp.Add(*(ways * _all_joined(model, h, [{0, *x} for x in sets]) for ways, sets in tuples)))
    return moments


def hidden_neighbour_degree(model: HiddenVariables, own: sp.Expr) -> sp.Expr:
    """Given the link of the nodes 0 to m, the mean number of other links of node 1."""
    order, chance = model.order, mean_kernel(model, own)
    if has_equal_sets(model):
        with_node = model.candidates * order / (model.size - 1)
        return (with_node - 1) * chance + (model.candidates - with_node) * mean_kernel(model, model.law.support[0])
    if has_given_values(model) or symbol_names(order):
        _refuse(model, "The neighbours' degree")
    _check_time(model, 4 * order**2, "The exact degree of neighbours")
    link, total = set(range(order + 1)), sp.S.Zero
    for node, shared in product(({0}, set[int]()), range(order)):
        if fresh := order - len(node) - shared:
            other = {*node, *range(1, shared + 2), *range(order + 1, order + 1 + fresh)}
            ways = math.comb(order - 1, shared) * sp.binomial(model.size - order - 1, fresh)
            total += ways * _all_joined(model, own, [link, other])
    return tidy(total / chance)


def neighbour_degree(model: HiddenVariables, k: sp.Expr) -> sp.Expr:
    h, sets = model.variable, model.candidates
    chance = degree_law(model, h).chance
    if (k - sets).is_positive:
        raise HypertempoError(f"A node is in only {sets} sets, so none has the degree {k}.")
    if has_equal_sets(model):  # the other k - 1 links fall evenly on the sets, and some hold the neighbour
        shared = sets * model.order / (model.size - 1)
        return (
            1
            + (sets - shared) * with_members(chance, {h: model.law.support[0]})
            + (k - 1) * (shared - 1) / sp.Max(sets - 1, 1)
        )
    if sets == 1:
        return sp.S.One
    # A neighbour's further link closes a triangle with the node or does not. The other N - 3 nodes are binomial.
    path, triangle = _all_joined(model, h, [{0, 1}, {1, 2}]), _all_joined(model, h, [{0, 1}, {1, 2}, {0, 2}])
    others = Binomial(sets - 2, _capped(model, chance))
    weighted = triangle * others.probability(k - 2) + (path - triangle) * others.probability(k - 1)
    return 1 + sets * (sets - 1) * mixture(weighted, model.law, h) / (k * degree_distribution(model, k))


def distinct_neighbours(model: HiddenVariables) -> sp.Expr:
    """Given the values of two nodes, the sets that hold both are independent trials, up to order 2."""
    apart = sp.S.One
    for part in model.parts:
        if not has_equal_sets(part) and (has_given_values(part) or part.order not in (1, 2)):
            _refuse(part, "The number of distinct neighbours")
        chance = _capped(part, pair_kernel(part) / part.candidates)
        sets = sp.binomial(model.size - 2, part.order - 1)
        is_large = sets.is_Integer and sets > WRITTEN_POWER
        apart *= sp.exp(sets * log_generating_function(chance, sp.S.Zero)) if is_large else (1 - chance) ** sets
    return (model.size - 1) * (1 - mixture(mixture(apart, model.law, model.member(1)), model.law, model.variable))


def checked_degree(degree: sp.Expr) -> sp.Expr:
    """A mean of degrees, which on N nodes only a kernel above 1 can make infinite."""
    if diverges(degree):
        raise HypertempoError(f"The kernel passes 1 in the law's heavy tail. Cap it with sp.Min(1, ...). {REMEDY}")
    return degree


def _check_time(model: HiddenVariables, averages: float, what: str) -> None:
    each = SECONDS_PER_POLYNOMIAL if model.kernel.is_polynomial(*components(*model.variables)) else SECONDS_PER_AVERAGE
    check_time(min(averages, 1e300) * each, what, REMEDY)


def _refuse(model: HiddenVariables, quantity: str) -> NoReturn:
    if len(model.orders) > 1:
        case = "for several orders together"
    else:
        case = "with one value for each node" if has_given_values(model) else f"at order {model.order}"
    reason = "has a given number of nodes" if model.n else "is not known to stay sparse as N grows"
    raise HypertempoError(f"{quantity} has no exact formula {case}, and this model {reason}. {REMEDY}")


def _capped(model: HiddenVariables, chance: sp.Expr) -> sp.Expr:
    """An unbounded law may pass 1 in a tail of negligible weight, where a high power of 1 - chance would not be."""
    unbounded = any(end.is_infinite for end in components(*model.law.support))
    return sp.Min(1, chance, evaluate=False) if unbounded and chance.has(*components(model.variable)) else chance


def _all_joined(model: HiddenVariables, own: sp.Expr, sets: list[set[int]]) -> sp.Expr:
    """The probability that all of these sets are joined, if node 0 has the value `own`."""
    others = {i: model.member(i) for i in sorted(set[int]().union(*sets)) if i}
    values = others | {0: own}
    members = (dict(zip(model.variables, map(values.get, sorted(x)), strict=True)) for x in sets)
    kernels = (with_members(model.kernel, each) for each in members)
    return average(sp.Mul(*kernels), model.law, *others.values())


def _with_another(model: HiddenVariables, sets: Sets) -> Iterator[tuple[sp.Expr, Sets]]:
    """Each way for one more set to overlap with `sets`, and how many sets overlap in that way."""
    used = sorted(frozenset[int]().union(*sets))
    regions: dict[tuple[bool, ...], list[int]] = {}
    for node in used:
        regions.setdefault(tuple(node in x for x in sets), []).append(node)
    for counts in product(*(range(len(region) + 1) for region in regions.values())):
        fresh = model.order - sum(counts)
        picks = list(zip(regions.values(), counts, strict=True))
        shared = [node for region, count in picks for node in region[:count]]
        another = frozenset([*shared, *range(len(used) + 1, len(used) + 1 + fresh)])
        if fresh >= 0 and another not in sets and (outside := sp.binomial(model.size - 1 - len(used), fresh)) != 0:
            yield outside * math.prod(math.comb(len(region), count) for region, count in picks), (*sets, another)


def _over_sets(model: HiddenVariables, own: sp.Expr, term: sp.Expr, calls: int = 1) -> sp.Expr:
    """The sum of `term` over the sets of a node in a fixed population.

    Sums over members that may repeat give it by inclusion and exclusion, with the weights that turn power sums
    into an elementary symmetric polynomial.
    """
    if symbol_names(model.order):
        _refuse(model, "A degree at a symbolic order")
    table = model.values.reshape(len(model.values), -1)
    if not own.free_symbols and not (table == [float(x) for x in components(own)]).all(axis=1).any():
        raise HypertempoError(f"No node has the value {own}, so it has no exact degree. {REMEDY}")
    _check_time(model, calls * 3.0**model.order, "The exact sum over all sets")
    total = sp.S.Zero
    for cycles in partitions(model.order):
        lengths = [length for length, count in cycles.items() for _ in range(count)]
        others = model.variables[1 : len(lengths) + 1]
        members = [x for x, length in zip(others, lengths, strict=True) for _ in range(length)]
        summed = with_members(term, dict(zip(model.variables, [own, *members], strict=True)))
        for x in others:
            summed = model.size * average(summed, model.law, x) - with_members(summed, {x: own})
        symmetries = math.prod(length**count * math.factorial(count) for length, count in cycles.items())
        total += (-1) ** (model.order - len(lengths)) * summed / symmetries
    return total
