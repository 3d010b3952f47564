"""Compiled code is never stale, and a broken cache costs only time."""

import errno
import importlib
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from hypertempo.core import jit, progress
from hypertempo.core.jit import kernel, trailing_zeros

SOURCES = {
    "jit_constants": "from collections import namedtuple\nSCALE = 10\nSHIFT = 0\nPair = namedtuple('Pair', 'a b')\n",
    "jit_steps": """
from hypertempo.core.jit import inline, kernel
from jit_constants import SCALE

@inline
def inlined(x):
    return x * SCALE

@kernel
def called(x):
    return x + 1
""",
    "jit_kernels": """
import jit_constants
from hypertempo.core.jit import kernel
from jit_constants import Pair
from jit_steps import called, inlined

@kernel
def total(pair, calls):
    calls[0] += 1
    return inlined(pair.a) + called(pair.b) + jit_constants.SHIFT
""",
}


class Package:
    """Three modules on disk, imported afresh as by a new process."""

    def __init__(self, folder):
        self.folder = folder

    def load(self):
        for name in SOURCES:
            sys.modules.pop(name, None)
        return importlib.import_module("jit_kernels")

    def run(self, module=None):
        module, calls = module or self.load(), np.zeros(1)
        result = module.total(module.Pair(a=2, b=3), calls)
        assert calls[0] == 1
        return result

    def edit(self, name, old, new):
        (self.folder / f"{name}.py").write_text(SOURCES[name].replace(old, new))

    def files(self, pattern="*.nb[ic]"):
        return {path: path.stat().st_mtime_ns for path in self.folder.rglob(pattern)}


@pytest.fixture
def package(tmp_path, monkeypatch):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr("numba.config.CACHE_DIR", "")
    yield Package(tmp_path)
    for name in SOURCES:
        sys.modules.pop(name, None)


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [
        ("jit_steps", "x * SCALE", "x - SCALE", -4),
        ("jit_steps", "x + 1", "x + 2", 25),
        ("jit_constants", "SCALE = 10", "SCALE = 20", 44),
        ("jit_constants", "SHIFT = 0", "SHIFT = 7", 31),
        ("jit_constants", "'a b'", "'b a'", 24),
    ],
)
def test_a_change_in_another_file_gives_new_code(package, name, old, new, expected):
    assert package.run() == 24
    package.edit(name, old, new)
    assert package.run() == expected
    assert len(package.files()) == 2


def test_a_process_from_before_an_upgrade_leaves_no_old_code_for_later_ones(package):
    old = package.load()
    package.edit("jit_steps", "x + 1", "x + 2")
    assert package.run(old) == 24
    assert package.run() == 25


def test_another_process_reuses_the_code_after_a_change_that_it_does_not_depend_on(package):
    package.run()
    before = package.files()
    package.edit("jit_constants", "SHIFT = 0", "SHIFT = 0\nUNUSED = 1")
    script = "import numpy, jit_kernels as k; print(k.total(k.Pair(2, 3), numpy.zeros(1)))"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=package.folder, text=True) == "24\n"
    assert before
    assert package.files() == before


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:100] + bytes(60) + x[160:]], ids=["empty", "zeros"])
def test_a_damaged_file_is_replaced(package, pattern, damage):
    package.run()
    (path,) = package.files(pattern)
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert package.run() == 24
    assert path.read_bytes() != damaged
    mended = package.files()
    assert package.run() == 24
    assert package.files() == mended


@pytest.mark.parametrize("suffix", [".nbi", ".nbc"])
def test_a_full_disk_costs_only_time(package, monkeypatch, suffix):
    def replace(source, target, replace=os.replace):
        if target.endswith(suffix):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", replace)
        assert package.run() == 24
    assert not package.files("*.nbc")
    assert package.run() == 24
    assert package.files("*.nbc")


def test_without_the_compiler_the_arithmetic_is_the_same(monkeypatch):
    def mixed(small, factor, zero):
        return small[0] * factor, 1 / zero

    monkeypatch.setattr("numba.config.DISABLE_JIT", 1)
    assert kernel(mixed)(np.array([2**30], np.int32), 8, 0.0) == (2**33, np.inf)


def test_trailing_zeros_is_the_same_compiled_and_interpreted():
    @kernel
    def compiled(word):
        return trailing_zeros(word)

    for word, expected in [(1, 0), (40, 3), (-(2**63), 63)]:
        assert compiled(word) == trailing_zeros(np.int64(word)) == expected


INTERRUPTED = """
import os, signal, time, numpy as np
from hypertempo.core.jit import kernel

@kernel
def draw(rng):
    return np.full(1, rng.random()), np.zeros(2)

rng, stops = np.random.default_rng(0), 0
draw(rng)
parent, (ready, go) = os.getpid(), os.pipe()
if os.fork() == 0:
    os.close(go)
    while os.read(ready, 1):
        time.sleep(0.001)
        os.kill(parent, signal.SIGINT)
    os._exit(0)
for _ in range(100):
    try:
        os.write(go, b"x")
        while True:
            draw(rng)
    except KeyboardInterrupt:
        stops += 1
print(stops)
"""


def test_ctrl_c_at_any_moment_of_a_kernel_call_is_a_keyboard_interrupt():
    assert subprocess.check_output([sys.executable, "-c", INTERRUPTED], text=True, timeout=120) == "100\n"


@pytest.mark.parametrize(
    ("terminal", "wanted", "module", "lines"),
    [
        (True, True, "hypertempo.x", 1),
        (False, True, "hypertempo.x", 0),
        (True, False, "hypertempo.x", 0),
        (True, True, "mine", 0),
    ],
)
def test_a_wait_for_the_compiler_is_announced_once(terminal, wanted, module, lines, package, capsys, monkeypatch):
    def notices():
        loaded = package.load()
        for function in (loaded.total.__wrapped__, loaded.called.__wrapped__):
            function.__module__ = module
        package.run(loaded)
        return capsys.readouterr().err.count("Compiling")

    clock = iter(range(10**9, 2 * 10**9))
    monkeypatch.setattr(jit, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(jit.NOTICE, "last_busy", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setattr(progress, "_notices_wanted", wanted)
    assert notices() == lines
    jit.NOTICE.last_busy = 0
    assert notices() == 0  # from the cache
