"""Runs of a fitted model on the clock of its record."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hypertempo import sim
from hypertempo.core.checks import positive_number, whole_number
from hypertempo.core.contacts import Contacts
from hypertempo.core.contagion import Contagion
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import Estimate, json_number
from hypertempo.core.limits import check_memory
from hypertempo.core.pithon import Pithon
from hypertempo.core.progress import progress
from hypertempo.core.records import joined_gaps
from hypertempo.core.seeds import Seed, child_seed, fix_seed
from hypertempo.fitting.networks import on_network
from hypertempo.fitting.surrogate_report import SurrogateReport, compare
from hypertempo.measure.selection import Record, lasting

BURN_IN_MEMORIES = 20
BYTES_PER_CHANGE = 100  # of one link's presence


class Surrogates:
    """What both kinds of fit do with their model."""

    record: Contacts
    seed: int

    if TYPE_CHECKING:

        @property
        def model(self) -> Pithon: ...

        @property
        def parameters(self) -> dict[str, Estimate]: ...

    def surrogate(self, *, seed: Seed = None, t_max: float | None = None, relabel: bool = False) -> Contacts:
        """A simulated record with the data's nodes, network, window, gaps and resolution.

        It is not anonymous: it carries the real names, and who met whom.

        Parameters
        ----------
        seed : int, optional
        t_max : float, optional
            Its length, by default the record's. Past the record's end the rhythm, presence and gaps repeat.
        relabel : bool
            Number the nodes in an order that is drawn afresh, whatever the seed, and drop their attributes.

        Returns
        -------
        Contacts
        """
        run = simulate_like(self.model, self.record, seed, t_max)
        return run.relabelled() if relabel else run

    def report(
        self, record: Record | None = None, *, surrogates: int = 20, process: Contagion | None = None, seed: Seed = 0
    ) -> SurrogateReport:
        """The data beside the range over surrogates: contacts, their spread and tails, groups and outbreaks.

        Parameters
        ----------
        record : Contacts or Groups, optional
            The data. Only a loaded fit needs it.
        surrogates : int
            How many.
        process : Contagion, optional
            By default SIR, in which a node is infectious for a third of the record and would on average transmit
            three times.
        seed : int

        Returns
        -------
        SurrogateReport
        """
        model, count, seed = self.model, whole_number("surrogates", surrogates), fix_seed(seed)
        data = self.record if record is None else on_network(lasting(record), self.record.network)
        if not len(data):
            raise HypertempoError("A saved fit holds no contacts. Pass the data, as in fit.report(record).")
        if data.span != self.record.span or data.resolution != self.record.resolution:
            raise HypertempoError("The record's length or resolution is not that of the record that was fitted.")
        with progress("Surrogates", count) as bar:

            def run(number: int) -> Contacts:
                bar.update()
                return simulate_like(model, data, child_seed(seed, number))

            return compare(data, map(run, range(count)), process, seed)

    def _described(self) -> dict[str, Any]:
        """The record and the parameters, for strict JSON."""
        return {
            "nodes": len(self.record.nodes),
            "links": self.record.network.n_links,
            "window": list(self.record.window),
            "resolution": self.record.resolution,
            "notes": list(self.record.notes),
            "seed": self.seed,
            "parameters": {
                name: value.to_dict() | {"interval_95": json_number(value.interval())}
                for name, value in self.parameters.items()
            },
        }


def describe(record: Contacts) -> str:
    """The record's size and window, in words."""
    text = repr(record).partition(": ")[2][:-1]
    return text if len(record) else text.partition(" on ")[2]


def from_zero(record: Contacts) -> Contacts:
    """The record with its window moved to time 0, where a model's clock starts. A last step is made whole."""

    def moved(times: Any) -> np.ndarray:
        if record.resolution is None:
            return np.asarray(times, float) - record.window[0]
        return record.resolution * np.ceil(record.position(times))

    gaps = tuple(map(tuple, moved(record.gaps).reshape(-1, 2).tolist()))
    window = 0.0, float(moved(record.window[1]))
    return replace(record, start=moved(record.start), end=moved(record.end), window=window, gaps=gaps)


def run_options(model: Pithon) -> dict[str, Any]:
    """How to simulate a fitted model. A general one burns in for many times the memory of a link."""
    if model.is_uniform:
        return {"method": "auto", "start": None, "burn_in": None}
    memory = float(np.mean(model.tau) / (1 - np.mean(model.sigma)))
    return {"method": "active", "start": "independent", "burn_in": BURN_IN_MEMORIES * memory}


def simulate_like(model: Pithon, record: Contacts, seed: Seed, t_max: float | None = None) -> Contacts:
    """A run of `model` as `record` was observed. Past the record's end, its presence and gaps repeat."""
    step, (origin, end), period = record.resolution, record.window, from_zero(record).span
    length = period
    if t_max is not None:
        length = positive_number("t_max", t_max)
        length = length if step is None else step * math.ceil(length / step - 1e-9)
        end = origin + length
    periods = math.ceil(length / period)
    if periods > 1 and (model.presence or record.gaps):
        changes = len(record.gaps) + (len(model.presence.absences(0).times) if model.presence else 0)
        check_memory(BYTES_PER_CHANGE * changes * periods, f"Repeating the record {periods:,} times", "Lower t_max.")
        model = model.at(presence=model.presence and model.presence.repeated(period, -1, periods))
    run = sim.simulate(model, length, seed=seed, resolution=step, **run_options(model))

    # Adding a large origin rounds the times, which can make two intervals touch.
    start, stop = (np.where(times < length, np.minimum(origin + times, end), end) for times in (run.start, run.end))
    shifted = Contacts.from_intervals(run.network, run.link, start, stop, (origin, end), step)
    gaps = [(low + period * turn, high + period * turn) for low, high in record.gaps for turn in range(periods)]
    shifted = shifted.with_gaps(joined_gaps(gaps, shifted.window, step))
    return replace(shifted, origin=run.origin, attributes=record.attributes)
