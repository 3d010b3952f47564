"""The firings of sources that each run on a renewal clock."""

import numpy as np

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.jit import kernel
from hypertempo.core.law import AtomicLaw, ContinuousLaw, Law
from hypertempo.core.limits import check_memory

POOL = 2**15  # waits that are drawn at a time


class RenewalSources:
    """Each source keeps the time of its next firing."""

    def __init__(self, waits: Law, in_equilibrium: bool, rates: FloatArray, rng: np.random.Generator) -> None:
        self.waits, self.rates, self.rng, self.pool = waits, rates, rng, np.empty(0)
        if in_equilibrium:  # time 0 falls in a wait in proportion to its length, and anywhere in it
            first = rng.random(len(rates)) * _length_biased(waits, len(rates), rng)
        else:
            first = waits.sample(len(rates), rng)
        self.upcoming = np.divide(first, rates, out=np.full(len(rates), np.inf), where=rates > 0)

    def until(self, end: float) -> tuple[FloatArray, IntArray]:
        """The time and the source of each further firing before `end`, in the order of time."""
        times: list[FloatArray] = []
        sources, done = [], 0
        while done < len(self.rates):
            check_memory(40 * POOL * len(times), "The bursts of this clock", "Use fewer nodes, or less bursty waits.")
            if not len(self.pool):
                self.pool = self.waits.sample(POOL, self.rng)
            source = np.empty(len(self.pool), np.int32)
            done, count = _renew(self.upcoming, self.rates, done, end, self.pool, source)
            times.append(self.pool[:count])
            sources.append(source[:count])
            self.pool = self.pool[count:]
        time = np.concatenate(times)
        by_time = np.argsort(time)
        return time[by_time], np.concatenate(sources)[by_time]


def _length_biased(waits: Law, n: int, rng: np.random.Generator) -> FloatArray:
    """Waits drawn in proportion to their length."""
    if isinstance(waits, AtomicLaw):
        values, chances = waits.atoms
        return rng.choice(values, n, p=values * chances / (values @ chances))
    assert isinstance(waits, ContinuousLaw)
    # Rejection sampling. Between the upper quantiles at p and 2p, the one at p bounds the length.
    tails = np.ldexp(np.ones(999), -np.arange(1, 1000))
    with np.errstate(all="ignore"):
        bounds = waits.upper_quantile(tails)
    envelope = np.where(np.isfinite(bounds), tails * bounds, 0)
    kept = np.empty(0)
    while len(kept) < n:
        stratum = rng.choice(len(tails), n - len(kept), p=envelope / envelope.sum())
        proposed = waits.upper_quantile(tails[stratum] * (1 + rng.random(len(stratum))))
        kept = np.append(kept, proposed[rng.random(len(stratum)) * bounds[stratum] < proposed])
    return kept


@kernel
def _renew(
    upcoming: FloatArray, rates: FloatArray, first: int, end: float, pool: FloatArray, source: IntArray
) -> tuple[int, int]:
    """Fire the sources from `first` on, while the pool lasts. A firing's time replaces the wait that it took."""
    count = 0
    for i in range(first, len(rates)):
        while upcoming[i] < end:
            if count == len(pool):
                return i, count
            wait = pool[count]
            pool[count], source[count] = upcoming[i], i
            upcoming[i] += wait / rates[i]
            count += 1
    return len(rates), count
