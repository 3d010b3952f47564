"""Fitting PITHON to a record of contacts."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hypertempo import measure
from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import positive_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.estimate import Estimate
from hypertempo.core.pithon import Pithon
from hypertempo.core.progress import progress
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.fitting.networks import on_network
from hypertempo.fitting.pithon_result import Comparison, PithonFit
from hypertempo.fitting.pithon_search import FITTED, Predictor, Root, Search, fitted_statistics
from hypertempo.fitting.surrogates import simulate_like
from hypertempo.measure.batches import Statistic, covariance_matrix, estimate, variance_of_sum
from hypertempo.measure.excess_groups import Excess
from hypertempo.measure.selection import Record, lasting
from hypertempo.measure.totals import Totals

UNFITTED = (("duration", 2), ("activity", 3), ("duration", 3))
UNFITTED_RTOL = 0.05
LEVEL = 0.05  # of the test against the null
SIMULATED = ("activity_sd", "burstiness")
SIMULATED_RUNS = 5
CHANCE_EXCESS = 2  # the variance of five runs is this many times too high in one fit of 13
RANGES = ((0, 1), (0, math.inf), (0, 1))  # of alpha, tau and sigma


class Surrogate(NamedTuple):
    """A simulated record's `SIMULATED` and `FITTED` statistics, and each batch's share in the errors of the latter."""

    simulated: FloatArray
    fitted: FloatArray
    influence: FloatArray


def fit_pithon(
    record: Record, *, network: object = None, block: float | None = None, rtol: float | None = None, seed: Seed = 0
) -> PithonFit:
    """The PITHON model with a record's link activity, link duration and triangle activity.

    The model lives on the record's underlying network and is seen through the record's time steps, if it has
    any, with no small-alpha approximation. Its links are all alike at all hours, so its sigma also takes in unequal
    activities and rhythms. `fit_contacts` keeps those apart.

    Parameters
    ----------
    record : Contacts or Groups
    network : networkx.Graph, optional
        The pairs that could have met. By default the record's own network, which in a file is the pairs seen.
    block : float, optional
        That of the null model, as in `measure.excess`.
    rtol : float, optional
        The relative standard error of the model's statistics in the last step. The default is 0.002, and up
        to 0.03 where walks are long. The errors of the fit include it.
    seed : int

    Returns
    -------
    PithonFit
        The parameters with errors that include the record's own sampling noise, and the fitted and unfitted
        statistics beside the model's.

    Raises
    ------
    HypertempoError
        If no parameters match, or if the null model explains the record's triangles, with the reason.

    References
    ----------
    The PITHON paper's Fig. 5. The manual, Fit data.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(4), alpha=0.1, tau=60, sigma=0.5)
    >>> fit = ht.fit_pithon(sim.simulate(model, t_max=1e7, seed=0, resolution=20))
    >>> print(f"{fit.alpha:.2f} {fit.sigma:.1f}")
    0.10 0.5
    """
    rtol = None if rtol is None else positive_number("rtol", rtol)
    record, seed = on_network(lasting(record), network), fix_seed(seed)
    with progress("Fitting", 4) as bar:
        statistics = fitted_statistics(record)
        data = [statistic.estimate for statistic in statistics]
        _check_attainable(record, *data)
        bar.update()
        predictor = Predictor(record.network, record.resolution, child_seed(seed, 0))
        excess = measure.excess(record, 2, block, seed=child_seed(seed, 2))
        null_sigma = _null_sigma(predictor, data, excess)
        _check_excess(excess, null_sigma)
        search = Search(predictor, np.array([found.value for found in data]))
        root, rtols = search.solve(rtol, data[2].error / data[2].value)
        model = predictor.model(root.point)
        bar.update()
        comparisons = [
            Comparison(*name, True, found, predictor.predict(model, *name, 1.5 * own_rtol))
            for name, found, own_rtol in zip(FITTED, data, rtols, strict=True)
        ]
        bar.update()
        comparisons += _unfitted(record, predictor, model)
        surrogates = _surrogates(record, model, child_seed(seed, 1))
        comparisons += _simulated(record, surrogates)
    (alpha, tau, sigma), covariance = _uncertainty(model, root, statistics, surrogates, record.observed_time)
    return PithonFit(model, alpha, tau, sigma, covariance, tuple(comparisons), record, seed, null_sigma, excess)


def _check_attainable(record: Contacts, links: Estimate, duration: Estimate, triangles: Estimate) -> None:
    """As sigma runs from 0 to 1, the activity of triangles runs from that of links cubed to that of links."""
    if triangles.value <= links.value**3:
        raise HypertempoError(
            f"No sigma above 0 matches this record. Its triangle activity, {triangles.rounded()}, is no more than the "
            f"{links.value**3:.4g} of independent links (sigma = 0), and copying can only raise it. "
            "The record shows no collaboration between links."
        )
    if triangles.value >= links.value * (1 - 1e-9):
        raise HypertempoError(
            f"No sigma below 1 matches this record. Its triangle activity, {triangles.value:.4g}, reaches its link "
            f"activity, {links.value:.4g}, which PITHON nears only as all links come to flip together. "
            "For groups that form all at once, use ht.fit_hoad."
        )
    if record.resolution and duration.value * (1 - links.value) <= record.resolution * 1.002:
        raise HypertempoError(
            f"No tau above 0 matches this record. Its contacts last {duration.value / record.resolution:.4g} steps on "
            "average, no longer than if each step were drawn afresh. Use a finer resolution."
        )


def _null_sigma(predictor: Predictor, data: list[Estimate], excess: Excess) -> Estimate:
    """The sigma that matches the record's links, and the triangles that the null model expects."""
    links, duration, triangles = (found.value for found in data)
    expected = triangles * excess.expected / excess.observed
    if expected <= links**3:
        return Estimate(0.0, 0.0, "no more triangles than equal independent links", bounds=(0, 1))
    return Search(predictor, np.array([links, duration, expected])).rough_sigma()


