"""Moments, wedges, gaps and the covariance of simplices, against plain counting and the master equation."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import hypertempo as ht
from hypertempo import measure, sim
from master_equation import FIVE_LINKS, UNEQUAL, MasterEquation


@given(st.integers(0, 10**6))
def test_steps_are_counted_exactly(seed):
    model = ht.Pithon(nx.lollipop_graph(4, 2), alpha=0.4, tau=2, sigma=0.5)
    run = sim.simulate(model, 60, seed=seed, resolution=1)
    on = np.zeros((len(model.links), 60), bool)
    for link, start, end in zip(run.link, run.start.astype(int), run.end.astype(int), strict=True):
        on[link, start:end] = True
    pairs = [(i, j) for i, j in combinations(range(len(on)), 2) if {*model.links[i]} & {*model.links[j]}]
    assert measure.wedge_activity(run).value == pytest.approx(np.mean([on[i] & on[j] for i, j in pairs]))
    assert measure.moment(run, [(5, 4), (0, 1), (0, 2)]).value == pytest.approx(np.mean(on[7] & on[0] & on[1]))
    assert measure.mean_gap(run, order=1).value == pytest.approx((~on).sum() / (on[:, 1:] & ~on[:, :-1]).sum())


def test_a_long_run_agrees_with_the_master_equation():
    exact, run = MasterEquation(FIVE_LINKS, **UNEQUAL), sim.simulate(ht.Pithon(FIVE_LINKS, **UNEQUAL), 3e6, seed=0)
    law, first, second = exact.law(), *(exact.all_active(combinations(x, 2)) for x in ((0, 1, 2), (1, 2, 3)))
    wedges = [pair for pair in combinations(exact.links, 2) if {*pair[0]} & {*pair[1]}]
    lagged = (law * first) @ expm(exact.generator() / 2) @ second - (law @ first) * (law @ second)
    for found, expected in (
        (measure.moment(run, [(0, 1), (2, 3)]), law @ exact.all_active([(0, 1), (2, 3)])),
        (measure.wedge_activity(run), np.mean([law @ exact.all_active(pair) for pair in wedges])),
        (measure.mean_gap(run, (0, 1, 2)), exact.duration((0, 1, 2)) * (1 / exact.activity((0, 1, 2)) - 1)),
        (measure.covariance(run, (0, 1, 2), (1, 2, 3), lag=0.5), lagged),
    ):
        assert abs(found.value - expected) < 4 * found.error < 0.05 * expected


def test_bad_requests():
    run = sim.simulate(ht.Pithon(nx.Graph([(0, 1), (2, 3)]), alpha=0.4, tau=2, sigma=0), 60, seed=0)
    with pytest.raises(ht.HypertempoError, match="no wedge"):
        measure.wedge_activity(run)
    for links, message in (([(0, 2)], "not linked"), ((0, 1), "one or more links"), ([], "one or more links")):
        with pytest.raises(ht.HypertempoError, match=message):
            measure.moment(run, links)
