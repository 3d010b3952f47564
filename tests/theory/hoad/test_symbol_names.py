"""What a parameter is called changes no result, and no two symbols of a result print alike."""

import inspect
import re

import pytest
import sympy as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sympy.core.function import AppliedUndef

import hypertempo as ht
from hypertempo import HiddenVariables, Hoad, HypertempoError, laws, theory
from hypertempo.core import symbols
from hypertempo.core.symbols import N, a, h, k, z

NAMES = ["a", "h", "h1", "h_1", "h2", "k", "z", "x", "u", "v", "v_2", "v2", "a_1", "j", "i", "rho", "kprime"]
RESERVED = ["T", "t", "m", "N", "mean_a", "mean_a2"]
SIGNS = [{}, {"real": True}, {"positive": True}, {"nonnegative": True}, {"integer": True, "nonnegative": True}]
MODULES = {name: getattr(theory, name).__module__ for name in theory.__all__}
FUNCTIONS = [getattr(theory, name) for name, module in MODULES.items() if ".hoad." in module]
OF_MODELS = [function for function in FUNCTIONS if "model" in inspect.signature(function).parameters]

# Each takes the parameter, and gives a model and the arguments of the call.
SETTINGS = {
    "law": lambda p: (Hoad({2: laws.Exponential(p)}), {}),
    "steps": lambda p: (Hoad({2: laws.Uniform(0, p / 9)}, clock="discrete"), {}),
    "orders": lambda p: (Hoad({1: laws.LogNormal(p, 1), 2: laws.Discrete([p, 1])}), {}),
    "order": lambda p: (Hoad({p + 1: laws.Moments()}), {}),
    "time": lambda p: (Hoad({2: laws.Moments()}), {"t": p}),
    "kernel": lambda p: (HiddenVariables.product(2, laws.Exponential(1), p / N**2), {}),
    "integral": lambda p: (HiddenVariables(1, laws.Moments(), lambda x, y: p * sp.tanh(x) * sp.tanh(y) / N), {}),
    "dense": lambda p: (HiddenVariables.product(1, laws.Uniform(0, p), 0.01, 6), {}),
}


def answer(function, setting, parameter):
    model, arguments = SETTINGS[setting](parameter)
    arguments = arguments | {"process": ht.Contagion(0.5, 0.25)}
    accepted = inspect.signature(function).parameters
    result = function(model, **{name: value for name, value in ({"s": 3} | arguments).items() if name in accepted})
    return sp.Tuple(
        *([side for equation in result for side in equation.args] if isinstance(result, list) else [result])
    )


def values(formulas, parameter):
    """With the parameter at 0.3, every other symbol at a value set by its name, and each integral as one sample."""
    formulas = formulas.replace(
        sp.Integral, lambda body, *limits: body * sp.Add(*(2 + x[1] + 1 / x[2] for x in limits))
    )
    formulas = formulas.replace(sp.Derivative, lambda function, *_: function)
    formulas = formulas.replace(sp.Sum, lambda body, limit: body * limit[2])
    formulas = formulas.replace(lambda x: isinstance(x, AppliedUndef), lambda x: 1 + sp.Add(*x.args))
    # The activity at the order p + 1 is named after that order.
    plain = {s: re.sub(r"prime|_.* \+ 1", "", s.name) for s in formulas.free_symbols}
    point = {s: sp.Float(0.4 + sum(map(ord, name)) % 17 / 40) for s, name in plain.items()} | {parameter: sp.Float(0.3)}
    return [complex(x) for part in formulas.xreplace(point) for x in (part if part.is_Matrix else [part])]


def check(function, setting, parameter):
    if setting == "time" and "t" not in inspect.signature(function).parameters:
        return  # the parameter would not enter
    neutral = sp.Symbol("q", **parameter.assumptions0)
    try:
        expected = answer(function, setting, neutral)
    except HypertempoError:  # the function is not one of this model
        return
    try:
        found = answer(function, setting, parameter)
    except HypertempoError:
        in_kernel = setting in ("kernel", "integral")
        assert parameter.name in RESERVED or (in_kernel and parameter.name in ("h", "h1", "h2"))
        return
    held = found.atoms(sp.Symbol)
    assert len(held) == len(set(map(str, held))) == len(set(map(sp.latex, held)))
    assert not any(s.is_Dummy for s in held)
    assert not (parameter.name == "rho" and parameter in held and found.has(sp.Function("rho")))
    if parameter.name not in ("N", "m", "T"):  # where these are accepted, they are the size, the order and the time
        assert values(found, parameter) == pytest.approx(values(expected, neutral))


