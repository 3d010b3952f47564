"""The simulator of `active_links` for equal links, which need no tables of rates."""

from functools import partial

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.voter_rule import VoterForm
from hypertempo.core.walk import adjacent_link, link_degree
from hypertempo.sim.flips import TRIES, Advance
from hypertempo.sim.uniforms import new_stream, next_uniform


def uniform_active_events(model: LinkProcess, state: np.ndarray, rng: np.random.Generator) -> Advance:
    form = model.voter_floats
    if form.on > form.off:  # the process is symmetric, so follow the rarer state
        form, state = form._replace(on=form.off, off=form.on), 1 - state
    spans, incident = model.network.walk_tables
    reach = float(np.max(np.maximum(spans[:, 1], spans[:, 3]) / np.maximum(model.network.link_degree, 1)))
    lone = np.flatnonzero(model.network.link_degree == 0)
    active = np.argsort(1 - state, kind="stable").astype(np.int32)
    n_active = np.array([state.sum()], np.int64)
    return partial(_try_events, spans, incident, lone, reach, form, state.copy(), active, n_active, new_stream(rng))


@kernel
def _try_events(
    spans: IntArray,
    incident: IntArray,
    lone: IntArray,
    reach: float,
    form: VoterForm,
    state: np.ndarray,
    active: IntArray,
    n_active: IntArray,
    stream: IntArray,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """Propose events at an upper bound of their rates, and thin them to the true ones.

    An active link pushes its state onto a link j at its end u at rate ``copying / |∂j|``. Over the
    other deg(u) - 1 links at u that sums to at most ``copying * reach``.
    """
    copying, redrawing = form.rate * form.copy, form.rate * form.redraw
    fading, lone_fading = redrawing * form.off, form.lone_rate * form.off
    own = max(fading + copying, lone_fading if len(lone) else 0.0)
    push = copying * reach
    anywhere = len(state) * redrawing * form.on
    spontaneous = anywhere + len(lone) * max(form.lone_rate - redrawing, 0.0) * form.on
    each, n, count = own + 2 * push, n_active[0], 0
    for _ in range(TRIES):
        total = spontaneous + n * each
        now -= np.log(next_uniform(stream)) / total
        x, u = next_uniform(stream) * total, next_uniform(stream)
        if x < spontaneous:
            link = int(u * len(state)) if x < anywhere else lone[int(u * len(lone))]
            flips = not state[link]
        else:
            slot = min(int((x - spontaneous) * (1 / each)), n - 1)
            x -= spontaneous + slot * each
            link = active[slot]
            if x < own:
                degree, rate = link_degree(spans, link), lone_fading
                if degree:
                    copied = state[adjacent_link(spans, incident, link, int(u * degree))]
                    rate = fading + copying * (copied == 0)
                flips = x < rate
            else:
                second = x >= own + push
                others = spans[link, 1 + 2 * second]
                flips = False
                if others:
                    link = adjacent_link(spans, incident, link, second * spans[link, 1] + int(u * others))
                    accepted = (x - own - second * push) * link_degree(spans, link) < copying * others
                    flips = accepted & (state[link] == 0)
        if flips:
            if state[link]:
                n -= 1
                active[slot] = active[n]
            else:
                active[n] = link
                n += 1
            state[link] ^= 1
            links[count], times[count] = link, now
            count += 1
        if now >= until or count == len(links):
            break
    n_active[0] = n
    return count, now
