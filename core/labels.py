"""The order of node labels."""

from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any


def sorted_labels(labels: Iterable[Hashable]) -> tuple[Hashable, ...]:
    """Sort labels of any mix of types, so that no result depends on insertion or hash order.

    Examples
    --------
    >>> sorted_labels(["b", (1, 2), 10, "2", 2])
    (2, 10, '2', 'b', (1, 2))
    """
    listed: list[Any] = list(labels)
    alike = set(map(type, listed)) in ({int}, {str})
    return tuple(sorted(listed, key=None if alike else _rank))


def _rank(label: Any) -> tuple[Any, ...]:
    if isinstance(label, Real):
        return 0, label
    if isinstance(label, str):
        return 1, label
    if isinstance(label, tuple):
        return 2, [_rank(part) for part in label]
    if isinstance(label, frozenset):
        return 3, sorted(map(_rank, label))
    # The default repr holds a memory address, so such objects keep the order they came in.
    return 4, type(label).__name__, "" if type(label).__repr__ is object.__repr__ else repr(label)
