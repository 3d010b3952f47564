"""Series in sigma and in 1/N, against the closed forms."""

import networkx as nx
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, sigma, tau

PAPER = {"alpha": 0.3, "tau": 60, "sigma": 0.5}


def same(a, b):
    return sp.cancel(a - b) == 0


@pytest.mark.parametrize("function", [theory.activity, theory.duration, theory.formation_rate])
@pytest.mark.parametrize("coupling", [None, 2 / tau])
def test_series_in_sigma_is_the_taylor_series(function, coupling):
    model = ht.Pithon(nx.lollipop_graph(3, 5), alpha=0.3, coupling=coupling)
    formula = function(model, (0, 1, 2))
    for degree in range(4):
        series = theory.sigma_series(model, (0, 1, 2), quantity=function.__name__, degree=degree)
        tiny = {sigma: sp.Rational(1, 10**30), tau: 1}
        assert sp.degree(series, sigma) == degree
        assert abs((formula - series).xreplace(tiny)) < 100 * tiny[sigma] ** (degree + 1)


def test_series_in_sigma_reads_only_the_neighbourhood():
    near_by, far = (ht.Pithon(nx.lollipop_graph(3, length)) for length in (6, 20_000))
    assert theory.sigma_series(far, (0, 1, 2), degree=4) == theory.sigma_series(near_by, (0, 1, 2), degree=4)


@pytest.mark.parametrize(
    ("function", "order"), [(theory.duration, 1), (theory.activity, 2), (theory.duration, 2), (theory.activity, 3)]
)
def test_large_n_expansion_errs_by_the_next_power(function, order):
    series = theory.large_n_expansion(ht.Pithon.complete(N, **PAPER), order=order, quantity=function.__name__, degree=2)
    size = 10**6
    assert abs(series.subs(N, size) / function(ht.Pithon.complete(size, **PAPER), order=order) - 1) < 1e4 / size**3


def test_expansions_agree_with_each_other():
    model = ht.Pithon.complete(N)
    first = theory.sigma_series(model, order=2, degree=1)
    assert same(first, alpha**3 + 3 * alpha**2 * (1 - alpha) * sigma / (2 * (N - 2)))
    assert same(theory.large_n_expansion(model, order=2).diff(sigma).subs(sigma, 0), first.diff(sigma).subs(N, N + 2))
