"""Choosing the method: an exact one where that is quick, or where walks would be slower still."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.link_models import LinkProcess
from hypertempo.core.pithon import Pithon, VoterForm
from hypertempo.numerics.pithon.moments import orbit_equations, solve_moments
from hypertempo.numerics.pithon.request import ROUNDING, Answer, Request, count_links
from hypertempo.numerics.pithon.states import MAX_STATE_SECONDS, solve_states, state_seconds
from hypertempo.numerics.pithon.subsets import MAX_SUBSET_SECONDS, check_subset_size, subset_equations, subset_seconds
from hypertempo.numerics.pithon.walks import walk
from hypertempo.theory.pithon.orbits import Orbits

METHODS = {"moments": "moment equations", "states": "all states", "walks": "backward walks"}
QUICK_SECONDS = 3
MAX_LISTED_COMPLETE = 8  # a larger complete graph is never built: its symmetry is the quicker route
MAX_SYMMETRIC_LINKS = 5_000
MAX_ORBIT_LINKS = 21


def solve(models: Sequence[LinkProcess], request: Request, method: str) -> tuple[Answer, str]:
    """The answer for `models`, which differ only in their parameters, and the name of the method used."""
    pithons = [model for model in models if isinstance(model, Pithon)]
    if not pithons and method not in ("auto", "states"):
        raise HypertempoError(f'method={method!r} relies on the linear rule of Pithon. Use "auto" or "states".')
    if method == "moments" and request.resolution:
        raise HypertempoError('The moment equations hold in continuous time. With resolution=, use method="auto".')
    if not pithons or method == "states":
        return _pooled(solve_states(models, request), request), METHODS["states"]
    lone = _lone_links(pithons[0], request)
    if not lone.any():
        return _coupled(pithons, request, method)

    alone = [Pithon.complete(2, **model.parameters) for model in pithons]
    single = np.array(solve_states(alone, request._replace(simplices=np.array([[0, 1]]))))
    others, name = single, METHODS["states"]
    if not lone.all():
        answer, name = _coupled(pithons, request._replace(simplices=request.simplices[~lone]), method)
        others = np.array(answer)
    if request.pooled:
        return Answer(*np.concatenate((single, others), axis=2)).pooled(np.array([lone.sum(), (~lone).sum()])), name
    numbers = np.repeat(single, len(lone), axis=2)
    numbers[..., ~lone] = others
    return Answer(*numbers), name


def _lone_links(model: Pithon, request: Request) -> Any:
    if request.n_links > 1 or model.complete_size is not None:
        return np.full(len(request.simplices), model.complete_size == 2)
    return model.network.degree[request.simplices].sum(axis=1) == 2


def _pooled(answer: Answer, request: Request) -> Answer:
    return answer.pooled(np.ones(len(request.simplices))) if request.pooled else answer


def _coupled(models: list[Pithon], request: Request, method: str) -> tuple[Answer, str]:
    model, forms = models[0], [model.voter_floats for model in models]
    if method == "moments":
        return _by_moments(model, forms, request, math.inf), METHODS["moments"]
    if method == "auto":
        runs = 1 if request.pooled else len(request.simplices)
        steps = (1 + 2 * request.endings) * request.n_links**2 / min(form.redraw for form in forms)
        patience = max(QUICK_SECONDS, runs * 1e-7 * steps * (500 + request.rtol**-2))
        if not request.resolution:
            with suppress(LimitError):
                return _by_moments(model, forms, request, patience), METHODS["moments"]
        elif state_seconds(models, request) <= min(patience, MAX_STATE_SECONDS):
            return _pooled(solve_states(models, request), request), METHODS["states"]
    return walk(model, forms, request), METHODS["walks"]


def _by_moments(model: Pithon, forms: list[VoterForm], request: Request, patience: float) -> Answer:
    """Raises LimitError if the solution is past a limit or would take more than `patience` seconds."""
    if (request.n_links == 1 and not request.endings) or not any(form.copy for form in forms):
        return _independent(forms, request)
    if (model.complete_size or 0) > MAX_LISTED_COMPLETE:
        return _by_orbits(model, forms, request, patience)
    network = model.network
    seconds = subset_seconds(network, forms, request)
    # Few different degrees are the cheap sign of symmetry. Without it, the search is only a last resort.
    last_resort = seconds > MAX_SUBSET_SECONDS and patience > 10 * QUICK_SECONDS
    if network.is_complete or (
        network.n_links <= MAX_SYMMETRIC_LINKS and (last_resort or len(np.unique(network.degree)) <= 3)
    ):
        with suppress(LimitError):
            return _by_orbits(model, forms, request, min(seconds, patience) / (1 if network.is_complete else 10))
    check_subset_size(network, forms, request)
    if seconds > patience:
        raise LimitError("Backward walks are quicker.")
    numbers = np.empty((4, len(forms), len(request.simplices)))
    for rows, equations in subset_equations(network, request):
        numbers[..., rows] = solve_moments(equations, forms, request)
    return _pooled(Answer(*numbers), request)


def _by_orbits(model: Pithon, forms: list[VoterForm], request: Request, patience: float) -> Answer:
    hopeful = count_links(model) <= MAX_ORBIT_LINKS or patience > 10 * QUICK_SECONDS
    if request.n_links > (MAX_ORBIT_LINKS if hopeful else 6):
        raise LimitError(f"Sets of {request.n_links} links have more orbits than the limit. Use backward walks.")
    orbits = Orbits(model, max_work=int(min(patience, 10) * 120_000))
    found = [orbits.of_pairs(list(combinations(nodes, 2))) for nodes in map(np.ndarray.tolist, request.simplices)]
    targets, which = np.unique(found, return_inverse=True)
    answer = solve_moments(orbit_equations(orbits, targets.tolist(), request.endings), forms, request)
    return _pooled(Answer(*np.array(answer)[..., which]), request)


def _independent(forms: list[VoterForm], request: Request) -> Answer:
    """The equations have no merge in them: nothing is copied, or the activity of one link is wanted."""
    form, links = VoterForm(*np.array(forms).T[..., None]), request.n_links
    columns = np.ones(1 if request.pooled else len(request.simplices))
    activity, rate = form.on**links * columns, links * form.rate * form.off * columns
    return Answer(activity, links * ROUNDING * activity, rate, ROUNDING * rate)
