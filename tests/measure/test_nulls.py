from collections import Counter

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.core.contacts import contact_steps
from hypertempo.measure import nulls


def test_permuting_keeps_the_contacts_of_each_link_and_step(scene):
    null = measure.shuffled(scene.record, seed=0)
    for before, after in zip(contact_steps(scene.record), contact_steps(null), strict=True):
        assert np.array_equal(np.sort(before), np.sort(after))
    assert null == measure.shuffled(scene.record, seed=0) != measure.shuffled(scene.record, seed=1)
    assert "seed 0" in null.notes[-1]


def test_permutations_are_uniform(make_contacts):
    record = make_contacts([(0, 1, 0, 2), (1, 2, 1, 2), (2, 3, 2, 3)], (0, 3), 1)
    outcomes = Counter(tuple(sorted(measure.groups(measure.shuffled(record, seed=seed)))) for seed in range(500))
    assert len(outcomes) == 5  # the 0/1 tables with margins (2, 1, 1) and (1, 2, 1)
    assert all(65 < count < 135 for count in outcomes.values())


def test_links_that_trade_in_small_sets_are_as_well_mixed(monkeypatch):
    """Each link starts in one of ten periods, and must end up in all of them alike."""
    monkeypatch.setattr(nulls, "CONTACTS_IN_CACHE", 100)
    network, link = ht.Pithon(nx.path_graph(2001)).network, np.arange(2000)
    record = ht.Contacts.from_intervals(network, link, 20 * (link % 10), 20 * (link % 10) + 20, (0, 200), 1)
    link, step = contact_steps(measure.shuffled(record, seed=0))
    assert len(link) == 40_000
    assert np.mean(step // 20 == link % 10) == pytest.approx(0.1, abs=0.005)  # three standard errors


def test_shifting_keeps_the_timeline_of_each_link(scene):
    null = measure.shuffled(scene.record, method="shift", seed=0)
    assert null != scene.record
    for link, (before, after) in enumerate(zip(states(scene.record, scene), states(null, scene), strict=True)):
        assert any(np.array_equal(np.roll(before, shift), after) for shift in range(scene.steps)), link


@pytest.mark.parametrize("method", ["shift", "blocks"])
def test_rotations_stay_inside_blocks_and_observed_windows(scene, method):
    record = scene.record.without([(scene.time(9), scene.time(12))])
    block = {"shift": None, "blocks": 5 * scene.resolution}[method]
    null = measure.shuffled(record, method=method, block=block, seed=0)
    assert null != record
    assert null.gaps == record.gaps
    edges = [9, 12] if block is None else [5, 9, *range(12, scene.steps, 5)]
    for before, after in zip(*(np.hsplit(states(x, scene), edges) for x in (record, null)), strict=True):
        rotations = np.array([np.roll(before, turn, axis=1) for turn in range(before.shape[1])])
        assert (rotations == after).all(axis=2).any(axis=0).all()


def states(record, scene):
    table = np.zeros((record.network.n_links, scene.steps), bool)
    table[contact_steps(record)] = True
    return table


@pytest.mark.parametrize("resolution", [None, 1])
def test_the_null_model_has_independent_links(resolution):
    model = ht.Pithon(nx.complete_graph(30), alpha=0.01, tau=1, sigma=0.9)
    run = sim.simulate(model, t_max=5000, seed=0, resolution=resolution)
    null = measure.shuffled(run, seed=0)
    assert measure.activity(null, order=1).value == pytest.approx(measure.activity(run, order=1).value)
    assert measure.activity(null, order=2).value < 0.7 * measure.activity(run, order=2).value


def test_instants_keep_their_times(make_contacts):
    record = make_contacts([(t % 3, 3, t**0.5, t**0.5) for t in range(30)], (0, 29**0.5))
    null = measure.shuffled(record, seed=0)
    assert null != record
    assert np.array_equal(null.start, record.start)
    assert np.array_equal(np.sort(null.link), np.sort(record.link))


def test_groups_trade_times_within_their_order(scene):
    groups = measure.groups(scene.record)
    null = measure.shuffled(groups, seed=0)
    assert null != groups
    assert np.array_equal(null.sizes, groups.sizes)
    assert Counter(members for _, members in null) == Counter(members for _, members in groups)


def test_bad_input(make_contacts):
    record = make_contacts([(0, 1, 0, 1)], (0, 2))
    for arguments, message in [({"method": "times"}, "windowed"), ({"method": "x"}, "one of"), ({"seed": -1}, "seed")]:
        with pytest.raises(ht.HypertempoError, match=message):
            measure.shuffled(record, **arguments)
    with pytest.raises(ht.HypertempoError, match="Expected a record"):
        measure.shuffled("contacts.csv")
