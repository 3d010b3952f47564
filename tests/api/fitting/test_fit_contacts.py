import json
import math
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hypertempo as ht
from hypertempo import measure, readwrite, sim
from hypertempo.core.network import Network
from hypertempo.core.presence import Presence
from hypertempo.fitting.schedule import Schedule, time_in_blocks
from hypertempo.fitting.wedges import Wedges

DAY = ht.Rhythm([0, 28_800, 72_000, 86_400], [0, 2, 0])
UNEQUAL = np.random.default_rng(0).lognormal(0, 0.7, 90)
RING = nx.watts_strogatz_graph(30, 6, 0.2, seed=0)
TRUTHS = {
    "both": (ht.Pithon(RING, alpha=0.005 * UNEQUAL, tau=30, sigma=0.3, closure=0.02, rhythm=DAY), 4e5, 20),
    "copying": (ht.Pithon(nx.complete_graph(8), alpha=0.02, tau=40, sigma=0.6), 4e5, None),
    "closure": (ht.Pithon(nx.complete_graph(10), alpha=0.03, tau=30, sigma=0, closure=0.02), 2e5, 20),
    "independent links": (
        ht.Pithon(nx.complete_graph(12), alpha=0.01 * UNEQUAL[:66], tau=30, sigma=0, rhythm=DAY),
        3e5,
        20,
    ),
}
CONTACT_SETS = ["workplace", "malawi", "baboons", "hypertext", "high-school-2011", "high-school-2013"]


def simulated(name, seed=0):
    model, t_max, resolution = TRUTHS[name]
    return sim.simulate(model, t_max, seed=seed, resolution=resolution)


def record_of(rows, end=1000, resolution=None):
    u, v, start, stop = np.array(rows).T
    network, link = Network.from_pairs(range(10), u.astype(int), v.astype(int))
    return ht.Contacts.from_intervals(network, link, start, stop, (0, end), resolution)


def covers(fit, model, level=0.95):
    intervals = {name: getattr(fit, name).interval(level) for name in ("tau", "sigma", "closure")}
    return [low <= getattr(model, name) <= high for name, (low, high) in intervals.items()]


def visitors(stretch=1):
    """Named visitors, on a late clock, with a gap."""
    stays = {node: stretch * np.array([(2500 * node, 2500 * node + 40_000)]) for node in range(12)}
    model = ht.Pithon(nx.complete_graph(12), alpha=0.03, tau=30, sigma=0.3, closure=0.02, presence=stays)
    run = sim.simulate(model, stretch * 68_000, seed=0, resolution=20)
    late = replace(run, start=run.start + 1.6e9, end=run.end + 1.6e9, window=(1.6e9, 1.6e9 + run.span))
    named = late.relabelled({node: f"guest {node}" for node in stays})
    return named.without([(1.6e9 + stretch * 30_000, 1.6e9 + stretch * 35_000)])


@pytest.fixture(scope="module")
def fit():
    return ht.fit_contacts(visitors())


@pytest.mark.parametrize("seed", range(3))
def test_counts_agree_with_snapshots(seed):
    graph = nx.gnm_random_graph(7, 15, seed=seed)
    run = sim.simulate(ht.Pithon(graph, alpha=0.25, tau=2, sigma=0.3), 150, seed=seed, resolution=1)
    counts = Wedges(run.network).count(run, Presence({}, run.network))
    totals, closed = np.zeros(2), dict.fromkeys(run.network.links, 0)
    for time in range(150):
        now = nx.Graph(run.network.links[link] for link in run.link[(run.start <= time) & (time < run.end)])
        totals += sum(math.comb(degree, 2) for _, degree in now.degree), sum(nx.triangles(now).values()) / 3
        for link in now.edges:
            closed[tuple(sorted(link))] += len(nx.common_neighbors(now, *link))
    assert counts.totals.sum(axis=1).tolist() == [(run.end - run.start).sum(), len(run), *totals]
    assert counts.closed_time.tolist() == list(closed.values())
    edges = np.array([0, 10.5, 11, 90, 150])
    overlaps = np.minimum(run.end[:, None], edges[1:]) - np.maximum(run.start[:, None], edges[:-1])
    assert time_in_blocks(run, edges) == pytest.approx(np.maximum(overlaps, 0).sum(axis=0))


def test_open_time_is_split_by_the_presence_of_the_missing_link():
    record = record_of([(0, 1, 0, 10), (0, 2, 2, 10), (1, 2, 7, 20), (0, 1, 50, 60), (0, 2, 56, 70)])
    counts = Wedges(record.network).count(record, Presence({(1, 2): [(0, 30)]}, record.network))
    assert counts.open_time[:, 2].tolist() == [5, 4]


