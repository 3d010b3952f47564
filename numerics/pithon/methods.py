"""Choosing the method: an exact one where that is quick, or where walks would be slower still."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from hypertempo.core.arrays import BoolArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.limits import allowed_seconds, allowed_size, check_time
from hypertempo.core.link_models import LinkProcess, require_linear
from hypertempo.core.network import Network
from hypertempo.core.voter_rule import VoterForm
from hypertempo.numerics.pithon.moments import orbit_equations, solve_moments
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request, spans_components
from hypertempo.numerics.pithon.states import solve_states, state_seconds
from hypertempo.numerics.pithon.subsets import subset_equations, subset_seconds
from hypertempo.numerics.pithon.unequal import moment_seconds, solve_unequal
from hypertempo.numerics.pithon.walks import walk
from hypertempo.theory.pithon.orbits import Orbits

METHODS = {
    "moments": "moment equations",
    "states": "all states",
    "walks": "backward walks",
    "simulation": "simulation",
}
QUICK_SECONDS = 3.0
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
    plain = request.flow in (None, "endings") and not request.later and not spans_components(model.network, request)
    if model.is_uniform and plain and method != "states":
        return _uniform(models, request, method)
    answers, names = zip(*(_general(model, request, method, obstacles) for model in models), strict=True)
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


def _general(model: LinkProcess, request: Request, method: str, obstacles: dict[str, str]) -> tuple[Answer, str]:
    if method == "auto":
        # Elimination over the states keeps more digits as sigma nears 1, so it wins wherever it is quick.
        seconds = {"states": state_seconds(model, request)}
        if "moments" not in obstacles and seconds["states"] > QUICK_SECONDS / 10:
            seconds["moments"] = moment_seconds(model, request)
        method, patience = min(seconds, key=seconds.__getitem__), 10 * QUICK_SECONDS
        if "walks" not in obstacles:
            form = model.voter_floats if model.is_uniform else require_linear(model, "This").floats
            patience = _patience(request, 1 / np.mean(1 / form.redraw))
            patience *= 1 + 3 * (request.largest_set == 1)  # walks begin by solving for these activities
        elif request.times is not None or request.rtol < 1e-3:  # a simulation could not answer
            patience = math.inf
        if seconds[method] > min(patience, allowed_seconds()):
            if "walks" in obstacles:
                raise NeedsSimulationError
            method = "walks"
    if method == "walks":
        equal = model.is_uniform and model.network.is_complete and model.network.n_links > 1
        return walk([model], request, equal=equal), METHODS[method]
    return _pooled((solve_states if method == "states" else solve_unequal)(model, request), request), METHODS[method]


def _patience(request: Request, redraw: float) -> float:
    """The seconds that an exact method may take: a few, or else those that walks would."""
    runs = (1 if request.pooled else len(request.simplices)) * (1 if request.times is None else len(request.times))
    steps = (1 + 2 * (request.flow is not None)) * request.n_links**2 / redraw
    return max(QUICK_SECONDS, runs * 1e-7 * steps * (500 + request.rtol**-2))


def _uniform(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    """Where links are equal, symmetry and the expansion in alpha apply."""
    lone = _lone_links(models[0].network, request)
    if not lone.any():
        return _coupled(models, request, method)

    single = np.array(_lone_link([model.voter_floats for model in models], request.resolution))
    others, name = single, METHODS["states"]
    if not lone.all():
        answer, name = _coupled(models, request._replace(simplices=request.simplices[~lone]), method)
        others = np.array(answer)
    if request.pooled:
        return Answer(*np.concatenate((single, others), axis=2)).pooled(np.array([lone.sum(), (~lone).sum()])), name
    numbers = np.repeat(single, len(lone), axis=2)
    numbers[..., ~lone] = others
    return Answer(*numbers), name


def _lone_links(network: Network, request: Request) -> BoolArray:
    """Which of the simplices are links with no adjacent link."""
    if request.n_links > 1 or network.is_complete:
        return np.full(len(request.simplices), network.n_links == 1)
    return network.degree[request.simplices[:, request.pattern[0]]].sum(axis=1) == 2


def _lone_link(forms: list[VoterForm], width: float | None) -> Answer:
    """The chain of two states. A window misses the link if it starts inactive and stays so."""
    form = VoterForm(*np.array(forms).T[..., None])
    activity, rate = form.on, form.lone_rate * form.off
    if width is not None:
        activations = form.lone_rate * form.on * width
        turns_on = -np.expm1(-activations)
        activity = form.on + form.off * turns_on
        rate = form.off * np.exp(-activations) * turns_on / (width * activity)
        return Answer(activity, 2 * ROUNDING * activity, rate, (4 + activations) * ROUNDING * rate)
    return Answer(activity, ROUNDING * activity, rate, ROUNDING * rate)


def _pooled(answer: Answer, request: Request) -> Answer:
    return answer.pooled(np.ones(len(request.simplices))) if request.pooled else answer


def _coupled(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    model, forms = models[0], [model.voter_floats for model in models]
    if method == "moments":
        return _by_moments(model, forms, request, math.inf), METHODS["moments"]
    if method == "auto":
        patience = _patience(request, min(form.redraw for form in forms))
        if not request.resolution:
            with suppress(LimitError):
                return _by_moments(model, forms, request, patience), METHODS["moments"]
        elif sum(state_seconds(each, request) for each in models) <= min(patience, allowed_seconds()):
            answers = [solve_states(each, request) for each in models]
            return _pooled(Answer(*np.concatenate(answers, axis=1)), request), METHODS["states"]
    return walk(models, request, equal=True), METHODS["walks"]


def _by_moments(model: LinkProcess, forms: list[VoterForm], request: Request, patience: float) -> Answer:
    """Raises LimitError if the solution is past a limit or would take more than `patience` seconds."""
    if (request.n_links == 1 and not request.endings) or not any(form.copy for form in forms):
        return _independent(forms, request)
    network = model.network
    if network.is_complete and network.n_links > ONLY_ORBITS_LINKS:
        return _by_orbits(model, forms, request, patience)
    copying = [copy / redraw for copy, redraw in {(form.copy, form.redraw) for form in forms}]
    seconds = subset_seconds(network, request, copying, by_stops=request.endings or len(forms) > len(copying))
    # Few different degrees are the cheap sign of symmetry. Without it, the search is only a last resort.
    last_resort = seconds > allowed_seconds() and patience > 10 * QUICK_SECONDS
    if network.n_links <= SYMMETRIC_NETWORK_LINKS and (last_resort or len(np.unique(network.degree)) <= 3):
        with suppress(LimitError):
            return _by_orbits(model, forms, request, min(seconds, patience) / (1 if network.is_complete else 10))
    job = f"Solving for all sets of {request.largest_set} among {network.n_links:,} links"
    check_time(seconds, job, 'Use method="walks".')
    if seconds > patience:
        raise LimitError("Backward walks are quicker.")
    numbers = np.empty((4, len(forms), len(request.simplices)))
    for rows, equations in subset_equations(network, request):
        numbers[..., rows] = solve_moments(equations, forms, request)
    return _pooled(Answer(*numbers), request)


def _by_orbits(model: LinkProcess, forms: list[VoterForm], request: Request, patience: float) -> Answer:
    hopeful = model.network.n_links <= SYMMETRIC_SET_LINKS or patience > 10 * QUICK_SECONDS
    if request.n_links > (SYMMETRIC_SET_LINKS if hopeful else 6):
        raise LimitError(f"Sets of {request.n_links} links have more orbits than the limit. Use backward walks.")
    orbits = Orbits(model, max_work=int(min(patience, allowed_size(10)) * ORBIT_WORK_PER_SECOND))
    found = [orbits.of_pairs(list(map(tuple, np.sort(nodes[request.pattern]).tolist()))) for nodes in request.simplices]
    targets, which = np.unique(found, return_inverse=True)
    answer = solve_moments(orbit_equations(orbits, targets.tolist(), request.endings), forms, request)
    return _pooled(Answer(*np.array(answer)[..., which]), request)


def _independent(forms: list[VoterForm], request: Request) -> Answer:
    """The equations have no merge in them: nothing is copied, or the activity of one link is wanted."""
    form, links = VoterForm(*np.array(forms).T[..., None]), request.n_links
    columns = np.ones(1 if request.pooled else len(request.simplices))
    activity, rate = form.on**links * columns, links * form.rate * form.off * columns
    return Answer(activity, links * ROUNDING * activity, rate, ROUNDING * rate)
