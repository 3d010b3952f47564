"""Fitting unequal links, a rhythm, presence, copying and closure to a record of contacts."""

import math

import numpy as np

from hypertempo import measure
from hypertempo.core.arrays import FloatArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_memory, check_time
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.fitting.contact_model import Budgets, Strengths, ratio
from hypertempo.fitting.contact_result import ContactFit, Mechanism, Mechanisms
from hypertempo.fitting.contact_search import CLOSURE, DURATION, RATE, SIGMA, Search, Trial, point_of
from hypertempo.fitting.networks import on_network
from hypertempo.fitting.schedule import Schedule
from hypertempo.fitting.surrogates import from_zero
from hypertempo.fitting.wedges import TRIANGLE_TIME, WEDGE_TIME, Wedges
from hypertempo.measure.batches import undefined
from hypertempo.measure.blocks import block_length
from hypertempo.measure.selection import Record, contacts, only_instants, spliced

MECHANISMS = {"independent links": (), "copying": (SIGMA,), "closure": (CLOSURE,), "both": (SIGMA, CLOSURE)}
START = Strengths(rate=1, duration=1, sigma=0.1, closure=0.2)
LEVEL, Z = 0.025, 1.96  # of each one-sided test
CLOSE_ENOUGH = np.array([0.015, 0.015, 0.1, 0.1])  # relative misses of the four totals
FEWEST_CONTACTS = 30
LAST_STEPS, FAR = 5, 3  # FAR is in units of CLOSE_ENOUGH
RETREAT = np.array([0, 0, 0.5, 0.5])  # from cliques that nearly sustain themselves
NULL_DRAWS = 100
METHOD, DOF = "simulated moments", 30
SPARSE_BIAS = 0.25  # over the contacts of a link: about the relative bias of sigma and kappa in simulations
TRIALS, SECONDS_PER_CONTACT, SECONDS_PER_WEDGE, BYTES_PER_BLOCK = 60, 8e-7, 2e-7, 500


def fit_contacts(record: Record, *, network: object = None, block: float | None = None, seed: Seed = 0) -> ContactFit:
    """Fit each link's activity and duration, the rhythm, presence, copying and closure, and say which are needed.

    Copying and closure are set so that runs of the model hold as many wedges and triangles as the record. Each is 0,
    with an upper bound, unless the record needs it and has more wedges or triangles than `measure.excess` expects.

    Parameters
    ----------
    record : Contacts or Groups
    network : networkx.Graph, optional
        The pairs that could have met. By default the record's own network.
    block : float, optional
        The length of the steps of the rhythm and of presence, with the default of `measure.excess`.
    seed : int

    Returns
    -------
    ContactFit
        With `model`, `sigma`, `closure`, `mechanism`, `surrogate` and `report`. What the record does not determine
        is NaN, with the reason as its method.

    References
    ----------
    The manual, Fit data.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(8), alpha=0.02, tau=40, sigma=0.5)
    >>> fit = ht.fit_contacts(sim.simulate(model, t_max=1e6, seed=0, resolution=20))
    >>> fit.mechanism, f"{fit.sigma:.1f}", fit.closure.value
    ('copying', '0.5', 0.0)
    """
    record, seed = on_network(contacts(record), network), fix_seed(seed)
    block = block_length(record, block)
    if reason := _no_model(record):
        return _without_model(record, block, seed, reason)
    _check_budget(record, block)
    with progress("Fitting", None) as bar:
        shifted = from_zero(record)
        budgets, wedges = Budgets(shifted, Schedule(shifted, block)), Wedges(record.network)
        search, reasons = Search(budgets, wedges, child_seed(seed, 0), bar.update), _undetermined(record)
        axes = [axis for axis in range(4) if axis not in reasons]
        widest, jacobian, covariance = _widest_fit(search, axes)
        p_values = measure.excess(record, ("wedges", 2), block, NULL_DRAWS, child_seed(seed, 1)).p_value.tolist()
        needed = _needed(widest, covariance, exceeds_null=any(p <= LEVEL for p in p_values))
        trials = {}
        for name, own in MECHANISMS.items():
            if set(own) <= set(axes):
                trials[name] = _restricted_fit(search, widest, jacobian, axes, own, refine=own == needed)

    mechanism = next(name for name, own in MECHANISMS.items() if own == needed)
    chosen = trials[mechanism]
    comparison = Mechanisms(tuple(_row(name, trial, search) for name, trial in trials.items()), mechanism, *p_values)
    notes = _boundaries(chosen, search, needed)
    if not needed and _needed(widest, covariance, exceeds_null=True):
        notes.append("The record has more wedges or triangles than the model, but timetables could explain them.")
    estimates = _estimates(chosen, widest, covariance, len(record) / np.count_nonzero(budgets.seen))
    estimates |= {axis: undefined(reason) for axis, reason in reasons.items()}
    tau, sigma, closure = estimates.values()
    parameters = _rate(record), measure.activity(record, order=1), tau, sigma, closure
    return ContactFit(chosen.candidate.model, *parameters, comparison, tuple(notes), record, block, seed)


