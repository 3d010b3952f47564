from itertools import combinations, groupby

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo.core.network import Network


class Scene:
    """A random record on a grid, beside its full table of link states for counting by brute force."""

    def __init__(self, graph, activity, steps, origin, resolution, seed):
        self.graph, self.steps, self.origin, self.resolution = graph, steps, origin, resolution
        network, rng = Network.from_graph(graph), np.random.default_rng(seed)
        state = rng.random((network.n_links, steps)) < activity
        for step in range(1, steps):
            state[:, step] = np.where(rng.random(network.n_links) < 0.5, state[:, step - 1], state[:, step])
        self.state = dict(zip(map(frozenset, network.links), state, strict=True))
        link, step = np.nonzero(state)
        start, end, window = self.time(step), self.time(step + 1), (self.time(0), self.time(steps))
        self.record = ht.Contacts.from_intervals(network, link, start, end, window, resolution)

    def time(self, step):
        return self.origin + self.resolution * step

    def simplices(self, order):
        return sorted(tuple(sorted(c)) for c in nx.enumerate_all_cliques(self.graph) if len(c) == order + 1)

    def links(self, simplex):
        return np.array([self.state[frozenset(pair)] for pair in combinations(simplex, 2)])

    def runs(self, simplex):
        """The first step of each interaction, and the one after its last."""
        active = self.links(simplex).all(axis=0)
        stretches = [list(steps) for on, steps in groupby(range(self.steps), active.__getitem__) if on]
        return [(steps[0], steps[-1] + 1) for steps in stretches]

    def interactions(self, order):
        return [(simplex, *run) for simplex in self.simplices(order) for run in self.runs(simplex)]

    def snapshot(self, step):
        return nx.Graph(tuple(link) for link, state in self.state.items() if state[step])


SCENES = {
    "complete": (nx.complete_graph(6), 0.7, 30, 0.0, 1.0),
    "unix times": (nx.gnp_random_graph(10, 0.7, seed=1), 0.6, 25, 1.7e9, 20.0),
    "tenths": (nx.relabel_nodes(nx.ring_of_cliques(3, 4), str), 0.75, 40, -0.7, 0.1),
    "hubs": (nx.full_join(nx.complete_graph(2), nx.path_graph(range(2, 14))), 0.6, 20, 5.0, 2.0),
    "components": (
        nx.disjoint_union_all([nx.complete_graph(4), nx.lollipop_graph(5, 3), nx.empty_graph(2)]),
        0.7,
        30,
        0.0,
        1.0,
    ),
}


@pytest.fixture(params=SCENES)
def scene(request):
    return Scene(*SCENES[request.param], seed=list(SCENES).index(request.param))


@pytest.fixture
def make_contacts():
    """A record from rows ``(u, v, start, end)``."""

    def make(rows, window, resolution=None, graph=None):
        network = Network.from_graph(nx.Graph([row[:2] for row in rows]) if graph is None else graph)
        number = {frozenset(link): i for i, link in enumerate(network.links)}
        link = np.array([number[frozenset(row[:2])] for row in rows], int)
        start, end = np.array([row[2:] for row in rows], float).reshape(-1, 2).T
        return ht.Contacts.from_intervals(network, link, start, end, window, resolution)

    return make
