"""PITHON by plain voter updates: the fastest way when many links are active.

Which link updates, and which state it takes, does not depend on the states. So a round of updates is
planned in short loops that the processor can overlap, and only then played in order.
"""

import math
from functools import partial

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.pithon import Pithon
from hypertempo.core.walk import adjacent_link, link_degree, walk_tables
from hypertempo.sim.flips import TRIES, Advance

ROUND = 256  # updates; the product of their uniforms stays near e^-256, far from underflow


def voter_updates(model: Pithon, state: np.ndarray, rng: np.random.Generator) -> Advance:
    """For networks with no lone link."""
    form, network = model.voter_floats, model.network
    state = np.append(state, np.array([0, 1], np.uint8))  # a redraw copies one of these two constants
    streams = rng.bit_generator.random_raw((4, 2 * ROUND))
    rate, turns_on = form.rate * network.n_links, form.copy + form.redraw * form.on
    return partial(_update, *walk_tables(network), state, streams, rate, form.copy, turns_on)


@kernel
def _update(
    spans: IntArray,
    incident: IntArray,
    state: np.ndarray,
    streams: np.ndarray,
    rate: float,
    copy: float,
    turns_on: float,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    u, product = np.empty(2 * ROUND), np.empty(ROUND)
    link, source, constant = np.empty(ROUND, np.int32), np.empty(ROUND, np.int32), np.empty(ROUND, np.int32)
    size, stretch, count = len(spans), 1 / max(copy, 1e-300), 0
    for _ in range(TRIES // ROUND):
        draw_uniforms(streams, u)
        for i in range(ROUND):
            link[i] = whole = np.floor(u[i] * size)
            spare = u[i] * size - whole  # the digits that choosing the link left unused
            constant[i] = (spare >= copy) * (size + (spare < turns_on))
            u[i] = min(spare * stretch, 1 - 2.0**-53)
        for i in range(ROUND):
            source[i] = u[i] * link_degree(spans, link[i])
        for i in range(ROUND):
            source[i] = max(constant[i], adjacent_link(spans, incident, link[i], source[i]))

        # Updates come at a constant rate, so the n-th is at -log(u_1 ... u_n)/rate: one log for each flip.
        first, running = count, 1.0
        for word in range(ROUND // 64):
            flipped = 0
            for bit in range(64):
                i = 64 * word + bit
                new = state[np.uint32(source[i])]
                flipped |= np.int64(new ^ state[np.uint32(link[i])]) << bit
                state[np.uint32(link[i])] = new
                product[i] = running = running * (1 - u[ROUND + i])
            while flipped:
                i = 64 * word + trailing_zeros(flipped)
                links[np.uint32(count)], times[np.uint32(count)] = link[np.uint32(i)], product[np.uint32(i)]
                flipped &= flipped - 1
                count += 1
        for i in range(first, count):
            times[np.uint32(i)] = now - math.log(times[np.uint32(i)]) * (1 / rate)
        now -= math.log(running) * (1 / rate)
        if now >= until or count + ROUND > len(links):
            break
    return count, now


@kernel
def draw_uniforms(streams: np.ndarray, out: FloatArray) -> None:
    """One step of NumPy's SFC64 for each column of `streams`. Side by side, the streams vectorise."""
    a, b, c, counter, raw = streams[0], streams[1], streams[2], streams[3], out.view(np.uint64)
    for i in range(len(out)):
        bits = a[i] + b[i] + counter[i]
        a[i], b[i] = b[i] ^ (b[i] >> np.uint64(11)), c[i] + (c[i] << np.uint64(3))
        c[i] = ((c[i] << np.uint64(24)) | (c[i] >> np.uint64(40))) + bits
        counter[i] += np.uint64(1)
        raw[i] = (bits >> np.uint64(12)) | np.uint64(0x3FF << 52)  # a float in [1, 2)
    for i in range(len(out)):
        out[i] -= 1
