"""The PITHON paper's Algorithm 1, which needs only a model's flip rates and never rejects an event."""

import math
from functools import partial

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.walk import adjacent_link, link_degree
from hypertempo.sim.flips import TRIES, Advance


def gillespie_events(model: LinkProcess, state: np.ndarray, rng: np.random.Generator) -> Advance:
    network, (offsets, rates) = model.network, model.rate_table
    at_node = np.bincount(network.ends[state == 1].ravel(), minlength=network.n_nodes)
    rows = offsets + at_node[network.ends].sum(axis=1) - 2 * state
    # A binary tree of sums, with link l at leaf `leaves + l`. Sums are recomputed, so rounding never drifts.
    leaves = 1 << (network.n_links - 1).bit_length()
    tree = np.zeros(2 * leaves)
    tree[leaves : leaves + network.n_links] = rates[rows, state]
    level = leaves
    while level := level // 2:
        tree[level : 2 * level] = tree[2 * level : 4 * level].reshape(-1, 2).sum(axis=1)
    changed = np.empty(network.link_degree.max() + 1, np.int64)
    return partial(_fire, *network.walk_tables, rates, rows, tree, changed, state.copy(), rng)


@kernel
def _fire(
    spans: IntArray,
    incident: IntArray,
    rates: FloatArray,
    rows: IntArray,
    tree: FloatArray,
    changed: IntArray,
    state: np.ndarray,
    rng: np.random.Generator,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    leaves, count, work = len(tree) // 2, 0, 0
    while now < until and count < len(links) and work < TRIES:
        if tree[1] == 0:  # an absorbing state
            return count, math.inf
        now += rng.standard_exponential() / tree[1]
        x, node = rng.random() * tree[1], 1
        while node < leaves:
            right = (x >= tree[2 * node]) & (tree[2 * node + 1] > 0)
            x -= right * tree[2 * node]
            node = 2 * node + right
        link = node - leaves
        state[link] ^= 1
        links[count], times[count] = link, now
        count += 1

        degree = link_degree(spans, link)
        for rank in range(degree):
            other = adjacent_link(spans, incident, link, rank)
            rows[other] += 1 if state[link] else -1
            tree[leaves + other] = rates[rows[other], state[other]]
            changed[rank] = leaves + other
        tree[node], changed[degree] = rates[rows[link], state[link]], node
        width = degree + 1
        work += width
        while changed[0] > 1:  # a level at a time; neighbouring leaves soon share their parents
            parents, last = 0, 0
            for i in range(width):
                parent = changed[i] >> 1
                tree[parent] = tree[2 * parent] + tree[2 * parent + 1]
                changed[parents] = parent
                parents += parent != last
                last = parent
            width = parents
    return count, now
