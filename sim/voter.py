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
from hypertempo.sim.uniforms import INCREMENT, log, new_stream, uniform

ROUND = 256  # updates; the product of their uniforms stays near e^-256, far from underflow


def voter_updates(rule: VoterRule, state: np.ndarray, rng: np.random.Generator) -> Advance:
    """For steady links with even attention and no closure, on a network with no lone link."""
    form, network = rule.floats, rule.network
    state = np.append(state, np.array([0, 1], np.uint8))  # a redraw copies one of these two constants
    chances = np.column_stack((form.copy, form.copy + form.redraw * form.on, 1 / np.maximum(form.copy, 1e-300)))
    choice = None
    if not rule.is_uniform:
        choice = alias_table(np.array([0, network.n_links]), np.arange(network.n_links), form.rate)
    return partial(_update, *network.walk_tables, state, new_stream(rng), form.rate.sum(), choice, chances)


@kernel
def _update(
    spans: IntArray,
    incident: IntArray,
    state: np.ndarray,
    stream: IntArray,
    rate: float,
    choice: AliasTable | None,
    chances: FloatArray,
    now: float,
    until: float,
    links: IntArray,
    times: FloatArray,
) -> tuple[int, float]:
    """A link copies below ``chances[l, 0]``, and else turns on below the next. Equal links need no `choice`."""
    gaps, product, fraction = np.empty(ROUND), np.empty(ROUND), np.empty(ROUND)
    link, source, constant = np.empty(ROUND, np.int32), np.empty(ROUND, np.int32), np.empty(ROUND, np.int32)
    size, count = len(spans), 0
    copy, turns_on, inverse_copy = chances[0, 0], chances[0, 1], chances[0, 2]
    for _ in range(TRIES // ROUND):
        key = stream[0]
        stream[0] += np.uint64(3 * ROUND) * INCREMENT
        for i in range(ROUND):
            gaps[i], fraction[i] = uniform(key, i), uniform(key, ROUND + i)
        if choice is not None:
            for i in range(ROUND):
                link[i] = draw(choice, 0, size, fraction[i])
            for i in range(ROUND):
                fraction[i] = uniform(key, 2 * ROUND + i)
        for i in range(ROUND):
            spare = fraction[i]
            if choice is None:
                link[i] = whole = np.floor(spare * size)
                spare = spare * size - whole  # the digits that choosing the link left unused
            else:
                row = np.uint32(link[i])
                copy, turns_on, inverse_copy = chances[row, 0], chances[row, 1], chances[row, 2]
            constant[i] = (spare >= copy) * (size + (spare < turns_on))
            fraction[i] = 1 + min(spare * inverse_copy, 1 - 2.0**-52)
        # In 64 bits these steps share their compiled code with the stationary start.
        for i in range(ROUND):  # the rank of the link to copy, from 38 bits of the fraction
            bits = np.float64(fraction[i]).view(np.int64) >> 14 & 2**38 - 1
            source[i] = bits * link_degree(spans, np.int64(link[i])) >> 38  # type: ignore[arg-type]
        for i in range(ROUND):
            source[i] = adjacent_link(spans, incident, np.int64(link[i]), np.int64(source[i]))  # type: ignore[arg-type]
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
                product[i] = running = running * gaps[i]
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
