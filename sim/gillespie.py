"""The PITHON paper's Algorithm 1, which needs only a model's flip rates."""

import math
from functools import partial

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.link_states import LinkStates, flip_rate, link_states
from hypertempo.core.presence import Absences, Presence
from hypertempo.core.rhythms import NO_RHYTHM, RhythmTable
from hypertempo.core.timetables import rhythm_at
from hypertempo.core.walk import adjacent_link, link_between, link_degree
from hypertempo.sim.flips import TRIES, Advance


def gillespie_events(model: LinkProcess, state: np.ndarray, now: float, rng: np.random.Generator) -> Advance:
    network, table, rule = model.network, model.rate_table, model.voter_rule
    # A binary tree of sums, with link l at leaf `leaves + l`. Sums are recomputed, so rounding never drifts.
    leaves = 1 << (network.n_links - 1).bit_length()
    tree = np.zeros(2 * leaves)
    if table.by_count and model.presence is None:
        degree = np.bincount(network.ends[state == 1].ravel(), minlength=network.n_nodes)
        rows = table.offsets + degree[network.ends].sum(axis=1) - 2 * state
        tree[leaves : leaves + network.n_links] = table.rates[rows, state]
        _sum_tree(tree)
        changed = np.empty(network.link_degree.max() + 1, np.int64)
        return partial(_flip_by_count, *network.walk_tables, table.rates, rows, tree, changed, state.copy(), rng)
    absences = Presence({}, network).absences(now) if rule is None else rule.absences(now)
    rhythm = NO_RHYTHM if rule is None else rule.rhythm_table
    states = link_states(model, state)
    _fill_leaves(states, absences, rhythm.ceilings.max(), tree)
    _sum_tree(tree)
    return partial(_flip_by_states, states, rhythm, absences, tree, rng)


def _sum_tree(tree: FloatArray) -> None:
    level = len(tree) // 2
    while level := level // 2:
        tree[level : 2 * level] = tree[2 * level : 4 * level].reshape(-1, 2).sum(axis=1)


@inline
def _pick_leaf(tree: FloatArray, x: float) -> int:
    node = 1
    while node < len(tree) // 2:
        right = (x >= tree[2 * node]) & (tree[2 * node + 1] > 0)
        x -= right * tree[2 * node]
        node = 2 * node + right
    return node


@kernel
def _flip_by_count(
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
    """For rates that depend only on a count, which `rows` keeps up to date."""
    leaves, count, work = len(tree) // 2, 0, 0
    while now < until and count < len(links) and work < TRIES:
        if tree[1] == 0:  # an absorbing state
            return count, math.inf
        now += rng.standard_exponential() / tree[1]
        node = _pick_leaf(tree, rng.random() * tree[1])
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


@kernel
def _flip_by_states(
    states: LinkStates,
    rhythm: RhythmTable,
    absences: Absences,
    tree: FloatArray,
    rng: np.random.Generator,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """For any rates, each found anew from the states. Under a rhythm a leaf holds a bound, and events are thinned."""
    leaves, peak, count, work = len(tree) // 2, rhythm.ceilings.max(), 0, 0
    while now < until and count < len(links) and work < TRIES:
        change, work = absences.upcoming[0], work + 10
        now += rng.standard_exponential() / tree[1]
        if now < absences.times[change]:
            link = _pick_leaf(tree, rng.random() * tree[1]) - leaves
            flips = rng.random() * tree[leaves + link] < flip_rate(states, link, rhythm_at(rhythm, now)[0])
        else:
            now, link = absences.times[change], absences.links[change]
            if now == math.inf:  # an absorbing state
                break
            absences.absent[link] += absences.changes[change]
            absences.upcoming[0] += 1
            _update_leaf(states, absences, peak, tree, link)
            flips = states.state[link] == 1
        if not flips:
            continue

        states.state[link] ^= 1
        links[count], times[count] = link, now
        count += 1
        for node in states.ends[link]:
            states.degree[node] += 1 if states.state[link] else -1
        for node in states.ends[link]:
            first, stop = states.neighbours.offsets[node], states.neighbours.offsets[node + 1]
            work += (stop - first) ** 2
            for i in range(first, stop):
                _update_leaf(states, absences, peak, tree, states.incident[i])
                if not (len(states.table.closure) and states.state[states.incident[i]]):
                    continue
                for j in range(first, i):  # the node's degree divides the closure of each of its active wedges
                    if states.state[states.incident[j]]:
                        partners = states.neighbours.nodes
                        closing = link_between(states.neighbours, states.incident, partners[i], partners[j])
                        if closing >= 0:
                            _update_leaf(states, absences, peak, tree, closing)
    return count, now


@inline
def _bound(states: LinkStates, absences: Absences, peak: float, link: int) -> float:
    """The link's highest rate at any phase of the rhythm, whose greatest value is `peak`."""
    if absences.absent[link]:
        return 0.0
    return flip_rate(states, link, 0.0 if states.state[link] else peak)


@kernel
def _update_leaf(states: LinkStates, absences: Absences, peak: float, tree: FloatArray, link: int) -> None:
    node = len(tree) // 2 + link
    tree[node] = _bound(states, absences, peak, link)
    while node > 1:
        node >>= 1
        tree[node] = tree[2 * node] + tree[2 * node + 1]


@kernel
def _fill_leaves(states: LinkStates, absences: Absences, peak: float, tree: FloatArray) -> None:
    for link in range(len(states.state)):
        tree[len(tree) // 2 + link] = _bound(states, absences, peak, link)
