"""LaTeX: what it says, that it still equals the formula once broken, and that TeX sets it inside the column."""

import re
import shutil
import subprocess
from fractions import Fraction

import networkx as nx
import numpy as np
import polars as pl
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N, alpha, sigma, tau
from hypertempo.export.markup import escape
from hypertempo.verification.report import Row

TRIANGLE = ht.Pithon(nx.complete_graph(3))
K4 = ht.Pithon(nx.complete_graph(4))
HOSTILE = ["\\input{x}", "50% & $5 #1_a^b~", '[red]<b>|"', "*=1+1", "Zoë Ñ ç α λ 中 🙂", "a--b\n\x1b", "}{"]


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
        source = re.sub(r"\\\\|\\(left|right|bigl|bigr|quad)\b", "", source)
        _, *parts = re.split(r"^(\S+) &=", source, flags=re.M)
        self.sources, self.values = dict(zip(parts[::2], parts[1::2], strict=True)), dict(values)

    def __getitem__(self, name):
        if name not in self.values:
            text = re.sub(r"[\s&]", "", self.sources[name].replace(r"\times", "*").replace(r"\cdot", "*"))
            self.values[name] = self.sum([*re.findall(r"\d+|[PD]_\{\d+\}|\\(?:frac|alpha|sigma|tau)|.", text), ")"])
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
