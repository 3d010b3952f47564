"""Stating a general link model: per-link values, attention, rhythm, presence and closure."""

import math
import pickle
from fractions import Fraction

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

import hypertempo as ht
from hypertempo.core.link_states import flip_rate, link_states
from hypertempo.core.selection import LinkSet, Wedges
from hypertempo.core.symbols import kappa, t
from master_equation import FIVE_LINKS, UNEQUAL, MasterEquation, rising_attention

K3 = nx.complete_graph(3)
ALPHAS = dict(zip(sorted(FIVE_LINKS.edges), UNEQUAL["alpha"], strict=True))


@pytest.mark.parametrize(
    "alpha",
    [
        ALPHAS,
        {link[::-1]: value for link, value in reversed(ALPHAS.items())},
        ALPHAS | {(1, 0): 0.1},
        {frozenset(link): value for link, value in ALPHAS.items()},
        np.array(UNEQUAL["alpha"], np.float32),
        pd.Series(UNEQUAL["alpha"]),
        pd.Series(ALPHAS),
        [Fraction(i, 10) for i in range(1, 6)],
    ],
)
def test_every_way_to_give_values_makes_one_model(alpha):
    assert ht.Pithon(FIVE_LINKS, **UNEQUAL | {"alpha": alpha}) == ht.Pithon(FIVE_LINKS, **UNEQUAL)


def test_arguments_that_change_nothing_give_the_papers_model():
    plain = ht.Pithon(K3, alpha=0.3, tau=1, sigma=0.5)
    extras = {"attention": lambda link, other: 2, "rhythm": 1, "presence": {}, "closure": 0}
    spelt_out = ht.Pithon(K3, alpha=[0.3] * 3, tau=1, sigma=0.5, **extras)
    assert spelt_out == plain
    assert spelt_out.is_uniform
    assert ht.Pithon(nx.path_graph(4), closure=1).linear_form is not None


def test_symbols_are_set_in_every_part():
    a, b, w, depth = sp.symbols("a b w depth", positive=True)

    def model(a, b, w, depth, kappa):
        def attention(link, other):
            return w if other == (0, 1) else 1

        rhythm = 1 + depth * sp.sin(b * t)
        return ht.Pithon(K3, alpha=[a, a / 2, 0.1], tau=b, sigma=0.5, attention=attention, rhythm=rhythm, closure=kappa)

    values = {"a": 0.25, "b": 2, "w": 3, "depth": 0.5, "kappa": 1}
    general = model(a, b, w, depth, kappa)
    assert general.unset == set(values)
    assert general.at(**values) == model(**values) == pickle.loads(pickle.dumps(model(**values)))
    assert general.at(alpha=0.1, attention=None, rhythm=None, closure=0) == ht.Pithon(K3, alpha=0.1, tau=b, sigma=0.5)


@given(st.booleans(), st.booleans(), st.booleans(), st.integers(0, 31))
def test_exact_and_float_rates_are_those_of_the_definition(attention, closure, rhythm, state):
    values = UNEQUAL | {
        "attention": rising_attention if attention else None,
        "closure": [closure * i for i in range(5)],
    }
    model = ht.Pithon(FIVE_LINKS, **values, rhythm=1 + sp.sin(t) if rhythm else None)
    r = 1 + math.sin(2) if rhythm else 1
    definition = MasterEquation(FIVE_LINKS, **values, rhythm=lambda _: r)
    bits = definition.bits[state].astype(np.uint8)
    for link in range(5):
        expected = pytest.approx(definition.generator()[state, state ^ 16 >> link])
        assert float(model.rate_in(link, np.flatnonzero(bits).tolist()).subs(t, 2)) == expected
        assert flip_rate(link_states(model, bits), link, r) == expected


@pytest.mark.parametrize(
    "formula, period",
    [
        (1 + sp.sin(t) / 2, 2 * math.pi),
        (1 + sp.cos(sp.pi * t / 12) / 2 + sp.sin(sp.pi * t / 8 + 1) / 3, 48),
        (sp.exp(3 * sp.cos(t)) / 10, 2 * math.pi),
        (sp.Abs(sp.sin(sp.Symbol("t") / 3 + 1)), 6 * math.pi),
    ],
)
def test_a_tabulated_rhythm_is_its_formula(formula, period):
    rhythm = ht.Pithon(K3, alpha=0.1, rhythm=formula).rhythm
    times = np.linspace(-period, period, 200_001)[:-1]
    values = sp.lambdify(*formula.free_symbols, formula)(times)
    assert float(rhythm.period) == pytest.approx(period)
    assert rhythm(times) == pytest.approx(values, abs=1e-11)
    assert rhythm.mean == pytest.approx(values.mean(), rel=1e-8)


