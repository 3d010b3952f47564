"""Any voter rule, driven from its active links: the cost follows the flips, however rare activity is.

Each active link proposes events at an upper bound of their rates, and thinning (Lewis and Shedler) makes them exact.
It may fade, copy an adjacent link, push its state onto one at either end, or help to close a wedge. Inactive links
turn on by themselves in one more Poisson process, which follows the rhythm.
"""

import math
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from hypertempo.core.alias import AliasTable, alias_table, draw
from hypertempo.core.arrays import FloatArray, IntArray, interleaved, ranges
from hypertempo.core.copying import Copying, copied_link, copying_of
from hypertempo.core.jit import inline, kernel
from hypertempo.core.network import Neighbours
from hypertempo.core.presence import Absences
from hypertempo.core.rhythms import RhythmTable
from hypertempo.core.timetables import rhythm_at, time_after_area
from hypertempo.core.voter_rule import VoterRule
from hypertempo.core.walk import link_between
from hypertempo.sim.flips import TRIES, Advance
from hypertempo.sim.pools import Pool, add, pick, pool_of, remove, total_rate
from hypertempo.sim.uniforms import new_stream, next_uniform

FADE, COPY, FIRST_PUSH, SECOND_PUSH = range(4)  # the columns of `Proposals.bounds`


class Proposals(NamedTuple):
    """`bounds` holds the running sum of each active link's rates. Closure comes after those, at `closure_bound`.

    The links that l may push onto at its end e are the row of `pushes` with the start and length
    ``push_rows[l, 2 * e:]``. A link redraws at the rate `redrawing`, and would turn on at `spontaneous` if r were 1.
    """

    bounds: FloatArray
    push_rows: IntArray
    pushes: AliasTable
    redrawing: FloatArray
    spontaneous: FloatArray
    closure_bound: float


class Wedges(NamedTuple):
    """What closure needs. Node w's active links are the first ``degree[w]`` of its stretch of `active`."""

    closure: FloatArray
    ends: IntArray
    neighbours: Neighbours
    incident: IntArray
    degree: IntArray
    active: IntArray
    slots: IntArray


# Building these can cost more than a run, and a fit or an ensemble makes many runs of one model.
_tables: WeakKeyDictionary[VoterRule, tuple[Copying, Proposals]] = WeakKeyDictionary()


def active_link_events(rule: VoterRule, state: np.ndarray, now: float, rng: np.random.Generator) -> Advance:
    if rule not in _tables:
        copying, proposals = copying_of(rule), _proposals(rule)
        bounds, push_rows, spans = interleaved(proposals.bounds, proposals.push_rows, copying.spans)
        _tables[rule] = copying._replace(spans=spans), proposals._replace(bounds=bounds, push_rows=push_rows)
    (copying, proposals), absences = _tables[rule], rule.absences(now)
    active = pool_of(proposals.bounds[:, -1] + proposals.closure_bound, state)
    present = pool_of(proposals.spontaneous, absences.absent == 0)
    next_spontaneous = np.array([math.nan])  # drawn by the first call
    parts = copying, proposals, _wedges(rule, state), rule.rhythm_table, absences, active, present
    return partial(_try_events, *parts, rule.rhythm is not None, next_spontaneous, state.copy(), new_stream(rng))


def _proposals(rule: VoterRule) -> Proposals:
    form, network = rule.floats, rule.network
    redrawing, copying = form.rate * form.redraw, form.rate * form.copy
    if rule.attention is None:  # all links at a node push alike, so they share a row, which holds themselves too
        offsets, targets = network.incidence
        weights = (copying / np.maximum(network.link_degree, 1))[targets]
        row_of_end = network.ends
    else:  # a link's row lists all who copy it, and its second end has the empty row at the back
        from scipy.sparse import csr_array

        starts, others = network.line_graph
        pulls = np.repeat(copying, network.link_degree) * rule.attention.share_floats
        pushes = csr_array((pulls, others, starts), (network.n_links, network.n_links + 1)).tocsc()
        pushes.eliminate_zeros()
        offsets, targets, weights = pushes.indptr, pushes.indices, pushes.data
        row_of_end = np.column_stack((np.arange(network.n_links), np.full(network.n_links, network.n_links)))
    lengths = np.diff(offsets)
    totals = np.zeros(len(lengths))
    totals[lengths > 0] = np.add.reduceat(weights, offsets[:-1][lengths > 0])
    fading = redrawing * form.off if rule.rhythm is None else redrawing
    bounds = np.cumsum(np.column_stack((fading, copying, totals[row_of_end])), axis=1)
    push_rows = np.column_stack((offsets[:-1], lengths)).astype(np.int32)[row_of_end].reshape(-1, 4)
    table = alias_table(offsets, targets, weights)
    return Proposals(bounds, push_rows, table, redrawing, redrawing * form.on, float(rule.closure_floats.max()))


