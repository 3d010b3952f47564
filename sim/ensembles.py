"""Replicates and parameter sweeps of any model."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hypertempo.core.arrays import FloatArray
from hypertempo.core.checks import is_finite, whole_number
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate
from hypertempo.core.limits import check_memory
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.core.tables import Table
from hypertempo.sim import simulation
from hypertempo.sim.scheduling import run_jobs

if TYPE_CHECKING:
    import polars as pl

BYTES_PER_RESULT = 400


def ensemble(
    model: Any,
    statistic: Callable[[Any], Any],
    *,
    runs: int,
    t_max: float | Callable[[Any], float] | None = None,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    seed: Seed = None,
    simulate: Callable[..., Any] = simulation.simulate,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Ensemble:
    """Simulate a model many times, and keep one statistic of each run.

    A record is dropped as soon as it is measured. The seed of a run depends only on `seed` and its
    position, so the result is the same on one core, many, or a cluster.

    Parameters
    ----------
    model : model, or list of models
        A list is swept like a parameter named "model". With your own `simulate`, a model is any object that it takes.
    statistic : function
        From a record to a number, an Estimate, an array of a fixed shape, or a dict of those.
    runs : int
        The number of runs at each point of the sweep.
    t_max : float or function, optional
        The length of a run, or a function of the model that gives it.
    sweep : mapping, optional
        From names that ``model.at`` takes to their values. Every combination is run.
    seed : int, optional
        Without one, the result's `seed` tells which was drawn.
    simulate : function
        Called as ``simulate(model, t_max, seed=...)``. `sim.stream` and `sim.statistics` store no record;
        `functools.partial` adds options. A process of your own draws all its randomness from that integer seed.
    workers : int, optional
        The most local processes at work. By default, one for each core.
    executor : concurrent.futures.Executor, optional
        Where to run instead, such as ``client.get_executor()`` of a Dask cluster.

    Returns
    -------
    Ensemble
        With the `values` of every run, and their `mean`.

    Examples
    --------
    >>> model = ht.Hoad({2: ht.symbols.a}, n=100, clock="discrete")
    >>> sim.ensemble(model, len, runs=3, t_max=5, sweep={"a": [0, 1]}, seed=0).values()
    array([[  0.,   0.,   0.],
           [500., 500., 500.]])
    """
    runs, seed = whole_number("runs", runs), fix_seed(seed)
    if not callable(statistic):
        raise HypertempoError(f"statistic must be a function of a record, such as len, not {statistic!r:.60}.")
    axes = _checked_sweep(sweep)
    several = isinstance(model, list | tuple) and not hasattr(model, "_fields")  # a named tuple holds parameters
    bases = list(model) if several else [model]
    if not bases:
        raise HypertempoError("The list of models is empty. Give at least one.")
    count = len(bases) * math.prod(map(len, axes.values())) * runs
    check_memory(BYTES_PER_RESULT * count, f"The results of {count:,} runs", "Use fewer and longer runs.")
    points = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]
    models = [_model_at(base, point) for base in bases for point in points]
    lengths = [t_max(each) if callable(t_max) else t_max for each in models]
    if several:
        axes = {"model": list(range(len(bases))), **axes}
    paths = _seed_paths(axes)

    def job(index: int) -> Any:
        point, run = divmod(index, runs)
        return _numbers(statistic(simulate(models[point], lengths[point], seed=child_seed(seed, paths[point], run))))

    results = run_jobs(job, count, workers=workers, executor=executor)
    return Ensemble(axes, runs, seed, _stacked(results, (*map(len, axes.values()), runs)))


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble(Table):
    """The statistics of the runs of `sim.ensemble`. A statistic that is not a dict is named "value".

    It prints, and converts with `to_frame` and `to_dict`, as the table of the means.

    Attributes
    ----------
    sweep : dict
        The values of each swept parameter.
    runs : int
        The number of runs at each point of the sweep.
    seed : int
    statistics : dict
        For each name, the array that `values` returns.
    """

    sweep: dict[str, list[Any]]
    runs: int
    seed: int
    statistics: dict[str, FloatArray]

    def values(self, name: str | None = None) -> FloatArray:
        """An axis for each swept parameter, one for the runs, then the statistic's own."""
        if name is None and len(self.statistics) == 1:
            return next(iter(self.statistics.values()))
        if name not in self.statistics:
            raise HypertempoError(f"Name one of the statistics {list(self.statistics)}, not {name!r}.")
        return self.statistics[name]

    def mean(self, name: str | None = None) -> Estimate:
        """The mean over the runs, with its standard error. It is NaN where any run gave NaN."""
        values, axis = self.values(name), len(self.sweep)
        with np.errstate(invalid="ignore", divide="ignore"):
            mean, error = values.mean(axis), np.sqrt(values.var(axis) / np.float64(self.runs - 1))
        if not mean.ndim:
            mean, error = float(mean), float(error)
        return Estimate(mean, error, f"mean of {self.runs:,} runs", dof=self.runs - 1)

    def table(self) -> pl.DataFrame:
        """One row a run, with the seed that makes its record again."""
        import polars as pl

        paths = _seed_paths(self.sweep)
        seeds = [child_seed(self.seed, path, run) for path in paths for run in range(self.runs)]
        columns = {"run": np.tile(np.arange(self.runs), len(paths)), "seed": np.array(seeds)}
        rows = {name: x.reshape(len(seeds), *x.shape[len(self.sweep) + 1 :]) for name, x in self.statistics.items()}
        return pl.DataFrame(self._with_sweep(self.runs, [*columns.items(), *rows.items()]))

    def columns(self) -> dict[str, list[Any]]:
        """A row for each point of the sweep, and for each `entry` of the statistics that are arrays."""
        depth = len(self.sweep)
        points = list(np.ndindex(*map(len, self.sweep.values())))
        shapes = {name: values.shape[depth + 1 :] for name, values in self.statistics.items()}
        entries = list(dict.fromkeys(entry for shape in shapes.values() for entry in np.ndindex(shape)))
        columns: list[tuple[str, Any]] = []
        if any(entries):
            columns.append(("entry", [", ".join(map(str, entry)) for entry in entries] * len(points)))
        for name, shape in shapes.items():
            mean, own = self.mean(name), set(np.ndindex(shape))
            cells = [mean.entry(point + entry) if entry in own else None for point in points for entry in entries]
            columns.append((name, cells))
        return {name: list(column) for name, column in self._with_sweep(len(entries), columns).items()}

    @property
    def formats(self) -> dict[str, str]:  # type: ignore[override]
        return dict.fromkeys(self.sweep, ".12g")

    def caption(self) -> str:
        each = " a point" if self.sweep else ""
        return f"Ensemble of {self.runs:,} runs{each}, seed {self.seed}: means and standard errors"

    def _with_sweep(self, repeats: int, columns: list[tuple[str, Any]]) -> dict[str, Any]:
        """`columns` after those of the swept parameters, in which each point takes `repeats` rows."""
        points = list(itertools.product(*map(_plain, self.sweep.values())))
        swept = [(name, np.repeat([x[i] for x in points], repeats).tolist()) for i, name in enumerate(self.sweep)]
        names = [name for name, _ in swept + columns]
        if len(set(names)) < len(names):
            raise HypertempoError(f"A name repeats among {names}. Rename the statistic.")
        return dict(swept + columns)


