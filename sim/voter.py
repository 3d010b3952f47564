"""PITHON by plain voter updates: the fastest way when many links are active."""

import math
from functools import partial

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.pithon import Pithon
from hypertempo.core.walk import adjacent_link, link_degree, walk_tables
from hypertempo.sim.flips import TRIES, Advance
from hypertempo.sim.uniforms import load, next_uniform, store, words_of

ROUND = 256  # updates whose uniforms are multiplied; the product stays near e^-256, far from underflow


def voter_updates(model: Pithon, state: np.ndarray, rng: np.random.Generator) -> Advance:
    form = model.voter_floats
    # A lone link redraws at every update, so it must share the others' rate.
    rate = form.rate * model.network.n_links
    return partial(
        _update, *walk_tables(model.network), state.copy(), words_of(rng), rate, form.copy, form.redraw, form.on
    )


@kernel
def _update(
    spans: IntArray,
    incident: IntArray,
    state: np.ndarray,
    words: np.ndarray,
    rate: float,
    copy: float,
    redraw: float,
    on: float,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """Updates come at a constant rate, so the n-th is at -log(u_1 ... u_n)/rate: one log for each flip."""
    stream, count, size = load(words), 0, float(len(state))
    stretch, turns_on = 1 / max(copy, 1e-300), copy + redraw * on
    for _ in range(TRIES // ROUND):
        first, product = count, 1.0
        for _ in range(ROUND):
            u, stream = next_uniform(stream)
            link = np.uint64(np.int64(u * size))
            u = u * size - np.int64(link)  # the digits that choosing the link left unused
            degree = link_degree(spans, link)
            if degree:
                rank = np.int64(min(u * stretch, 1 - 2.0**-53) * degree)
                copied = state[np.uint32(adjacent_link(spans, incident, np.int64(link), rank))]
                new = (u < turns_on) & (copied | (u >= copy))
            else:
                new = np.uint8(u < on)
            u, stream = next_uniform(stream)
            product *= 1 - u
            links[np.uint64(count)], times[np.uint64(count)] = link, product
            count += new != state[link]
            state[link] = new
        for i in range(first, count):
            times[i] = now - math.log(times[i]) * (1 / rate)
        now -= math.log(product) * (1 / rate)
        if now >= until or count + ROUND > len(links):
            break
    store(words, stream)
    return count, now
