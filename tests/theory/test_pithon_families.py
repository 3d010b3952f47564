"""The families of `ht.graphs`, against the same graphs from networkx."""

import pickle

import networkx as nx
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import graphs, numerics, sim, theory
from hypertempo.core.network import Network
from hypertempo.core.symbols import N, alpha, sigma, t, tau

VALUES = {"alpha": 0.3, "tau": 2, "sigma": 0.5}


def multipartite(*sizes):
    labels = [(part, index) for part, size in enumerate(sizes) for index in range(size)]
    return nx.relabel_nodes(nx.complete_multipartite_graph(*sizes), dict(enumerate(labels)))


FAMILIES = {  # the family, networkx's graph, and a simplex
    "complete": (lambda n: graphs.complete(n + 1), lambda n: nx.complete_graph(n + 1), (0, 1)),
    "star": (graphs.star, nx.star_graph, (0, 2)),
    "book": (graphs.book, lambda n: nx.complete_multipartite_graph(1, 1, n), (0, 1, 3)),
    "windmill": (graphs.windmill, lambda n: nx.windmill_graph(n, 3), (0, 3, 4)),
    "windmill of K4": (lambda n: graphs.windmill(n, 4), lambda n: nx.windmill_graph(n, 4), (4, 6)),
    "bipartite": (lambda n: graphs.complete_multipartite(n, n), lambda n: multipartite(n, n), ((0, 1), (1, 0))),
    "tripartite": (lambda n: graphs.complete_multipartite(n, 2, 1), lambda n: multipartite(n, 2, 1), ((0, 1), (2, 0))),
}


@pytest.mark.parametrize(
    ("family", "graph"), [*((a(3), b(3)) for a, b, _ in FAMILIES.values()), (graphs.ring(5), nx.cycle_graph(5))]
)
def test_a_family_is_the_graph_of_networkx(family, graph):
    listed = Network.from_graph(graph)
    assert [family.count_simplices(k) for k in range(1, 5)] == [listed.count_simplices(k) for k in range(1, 5)]
    assert family.count_wedges() == listed.count_wedges()
    assert family == listed == pickle.loads(pickle.dumps(family)) and hash(family) == hash(listed)
    assert [family.node_number(label) for label in listed.nodes] == list(range(listed.n_nodes))
    model = ht.Pithon(family, **VALUES)
    assert numerics.duration(model, order=1).value == pytest.approx(float(theory.duration(model, order=1)))
    assert sim.simulate(model, 10, seed=0) == sim.simulate(ht.Pithon(graph, **VALUES), 10, seed=0)


@pytest.mark.parametrize("name", FAMILIES)
def test_one_formula_holds_for_every_size(name):
    family, graph, simplex = FAMILIES[name]
    every = ht.Pithon(family(N), **VALUES)
    for quantity in [
        lambda model: theory.activity(model, simplex),
        lambda model: theory.duration(model, order=1),
        lambda model: theory.covariance(model, simplex[:2], simplex[-2:], lag=0),
        theory.wedge_activity,
    ]:
        formula = quantity(every)
        for size in (2, 4):
            assert formula.subs(N, size) == quantity(every.at(N=size)) == quantity(ht.Pithon(graph(size), **VALUES))


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("rhythm", [None, 1 + sp.sin(t)])
def test_the_expansion_of_each_family_errs_by_the_next_power(name, rhythm):
    model, size = ht.Pithon(FAMILIES[name][0](N), **VALUES, rhythm=rhythm), 10**7
    series = theory.large_n_expansion(model, order=1, quantity="duration", degree=2)
    assert abs(series.subs(N, size) - theory.duration(model.at(N=size), order=1)) < 100 / size**3


def test_families_in_the_route_through_q():
    values = VALUES | {"closure": 1}
    for family, graph, _ in (FAMILIES["windmill"], FAMILIES["book"]):
        lazy, listed = ht.Pithon(family(3), **values), ht.Pithon(graph(3), **values)
        assert theory.duration(lazy, order=2) == theory.duration(listed, order=2)
    survivals = (
        theory.duration_survival(ht.Pithon(g, **VALUES), (1, 2), time=1)
        for g in (graphs.windmill(2), nx.windmill_graph(2, 3))
    )
    assert float(next(survivals)) == pytest.approx(float(next(survivals)), rel=1e-12)


def test_two_sizes():
    M = sp.Symbol("M", integer=True, positive=True)
    formula = theory.duration(ht.Pithon(graphs.complete_multipartite(N, M)), order=1)
    assert sp.cancel(formula.subs({N: 2, M: 3}) - theory.duration(ht.Pithon(multipartite(2, 3)), order=1)) == 0


def test_reference_formulas():
    star = tau * (N - 1 - (N - 2) * sigma) / ((1 - sigma) * (N - 1 + sigma))
    assert sp.cancel(theory.duration(ht.Pithon(graphs.star(N)), order=1) - star) == 0
    assert theory.duration(ht.Pithon(graphs.ring(sp.oo)), (-1, 0)) == tau / sp.sqrt(1 - sigma**2)
    assert theory.activity(ht.Pithon(graphs.ring(sp.oo)), order=1) == alpha


@pytest.mark.parametrize("coupling", [None, 1])
def test_a_long_ring_is_nearly_infinite(coupling):
    infinite, long = (ht.Pithon(graphs.ring(size), **VALUES, coupling=coupling) for size in (sp.oo, 40))
    for quantity in [
        lambda model: theory.mean_gap(model, order=1),
        lambda model: theory.moment(model, [(0, 1), (4, 3)]),
        theory.wedge_activity,
    ]:
        assert float(quantity(infinite)) == pytest.approx(float(quantity(long)), rel=1e-12)


ENDLESS = ht.Pithon(graphs.ring(sp.oo), **VALUES)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: graphs.star(0), "number of leaves"),
        (lambda: graphs.ring(2), "number of nodes"),
        (lambda: graphs.complete_multipartite(3), "two or more parts"),
        (lambda: ht.Pithon(graphs.book(N)).at(N=2.5), "whole number"),
        (lambda: theory.activity(ht.Pithon(graphs.star(N)), (1, 2)), "not linked"),
        (lambda: theory.activity(ht.Pithon(graphs.windmill(N)), (0, 2, 3)), "not linked"),
        (lambda: theory.activity(ht.Pithon(graphs.complete_multipartite(N, 2)), ((0, 5), (1, 2))), "not a node"),
        (lambda: theory.activity(ht.Pithon(graphs.star(N)), order=2), "no simplex of order 2"),
        (lambda: theory.activity(ht.Pithon(graphs.book(N), closure=1), order=2), "symbolic in N"),
        (lambda: theory.activity(ENDLESS, (0, 2)), "not linked"),
        (lambda: theory.moment(ENDLESS, [(0, 1), (1, 2), (2, 3)]), "infinite ring"),
        (lambda: theory.activity(ENDLESS.at(rhythm=1 + sp.sin(t)), order=1), "infinite ring"),
        (lambda: theory.covariance(ENDLESS, (0, 1), (0, 1)), "infinite ring"),
        (lambda: theory.stationary(ENDLESS), "infinite ring"),
        (lambda: numerics.stationary(ENDLESS), "infinite ring"),
        (lambda: sim.simulate(ENDLESS, 1), "infinite ring"),
    ],
)
def test_bad_requests(call, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        call()
