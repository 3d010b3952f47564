"""LaTeX: what it says, that it still equals the formula once broken, and that TeX sets it inside the column."""

import re
import shutil
import subprocess
from fractions import Fraction
from functools import partial

import networkx as nx
import numpy as np
import polars as pl
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, kappa, sigma, tau
from hypertempo.export.cases import generic_case, with_constants
from hypertempo.export.markup import escape
from hypertempo.verification.report import Row

TRIANGLE = ht.Pithon(nx.complete_graph(3))
K4 = ht.Pithon(nx.complete_graph(4))
HOSTILE = ["\\input{x}", "50% & $5 #1_a^b~", '[red]<b>|"', "*=1+1", "Zoë Ñ ç α λ 中 🙂", "a--b\n\x1b", "}{"]

GAMMA, EPSILON, B, C, W = sp.symbols("gamma epsilon b c w", positive=True)
POWER_LAW = ht.laws.PowerLaw(GAMMA, EPSILON, 1)
UNBOUNDED = ht.laws.PowerLaw(GAMMA, EPSILON, sp.oo)
REVTEX = r"\documentclass[aps,pre,twocolumn]{revtex4-2}\usepackage{amsmath}\begin{document}%s\end{document}"
QUANTITIES = [
    theory.expected_degree,
    theory.propagator,
    theory.propagator_generating_function,
    theory.degree_distribution,
    partial(theory.degree_moment, power=2),
    theory.hidden_neighbour_degree,
    theory.neighbour_degree,
    theory.branching_ratio,
]
IN_TIME = [
    theory.branching_matrix,
    theory.percolation_time,
    theory.first_order_ratio,
    theory.mean_component_size,
    theory.giant_component_equations,
]


@pytest.fixture(scope="module")
def long_formulas():
    k5, every_n = ht.Pithon(nx.complete_graph(5)), ht.Pithon.complete(N)
    return {
        "a": theory.activity(k5, order=3),
        "b": theory.duration(k5, order=3),
        "c": theory.activity(every_n, order=2),
        "d": theory.duration(every_n, order=2),
        "f": theory.large_n_expansion(every_n, order=2, degree=3),
        "g": -theory.activity(K4, order=2) + 1,
        "h": sp.Rational(7**200, 3**150),
        "i": theory.activity(ht.Pithon(nx.complete_graph(3), closure=kappa), order=2),
        "j": theory.activity(ht.Pithon(nx.complete_graph(3), tau=sp.symbols("tau1:4", positive=True)), (0, 1, 2)),
    }