def _check_excess(excess: Excess, null_sigma: Estimate) -> None:
    if not excess.p_value <= LEVEL:
        raise HypertempoError(
            f"The record shows no clear coupling. It has {excess.ratio:.3g} times the triangles of independent links "
            f"that keep their activity in blocks of {excess.block:g}, with p = {excess.p_value:.2g}, and those alone "
            f"give sigma = {null_sigma:.2g}. ht.fit_contacts gives upper bounds. Slow groups need a longer block."
        )


def _uncertainty(
    model: Pithon, root: Root, statistics: list[Statistic], surrogates: list[Surrogate], span: float
) -> tuple[list[Estimate], FloatArray]:
    """The parameters with their errors and covariance, by the delta method."""
    scale = np.array([[model.alpha * (1 - model.alpha)], [model.tau], [1 - model.sigma]])
    sensitivity, search_noise = scale * root.sensitivity, scale * root.noise * scale.T
    turnover = span / statistics[1].estimate.value
    # The statistics rise and fall together, and sigma rests on their difference. So they are combined in each batch.
    influence = sensitivity @ np.array([statistic.influence for statistic in statistics])
    variance, spread = variance_of_sum(influence, turnover)
    if surrogates:  # a record that missed the large bursts looks steadier than the model's own records do
        observed = np.array([statistic.estimate.value for statistic in statistics])
        variance = np.maximum(variance, _variance_in_runs(surrogates, sensitivity, observed, turnover))
    variance += search_noise.diagonal()
    values = np.array([model.alpha, model.tau, model.sigma])
    found = replace(estimate(values, influence, variance, spread, None, (0, math.inf)), method="matched statistics")
    parameters = [replace(found.entry(i), bounds=bounds) for i, bounds in enumerate(RANGES)]
    for statistic in statistics:
        if statistic.estimate.error == math.inf:
            unbounded = [replace(each, error=math.inf, method=statistic.estimate.method) for each in parameters]
            return unbounded, np.full((3, 3), math.inf)
    return parameters, covariance_matrix(list(map(Statistic, parameters, influence)))


def _variance_in_runs(
    surrogates: list[Surrogate], sensitivity: FloatArray, observed: FloatArray, turnover: float
) -> FloatArray:
    """The variance of fits to the model's own runs. It is found in logarithms, which one huge burst cannot swamp."""
    within, between = [], []
    for surrogate in surrogates:
        ratios = np.maximum(surrogate.fitted / observed, 0.01)  # a run may have no triangle
        within.append(variance_of_sum(sensitivity @ (surrogate.influence / ratios[:, None]), turnover)[0])
        between.append((sensitivity @ (observed * np.log(ratios))) ** 2)
    # The batches of a run are the more precise guide, unless the runs differ by more than their batches explain.
    from_batches: FloatArray = np.mean(within, axis=0)
    from_runs: FloatArray = np.mean(between, axis=0)
    return np.where(from_runs > CHANCE_EXCESS * from_batches, from_runs, from_batches)


def _unfitted(record: Contacts, predictor: Predictor, model: Pithon) -> Iterator[Comparison]:
    for quantity, order in UNFITTED:
        predicted = measured = Estimate(math.nan, math.nan, "undefined: past a limit")
        with suppress(LimitError):  # the fit stands without this row
            if not record.network.count_simplices(order):
                continue
            measured = getattr(measure, quantity)(record, order=order)
            predicted = predictor.predict(model, quantity, order, UNFITTED_RTOL)
        yield Comparison(quantity, order, False, measured, predicted)


def _surrogates(record: Contacts, model: Pithon, seed: int) -> list[Surrogate]:
    surrogates = []
    with suppress(LimitError):  # the fit stands without them
        for i in range(SIMULATED_RUNS):
            run = simulate_like(model, record, child_seed(seed, i))
            links, triangles = Totals.of(run, order=1), Totals.of(run, order=2)
            statistics = links.activity(), links.duration(), triangles.activity()
            fitted = np.array([each.estimate.value for each in statistics])
            surrogates.append(Surrogate(_summarised(run), fitted, np.array([each.influence for each in statistics])))
    return surrogates


def _summarised(record: Contacts) -> FloatArray:
    return measure.summary(record, order=1).select(SIMULATED).to_numpy()[0]


def _simulated(record: Contacts, surrogates: list[Surrogate]) -> Iterator[Comparison]:
    """Statistics that depend on the length of the record. Their error is the spread between records like it."""
    if len(surrogates) < SIMULATED_RUNS:
        return
    runs = np.array([surrogate.simulated for surrogate in surrogates])
    for name, value, column in zip(SIMULATED, _summarised(record).tolist(), runs.T, strict=True):
        spread, dof = float(column.std(ddof=1)), SIMULATED_RUNS - 1
        predicted = Estimate(float(column.mean()), spread / math.sqrt(SIMULATED_RUNS), "simulation", dof=dof)
        yield Comparison(name, 1, False, Estimate(value, spread, "spread of simulations", dof=dof), predicted)
