import json
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import sympy as sp

import hypertempo as ht
from hypertempo import measure, numerics, readwrite, sim, theory
from hypertempo.core.network import Network
from hypertempo.fitting import pithon, pithon_search

SMALL = ht.Pithon(nx.lollipop_graph(3, 2), alpha=0.05, tau=30, sigma=0.6)
LARGE = ht.Pithon(nx.watts_strogatz_graph(30, 6, 0.2, seed=0), alpha=0.004, tau=25, sigma=0.7)


@pytest.fixture(scope="module")
def fit():
    return ht.fit_pithon(sim.simulate(SMALL, 2e6, seed=0, resolution=20))


def record_of(rows, end=1000, resolution=None):
    u, v, start, stop = np.array(rows).T
    network, link = Network.from_pairs(range(10), u, v)
    return ht.Contacts.from_intervals(network, link, start, stop, (0, end), resolution)


def recovered(fit, model, level):
    return [
        low <= getattr(model, name) <= high for name, x in fit.parameters.items() for low, high in [x.interval(level)]
    ]


@pytest.mark.parametrize(
    ("model", "t_max", "resolution"),
    [
        (SMALL, 2e6, None),
        (SMALL.at(sigma=0.995, tau=1), 2e6, None),
        (SMALL.at(alpha=0.7, sigma=0.2), 2e7, 20),
        (LARGE, 4e6, 20),
        (LARGE.at(sigma=0.15), 2e7, None),
    ],
)
def test_known_parameters_are_recovered(model, t_max, resolution):
    fit = ht.fit_pithon(sim.simulate(model, t_max, seed=0, resolution=resolution), rtol=0.006)
    assert all(recovered(fit, model, 0.99))
    assert all(x.error < 0.1 * x.value for x in fit.parameters.values())
    assert all(abs(row.residual) < 0.04 for row in fit.comparisons if row.fitted)


@pytest.mark.slow
def test_errors_hold_the_sampling_noise_of_the_record():
    fits = [ht.fit_pithon(sim.simulate(SMALL, 1e6, seed=seed, resolution=20)) for seed in range(60)]
    scores = np.array([[(x.value - getattr(SMALL, name)) / x.error for name, x in f.parameters.items()] for f in fits])
    assert (abs(scores.mean(axis=0)) < 3 / np.sqrt(60)).all()
    assert (abs(scores.std(axis=0) - 1) < 3 / np.sqrt(2 * 60)).all()


@pytest.mark.slow
@pytest.mark.parametrize("t_max", [1e4, 5e4])
def test_intervals_cover_on_a_dense_network_near_sigma_1(monkeypatch, t_max):
    graph, symbols = nx.complete_graph(48), (ht.symbols.alpha, ht.symbols.tau, ht.symbols.sigma)
    formulas = {
        (name, order): sp.lambdify(symbols, getattr(theory, name)(ht.Pithon(graph), order=order))
        for name, order in pithon_search.FITTED
    }

    def predict(self, model, quantity, order, rtol):
        """Closed forms in place of the walks, which would take seconds for each fit."""
        return ht.Estimate(formulas[quantity, order](model.alpha, model.tau, model.sigma), 1e-12, "closed form")

    monkeypatch.setattr(pithon_search.Predictor, "predict", predict)
    monkeypatch.setattr(pithon, "UNFITTED", ())
    monkeypatch.setattr(pithon, "LEVEL", 1)  # a run that misses the large bursts must count too, and not be refused
    model = ht.Pithon(graph, alpha=0.002, tau=1, sigma=0.97)
    fits = [ht.fit_pithon(sim.simulate(model, t_max, seed=seed)) for seed in range(60)]
    assert (np.mean([recovered(fit, model, 0.95) for fit in fits], axis=0) >= 0.9).all()
    ends = np.array([[fit.alpha.interval(), fit.sigma.interval()] for fit in fits])
    assert ends.min() >= 0 and ends.max() <= 1
    if t_max == 5e4:
        assert np.median([fit.sigma.error for fit in fits]) < 1.5 * np.std([fit.sigma.value for fit in fits])