def _model_at(model: Any, point: dict[str, Any]) -> Any:
    if not point:
        return model
    try:
        at = model.at
    except AttributeError:
        raise HypertempoError(
            f"A sweep calls model.at(name=value), which a {type(model).__name__} lacks. Pass a list of models instead."
        ) from None
    return at(**point)


def _checked_sweep(sweep: Any) -> dict[str, list[Any]]:
    if sweep is None:
        return {}
    if isinstance(sweep, Mapping) and all(np.iterable(x) and not isinstance(x, str) for x in sweep.values()):
        axes = {name: sorted(x) if isinstance(x, set | frozenset) else list(x) for name, x in sweep.items()}
        if all(axes.values()):
            return axes
    raise HypertempoError(f"sweep must give each name some values, as in {{'sigma': [0.1, 0.5]}}, not {sweep!r:.80}.")


def _seed_paths(axes: dict[str, list[Any]]) -> list[int]:
    """A number for each point of a sweep that does not depend on the order of the names."""
    names = sorted(axes)
    numbers = np.arange(math.prod(map(len, axes.values()))).reshape([len(axes[name]) for name in names])
    return numbers.transpose([names.index(name) for name in axes]).ravel().tolist()


def _plain(values: Sequence[Any]) -> list[Any]:
    """Values that a table can hold: whole numbers, floats, or else text."""
    if all(map(is_finite, values)):
        return [x if isinstance(x, int | np.integer) else float(x) for x in values]
    return list(map(str, values))


def _numbers(result: Any) -> dict[str, FloatArray]:
    """Copies of a statistic's numbers, so that no view keeps its record alive."""
    named = result if isinstance(result, Mapping) else {"value": result}
    try:
        if not any(value is None for value in named.values()):
            return {str(name): np.array(value, dtype=float) for name, value in named.items()}
    except (TypeError, ValueError):
        pass
    raise HypertempoError(f"A statistic must return numbers, Estimates, arrays or a dict of them, not {result!r:.80}.")


def _stacked(results: list[dict[str, FloatArray]], shape: tuple[int, ...]) -> dict[str, FloatArray]:
    layout = {name: value.shape for name, value in results[0].items()}
    for result in results:
        if (other := {name: value.shape for name, value in result.items()}) != layout:
            raise HypertempoError(
                f"Every run's statistic must have the same names and shapes, but {layout} and {other} differ. "
                "Fix the points at which it is taken, as with k= or t=."
            )
    return {name: np.array([result[name] for result in results]).reshape(*shape, *own) for name, own in layout.items()}
