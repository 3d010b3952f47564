"""The chain over all 2^L states of the links, for `Pithon` and for any `LinkModel`."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.jit import kernel, trailing_zeros
from hypertempo.core.limits import allowed_bytes, check_memory, check_size, check_time
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.link_states import LinkStates, flip_rate, link_states
from hypertempo.core.threads import serial_blas
from hypertempo.numerics.pithon.hypercube import ELIMINATED_BITS, Chain, solve_chain
from hypertempo.numerics.pithon.request import Answer, Request, check_model, component_sizes, components
from hypertempo.numerics.pithon.timeline import Gains, Timeline, checked_times, series_terms, varies_in_time

MAX_BITS = 30  # states are numbered in 32 bits
BYTES_PER_STATE = 70
SECONDS_PER_STATE = 2e-6
REMEDY = "Use numerics.activity or numerics.duration, which need no list of states, or sim.statistics."


def generator(model: LinkProcess, *, t: float | None = None) -> csr_array:
    """The transition-rate matrix Q over all 2^L states (the PITHON paper's Eq. 11). Exact.

    Parameters
    ----------
    model : Pithon or LinkModel
    t : float, optional
        The time, which a rhythm or presence needs. A link of an absent node never flips.

    Returns
    -------
    scipy.sparse.csr_array
        The state with the bit string `s`, in the order of ``model.links``, has the number ``int(s, 2)``.

    Examples
    --------
    >>> numerics.generator(ht.Pithon(nx.path_graph(2), alpha=0.2, tau=1, sigma=0)).toarray()
    array([[-0.25,  0.25],
           [ 1.  , -1.  ]])
    """
    links = _checked_links(model)
    check_memory(32 * len(links) * 2 ** len(links), f"The generator of {len(links)} links", REMEDY)
    if np.iterable(t) or (t is None and varies_in_time(model)):
        raise HypertempoError("Under a rhythm or presence Q changes in time. Give one time, as in t=0.")
    timeline = Timeline(model, links, checked_times(model, t))
    now = timeline.times[0]
    return (
        _chain(model, links, timeline.peak * timeline.relative_rhythm(now))
        .without(timeline.absent(now)[::-1])
        .generator()
    )


def stationary(model: LinkProcess, *, t: Any = None) -> FloatArray:
    """The probability of each of the 2^L states, numbered as in `generator`. Exact.

    A `LinkModel` may have states that it leaves for good, which get 0. One whose long-run law depends on where it
    starts is refused.

    Parameters
    ----------
    model : Pithon or LinkModel
    t : float or array, optional
        The time, under a rhythm or presence. By default, the mean over a period.

    Returns
    -------
    array
        The last axis is the state. Each entry has about ten correct digits, however small it is.

    References
    ----------
    The manual, Numbers for link models: all states.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.stationary(model)[0b111]:.10f}")
    0.1040000000
    """
    links, times = _checked_links(model), checked_times(model, t)
    if varies_in_time(model):
        states = States(model, links)
        seconds = series_terms(model, times, [], states.fastest) * states.seconds
        check_time(seconds, f"Following the states of {len(links)} links in time", REMEDY)
        check_memory(_state_bytes(model, evolves=True) * 2 ** len(links), f"The states of {len(links)} links", REMEDY)
        with serial_blas():
            return Timeline(model, links, times).observe(states, lambda law, _: law, [])[0].reshape(*np.shape(t), -1)
    component, law = model.network.link_component, np.ones((1,) * len(links))
    for number in np.unique(component):  # components are independent
        with serial_blas():
            part = States(model, np.flatnonzero(component == number)).steady()[0]
        law = law * part.reshape(np.where(component == number, 2, 1))
    return law.ravel() if t is None else np.tile(law.ravel(), (*np.shape(t), 1))


def _checked_links(model: Any) -> IntArray:
    """All link numbers, if the joint states fit in the budget."""
    check_model(model)
    links = model.network.n_links
    check_size(links, MAX_BITS, "The number of links whose joint states are listed", REMEDY)
    job = f"Solving for the 2^{links} states of {links} links"
    check_time(_steady_seconds(model, np.array(links)), job, REMEDY)
    check_memory(_state_bytes(model, evolves=False) * 2**links, job, REMEDY)
    return np.arange(links)


def _state_bytes(model: LinkProcess, *, evolves: bool) -> int:
    """Q is stored where rates are listed or a law is evolved, and under a rhythm twice."""
    stores = evolves or not model.rate_table.by_count
    return BYTES_PER_STATE * (1 + 12 * stores + 20 * (model.rhythm is not None))


def _steady_seconds(model: LinkProcess, links: IntArray) -> Any:
    each = SECONDS_PER_STATE * (1 if model.rate_table.by_count else 10)
    return 1e-3 + np.where(links > ELIMINATED_BITS, 0.02 + each * 2.0**links, 2e-10 * 8.0**links)


def _product_seconds(links: Any, columns: int = 1) -> Any:
    return 3e-5 + 1.5e-9 * (links + 8) * 2.0**links * columns


def _chain(model: LinkProcess, links: IntArray, rhythm: float) -> Chain:
    """The chain of some whole components, while r has the value `rhythm`. The first of `links` is the highest bit."""
    network, table, by_bit = model.network, model.rate_table, links[::-1].copy()
    bit = {link: b for b, link in enumerate(by_bit.tolist())}
    masks = np.array([sum(1 << bit[other] for other in network.adjacent_links(link)) for link in bit])
    if table.by_count:
        degrees = network.link_degree[by_bit, None]
        counts = np.minimum(np.arange(degrees.max() + 1), degrees)
        return Chain(masks, table.rates[table.offsets[by_bit, None] + counts])
    listed = np.empty((len(links), 2 ** len(links)))
    _list_rates(link_states(model, np.zeros(network.n_links, np.uint8)), by_bit, float(rhythm), listed)
    return Chain.of_listed(masks, listed)


@kernel
def _list_rates(states: LinkStates, links: IntArray, rhythm: float, listed: FloatArray) -> None:
    """Visit the joint states in the order of the Gray code, in which one link flips at a time."""
    for step in range(listed.shape[1]):
        if step:
            link = links[trailing_zeros(step)]
            states.state[link] ^= 1
            for node in states.ends[link]:
                states.degree[node] += 1 if states.state[link] else -1
        for bit in range(len(links)):
            listed[bit, step ^ (step >> 1)] = flip_rate(states, links[bit], rhythm)


class States:
    """The law of the joint states of some whole components, as a `timeline.System`."""

    def __init__(self, model: LinkProcess, links: IntArray) -> None:
        self.bits, self.seconds, self._linear = len(links), _product_seconds(len(links)), model.linear_form is not None
        rhythms = [1.0] if model.rhythm is None else [0.0, model.rhythm.extremes[1][1]]
        self._chains = [_chain(model, links, rhythm) for rhythm in rhythms]

    @cached_property
    def numbers(self) -> IntArray:
        return np.arange(2**self.bits, dtype=np.int32)

    @cached_property
    def fastest(self) -> float:
        leaving: Any = [sum(chain.flip_rates(bit, self.numbers) for bit in range(self.bits)) for chain in self._chains]
        return 1.02 * float(np.max(leaving))

    def steady(self) -> tuple[FloatArray, float]:
        return solve_chain(self._chains[0], checked=not self._linear)

    def extremes(self) -> list[FloatArray]:
        return [1.0 * (self.numbers == state) for state in (0, 2**self.bits - 1)]

    def deactivated(self, x: FloatArray, absent: BoolArray) -> FloatArray:
        result = np.zeros_like(x)
        np.add.at(result, self.numbers & ~int(np.sum(1 << np.flatnonzero(absent[::-1]))), x)
        return result

    def gains(self, absent: BoolArray) -> Gains:
        """Q is linear in r, so the chains at r = 0 and at its peak give all others."""
        shift = self.fastest * eye_array(2**self.bits)
        matrices = [(shift + chain.without(absent[::-1]).generator().T).tocsr() for chain in self._chains]
        if len(matrices) == 1:
            return lambda x, _: matrices[0] @ x
        return lambda x, driven: matrices[0] @ (x - driven) + matrices[1] @ driven

    def flip_rates(self, bit: int, states: IntArray, level: float) -> FloatArray:
        """While r is at the share `level` of its peak."""
        if len(self._chains) == 1:
            return self._chains[0].flip_rates(bit, states)
        low, high = (chain.flip_rates(bit, states) for chain in self._chains)
        return (1 - level) * low + level * high

    def with_all(self, bits: IntArray) -> BoolArray:
        mask = int(np.sum(1 << bits))
        return self.numbers & mask == mask


def state_seconds(model: LinkProcess, request: Request) -> float:
    """A rough forecast of the time that `solve_states` takes. Infinite if the states do not fit in memory."""
    links, counts = component_sizes(model.network, request)
    seen_bits = request.n_links if request.resolution else 0
    bits, evolves = int(links.max()) + seen_bits, varies_in_time(model) or bool(request.delays)
    if bits > MAX_BITS or _state_bytes(model, evolves=evolves) * 2**bits > allowed_bytes():
        return math.inf
    links = links.astype(int)
    seconds = _steady_seconds(model, links)
    if evolves:
        rule = model.voter_rule
        fastest = links.max() * (model.rate_table.rates.max() if rule is None else rule.floats.rate.max())
        own = series_terms(model, request.times, [], fastest)
        later = series_terms(model, request.times, request.delays, fastest) - own
        seconds += own * _product_seconds(links) + later * counts * _product_seconds(links, 2**seen_bits)
    return float(seconds.sum())


def solve_states(model: LinkProcess, request: Request) -> Answer:
    """The answer for each set of links, from the law of its component."""
    job = f"Solving over all states of a network of {model.network.n_links:,} links"
    check_time(state_seconds(model, request), job, 'Use method="auto".')
    numbers = np.empty((4, 1 if request.times is None else len(request.times), len(request.simplices)))
    for rows, members, links in components(model.network, request):
        states, timeline = States(model, members), Timeline(model, members, request.times)
        read = partial(_read_sets, states, timeline, request, len(members) - 1 - links)
        values, errors = timeline.observe(states, read, request.delays)
        numbers[..., rows] = Answer.of_flow(values[..., 0], errors[..., 0], values[..., 1], errors[..., 1])
    return Answer(*numbers)


def _read_sets(
    states: States, timeline: Timeline, request: Request, sets: IntArray, law: FloatArray, now: float
) -> FloatArray:
    """The activity and the flow of each row of bits, from the `law` at the time `now`."""
    reader = _through_windows if request.resolution else _at_an_instant
    return np.array([reader(states, timeline, request, bits, law, now) for bits in sets])


def _at_an_instant(
    states: States, timeline: Timeline, request: Request, bits: IntArray, law: FloatArray, now: float
) -> tuple[float, float]:
    """The probability that all `bits` are set, and the flow out of those states (Eqs. 13 and 14) or into them."""
    if request.n_lagged:
        earlier, later = (states.with_all(part) for part in np.split(bits, [-request.n_lagged]))
        return timeline.evolve(states, law * earlier, now, request.span)[later].sum(), 0.0
    inside, level = states.with_all(bits), timeline.relative_rhythm(now)
    active = np.flatnonzero(inside)
    if request.flow is None:
        return law[active].sum(), 0.0
    if request.endings:
        return law[active].sum(), np.sum([law[active] @ states.flip_rates(bit, active, level) for bit in bits])
    entering = np.zeros(len(law))
    for bit in bits[~timeline.absent(now)[::-1][bits]]:
        entering[active] += law[active ^ (1 << bit)] * states.flip_rates(bit, active ^ (1 << bit), level)
    if request.flow == "beginnings":
        return 1.0, entering.sum()
    return entering.sum(), timeline.evolve(states, entering, now, request.span, lambda x: x * inside).sum()


def _through_windows(
    states: States, timeline: Timeline, request: Request, bits: IntArray, law: FloatArray, now: float
) -> tuple[float, float]:
    """The probability that each of `bits` is set at some time in a window, and the flow out of that.

    The state is extended by which bits have been seen.
    """
    width, mark = request.delays[0], _marking_seen(states.numbers, bits)
    unseen = np.arange(2 ** len(bits)) == 0
    active = timeline.evolve(states, mark(np.outer(law, unseen)), now, width, mark)[:, -1]
    if not request.endings:
        return active.sum(), 0.0
    following = timeline.evolve(states, mark(np.outer(active, unseen)), now + width, width, mark)
    return active.sum(), following[:, :-1].sum() / width


def _marking_seen(states: IntArray, bits: IntArray) -> Callable[[FloatArray], np.ndarray]:
    """The map that adds the `bits` that are set in a state (row) to those that have been seen (column)."""
    column, n_columns = states[:, None].astype(np.int64), 2 ** len(bits)
    visible = ((column >> bits) & 1) @ (1 << np.arange(len(bits)))
    target = (column * n_columns + (np.arange(n_columns) | visible[:, None])).ravel()
    return lambda x: np.bincount(target, x.ravel(), x.size).reshape(x.shape)