def _no_model(record: Contacts) -> str:
    """Why the record determines no model, if it does not."""
    if not len(record):
        raise HypertempoError("The record holds no contact, so there is nothing to fit.")
    if only_instants(record):
        return "the contacts are instants, so give them a length with resolution= (--resolution) or windowed"
    if np.isin(record.position(record.end), record.position(record.observed)[:, 1]).all():
        return "no contact ends inside the observation, so use a longer record or a finer resolution"
    return ""


def _without_model(record: Contacts, block: float, seed: int, reason: str) -> ContactFit:
    unknown = undefined(reason)
    activity = unknown if only_instants(record) else measure.activity(record, order=1)
    nothing = Mechanisms((), "undetermined", math.nan, math.nan)
    return ContactFit(None, _rate(record), activity, unknown, unknown, unknown, nothing, (), record, block, seed)


def _undetermined(record: Contacts) -> dict[int, str]:
    """The axes that the record says nothing about, with the reasons."""
    if len(record) < FEWEST_CONTACTS:
        return dict.fromkeys((SIGMA, CLOSURE), f"the record has fewer than {FEWEST_CONTACTS} contacts")
    if not record.network.count_wedges():
        return dict.fromkeys((SIGMA, CLOSURE), "no two links of the network are adjacent")
    if not record.network.count_simplices(2):
        return {CLOSURE: "the network has no triangle"}
    return {}


def _check_budget(record: Contacts, block: float) -> None:
    blocks = record.observed_time / block
    check_memory(BYTES_PER_BLOCK * blocks, f"A rhythm of {blocks:,.0f} steps", "Use longer ones, with block=.")
    network = record.network
    partners = 2 * (record.end - record.start).sum() / record.observed_time / network.n_linked_nodes
    seconds = SECONDS_PER_CONTACT * len(record) * (1 + partners / 20) + SECONDS_PER_WEDGE * network.count_wedges()
    job = f"Fitting {len(record):,} contacts on {network.n_links:,} links"
    check_time(TRIALS * seconds, job, "Fit a part, with record.between(start, end) or --start and --end.")


def _widest_fit(search: Search, axes: list[int]) -> tuple[Trial, FloatArray, FloatArray]:
    """The fit with every mechanism, the derivative there, and the covariance of its `_linear` coordinates."""
    start = point_of(START) * np.isin(range(4), axes)
    trial = search.first_trial(start)
    trial, _ = search.solve(trial, search.jacobian(search.probes(trial, axes, central=False)), axes)
    probes = search.probes(trial, axes, central=True)
    jacobian = search.jacobian(probes)
    trial = _refined(search, trial, jacobian, axes)
    return trial, jacobian, _covariance(search, trial, probes)


def _refined(search: Search, trial: Trial, jacobian: FloatArray, axes: list[int]) -> Trial:
    """Newton steps on more runs. The last trial is kept, unless it misses and an earlier one is closer."""

    def miss(trial: Trial, axes: list[int]) -> float:
        return float(np.abs(search.gap(trial) / CLOSE_ENOUGH)[axes].max())

    trials = []
    for effort in (2, 4, 2):
        trials.append(trial := search.step(trial, jacobian, axes, effort))
    trial = min(reversed(trials), key=lambda trial: max(miss(trial, axes), 1))

    # Where the wedges or triangles are out of reach, the contacts must still match.
    if miss(trial, axes) > FAR and search.is_erratic(trials):
        calmer = np.maximum(trial.point - RETREAT, (-np.inf, -np.inf, 0, 0))
        trial = search.trial(calmer, trial.feedback, 2)
    trials, axes = [trial], [RATE, DURATION]
    while miss(trial, axes) > 1 and len(trials) <= LAST_STEPS:
        new = search.step(trial._replace(learned=trial.feedback), jacobian, axes, 2)
        trial, jacobian = new, search.updated(jacobian, trial, new)
        trials.append(trial)
    return min(trials, key=lambda trial: miss(trial, axes))


def _restricted_fit(
    search: Search, widest: Trial, jacobian: FloatArray, axes: list[int], own: tuple[int, ...], *, refine: bool
) -> Trial:
    """The fit with only the mechanisms `own`."""
    kept = [RATE, DURATION, *own]
    start = widest.point * np.isin(range(4), kept)
    if kept == axes or np.array_equal(start, widest.point):
        return widest
    trial, jacobian = search.solve(search.trial(start, widest.learned), jacobian, kept)
    return _refined(search, trial, jacobian, kept) if refine else trial


def _linear(trial: Trial) -> FloatArray:
    """Coordinates in which the totals are nearly linear: the two factors' logarithms, -log(1 - sigma), kappa."""
    rate, duration, sigma, closure = trial.candidate.strengths
    return np.array([math.log(rate), math.log(duration), -math.log1p(-sigma), closure / trial.candidate.tau])


