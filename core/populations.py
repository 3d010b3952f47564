"""What the HOAD and hidden-variable models share: orders, the number of nodes, and drawn values."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import Law
from hypertempo.core.laws import PerNode
from hypertempo.core.limits import check_memory
from hypertempo.core.parameters import Parameter, require_numbers, symbol_names
from hypertempo.core.seeds import random_stream

BYTES_PER_VALUE = 40  # while a law's quantiles are computed
VALUE_STREAM = 2**31  # apart from the streams that a simulation takes from the same seed


def checked_order(order: Any) -> Parameter:
    """A whole number of at least 1, or a symbolic expression."""
    return order if symbol_names(order) else whole_number("An order (the size of a group less 1)", order)


def node_count(n: Any, laws: Mapping[Parameter, Law]) -> int | None:
    """The number of nodes that `n` and the per-node arrays agree on. None stands for a large, symbolic N."""
    n = None if n is None or isinstance(n, sp.Symbol) else whole_number("n", n)
    lengths = {order: len(law.values) for order, law in laws.items() if isinstance(law, PerNode)}
    if len(counts := {*lengths.values(), n} - {None}) > 1:
        found = [f"order {order} has {length:,}" for order, length in lengths.items()] + [f"n is {n}"] * bool(n)
        raise HypertempoError(f"Each array needs one value per node, but {' and '.join(found)}.")
    n = counts.pop() if counts else None
    for order in laws:
        if n is not None and not symbol_names(order) and n <= order:
            raise HypertempoError(f"A link of order {order} joins {order + 1} nodes, but there are only {n}.")
    return n


def with_values(law: Law, values: Mapping[str, Parameter]) -> Law:
    """`law` with those of `values` that concern it."""
    return law.at(**{name: value for name, value in values.items() if name in law.unset})


def drawn(model: Any, law: Law, seed: int, order: int) -> PerNode:
    """One value of `law` for each node of `model`."""
    if model.n is None:
        raise HypertempoError("This needs the number of nodes. Give it with model.at(n=...).")
    require_numbers(model.unset)
    if isinstance(law, PerNode):
        return law
    check_memory(BYTES_PER_VALUE * model.n, f"Drawing values for {model.n:,} nodes", "Use fewer nodes.")
    values = law.sample(model.n, random_stream(seed, VALUE_STREAM, order))
    values.flags.writeable = False  # spares PerNode its copy
    return PerNode(values)
