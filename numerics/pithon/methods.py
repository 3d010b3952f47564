"""Choosing the method: an exact one where that is quick, or where walks would be slower still.

Any model can be solved over all states, and any linear one by `general_moments` or by walks. Where links are equal,
`equal_moments` solves the same equations with the help of symmetry, and for all values of alpha at once.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_seconds, allowed_size, check_time
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.equal_moments import orbit_equations, solve_equal_moments
from hypertempo.numerics.pithon.general_moments import general_moment_seconds, solve_general_moments
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request, spans_components
from hypertempo.numerics.pithon.states import solve_states, state_seconds
from hypertempo.numerics.pithon.subsets import subset_equations, subset_seconds
from hypertempo.numerics.pithon.walks import walk

METHODS = {
    "moments": "moment equations",
    "states": "all states",
    "walks": "backward walks",
    "simulation": "simulation",
}
QUICK_SECONDS, SLOW_SECONDS = 3.0, 30.0
ORBIT_WORK_PER_SECOND = 120_000
# Where the search for orbits is worth trying, and where it is the only exact method.
SYMMETRIC_NETWORK_LINKS = 5_000
SYMMETRIC_SET_LINKS = 21
ONLY_ORBITS_LINKS = 28  # a complete graph with more links is never built


class NeedsSimulationError(Exception):
    """No other method reaches the request, or `method` asks for this one."""


def solve(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    """The answer for uniform `models` that differ only in their parameters, or for one model, and the method's name."""
    model, obstacles = models[0], _obstacles(models[0], request)
    if method in obstacles:
        raise HypertempoError(f'method={method!r} {obstacles[method]}. Use method="auto".')
    if method == "simulation":
        raise NeedsSimulationError
    at_one_time = request.flow in (None, "endings") and not request.n_lagged
    if model.is_uniform and at_one_time and method != "states" and not spans_components(model.network, request):
        return _solve_equal_links(models, request, method)
    answers, names = zip(*(_solve_any(model, request, method, obstacles) for model in models), strict=True)
    return Answer(*np.concatenate(answers, axis=1)), ", ".join(dict.fromkeys(names))


def _obstacles(model: LinkProcess, request: Request) -> dict[str, str]:
    """The methods that cannot answer, each with the reason."""
    if model.linear_form is None:
        return dict.fromkeys(("moments", "walks"), "relies on the linear rule of Pithon, without closure")
    if request.flow == "survivors":
        return dict.fromkeys(("moments", "walks"), "gives only the mean of a duration")
    obstacles = {}
    if request.resolution:
        obstacles["moments"] = "holds in continuous time, without resolution="
        if model.presence is not None:
            obstacles["walks"] = "takes presence in continuous time, without resolution="
    return obstacles


def _solve_any(model: LinkProcess, request: Request, method: str, obstacles: dict[str, str]) -> tuple[Answer, str]:
    if method == "auto":
        method = _quickest_method(model, request, obstacles)
    if method == "walks":
        equal = model.is_uniform and model.network.is_complete and model.network.n_links > 1
        return walk([model], request, equal=equal), METHODS[method]
    solver = solve_states if method == "states" else solve_general_moments
    return _pooled(solver(model, request), request), METHODS[method]


def _quickest_method(model: LinkProcess, request: Request, obstacles: dict[str, str]) -> str:
    # Elimination over the states keeps more digits as sigma nears 1, so it wins wherever it is quick.
    exact, seconds = "states", state_seconds(model, request)
    if "moments" not in obstacles and seconds > QUICK_SECONDS / 10:
        by_moments = general_moment_seconds(model, request)
        if by_moments < seconds:
            exact, seconds = "moments", by_moments
    if "walks" in obstacles:
        can_simulate = request.times is None and request.rtol >= 1e-3
        if seconds > allowed_seconds() or (can_simulate and seconds > SLOW_SECONDS):
            raise NeedsSimulationError
        return exact
    form = model.voter_floats if model.is_uniform else require_linear(model, "This").floats
    max_seconds = _max_exact_seconds(request, 1 / np.mean(1 / form.redraw))
    if request.largest_set == 1:  # walks begin by solving for these activities
        max_seconds *= 4
    return exact if seconds <= min(max_seconds, allowed_seconds()) else "walks"


def _max_exact_seconds(request: Request, redraw: float) -> float:
    """The time that an exact method may take: a few seconds, or else the time that walks would."""
    columns = 1 if request.pooled else len(request.simplices)
    rows = 1 if request.times is None else len(request.times)
    steps = request.n_links**2 / redraw * (1 if request.flow is None else 3)
    return max(QUICK_SECONDS, rows * columns * 1e-7 * steps * (500 + request.rtol**-2))


def _pooled(answer: Answer, request: Request) -> Answer:
    return answer.pooled(np.ones(len(request.simplices))) if request.pooled else answer


