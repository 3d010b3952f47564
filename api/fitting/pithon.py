"""Fitting PITHON to a record of contacts."""

import math
from collections.abc import Iterator
from contextlib import suppress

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
from hypertempo.fitting.pithon_result import Comparison, PithonFit, simulate_like
from hypertempo.fitting.pithon_search import FITTED, Predictor, Root, Search
from hypertempo.measure.batches import Statistic, covariance_matrix
from hypertempo.measure.selection import Record, lasting
from hypertempo.measure.totals import Totals

UNFITTED = (("duration", 2), ("activity", 3), ("duration", 3))
UNFITTED_RTOL = 0.03
SIMULATED = ("activity_sd", "burstiness")
SIMULATED_RUNS = 5


def fit_pithon(record: Record, *, rtol: float | None = None, seed: Seed = 0) -> PithonFit:
    """The PITHON model with a record's link activity, link duration and triangle activity.

    The model lives on the record's underlying network and is seen through the record's time steps, if it has
    any, with no small-alpha approximation.

    Parameters
    ----------
    record : Contacts or Groups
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
        If no parameters match, with the reason.

    Examples
    --------
    >>> model = ht.Pithon(nx.complete_graph(4), alpha=0.1, tau=60, sigma=0.5)
    >>> fit = ht.fit_pithon(sim.simulate(model, t_max=1e7, seed=0, resolution=20))
    >>> print(f"{fit.alpha:.2f} {fit.sigma:.1f}")
    0.10 0.5
    """
    rtol = None if rtol is None else positive_number("rtol", rtol)
    record, seed = lasting(record), fix_seed(seed)
    with progress("Fitting", 4) as bar:
        statistics = fitted_statistics(record)
        data = [statistic.estimate for statistic in statistics]
        _check_attainable(record, *data)
        bar.update()
        predictor = Predictor(record.network, record.resolution, child_seed(seed, 0))
        root = Search(predictor, np.array([estimate.value for estimate in data])).solve(rtol)
        model, rtol = predictor.model(root.point), rtol or predictor.default_rtol(root.point)
        bar.update()
        comparisons = [
            Comparison(*name, True, estimate, predictor.predict(model, *name, 1.5 * rtol))
            for name, estimate in zip(FITTED, data, strict=True)
        ]
        bar.update()
        comparisons += _unfitted(record, predictor, model)
        comparisons += _simulated(record, model, child_seed(seed, 1))
    (alpha, tau, sigma), covariance = _uncertainty(model, root, statistics)
    return PithonFit(model, alpha, tau, sigma, covariance, tuple(comparisons), record, seed)


def fitted_statistics(record: Contacts) -> list[Statistic]:
    """The record's statistics in the order of `FITTED`."""
    if not record.network.count_simplices(2):
        raise HypertempoError(
            "The underlying network has no triangle, and sigma is fitted to the activity of triangles. "
            "Use a longer record, or build ht.Pithon with a sigma of your choice."
        )
    links, triangles = Totals.of(record, order=1), Totals.of(record, order=2)
    if not links.ended.any():
        raise HypertempoError("No contact ends inside the observation, so there is no duration. Use a longer record.")
    if not triangles.interactions:
        raise HypertempoError(
            "No triangle is ever active, so the record sets only an upper bound on sigma. "
            "Use a longer record or a coarser resolution."
        )
    return [links.activity(), links.duration(), triangles.activity()]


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


def _uncertainty(model: Pithon, root: Root, statistics: list[Statistic]) -> tuple[list[Estimate], FloatArray]:
    """Carry the covariance of the record's statistics, and the noise of the search, to the parameters."""
    values = model.alpha, model.tau, model.sigma
    scale = np.array([[model.alpha * (1 - model.alpha)], [model.tau], [1 - model.sigma]])
    sensitivity, observed = scale * root.sensitivity, covariance_matrix(statistics)
    covariance = sensitivity @ observed @ sensitivity.T + scale * root.noise * scale.T
    shares = sensitivity**2 * observed.diagonal()  # Welch and Satterthwaite's degrees of freedom
    dof = shares.sum(axis=1) ** 2 / (shares**2 @ [1 / statistic.estimate.dof for statistic in statistics])
    errors = np.sqrt(covariance.diagonal())
    found = zip(values, errors.tolist(), dof.tolist(), strict=True)
    return [Estimate(value, error, "matched statistics", dof=freedom) for value, error, freedom in found], covariance


def _unfitted(record: Contacts, predictor: Predictor, model: Pithon) -> Iterator[Comparison]:
    for quantity, order in UNFITTED:
        predicted = measured = Estimate(math.nan, math.nan, "undefined: past a limit")
        with suppress(LimitError):  # the fit stands without this row
            if not record.network.count_simplices(order):
                continue
            measured = getattr(measure, quantity)(record, order=order)
            predicted = predictor.predict(model, quantity, order, UNFITTED_RTOL)
        yield Comparison(quantity, order, False, measured, predicted)


def _simulated(record: Contacts, model: Pithon, seed: int) -> Iterator[Comparison]:
    """Statistics that depend on the length of the record. Their error is the spread between records like it."""

    def measured(contacts: Contacts) -> FloatArray:
        return measure.summary(contacts, order=1).select(SIMULATED).to_numpy()[0]

    with suppress(LimitError):
        runs = np.array([measured(simulate_like(model, record, child_seed(seed, i))) for i in range(SIMULATED_RUNS)])
        for name, value, column in zip(SIMULATED, measured(record).tolist(), runs.T, strict=True):
            spread, dof = float(column.std(ddof=1)), SIMULATED_RUNS - 1
            predicted = Estimate(float(column.mean()), spread / math.sqrt(SIMULATED_RUNS), "simulation", dof=dof)
            yield Comparison(name, 1, False, Estimate(value, spread, "spread of simulations", dof=dof), predicted)