@pytest.fixture
def compiled(tmp_path):
    """Run pdfLaTeX, and give the overfull lines of its log."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")

    def run(source):
        (tmp_path / "sample.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "sample.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace", timeout=120)
        assert done.returncode == 0, done.stdout[-1500:]
        return re.findall(r"Overfull.*|Missing character.*", (tmp_path / "sample.log").read_text(errors="replace"))

    return run


class Reader:
    """Evaluates the LaTeX of rational formulas in fractions, following the names that it defines."""

    def __init__(self, source, values):
        source = re.sub(
            r"\\(begin|end)\{\w+\*\}|\\intertext\{where\}|\\(begin|end)group|\\allowdisplaybreaks", "", source
        )
        source = re.sub(r"\\\\|\\(left|right|[bB]ig[lr]|quad)\b", "", source)
        _, *parts = re.split(r"^(\S+) &=", source, flags=re.M)
        self.sources, self.values = dict(zip(parts[::2], parts[1::2], strict=True)), dict(values)

    def __getitem__(self, name):
        if name not in self.values:
            text = re.sub(r"[\s&]", "", self.sources[name].replace(r"\times", "*").replace(r"\cdot", "*"))
            self.values[name] = self.sum(
                [*re.findall(r"\d+|[PD]_\{\d+\}|\\(?:frac|alpha|sigma|kappa|tau(?:_\{\d\})?)|.", text), ")"]
            )
        return self.values[name]

    def sum(self, tokens):
        total, term = 0, None
        while (token := tokens.pop(0)) not in ")}":
            if token in "+-":
                total, term = total + (term or 0), Fraction(1 if token == "+" else -1)
            elif token != "*":
                factor = self.atom(token, tokens)
                if tokens[0] == "^":
                    factor **= self.atom(tokens.pop(1), tokens.pop(0) and tokens)
                term = factor * (1 if term is None else term)
        return total + term

    def atom(self, token, tokens):
        if token == r"\frac":
            return self.atom(tokens.pop(0), tokens) / self.atom(tokens.pop(0), tokens)
        return self.sum(tokens) if token in "({" else Fraction(token) if token.isdigit() else self[token]


@pytest.mark.parametrize("width", [200, 345])
def test_a_broken_formula_is_still_the_formula(long_formulas, width):
    point = {alpha: Fraction(2, 7), sigma: Fraction(3, 11), tau: Fraction(5), N: Fraction(17)}
    point |= {x: Fraction(i + 2, 9) for i, x in enumerate([kappa, *sp.symbols("tau1:4", positive=True)])}
    written = Reader(ht.latex(long_formulas, width=width), {sp.latex(x): value for x, value in point.items()})
    for name, formula in long_formulas.items():
        assert written[name] == formula.xreplace({x: sp.Rational(value) for x, value in point.items()})


@pytest.mark.parametrize("width", [246, pytest.param(345, marks=pytest.mark.slow)])
def test_nothing_overflows_the_column(long_formulas, compiled, width):
    rows = tuple(Row(text, (), "exact", ht.Estimate(1e-7, 0.0, ""), ht.Estimate(1.1e-7, 1e-8, "")) for text in HOSTILE)
    results = [
        long_formulas,
        theory.stationary(K4),
        theory.generator(TRIANGLE),
        theory.generator(ht.Pithon(nx.lollipop_graph(3, 1))),
        {"S": theory.duration_survival(K4, order=2), "s": theory.duration_survival(TRIANGLE, order=1)},
        {
            "C": theory.covariance(ht.Pithon.complete(N), (0, 1), (1, 2)),
            "w": theory.windowed_activity(ht.Pithon(nx.path_graph(3))),
        },
        {"p": theory.active_links(K4, order=2), "x": ht.Estimate(np.array([1e-9, np.nan]), 1e-11, "")},
        ht.Report(HOSTILE[1], rows),
        pl.DataFrame({text: [text] * 100 for text in HOSTILE[:2]} | {"x": np.linspace(-1e9, 1, 100)}),
        np.eye(3) / 3,
        ht.Estimate(sp.pi.evalf(90), 1e-90, ""),
    ]
    labelled = ht.latex(sp.eye(2), labels=HOSTILE[:2], width=width)
    source = ht.latex(results, width=width, standalone=True)
    assert compiled(source.replace(r"\end{document}", labelled + "\n" + r"\end{document}")) == []


@pytest.mark.parametrize(
    "models",
    [
        [ht.Hoad({2: POWER_LAW}), ht.Hoad({2: UNBOUNDED})],
        pytest.param(
            [
                ht.Hoad({ht.symbols.m: POWER_LAW}, clock="discrete"),
                ht.Hoad({2: ht.laws.PowerLaw(2.25, 0.001, 1)}),
                ht.Hoad({2: ht.laws.Uniform(B, C)}),
                ht.Hoad({2: ht.laws.Exponential(B)}),
                ht.Hoad({2: ht.laws.LogNormal(B, C)}),
                ht.Hoad({2: ht.laws.Discrete([B, C], [W, 1 - W])}),
                ht.HiddenVariables.product(2, POWER_LAW, C / N**2),
                ht.HiddenVariables.additive(2, ht.laws.Exponential(B), C / N**2),
                ht.HiddenVariables.uniform(2, C),
            ],
            marks=pytest.mark.slow,
        ),
    ],
)
def test_hypergraph_formulas_fit_a_column_of_revtex(models, compiled):
    if not subprocess.run(["kpsewhich", "revtex4-2.cls"], capture_output=True).stdout:
        pytest.skip("REVTeX is not installed")
    parts = []
    for model in models:
        for quantity in QUANTITIES + IN_TIME if model.dynamics == "firing" else QUANTITIES:
            name = None if quantity is theory.giant_component_equations else "k_{nn}(k)"
            parts.append(ht.latex(quantity(model), name, width=246))
    source = "\n".join(parts)
    assert not re.search(r"ITE|operatorname|&= (k - 1|k - j - 1) ", source)
    assert compiled(REVTEX % source) == []


@pytest.mark.parametrize("law", [POWER_LAW, UNBOUNDED, ht.laws.PowerLaw(2.25, 0.001, 1)])
def test_the_generic_case_with_its_constants_is_still_the_formula(law):
    model = ht.Hoad({2: law})
    formulas = [
        law.moment(1),
        theory.degree_moment(model, 2),
        theory.propagator(model),
        *(f(model) for f in IN_TIME[1:4]),
    ]
    formulas += [*theory.branching_matrix(model), theory.branching_ratio(ht.HiddenVariables.product(2, law, C / N**2))]
    generic = [generic_case([f"x_{i}"], formula) for i, formula in enumerate(formulas)]
    equations, constants = with_constants(generic, sp.Symbol)
    point = {GAMMA: 3.4, EPSILON: 0.02, C: 3, ht.symbols.T: 0.7, ht.symbols.a: 0.1, ht.symbols.k: 2}
    point |= {sp.Symbol(x.sides[0]): x.formula.subs(point) for x in [equations[0], *constants]}
    assert constants
    for formula, equation in zip(formulas, equations, strict=True):
        assert all(condition.subs(point) for condition in equation.conditions)
        assert float(equation.formula.subs(point)) == pytest.approx(float(formula.subs(point)), rel=1e-12)


def test_a_power_law_is_given_in_its_generic_case():
    time = theory.percolation_time(ht.Hoad({2: POWER_LAW}))
    source = ht.latex(time, "T_c", width=246)
    assert r"T_c &= \frac{1}{3 A_{1} + \sqrt{5 A_{1}^{2} + 4 A_{2}}} \quad \text{for } \gamma \neq 1, 2, 3" in source
    assert source.count("&=") == 3
    assert ht.latex(time, inline=True).endswith(r"\gamma \neq 1, 2, 3")
    assert r"\log" in ht.latex(ht.at(time, gamma=2)) and r"\neq" not in ht.latex(ht.at(time, gamma=2))
    moments = {r"\langle a \rangle": POWER_LAW.moment(1), r"\langle a^2 \rangle": POWER_LAW.moment(2)}
    assert r"\sqrt{5 \langle a \rangle^{2} + 4 \langle a^2 \rangle}" in ht.latex(moments | {"T_c": time})


def test_cases_that_say_something_are_kept():
    model, k, x = ht.Hoad({2: UNBOUNDED}), ht.symbols.k, sp.Symbol("x")
    assert r"\text{for } \gamma > 2" in ht.latex(theory.degree_moment(model))
    assert r"0 & \text{otherwise}" in ht.latex(theory.percolation_time(model))
    assert r"0 \quad \text{for } \gamma \leq 3" in ht.latex(theory.percolation_time(model), "T_c(m)", width=200)
    assert "cases" in ht.latex(sp.Piecewise((B, sp.Eq(k, 0)), (C**k, True)))
    assert "cases" in ht.latex(sp.Integral(sp.Piecewise((1, sp.Eq(x, 0)), (sp.sin(x) / x, True)), (x, 0, 1)))
    assert "ITE" not in ht.latex(sp.Piecewise((1, sp.ITE(B > 1, C > 2, C > 3)), (0, True)))


def test_an_integral_breaks_and_its_named_parts_show_their_variable():
    x = sp.Symbol("x")
    source = ht.latex(sp.Integral(sp.sqrt(sum(x**i for i in range(14))) * sp.exp(-x), (x, 0, 1)), "I", width=246)
    assert r"\sqrt{P_{1}{\left(x \right)}}\, dx" in source and r"P_{1}{\left(x \right)} &=" in source


def test_an_unbroken_formula_would_overflow(long_formulas, compiled):
    assert compiled(ht.latex(long_formulas["a"], inline=True, standalone=True).replace("$", "$$"))


def test_equal_states_share_a_line():
    source = ht.latex(theory.stationary(TRIANGLE))
    assert (
        r"\pi_{001} &= \pi_{010} = \pi_{100} = \frac{\alpha \left(1 - \alpha\right) \left(1 - \sigma\right)" in source
    )
    assert source.count("&=") == 4


def test_a_repeated_factor_is_defined_once():
    source = ht.latex({"a": theory.activity(K4, order=2), "t": theory.duration(K4, order=2)})
    assert source.count("P_{1}") == 3 and source.count("P_{1} &=") == 1
    assert r"4 - 2 \sigma - \sigma^{2}" in source and r"\sigma - 1" not in source


def test_a_fraction_of_averages_that_fits_stays_whole(compiled):
    formula = theory.percolation_time(ht.Hoad({ht.symbols.m: ht.laws.Moments()}))
    assert "where" not in ht.latex(formula, "T_c")
    assert not compiled(ht.latex(formula, "T_c", standalone=True))


def test_a_shared_denominator_is_named():
    law = theory.stationary(K4)
    source = ht.latex({state: law[state] for state in ("000000", "000001", "000011", "000111")})
    written = Reader(source, {r"\alpha": Fraction(3, 10), r"\sigma": Fraction(1, 2)})
    assert source.count("16 - 4") == 1
    assert written["000011"] == ht.at(law["000011"], alpha=0.3, sigma=0.5)


def test_names_do_not_clash_with_the_users():
    source = ht.latex({"P_{1}": theory.activity(K4, order=2) * sp.Symbol("P_2")}, width=246)
    assert source.count("P_{1} &=") == 1 and "P_{3} &=" in source and "P_{2} &=" not in source


def test_a_generator_is_labelled_by_its_states():
    assert r"\scriptstyle 011" in ht.latex(theory.generator(TRIANGLE))
    assert "Q_{0000,0001}" in ht.latex(theory.generator(ht.Pithon(nx.path_graph(5))))
    assert "111" in ht.latex(ht.numerics.generator(TRIANGLE.at(alpha=0.3, tau=60, sigma=0.5)))
    assert "scriptstyle" not in ht.latex(sp.Matrix([[1, 2], [3, 4]]))


def test_numbers_and_text():
    assert ht.latex(ht.Estimate(6.576e-6, 5.3e-8, ""), inline=True) == r"6.576\times 10^{-6} \pm 5.3\times 10^{-8}"
    assert ht.latex(sp.Eq(tau, 1 / alpha)).splitlines()[1] == r"\tau = \frac{1}{\alpha}"
    assert escape(r"\a_1 50% é") == r"\textbackslash{}a\_1 50\% \'{e}"
    table = ht.latex(pl.DataFrame({"t": [1560396500.0, None], "who": ["a_b", "007"]}))
    assert r"$1560396500$ & a\_b \\" in table and r"\toprule" in table


@pytest.mark.parametrize(
    ("result", "options", "cause"),
    [
        ("alpha", {}, "no LaTeX form"),
        (alpha, {"width": 8}, "in points"),
        (sp.eye(2), {"labels": "abc"}, "one per row"),
        (sp.zeros(0, 0), {}, "empty"),
        (pl.DataFrame(), {}, "no columns"),
        ([alpha], {"inline": True}, "inline"),
        (np.zeros((400, 400)), {}, "entries to typeset is 160,000"),
    ],
)
def test_bad_requests(result, options, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        ht.latex(result, **options)


@pytest.mark.parametrize("kind", [sp.Sum, sp.Product, sp.Integral])
@pytest.mark.parametrize("power", [2, -2, sp.Rational(3, 2), C])
def test_a_power_of_a_sum_or_integral_has_brackets(kind, power):
    whole = kind(B, (B, 1, N))
    assert rf"\left({ht.latex(whole, inline=True)}\right)^" in ht.latex(whole**power)


def test_fractions_with_one_denominator_are_joined():
    assert r"\frac{1 - e^{- b}}{b \left(c + 1\right)}" in ht.latex((1 / B - sp.exp(-B) / B) / (C + 1))
    assert r"\frac{1}{c} + \frac{1}{b}" in ht.latex(1 / B + 1 / C)
