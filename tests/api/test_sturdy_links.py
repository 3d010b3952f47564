"""Link models, from formula to measure, on inputs that trip careless code."""

import os
import pickle
import random
import signal
import subprocess
import sys
import time
from itertools import combinations

import networkx as nx
import numpy as np
import pytest

import hypertempo as ht
from hypertempo import measure, sim, theory

USUAL = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
OPTIONS = ["--alpha", "0.3", "--tau", "60", "--sigma", "0.5"]
COMMAND = "from hypertempo.cli.app import main; main()"
CAP = "import resource; resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))\n"


def everything(graph, simplex):
    model = ht.Pithon(graph, **USUAL)
    run = sim.simulate(model, 1e4, seed=0, resolution=20)
    tables = measure.summary(run), measure.transitions(run), measure.topological_correlation(run)
    return (
        theory.duration(model, simplex),
        measure.duration(run, simplex),
        sim.statistics(model, 1e4, simplices=[simplex], seed=0).activity(simplex),
        measure.per_simplex(run, order=2)["activity"].to_list(),
        measure.groups(measure.shuffled(run, seed=0)).members.tolist(),
        [table.rows() for table in tables],
    )


def test_labels_and_their_order_change_nothing_and_global_random_state_is_untouched():
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    plain, labels = nx.lollipop_graph(4, 1), [0, np.int64(7), "0", "[red]", (0, "a")]
    mixed = nx.Graph((labels[v], labels[u]) for u, v in reversed(list(plain.edges)))
    assert everything(mixed, labels[2::-1]) == everything(plain, (0, 1, 2))
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


@pytest.mark.parametrize(
    ("link", "start", "end"),
    [([3], [0], [1]), ([-1], [0], [1]), ([0], [1], [0]), ([0], [0], [3]), ([0], [np.nan], [1]), ([0, 1], [0], [1])],
)
def test_intervals_off_the_network_or_the_window_are_refused(link, start, end):
    with pytest.raises(ht.HypertempoError, match=r"Interval 0|one length"):
        ht.Contacts.from_intervals(ht.Pithon(nx.complete_graph(3)).network, link, start, end, (0, 2))


@pytest.mark.slow
def test_derive_prints_the_same_under_any_hash_seed(tmp_path):
    (tmp_path / "links.txt").write_text("ann bob\nbob cy\nann cy\ncy dee\n")
    line = [sys.executable, "-c", COMMAND, "derive", tmp_path / "links.txt", "--stationary", "--generator", "--latex"]
    first, second = (subprocess.check_output(line, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12")
    assert first == second and b"align" in first


@pytest.mark.slow
def test_ctrl_c_leaves_no_file(tmp_path):
    script = f"import hypertempo.sim.simulation; print(flush=True); {COMMAND}"
    run = ["simulate", "complete:4", *OPTIONS, "--time", "1", "--burn-in", "1e12", "-o", tmp_path / "run.csv"]
    with subprocess.Popen([sys.executable, "-c", script, *run], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            time.sleep(3)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=10) == 130
        finally:
            process.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        (["derive", "complete:1000000"], 0, "duration"),
        (["derive", "complete:1000000", "--stationary"], 2, "limit"),
        (["simulate", "complete:1000000", *OPTIONS, "--time", "1"], 2, "limit"),
        (["simulate", "complete:7000", *OPTIONS, "--time", "1"], 2, "limit"),
        (["simulate", "complete:5", *OPTIONS, "--time", "1e10", "-o", "run.parquet"], 2, "without -o"),
        (["measure", "clique.txt", "--table", "groups", "--table", "transitions"], 0, "487635"),
        (["measure", "clique.txt", "--order", "30"], 2, "limit"),
    ],
)
def test_an_answer_or_a_refusal_within_4_gb(tmp_path, arguments, status, text):
    rows = ["0 0 1", *(f"20 {u} {v}" for u, v in combinations(range(60), 2)), "40 0 1"]
    (tmp_path / "clique.txt").write_text("\n".join(["t i j", *rows]))
    line = [sys.executable, "-c", CAP + COMMAND, *arguments]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == status, done.stderr
    assert text in done.stdout + done.stderr
