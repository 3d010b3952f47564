"""What the command does before any subcommand runs."""

import sys

import pytest

import hypertempo as ht
from hypertempo.core import progress


def test_version(cli):
    done = cli("--version")
    assert (done.returncode, done.stdout) == (0, f"{ht.__version__}\n")


@pytest.mark.parametrize(("options", "shown"), [((), "Wait.\n"), (("--json",), "")])
def test_json_comes_without_notices(options, shown, cli, capsys, monkeypatch):
    monkeypatch.setattr(progress, "_notices_wanted", True)
    cli("measure", "absent.csv", *options)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    progress.notice("Wait.")
    assert capsys.readouterr().err == shown
