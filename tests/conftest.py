import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and every child process would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of real files."""
    if "HYPERTEMPO_DATA" not in os.environ:
        pytest.skip("set HYPERTEMPO_DATA to the folder of real data files")
    return Path(os.environ["HYPERTEMPO_DATA"]).resolve()


@pytest.fixture(scope="session")
def reference():
    """Exact values and counts that were computed without this package."""
    return json.loads(Path(__file__).with_name("reference.json").read_text())


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command in this process: ``cli("derive", "complete:3").stdout``."""
    from hypertempo.cli.app import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["hypertempo", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code or 0, *capsys.readouterr())

    return run


def pytest_addoption(parser):
    parser.addoption("--forbid-skips", action="store_true", help="fail a test that would skip")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--forbid-skips"):
        report.outcome, report.longrepr = "failed", f"Skipping is forbidden here. {report.longrepr}"
    return report
