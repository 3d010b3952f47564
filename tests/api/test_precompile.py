"""The second process that compiles ahead of a command's first use."""

import os
import subprocess
import sys

import numba
import psutil
import pytest

from hypertempo.cli.precompile import precompiling, walk_and_simulate

LISTING_COMPILED = """
import atexit
from numba.core import event
from hypertempo.cli.app import main

event.register("numba:compile", compiled := event.RecordingListener())
atexit.register(lambda: print(*(each.data["dispatcher"].py_func.__name__ for _, each in compiled.buffer)))
main()
"""


@pytest.mark.slow
def test_a_first_command_leaves_its_later_kernels_to_the_helper(tmp_path):
    (tmp_path / "numba.py").write_text("open('imported', 'w')")

    def compiled(line, cache):
        command = [sys.executable, "-P", "-c", LISTING_COMPILED, *line.split()]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
        return {name.partition(".")[0] for name in done.stdout.splitlines()[-1].split()}

    own = compiled("simulate complete:8 --alpha 0.02 --tau 40 --sigma 0.6 --time 1e6 --seed 0 -o run.csv", "one")
    assert "_walk_back" in own and not own & {"_find_cliques", "_add_intervals"}
    own = compiled("fit run.csv", "two")
    assert "_find_cliques" in own and not own & {"run_populations", "_walk_back"}
    assert not (tmp_path / "imported").exists()


def test_the_helper_starts_only_for_compiling_and_ends_with_an_interrupted_block():
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt), precompiling(walk_and_simulate):
        assert set(psutil.Process().children()) <= before
        numba.njit(lambda: 1)()
        (helper,) = set(psutil.Process().children()) - before
        raise KeyboardInterrupt
    assert not helper.is_running()
