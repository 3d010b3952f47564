"""The state in which a link simulation begins."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import kernel
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.walk import adjacent_link, link_degree
from hypertempo.sim.flips import TRIES

Start = str | Sequence[int]


def starting_state(model: LinkProcess, start: Start, rng: np.random.Generator) -> np.ndarray:
    size = model.network.n_links
    if isinstance(start, str) and start == "stationary":
        if model.linear_form is None:
            raise HypertempoError('Only Pithon has a stationary start. Use start="independent" with burn_in=.')
        return _stationary_state(model, rng)
    if isinstance(start, str) and start == "independent":
        activity = 0.5 if model.linear_form is None else model.voter_floats.on
        return (rng.random(size) < activity).view(np.uint8)
    bits: list[Any] = list(start) if np.iterable(start) else []
    if len(bits) != size or not all(np.isscalar(bit) and bit in (0, 1, "0", "1") for bit in bits):
        raise HypertempoError(f'start must be "stationary", "independent", or {size} bits in the order of model.links.')
    return np.array([int(bit) for bit in bits], np.uint8)


def _stationary_state(model: LinkProcess, rng: np.random.Generator) -> np.ndarray:
    """An exact draw: follow each link's state back in time, through copies, to the redraw that made it."""
    network, form = model.network, model.voter_floats
    walkers = np.repeat(np.arange(network.n_links, dtype=np.int32), 2).reshape(-1, 2)
    occupant, component = walkers[:, 0].copy(), network.link_component
    tables, walking, live = network.walk_tables, np.bincount(component), network.n_links
    while live:
        live = _walk_back(*tables, component, walking, form.copy, walkers, occupant, live, rng)
    state = (rng.random(network.n_links) < form.on).view(np.uint8)
    _copy_from_sources(walkers, state)
    return state


@kernel
def _walk_back(
    spans: IntArray,
    incident: IntArray,
    component: IntArray,
    walking: IntArray,
    copy: float,
    walkers: IntArray,
    occupant: IntArray,
    live: int,
    rng: np.random.Generator,
) -> int:
    """Move the first `live` rows (home link, position). A finished row is (home link, home of its source)."""
    for _ in range(TRIES):
        row = int(rng.random() * live)
        home, link = walkers[row, 0], walkers[row, 1]
        occupant[link], source = -1, home
        u = rng.random()
        # The last walker of a component can meet nobody, so it need not wait 1/(1 - sigma) steps to stop.
        if u < copy and walking[component[link]] > 1:
            link = adjacent_link(spans, incident, link, int(u / copy * link_degree(spans, link)))
            source = occupant[link]
            if source < 0:
                occupant[link], walkers[row, 1] = home, link
                continue
        walking[component[link]] -= 1
        live -= 1
        walkers[row, 0], walkers[row, 1] = walkers[live, 0], walkers[live, 1]
        walkers[live, 0], walkers[live, 1] = home, source
        if not live:
            break
    return live


@kernel
def _copy_from_sources(walkers: IntArray, state: np.ndarray) -> None:
    for row in range(len(walkers)):  # the last to finish comes first, so each source is settled in time
        state[walkers[row, 0]] = state[walkers[row, 1]]
