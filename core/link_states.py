"""The flip rate of a link in a given state of all links, for any model, inside a kernel."""

from typing import NamedTuple

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.link_models import LinkProcess, RateTable
from hypertempo.core.network import Neighbours
from hypertempo.core.walk import adjacent_link, link_between, link_degree


class LinkStates(NamedTuple):
    """A model's rates and network, each link's `state`, and each node's active `degree`, which must follow it."""

    table: RateTable
    spans: IntArray
    incident: IntArray
    first_pull: IntArray
    ends: IntArray
    neighbours: Neighbours
    state: np.ndarray
    degree: IntArray


def link_states(model: LinkProcess, state: np.ndarray) -> LinkStates:
    network = model.network
    first_pull = np.cumsum(network.link_degree) - network.link_degree
    degree = np.bincount(network.ends[state == 1].ravel(), minlength=network.n_nodes)
    tables = *network.walk_tables, first_pull, network.ends, network.neighbours
    return LinkStates(model.rate_table, *tables, state.copy(), degree)


@kernel
def flip_rate(states: LinkStates, link: int, rhythm: float) -> float:
    """The four terms of `RateTable`, while r has the value `rhythm`."""
    table, own = states.table, int(states.state[link])
    u, v = states.ends[link, 0], states.ends[link, 1]
    at_u, at_v = states.degree[u] - own, states.degree[v] - own

    wedges, introductions = 0, 0.0
    if at_u and at_v and (len(table.strides) or len(table.closure)):
        for i in range(states.neighbours.offsets[u], states.neighbours.offsets[u + 1]):
            if states.state[states.incident[i]]:
                centre = states.neighbours.nodes[i]
                arm = link_between(states.neighbours, states.incident, v, centre)
                if arm >= 0 and states.state[arm]:
                    wedges += 1
                    introductions += 1 / (states.degree[centre] - 1)

    row = at_u + at_v
    if len(table.strides):
        row = at_u * table.strides[link, 0] + at_v * table.strides[link, 1] + wedges * table.strides[link, 2]
    rate = table.rates[table.offsets[link] + row, own]
    if len(table.pulls):
        for rank in range(link_degree(states.spans, link)):
            if states.state[adjacent_link(states.spans, states.incident, link, rank)] != own:
                rate += table.pulls[states.first_pull[link] + rank]
    if len(table.closure) and not own:
        rate += table.closure[link] * introductions
    if len(table.driven):
        rate += (1 - 2 * own) * table.driven[link] * rhythm
    return max(rate, 0.0)
