"""The graph argument: a named family, an edge list or a contact file."""

from pathlib import Path

from hypertempo.cli.reading import Reading
from hypertempo.core import symbols
from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.graphs import CompleteGraph
from hypertempo.core.limits import check_memory
from hypertempo.core.network import Network
from hypertempo.core.seeds import fix_seed

FAMILIES = {"complete": "complete:5", "watts-strogatz": "watts-strogatz:100,10,0.2"}
NETWORKX_LINK_BYTES = 400


def read_graph(text: str, reading: Reading, seed: int) -> Network:
    """The graph that `text` names, in a form that `Pithon` takes."""
    family, colon, values = text.partition(":")
    family = family.lower().replace("_", "-")
    if not colon or family not in FAMILIES:
        if colon and not Path(text).anchor and not Path(text).exists():
            raise HypertempoError(f"{text!r} is neither a file nor a graph such as {' or '.join(FAMILIES.values())}.")
        return reading.network(text)
    if (family, values.upper()) == ("complete", "N"):
        return CompleteGraph(symbols.N)
    try:
        numbers = [float(value) for value in values.split(",")]
    except ValueError:
        numbers = []
    if len(numbers) != FAMILIES[family].count(",") + 1:
        raise HypertempoError(f"Cannot read the graph {text!r}. Write it as {FAMILIES[family]}.")
    return CompleteGraph(numbers[0]) if family == "complete" else _watts_strogatz(numbers, fix_seed(seed))


def _watts_strogatz(numbers: list[float], seed: int) -> Network:
    import networkx as nx

    nodes, degree = whole_number("The number of nodes", numbers[0]), whole_number("The mean degree", numbers[1], 2)
    if degree % 2 or degree >= nodes or not 0 <= numbers[2] <= 1:
        raise HypertempoError("watts-strogatz:N,K,P needs an even degree K below N, and a probability P from 0 to 1.")
    check_memory(nodes * degree / 2 * NETWORKX_LINK_BYTES, "Building this graph", "Choose a smaller one.")
    return Network.from_graph(nx.watts_strogatz_graph(nodes, degree, numbers[2], seed=seed))
