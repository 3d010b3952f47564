"""A record on a network that the user gives."""

from dataclasses import replace
from typing import Any

from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network


def on_network(record: Contacts, graph: Any) -> Contacts:
    """`record` on `graph`, which must hold every pair that has a contact. None leaves the record as it is."""
    if graph is None:
        return record
    network = Network.from_graph(graph)
    network = Network(network.nodes, network.ends)  # with its links listed
    link = network.link_numbers(record.network.links)[record.link]
    if (link < 0).any():
        pair = record.network.links[record.link[link.argmin()]]
        raise HypertempoError(
            f"The record has a contact between {pair[0]!r} and {pair[1]!r}, which the network does not link. "
            "Give a network that holds every pair that met, with the same labels."
        )
    return replace(record, network=network, link=link)