def test_a_record_of_few_bursts_bounds_no_parameter(monkeypatch):
    monkeypatch.setattr(pithon, "LEVEL", 1)  # so few bursts may not even reject the null
    fit = ht.fit_pithon(sim.simulate(SMALL.at(sigma=0.9), 2e4, seed=0))
    assert [x.interval() for x in fit.parameters.values()] == [(0, 1), (0, np.inf), (0, 1)]
    assert "The parameters are unbounded: the record holds fewer than" in repr(fit)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["parameters"]["tau"]["interval_95"] == [0, None]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("workplace", (1.389e-4, 21.5, 0.711)), ("malawi", (3.33e-3, 36.2, 0.586)), ("baboons", (3.31e-3, 18.7, 0.494))],
)
def test_the_papers_three_data_sets(data, name, wanted):
    fit = ht.fit_pithon(readwrite.read(next(data.glob(f"{name}*/*"))))
    assert [x.value for x in fit.parameters.values()] == pytest.approx(wanted, rel=0.01)
    assert next(row for row in fit.comparisons if row.quantity == "burstiness").z < -5  # where the model fails


@pytest.mark.slow
def test_a_dense_data_set_fits_near_sigma_1(data):
    fit = ht.fit_pithon(readwrite.read(data / "hypertext-2009/ht2009_contact_list.dat.gz"), rtol=0.01)
    assert 0.97 < fit.sigma.value < 0.98
    run = sim.statistics(fit.model, 2e7, orders=[1, 2], seed=0, resolution=20)
    for row in fit.comparisons[:3]:
        simulated = getattr(run, row.quantity)(order=row.order)
        assert abs(simulated.value - row.data.value) < 4 * np.hypot(simulated.error, row.model.error)


def test_the_fitted_model_has_the_records_statistics(fit):
    for quantity, order in pithon_search.FITTED:
        predicted = getattr(numerics, quantity)(fit.model, order=order, resolution=20)
        assert predicted.value == pytest.approx(getattr(measure, quantity)(fit.record, order=order).value, rel=1e-5)


def test_the_sigma_of_the_null_is_that_of_a_fit_to_it():
    """Links that rest at night look coupled to the paper's model."""
    night = ht.Rhythm([0, 30_000, 90_000], [3, 0])
    record = sim.simulate(SMALL.at(rhythm=night), 3e6, seed=0)
    fit, null = ht.fit_pithon(record), measure.shuffled(record, method="blocks", seed=0)
    observed = np.array([statistic.estimate.value for statistic in pithon_search.fitted_statistics(null)])
    root, _ = pithon_search.Search(pithon_search.Predictor(null.network, None, 0), observed).solve(None, 0)
    assert fit.null_sigma.value == pytest.approx(-np.expm1(-root.point[2]), rel=0.04)
    assert 0.2 < fit.null_sigma.value < fit.sigma.value and "of the null" in repr(fit)
    with pytest.raises(ht.HypertempoError, match=r"no clear coupling.*give sigma = 0\.\d"):
        ht.fit_pithon(sim.simulate(SMALL.at(sigma=0, rhythm=night), 3e6, seed=0))


def test_display(fit):
    document = json.loads(json.dumps(fit.to_dict(), allow_nan=False))
    assert document["parameters"]["sigma"]["value"] == fit.model.sigma
    assert [row["fitted"] for row in document["statistics"]] == [True] * 3 + [False] * 3
    assert fit.sigma.rounded() in repr(fit) and fit.sigma.rounded() in fit._repr_html_()
    assert ht.fit_pithon(fit.record).to_dict() == fit.to_dict()


