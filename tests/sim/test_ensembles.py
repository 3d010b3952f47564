import dataclasses
import importlib
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections import namedtuple
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import networkx as nx
import numpy as np
import psutil
import pytest

import hypertempo as ht
from hypertempo import measure, sim
from hypertempo.core.limits import allowed_seconds
from hypertempo.sim import scheduling

MODEL = ht.Hoad({2: ht.laws.Exponential(ht.symbols.a)}, n=50)
SWEEP = {"a": [0.01, 0.1], "n": [20, 30, 40]}


def lengths(statistic=len, sweep=SWEEP, **options):
    return sim.ensemble(MODEL, statistic, runs=5, t_max=20, sweep=sweep, seed=0, **options)


@pytest.fixture
def eager_pool(monkeypatch):
    monkeypatch.setattr(scheduling, "POOL_SECONDS", 0)


def dying_once(marker):
    """A statistic that takes down the first other process to run it."""
    home = os.getpid()

    def statistic(record):
        if os.getpid() != home and not marker.exists():
            marker.touch()
            os._exit(1)
        return len(record)

    return statistic


def test_each_row_can_be_made_again_from_its_seed():
    result = lengths(lambda run: {"groups": len(run), "p": measure.degree_distribution(run, k=[0, 1])}, workers=1)
    assert result.values("p").shape == (2, 3, 5, 2)
    assert result.table()["seed"].n_unique() == 30
    for row in result.table().iter_rows(named=True):
        assert row["groups"] == len(sim.simulate(MODEL.at(a=row["a"], n=row["n"]), 20, seed=row["seed"]))
    by_point = result.table().group_by("a", "n", maintain_order=True).agg("groups")["groups"].to_list()
    means = result.to_frame().filter(entry="")
    assert means["groups"].to_list() == pytest.approx(np.mean(by_point, axis=1))
    assert means["groups_error"].to_list() == pytest.approx(np.std(by_point, axis=1, ddof=1) / 5**0.5)


def test_it_is_a_table_of_the_means_that_any_terminal_can_print():
    scalar = lengths(sweep={"a": [0.1, 0.100001], "n": [20]}, workers=1)
    assert scalar.to_frame()["value"].to_list() == scalar.values().mean(axis=2).ravel().tolist()
    assert "0.100001" in repr(scalar)
    result = lengths(lambda run: {"groups": len(run), "p": measure.degree_distribution(run, k=[0, 1])}, workers=1)
    rows = json.loads(json.dumps(result.to_dict(), allow_nan=False))["rows"]
    assert [(row["a"], row["n"], row["entry"]) for row in rows[3:6]] == [(0.01, 30, x) for x in ("", "0", "1")]
    assert rows[3]["groups"]["value"] == result.values("groups")[0, 1].mean()
    assert rows[5]["p"]["value"] == pytest.approx(result.values("p")[0, 1, :, 1].mean())
    for text in (str(result).encode("cp1252").decode("cp1252"), result._repr_html_()):
        assert result.mean("groups").entry((0, 1)).rounded() in text
    assert "tabular" in ht.latex(result)


@dataclasses.dataclass
class Decay:
    rate: float
    atoms: int = 100
    at = dataclasses.replace


def survivors(model, t_max, seed):
    return np.count_nonzero(np.random.default_rng(seed).exponential(1 / model.rate, model.atoms) > t_max)


def test_a_process_of_the_users_own():
    options = {"runs": 400, "t_max": 1, "simulate": survivors, "seed": 0}
    found = sim.ensemble(Decay(1), float, sweep={"rate": [0.5, 1]}, **options).mean()
    p = np.exp([-0.5, -1])
    assert np.all(np.abs(found.value - 100 * p) < 4 * found.error)
    assert found.error == pytest.approx(np.sqrt(100 * p * (1 - p) / 400), rel=0.15)

    parameters = namedtuple("Parameters", "rate atoms")(1, 100)
    alone = sim.ensemble(parameters, float, **options)
    assert np.array_equal(alone.values(), sim.ensemble(Decay(1), float, **options).values())
    assert alone.to_frame().rows() == [(alone.mean().value, alone.mean().error)]
    with pytest.raises(ht.HypertempoError, match="list of models"):
        sim.ensemble(parameters, float, sweep={"rate": [1]}, **options)


def test_the_order_of_the_sweep_does_not_matter():
    turned = lengths(sweep=dict(reversed(SWEEP.items())), workers=1).values()
    assert np.array_equal(turned.swapaxes(0, 1), lengths(workers=1).values())


