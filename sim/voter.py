"""PITHON by plain voter updates: the fastest way when many links are active.

Which link updates, and which state it takes, does not depend on the states. So a round of updates is
planned in short loops that the processor can overlap, and only then played in order.
"""

from functools import partial

import numpy as np

from hypertempo.core.alias import AliasTable, alias_table, draw
from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel, trailing_zeros
from hypertempo.core.voter_rule import VoterRule
from hypertempo.core.walk import adjacent_link, link_degree
from hypertempo.sim.flips import TRIES, Advance
from hypertempo.sim.uniforms import log

ROUND = 256  # updates; the product of their uniforms stays near e^-256, far from underflow


def voter_updates(rule: VoterRule, state: np.ndarray, rng: np.random.Generator) -> Advance:
    """For steady links with even attention and no closure, on a network with no lone link."""
    form, network = rule.floats, rule.network
    state = np.append(state, np.array([0, 1], np.uint8))  # a redraw copies one of these two constants
    streams = rng.bit_generator.random_raw((4, 2 * ROUND))
    chances = np.column_stack((form.copy, form.copy + form.redraw * form.on, 1 / np.maximum(form.copy, 1e-300)))
    choice = None
    if not rule.is_uniform:
        choice = alias_table(np.array([0, network.n_links]), np.arange(network.n_links), form.rate)
    return partial(_update, *network.walk_tables, state, streams, form.rate.sum(), choice, chances)


@kernel
def _update(
    spans: IntArray,
    incident: IntArray,
    state: np.ndarray,
    streams: np.ndarray,
    rate: float,
    choice: AliasTable | None,
    chances: FloatArray,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """A link copies below ``chances[l, 0]``, and else turns on below the next. Equal links need no `choice`."""
    u, product = np.empty(2 * ROUND), np.empty(ROUND)
    link, source, constant = np.empty(ROUND, np.int32), np.empty(ROUND, np.int32), np.empty(ROUND, np.int32)
    size, bits, count = len(spans), u.view(np.int64), 0
    copy, turns_on, stretch = chances[0]
    for _ in range(TRIES // ROUND):
        draw_uniforms(streams, u)
        if choice is not None:
            for i in range(ROUND):
                link[i] = draw(choice, 0, size, u[i] - 1)
            draw_uniforms(streams, u[:ROUND])
        for i in range(ROUND):
            if choice is None:
                link[i] = whole = np.floor((u[i] - 1) * size)
                spare = (u[i] - 1) * size - whole  # the digits that choosing the link left unused
            else:
                row = np.uint32(link[i])
                spare, copy, turns_on, stretch = u[i] - 1, chances[row, 0], chances[row, 1], chances[row, 2]
            constant[i] = (spare >= copy) * (size + (spare < turns_on))
            u[i] = 1 + min(spare * stretch, 1 - 2.0**-52)
        for i in range(ROUND):  # the rank of the link to copy, from 38 bits of the fraction
            source[i] = (bits[i] >> 14 & 2**38 - 1) * link_degree(spans, link[i]) >> 38
        for i in range(ROUND):
            source[i] = adjacent_link(spans, incident, link[i], source[i])
        for i in range(ROUND):
            source[i] = max(source[i], constant[i])

        # Updates come at a constant rate, so the n-th is at -log(u_1 ... u_n)/rate: one log for each flip.
        first, running = count, 1.0
        for word in range(ROUND // 64):
            flipped = np.int64(0)
            for bit in range(64):
                i = 64 * word + bit
                new = state[np.uint32(source[i])]
                flipped |= np.int64(new ^ state[np.uint32(link[i])]) << bit
                state[np.uint32(link[i])] = new
                product[i] = running = running * (2 - u[ROUND + i])
            while flipped:
                i = 64 * word + trailing_zeros(int(flipped))
                links[np.uint32(count)], times[np.uint32(count)] = link[np.uint32(i)], product[np.uint32(i)]
                flipped &= flipped - 1
                count += 1
        times[count] = running
        for i in range(count + 1 - first):
            times[np.uint64(first + i)] = now - 1 / rate * log(times[np.uint64(first + i)])
        now = times[count]
        if now >= until or count + ROUND >= len(links):
            break
    return count, now


@kernel
def draw_uniforms(streams: np.ndarray, out: FloatArray) -> None:
    """Floats in [1, 2): a step of NumPy's SFC64 for each column of `streams`, which vectorises across them."""
    a, b, c, counter, raw = streams[0], streams[1], streams[2], streams[3], out.view(np.uint64)
    for i in range(len(out)):
        bits = a[i] + b[i] + counter[i]
        a[i], b[i] = b[i] ^ (b[i] >> np.uint64(11)), c[i] + (c[i] << np.uint64(3))
        c[i] = ((c[i] << np.uint64(24)) | (c[i] >> np.uint64(40))) + bits
        counter[i] += np.uint64(1)
        raw[i] = (bits >> np.uint64(12)) | np.uint64(0x3FF << 52)
