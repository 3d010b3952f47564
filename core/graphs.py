"""Families of networks. A size is a whole number or a symbol, and the links are listed only when they are needed."""

import sympy as sp

from hypertempo.core.checks import whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.families import Book, CompleteGraph, InfiniteRing, Multipartite, Ring, Star, Windmill, checked_size
from hypertempo.core.network import Network
from hypertempo.core.parameters import Parameter

__all__ = ["book", "complete", "complete_multipartite", "ring", "star", "windmill"]


def complete(size: Parameter) -> Network:
    """The complete graph on the nodes 0 to ``size - 1``.

    Parameters
    ----------
    size : int or SymPy expression

    Returns
    -------
    Network
    """
    return CompleteGraph(size)


def star(leaves: Parameter) -> Network:
    """The hub 0, linked to the nodes 1 to `leaves`.

    Parameters
    ----------
    leaves : int or SymPy expression

    Returns
    -------
    Network

    Examples
    --------
    >>> ht.graphs.star(ht.symbols.N).at({"N": 3}).links
    ((0, 1), (0, 2), (0, 3))
    """
    return Star(checked_size("The number of leaves", leaves))


def complete_multipartite(*sizes: Parameter) -> Network:
    """The nodes ``(part, index)``, in parts of these `sizes`, with a link between any two of different parts.

    Parameters
    ----------
    *sizes : int or SymPy expression

    Returns
    -------
    Network
    """
    if len(sizes) < 2:
        raise HypertempoError("A multipartite graph needs the sizes of two or more parts, as in (2, 3).")
    return Multipartite(*sizes)


def book(pages: Parameter) -> Network:
    """A triangle for each of the nodes 2 to ``pages + 1``, all on the spine (0, 1).

    Parameters
    ----------
    pages : int or SymPy expression

    Returns
    -------
    Network
    """
    return Book(checked_size("The number of pages", pages))


def windmill(blades: Parameter, k: int = 3) -> Network:
    """Cliques of `k` nodes that share the hub 0, with the labels of ``networkx.windmill_graph``.

    Parameters
    ----------
    blades : int or SymPy expression
        The number of cliques.
    k : int

    Returns
    -------
    Network
    """
    return Windmill(checked_size("The number of blades", blades), whole_number("k", k, minimum=2))


def ring(size: Parameter) -> Network:
    """The nodes 0 to ``size - 1`` in a cycle. With ``sympy.oo``, every integer i is linked to i + 1.

    Parameters
    ----------
    size : int or sympy.oo

    Returns
    -------
    Network
    """
    if size == sp.oo:
        return InfiniteRing()
    return Ring(whole_number("The number of nodes", size, minimum=3))