def _wedges(rule: VoterRule, state: np.ndarray) -> Wedges | None:
    if not rule.has_closure:
        return None
    network, arms = rule.network, np.flatnonzero(np.repeat(state, 2))
    nodes = network.ends.ravel()[arms]
    degree = np.bincount(nodes, minlength=network.n_nodes)
    arms, places = arms[np.argsort(nodes, kind="stable")], ranges(network.neighbours.offsets[:-1], degree)
    active, slots = np.empty((2, 2 * network.n_links), np.int32)
    active[places], slots[arms] = arms, places
    return Wedges(rule.closure_floats, network.ends, network.neighbours, network.incidence[1], degree, active, slots)


@kernel
def _try_events(
    copying: Copying,
    proposals: Proposals,
    wedges: Wedges | None,
    rhythm: RhythmTable,
    absences: Absences,
    active: Pool,
    present: Pool,
    rhythmic: bool,
    next_spontaneous: FloatArray,
    state: np.ndarray,
    stream: IntArray,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    count, change, spontaneous_at = 0, absences.upcoming[0], next_spontaneous[0]
    bounds, total, spontaneous = proposals.bounds, total_rate(active), total_rate(present)
    for _ in range(TRIES):
        if math.isnan(spontaneous_at):
            area = -np.log(next_uniform(stream)) / spontaneous
            spontaneous_at = time_after_area(rhythm, now, area) if rhythmic else now + area
        now -= np.log(next_uniform(stream)) / total
        u = next_uniform(stream)

        if now < min(spontaneous_at, absences.times[change]):
            link, x = pick(active, next_uniform(stream) * total)
            row = np.uint32(link)
            if x < bounds[row, FADE]:
                flips = True
                if rhythmic:
                    flips = x < proposals.redrawing[row] - proposals.spontaneous[row] * rhythm_at(rhythm, now)[0]
            elif x < bounds[row, COPY]:
                flips = not state[np.uint32(copied_link(copying, link, u))]
            elif x < bounds[row, SECOND_PUSH]:
                end = np.uint64(2 * (x >= bounds[row, FIRST_PUSH]))
                first, length = np.int64(proposals.push_rows[row, end]), np.int64(proposals.push_rows[row, end + 1])
                link = draw(proposals.pushes, first, length, u)
                flips = not state[np.uint32(link)] | absences.absent[np.uint32(link)]
            else:
                flips = False
                if wedges is not None:
                    link = _closing_link(wedges, link, x - bounds[row, SECOND_PUSH], proposals.closure_bound, u)
                    flips = link >= 0 and not state[link] | absences.absent[link]

        elif spontaneous_at < absences.times[change]:
            now, spontaneous_at = spontaneous_at, math.nan
            link, x = pick(present, u * spontaneous)
            flips = (x < proposals.spontaneous[link]) & (state[link] == 0)
            if rhythmic and flips:
                value, ceiling = rhythm_at(rhythm, now)
                flips = x * ceiling < proposals.spontaneous[link] * value

        else:
            now, link = absences.times[change], np.int64(absences.links[change])
            if now == math.inf:  # nothing will ever happen again
                break
            if not absences.absent[link]:
                remove(present, link)
            absences.absent[link] += absences.changes[change]
            if not absences.absent[link]:
                add(present, link)
            change, spontaneous, spontaneous_at = change + 1, total_rate(present), math.nan
            flips = state[link] == 1

        if flips:
            if state[np.uint32(link)]:
                remove(active, link)
            else:
                add(active, link)
            state[np.uint32(link)] ^= 1
            if wedges is not None:
                _relist(wedges, link, state[link])
            links[count], times[count] = link, now
            count, total = count + 1, total_rate(active)
        if now >= until or count == len(links):
            break
    absences.upcoming[0], next_spontaneous[0] = change, spontaneous_at
    return count, now


@inline
def _closing_link(wedges: Wedges, link: int, x: float, bound: float, u: float) -> int:
    """The link that closes a wedge of `link`, or -1. `x` is uniform, and counts if it is below `bound`.

    At the rate kappa / 2 for each end, `link` picks one of the k - 1 other active links there. Either arm of a wedge
    can pick the other, which adds up to kappa / (k - 1).
    """
    end = int(2 * x >= bound)
    centre, partner = wedges.ends[link, end], wedges.ends[link, 1 - end]
    others = wedges.degree[centre] - 1
    if x >= bound or not others:
        return -1
    slot = wedges.neighbours.offsets[centre] + int(u * others)
    arm = wedges.active[slot + (slot >= wedges.slots[2 * link + end])]
    closing = link_between(wedges.neighbours, wedges.incident, partner, wedges.ends[arm >> 1, 1 - (arm & 1)])
    return closing if closing >= 0 and 2 * x - end * bound < wedges.closure[closing] else -1


@inline
def _relist(wedges: Wedges, link: int, is_active: int) -> None:
    """Add or drop both ends of `link`, numbered ``2 * link + end``, in their nodes' lists."""
    for end in range(2):
        node, arm = wedges.ends[link, end], 2 * link + end
        wedges.degree[node] -= not is_active
        last = wedges.neighbours.offsets[node] + wedges.degree[node]
        slot, moved = (last, arm) if is_active else (wedges.slots[arm], wedges.active[last])
        wedges.active[slot], wedges.slots[moved] = moved, slot
        wedges.degree[node] += is_active
