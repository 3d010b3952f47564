"""Parameters that may differ from link to link."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network
from hypertempo.core.parameters import Parameter, parameter, symbol_names

# One parameter for all links, or a read-only array in the order of the links: of floats, or of exact parameters.
LinkValues = Any


def link_values(name: str, given: Any, network: Network) -> LinkValues:
    """The values that a scalar, a mapping from links, or a sequence gives. Equal values become a scalar."""
    if isinstance(given, str) or not np.iterable(given):
        return parameter(name, given)
    if network.unset:
        raise HypertempoError(f"{name} can differ between links only on a network of known size. Give one value.")
    if hasattr(given, "items"):
        labelled = dict(given.items())
        by_position = list(labelled) == list(range(network.n_links))  # a column of a pandas frame
        given = list(labelled.values()) if by_position else _in_link_order(name, labelled, network)
    values = given if isinstance(given, np.ndarray) else list(given)
    if len(values) != network.n_links:
        raise HypertempoError(
            f"{name} has {len(values):,} values, but the network has {network.n_links:,} links. "
            "Give one for each link, in the order of model.links, or a mapping from links to values."
        )
    return collapsed(_checked_array(name, values, network))


def is_per_link(values: LinkValues) -> bool:
    return isinstance(values, np.ndarray)


def value_of(values: LinkValues, link: int) -> Parameter:
    """The value of link number `link`."""
    return values.item(link) if is_per_link(values) else values


def each(function: Callable[[Parameter], Parameter], values: LinkValues) -> LinkValues:
    """`function` applied to every value, once for each distinct one."""
    if not is_per_link(values):
        return function(values)
    results = {value: function(value) for value in set(values.tolist())}
    return np.array([results[value] for value in values.tolist()], object)


def symbols_in(values: LinkValues) -> set[str]:
    """The names of the free symbols in `values`."""
    if not is_per_link(values):
        return symbol_names(values)
    return symbol_names(*set(values.tolist())) if values.dtype == object else set()


def kinds_of(*parameters: LinkValues) -> IntArray | None:
    """A number for each link that links with equal parameters share, or None if all do."""
    kinds = None
    for values in filter(is_per_link, parameters):
        if values.dtype == object:
            numbers: dict[Parameter, int] = {}
            values = np.array([numbers.setdefault(value, len(numbers)) for value in values.tolist()])
        codes = np.unique(values, return_inverse=True)[1]
        kinds = codes if kinds is None else np.unique(kinds * len(codes) + codes, return_inverse=True)[1]
    return kinds


def collapsed(values: np.ndarray) -> LinkValues:
    """`values`, read-only, or their one value if all are equal."""
    if (values == values[0]).all():
        return values.item(0)
    values.flags.writeable = False
    return values


def link_name(network: Network, link: int) -> str:
    return repr(network.labelled(network.ends[link][None])[0])


def _checked_array(name: str, values: Any, network: Network) -> np.ndarray:
    if isinstance(values, np.ndarray):
        plain = values.ndim == 1 and (values.dtype == float or values.dtype.kind in "iu")
    else:
        plain = set(map(type, values)) <= {int, float, np.float64, np.int64}
    if plain and np.isfinite(floats := np.array(values, float)).all():
        return floats
    exact = np.empty(len(values), object)
    for link, value in enumerate(values):
        try:
            exact[link] = parameter(name, value)
        except HypertempoError as error:
            raise HypertempoError(f"On the link {link_name(network, link)}: {error}") from None
    return exact.astype(float) if all(isinstance(value, int | float) for value in exact) else exact


def _in_link_order(name: str, given: Mapping[Any, Any], network: Network) -> list[Any]:
    keys, values = list(given), list(given.values())
    links = network.link_numbers(keys)
    if (links < 0).any():
        raise HypertempoError(
            f"{name} has a value for {keys[links.argmin()]!r}, which is not a link of the network. "
            f"Name links by their nodes, as in {link_name(network, 0)}."
        )
    position = np.full(network.n_links, -1)
    position[links] = np.arange(len(links))
    if (position < 0).any():
        raise HypertempoError(f"{name} has no value for the link {link_name(network, int(position.argmin()))}.")
    for repeat in np.flatnonzero(position[links] != np.arange(len(links))):  # (u, v) and (v, u) are one link
        if values[repeat] != values[position[links[repeat]]]:
            raise HypertempoError(f"{name} has two different values for the link {link_name(network, links[repeat])}.")
    return [values[i] for i in position.tolist()]
