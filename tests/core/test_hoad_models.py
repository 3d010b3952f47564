import json
import math
import pickle

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from hypertempo import HiddenVariables, Hoad, HypertempoError, laws
from hypertempo.core.symbols import N, T, m, t

h, h1, h2, c = sp.symbols("h h1 h2 c")
MOMENTS = laws.Moments([1, 2])


def test_a_draw_follows_the_seed_and_leaves_arrays_alone():
    values = np.linspace(0, 1, 1000)
    model = Hoad({3: laws.Uniform(), 1: values, 2: laws.Uniform()})
    drawn = model.draw(0)
    assert (drawn.orders, drawn.n) == ([1, 2, 3], 1000)
    assert drawn == Hoad({1: values, 2: laws.Uniform(), 3: laws.Uniform()}).draw(0) != model.draw(1)
    assert np.array_equal(drawn.activities(1), values)
    assert abs(np.corrcoef(drawn.activities(2), drawn.activities(3))[0, 1]) < 0.15
    assert drawn.draw(5) is drawn


@pytest.mark.parametrize(
    "model",
    [
        Hoad({2: [0.1, 0.2, 0.3], 1: stats.beta(2, 5)}, clock="discrete"),
        Hoad({1: MOMENTS, m: MOMENTS}, covariances={(1, m): c}),
        HiddenVariables.product(2, laws.Uniform(), c / N**2, 10),
        HiddenVariables.additive(m, laws.Moments(), c),
    ],
    ids=str,
)
def test_models_are_rebuilt_from_their_parameters(model):
    assert type(model)(**model.parameters) == model == pickle.loads(pickle.dumps(model))
    assert hash(type(model)(**model.parameters)) == hash(model)


def test_symbols_are_set_by_name():
    model = Hoad({m: laws.Exponential(c)})
    assert model.unset == {"m", "c"}
    assert model.at(m=2, c=0.01, n=3, clock="discrete") == Hoad({2: laws.Exponential(0.01)}, 3, "discrete")
    static = HiddenVariables.product(m, laws.Uniform(), c / N**m)
    assert static.unset == {"m", "c", "N"}
    assert static.at(m=2, c=1, n=10).at(n=20) == HiddenVariables(2, laws.Uniform(), h * h1 * h2 / 400, 20)


def test_a_kernel_may_be_written_in_several_ways():
    h0, member = sp.Symbol("h0", positive=True), sp.IndexedBase("h")
    kernels = [h * h1 / 10, 0.1 * h0 * h1, lambda x, y: x * y / N, member[0] * member[1] / 10]
    assert len({HiddenVariables(1, laws.Uniform(), kernel, 10) for kernel in kernels}) == 1


def test_a_steep_symmetric_kernel_is_accepted():
    kernel = sp.exp(-(10**9) * ((h - h1) ** 2 + (h - h2) ** 2 + (h1 - h2) ** 2))
    assert HiddenVariables(2, laws.Uniform(-1, 1), kernel).unset == {"N"}


def test_a_long_exponent_stays_a_float():
    for model in (HiddenVariables(1, 1, (h * h1 / N) ** 0.7123456789), HiddenVariables(1, 1, (h * h1 / 12) ** c)):
        model = model.at(n=12, **dict.fromkeys(model.unset - {"N"}, 0.7123456789))
        assert float(model.kernel.subs(dict.fromkeys(model.variables, 1))) == pytest.approx(12**-0.7123456789)


def test_the_first_order_model_credits_every_pair():
    assert Hoad({1: [1, 0, 0, 0], 3: [0, 1, 2, 0]}).first_order().activities().tolist() == [1, 6, 12, 0]
    summed = Hoad({1: laws.Exponential(1), 2: laws.Exponential(1)}).first_order().laws[1]
    assert (summed.moment(1), summed.moment(2)) == (4, 16 + 1 + 9)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Hoad({1: [0.1, -0.1]}), "cannot be negative"),
        (lambda: Hoad({1: stats.norm()}), "cannot be negative"),
        (lambda: Hoad({1: [0.1, math.nan]}), "entry 1 is nan"),
        (lambda: Hoad({1: math.nan}), "finite number"),
        (lambda: Hoad({1: [0.1, 1.5]}, clock="discrete"), "is a probability"),
        (lambda: Hoad({1: laws.Exponential(0.2)}, clock="discrete"), "is a probability"),
        (lambda: Hoad({1: MOMENTS}, clock="discrete"), "is a probability"),
        (lambda: Hoad({2: 0.1}, n=2), "only 2"),
        (lambda: Hoad({1: [1, 1], 2: [1, 1, 1]}), "one value per node"),
        (lambda: Hoad({1: [1, 1]}).at(n=3), "one value per node"),
        (lambda: Hoad({0: 0.1}), "at least 1"),
        (lambda: Hoad(laws.Uniform()), "each order"),
        (lambda: Hoad({1: 0.1}, clock="steps"), "one of"),
        (lambda: Hoad({1: 0.1}).draw(0), "number of nodes"),
        (lambda: Hoad({1: 0.1}, n=10**10).draw(0), "limit"),
        (lambda: Hoad({1: 0.1}).activities(), "draw"),
        (lambda: Hoad({1: 0.1}).at(mean=1), "nothing named mean"),
        (lambda: Hoad({1: 0.1, m: 0.2}).at(m=1), "orders equal"),
        (lambda: Hoad({1: 0.1, 2: 0.1}, covariances={(1, 2): 0}), "per-node arrays"),
        (lambda: Hoad({1: MOMENTS, 2: MOMENTS}, covariances={(1, 2): 2}), "smaller one"),
        (lambda: HiddenVariables(1, laws.Uniform(), h * h1**2), "symmetric"),
        (lambda: HiddenVariables(2, laws.Uniform(), h * h1), "symmetric"),
        (lambda: HiddenVariables(1, laws.Uniform(), h * h1 * h2), "not h2"),
        (lambda: HiddenVariables(m, laws.Uniform(), h * h1), "Sum or Product"),
        (lambda: HiddenVariables(1, laws.Uniform(), "h * h1"), "SymPy expression"),
        (lambda: HiddenVariables(1, laws.Uniform(), lambda x, y: math.exp(-x - y)), "SymPy's functions"),
        (lambda: HiddenVariables(1, laws.Uniform(), sp.Symbol("h_a") * sp.Symbol("h1_a")), "not h1_a"),
        (lambda: HiddenVariables.product(1, [1, 2, 3], 1 / N, n=N), "fixes the number of nodes"),
        (lambda: Hoad({1: [1, 1]}, n=N, attractiveness=[1, 2, 3]), "one value per node"),
        (lambda: HiddenVariables.uniform(1, 1.5), "is a probability"),
        (lambda: HiddenVariables.product(1000, 1, 0.1), "limit"),
    ],
)
def test_bad_models_are_refused(build, message):
    with pytest.raises(HypertempoError, match=message):
        build()


