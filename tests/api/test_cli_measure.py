import json
import math

import pytest

TABLES = ["simplices", "durations", "gaps", "transitions", "correlation", "groups"]
EVERY_TABLE = [word for name in TABLES for word in ("--table", name)]


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "contacts.csv"
    rows = ["t,i,j", "100,[red],é", "120,[red],é", "120,é,=c", "120,[red],=c", "160,é,=c", "180,é,=c"]
    path.write_text("\n".join(rows), encoding="utf-8")
    return path


def test_prints_the_notes_then_the_tables(cli, file):
    result = cli("measure", file, *EVERY_TABLE)
    assert result.returncode == 0
    assert result.stdout.index("resolution is 20") < result.stdout.index("burstiness")
    assert "=c [red] é" in result.stdout


def test_json(cli, file):
    document = json.loads(cli("measure", file, "--json", *EVERY_TABLE).stdout)
    assert (document["window"], document["resolution"]) == ([100, 200], 20)
    assert [row["activity"] for row in document["orders"]] == [pytest.approx(0.4), pytest.approx(0.2), None]
    assert document["orders"][0]["duration"] == 40
    assert document["groups"] == [{"size": 2, "groups": 3}, {"size": 3, "groups": 1}]
    assert all(document[name] for name in TABLES)


@pytest.mark.parametrize(
    ("options", "column", "value"),
    [
        (["--end", 300], "activity", 0.2),
        (["--start", 0, "--end", 400], "activity", 0.1),
        (["--start", 160], "interactions", 1),
        (["--count-unfinished"], "duration", 30),
        (["--resolution", 100], "activity", 1),
        (["--shuffle", "--seed", 0], "activity", 0.4),
    ],
)
def test_options(cli, file, options, column, value):
    (row,) = json.loads(cli("measure", file, "--order", 1, "--json", *options).stdout)["orders"]
    assert row[column] == pytest.approx(value)


def test_excess(cli, file):
    (row,) = json.loads(cli("measure", file, "--json", "--order", 2, "--block", 100).stdout)["excess"]
    assert (row["block"], row["observed"], row["expected"]) == (100, 20, pytest.approx(100 * 0.4 * 0.6 * 0.2))
    assert "no such group" in cli("measure", file).stdout


def test_huge_groups_leave_the_orders_that_fit(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("hypertempo.cli.measure.DEFAULT_ORDER_BYTES", 1e7)
    path = tmp_path / "papers.csv"
    path.write_text(f"t,members\n1,a b\n2,{' '.join(f'n{i}' for i in range(60))}\n3,a b c\n")
    result = cli("measure", path, "--json")
    document = json.loads(result.stdout)
    assert [row["interactions"] for row in document["orders"]] == [math.comb(60, 2) + 4, math.comb(60, 3) + 1]
    assert "Order 3 is left out" in document["footnotes"]["orders"][-1]
    assert cli("measure", path, "--order", 30).returncode == 2


def test_instants_give_counts_and_waiting_times(cli, tmp_path):
    path = tmp_path / "mail.csv"
    path.write_text("t,i,j\n" + "".join(f"{t**0.5},a,b\n" for t in range(1, 17)))
    document = json.loads(cli("measure", path, "--json").stdout)
    links = document["orders"][0]
    assert (links["interactions"], links["gap"], links["activity"]) == (16, pytest.approx(3 / 15), None)
    assert "--resolution" in document["footnotes"]["orders"][0]


def test_encoding(cli, file):
    file.write_text(file.read_text(encoding="utf-8"), encoding="cp1252")
    assert "é" in cli("measure", file, "--encoding", "cp1252", "--table", "simplices").stdout


@pytest.mark.parametrize("options", [["--order", 0], ["--segments", 0], ["--start", 5, "--end", 1], ["--table", "x"]])
def test_bad_input_exits_with_2(cli, file, options):
    result = cli("measure", file, "--json", *options)
    assert (result.returncode, result.stdout) == (2, "")
    assert "Error" in result.stderr
