"""One seed gives one result, whatever the process is like, and global random state is left alone."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import hashlib, pickle, random, sys
import networkx as nx, numpy as np
import hypertempo as ht
from hypertempo import measure, numerics, sim, theory

workers = int(sys.argv[1])
states = pickle.dumps((random.getstate(), np.random.get_state()))
labels = [0, "0", (1, "a"), np.int64(7), frozenset("ab"), "z", 2.5, "y"]
links = {(labels[u], labels[v]) for u, v in nx.gnm_random_graph(8, 17, seed=0).edges}  # in hash order
model = ht.Pithon(nx.Graph(links), alpha=0.1, tau=60, sigma=0.6)
hoad = ht.Hoad({m: ht.laws.PowerLaw(2.25, 1e-3, 1) for m in [1, 2][:: 3 - 2 * workers]}, n=30_000)
run, groups = sim.simulate(model, 2e5, seed=0, resolution=20), sim.simulate(hoad, 30, seed=0)
drawn = groups.origin.model
for result in (
    run.end,
    str(theory.sigma_series(ht.Pithon(model.graph), order=2)),
    numerics.stationary(model),
    numerics.activity(model, order=2, method="walks", rtol=0.003).value,
    numerics.activity(ht.Pithon(nx.karate_club_graph(), **model.parameters), (0, 1, 2)).value,
    measure.activity(run, order=2).error,
    measure.shuffled(run, seed=0).link,
    ht.fit_pithon(run, rtol=0.02).covariance,
    groups.members,
    numerics.giant_component(drawn, t=30).value,
    numerics.percolation_time(drawn).value,
    numerics.degree_distribution(drawn, t=30, order=2, k=range(20)).value,
    numerics.percolation_time(ht.fit_hoad(groups).model).value,
    sim.ensemble(hoad, measure.giant_component, runs=4, t_max=30, seed=0, workers=workers).values(),
):
    print(hashlib.sha256(np.asarray(result).tobytes()).hexdigest())
assert states == pickle.dumps((random.getstate(), np.random.get_state()))
"""


def results(count):
    names = "PYTHONHASHSEED", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "POLARS_MAX_THREADS", "NUMBA_NUM_THREADS"
    environment = os.environ | dict.fromkeys(names, str(count))
    return subprocess.check_output([sys.executable, "-c", SCRIPT, str(count)], env=environment, text=True).split()


@pytest.mark.slow
def test_results_ignore_hash_seed_threads_and_the_order_of_dicts():
    first = results(1)
    assert len(set(first)) == 14
    assert first == results(2)


KERNELS = """
import networkx as nx, numpy as np
import hypertempo as ht
from hypertempo import measure, numerics, sim

model = ht.Pithon(nx.wheel_graph(5), alpha=0.3, tau=5, sigma=0.5)
runs = [sim.simulate(model, 200, seed=0, method=method) for method in ("voter", "active", "gillespie")]
groups = sim.simulate(ht.Hoad({2: ht.laws.Exponential(0.1)}, n=60), 10, seed=0)
for result in (
    *(run.end for run in runs),
    measure.activity(runs[0], order=2).value,
    measure.groups(runs[0].windowed(1)).members,
    measure.shuffled(runs[0].windowed(1), seed=0).link,
    measure.percolation_curve(groups).to_numpy(),
    measure.neighbour_degree(groups).value,
    numerics.activity(model, order=2, method="walks", rtol=0.1).value,
    numerics.duration(model, order=2).value,
    numerics.stationary(model),
):
    print(*np.ravel(result))
"""


@pytest.mark.slow
def test_results_are_the_same_without_the_compiler():
    def numbers(disabled):
        environment = os.environ | {"NUMBA_DISABLE_JIT": disabled}
        return list(map(float, subprocess.check_output([sys.executable, "-c", KERNELS], env=environment).split()))

    assert numbers("1") == pytest.approx(numbers("0"), rel=1e-9, nan_ok=True)