def _covariance(search: Search, trial: Trial, probes: list[tuple[Trial, Trial]]) -> FloatArray:
    """By the delta method, from the scatter of the record's batches about the model's, or from that of the runs."""
    size = len(probes)
    steps = np.column_stack([_linear(high) - _linear(low) for low, high in probes])
    changes = np.column_stack([high.mean - low.mean for low, high in probes])
    scale = search.target[:size] + search.duration
    sensitivity = steps[:, :size] @ np.linalg.pinv(changes[:size] / scale[:, None]) / scale

    runs = len(trial.totals)
    in_record = sensitivity @ search.residuals(trial)[:size]
    in_runs = sensitivity @ np.hstack(trial.totals - trial.totals.mean(axis=0))[:size] / math.sqrt(runs - 1)
    in_runs *= math.sqrt(1 + 0.5 / runs)  # the last Newton steps rest on about twice as many runs
    # A record that missed the large bursts looks steadier than the model's own runs do.
    covariance = in_record @ in_record.T
    np.fill_diagonal(covariance, np.maximum(covariance.diagonal(), (in_runs**2).sum(axis=1)))
    # One more wedge or triangle keeps the error above zero where there are none.
    one_more = sensitivity[:, SIGMA:] * search.duration
    return covariance + one_more @ one_more.T


def _needed(widest: Trial, covariance: FloatArray, *, exceeds_null: bool) -> tuple[int, ...]:
    """The mechanisms that pass Wald's test. Both, if the record needs one and cannot tell which."""
    if not exceeds_null:
        return ()
    values, covariance = _linear(widest)[SIGMA:], covariance[SIGMA:, SIGMA:]
    if clear := tuple((SIGMA + np.flatnonzero(values > Z * np.sqrt(covariance.diagonal()))).tolist()):
        return clear
    if values @ np.linalg.pinv(covariance, rcond=1e-30, hermitian=True) @ values > -2 * math.log(LEVEL):
        return tuple((SIGMA + np.flatnonzero(values > 0)).tolist())
    return ()


def _estimates(chosen: Trial, widest: Trial, covariance: FloatArray, per_link: float) -> dict[int, Estimate]:
    """tau, sigma and kappa of the chosen model. Each interval holds that of the widest fit, whatever was chosen.

    With few contacts `per_link`, the noise in the links' own activities passes for structure. The errors include that.
    """

    def parameters(trial: Trial) -> FloatArray:
        return np.array([trial.candidate.tau, trial.candidate.strengths.sigma, _linear(trial)[CLOSURE]])

    values, centres = parameters(chosen), parameters(widest)
    reach = Z * np.sqrt(covariance.diagonal())
    lowest, highest = -np.expm1(-np.maximum(_linear(widest)[SIGMA] + reach[SIGMA] * np.array([-1, 1]), 0))
    widths = np.array([centres[0] * reach[DURATION], max(centres[1] - lowest, highest - centres[1]), reach[CLOSURE]])
    bias = centres * (0, SPARSE_BIAS, SPARSE_BIAS) / per_link
    errors = (np.hypot(widths, Z * bias) + np.abs(values - centres)) / Z
    rows = zip((DURATION, SIGMA, CLOSURE), values.tolist(), errors.tolist(), (math.inf, 1, math.inf), strict=True)
    return {axis: Estimate(value, error, METHOD, dof=DOF, bounds=(0, top)) for axis, value, error, top in rows}


def _row(name: str, trial: Trial, search: Search) -> Mechanism:
    shares = ratio(trial.mean, search.target, empty=math.nan).tolist()
    closure = float(_linear(trial)[CLOSURE])
    return Mechanism(name, trial.candidate.strengths.sigma, closure, shares[WEDGE_TIME], shares[TRIANGLE_TIME])


def _boundaries(trial: Trial, search: Search, needed: tuple[int, ...]) -> list[str]:
    """Why the model misses one of the record's totals, where it clearly does."""
    notes = []
    noise = np.linalg.norm(search.residuals(trial), axis=1)
    names = ("time in contact", "alpha"), ("contacts", "tau"), ("wedges", "sigma"), ("triangles", "kappa")
    for axis, (total, name) in enumerate(names):
        model, data = trial.mean[axis], search.target[axis]
        if not data or abs(model - data) < 2 * max(CLOSE_ENOUGH[axis] * data, noise[axis]):
            continue
        miss = f"The model has {model / data:.2g} times the record's {total}"
        if axis >= SIGMA and axis not in needed:
            why = "" if model > data else ", since the record does not clearly need more"
            notes.append(f"{miss}, on the boundary {name} = 0{why}.")
        elif trial.is_full[axis]:
            notes.append(f"{miss}, on the boundary where the links' activities leave no room for a higher {name}.")
        else:
            notes.append(f"{miss}: the search found no closer {name}.")
    return notes


def _rate(record: Contacts) -> Estimate:
    """The contacts of a link in a unit of time. The error is from batches of the observed time."""
    counts = np.histogram(spliced(record).start - record.window[0], 16, (0, record.observed_time * (1 + 1e-9)))[0]
    exposure = record.observed_time * record.network.n_links
    error = math.sqrt(len(counts) * max(counts.var(ddof=1), counts.mean()))
    return Estimate(len(record) / exposure, error / exposure, "time batches", len(record), 15, (0, math.inf))
