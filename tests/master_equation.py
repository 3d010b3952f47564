"""General link models by brute force: the master equation, written from the definitions with nothing of the package."""

from dataclasses import dataclass, field
from itertools import combinations, pairwise

import networkx as nx
import numpy as np
from scipy.integrate import solve_ivp
from scipy.linalg import null_space

FIVE_LINKS = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)])
UNEQUAL = {"alpha": [0.1, 0.2, 0.3, 0.4, 0.5], "tau": [1, 2, 3, 2, 1], "sigma": [0.5, 0.2, 0.8, 0, 0.6]}


def rising_attention(link, other):
    return 1 + sorted(FIVE_LINKS.edges).index(other)


@dataclass
class MasterEquation:
    """Parameters are numbers, or lists in the order of the sorted links. `rhythm` is a function of time."""

    graph: nx.Graph
    alpha: object
    tau: object
    sigma: object
    attention: object = None
    closure: object = 0
    rhythm: object = None
    presence: dict = field(default_factory=dict)

    def __post_init__(self):
        self.links = sorted(tuple(sorted(link)) for link in self.graph.edges)
        size = len(self.links)
        self.bits = np.arange(2**size)[:, None] >> np.arange(size - 1, -1, -1) & 1
        self._resting, self._driven = self._generator(0), self._generator(1) - self._generator(0)

    def _generator(self, rhythm):
        size = len(self.links)
        alpha, tau, sigma, kappa = (np.full(size, x, float) for x in (self.alpha, self.tau, self.sigma, self.closure))
        Q = np.zeros((2**size, 2**size))
        for state, bits in enumerate(self.bits):
            active = nx.Graph([link for link, bit in zip(self.links, bits, strict=True) if bit])
            active.add_nodes_from(self.graph)
            for i, link in enumerate(self.links):
                others = [j for j, other in enumerate(self.links) if len({*link} & {*other}) == 1]
                weights = [self.attention(link, self.links[j]) if self.attention else 1 for j in others]
                on = alpha[i] * rhythm
                if others:
                    on = (1 - sigma[i]) * on + sigma[i] * np.average(bits[others], weights=weights)
                rate = (1 - on if bits[i] else on) / (tau[i] * (1 - alpha[i]))
                if not bits[i]:
                    rate += kappa[i] * sum(1 / (active.degree[w] - 1) for w in nx.common_neighbors(active, *link))
                Q[state, state ^ 1 << size - 1 - i] = rate
        return Q - np.diag(Q.sum(axis=1))

    def absent(self, t):
        away = {node for node, stays in self.presence.items() if not any(a <= t < b for a, b in stays)}
        return np.array([bool(away & {*link, link}) for link in self.links])

    def generator(self, t=0):
        Q = self._resting + (self.rhythm(t) if self.rhythm else 1) * self._driven
        if self.presence:
            Q = (Q - np.diag(np.diag(Q))) * ~self.bits[:, self.absent(t)].any(axis=1)
            Q -= np.diag(Q.sum(axis=1))
        return Q

    def law(self, t=None, *, memory=300, jumps=()):
        """The stationary law, or that at the time `t` of a run that began `memory` earlier."""
        if t is None:
            law = null_space(self.generator().T)[:, 0]
            return law / law.sum()
        moments = {*jumps, *(x for stays in self.presence.values() for stay in stays for x in stay)}
        edges = [t - memory, *sorted(x for x in moments if t - memory < x < t), t]
        law, place = np.eye(len(self.bits))[0], 1 << np.arange(len(self.links) - 1, -1, -1)
        for start, end in pairwise(edges):
            law = np.bincount((self.bits * ~self.absent(start)) @ place, law, len(law))
            inside = start + 1e-12, end - 1e-12

            def change(time, law, inside=inside):
                return law @ self.generator(np.clip(time, *inside))

            law = solve_ivp(change, (start, end), law, method="DOP853", rtol=1e-11, atol=1e-14).y[:, -1]
        return law

    def all_active(self, links):
        """Which states have all of `links` active."""
        return self.bits[:, [self.links.index(tuple(sorted(link))) for link in links]].all(axis=1)

    def activity(self, simplex):
        return self.law() @ self.all_active(combinations(simplex, 2))

    def duration(self, simplex):
        law, active = self.law(), self.all_active(combinations(simplex, 2))
        return law[active].sum() / (law[active] @ self.generator()[np.ix_(active, ~active)]).sum()
