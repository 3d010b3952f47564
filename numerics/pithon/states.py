"""The chain over all 2^L states of the links, for `Pithon` and for any `LinkModel`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import gammaln

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.limits import allowed_bytes, check_memory, check_size, check_time
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.threads import serial_blas
from hypertempo.numerics.pithon.hypercube import ELIMINATED_BITS, Chain, solve_chain
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request, check_model, components

MAX_BITS = 30  # states are numbered in 32 bits
BYTES_PER_STATE = 70
SECONDS_PER_STATE = 2e-6
REMEDY = "Use numerics.activity or numerics.duration, which need no list of states for Pithon, or sim.statistics."


def generator(model: LinkProcess) -> csr_array:
    """The transition-rate matrix Q over all 2^L states (the PITHON paper's Eq. 11). Exact.

    The state with the bit string `s`, in the order of ``model.links``, has the number ``int(s, 2)``.

    Examples
    --------
    >>> numerics.generator(ht.Pithon(nx.path_graph(2), alpha=0.2, tau=1, sigma=0)).toarray()
    array([[-0.25,  0.25],
           [ 1.  , -1.  ]])
    """
    size = _checked_links(model)
    check_memory(32 * size * 2**size, f"The generator of {size} links", REMEDY)
    return _chain(model, np.arange(size)).generator()


def stationary(model: LinkProcess) -> FloatArray:
    """The probability of each of the 2^L states, numbered as in `generator`. Exact.

    Each entry has about ten correct digits, however small it is. A `LinkModel` may have states that it leaves
    for good, which get 0. One whose long-run law depends on where it starts is refused.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60, sigma=0.5)
    >>> print(f"{numerics.stationary(model)[0b111]:.10f}")
    0.1040000000
    """
    size = _checked_links(model)
    component, law = model.network.link_component, np.ones((1,) * size)
    for number in np.unique(component):  # components are independent
        with serial_blas():
            part = solve_chain(_chain(model, np.flatnonzero(component == number)), checked=model.linear_form is None)
        law = law * part[0].reshape(np.where(component == number, 2, 1))
    return law.ravel()


def _checked_links(model: Any) -> int:
    """The number of links, if their joint states fit in the budget."""
    check_model(model)
    links = model.network.n_links
    check_size(links, MAX_BITS, "The number of links whose joint states are listed", REMEDY)
    job = f"Solving for the 2^{links} states of {links} links"
    check_time(SECONDS_PER_STATE * 2**links, job, REMEDY)
    check_memory(BYTES_PER_STATE * 2**links, job, REMEDY)
    return links


def _chain(model: LinkProcess, links: IntArray) -> Chain:
    """The chain of some whole components. The first of `links` is the highest bit."""
    network, (offsets, rates, *_) = model.network, model.rate_table
    bit = {link: b for b, link in enumerate(links[::-1].tolist())}
    masks = np.array([sum(1 << bit[other] for other in network.adjacent_links(link)) for link in bit])
    degrees = network.link_degree[links[::-1], None]
    return Chain(masks, rates[offsets[links[::-1], None] + np.minimum(np.arange(degrees.max() + 1), degrees)])


def state_seconds(models: Sequence[LinkProcess], request: Request) -> float:
    """A rough forecast of the time that `solve_states` takes. Infinite if the states do not fit in memory."""
    network = models[0].network
    if network.is_complete and network.n_links > MAX_BITS:
        return math.inf
    component = network.link_component
    counts = np.bincount(component[network.links_of(request.simplices[:, :2])[:, 0]])
    links, counts = np.bincount(component)[np.flatnonzero(counts)], counts[counts > 0]
    bits = int(links.max()) + (request.n_links if request.resolution else 0)
    bytes_each = BYTES_PER_STATE * (10 if request.resolution else 1)  # windows store Q
    if bits > MAX_BITS or bytes_each * 2**bits > allowed_bytes():
        return math.inf
    seconds = 1e-3 + np.where(links > ELIMINATED_BITS, 0.02 + SECONDS_PER_STATE * 2.0**links, 2e-10 * 8.0**links)
    if request.resolution:
        fastest = max(model.rate_table.rates.max() for model in models)
        steps = (1 + request.endings) * (30 + 2 * links * fastest * request.resolution)
        seconds += counts * steps * (2e-5 + 1e-9 * (links + 8) * 2.0 ** (links + request.n_links))
    return float(len(models) * seconds.sum())


def solve_states(models: Sequence[LinkProcess], request: Request) -> Answer:
    """The answer for each simplex and model, from the stationary law of the simplex's component."""
    job = f"Solving over all states of a network of {models[0].network.n_links:,} links"
    check_time(state_seconds(models, request), job, "Use sim.statistics, or backward walks for Pithon.")
    numbers = np.empty((4, len(models), len(request.simplices)))
    for rows, members, links in components(models[0].network, request.simplices):
        for point, model in enumerate(models):
            chain = _chain(model, members)
            law, error = solve_chain(chain, checked=model.linear_form is None)
            for row, bits in zip(rows, len(members) - 1 - links, strict=True):
                if request.resolution:
                    activity, flow, steps = _through_windows(chain, law, bits, request.resolution, request.endings)
                else:
                    activity, flow, steps = *_at_an_instant(chain, law, bits), 0
                rate, relative = flow / activity if activity else math.nan, error + steps * ROUNDING
                numbers[:, point, row] = activity, activity * relative, rate, 2 * rate * relative
    return Answer(*numbers)


def _at_an_instant(chain: Chain, law: FloatArray, bits: IntArray) -> tuple[float, float]:
    """The probability that all `bits` are set, and the flow out of those states (Eqs. 13 and 14)."""
    mask = int(np.sum(1 << bits))
    states = np.flatnonzero(np.arange(len(law), dtype=np.int32) & mask == mask)
    active = law[states]
    return active.sum(), sum((active * chain.flip_rates(bit, states)).sum() for bit in bits)


def _through_windows(
    chain: Chain, law: FloatArray, bits: IntArray, width: float, endings: bool
) -> tuple[float, float, int]:
    """The probability that each of `bits` is set at some time in a window, the flow out of that, and the steps.

    The state is extended by which bits have been seen, and advanced by uniformisation, which only adds.
    """
    rates = chain.generator()
    fastest = -1.02 * rates.diagonal().min()
    step, mean = (eye_array(len(law)) + rates.T / fastest).tocsr(), fastest * width
    jumps = np.arange(math.ceil(mean + 10 * math.sqrt(mean)) + 20 + len(bits))
    poisson = np.exp(jumps * math.log(mean) - mean - gammaln(jumps + 1))
    states, sights = np.arange(len(law))[:, None], 2 ** len(bits)
    visible = ((states >> bits) & 1) @ (1 << np.arange(len(bits)))
    after_looking = (states * sights + (np.arange(sights) | visible[:, None])).ravel()

    def window(start: FloatArray) -> FloatArray:
        current, end = np.zeros((2, len(law), sights))
        current[:, 0] = start
        for weight in poisson / poisson.sum():
            current = np.bincount(after_looking, current.ravel(), current.size).reshape(-1, sights)
            end += weight * current
            current = step @ current
        return end

    active = window(law)[:, -1]
    return active.sum(), window(active)[:, :-1].sum() / width if endings else 0.0, 10 * len(jumps)
