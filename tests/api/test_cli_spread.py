import json

import pytest

import hypertempo as ht

RATES = "--beta", "3/10", "--mu", 0.1


@pytest.fixture
def chain(tmp_path):
    path = tmp_path / "chain.csv"
    path.write_text("t,members\n0,1;2\n1,2;3;4\n2,5;6\n")
    return path


def test_a_file_from_a_named_node(cli, chain, tmp_path):
    done = cli("spread", chain, "--beta", 1, "--mu", 0, "--node", 1, "--json", "--plot", tmp_path / "plot.png")
    assert json.loads(done.stdout)["rows"][0]["simulated"]["value"] == pytest.approx(4 / 6)
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_law_beside_its_theory(cli):
    done = cli("spread", "discrete:0.05,9,0.5,1", *RATES, "--nodes", 30_000, "--runs", 5, "--json")
    found = json.loads(done.stdout)
    assert found["theory"]["size in the end"]["value"] == pytest.approx(0.67178, abs=1e-5)
    assert found["rows"][0]["simulated"]["value"] == pytest.approx(0.67178, abs=0.02)


def test_the_plot_draws_both():
    model = ht.Hoad({1: 1}, n=5000)
    found = ht.sim.spread(
        ht.sim.simulate(model, 30, seed=0), ht.Contagion(0.5, 0.25, "sis"), infected=0.1, runs=3, seed=0
    )
    ends = ht.plot.numbers(ht.plot.prevalence(found, model)).filter(x=30)
    assert ends["source"].to_list() == ["theory", "simulation"]
    assert ends["y"].to_list() == pytest.approx([0.75, 0.75], abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--node", 9), "'9' is not a node"),
        (("--start", 50), "outside the record"),
        (("--loop", "--kind", "sis"), "no end"),
        (("--order", 2), "Leave them out"),
        (("--beta", 2), "probability"),
        (("--mu", -1), "at least 0"),
        (("--plot", "plot.txt"), "gives no format"),
    ],
)
def test_bad_input(cli, chain, options, message):
    done = cli("spread", chain, *RATES, *options)
    assert done.returncode == 2
    assert message in done.stderr


def test_the_plot_never_replaces_the_data(cli, chain):
    text, link = chain.read_text(), chain.with_suffix(".png")
    link.symlink_to(chain)
    assert "would replace the data" in cli("spread", chain, *RATES, "--plot", link).stderr
    assert chain.read_text() == text
