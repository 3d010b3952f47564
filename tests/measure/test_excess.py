import json
from itertools import combinations, product

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.core.network import Network

CLASSES = Network.from_graph(nx.ring_of_cliques(3, 5))
STEP = np.arange(1800)  # ten hours, in blocks of 45 steps


def own_class_breaks(rng):
    phase = rng.integers(180, size=3)[CLASSES.ends[:, :1] // 5]
    return np.where((STEP + phase) % 180 < 45, 2, 0.1)


def visits(rng):
    present = (STEP + rng.integers(360, size=(15, 1))) % 360 < 180
    return 1.5 * present[CLASSES.ends].all(axis=1)


# The factor on each link's activity in each step, and the steps between a link's updates.
INDEPENDENT = {
    "steady": (lambda rng: 1, 3),
    "rhythm": (lambda rng: 1 + np.sin(STEP / 15), 3),
    "breaks of ten minutes": (lambda rng: np.where((STEP + 10) % 180 < 30, 2, 0.2), 1),
    "a timetable for each class": (own_class_breaks, 3),
    "visits": (visits, 3),
    "nights": (lambda rng: 1.5 * ((STEP + 17) % 400 < 150), 3),
    "long contacts": (lambda rng: 1, 60),
}


def independent_links(case, seed):
    rng, (profile, pause) = np.random.default_rng(seed), INDEPENDENT[case]
    shape, factor = (CLASSES.n_links, len(STEP)), profile(rng)
    drawn = rng.random(shape) < rng.uniform(0.05, 0.4, (CLASSES.n_links, 1)) * factor
    latest_update = np.maximum.accumulate(STEP * (rng.random(shape) < 1 / pause), axis=1)
    link, step = np.nonzero(np.take_along_axis(drawn, latest_update, axis=1) & (factor > 0))
    return ht.Contacts.from_intervals(CLASSES, link, 20.0 * step, 20.0 * step + 20, (0, 20 * len(STEP)), 20.0)


@pytest.mark.parametrize("case", INDEPENDENT)
@pytest.mark.parametrize(("runs", "most"), [(10, 2), pytest.param(200, 18, marks=pytest.mark.slow)])
def test_independent_links_are_rejected_no_more_often_than_the_level(case, runs, most):
    """A rate of 5% passes 99 times in 100. The draws alone reject nearly every run that has a timetable."""
    found = [measure.excess(independent_links(case, seed), (2, "wedges"), 900, 19, seed) for seed in range(runs)]
    assert (sum(each.p_value <= 0.05 for each in found) <= most).all()
    if case not in ("steady", "long contacts"):
        assert (sum(each.p_draws <= 0.05 for each in found) > runs / 2).all()


def test_copying_is_found_and_the_interval_covers_the_mean_ratio():
    model = ht.Pithon(nx.complete_graph(4), alpha=0.2, tau=1, sigma=0.4)
    found = [measure.excess(sim.simulate(model, 3000, seed=seed), block=20, draws=19, seed=0) for seed in range(60)]
    assert np.mean([each.p_value <= 0.05 for each in found]) > 0.9
    pooled = sum(each.observed for each in found) / sum(each.expected for each in found)
    low, high = np.array([each.ratio.interval() for each in found]).T
    assert np.mean((low < pooled) & (pooled < high)) >= 0.9
    assert np.median([each.ratio.error for each in found]) < 1.5 * np.std([each.ratio.value for each in found])


def test_wedges_show_copying_where_there_is_no_triangle():
    run = sim.simulate(ht.Pithon(nx.cycle_graph(20), alpha=0.1, tau=1, sigma=0.5), 2000, seed=0)
    found = measure.excess(run, ("wedges", 2), seed=0)
    assert found.p_value[0] < 0.01
    assert np.isnan(found.p_value[1])
    lone = sim.simulate(ht.Pithon(nx.path_graph(2), alpha=0.1, tau=1, sigma=0), 100, seed=0)
    assert "no such group" in measure.excess(lone, "wedges").ratio.method


@pytest.mark.parametrize(("name", "ratios"), [("malawi", (4.2, 8.8)), ("baboons", (5.2, 12))])
def test_real_triangles_exceed_the_null(data, name, ratios):
    found = measure.excess(ht.readwrite.read(next((data / name).iterdir())), block=(900, 3600), seed=0)
    assert found.ratio.value == pytest.approx(ratios, rel=0.04)  # these were sampled, and are given to two digits
    assert (found.p_value < 0.01).all()


def test_the_null_is_that_of_all_rotations(make_contacts):
    states = np.array([[1, 1, 0, 1, 0], [1, 1, 1, 0, 0], [1, 1, 0, 0, 0]], bool)
    pairs = [(0, 1), (0, 2), (1, 2)]
    record = make_contacts([(*pairs[i], t, t + 1) for i, t in np.argwhere(states).tolist()], (0, 5), 1)
    times = np.array([np.all(list(map(np.roll, states, turns)), axis=0).sum() for turns in product(range(5), repeat=3)])
    found = measure.excess(record, block=5, draws=20_000, seed=0)
    assert (found.observed, found.expected) == pytest.approx((2, times.mean()))
    assert found.p_draws == pytest.approx(np.mean(times >= 2), abs=0.006)  # three standard errors


@pytest.mark.parametrize("order", [2, 3, "wedges"])
def test_observed_and_expected_by_brute_force(scene, order):
    record = scene.record.without([(scene.time(9), scene.time(12))])
    blocks = [(0, 7), (7, 9), *((t, t + 7) for t in range(12, scene.steps, 7))]
    if order == "wedges":
        sets = [np.array([scene.state[a], scene.state[b]]) for a, b in combinations(scene.state, 2) if a & b]
    else:
        sets = list(map(scene.links, scene.simplices(order)))
    tables = [states[:, a:b] for states in sets for a, b in blocks]
    found = measure.excess(record, order, block=7 * scene.resolution, draws=1)
    assert found.observed == pytest.approx(scene.resolution * sum(x.all(axis=0).sum() for x in tables))
    assert found.expected == pytest.approx(scene.resolution * sum(x.shape[1] * x.mean(axis=1).prod() for x in tables))


def test_a_draw_in_continuous_time_has_the_expected_time_in_groups():
    run = sim.simulate(ht.Pithon(nx.complete_graph(5), alpha=0.3, tau=1, sigma=0.5), 5000, seed=0)
    run = run.without([(100.5, 900)])
    found = measure.excess(run, draws=1)
    assert found.block == pytest.approx(15 * np.mean(run.end - run.start))
    draws = [measure.intervals(measure.shuffled(run, method="blocks", seed=seed), order=2) for seed in range(20)]
    assert np.mean([(x["end"] - x["start"]).sum() for x in draws]) == pytest.approx(found.expected, rel=0.02)
    whole = measure.intervals(run, order=2)
    assert found.observed == pytest.approx((whole["end"] - whole["start"]).sum())


def test_several_orders_and_blocks_are_the_single_ones():
    run = sim.simulate(ht.Pithon(nx.complete_graph(5), alpha=0.3, tau=40, sigma=0.5), 3e4, seed=0, resolution=20)
    table = measure.excess(run, (3, 2), (905, 300, 3600), draws=9, seed=0)
    one = measure.excess(run, block=300, draws=9, seed=0)
    assert table.block.tolist() == [[900, 300, 3600]] * 2
    assert (table.ratio.entry((1, 1)).interval(), table.p_value[1, 1]) == (one.ratio.interval(), one.p_value)
    assert {type(x) for x in (one.p_value, one.observed, one.expected, one.ratio.value, one.block)} == {float}
    assert len(json.loads(json.dumps(table.to_dict(), allow_nan=False))["rows"]) == len(table.to_frame()) == 6
    assert measure.excess(independent_links("breaks of ten minutes", 0), draws=1).block == 900


@pytest.mark.parametrize(
    ("rows", "window", "observed", "reason"),
    [
        ([(0, 1, 0, 2), (1, 2, 1, 3)], (0, 9), 0, "no such group"),
        ([(0, 1, 0, 1), (1, 2, 0, 1), (0, 2, 0, 1)], (0, 1), 1, "no two links"),
        ([(0, 1, 1, 1), (1, 2, 1, 1), (0, 2, 1, 1)], (0, 9), 0, "instants"),
        ([(0, 1, 1, 2), (1, 2, 1, 2), (0, 2, 1, 2)], (0, 9), 1, "fewer than 10"),
    ],
)
def test_what_a_record_cannot_show_has_a_reason(make_contacts, rows, window, observed, reason):
    found = measure.excess(make_contacts(rows, window, None if reason == "instants" else 1), seed=0)
    assert found.observed == observed
    assert reason in found.ratio.method
    assert reason in repr(found)
    assert not found.p_value <= 0.05


def test_bad_input(scene):
    for arguments, message in [
        ({"order": 1}, "at least 2"),
        ({"order": []}, "empty"),
        ({"block": "900"}, "block must be"),
        ({"block": scene.resolution / 2}, "shorter than a time step"),
        ({"draws": 0}, "draws"),
        ({"draws": 10**12}, "limit"),
    ]:
        with pytest.raises(ht.HypertempoError, match=message):
            measure.excess(scene.record, **arguments)