def test_the_end_of_a_step_rhythm_may_be_left_out():
    assert ht.Rhythm([0, 8], [0, 2], period=24) == ht.Rhythm([0, 8, 24], [0, 2])
    assert ht.Rhythm([0, 12], [0, 2]) == ht.Rhythm([0, 12, 24], [0, 2])


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"alpha": {(0, 1): 0.1, (0, 2): 0.2}}, r"no value for the link \(1, 2\)"),
        ({"alpha": {(0, 1): 0.1, (0, 2): 0.2, (1, 2): 0.1, (2, 7): 0.1}}, r"\(2, 7\), which is not a link"),
        ({"tau": {(0, 1): 1, (1, 0): 2, (0, 2): 1, (1, 2): 1}}, r"two different values for the link \(0, 1\)"),
        ({"tau": [1, 2]}, "2 values, but the network has 3 links"),
        ({"sigma": [0.1, 1, 0.2]}, r"on the link \(0, 2\) is out of range"),
        ({"sigma": [0.1, 0.2, math.nan]}, r"link \(1, 2\)"),
        ({"tau": [1, "2", 3]}, r"link \(0, 2\)"),
        ({"tau": [1, 2, 1 + t]}, "rhythm="),
        ({"closure": [0, -1, 0]}, r"closure = -1.0 on the link \(0, 2\)"),
        ({"attention": lambda link, other: other[1] - 1.5}, r"of \(0, 2\) to \(0, 1\) is -0.5"),
        ({"attention": lambda link, other: link != (1, 2)}, r"of \(1, 2\) is 0 for all"),
        ({"attention": lambda link, other: None}, r"attention\(\(0, 1\), \(0, 2\)\)"),
        ({"attention": np.ones((3, 3))}, "share no node"),
        ({"attention": [1, 2, 3]}, "must be a function"),
        ({"alpha": [0.1, 0.6, 0.1], "rhythm": 1 + sp.sin(t)}, r"1.2 on the link \(0, 2\) at t = 1.57"),
        ({"rhythm": sp.sin(t) + 0.5}, "-0.5 at t = 4.71"),
        ({"rhythm": 1 + t}, "no long-run state"),
        ({"rhythm": 1 + sp.exp(-t) * sp.sin(t)}, "no long-run state"),
        ({"rhythm": 2 + sp.sin(t) + sp.sin(sp.sqrt(2) * t)}, "common period"),
        ({"rhythm": sp.Heaviside(sp.sin(t))}, "ht.Rhythm"),
        ({"rhythm": 0}, "0 at all times"),
        ({"presence": {7: [(0, 1)]}}, "7 is not a node"),
        ({"presence": {0: [(5, 1)]}}, r"presence of 0.*\(5, 1\)"),
        ({"presence": {0: (0, 1)}}, "list of"),
    ],
)
def test_bad_input_names_the_link_or_the_time(arguments, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.Pithon(K3, **arguments)


@pytest.mark.parametrize(
    "times, values, message",
    [([0, 1, 2], [1, -1], "-1 at t = 1"), ([0, 1, 3], [1, 2, 3], "needs 4 times"), ([0, 2, 1], [1, 2], "1 follows 2")],
)
def test_bad_steps(times, values, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.Rhythm(times, values)


def test_a_default_argument_of_a_rule_stays_its_own():
    def rate(link, state, active, neighbours, degrees=7):
        return degrees

    assert ht.LinkModel(K3, rate).flip_rate(0, 0, 0) == 7


def test_wedges_and_sets_of_links():
    graph = nx.gnm_random_graph(9, 17, seed=0)
    network = ht.Pithon(graph).network
    expected = {(w, u, v) for w in graph for u in graph[w] for v in graph[w] if u < v}
    assert sorted(map(tuple, Wedges().members(network).tolist())) == sorted(expected)
    first, second = sorted(graph.edges)[::9]
    chosen = LinkSet.of_links([second, first[::-1], first])
    assert sorted(sorted(pair) for pair in chosen.members(network)[0][chosen.pattern].tolist()) == [[*first], [*second]]


@pytest.mark.parametrize("family", [ht.graphs.star, ht.graphs.book, ht.graphs.windmill, ht.graphs.complete])
def test_n_is_the_size_of_a_family(family):
    N = ht.symbols.N
    values = {"alpha": 0.1, "tau": 1, "sigma": 1 / N, "rhythm": 1 + sp.sin(t) / N}
    general, given = ht.Pithon(family(N), **values), ht.Pithon(family(5), **values)
    assert general.at(N=5) == given
    assert (given.sigma, given.rhythm.formula) == (sp.Rational(1, 5), 1 + sp.sin(t) / 5)
    assert given.symbol_values["N"] == 5
