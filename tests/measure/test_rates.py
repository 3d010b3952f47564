import math
from fractions import Fraction
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.measure.totals import Totals

QUANTITIES = ["activity", "duration", "deactivation_rate", "formation_rate", "dissolution_rate"]


@pytest.mark.parametrize("order", [1, 2, 3])
def test_values_match_brute_force(scene, order):
    found, simplices = scene.interactions(order), len(scene.simplices(order))
    time = sum(b - a for _, a, b in found) * scene.resolution
    begun, ended = sum(a > 0 for _, a, _ in found), sum(b < scene.steps for *_, b in found)
    exposure = simplices * (scene.steps - 1) * scene.resolution
    values = [time / simplices / scene.record.span, time / ended, ended / time, begun / exposure, ended / exposure]
    for name, value, events in zip(QUANTITIES, values, [len(found), ended, ended, begun, ended], strict=True):
        estimate = getattr(measure, name)(scene.record, order=order)
        assert (estimate.value, estimate.events) == (pytest.approx(value), events)
    assert measure.duration(scene.record, order=order, count_unfinished=True).value == pytest.approx(time / len(found))


def test_simulation_gives_the_exact_values(reference):
    for case in reference["pithon"]["graphs"].values():
        run = sim.simulate(ht.Pithon(nx.Graph(case["links"]), alpha=0.3, tau=60, sigma=0.5), t_max=1e7, seed=0)
        for simplex in case["simplices"]:
            for name in ("activity", "duration"):
                estimate, exact = getattr(measure, name)(run, simplex["nodes"]), float(Fraction(simplex[name]))
                low, high = estimate.interval(0.9999)
                assert low < exact < high
                assert estimate.error < 0.1 * exact


@pytest.mark.parametrize("resolution", [None, 0.5])
@pytest.mark.parametrize(("simplex", "order"), [(None, 1), (None, 2), ((0, 1, 3), None)])
def test_pieces_give_the_estimates_of_the_whole(resolution, simplex, order):
    model = ht.Pithon(nx.complete_graph(5), alpha=0.4, tau=1, sigma=0.5)
    run = sim.simulate(model, t_max=600, seed=1, resolution=resolution)
    totals = Totals(run.network, run.window, simplex, order=order, resolution=resolution)
    for low, high in pairwise([0, 0.5, 1, *range(7, 600, 13), 600]):
        totals.add(run.between(low, high))
    for name in QUANTITIES:
        parts, whole = getattr(totals, name)().estimate, getattr(measure, name)(run, simplex, order=order)
        assert parts.events == whole.events > 0
        assert (parts.value, parts.error, parts.dof) == pytest.approx((whole.value, whole.error, whole.dof))


def test_a_short_run_does_not_shorten_the_duration():
    run = sim.simulate(ht.Pithon(nx.cycle_graph(50_000), alpha=0.3, tau=60, sigma=0), t_max=30, seed=0)
    assert measure.duration(run, order=1).value == pytest.approx(60, rel=0.05)
    assert measure.duration(run, order=1, count_unfinished=True).value < 25


def test_the_error_takes_in_the_last_step_of_a_grid():
    model = ht.Pithon(nx.cycle_graph(20_000), alpha=0.3, tau=60, sigma=0)
    long, short = (measure.duration(sim.simulate(model, t, seed=0, resolution=20), order=1) for t in (4000, 100))
    assert 0.1 * long.value < short.value - long.value < 1.5 * short.error


def test_what_is_never_seen(make_contacts):
    record = make_contacts([(0, 1, 10, 12), (0, 2, 90, 100)], (0, 100), graph=nx.complete_graph(3))
    for estimate in (measure.activity(record, order=2), measure.formation_rate(record, order=2)):
        assert (estimate.value, estimate.events) == (0, 0)
        assert estimate.error == math.inf
    assert math.isnan(measure.duration(record, (0, 2)).value)
    assert "no interaction ends" in measure.duration(record, (0, 2)).method
    assert measure.duration(record, (0, 2), count_unfinished=True).value == 10
    assert measure.deactivation_rate(record, (0, 2)).value == 0 < measure.deactivation_rate(record, (0, 2)).error
    assert "never active" in measure.deactivation_rate(record, (1, 2)).method


@pytest.mark.parametrize("rows", [[], [(0, 1, 0, 8)], [(0, 1, 0, 1), (0, 1, 4, 5)]])
@pytest.mark.parametrize("resolution", [None, 1])
def test_no_error_is_zero(make_contacts, rows, resolution):
    record = make_contacts(rows, (0, 8), resolution, nx.path_graph(2))
    errors = [getattr(measure, name)(record, order=1).error for name in QUANTITIES]
    assert not np.any(np.array(errors) <= 0)
    assert errors[0] > 0


def test_a_longer_window_lowers_the_activity(make_contacts):
    assert [measure.activity(make_contacts([(0, 1, 0, 1)], (0, end)), order=1).value for end in (2, 4)] == [0.5, 0.25]


def test_groups_count_as_cliques_for_one_step():
    offsets, members = np.array([0, 3, 4, 7, 9]), np.array([2, 0, 1, 3, 0, 1, 2, 0, 1], np.int32)
    meetings = ht.Groups("abcd", offsets, members, np.array([0.0, 0, 2, 6]), (0, 10), resolution=2)
    assert measure.intervals(meetings, order=2).rows() == [("a", "b", "c", 0, 4)]
    assert measure.activity(meetings, ("a", "b")).value == pytest.approx(0.6)
    with pytest.raises(ht.HypertempoError, match="resolution="):
        measure.activity(ht.Groups("abcd", offsets, members, meetings.time, (0, 10)), order=1)


@pytest.mark.parametrize("name", QUANTITIES)
def test_bad_input(make_contacts, name):
    function, record = getattr(measure, name), make_contacts([(0, 1, 0, 1), (1, 2, 0, 1)], (0, 2))
    for arguments, message in [
        ({}, "either a simplex"),
        ({"simplex": (0, 1), "order": 1}, "not both"),
        ({"simplex": (0, 1, 2)}, "not linked"),
        ({"order": 0}, "at least 1"),
        ({"order": 2}, "no simplex of order 2"),
        ({"order": 10**4}, "no simplex of order"),
        ({"order": 10**9}, "past the limit"),
    ]:
        with pytest.raises(ht.HypertempoError, match=message):
            function(record, **arguments)
    with pytest.raises(ht.HypertempoError, match="Expected a record"):
        function(nx.path_graph(3), order=1)
    with pytest.raises(ht.HypertempoError, match="resolution="):
        function(make_contacts([(0, 1, 1, 1)], (0, 2)), order=1)
