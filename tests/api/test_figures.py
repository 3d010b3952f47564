import json

import networkx as nx
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import hypertempo as ht
from hypertempo import plot, sim
from hypertempo.figures.papers import FIGURES

USUAL = {"alpha": 0.3, "tau": 60, "sigma": 0.5}


@pytest.fixture
def ax():
    return Figure().subplots()


def drawn(ax, **which):
    return plot.numbers(ax).filter(**which)


def points_lie_on_lines(table, slack=0.0):
    """Whether each simulated point has a finite error, and is within 5 errors of its series' line."""
    for _, series in table.group_by("panel", "series"):
        line, points = series.filter(source="theory"), series.filter(source="simulation")
        expected = np.interp(points["x"], line["x"], line["y"])
        error = np.hypot(points["error"].to_numpy(), np.interp(points["x"], line["x"], line["error"]))
        close = abs(points["y"].to_numpy() - expected) <= 5 * error + slack * expected
        if not (len(points) and np.isfinite(error).all() and close.all()):
            return False
    return True


def test_a_point_with_no_finite_error_has_its_own_mark(ax):
    plot.compare([1, 2, 3], data=ht.Estimate([4, 5, 6], [0.1, np.inf, np.nan], "bursts"), label="y", ax=ax)
    (crosses,) = (line for line in ax.lines if line.get_marker() == "x")
    assert crosses.get_xydata().tolist() == [[2, 5], [3, 6]]
    np.testing.assert_array_equal(ax.containers[0].lines[0].get_ydata().astype(float), [4, np.nan, np.nan])
    assert {text.get_text() for text in plot.legend(ax).get_legend().texts} == {"y", "error unknown"}
    assert plot.numbers(ax)["y"].to_list() == [4, 5, 6]


def test_sweep_draws_the_exact_curve_and_simulated_points(ax):
    model = ht.Pithon(nx.complete_graph(3), alpha=0.3, tau=60)
    assert plot.sigma_sweep(model, "duration", sigma=[0, 0.4, 0.8], t_max=1e6, ax=ax) is ax
    line = drawn(ax, series="order 2", source="theory")
    np.testing.assert_allclose(line["y"], 20 / (1 - line["x"]))
    assert points_lie_on_lines(plot.numbers(ax))
    assert [text.get_text() for text in ax.get_legend().texts] == ["order 1", "order 2"]
    assert len({line.get_linestyle() for line in ax.lines if line.get_label().startswith("order")}) == 2


def test_hoad_plots(ax):
    model = ht.Hoad({2: ht.laws.Exponential(0.01)}, n=20_000)
    assert points_lie_on_lines(plot.numbers(plot.giant_component(model, [25, 40], runs=8, ax=ax)), slack=0.01)
    degrees = plot.degree_distribution(sim.simulate(model, 300, seed=0), model, ax=Figure().subplots())
    assert points_lie_on_lines(plot.numbers(degrees), slack=0.1)  # a bin's mean is not the value at its centre


def test_timeline_shows_the_intervals_and_keeps_labels_as_text(ax):
    labels = [r"$\oops$", "b", "c"]
    run = sim.simulate(ht.Pithon(nx.complete_graph(labels), **USUAL), 2000, seed=0)
    plot.timeline(run, labels, ax=ax).figure.draw_without_rendering()
    assert drawn(ax, series="b, c")["x"].to_list() == run.start[run.link == 2].tolist()


def test_fit_and_surface_show_the_fit(ax):
    fit = ht.fit_pithon(sim.simulate(ht.Pithon(nx.complete_graph(4), **USUAL), 1e6, seed=0))
    assert drawn(plot.fit(fit, ax=ax), source="data")["y"][0] == fit.comparisons[0].data.value
    surface = plot.error_surface(fit.surfaces(points=3), ax=Figure().subplots())
    assert drawn(surface, series="best fit")["x"][0] == pytest.approx(0.5, abs=0.05)


def test_bad_input(ax, cli, tmp_path):
    with pytest.raises(ht.HypertempoError, match="one value for each x"):
        plot.compare([1, 2], theory=[1], ax=ax)
    done = cli("reproduce", "pithon-9", "-o", tmp_path / "figures")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "pithon-8" in done.stderr


def test_missing_data_costs_only_its_own_figure(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HYPERTEMPO_DATA", str(tmp_path))
    done = cli("reproduce", "hoad-3", "pithon-1", "-o", tmp_path, "--json")
    assert done.returncode == 2
    assert "coauth-MAG-Geology" in json.loads(done.stdout)["missing"]["hoad-3"]
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"pithon-1.{x}" for x in ("csv", "pdf", "png", "txt")]


@pytest.mark.slow
def test_every_figure_is_drawn_with_its_numbers(data, tmp_path):
    assert list(ht.reproduce(tmp_path).drawn) == list(FIGURES)
    tables = {name: pl.read_csv(tmp_path / f"{name}.csv", infer_schema_length=None) for name in FIGURES}
    assert all(len(table) > 30 for table in tables.values())
    assert tables["pithon-2"]["series"].n_unique() == 4
    assert points_lie_on_lines(tables["pithon-2"])
    assert points_lie_on_lines(tables["pithon-3"])
    for _, series in tables["pithon-2"].group_by("panel", "series"):
        too_high = pl.when(source="theory").then(1.05 * pl.col("y")).otherwise("y")
        assert not points_lie_on_lines(series.with_columns(y=too_high))
    mu = tables["pithon-4"].filter(panel="(a) order 1", x=1.0)["y"]
    assert mu.is_sorted(descending=True)


def test_a_static_model_is_drawn_against_its_branching_ratio(ax):
    model = ht.HiddenVariables.uniform(1, ht.symbols.a / 4999, 5000)
    points = drawn(plot.giant_component(model, sweep={"a": [0.5, 2]}, runs=4, ax=ax), source="simulation")
    assert points["x"].to_list() == pytest.approx([0.5, 2])
    assert points["y"].to_list() == pytest.approx([0, 0.7968], abs=0.02)  # S = 1 - exp(-2 S)
    assert drawn(ax, source="theory")["y"][-1] == pytest.approx(0.7968, abs=1e-4)
    assert len(plot.numbers(plot.giant_component(model.at(a=2), runs=2, ax=Figure().subplots()))) == 1
    for wrong, times, cause in ((model, [1, 2], "sweep="), (ht.Hoad({1: 1}), None, "times t"), (3, [1], "ht.Hoad")):
        with pytest.raises(ht.HypertempoError, match=cause):
            plot.giant_component(wrong, times, ax=ax)
