"""A link model's formula answers the question that was asked, and never one about a nearby model."""

import networkx as nx
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

import hypertempo as ht
from hypertempo import numerics, sim, theory
from hypertempo.core.symbols import N, alpha, dt, sigma, tau

K3 = nx.complete_graph(3)
GRAPHS = [K3, nx.path_graph(4), nx.star_graph(3), nx.Graph([(0, 1), (1, 2), (8, 9)])]
SHARES = st.sampled_from([0.01, 0.2, 0.5, 0.95])


def seen_in_window(model, link, width):
    """From the matrix exponential of the full generator."""
    Q, law = numerics.generator(model).toarray(), numerics.stationary(model)
    off = np.arange(len(law)) >> (len(model.links) - 1 - model.links.index(link)) & 1 == 0
    return 1 - law[off] @ expm(Q[np.ix_(off, off)] * width).sum(axis=1)


def test_windowed_activity_is_exact_and_equation_20_needs_asking_for():
    model = ht.Pithon(K3, alpha=0.01, tau=60, sigma=0.95)
    assert float(theory.windowed_activity(model, resolution=60)) == pytest.approx(0.0112, abs=5e-5)
    assert float(theory.windowed_activity(model, resolution=60, independent=True)) == pytest.approx(0.0199, abs=1e-4)


@given(st.sampled_from(GRAPHS), SHARES, SHARES, st.sampled_from([None, 0, 3]))
def test_windowed_activity_matches_the_matrix_exponential(graph, on, copy, coupling):
    model = ht.Pithon(graph, alpha=on, tau=2, sigma=copy, coupling=coupling)
    each = [seen_in_window(model, link, 3) for link in model.links]
    assert float(theory.windowed_activity(model, resolution=3)) == pytest.approx(np.mean(each), rel=1e-9)
    assert float(theory.windowed_activity(model, model.links[-1], resolution=3)) == pytest.approx(each[-1], rel=1e-9)
    assert numerics.activity(model, order=1, resolution=3).value == pytest.approx(np.mean(each), rel=1e-9)


@pytest.mark.parametrize("graph", GRAPHS)
@pytest.mark.parametrize("coupling", [None, (1 - alpha) / tau])
def test_the_leading_term_in_alpha_holds_for_coupled_links(graph, coupling):
    model = ht.Pithon(graph, alpha=1e-7, tau=2, sigma=0.7, coupling=coupling)
    exact = np.mean([seen_in_window(model, link, 3) for link in model.links])
    assert float(theory.small_alpha_windowed_activity(model, resolution=3)) == pytest.approx(exact, rel=1e-5)


def test_windows_in_symbols_and_their_refusal_on_a_large_network():
    values = {"alpha": 0.2, "tau": 2, "sigma": 0.6}
    expected = seen_in_window(ht.Pithon(K3, **values), (0, 1), 3)
    assert float(ht.at(theory.windowed_activity(ht.Pithon(K3)), dt=3, **values)) == pytest.approx(expected)
    assert theory.small_alpha_windowed_activity(ht.Pithon(K3)).free_symbols == {alpha, tau, sigma, dt}
    with pytest.raises(ht.LimitError, match=r"numerics\.activity.*independent=True"):
        theory.windowed_activity(ht.Pithon(nx.karate_club_graph()))


def test_an_expansion_in_n_follows_parameters_that_hold_n():
    c = sp.Symbol("c", positive=True)
    limit = theory.large_n_expansion(ht.Pithon.complete(N, sigma=1 - c / N**2), order=2, degree=0)
    assert sp.cancel(limit - alpha * (alpha * c + 2) * (alpha * c + 4) / ((c + 2) * (c + 4))) == 0
    for degree in (1, 2):
        series = theory.large_n_expansion(ht.Pithon.complete(N, alpha=0.3, sigma=1 - 1 / N**2), order=2, degree=degree)
        assert float(series.subs(N, 10**6)) == pytest.approx(0.1978, rel=1e-5)


