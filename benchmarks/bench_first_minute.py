"""What a new user waits for: each command with no compiled kernel, and then again."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result

SIMULATE = "simulate complete:8 --alpha 0.02 --tau 40 --sigma 0.6 --time 1e6 --resolution 20 --seed 0 -o contacts.csv"
# Each with its targets in seconds, for the first call and for later ones.
COMMANDS = (
    (SIMULATE, 2.5, None),
    ("fit contacts.csv", 7.5, None),
    ("derive complete:3 --check --alpha 0.3 --tau 60 --sigma 0.5", 2.5, None),
    ("derive complete:4", None, 0.9),
    ("measure contacts.csv", None, 0.65),
    ("verify", 60, None),
)


def seconds(line: str, folder: str, cache: str) -> float:
    program = Path(sys.executable).with_name("hypertempo")
    environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}  # an install has bytecode
    began = time.perf_counter()
    subprocess.run([program, *line.split()], cwd=folder, env=environment, capture_output=True, check=True)
    return time.perf_counter() - began


def run() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as folder:
        for line, first_target, later_target in COMMANDS:
            with tempfile.TemporaryDirectory() as cache:
                first = seconds(line, folder, cache)
                later = min(seconds(line, folder, cache) for _ in range(1 if first > 30 else 3))
            target = f"first {first_target} s" if first_target else f"later {later_target} s"
            met = first <= first_target if first_target else later <= later_target
            name = line.split(" --alpha")[0]
            yield Result(f"`hypertempo {name}`", f"first {first:.1f} s, later {later:.2f} s", "", target, met)