@pytest.mark.parametrize("function", OF_MODELS, ids=lambda function: function.__name__)
@settings(max_examples=12)
@given(setting=st.sampled_from(list(SETTINGS)), name=st.sampled_from(NAMES + RESERVED), sign=st.sampled_from(SIGNS))
def test_a_renamed_parameter_gives_the_same_answer(function, setting, name, sign):
    check(function, setting, sp.Symbol(name, **sign))


@pytest.mark.slow
@pytest.mark.parametrize("function", OF_MODELS, ids=lambda function: function.__name__)
def test_every_name_in_every_place(function):
    """Each name with the assumptions of our own symbol, so that SymPy cannot tell the two apart."""
    ours = {"u": SIGNS[2], "v": SIGNS[2], "v_2": SIGNS[2], "j": SIGNS[4], "i": {"integer": True}}
    for name in NAMES + RESERVED:
        parameter = getattr(symbols, name, sp.Symbol(name, **ours.get(name, SIGNS[3])))
        for setting in SETTINGS:
            check(function, setting, parameter)


def test_the_thresholds_from_degrees_take_any_name():
    assert len(FUNCTIONS) == len(OF_MODELS) + 2
    for name in set(NAMES + RESERVED) - {"k"}:
        p = sp.Symbol(name, positive=True)
        assert theory.degree_branching_ratio(p**k / sp.factorial(k), 2) == 2 * p
        assert theory.conditional_branching_ratio({3: {3: 1}}, p) == 2 * p
    assert theory.degree_branching_ratio(laws.Constant(k), 2) == 2 * (k - 1)
    unsummed = theory.degree_branching_ratio(sp.exp(-(k**2)), order=k)
    assert sorted(map(str, unsummed.atoms(sp.Symbol))) == ["k", "kprime"]


def test_the_activity_as_the_mean_of_its_own_law():
    model = Hoad({2: laws.Exponential(a)})
    assert float(ht.at(theory.degree_distribution(model), a=0.1, T=10, k=3)) == pytest.approx(0.2002, abs=5e-5)
    assert ht.at(theory.degree_moment(model, 2), a=0.1, T=10) == 13
    first = ht.at(theory.giant_component_equations(model)[0].rhs, a=0.1, T=10, u=0.5, v=0.25)
    assert first == sp.exp(-sp.Rational(7, 4)) * sp.Rational(4, 7)


def test_our_variable_takes_the_prime():
    degree = sp.Symbol("kprime", **k.assumptions0)
    formula = theory.degree_distribution(HiddenVariables.uniform(1, k / N))
    assert formula == k**degree * sp.exp(-k) / sp.factorial(degree)
    assert "{k}'" in ht.latex(formula)
    generating = theory.propagator_generating_function(HiddenVariables.uniform(1, z / N), sparse=True)
    assert ht.at(generating, z=3, zprime=0) == sp.exp(-3)


def test_a_constant_named_a_is_the_activity_itself():
    for own in (a, sp.Symbol("a")):
        assert theory.expected_degree(Hoad({2: own})) == 3 * own * symbols.T


def test_an_argument_may_refer_to_a_variable_of_the_result():
    assert theory.propagator(Hoad({1: 0}), k / symbols.T) == k**k * sp.exp(-k) / sp.factorial(k)
    with pytest.raises(HypertempoError, match="Two different symbols are named k"):
        theory.degree_distribution(Hoad({1: sp.Symbol("k")}), k=k)


def test_a_kernel_keeps_its_members_apart_from_parameters():
    assert HiddenVariables.product(1, laws.Uniform(0, h), 1).at(h=0.5) == HiddenVariables.product(
        1, laws.Uniform(0, 0.5), 1
    )
    assert HiddenVariables.product(symbols.m + 1, 1, 0.5).at(m=1) == HiddenVariables.product(2, 1, 0.5)
    for build in (lambda: HiddenVariables.uniform(1, h), lambda: HiddenVariables.uniform(1, z).at(z=h)):
        with pytest.raises(HypertempoError, match="Rename"):
            build()