def test_it_serves_every_model():
    pithon = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=1)
    options = {"runs": 20, "t_max": 500, "sweep": {"sigma": [0, 0.5]}, "seed": 0, "workers": 1}
    stored = sim.ensemble(pithon, lambda run: measure.activity(run, order=2), **options).mean()
    unstored = sim.ensemble(pithon, lambda run: run.activity(order=2), simulate=sim.statistics, **options).mean()
    for found in (stored, unstored):
        assert np.all(np.abs(found.value - [0.027, 0.104]) < 4 * found.error)
    complete = [ht.HiddenVariables.uniform(1, 1, n) for n in (3, 4)]
    assert sim.ensemble(complete, len, runs=1, seed=0).to_frame()["value"].to_list() == [3, 6]


def test_no_record_outlives_its_run():
    earlier = []

    def statistic(record):
        alive = sum(reference() is not None for reference in earlier)
        earlier.append(weakref.ref(record.time))
        return {"alive": alive, "view": record.time[:0]}

    assert not lengths(statistic, workers=1).values("alive").any()


def test_threads_give_the_same_result():
    with ThreadPoolExecutor(3) as threads:
        assert np.array_equal(lengths(executor=threads).values(), lengths(workers=1).values())


def test_an_error_in_the_statistic_is_raised_as_it_is():
    with ThreadPoolExecutor(2) as threads:
        for executor in (None, threads):
            with pytest.raises(ZeroDivisionError):
                lengths(lambda run: 1 / (len(run) < 10), executor=executor)


def test_progress_counts_every_run(monkeypatch, capsys):
    from tqdm import tqdm

    monkeypatch.setattr(scheduling, "progress", lambda description, total: tqdm(total=total))
    lengths(workers=1)
    assert "30/30" in capsys.readouterr().err


def test_a_short_ensemble_starts_no_process(monkeypatch):
    lengths(workers=1)  # compiles
    started = []
    monkeypatch.setattr(scheduling.loky, "ProcessPoolExecutor", lambda *args, **options: started.append(args))
    lengths(workers=4)
    assert not started


def test_local_workers_give_the_same_result_and_are_gone_afterwards(eager_pool):
    result = lengths(lambda record: {"length": len(record), "process": os.getpid()}, workers=2)
    assert np.array_equal(result.values("length"), lengths(workers=1).values())
    others = set(result.values("process").flat) - {os.getpid()}
    assert others
    assert not any(psutil.pid_exists(int(other)) for other in others)


def test_the_budget_holds_wherever_a_run_is_made():
    with ThreadPoolExecutor(1) as threads, ht.budget(seconds=7):
        assert np.all(lengths(lambda run: allowed_seconds(), executor=threads).values() == 7)


def test_a_lost_local_worker_costs_no_result(tmp_path, eager_pool):
    result = lengths(dying_once(tmp_path / "died"), workers=2)
    assert (tmp_path / "died").exists()
    assert np.array_equal(result.values(), lengths(workers=1).values())


def test_a_broken_executor_is_an_error():
    pool = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn"))
    with pool, pytest.raises(ht.HypertempoError, match="stopped working"):
        lengths(lambda run: os._exit(1), executor=pool)


def test_an_executor_that_dies_without_a_word_is_an_error(monkeypatch):
    class Lost(Executor):
        """It takes the one batch, never answers, and refuses all later work."""

        has_work = False

        def submit(self, function, *arguments):
            if self.has_work:
                raise RuntimeError("closed")
            self.has_work = True
            return Future()

    monkeypatch.setattr(scheduling, "SILENT_SECONDS", 0.01)
    with pytest.raises(ht.HypertempoError, match="stopped working"):
        sim.ensemble(MODEL.at(a=0.1), len, runs=1, t_max=1, executor=Lost())
    with ThreadPoolExecutor(1) as slow:
        assert sim.ensemble(
            MODEL.at(a=0.1), lambda run: time.sleep(0.05) or 7, runs=2, t_max=1, executor=slow
        ).values().tolist() == [7, 7]


