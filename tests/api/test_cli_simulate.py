import json

import pytest

from hypertempo import measure, readwrite

OPTIONS = ("--alpha", 0.3, "--tau", 60, "--sigma", 0.5, "--time", 1e5)


@pytest.mark.parametrize("name", ["run.parquet", "run.csv", "run.json"])
def test_the_written_record_has_the_printed_statistics(cli, tmp_path, name):
    streamed = json.loads(cli("simulate", "complete:4", *OPTIONS, "--seed", 0, "--json").stdout)
    assert cli("simulate", "complete:4", *OPTIONS, "--seed", 0, "-o", tmp_path / name).returncode == 0
    record = readwrite.read(tmp_path / name)
    assert [entry["order"] for entry in streamed["orders"]] == [1, 2, 3]
    for entry in streamed["orders"]:
        assert measure.activity(record, order=entry["order"]).value == pytest.approx(entry["activity"]["value"])


def test_graph_arguments(cli, tmp_path):
    (tmp_path / "links.txt").write_text("ann bob\nbob cy\nann cy\ncy dee\n")
    assert "4 nodes, 4 links" in cli("simulate", tmp_path / "links.txt", *OPTIONS).stdout
    assert "20 nodes, 40 links" in cli("simulate", "watts-strogatz:20,4,0.2", *OPTIONS).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["complete:1000000"], "limit"),
        (["complete:1"], "at least 2"),
        (["complete:2+3"], "complete:5"),
        (["complete:N"], "symbolic"),
        (["wheel:5"], "neither a file nor a graph"),
        (["watts-strogatz:10,3,0.2"], "even"),
        (["watts-strogatz:1e10,10,0.2"], "GB"),
        (["missing.csv"], "missing.csv"),
        (["complete:3", "--alpha", "1-0.7"], "not a number"),
        (["complete:3", "--sigma", "1"], "sigma < 1"),
        (["complete:3", "--order", 3, "--burn-in", 1e12, "-o", "run.csv"], "no simplex of order 3"),
        (["complete:3", "-o", "run.xlsx"], "parquet"),
    ],
)
def test_bad_input_exits_with_2_and_prints_only_the_cause(cli, arguments, message):
    done = cli("simulate", *OPTIONS, "--json", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