def _solve_equal_links(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    """A link with no adjacent link never copies, so it is not equal to the others and is answered apart."""
    network = models[0].network
    lone = np.full(len(request.simplices), network.n_links == 1)
    if request.n_links == 1 and not network.is_complete:
        lone = network.degree[request.simplices[:, request.pattern[0]]].sum(axis=1) == 2
    if not lone.any():
        return _solve_coupled_links(models, request, method)

    single = np.array(_lone_link([model.voter_floats for model in models], request.resolution))
    others, name = single, METHODS["states"]
    if not lone.all():
        answer, name = _solve_coupled_links(models, request._replace(simplices=request.simplices[~lone]), method)
        others = np.array(answer)
    if request.pooled:
        return Answer(*np.concatenate((single, others), axis=2)).pooled(np.array([lone.sum(), (~lone).sum()])), name
    numbers = np.repeat(single, len(lone), axis=2)
    numbers[..., ~lone] = others
    return Answer(*numbers), name


def _lone_link(forms: list[VoterForm], width: float | None) -> Answer:
    """The chain of two states. A window misses the link if it starts inactive and stays so (the paper's Eq. 20)."""
    form = VoterForm(*np.array(forms).T[..., None])
    if width is None:
        rate = form.lone_rate * form.off
        return Answer(form.on, ROUNDING * form.on, rate, ROUNDING * rate)
    activations = form.lone_rate * form.on * width
    turns_on = -np.expm1(-activations)
    activity = form.on + form.off * turns_on
    rate = form.off * np.exp(-activations) * turns_on / (width * activity)
    return Answer(activity, 2 * ROUNDING * activity, rate, (4 + activations) * ROUNDING * rate)


def _solve_coupled_links(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    model, forms = models[0], [model.voter_floats for model in models]
    if method == "moments":
        return _by_moments(model, forms, request, math.inf), METHODS["moments"]
    if method == "auto":
        max_seconds = _max_exact_seconds(request, min(form.redraw for form in forms))
        if not request.resolution:
            with suppress(LimitError):
                return _by_moments(model, forms, request, max_seconds), METHODS["moments"]
        elif sum(state_seconds(each, request) for each in models) <= min(max_seconds, allowed_seconds()):
            answers = [solve_states(each, request) for each in models]
            return _pooled(Answer(*np.concatenate(answers, axis=1)), request), METHODS["states"]
    return walk(models, request, equal=True), METHODS["walks"]


def _by_moments(model: LinkProcess, forms: list[VoterForm], request: Request, max_seconds: float) -> Answer:
    """Over orbits or over all sets. Raises LimitError if that is past a limit or would take more than `max_seconds`."""
    if (request.n_links == 1 and not request.endings) or not any(form.copy for form in forms):
        return _independent_links(forms, request)
    network = model.network
    if network.is_complete and network.n_links > ONLY_ORBITS_LINKS:
        return _by_orbits(model, forms, request, max_seconds)
    copying = [copy / redraw for copy, redraw in {(form.copy, form.redraw) for form in forms}]
    seconds = subset_seconds(network, request, copying, by_stops=request.endings or len(forms) > len(copying))
    # Few different degrees are the cheap sign of symmetry. Without it, the search is only a last resort.
    last_resort = seconds > allowed_seconds() and max_seconds > SLOW_SECONDS
    if network.n_links <= SYMMETRIC_NETWORK_LINKS and (last_resort or len(np.unique(network.degree)) <= 3):
        with suppress(LimitError):
            return _by_orbits(model, forms, request, min(seconds, max_seconds) / (1 if network.is_complete else 10))
    job = f"Solving for all sets of {request.largest_set} among {network.n_links:,} links"
    check_time(seconds, job, 'Use method="walks".')
    if seconds > max_seconds:
        raise LimitError("Backward walks are quicker.")
    numbers = np.empty((4, len(forms), len(request.simplices)))
    for rows, equations in subset_equations(network, request):
        numbers[..., rows] = solve_equal_moments(equations, forms, request)
    return _pooled(Answer(*numbers), request)


def _by_orbits(model: LinkProcess, forms: list[VoterForm], request: Request, max_seconds: float) -> Answer:
    from hypertempo.theory.pithon.orbits import Orbits  # with igraph, which is slow to import

    tries_large_sets = model.network.n_links <= SYMMETRIC_SET_LINKS or max_seconds > SLOW_SECONDS
    if request.n_links > (SYMMETRIC_SET_LINKS if tries_large_sets else 6):
        raise LimitError(f"Sets of {request.n_links} links have more orbits than the limit. Use backward walks.")
    orbits = Orbits(model, max_work=int(min(max_seconds, allowed_size(10)) * ORBIT_WORK_PER_SECOND))
    found = [orbits.of_pairs(pairs) for pairs in request.simplices[:, request.pattern].tolist()]
    targets, which = np.unique(found, return_inverse=True)
    answer = solve_equal_moments(orbit_equations(orbits, targets.tolist(), request.endings), forms, request)
    return _pooled(Answer(*np.array(answer)[..., which]), request)


def _independent_links(forms: list[VoterForm], request: Request) -> Answer:
    """The equations have no merge in them: nothing is copied, or the activity of one link is wanted."""
    form, links = VoterForm(*np.array(forms).T[..., None]), request.n_links
    columns = np.ones(1 if request.pooled else len(request.simplices))
    activity, rate = form.on**links * columns, links * form.rate * form.off * columns
    return Answer(activity, links * ROUNDING * activity, rate, ROUNDING * rate)
