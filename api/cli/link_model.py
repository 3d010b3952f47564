"""The model of derive, simulate and verify: a family of graphs or a file, and values from options or its columns."""

from pathlib import Path
from typing import Any

import sympy as sp

from hypertempo.cli.reading import Reading
from hypertempo.core import graphs, symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network
from hypertempo.core.pithon import Pithon
from hypertempo.core.seeds import fix_seed

# The sizes of an example of each family. All but the last are functions of ht.graphs.
FAMILIES = {
    "complete": "5",
    "star": "30",
    "complete-multipartite": "2,3,4",
    "book": "5",
    "windmill": "5,3",
    "ring": "10",
    "watts-strogatz": "100,10,0.2",
}
NETWORKX_LINK_BYTES = 400


def read_model(graph: str, reading: Reading, seed: int, **options: Any) -> tuple[Pithon, dict[str, Any]]:
    """The model with the values in a file's columns and symbols for the rest, and the options' values of those symbols.

    `options` are alpha, tau, sigma and closure. One that is not None replaces its column.
    """
    values = {name: value for name, value in options.items() if value is not None}
    network = _family(graph, seed)
    columns: dict[str, Any] = {}
    if network is None:
        network, columns = reading.links(graph, [name for name in options if name not in values])
    if "closure" in values:
        columns["closure"] = symbols.kappa
        if (kappa := values.pop("closure")) != "kappa":
            values["kappa"] = kappa
    return Pithon(network, **columns), values


def with_numbers(model: Pithon, values: dict[str, Any], what: str = "A simulation") -> Pithon:
    """The model at `values`, which must leave no symbol."""
    model = model.at(**values)
    if model.unset:
        needed = {"N": "a number of nodes in place of N", "kappa": "a number for --closure"}
        missing = (needed.get(name, f"--{name}") for name in sorted(model.unset))
        raise HypertempoError(f"{what} needs numbers, and the model is symbolic. Give {' and '.join(missing)}.")
    return model


def _family(text: str, seed: int) -> Network | None:
    """The graph that `text` names, or None if it is a path."""
    family, colon, listed = text.partition(":")
    family = family.lower().replace("_", "-")
    if not colon or family not in FAMILIES:
        if colon and not Path(text).anchor and not Path(text).exists():
            examples = ", ".join(map(":".join, FAMILIES.items()))
            raise HypertempoError(f"{text!r} is neither a file nor a graph such as {examples}.")
        return None
    named = {} if family == "watts-strogatz" else {"n": symbols.N, "inf": sp.oo}
    try:
        sizes = [named.get(size.strip().lower()) or float(size) for size in listed.split(",")]
    except ValueError:
        sizes = []
    has_right_count = len(sizes) == FAMILIES[family].count(",") + 1 or (sizes and family == "complete-multipartite")
    if not has_right_count:
        raise HypertempoError(f"Cannot read the graph {text!r}. Write it as {family}:{FAMILIES[family]}.")
    if family == "watts-strogatz":
        return _watts_strogatz(sizes, fix_seed(seed))
    return getattr(graphs, family.replace("-", "_"))(*sizes)


def _watts_strogatz(numbers: list[float], seed: int) -> Network:
    import networkx as nx

    nodes, degree = whole_number("The number of nodes", numbers[0]), whole_number("The mean degree", numbers[1], 2)
    if degree % 2 or degree >= nodes or not 0 <= numbers[2] <= 1:
        raise HypertempoError("watts-strogatz:N,K,P needs an even degree K below N, and a probability P from 0 to 1.")
    check_memory(nodes * degree / 2 * NETWORKX_LINK_BYTES, "Building this graph", "Choose a smaller one.")
    return Network.from_graph(nx.watts_strogatz_graph(nodes, degree, numbers[2], seed=seed))
