"""What all commands that read a file have in common."""

import inspect

import pytest

from hypertempo import readwrite

MODEL = ("--alpha", 0.3, "--tau", 1, "--sigma", 0.5)
WRITERS = {"simulate": (*MODEL, "--time", 10), "surrogate": (), "derive": ()}
READERS = [*WRITERS, "verify", "measure", "fit", "percolation"]


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "days").mkdir()
    files = dict.fromkeys(["mine.csv", "days/d1.csv", "days/README.txt"], "t,i,j\n0,a,b\n20,b,c\n20,a,c\n")
    files |= {"x-nverts.txt": "2\n2\n", "x-simplices.txt": "1\n2\n2\n3\n", "x-times.txt": "1\n2\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    return tmp_path


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to", None])
@pytest.mark.parametrize(
    ("source", "target"),
    [("mine.csv", "mine.csv"), ("days", "days/d1.csv"), ("days", "days/README.txt"), ("x-nverts.txt", "x-times.txt")],
)
def test_no_command_writes_over_its_input(cli, inputs, command, link, source, target):
    before, output = (inputs / target).read_text(), target
    if link:
        output = "other.tex" if command == "derive" else "other.csv"
        getattr(inputs / output, link)(inputs / target)
    done = cli(command, source, *WRITERS[command], "-o", output)
    assert (done.returncode, (inputs / target).read_text()) == (2, before)
    assert "would replace the data" in done.stderr or (command, link) == ("derive", None)


def test_other_files_are_replaced_and_python_may_write_in_place(cli, inputs):
    assert cli("simulate", "mine.csv", *WRITERS["simulate"], "-o", "days/d1.csv").returncode == 0
    readwrite.write(readwrite.read("mine.csv", window=(0, 100)), "mine.csv")
    assert (readwrite.read("days/d1.csv").span, readwrite.read("mine.csv").span) == (10, 100)


@pytest.mark.parametrize("command", READERS)
def test_every_command_takes_every_reading_option(cli, command):
    keywords = set(inspect.signature(readwrite.read).parameters) - {"source", "nodes", "gaps"} | {"gap", "silence"}
    usage = cli(command, "--help").stdout
    assert [name for name in keywords if f"--{name.replace('_', '-')} " not in usage] == []


def test_the_options_reach_the_reader_of_a_graph(cli, inputs):
    (inputs / "groups.csv").write_text("t,members\n01/02/2019,a;b;c\n02/02/2019,a;b\n")
    assert cli("simulate", "groups.csv", *WRITERS["simulate"]).returncode == 2
    assert "3 links" in cli("simulate", "groups.csv", *WRITERS["simulate"], "--date-format", "%d/%m/%Y").stdout
    assert "time 0 to 100" in cli("measure", "mine.csv", "--window", 0, 100).stdout


@pytest.mark.parametrize(
    ("options", "observed"),
    [
        (["--silence", 30], 40),
        (["--gap", "40..60", "--gap", "00:01:20..00:01:40"], 60),
        (["--gap", "0..20", "--silence", 30], 20),
    ],
)
def test_gaps(cli, inputs, options, observed):
    assert f"of which {observed} observed" in cli("measure", "mine.csv", "--window", 0, 100, *options).stdout


@pytest.mark.parametrize("gap", ["40", "40..", "1...5", "60..40", "soon..later"])
def test_a_gap_needs_a_start_and_an_end(cli, inputs, gap):
    assert cli("measure", "mine.csv", "--gap", gap).returncode == 2
