"""The package as it is installed and started."""

import importlib
import inspect
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import hypertempo as ht
from examples import blocks, commands

ROOT = Path(__file__).parents[1]
MAIN_JOB = "derive complete:3 --stationary --latex --check --alpha 0.3 --tau 60 --sigma 0.5"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("layer", ["", "theory", "numerics", "sim", "measure", "readwrite"])
def test_every_public_name_loads_and_is_documented(layer):
    package = getattr(ht, layer) if layer else ht
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []


def test_import_and_help_load_no_heavy_library():
    script = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); sys.argv[1:] = ['--help']\n"
        "from hypertempo import measure, numerics, readwrite, sim, theory\n"
        "from hypertempo.cli.app import main; main()"
    )
    words = set(run(sys.executable, "-c", script).split())
    assert {"derive", "reproduce", "hypertempo.cli.app"} <= words
    assert not words & {"numba", "sympy", "matplotlib", "numpy", "polars", "networkx"}


@pytest.mark.parametrize("line", ["from hypertempo import theory", "import hypertempo.numerics.x", "import hypertempo"])
def test_the_layer_check_catches_a_simulator_that_borrows_a_formula(tmp_path, line):
    (tmp_path / "sim").mkdir()
    (tmp_path / "sim" / "cheat.py").write_text(f"from hypertempo.core import symbols\n{line}\n")
    done = subprocess.run([sys.executable, ROOT / ".ci/layers.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("sim/cheat.py:2: sim must not import")


def test_every_dependency_is_imported():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    layers = ("api", "core", "measure", "numerics", "readwrite", "sim", "theory")
    source = "\n".join(path.read_text() for layer in layers for path in (ROOT / layer).rglob("*.py"))
    imported = set(re.findall(r"^\s*(?:import|from) (\w+)", source, re.M))
    names = {re.match(r"[\w-]+", line)[0].removeprefix("python-").replace("-", "_") for line in required}
    assert names - imported == set()


def test_the_citation_and_the_changelog_name_this_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert re.search(r"^version: (.*)", (ROOT / "CITATION.cff").read_text(), re.M)[1] == version
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1] == version


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a git repository of its own."""
    copy = tmp_path_factory.mktemp("source") / "project"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "build", "__pycache__", "*.egg-info"))
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m", "Copy", cwd=copy)
    return copy


def install(source, folder):
    """Install into a new environment that borrows this one's libraries, but not its editable hypertempo."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    python = folder / "bin" / "python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", source)
    packages = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    (packages / "libraries.pth").write_text(str(Path(pytest.__file__).parents[1]))
    return python, packages


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, repository)
    (built,) = folder.glob("*.whl")
    return built


@pytest.mark.slow
def test_the_installed_wheel_runs_the_readme(wheel, tmp_path):
    python, packages = install(wheel, tmp_path / "env")
    assert run(python, "-c", "import hypertempo; print(hypertempo.__file__)", cwd=tmp_path).startswith(str(packages))
    for language, block in blocks(ROOT / "README.md"):
        if language == "python":
            assert "Passed" in run(python, "-c", block, cwd=tmp_path)
        for command in commands(block):
            run(python.with_name("hypertempo"), *command, cwd=tmp_path)
    assert {"k4.tex", "surrogate.csv"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_installed_copy_runs_beside_the_users_own_sim_module(repository, wheel, tmp_path, route):
    source = {"wheel": wheel, "git": f"git+{repository.as_uri()}"}[route]
    python, packages = install(source, tmp_path / "env")
    (tmp_path / "sim.py").write_text("OWNER = 'the user'\n")
    script = "import sim, hypertempo as ht; ht.sim.simulate; print(sim.OWNER, ht.sim.__file__)"
    assert run(python, "-c", script, cwd=tmp_path) == f"the user {packages}/hypertempo/sim/__init__.py\n"
    assert "Passed" in run(python.with_name("hypertempo"), *MAIN_JOB.split(), cwd=tmp_path)

    compiled = {path: path.stat().st_mtime_ns for path in packages.rglob("*.nb[ic]")}
    assert compiled
    assert not [path for path in compiled if "hoad" in str(path.relative_to(packages))]
    run(python.with_name("hypertempo"), *MAIN_JOB.split(), cwd=tmp_path)
    assert compiled == {path: path.stat().st_mtime_ns for path in packages.rglob("*.nb[ic]")}


@pytest.mark.slow
def test_runs_where_nothing_can_be_written(repository, tmp_path):
    python, packages = install(repository, tmp_path / "env")
    # A file where each cache folder belongs stops root too, which permissions would not.
    for folder in {path.parent for path in (packages / "hypertempo").rglob("*.py")}:
        shutil.rmtree(folder / "__pycache__", ignore_errors=True)
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path / "home")}
    assert "Passed" in run(python.with_name("hypertempo"), *MAIN_JOB.split(), cwd=tmp_path, env=environment)
    assert not list(tmp_path.rglob("*.nbi"))


def test_every_public_function_and_command_has_a_benchmark(monkeypatch):
    from hypertempo.cli.app import app

    monkeypatch.syspath_prepend(ROOT)
    timed = set()
    for path in ROOT.glob("benchmarks/bench_growth_*.py"):
        module = importlib.import_module(f"benchmarks.{path.stem}")
        timed |= {name for case in module.CASES for name in case.names} | set(getattr(module, "FIXED", ()))
    public = {f"hypertempo {command.callback.__name__}" for command in app.registered_commands}
    for layer in ("ht", "theory", "numerics", "sim", "measure", "readwrite", "plot"):
        package = getattr(ht, layer, ht)
        public |= {
            f"{layer}.{name}" for name in package.__all__ if inspect.isfunction(inspect.unwrap(getattr(package, name)))
        }
    assert public - timed == set()
