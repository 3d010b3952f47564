"""The state in which a link simulation begins."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.copying import Copying, copied_link, copying_of
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.link_values import link_name
from hypertempo.core.presence import Absences
from hypertempo.core.progress import progress
from hypertempo.core.rhythms import RhythmTable
from hypertempo.core.timetables import rhythm_at
from hypertempo.core.voter_rule import VoterForm, VoterRule
from hypertempo.sim.flips import TRIES
from hypertempo.sim.pools import Pool, add, pick, pool_of, remove, total_rate
from hypertempo.sim.uniforms import new_stream, next_uniform

Start = str | Sequence[int]


class Walkers(NamedTuple):
    """One walker starts on each link, its home. `occupant` is the home of the walker that is now on a link, or -1.

    `joined` is the home of the walker that each one has merged into, or its own. `walking` counts those that are left
    in each component.
    """

    occupant: IntArray
    joined: IntArray
    component: IntArray
    walking: IntArray


def starting_state(model: LinkProcess, start: Start, now: float, rng: np.random.Generator) -> np.ndarray:
    """The state of each link at the time `now`."""
    size, rule = model.network.n_links, model.voter_rule
    absent = np.zeros(size, bool) if rule is None else rule.absences(now).absent > 0
    if isinstance(start, str) and start == "stationary":
        if model.linear_form is None:
            raise HypertempoError('Only a linear rule has a stationary start. Use start="independent" with burn_in=.')
        return _stationary_state(model.linear_form, now, rng)
    if isinstance(start, str) and start == "independent":
        activity = 0.5 if rule is None else rule.floats.on
        if rule is not None and rule.rhythm is not None:
            activity = activity * rule.rhythm(now)
        return ((rng.random(size) < activity) & ~absent).view(np.uint8)
    bits: list[Any] = list(start) if np.iterable(start) else []
    if len(bits) != size or not all(np.isscalar(bit) and bit in (0, 1, "0", "1") for bit in bits):
        raise HypertempoError(f'start must be "stationary", "independent", or {size} bits in the order of model.links.')
    state = np.array([int(bit) for bit in bits], np.uint8)
    if (held := np.flatnonzero(state & absent)).size:
        raise HypertempoError(f"start has {link_name(model.network, held[0])} active, but a node of it is absent then.")
    return state


def _stationary_state(rule: VoterRule, now: float, rng: np.random.Generator) -> np.ndarray:
    """An exact draw, by coalescing walks: follow each state back through its copies to the redraw that made it."""
    form, size, absences = rule.floats, rule.network.n_links, rule.absences(now)
    homes, component = np.arange(size, dtype=np.int32), rule.network.link_component
    present = absences.absent == 0
    walking = np.bincount(component[present], minlength=component.max() + 1)
    walkers = Walkers(np.where(present, homes, -1), homes, component, walking)
    timed = bool(rule.rhythm or rule.presence)
    # Where every redraw is alike, the last walker of a component need not wait 1 / (1 - sigma) steps to stop.
    fewest = int(not timed and form.on.min() == form.on.max())
    rhythm = rule.rhythm.table if rule.rhythm else None
    parts = copying_of(rule), form, rhythm, absences, pool_of(form.rate, present), walkers
    state, stream, live = np.zeros(size, np.uint8), new_stream(rng), int(present.sum())
    with progress("drawing the start", None) as bar:
        while live:
            live, now = _walk_back(*parts, timed, fewest, state, stream, live, now)
            bar.update()
    roots = walkers.joined
    while not np.array_equal(further := roots[roots], roots):  # pointer jumping
        roots = further
    return state[roots]


@kernel
def _walk_back(
    copying: Copying,
    form: VoterForm,
    rhythm: RhythmTable | None,
    absences: Absences,
    occupied: Pool,
    walkers: Walkers,
    timed: bool,
    fewest: int,
    state: np.ndarray,
    stream: IntArray,
    live: int,
    now: float,
) -> tuple[int, float]:
    """Move the `live` walkers back from the time `now`. Returns how many are left, and the time reached."""
    for _ in range(TRIES):
        total, change = total_rate(occupied), absences.upcoming[0] - 1
        if timed:
            now += np.log(next_uniform(stream)) / total
        link, x = pick(occupied, next_uniform(stream) * total)
        returned = now < absences.times[change]
        if returned:  # undo a change: a link that had just come back was inactive
            now, link = absences.times[change], np.int64(absences.links[change])
            absences.absent[link] -= absences.changes[change]
            absences.upcoming[0] = change
            if walkers.occupant[link] < 0:
                continue
        elif x >= form.rate[link]:
            continue

        home, walkers.occupant[link] = walkers.occupant[link], -1
        remove(occupied, link)
        u, component = next_uniform(stream), walkers.component[link]
        if returned:
            state[home] = 0
        elif x < form.rate[link] * form.copy[link] and walkers.walking[component] > fewest:
            link = copied_link(copying, link, u)
            if walkers.occupant[link] >= 0:
                walkers.joined[home] = walkers.occupant[link]
            elif not absences.absent[link]:
                walkers.occupant[link] = home
                add(occupied, link)
                continue
        elif rhythm is None:
            state[home] = u < form.on[link]
        else:
            state[home] = u < form.on[link] * rhythm_at(rhythm, now)[0]
        walkers.walking[component] -= 1
        live -= 1
        if not live:
            break
    return live, now