def test_workers_run_the_version_of_a_module_that_is_loaded_here(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_statistics.py").write_text("def version(record): return 1")
    module = importlib.import_module("my_statistics")
    (tmp_path / "my_statistics.py").write_text("def version(record): return 22")
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        assert lengths(module.version, executor=pool).mean().value.tolist() == [[1] * 3] * 2


def test_a_statistic_that_cannot_travel_runs_here(eager_pool):
    lock = threading.Lock()
    result = lengths(lambda run: time.sleep(0.005) or len(run) + lock.locked(), workers=2)
    assert np.array_equal(result.values(), lengths(workers=1).values())


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_gives_the_same_result(tmp_path, cli):
    from distributed import LocalCluster

    from hypertempo.cli.cluster import executor_at

    command = "percolation", "constant:0.01", "--orders", 2, "--nodes", 1000, "--json"
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        statistic = dying_once(tmp_path / "died")
        with executor_at(cluster.scheduler_address) as executor:
            result = lengths(lambda run: [statistic(run), os.getpid()], executor=executor).values()
        remote = cli(*command, "--scheduler", cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    assert os.getpid() not in result[..., 1]
    assert np.array_equal(result[..., 0], lengths(workers=1).values())
    assert (remote.returncode, remote.stdout) == (0, cli(*command).stdout)


@pytest.mark.slow
def test_a_passing_error_is_retried_on_the_cluster(tmp_path):
    from distributed import Client, get_worker

    def statistic(record):
        get_worker()  # raises anywhere else
        if not (tmp_path / "failed").exists():
            (tmp_path / "failed").touch()
            raise OSError("the file server is busy")
        return len(record)

    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, threads_per_worker=1, **loopback) as client:
        result = lengths(statistic, executor=client.get_executor())
    assert (tmp_path / "failed").exists()
    assert np.array_equal(result.values(), lengths(workers=1).values())


@pytest.mark.slow
def test_the_death_of_the_scheduler_is_an_error_within_seconds(tmp_path):
    from distributed import Client

    address = tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", address]
    command = [sys.executable, "-m", "dask", "scheduler", "--port", "0", *loopback]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as scheduler:
        try:
            with Client(scheduler_file=address) as client:
                threading.Timer(1, scheduler.kill).start()  # with no worker, every batch is still waiting
                began = time.monotonic()
                with pytest.raises(ht.HypertempoError, match="stopped working"):
                    lengths(executor=client.get_executor())
                assert time.monotonic() - began < 10
        finally:
            scheduler.kill()


SCRIPT = """
import os, pathlib, time
import hypertempo as ht

home, marker = os.getpid(), pathlib.Path("helped")
def statistic(record):
    if os.getpid() == home:
        time.sleep(1)
    else:
        marker.touch()
        time.sleep(600 * {forever})
    return len(record)

print(ht.sim.ensemble(ht.Hoad({{2: 0.1}}, n=20), lambda r: statistic(r), runs=8, t_max=9, seed=0, workers=2).values())
"""


@pytest.mark.slow
def test_an_unguarded_script_uses_other_processes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.format(forever=False))
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    alone = sim.ensemble(ht.Hoad({2: 0.1}, n=20), len, runs=8, t_max=9, seed=0, workers=1)
    assert (done.stdout, done.stderr) == (f"{alone.values()}\n", "")
    assert (tmp_path / "helped").exists()


IN_A_POOL = """
import multiprocessing, time
import hypertempo as ht

def job():
    slow = lambda run: time.sleep(0.03) or 1
    total = ht.sim.ensemble(ht.Hoad({2: 0.1}, n=20), slow, runs=250, t_max=9, workers=2).values().sum()
    return f"{total} {multiprocessing.active_children()}"

if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(job))
"""


@pytest.mark.slow
def test_it_runs_in_a_worker_of_the_users_own_pool(tmp_path):
    (tmp_path / "script.py").write_text(IN_A_POOL)
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True, timeout=120) == "250.0 []\n"


@pytest.mark.slow
def test_ctrl_c_stops_the_workers_too(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT.format(forever=True))
    with subprocess.Popen([sys.executable, "script.py"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as script:
        while not (tmp_path / "helped").exists() and script.poll() is None:
            time.sleep(0.05)
        script.send_signal(signal.SIGINT)
        errors = script.communicate(timeout=30)[1]  # a worker that lived on would hold the pipe open
    assert errors.count("Traceback") == 1
    assert "KeyboardInterrupt" in errors


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": measure.degree_distribution}, "same names and shapes"),
        ({"statistic": lambda run: run}, "must return numbers"),
        ({"statistic": lambda run: None}, "must return numbers"),
        ({"statistic": 3}, "must be a function"),
        ({"sweep": {"a": 0.1}}, "some values"),
        ({"sweep": {"b": [0.1]}}, "nothing named b"),
        ({"workers": 0}, "workers"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ht.HypertempoError, match=message):
        lengths(**{"workers": 1} | options)
