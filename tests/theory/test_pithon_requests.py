"""What the formulas refuse, and how they stop."""

import subprocess
import sys

import networkx as nx
import pytest

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.symbols import N

PAPER = {"alpha": 0.3, "tau": 60, "sigma": 0.5}
TRIANGLE = ht.Pithon(nx.complete_graph(3))
TAILED = nx.lollipop_graph(3, 1)


@pytest.mark.parametrize(
    ("call", "size"),
    [
        (lambda: theory.activity(ht.Pithon(nx.gnm_random_graph(40, 300, seed=0)), order=2), "300 links"),
        (lambda: theory.duration(ht.Pithon(nx.karate_club_graph(), **PAPER), (0, 1, 2)), "78 links"),
        (lambda: theory.duration(ht.Pithon(nx.barabasi_albert_graph(5000, 3, seed=0)), order=1), "14,991 links"),
        (lambda: theory.duration_survival(ht.Pithon.complete(600), order=2), "179,700 links"),
        (lambda: theory.activity(ht.LinkModel(nx.path_graph(11), lambda x, *_: 0.5 ** (x[0] / 7)), order=1), "1,024"),
        (lambda: theory.activity(ht.Pithon.complete(N), order=3), "6 links"),
        (lambda: theory.activity(ht.Pithon(nx.complete_graph(7)), order=4), "520 moments"),
        (lambda: theory.activity(ht.Pithon.complete(10**6), order=500), "125,250 links"),
        (lambda: theory.generator(ht.Pithon.complete(10**6)), "499,999,500,000 links"),
        (lambda: theory.stationary(ht.Pithon(nx.complete_graph(7))), "21 links"),
        (lambda: theory.activity(ht.LinkModel(nx.complete_graph(9), lambda *_: 1), order=1), "36 links"),
        (lambda: theory.duration_survival(ht.Pithon(nx.path_graph(7)), (0, 1)), "32 exponentials"),
        (lambda: theory.duration_survival(ht.Pithon(nx.complete_graph(5)), order=1), "74 exponentials"),
    ],
)
def test_refusals_give_the_size(call, size):
    with pytest.raises(ht.LimitError, match=size):
        call()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theory.activity(TRIANGLE), "either a simplex"),
        (lambda: theory.activity(TRIANGLE, (0, 1), order=1), "either a simplex"),
        (lambda: theory.activity(TRIANGLE, order=3), "no simplex of order 3"),
        (lambda: theory.activity(ht.Pithon.complete(3), order=3), "no simplex of order 3"),
        (lambda: theory.activity(ht.Pithon.complete(3), (0, 3)), "not a node"),
        (lambda: theory.activity(ht.Pithon(TAILED), (0, 1, 3)), "not linked"),
        (lambda: theory.activity(TAILED, order=1), "ht.Pithon"),
        (lambda: theory.sigma_series(TRIANGLE.at(sigma=0.1), order=2), "as a symbol"),
        (lambda: theory.sigma_series(TRIANGLE, order=2, quantity="speed"), "must be one of"),
        (lambda: theory.large_n_expansion(TRIANGLE, order=2), "as a symbol"),
        (lambda: theory.moment(TRIANGLE, [(0, 1, 2)]), "not a pair"),
        (lambda: theory.covariance(TRIANGLE, (0, 1), (0, 1), lag=-1), "0 or more"),
    ],
)
def test_bad_requests(call, cause):
    with pytest.raises(ht.HypertempoError, match=cause):
        call()


INTERRUPTED = """
import signal
import networkx as nx
from hypertempo.theory.pithon.shapes import _canonical

colours, edges = list(range(100)), list(nx.gnm_random_graph(100, 2000, seed=0).edges)
_canonical(colours, edges)  # so that no import is interrupted
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGINT))
for step in range(50, 800):
    try:
        signal.setitimer(signal.ITIMER_REAL, step * 2e-6, 1)
        while True:
            _canonical(colours, edges)
    except KeyboardInterrupt:
        signal.setitimer(signal.ITIMER_REAL, 0)
"""


def test_ctrl_c_during_the_search_is_a_keyboard_interrupt():
    """In a process of its own, since the fault is a crash."""
    done = subprocess.run([sys.executable, "-c", INTERRUPTED], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
