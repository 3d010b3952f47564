import json

import pytest

import hypertempo as ht
from hypertempo import theory

PAPER = ("--alpha", 0.3, "--tau", 60, "--sigma", "1/2")


def entries(done):
    assert done.returncode == 0, done.stderr
    return [entry for result in json.loads(done.stdout)["results"] for entry in result["entries"]]


def test_the_demo(cli):
    done = cli("derive", "complete:3", "--stationary", "--latex", "--check", *PAPER)
    assert done.returncode == 0
    for part in ("001, 010, 100", "τ / (3(1−σ))", "= 0.104", "Passed", r"\langle t_{2} \rangle &= \frac{\tau}{3"):
        assert part in done.stdout


def test_a_failed_check_exits_with_1(cli, monkeypatch):
    right = ht.verify

    def of_another_model(model, simplex, *, order, seed, tolerance):
        row = right(model, simplex, order=order, seed=seed).rows[0]
        return [type(row)(row.quantity, (), "exact", ht.Estimate(0.0696, 0.0, "Eq. 16"), row.measured)]

    monkeypatch.setattr(ht, "verify", of_another_model)
    done = cli("derive", "complete:3", "--order", 2, "--check", "--json", *PAPER)
    assert done.returncode == 1 and json.loads(done.stdout)["check"]["passed"] is False


def test_every_n_and_some_values(cli):
    activity, duration = entries(cli("derive", "complete:N", "--order", 1, "--sigma", 0, "--json"))
    assert activity["formula"] == "alpha" and "N" in duration["formula"]
    assert (duration["at_parameters"], duration["value"]) == ("tau", None)
    assert entries(cli("derive", "complete:1000000", "--simplex", "5, 999999", "--json", *PAPER))[0]["value"] == 0.3


def test_the_generator(cli):
    rates = {
        name: entry
        for entry in entries(cli("derive", "complete:3", "--generator", "--json", *PAPER))
        for name in entry["names"]
    }
    assert rates["111→111"]["value"] == pytest.approx(-1 / 40)


def test_labels_stay_text_and_the_file_is_whole(cli, tmp_path):
    (tmp_path / "links.csv").write_text("source,target\na_1,50%\n50%,[red]\n[red],a_1\n")
    output = tmp_path / "out.tex"
    done = cli("derive", tmp_path / "links.csv", "--simplex", "a_1,50%,[red]", "--standalone", "-o", output)
    assert "Simplex a_1, 50%, [red]" in done.stdout
    source = output.read_text()
    assert source.startswith(r"\documentclass") and r"a\_1,50\%,{[}red{]}" in source
    assert cli("derive", "complete:3", "--order", 5, "-o", output).returncode == 2
    assert output.read_text() == source


def test_standalone_output_is_one_document(cli):
    before, _ = cli("derive", "complete:3", "--standalone").stdout.split(r"\documentclass")
    assert all(line.startswith("%") for line in before.splitlines())


def test_values_reach_past_the_limit_of_symbols(cli):
    arguments = ("derive", "watts-strogatz:14,4,0.5", "--order", 1)
    assert "limit" in cli(*arguments).stderr
    _, duration = entries(cli(*arguments, "--json", *PAPER))
    assert duration["formula"] is None and 60 < duration["value"] < 72


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("complete:3", "--check", "--alpha", 0.3), "--sigma and --tau"),
        (("complete:N", "--check", *PAPER), "a number of nodes"),
        (("complete:3", "--alpha", 2), "out of range"),
        (("complete:3", "--simplex", "0,x"), "not a node"),
        (("complete:3", "--simplex", ""), "two or more"),
        (("complete:3", "--order", 0), "at least 1"),
        (("complete:1000000", "--stationary"), "limit is 16 links"),
        (("complete:3", "-o", "data.csv"), ".tex"),
    ],
)
def test_bad_input(cli, arguments, cause):
    done = cli("derive", *arguments)
    assert done.returncode == 2 and cause in done.stderr and not done.stdout


def test_the_baboons(cli, data):
    values = {"alpha": 0.0033, "tau": 18.7, "sigma": 0.49}
    options = [x for name, value in values.items() for x in (f"--{name}", value)]
    done = cli("derive", data / "baboons/baboons_proximity_data.txt.gz", "--order", 2, "--check", "--json", *options)
    assert entries(done)[0]["value"] == float(theory.activity(ht.Pithon.complete(13, **values), order=2))
