import pickle
from fractions import Fraction

import networkx as nx
import numpy as np
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo.core.symbols import N, alpha, sigma, tau

TRIANGLE = nx.complete_graph(3)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"alpha": 0}, "0 < alpha < 1"),
        ({"alpha": 1.0}, "0 < alpha < 1"),
        ({"sigma": 1}, "0 <= sigma < 1"),
        ({"sigma": -0.1}, "0 <= sigma < 1"),
        ({"tau": 0}, "tau > 0"),
        ({"tau": float("inf")}, "finite"),
        ({"tau": sp.oo}, "finite"),
        ({"alpha": float("nan")}, "finite"),
        ({"alpha": "0.3"}, "number or a SymPy expression"),
        ({"coupling": -1}, "coupling >= 0"),
        ({"alpha": 0.3, "tau0": 5}, "either"),
    ],
)
def test_bad_parameters(values, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.Pithon(TRIANGLE, **values)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (nx.DiGraph([(0, 1)]), "directed.*to_undirected"),
        (nx.Graph([(0, 0), (0, 1)]), "self-loop.*remove_edges_from"),
        (nx.MultiGraph([(0, 1), (1, 0)]), r"parallel.*nx\.Graph"),
        (nx.empty_graph(3), "no links"),
        ([(0, 1)], "networkx graph"),
    ],
)
def test_bad_graphs(graph, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.Pithon(graph)


def test_at_sets_by_name_and_leaves_the_model_alone():
    model = ht.Pithon(TRIANGLE, tau=2 * sp.Symbol("x"))
    numeric = model.at(alpha=0.3, x=30, sigma=Fraction(1, 2))
    assert numeric == ht.Pithon(TRIANGLE, alpha=0.3, tau=60, sigma=0.5)
    assert numeric.alpha == 0.3
    assert numeric.at(alpha=0.4).alpha == 0.4
    assert model.unset == {"alpha", "sigma", "x"}
    assert ht.Pithon.complete(N).at(N=4).network.n_links == 6
    with pytest.raises(ht.HypertempoError, match="nothing named sigm "):
        model.at(sigm=0.5)
    with pytest.raises(ht.HypertempoError, match="out of range"):
        model.at(x=-1)


def test_coupling_follows_the_parameters():
    model = ht.Pithon(TRIANGLE, coupling=(1 - alpha) / tau).at(alpha=0.3, tau=60).at(alpha=0.5)
    assert model.coupling == sp.Rational(1, 120)


def test_sojourn_times_stand_for_alpha_and_tau():
    assert ht.Pithon(TRIANGLE, tau0=140, tau1=60) == ht.Pithon(TRIANGLE, alpha=0.3, tau=60)
    assert ht.Pithon(TRIANGLE, tau1=60).at(tau0=140.0).alpha == sp.Rational(3, 10)


def test_linear_form_has_the_rates_of_equation_8():
    model = ht.Pithon(nx.star_graph(4), coupling=sp.Symbol("c"))
    form = model.linear_form.exact_form()
    for active in range(4):
        share = sp.Rational(active, 3)
        assert sp.cancel(model.flip_rate(0, 0, active) - form.rate * (form.redraw * form.on + form.copy * share)) == 0
    assert sp.cancel(model.flip_rate(0, 1, 3) - (1 - sigma) / tau) == 0


def test_rate_table_holds_the_exact_rates():
    model = ht.Pithon(nx.Graph([(0, 1), (1, 2), (1, 3), (3, 4), (8, 9)]), alpha=0.2, tau=7, sigma=0.6, coupling=0.5)
    offsets, rates, *_ = model.rate_table
    for link, degree in enumerate(model.network.link_degree):
        exact = [[float(model.flip_rate(link, state, k)) for state in (0, 1)] for k in range(degree + 1)]
        np.testing.assert_allclose(rates[offsets[link] :][: degree + 1], exact, rtol=1e-14)


def test_link_model_takes_symbols_and_pickles():
    model = ht.LinkModel(TRIANGLE, lambda link, state, active, n: 1 if state else sp.Symbol("b") * active + link[1])
    assert pickle.loads(pickle.dumps(model)).at(b=0.5).flip_rate(0, 0, 1) == sp.Rational(3, 2)
    with pytest.raises(ht.HypertempoError, match=r"\(0, 1\) in state 0 with 2 active neighbours has the negative"):
        model.at(b=-1)


@pytest.mark.parametrize(
    ("rate", "message"),
    [
        (lambda link, s, k, n: k / n, "neighbours=0.*ZeroDivision"),
        (lambda link, s, k, n: None, "finite"),
        (1, "function"),
    ],
)
def test_bad_rules(rate, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.LinkModel(nx.path_graph(2), rate)
