"""The simulator of `active_links` for equal links, which need no tables of rates.

Events are proposed at an upper bound of their rates, and thinned to the true ones. A round of them is planned before
any is played, so that on a large graph their cache misses overlap.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import inline, kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.walk import adjacent_link, link_degree
from hypertempo.sim.flips import TRIES, Advance
from hypertempo.sim.uniforms import new_stream, next_uniform

LONGEST_ROUND = 256
LINKS_PER_EVENT = 32  # a round has one event for this many active links, so that few plans go stale
EMPTY = -1  # a slot that holds no active link


class Rates(NamedTuple):
    """An active link proposes events at `own` for itself, and at `push` for the other links at each of its ends.

    Any link turns on by itself at `anywhere` over their number, and lone ones add the rest of `spontaneous`.
    """

    copying: float
    fading: float
    lone_fading: float
    own: float
    push: float
    anywhere: float
    spontaneous: float


def uniform_active_events(model: LinkProcess, state: np.ndarray, rng: np.random.Generator) -> Advance:
    form, size = model.voter_floats, len(state)
    if form.on > form.off:  # the process is symmetric, so follow the rarer state
        form, state = form._replace(on=form.off, off=form.on), 1 - state
    spans, incident = model.network.walk_tables
    lone = np.flatnonzero(model.network.link_degree == 0)

    copying, redrawing = form.rate * form.copy, form.rate * form.redraw
    fading, lone_fading = redrawing * form.off, form.lone_rate * form.off
    own = max(fading + copying, lone_fading if len(lone) else 0.0)
    # A link pushes its state onto a link j at the rate copying / |∂j|. Over one end that sums to at most `push`.
    push = copying * float(np.max(np.maximum(spans[:, 1], spans[:, 3]) / np.maximum(model.network.link_degree, 1)))
    anywhere = size * redrawing * form.on
    spontaneous = anywhere + len(lone) * max(form.lone_rate - redrawing, 0.0) * form.on
    rates = Rates(copying, fading, lone_fading, own, push, anywhere, spontaneous)

    n_active = np.array([state.sum()], np.int64)
    active = np.full(size + LONGEST_ROUND, EMPTY, np.int32)
    active[: n_active[0]] = np.flatnonzero(state)
    state = np.append(state, np.array([0, 1], np.uint8))  # for events that are certain, and that are rejected
    return partial(_try_events, spans, incident, lone, rates, state, active, n_active, new_stream(rng))


@kernel
def _try_events(
    spans: IntArray,
    incident: IntArray,
    lone: IntArray,
    rates: Rates,
    state: np.ndarray,
    active: IntArray,
    n_active: IntArray,
    stream: IntArray,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """The active links fill the first slots of `active`. Events are proposed for every slot that a round could fill."""
    slots, sources, flipping, watched = np.empty((4, LONGEST_ROUND), np.int64)
    moments, xs, us = np.empty((3, LONGEST_ROUND))
    each, n, count, tries = rates.own + 2 * rates.push, n_active[0], 0, 0
    while True:
        length = min(1 + n // LINKS_PER_EVENT, LONGEST_ROUND)
        n_slots = n + length - 1
        total = rates.spontaneous + n_slots * each
        for i in range(length):
            now -= np.log(next_uniform(stream)) / total
            x, u = next_uniform(stream) * total, next_uniform(stream)
            if x < rates.spontaneous:
                slot = len(active) - 1  # which is always empty
                flipping[i] = watched[i] = int(u * len(spans)) if x < rates.anywhere else lone[int(u * len(lone))]
            else:
                slot = min(int((x - rates.spontaneous) * (1 / each)), n_slots - 1)
                x -= rates.spontaneous + slot * each
                watched[i] = len(spans) + 1
            slots[i], sources[i], moments[i], xs[i], us[i] = slot, active[np.uint64(slot)], now, x, u

        for i in range(length):
            if sources[i] != EMPTY:
                flipping[i], watched[i] = _event_of(spans, incident, rates, sources[i], xs[i], us[i])

        for i in range(length):
            source = np.int64(active[np.uint64(slots[i])])
            if source != sources[i]:  # an earlier event of this round has changed the slot
                flipping[i], watched[i] = _event_of(spans, incident, rates, source, xs[i], us[i])
            if state[np.uint64(watched[i])]:
                continue
            if flipping[i] == source:
                n -= 1
                active[np.uint64(slots[i])] = active[np.uint64(n)]
                active[np.uint64(n)] = EMPTY
            else:
                active[np.uint64(n)] = flipping[i]
                n += 1
            state[np.uint64(flipping[i])] ^= 1
            links[count], times[count] = flipping[i], moments[i]
            count += 1
        tries += length
        if now >= until or tries >= TRIES or count + LONGEST_ROUND > len(links):
            break
    n_active[0] = n
    return count, now


@inline
def _event_of(spans: IntArray, incident: IntArray, rates: Rates, source: Any, x: float, u: float) -> tuple[Any, Any]:
    """The link that flips if a watched one is inactive, and that one. `x` is uniform below the source's bound."""
    certain, rejected = len(spans), len(spans) + 1
    if source == EMPTY:
        return source, rejected
    degree = link_degree(spans, source)
    if not degree:
        return source, certain if x < rates.lone_fading else rejected
    if x < rates.fading:
        return source, certain
    if x < rates.fading + rates.copying:
        return source, np.int64(adjacent_link(spans, incident, source, int(u * degree)))
    if x < rates.own:
        return source, rejected
    second = x >= rates.own + rates.push
    others = spans[source, 1 + 2 * second]
    if not others:
        return source, rejected
    link: Any = np.int64(adjacent_link(spans, incident, source, second * spans[source, 1] + int(u * others)))
    accepted = (x - rates.own - second * rates.push) * link_degree(spans, link) < rates.copying * others
    return link, rejected + accepted * (link - rejected)  # a branch here would wait for the miss
