import json
import math

import pytest
import sympy as sp


def formulas(done):
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)["results"]
    return {entry["names"][0]: entry for entry in result["entries"]}


def test_a_power_law_in_symbols(cli):
    done = cli("derive", "power-law:gamma,epsilon,1", "--order", 2, "--latex", "--width", 246)
    assert "percolation_time = 1/(3*mean_a + sqrt(5*mean_a**2 + 4*mean_a2)), for gamma ≠ 1, 2, 3" in done.stdout
    assert r"T_c &= \frac{1}{3 \langle a \rangle + \sqrt{5 \langle a \rangle^{2} + 4 \langle a^2" in done.stdout
    assert "Piecewise" not in done.stdout and "cases" not in done.stdout


def test_json_keeps_the_special_exponents(cli):
    mean = formulas(cli("derive", "power-law:g,1/100,1", "--json"))["mean_a"]["formula"]
    assert float(sp.sympify(mean).subs("g", 2)) == pytest.approx(math.log(100) / 99)


@pytest.mark.parametrize(
    ("arguments", "name", "formula"),
    [
        (["constant:a"], "percolation_time", "1/(a*m*(m + 1))"),
        (["exponential:1", "--order", 1], "percolation_time", "1/(1 + sqrt(2))"),
        (["constant:b", "--order", 1, "--clock", "discrete"], "degree_moment_2", "2*T*b + 4*T**2*b**2 - T*b**2"),
        (["--kernel", "uniform", "--order", 1], "branching_ratio", "c"),
        (["--kernel", "uniform", "--order", 2, "--scale", "p", "--nodes", 5], "expected_degree", "6*p"),
        (["exponential:b", "--kernel", "product", "--order", 2, "--scale", "2/N^2"], "branching_ratio", "4*b**3"),
        (["uniform:0,1", "--kernel", "additive", "--order", 1, "--scale", "s/N"], "expected_degree", "s*(h + 1/2)"),
    ],
)
def test_models(cli, arguments, name, formula):
    found = formulas(cli("derive", *arguments, "--json"))[name]["formula"]
    assert sp.simplify(sp.sympify(found) - sp.sympify(formula)) == 0


def test_what_has_no_formula_is_noted(cli, tmp_path):
    done = cli("derive", "power-law:2.5,0.01,inf", "--order", 2, "--standalone", "-o", tmp_path / "law.tex")
    assert "percolation_time = 0" in done.stdout and "Note on mean_component_size: This formula" in done.stdout
    assert "Note on percolation_time" in done.stdout and not done.stderr
    assert (tmp_path / "law.tex").read_text().startswith(r"\documentclass")


@pytest.mark.slow
@pytest.mark.parametrize(
    "arguments", [["constant:0.1"], ["--kernel", "uniform", "--scale", "4/N^2", "--nodes", 10_000]]
)
def test_check(cli, arguments):
    done = cli("derive", *arguments, "--order", 2, "--check", "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["check"]["passed"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Give a graph"),
        (["constant:exit(3)"], "plain names"),
        (["power-law:gamma"], "power-law:2.25,0.001,1"),
        (["exponential:a"], "another name"),
        (["constant:b", "--check"], "needs numbers"),
        (["constant:1", "--order", 0], "order"),
        (["constant:1", "--order", 1, "--order", 2], "one --order"),
        (["constant:1", "--sigma", 0], "belong to a graph"),
        (["constant:1", "--scale", 2], "--kernel"),
        (["constant:1", "--kernel", "uniform"], "takes none"),
        (["constant:1", "--kernel", "cubic"], "additive"),
        (["constant:1", "--kernel", "product", "--clock", "discrete"], "static"),
        (["constant:1", "--kernel", "product", "--scale", "c*N"], "c/N^2"),
        (["constant:1", "--kernel", "product", "--scale", "-1/N"], "at least 0"),
        (["constant:1", "--kernel", "product", "--scale", "nan"], "finite"),
        (["complete:3", "--kernel", "product"], "not a law"),
        (["complete:3", "--clock", "discrete"], "belong to a law"),
        (["complete:3", "--order", "m"], "whole number"),
    ],
)
def test_bad_input(cli, arguments, message):
    done = cli("derive", *arguments)
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_percolation_takes_no_symbols(cli):
    assert "derive takes symbols" in cli("percolation", "constant:b").stderr
