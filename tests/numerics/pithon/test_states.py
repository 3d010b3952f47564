import math

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import numerics, theory
from hypertempo.numerics.pithon import hypercube

ELEVEN = nx.gnm_random_graph(6, 11, seed=2)  # one link more than elimination takes


def nonlinear(link, state, active, neighbours):
    return 1 + link[0] / 4 if state else 0.05 + 3 * (active / max(neighbours, 1)) ** 2


@pytest.mark.parametrize("kind", ["pithon", "rule"])
def test_generator_and_law_match_the_symbolic_ones(kind):
    graph = nx.Graph([(0, 2), (0, 4), (2, 4), (1, 3), (4, 5)])  # the two components' links interleave
    model = ht.Pithon(graph, alpha=0.3, tau=2, sigma=0.5) if kind == "pithon" else ht.LinkModel(graph, nonlinear)
    np.testing.assert_allclose(numerics.generator(model).toarray(), np.array(theory.generator(model), float))
    exact = theory.stationary(model)
    np.testing.assert_allclose(numerics.stationary(model), [float(exact[f"{i:05b}"]) for i in range(32)], rtol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        ht.Pithon(ELEVEN, alpha=0.3, tau=2, sigma=0.5),
        ht.Pithon(ELEVEN, alpha=1e-9, tau=2, sigma=1e-3),
        ht.Pithon(ELEVEN, alpha=0.5, tau=2, sigma=1 - 1e-9),
        ht.LinkModel(ELEVEN, nonlinear),
    ],
)
def test_iteration_matches_elimination_in_every_entry(model, monkeypatch):
    iterated = numerics.stationary(model)
    monkeypatch.setattr(hypercube, "ELIMINATED_BITS", 11)
    np.testing.assert_allclose(iterated, numerics.stationary(model), rtol=1e-10)


def test_a_reversible_rule_has_its_gibbs_law():
    graph = nx.gnm_random_graph(8, 15, seed=0)
    model = ht.LinkModel(graph, lambda link, state, active, neighbours: 1 if state else 0.01 * 2.0**active)
    on = (np.arange(2**15)[:, None] >> np.arange(14, -1, -1)) & 1
    adjacent = nx.to_numpy_array(nx.line_graph(model.graph), nodelist=model.links)
    weight = 0.01 ** on.sum(axis=1) * 2 ** (((on @ adjacent) * on).sum(axis=1) / 2)
    np.testing.assert_allclose(numerics.stationary(model), weight / weight.sum(), rtol=1e-9)
    found = numerics.activity(model, model.links[0])
    assert abs(found.value - weight @ on[:, 0] / weight.sum()) < found.error
    assert numerics.duration(model, order=1).value == pytest.approx(1)


def test_pithon_written_as_a_rule_is_pithon():
    def rate(link, state, active, neighbours):
        other = neighbours - active if state else active
        return 0.5 / (60 if state else 140) + 0.5 / 42 * other / neighbours

    rule, model = ht.LinkModel(ELEVEN, rate), ht.Pithon(ELEVEN, alpha=0.3, tau=60, sigma=0.5)
    for function in (numerics.activity, numerics.duration):
        assert function(rule, order=2).value == pytest.approx(function(model, order=2).value, rel=1e-10)
        walked = function(model, order=1, resolution=20, method="walks")
        assert abs(function(rule, order=1, resolution=20).value - walked.value) < 4 * walked.error


@pytest.mark.parametrize("graph", [nx.complete_graph(3), ELEVEN])
def test_two_absorbing_states_are_refused(graph):
    voter = ht.LinkModel(graph, lambda link, state, active, neighbours: neighbours - active if state else active)
    with pytest.raises(ht.HypertempoError, match="no single stationary law"):
        numerics.stationary(voter)


@pytest.mark.parametrize("graph", [nx.complete_graph(3), ELEVEN])
def test_one_absorbing_state_takes_all(graph):
    dying = ht.LinkModel(graph, lambda link, state, active, neighbours: 1 if state else active)
    assert numerics.stationary(dying)[0] == 1
    assert numerics.activity(dying, order=2).value == 0
    assert math.isnan(numerics.duration(dying, order=2).value)
    growing = ht.LinkModel(graph, lambda link, state, active, neighbours: 0 if state else 1)
    for resolution in (None, 0.1):
        assert numerics.duration(growing, order=1, resolution=resolution).value == math.inf
    lone = ht.LinkModel(nx.path_graph(2), lambda link, state, active, neighbours: 1 - state)
    assert numerics.activity(lone, order=1, resolution=1).value == pytest.approx(1)


def test_transient_states_get_0_in_a_large_chain():
    def exclusion(link, state, active, neighbours):
        return 1 if state else 0 if active else 2

    law = numerics.stationary(ht.LinkModel(nx.path_graph(17), exclusion))
    states = np.arange(2**16)
    weight = np.where(states & (states >> 1), 0, 2.0 ** np.bitwise_count(states))
    np.testing.assert_allclose(law, weight / weight.sum(), rtol=1e-10)


def test_a_chain_that_hardly_mixes_is_right_or_refused():
    def majority(link, state, active, neighbours):
        return 1e-3 ** (active if state else neighbours - active)

    model = ht.LinkModel(nx.star_graph(12), majority)
    try:
        found = numerics.activity(model, order=1)
    except ht.LimitError as error:
        assert "mixes too slowly" in str(error)
    else:
        assert abs(found.value - 0.5) <= found.error < 1e-6


def test_limits_and_wrong_methods():
    with pytest.raises(ht.LimitError, match=r"joint states are listed is 499,999,500,000"):
        numerics.stationary(ht.Pithon.complete(10**6, alpha=0.3, tau=1, sigma=0.5))
    with pytest.raises(ht.LimitError, match="all states of a network of 28 links"):
        numerics.activity(ht.LinkModel(nx.complete_graph(8), nonlinear), order=2, method="states")
    with pytest.raises(ht.HypertempoError, match="linear rule"):
        numerics.activity(ht.LinkModel(ELEVEN, nonlinear), order=2, method="walks")
