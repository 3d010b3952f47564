from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, numerics, sim


@pytest.mark.parametrize("order", [1, 2, 3])
def test_active_links_match_brute_force(scene, order):
    counts = np.array([scene.links(simplex).sum(axis=0) for simplex in scene.simplices(order)])
    size = order * (order + 1) // 2 + 1
    whole = measure.active_links(scene.record, order=order)
    assert whole.value == pytest.approx(np.bincount(counts.ravel(), minlength=size) / counts.size)
    assert whole.events[-1] == len(scene.interactions(order))
    one = measure.active_links(scene.record, scene.simplices(order)[0])
    assert one.value == pytest.approx(np.bincount(counts[0], minlength=size) / scene.steps)
    assert np.all(one.error > 0)


def test_states_are_numbered_by_their_bit_strings(make_contacts):
    record = make_contacts([(0, 1, 0, 5), (1, 2, 4, 7)], (0, 10), graph=nx.complete_graph(3))
    assert measure.stationary(record).value == pytest.approx([0.3, 0.2, 0, 0, 0.4, 0.1, 0, 0])


def test_stationary_agrees_with_the_exact_law():
    model = ht.Pithon(nx.lollipop_graph(3, 2), alpha=0.3, tau=1, sigma=0.7)
    measured = measure.stationary(sim.simulate(model, t_max=1e5, seed=0))
    z = (measured.value - numerics.stationary(model)) / measured.error
    assert np.abs(z).max() < 4.5
    assert z.std() > 0.5


def test_too_many_states(make_contacts):
    with ht.budget(gigabytes=4), pytest.raises(ht.LimitError, match="21 links"):
        measure.stationary(make_contacts([(*pair, 0, 1) for pair in combinations(range(7), 2)], (0, 2)))


def test_a_state_that_is_nearly_always_held_has_a_small_error():
    model = ht.Pithon(nx.complete_graph(3), alpha=1e-5, tau=1, sigma=0)
    errors = [measure.stationary(sim.simulate(model, t_max=1e7, seed=seed)).error[0] for seed in range(100)]
    # 300 contacts of exponential length leave the silent state, for a time with variance 2 * 300.
    assert np.mean(errors) == pytest.approx(600**0.5 / 1e7, rel=0.05)