def test_absences_are_found_and_not_invented():
    model = ht.Pithon(nx.complete_graph(8), alpha=0.05, tau=10, sigma=0.3)
    assert not Schedule(sim.simulate(model, 1e5, seed=0), 1000).presence
    stays = {0: [(20_000, 50_000)], (3, 4): [(0, 10_000), (60_000, 1e5)]}
    found = Schedule(sim.simulate(model.at(presence=stays), 1e5, seed=0), 1000).presence.stays
    assert found[0] == ((20_000, 50_000),)
    assert found[3, 4] == ((-math.inf, 10_000), (60_000, math.inf))


@pytest.mark.parametrize("name", TRUTHS)
def test_each_mechanism_is_recovered(name):
    model, fit = TRUTHS[name][0], ht.fit_contacts(simulated(name))
    assert fit.mechanism == name and all(covers(fit, model, 0.99))
    for found, true, scale in ((fit.sigma, model.sigma, 1), (fit.closure, model.closure, 1 / model.tau)):
        assert (found.value == 0) == (true == 0)
        assert 0 < found.error < (0.1 * true or 0.05 * scale)
    assert (fit.model.rhythm is None) == (model.rhythm is None) and fit.model.presence is None
    rows = {row.mechanism: row for row in fit.mechanisms.rows}
    assert list(rows) == ["independent links", "copying", "closure", "both"]
    assert rows[name].wedges == pytest.approx(1, abs=0.05)
    assert name == "independent links" or rows["independent links"].triangles < 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["both", "independent links"])
def test_intervals_cover(name):
    fits = [ht.fit_contacts(simulated(name, seed), seed=seed) for seed in range(30)]
    assert (np.sum([covers(fit, TRUTHS[name][0]) for fit in fits], axis=0) >= 26).all()
    assert sum(fit.mechanism == name for fit in fits) >= 28
    if name == "both":
        for estimates, true in (([fit.sigma for fit in fits], 0.3), ([fit.closure for fit in fits], 0.02)):
            assert np.mean([x.value for x in estimates]) == pytest.approx(true, rel=0.04)
            assert np.median([x.error for x in estimates]) < 2 * np.std([x.value for x in estimates])


def test_timetables_are_no_coupling():
    """Three classes, each ten times as active during its own breaks, whose edges fall inside blocks."""
    parts = []
    for group in range(3):
        breaks = ht.Rhythm(np.array([0, 1730, 7310]) + 2111 * group, [10, 1])
        model = ht.Pithon(
            nx.complete_graph(range(6 * group, 6 * group + 6)), alpha=0.01, tau=30, sigma=0, rhythm=breaks
        )
        run = sim.simulate(model, 2e5, seed=group)
        parts.append((*(run.network.ends[run.link] + 6 * group).T, run.start, run.end))
    u, v, start, end = map(np.concatenate, zip(*parts, strict=True))
    record = ht.Contacts.from_intervals(*Network.from_pairs(range(18), u, v), start, end, (0, 2e5)).windowed(20)
    fit = ht.fit_contacts(record)
    assert (fit.mechanism, fit.sigma.value, fit.closure.value) == ("independent links", 0, 0)
    with pytest.raises(ht.HypertempoError, match="no clear coupling"):
        ht.fit_pithon(record)


def test_presence_and_gaps_do_not_pass_for_coupling():
    fit = ht.fit_contacts(visitors(stretch=4))
    assert fit.sigma.value == pytest.approx(0.3, abs=3 * fit.sigma.error) and fit.sigma.error < 0.04
    assert fit.closure.value == pytest.approx(0.02, abs=3 * fit.closure.error) and fit.closure.error < 0.004
    ((start, end),) = fit.model.presence.stays["guest 5"]
    assert (start, end) == pytest.approx((50_000, 210_000), abs=3000)


def test_surrogates_keep_the_clock_at_any_length(fit):
    data, run = fit.record, fit.surrogate(seed=1)
    assert (run.network, run.window, run.resolution, run.gaps) == (data.network, data.window, 20, data.gaps)
    assert run == fit.surrogate(seed=1) != fit.surrogate(seed=2)
    long = fit.surrogate(seed=1, t_max=4 * data.span)
    assert long.span == 4 * data.span and len(long.gaps) == 4
    assert len(long.between(data.window[1])) == pytest.approx(3 * len(data), rel=0.1)
    assert fit.surrogate(seed=1, t_max=1000).span == 1000
    relabelled = fit.surrogate(seed=1, relabel=True)
    assert (list(relabelled.nodes), relabelled.origin, len(relabelled)) == (list(range(12)), None, len(run))


