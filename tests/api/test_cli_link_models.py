"""Per-link values, closure and the families of graphs, in derive, simulate and verify."""

import json
from fractions import Fraction

import networkx as nx
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import readwrite, sim, theory

LINKS = "Source;Target;ALPHA;Tau;sigma\nb;c;0,2;2;0,5\nb;a;3/10;1,5;1/4\na;c;0,1;4;0\nc;b;1/5;2;0,5\n"
VALUES = {
    "alpha": {("a", "b"): Fraction(3, 10), ("a", "c"): 0.1, ("b", "c"): 0.2},
    "tau": {("a", "b"): 1.5, ("a", "c"): 4, ("b", "c"): 2},
    "sigma": {("a", "b"): Fraction(1, 4), ("a", "c"): 0, ("b", "c"): 0.5},
}
K3 = nx.complete_graph("abc")
UNIFORM = ("--alpha", "3/10", "--tau", 1, "--sigma", "1/2")


@pytest.fixture
def links(tmp_path):
    (tmp_path / "links.csv").write_text(LINKS)
    return tmp_path / "links.csv"


def printed(done):
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def activity(done):
    return printed(done)["results"][0]["entries"][0]


def test_read_graph_keeps_the_columns(links):
    graph = readwrite.read_graph(links)
    for name, values in VALUES.items():
        assert {link: graph.edges[link][name] for link in values} == values
    assert len(readwrite.read(links)) == 3


def test_derive_takes_the_columns_and_an_option_replaces_one(cli, links):
    exact = theory.activity(ht.Pithon(K3, **VALUES), order=2)
    assert activity(cli("derive", links, "--order", 2, "--json"))["value"] == pytest.approx(float(exact))
    links.write_text(LINKS.replace("1/4", "none"))
    independent = activity(cli("derive", links, "--order", 2, "--sigma", 0, "--json"))
    assert independent["value"] == pytest.approx(0.3 * 0.1 * 0.2)


@pytest.mark.parametrize("options", [(), ("--closure", 2)])
def test_simulate_runs_the_librarys_model_from_its_default_start(cli, links, options):
    rows = zip(LINKS.splitlines(), ["Kappa", 1, 3, 0, 1], strict=True)
    links.write_text("".join(f"{row};{kappa}\n" for row, kappa in rows))
    found = printed(cli("simulate", links, "--time", 200, "--seed", 1, "--json", *options))["orders"][0]
    model = ht.Pithon(K3, **VALUES, closure=2 if options else [3, 0, 1])
    expected = sim.statistics(model, 200, orders=[1, 2], seed=1).activity(order=1)
    assert found["activity"]["value"] == pytest.approx(expected.value)


def test_verify_takes_the_columns(cli, links):
    assert printed(cli("verify", links, "--order", 1, "--json"))["passed"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0,1;4", ";4", "line 4: the link ('a', 'c') has no ALPHA"),
        ("0,1;4", "NA;4", "line 4: the link ('a', 'c') has no ALPHA"),
        ("1/5", "1/4", "line 5: the link ('b', 'c') is repeated with a different ALPHA"),
        ("3/10", "13/10", "on the link ('a', 'b') is out of range"),
        ("3/10", "3/0", "line 3: '3/0' is not a number"),
        ("1,5", "1,500", "decimal"),
        ("sigma", "alpha", "two columns for alpha"),
        ("Tau", "weight", "Give --tau"),
    ],
)
def test_a_bad_value_is_named(cli, links, old, new, message):
    links.write_text(LINKS.replace(old, new))
    done = cli("simulate", links, "--time", 1)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_closure_as_a_symbol_or_a_number(cli):
    model = ht.Pithon(K3, alpha=Fraction(3, 10), tau=1, sigma=Fraction(1, 2), closure=2)
    arguments = ("derive", "complete:3", "--order", 2, *UNIFORM, "--json", "--closure")
    assert activity(cli(*arguments, 2))["value"] == pytest.approx(float(theory.activity(model, order=2)))
    assert "kappa" in activity(cli(*arguments, "kappa"))["at_parameters"]
    assert "a number for --closure" in cli("simulate", "complete:3", *UNIFORM, "--time", 1, "--closure", "kappa").stderr


@pytest.mark.parametrize(
    ("text", "graph"),
    [
        ("star:30", ht.graphs.star(30)),
        ("star:N", ht.graphs.star(ht.symbols.N)),
        ("complete-multipartite:2,3,4", ht.graphs.complete_multipartite(2, 3, 4)),
        ("book:N", ht.graphs.book(ht.symbols.N)),
        ("windmill:N,3", ht.graphs.windmill(ht.symbols.N, 3)),
        ("ring:10", ht.graphs.ring(10)),
        ("ring:inf", ht.graphs.ring(sp.oo)),
    ],
    ids=str,
)
def test_families(cli, text, graph):
    done = cli("derive", text, "--order", 1)
    assert done.stdout.startswith(f"PITHON on {graph}\n") and "duration" in done.stdout, done.stderr


@pytest.mark.parametrize("text", ["star:inf", "star:2,3", "ring:N", "ring:2", "ring:inf", "windmill:3,N", "book:0.5"])
def test_graphs_that_cannot_be_simulated(cli, text):
    done = cli("simulate", text, *UNIFORM, "--time", 1)
    assert (done.returncode, done.stdout) == (2, "")


def test_an_infinite_error_has_a_footnote(cli, tmp_path):
    run = cli("simulate", "complete:3", *UNIFORM, "--time", 2, "--seed", 3, "-o", tmp_path / "run.parquet")
    estimate = ht.measure.activity(readwrite.read(tmp_path / "run.parquet"), order=1)
    for done in (run, cli("measure", tmp_path / "run.parquet")):
        assert "± inf for the activity of order 1" in done.stdout
        assert estimate.method.removeprefix("unbounded: ") in done.stdout
