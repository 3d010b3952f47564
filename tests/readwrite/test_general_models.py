"""General link models are stored with their records."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import readwrite, sim
from master_equation import FIVE_LINKS, UNEQUAL, rising_attention

EXTRAS = [
    {"attention": rising_attention, "closure": [0, 1, 2, 0.5, 1]},
    {"attention": lambda link, other: sp.Rational(1, 1 + other[1]), "tau": [Fraction(i, 3) for i in range(1, 6)]},
    {"rhythm": 1 + sp.sin(sp.pi * ht.symbols.t / 12) / 2, "closure": 0.5},
    {"rhythm": ht.Rhythm([0, 1, 3], [0, 1.5]), "presence": {0: [(-math.inf, 4), (6, 9.5)], 3: []}},
]


def stored_again(model, path):
    run = sim.simulate(model, 50, seed=0)
    readwrite.write(run, path)
    origin = readwrite.read(path).origin
    assert sim.simulate(origin.model, 50, seed=origin.seed) == run
    return origin.model


@pytest.mark.parametrize("suffix", [".parquet", ".json"])
@pytest.mark.parametrize("extras", EXTRAS)
def test_pithon(extras, suffix, tmp_path):
    model = ht.Pithon(FIVE_LINKS, **UNEQUAL | extras)
    assert stored_again(model, tmp_path / f"run{suffix}") == model


def test_a_rule_that_sees_wedges(tmp_path):
    def rate(link, state, active, neighbours, wedges, degrees):
        return 1 + degrees[0] if state else 0.3 + 2 * wedges + degrees[1] / 4

    model = ht.LinkModel(FIVE_LINKS, rate)
    assert all(map(np.array_equal, stored_again(model, tmp_path / "run.parquet").rate_table, model.rate_table))


@pytest.mark.parametrize(
    "graph", [ht.graphs.star(4), ht.graphs.windmill(2, 4), ht.graphs.complete_multipartite(2, 3), ht.graphs.ring(5)]
)
def test_graph_families(graph, tmp_path):
    model = ht.Pithon(graph, alpha=0.3, tau=1, sigma=0.5)
    assert stored_again(model, tmp_path / "run.parquet") == model
