"""Vector variables and several orders: the law, the model and its sampler."""

import pickle
from itertools import combinations

import numpy as np
import pytest
import sympy as sp
from scipy import stats

import hypertempo as ht
from hypertempo import readwrite, sim
from hypertempo.core.errors import HypertempoError
from hypertempo.core.laws import Discrete, Exponential, Joint, PerNode, Uniform

N = ht.symbols.N
MIXED = Joint([(0, Uniform(0, 1)), (1, Exponential(2))], weights=[3, 1], names=["kind", "x"])


def test_every_spelling_of_a_joint_law():
    assert Joint(Uniform(), 2) == Joint([Uniform(), 2]) == Joint(a=Uniform(), b=2)
    assert Joint([(1, 2), (3, 4), (5, 6)], weights=[1, 2, 3]) == Joint(a=[1, 3, 5], b=[2, 4, 6], weights=[1, 2, 3])
    assert Joint(np.eye(3)[:, :2]) == Joint([1, 0, 0], [0, 1, 0]) == PerNode(np.eye(3)[:, :2], "ab")
    assert Joint(stats.norm(), Exponential(sp.Symbol("s"))).at(s=2) == Joint(stats.norm(), Exponential(2))
    assert pickle.loads(pickle.dumps(MIXED)) == MIXED
    values = MIXED.sample(40_000, 0)
    assert values[:20_000, 0].mean() == pytest.approx(0.25, abs=0.012)
    assert values[values[:, 0] == 1, 1].mean() == pytest.approx(2, abs=0.08)


def one_odd_pair(x, y):
    return sp.Piecewise((0.2, sp.Eq(x.a, 7) & sp.Eq(y.a, 3)), (0.1, True))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ht.HiddenVariables(1, MIXED, lambda x, y: x.kind * y.x / N), "symmetric"),
        (lambda: ht.HiddenVariables(1, Joint(Discrete(range(9), sp.symbols("w:9")), 1), one_odd_pair), "symmetric"),
        (lambda: ht.HiddenVariables(1, MIXED, lambda x, y: x[2] * y[2]), r"components \(kind, x\)"),
        (lambda: ht.HiddenVariables(1, MIXED, lambda x, y: x * y), "components"),
        (lambda: ht.HiddenVariables(1, Uniform(), lambda x, y: x[0] * y[0]), "SymPy symbols"),
        (lambda: ht.HiddenVariables(1, MIXED, sp.Symbol("h_y") * sp.Symbol("h1_y")), "not h1_y"),
        (lambda: ht.HiddenVariables.product(1, MIXED, 0.1), "not h0"),
        (lambda: ht.HiddenVariables({1: 0.1}, 1, 100), "n="),
        (lambda: ht.Hoad({1: MIXED}), "one number"),
        (lambda: Joint([(1, 2), (3,)], weights=[1, 1]), "one length"),
        (lambda: Joint([(1, 2), (3, 4)], weights=[1]), "one weight"),
        (lambda: Joint([(1, Uniform()), (3, 4)]), "Without weights"),
        (lambda: Joint(Uniform(), Uniform(), names="aa"), "different names"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises(HypertempoError, match=message):
        build()


def near(*members):
    distance = sum((x.a - y.a) ** 2 + (x.b - y.b) ** 2 for x, y in combinations(members, 2))
    return sp.exp(-12 * distance) * sp.Piecewise((0.9, sp.Eq(sum(x.c for x in members), 0)), (0.3, True))


def test_each_set_has_its_own_probability_at_every_order():
    values = Joint(Uniform(), Uniform(), Discrete([0, 1])).sample(75, 0)
    model = ht.HiddenVariables({1: near, 2: near}, values)
    runs = [sim.simulate(model, seed=seed) for seed in range(20)]
    for order in (1, 2):
        sets = np.array(list(combinations(range(75), order + 1)))
        held = values[sets]
        distance = ((held[:, :, None, :2] - held[:, None, :, :2]) ** 2).sum(axis=(1, 2, 3)) / 2
        p = np.exp(-12 * distance) * np.where(held[..., 2].any(axis=1), 0.3, 0.9)
        rows = np.sort(np.concatenate([run.of_order(order).members for run in runs]).reshape(-1, order + 1))
        digits = 75 ** np.arange(order + 1)
        counts = np.bincount(rows @ digits, minlength=75 ** (order + 1))[sets @ digits]
        likely = p > 0.05
        scores = (counts - 20 * p)[likely] / np.sqrt(20 * p * (1 - p))[likely]
        assert abs(counts.sum() - 20 * p.sum()) < 4 * np.sqrt(20 * p.sum())
        assert np.mean(scores**2) == pytest.approx(1, abs=0.2)


def test_a_geometric_graph_has_exactly_the_close_pairs():
    from scipy.spatial import KDTree

    def close(x, y):
        return sp.Piecewise((1, (x.a - y.a) ** 2 + (x.b - y.b) ** 2 < 0.02**2), (0, True))

    run = sim.simulate(ht.HiddenVariables(1, Joint(Uniform(), Uniform()), close, n=3001), seed=1)
    found = set(map(tuple, np.sort(run.members.reshape(-1, 2)).tolist()))
    assert found == KDTree(run.origin.model.values).query_pairs(0.02)


def test_orders_share_their_variable_and_are_stored(tmp_path):
    c = sp.Symbol("c")
    kernels = {2: lambda x, y, z: x.x * y.x * z.x / N**3, 1: lambda x, y: c * (x.kind + y.kind) / N}
    model = ht.HiddenVariables(kernels, MIXED)
    assert (model.orders, model.unset, model.is_large_and_sparse) == ([1, 2], {"N", "c"}, True)
    assert model.hidden_variables(order=1) == ht.HiddenVariables(1, MIXED, kernels[1])
    run = sim.simulate(model.at(c=1, n=200), seed=0)
    assert np.array_equal(*(part.values for part in run.origin.model.parts))
    readwrite.write(run, tmp_path / "run.parquet")
    assert readwrite.read(tmp_path / "run.parquet").origin.model == run.origin.model

    from hypertempo.readwrite.stored_models import decode_model, encode_model

    assert decode_model(encode_model(model, None), None) == model