def test_a_surrogate_keeps_the_clock_and_the_network(fit):
    origin, record = 1.6e9 + 7, fit.record
    late = replace(record, start=record.start + origin, end=record.end + origin, window=(origin, origin + record.span))
    run = replace(fit, record=late).surrogate(seed=1)
    assert (run.network, run.window, run.resolution) == (late.network, late.window, 20)
    assert not ((run.start - origin) % 20).any() and run.end.max() <= late.window[1]
    assert len(run) == pytest.approx(len(record), rel=0.1)
    assert run.origin.model == fit.model


def test_the_zero_curves_cross_at_the_fit_in_continuous_time():
    fit = ht.fit_pithon(sim.simulate(SMALL, 2e6, seed=0))
    surfaces = fit.surfaces(points=8)
    assert surfaces.crossing == pytest.approx((fit.model.sigma, fit.model.tau), rel=0.005)
    assert surfaces.sigma_of_tau == pytest.approx(fit.model.sigma, rel=0.005)  # activity is free of tau
    assert (np.diff(surfaces.tau_of_sigma) < 0).all()
    assert len(surfaces.to_frame()) == 64 and "Both vanish at" in repr(surfaces)
    assert "nowhere" in repr(ht.error_surfaces(fit.record, sigma=[0.1], tau=[1, 2]))


def test_the_papers_alpha(fit):
    activity = measure.activity(fit.record, order=1).value
    assert ht.estimate_alpha(fit.record, [20, 60]).value == pytest.approx([activity / 2, activity * 3 / 4])
    assert ht.estimate_alpha(fit.record, fit.model.tau).value < fit.model.alpha
    with pytest.raises(ht.HypertempoError, match="tau must be"):
        ht.estimate_alpha(fit.record, [20, -1])


TOGETHER = [(u, v, 100, 140) for u, v in [(0, 1), (0, 2), (1, 2)]]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (record_of([(0, 1, 0, 5), (1, 2, 3, 9)]), "has no triangle"),
        (record_of([(0, 1, 0, 5), (1, 2, 3, 9), (0, 2, 20, 30)]), "No triangle is ever active"),
        (record_of([(u, v, 5, 1000) for u, v, *_ in TOGETHER]), "No contact ends"),
        (record_of(TOGETHER), "No sigma below 1"),
        (record_of([(0, 1, 0, 501), (1, 2, 500, 999), (0, 2, 200, 700)]), "No sigma above 0"),
        (record_of([*TOGETHER, (0, 1, 20, 60)], resolution=40), "No tau above 0"),
        (record_of([(u, v, 5, 5) for u, v, *_ in TOGETHER]), "instants"),
        (SMALL, "Expected a record"),
    ],
)
def test_no_fit_is_explained(record, message):
    with pytest.raises(ht.HypertempoError, match=message):
        ht.fit_pithon(record)


def test_a_root_past_the_largest_sigma_is_explained():
    meetings = [(u, v, start + t, end + t) for u, v, start, end in TOGETHER for t in range(0, 20_000, 1000)]
    with pytest.raises(ht.HypertempoError, match=r"Even at sigma = 0\.9999"):
        ht.fit_pithon(record_of([*meetings, (0, 1, 500, 500.0001)], 20_000))


def test_commands(cli, fit, tmp_path):
    source, output = tmp_path / "contacts.csv", tmp_path / "like.parquet"
    fit = ht.fit_pithon(fit.record.between(end=3e5))
    readwrite.write(fit.record, source)
    printed = json.loads(cli("fit", source, "--json", "--surfaces").stdout)
    assert printed["parameters"] == fit.to_dict()["parameters"]
    assert len(printed["surfaces"]["sigma_of_tau"]) == 9
    assert "Wrote" in cli("surrogate", source, "-o", output, "--model", "pithon", "--report", 0, "--seed", 3).stdout
    assert readwrite.read(output).origin.model.parameters.keys() == {"alpha", "tau", "sigma"}
    before, refused = source.read_bytes(), cli("surrogate", source, "-o", source)
    assert (refused.returncode, source.read_bytes()) == (2, before)