def test_the_report_holds_what_the_measures_give(fit):
    data, report = fit.record, fit.report(surrogates=5)
    triangles = measure.activity(data, order=2).value * data.network.count_simplices(2) * data.observed_time / 20
    assert report.data["triangles"] == pytest.approx(triangles)
    assert report.data["contacts"] == (data.end - data.start).sum() / 20
    fitted = "contacts", "mean duration", "wedges", "triangles", "distinct triangles", "outbreak size"
    assert [report.ratios[name] for name in fitted] == pytest.approx([1] * 6, abs=0.15)
    assert len(report.to_frame()) == len(report.data) and "distinct triangles" in ht.latex(report)


def test_a_saved_fit_gives_the_same_surrogates(fit, tmp_path):
    fit.save(tmp_path / "guests.fit")
    loaded = ht.load_fit(tmp_path / "guests.fit")
    assert loaded.surrogate(seed=3) == fit.surrogate(seed=3)
    assert json.dumps(loaded.to_dict() | {"notes": []}) == json.dumps(fit.to_dict() | {"notes": []})
    assert repr(loaded.report(fit.record, surrogates=1)) == repr(fit.report(surrogates=1))
    with pytest.raises(ht.HypertempoError, match="holds no contacts"):
        loaded.report()
    text = (tmp_path / "guests.fit").read_text()
    for damaged, message in ((text[:500], "damaged"), (text.replace(": 1,", ": 9,", 1), "Upgrade"), ("{}", "not a")):
        (tmp_path / "bad.fit").write_text(damaged)
        with pytest.raises(ht.HypertempoError, match=message):
            ht.load_fit(tmp_path / "bad.fit")


def test_a_saved_fit_may_be_reformatted_but_not_damaged(fit, tmp_path):
    path = tmp_path / "visitors.fit"
    fit.save(path)
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document, indent=2, sort_keys=True))
    assert ht.load_fit(path).surrogate(seed=0) == fit.surrogate(seed=0)
    for damage in ("NaN", "null", '"NA"'):
        path.write_text(json.dumps(document).replace("1600000000.0", damage))
        with pytest.raises(ht.HypertempoError, match=r"visitors\.fit"):
            ht.load_fit(path)
    names = document["network"]["tuple"][0] = {"tuple": list(fit.record.nodes)}
    for edited in (names["tuple"][:-1], names["tuple"][::-1]):
        names["tuple"] = edited
        path.write_text(json.dumps(document))
        with pytest.raises(ht.HypertempoError, match=r"visitors\.fit is damaged"):
            ht.load_fit(path)


def test_a_fit_saved_in_version_1_opens(request):
    fit = ht.load_fit(request.path.with_name("version1.fit"))
    assert (fit.mechanism, list(fit.record.nodes), fit.record.resolution) == ("both", ["a", "b", "c", "d"], 10)
    assert fit.model.presence and fit.model.rhythm and fit.record.gaps and len(fit.surrogate(seed=0)) > 500


PATH = sim.simulate(ht.Pithon(nx.path_graph(6), alpha=0.05, tau=1, sigma=0.5), 2e4, seed=0)
PAIRS = [(0, 1), (1, 2), (0, 2)]


@pytest.mark.parametrize(
    ("record", "determined", "reason"),
    [
        (PATH, 4, "no triangle"),
        (record_of([(u, u + 1, t, t + 3 + u) for u in (0, 2) for t in range(0, 1000, 25)]), 3, "are adjacent"),
        (record_of([(u, v, 10 * v, 35 + u) for u, v in PAIRS]), 3, "fewer than 30"),
        (record_of([(u, v, 0, 20) for u, v in PAIRS], 20, 20), 2, "no contact ends"),
        (record_of([(u, v, t, t) for u, v in PAIRS for t in range(u, 900, 7)]), 1, "instants"),
    ],
)
def test_a_thin_record_gets_what_it_determines_and_a_reason(record, determined, reason, tmp_path):
    fit = ht.fit_contacts(record)
    assert [math.isfinite(x.value) for x in fit.parameters.values()] == [True] * determined + [False] * (5 - determined)
    assert reason in fit.closure.method and reason in repr(fit) and json.dumps(fit.to_dict(), allow_nan=False)
    fit.save(tmp_path / "thin.fit")
    assert ht.load_fit(tmp_path / "thin.fit").mechanism == fit.mechanism
    if determined < 3:
        with pytest.raises(ht.HypertempoError, match=reason):
            fit.surrogate()
    elif record is PATH:
        assert fit.mechanism == "copying" and fit.sigma.value == pytest.approx(0.5, abs=0.04)