@pytest.mark.parametrize("quantity", ["activity", "duration"])
@pytest.mark.parametrize("values", [{"sigma": 1 - 1 / N**2}, {"sigma": 1 - 1 / N}, {"alpha": 2 / N}, {"tau": N}])
def test_the_remainder_of_an_expansion_has_the_stated_order(quantity, values):
    model = ht.Pithon.complete(N, **{"alpha": 0.3, "tau": 2, "sigma": 0.5} | values)
    series = theory.large_n_expansion(model, order=2, quantity=quantity, degree=3)
    gaps = [abs(getattr(theory, quantity)(model.at(N=n), order=2) - series.subs(N, n)) for n in (10**4, 10**5)]
    assert gaps[1] <= 1.1e-4 * gaps[0]


def test_expansions_refuse_parameters_that_they_cannot_expand():
    with pytest.raises(ht.HypertempoError, match="rational in N"):
        theory.large_n_expansion(ht.Pithon.complete(N, sigma=1 - 1 / sp.sqrt(N)), order=2)
    with pytest.raises(ht.HypertempoError, match="rational in sigma"):
        theory.sigma_series(ht.Pithon(K3, alpha=sp.exp(-sigma) / 2), order=2)
    with pytest.raises(ht.HypertempoError, match="in range at sigma = 0"):
        theory.sigma_series(ht.Pithon(K3, alpha=sigma), order=2, quantity="duration")


def test_n_in_a_parameter_is_the_number_of_nodes():
    model = ht.Pithon(nx.complete_graph(5), alpha=0.3, tau=1, sigma=1 - 1 / N**2)
    assert model.sigma == sp.Rational(24, 25)
    assert model == ht.Pithon.complete(N, alpha=0.3, tau=1, sigma=1 - 1 / N**2).at(N=5)


def quicker_to_end(model, link, state, active):
    return super(type(model), model).flip_rate(link, state, active) * (3 if state else 1)


@pytest.mark.parametrize("base", [ht.Pithon, ht.LinkModel])
def test_a_subclass_with_its_own_rule_gets_one_answer_from_every_engine(base):
    plain = ht.Pithon(K3, alpha=0.3, tau=1, sigma=0.5)
    subclass = type("Quicker", (base,), {"flip_rate": quicker_to_end})
    if base is ht.Pithon:
        model = subclass(K3, **plain.parameters)
    else:
        model = subclass(K3, lambda link, state, active, neighbours: plain.flip_rate(0, state, active))
    # The count of active links is a birth-death chain, so each step's weight falls by the factor 3.
    weights = {state: share / 3 ** state.count("1") for state, share in theory.stationary(plain).items()}
    expected = weights["111"] / sum(weights.values())
    assert theory.activity(model, order=2) == theory.stationary(theory.generator(model))["111"] == expected
    assert numerics.activity(model, order=2).value == pytest.approx(float(expected))
    measured = sim.statistics(model, 2e6, orders=2, seed=0).activity(order=2)
    assert abs(measured.value - expected) < 4 * measured.error < 0.05 * expected
    assert model != plain


@pytest.mark.parametrize("time", [ht.symbols.t, ht.symbols.T, sp.Symbol("t")])
@pytest.mark.parametrize("name", ["alpha", "tau", "sigma", "tau0", "coupling"])
def test_a_parameter_that_holds_time_is_refused(name, time):
    value = 0.3 + sp.sin(time) / 5
    with pytest.raises(ht.HypertempoError, match="rhythm="):
        ht.Pithon(K3, **{name: value})
    with pytest.raises(ht.HypertempoError, match="rhythm="):
        ht.Pithon(K3).at(sigma=value)
    with pytest.raises(ht.HypertempoError, match="rhythm="):
        ht.LinkModel(K3, lambda link, state, active, neighbours: value)
