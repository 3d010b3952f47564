"""HOAD and hidden-variable numbers: P(k) against mpmath and SciPy, components, kernels and formulas."""

from collections.abc import Callable, Iterator
from typing import Any

import mpmath
import numpy as np
import sympy as sp

import hypertempo as ht
from benchmarks.harness import Result, timed
from hypertempo import numerics, theory

Job = Callable[[], Any]

ORDER, EXPONENT, LOW, TIME = 2, 2.25, 1e-3, 10**4
LAW = ht.laws.PowerLaw(EXPONENT, LOW, 1)
CHECKED = [0, 30, 100, 1000, 5000, 10_000]


def distribution(clock: str, t: int, n: int | None) -> Job:
    model = ht.Hoad({ORDER: LAW}, n, clock)
    model = model.draw(0) if n else model
    numerics.degree_distribution(model, k=1, t=1)
    return lambda: numerics.log_degree_distribution(model, k=np.arange(t + 1), t=t).value[CHECKED]


def scipy_distribution() -> Job:
    """Adaptive quadrature of the whole vector, which gives absolute accuracy only."""
    from scipy.integrate import quad_vec
    from scipy.special import gammaln

    k, shift = np.arange(TIME + 1), ORDER * float(LAW.moment(1))
    log_factorials, scale = gammaln(k + 1), (EXPONENT - 1) / (LOW ** (1 - EXPONENT) - 1)

    def integrand(a: float) -> np.ndarray:
        rate = TIME * (a + shift)
        return scale * a**-EXPONENT * np.exp(k * np.log(rate) - rate - log_factorials)

    return lambda: quad_vec(integrand, LOW, 1, epsabs=1e-14, epsrel=1e-14, limit=200)[0][CHECKED]


def reference(k: int) -> float:
    """log P(k) by mpmath's quadrature in 30 digits."""
    with mpmath.workdps(30):
        low, shift = mpmath.mpf(str(LOW)), ORDER * mpmath.mpf(LAW.moment(1).evalf(30))
        peak = min(max(mpmath.mpf(k) / TIME - shift, low), 1)

        def logarithm(a: Any) -> Any:
            return k * mpmath.log(TIME * (a + shift)) - TIME * (a + shift) - EXPONENT * mpmath.log(a)

        ends = sorted({min(max(peak + sign * 2.0**-i, low), 1) for i in range(18) for sign in (-1, 1)})
        top = logarithm(peak)
        area = mpmath.quad(lambda a: mpmath.exp(logarithm(a) - top), ends)
        return float(top + mpmath.log(area * (EXPONENT - 1) / (low ** (1 - EXPONENT) - 1)) - mpmath.loggamma(k + 1))


def giant(orders: int, n: int | None) -> Job:
    model = ht.Hoad(dict.fromkeys(range(1, orders + 1), LAW), n)
    model = model.draw(0) if n else model
    numerics.giant_component(model, t=100)
    return lambda: numerics.giant_component(model, t=np.linspace(0, 100, 100)).value[-1]


def general(variant: str) -> Job:
    options = {
        "attractiveness": {"attractiveness": ht.laws.Exponential(1)},
        "growth": {"rhythm": sp.exp(ht.symbols.t / 50)},
        "Weibull waits": {"clock": ht.clocks.Renewal.weibull(0.5)},
    }
    model = ht.Hoad({ORDER: LAW}).at(**options[variant])
    return lambda: (
        numerics.percolation_time(model),
        numerics.giant_component(model, t=np.linspace(0, 100, 20)),
        numerics.neighbour_degree(model, k=np.arange(1, 51), t=100),
    )


def threshold(n: int) -> Job:
    model = ht.Hoad({ORDER: LAW}, n).draw(0)
    return lambda: numerics.percolation_time(model).value


def kernel_ratio(order: int) -> Job:
    model = ht.HiddenVariables(order, LAW, lambda *h: sp.tanh(10 * sum(h)) * 100 / ht.symbols.N**order, 10**4)
    return lambda: (ratio := numerics.branching_ratio(model)).error / ratio.value


def formulas() -> Job:
    model = ht.Hoad({ht.symbols.m: ht.laws.Moments()}, clock="discrete")
    names = ("degree_distribution", "neighbour_degree", "percolation_time", "giant_component_equations")
    functions = [getattr(theory, name) for name in names]
    return lambda: len([function(model) for function in functions])


def kernel_formulas() -> Job:
    model = ht.HiddenVariables(1, ht.laws.Uniform(), lambda x, y: 8 * sp.exp(-3 * abs(x - y)) / ht.symbols.N)
    return lambda: len([theory.degree_moment(model, 2), theory.hidden_neighbour_degree(model)])


def exact_moment(order: int, power: int) -> Job:
    model = ht.HiddenVariables.additive(order, ht.laws.Uniform(), 0.1, n=100)
    return lambda: float(theory.degree_moment(model, power))


def check() -> Job:
    ht.verify(ht.Hoad({ORDER: 0.01}), effort=0.1)
    return lambda: ht.verify(ht.Hoad({ORDER: LAW}, 10**5)).passed


def run() -> Iterator[Result]:
    exact = np.array([reference(k) for k in CHECKED])
    ours, peer = timed(distribution, "continuous", TIME, None), timed(scipy_distribution)
    error, peer_error = np.abs(ours.value - exact).max(), np.abs(np.log(peer.value) - exact).max()
    yield Result(
        "P(k) for k up to 10^4, power law, T = 10^4",
        f"{ours.cpu:.2f} s, {error:.0e} from mpmath",
        f"SciPy quad_vec {peer.cpu:.2f} s, {peer_error:.0e} from mpmath",
        "about 1 s, within 1e-8",
        bool(ours.cpu < 1.5 and error < 1e-8),
    )
    jobs: list[tuple[Any, ...]] = [
        ("P(k), the same on the discrete clock", distribution, "discrete", TIME, None),
        ("P(k) for k up to 10^5, T = 10^5", distribution, "continuous", 10 * TIME, None),
        ("P(k) for k up to 10^4, 10^6 per-node activities", distribution, "continuous", TIME, 10**6),
        ("Predicted S(T) at 100 times, power law", giant, 1, None),
        ("Predicted S(T) at 100 times, 10^6 per-node activities", giant, 1, 10**6),
        ("Predicted S(T) at 100 times, 3 orders of 10^5 per-node activities", giant, 3, 10**5),
        *(
            (f"T_c, S(T) at 20 times and k_nn(k), power law, with {variant}", general, variant)
            for variant in ("attractiveness", "growth", "Weibull waits")
        ),
        ("Predicted T_c, 10^7 per-node activities", threshold, 10**7),
        ("Formulas for P(k), k_nn(k), T_c and S with symbolic order", formulas),
        ("Formulas for <k^2> and k_nn(h) of a distance kernel", kernel_formulas),
        ("Exact <k^4> of a dense additive kernel, m = 2", exact_moment, 2, 4),
        ("ht.verify of a power-law HOAD model", check),
    ]
    for name, *job in jobs:
        timing = timed(*job, repeat=1)
        yield Result(name, f"{timing.cpu:.2f} s, {timing.megabytes:.0f} MB")
    for order in (1, 2, 5):
        timing = timed(kernel_ratio, order, repeat=1)
        yield Result(f"Branching ratio of a tanh kernel, m = {order}", f"{timing.cpu:.2f} s, error {timing.value:.0e}")