def test_groups_that_form_at_once_end_on_a_stated_boundary():
    rng = np.random.default_rng(0)
    meetings = [(rng.choice(10, 4, replace=False), 100 * t + rng.integers(50)) for t in range(150)]
    rows = [(u, v, t, t + 20) for members, t in meetings for u, v in combinations(members, 2)]
    fit = ht.fit_contacts(record_of(rows, 15_000))
    chosen = next(row for row in fit.mechanisms.rows if row.mechanism == fit.mechanism)
    assert fit.mechanism != "independent links"
    assert (abs(chosen.wedges - 1) < 0.25 and abs(chosen.triangles - 1) < 0.25) or "boundary" in repr(fit)


@pytest.mark.slow
def test_contacts_match_where_cliques_are_close_to_sustaining_themselves(data):
    record = readwrite.read(data / "email-Enron", resolution=86_400_000)
    fit = ht.fit_contacts(record)
    contacts = np.median([len(fit.surrogate(seed=seed)) for seed in range(9)])
    assert contacts == pytest.approx(len(fit.record), rel=0.1)
    assert any("triangles" in note for note in fit.notes)


def test_the_network_can_be_given():
    record = sim.simulate(ht.Pithon(nx.lollipop_graph(3, 2), alpha=0.05, tau=30, sigma=0.6), 5e5, seed=0)
    wider = ht.fit_pithon(record, network=nx.lollipop_graph(3, 3))
    assert wider.record.network.n_links == 6 and wider.record.network.count_simplices(2) == 1
    assert wider.alpha.value == pytest.approx(measure.activity(record, order=1).value * 5 / 6, rel=1e-3)
    with pytest.raises(ht.HypertempoError, match="between 0 and 2, which the network does not link"):
        ht.fit_contacts(record, network=nx.path_graph(5))


def test_commands(cli, fit, tmp_path):
    source, saved, output = tmp_path / "guests.csv", tmp_path / "guests.fit", tmp_path / "like.csv"
    readwrite.write(fit.record, source)
    part = "--start", 1.6e9 + 20_000, "--end", 1.6e9 + 40_000
    printed = json.loads(cli("fit", source, *part, "--save", saved, "--json", "--rtol", 0.03).stdout)
    assert printed["contacts"]["window"] == printed["window"] == [1.6e9 + 20_000, 1.6e9 + 40_000]
    assert printed["parameters"]["sigma"]["value"] > printed["null_sigma"]["value"]

    assert "real names" in cli("surrogate", saved, "-o", output, "--time", 5000).stdout
    assert readwrite.read(output) == ht.load_fit(saved).surrogate(seed=0, t_max=5000)
    assert pd.read_csv(output)["i"].str.startswith("guest").all()
    done = cli("surrogate", source, *part, "-o", output, "--relabel", "--report", 2)
    assert "beside 2 surrogates" in done.stdout and "guest" not in output.read_text()
    assert cli("surrogate", saved, "-o", output, *part).returncode == 2
    assert cli("fit", source, "--save", source).returncode == 2 and readwrite.read(source) == fit.record


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTACT_SETS)
def test_surrogates_of_real_contacts(data, name):
    fit = ht.fit_contacts(readwrite.dataset(name, quiet=True))
    report = fit.report()
    ratios = report.ratios
    assert [ratios["contacts"], ratios["mean duration"]] == pytest.approx([1, 1], abs=0.03)
    assert report.surrogates["contacts"] == pytest.approx(report.data["contacts"], rel=0.1)
    assert ratios["wedges"] == pytest.approx(1, abs=0.25) or "wedges, on the boundary sigma = 0" in repr(fit)
    assert ratios["triangles"] == pytest.approx(1, abs=0.25)
    assert ratios["distinct triangles"] == pytest.approx(1, abs=0.4)
    assert report.data["order 3"] < 50 or 1 / 3 < ratios["order 3"] < 3
    outbreak = np.median(report.surrogates["outbreak size"])
    assert outbreak == pytest.approx(report.data["outbreak size"], rel=0.25, abs=0.03)
