"""The generator, the waits and the picks behind a HOAD run."""

import itertools

import numpy as np
import pytest
from scipy import stats

import hypertempo as ht
from hypertempo import sim
from hypertempo.core.jit import kernel
from hypertempo.sim.firings import _by_time, empty_firings
from hypertempo.sim.uniforms import log, new_key, random_bits, uniform
from hypertempo.sim.waits import wait_sampler

Renewal = ht.clocks.Renewal


@kernel
def outputs(key, bits, uniforms):
    for i in range(len(bits)):
        bits[i], uniforms[i] = random_bits(key, i), uniform(key, i)


@kernel
def take_logs(x):
    for i in range(len(x)):
        x[i] = log(x[i])


def test_the_generator_is_splitmix64():
    bits, uniforms = np.empty(4, np.uint64), np.empty(4)
    outputs(0, bits, uniforms)
    assert bits[1:].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    assert uniforms.tolist() == [((word >> 12) + 0.5) / 2**52 for word in bits.tolist()]


def test_the_logarithm_is_numpys():
    x = np.concatenate([np.exp(-np.geomspace(1e-15, 700, 10_000)), [1, 0.5, np.sqrt(0.5)]])
    expected = np.log(x)
    take_logs(x)
    np.testing.assert_allclose(x, expected, rtol=1e-15)


@pytest.mark.parametrize(
    "clock", [Renewal.gamma(0.25), Renewal.gamma(30), Renewal.weibull(0.5), Renewal.lomax(1.1), Renewal.lomax(2.5)]
)
def test_tabulated_waits_are_the_quantiles_of_their_uniforms(clock):
    bits, u = np.empty(20_000, np.uint64), np.empty(20_000)
    outputs(new_key(np.random.default_rng(0)), bits, u)
    expected = np.where(u < 0.5, clock.waits.quantile(u), clock.waits.upper_quantile(1 - u))
    np.testing.assert_allclose(wait_sampler(clock.waits)(len(u), np.random.default_rng(0)), expected, rtol=1e-12)


def test_waits_too_steep_for_a_table_are_drawn_from_their_law():
    waits = wait_sampler(Renewal.gamma(0.02).waits)(20_000, np.random.default_rng(0))
    assert stats.kstest(waits, stats.gamma(0.02, scale=50).cdf).pvalue > 1e-3


@pytest.mark.parametrize("spread", [0, 1e-12, 1])
def test_firings_are_sorted_however_close_they_are(spread):
    time = 5 + spread * np.random.default_rng(0).random(5000)
    found = _by_time(time, np.arange(5000, dtype=np.int32), 0.0, empty_firings)
    np.testing.assert_array_equal(found, (np.sort(time), np.argsort(time, kind="stable")))


@pytest.mark.parametrize("weights", [[1, 2, 3, 4, 0], [1, 1e12, 2, 3, 0], [1, 1, 1, 1, 1]])
def test_members_are_picked_in_turn_by_weight_among_the_rest(weights):
    steps = 30_000
    run = sim.simulate(ht.Hoad({2: [1, 0, 0, 0, 0]}, clock="discrete", attractiveness=weights), steps, seed=0)
    seen, expected = np.bincount(run.members[1::3] * 5 + run.members[2::3], minlength=25), np.zeros(25)
    for i, j in itertools.permutations(range(1, 5), 2):
        rest = sum(weights[k] for k in range(1, 5) if k != i)
        expected[5 * i + j] = steps * weights[i] / sum(weights[1:]) * weights[j] / rest
    possible = expected > 1e-3
    assert not seen[~possible].any()
    assert stats.chisquare(seen[possible], expected[possible]).pvalue > 1e-3


@pytest.mark.parametrize("orders", [[1], [2], [1, 4]])
def test_no_group_repeats_a_node_where_repeats_are_rare(orders):
    run = sim.simulate(ht.Hoad(dict.fromkeys(orders, 1.0), n=5000), 40, seed=0)
    pairs = np.sort(np.repeat(np.arange(len(run)), run.sizes) * 5000 + run.members)
    assert len(pairs) > 300_000
    assert np.all(np.diff(pairs) > 0)