def test_the_smallest_model_and_rates_above_one_are_fine():
    assert Hoad({2: 7.0}, n=3).draw(0).activities().tolist() == [7, 7, 7]


def test_rounded_coefficients_do_not_make_a_narrow_peak_asymmetric():
    def peak(x, y, z, skew=1 + 1e-15):
        return sp.exp(-1e10 * ((x - y) ** 2 + (y - z) ** 2) - 1e10 * skew * (x - z) ** 2)

    assert HiddenVariables(2, laws.Uniform(), peak).order == 2
    with pytest.raises(HypertempoError, match="symmetric"):
        HiddenVariables(2, laws.Uniform(), lambda *x: peak(*x, skew=1.001))


def test_both_kinds_of_model_describe_themselves():
    firing, static = Hoad({2: laws.Uniform()}, 10), HiddenVariables.product(2, laws.Uniform(), c, 10)
    for model in (firing, static):
        assert (model.orders, model.only_order(), model.n, model.law_of(2)) == ([2], 2, 10, laws.Uniform())
        assert model.of_order(2) is model
        assert model.hidden_variables(order=2).law == laws.Uniform()
        with pytest.raises(HypertempoError, match="Choose order"):
            model.of_order(3)
    assert (firing.integration_time(), static.integration_time()) == (T, None)
    assert firing.firings(5).mean == 5 * firing.variable
    with pytest.raises(HypertempoError, match="static"):
        static.hidden_variables(5)


@pytest.mark.parametrize(("clock", "law"), [("continuous", stats.poisson(1.5)), ("discrete", stats.binom(5, 0.3))])
def test_a_clock_is_its_name_and_a_law_of_counts(clock, law):
    model = pickle.loads(pickle.dumps(Hoad({1: 0.3}, clock=clock)))
    assert json.dumps(model.clock) == f'"{clock}"'
    assert type(model.parameters["clock"]) is str
    counts, r = model.clock.firings(sp.Rational(3, 10), sp.Integer(5)), np.arange(40)
    assert float(counts.probability(sp.Integer(2))) == pytest.approx(law.pmf(2))
    assert float(counts.factorial_moment(2)) == pytest.approx(law.pmf(r) @ (r * (r - 1)))
    assert float(counts.generating_function(sp.S.Half)) == pytest.approx(law.pmf(r) @ 0.5**r)
    assert float(counts.biased_generating_function(sp.S.Half)) == pytest.approx(law.pmf(r) @ (r * 0.5 ** (r - 1)))


@pytest.mark.parametrize("time", [T, t, sp.Symbol("T")])
def test_an_activity_cannot_hold_the_time(time):
    for build in (lambda: Hoad({2: 1 / (1 + time)}), lambda: Hoad({2: laws.Exponential(c)}).at(c=time)):
        with pytest.raises(HypertempoError, match="rhythm="):
            build()


def test_a_law_may_hold_the_number_of_nodes_but_no_second_order():
    law = laws.Exponential(1 / sp.Symbol("N"))
    assert Hoad({2: law}).law_of().moment(1) == 1 / N
    assert Hoad({2: law}, 10).at(N=20) == Hoad({2: laws.Exponential(0.05)}, 20)
    assert HiddenVariables(1, law, h * h1, 10).at(n=20).law == laws.Exponential(0.05)
    assert Hoad({m: 1 / m}).at(m=4) == Hoad({4: 0.25})
    with pytest.raises(HypertempoError, match="stands for the order"):
        Hoad({2: 1 / m})
    with pytest.raises(HypertempoError, match="cannot hold N"):
        Hoad({N: 1})


def test_with_a_symbolic_n_arrays_may_be_shorter_than_a_link():
    model = Hoad({2: [0.18, 0.02], 3: 1}, n=N, attractiveness=[1, 3])
    assert (model.n, model.of_order(2).n, model.at(clock="discrete").n) == (None, None, None)
    assert Hoad(**model.parameters) == model
    powers = {model.activity_symbol(2): 1, model.attractiveness_symbol: 1}
    assert float(model.joint_moment(powers)) == pytest.approx(0.06)


def test_a_model_cannot_be_changed():
    with pytest.raises(AttributeError, match="cannot be changed"):
        Hoad({1: 1}, n=5).n = 6
