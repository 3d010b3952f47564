"""What ``hypertempo derive`` finds for a law or a kernel, and how it reads as text, JSON and LaTeX."""

import re
import textwrap
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.cli.laws import number_or_symbol, read_law
from hypertempo.core import symbols
from hypertempo.core.checks import one_of
from hypertempo.core.errors import HypertempoError
from hypertempo.core.estimate import json_number
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.hoad import Hoad
from hypertempo.core.hypergraph_models import HypergraphModel
from hypertempo.core.law import checked
from hypertempo.core.parameters import exact
from hypertempo.export.cases import generic_case, with_constants
from hypertempo.export.markup import document
from hypertempo.export.printers import formula_text, written_conditions

LINE_WIDTH = 100
KERNELS = ("uniform", "product", "additive")

# Each quantity's left-hand side, in which @ stands for the node's own variable.
SIDES: dict[Callable[..., Any], str] = {
    theory.expected_degree: r"\bar k(@)",
    theory.propagator: "g(k|@)",
    theory.propagator_generating_function: r"\hat g(z|@)",
    theory.degree_distribution: "P(k)",
    theory.degree_moment: r"\langle k \rangle",
    theory.hidden_neighbour_degree: r"\bar k_{nn}(@)",
    theory.neighbour_degree: r"\bar k_{nn}(k)",
    theory.branching_ratio: r"\Lambda",
    theory.giant_component_equations: "",
}
SIDES_IN_TIME: dict[Callable[..., Any], str] = {
    theory.branching_matrix: "B",
    theory.percolation_time: "T_c",
    theory.first_order_ratio: "T_c^{(1)}/T_c",
    theory.mean_component_size: r"\langle s \rangle_{T<T_c}",
}


def read_hypergraph(
    law: str | None, orders: list[str], clock: str | None, kernel: str | None, scale: str | None, nodes: Any
) -> HypergraphModel:
    """The HOAD model of a law, or the static model of a ready-made kernel."""
    if law is None and kernel is None:
        raise HypertempoError("Give a graph such as complete:4, a law such as exponential:b, or --kernel uniform.")
    if len(orders) > 1:
        raise HypertempoError("Give a law one --order: a whole number, or m for every order.")
    order = number_or_symbol(orders[0], "--order 2 or --order m") if orders else symbols.m
    if kernel is None:
        if scale is not None:
            raise HypertempoError("--scale belongs to a --kernel. A HOAD model has none.")
        return Hoad({order: read_law(law or "")}, nodes, clock or "continuous")
    if clock is not None:
        raise HypertempoError("A --kernel makes a static model, which has no --clock.")
    if (one_of("--kernel", kernel, KERNELS) == "uniform") != (law is None):
        raise HypertempoError("The product and additive kernels need a law, and the uniform kernel takes none.")
    factor = _scale(scale or "c/N^m")
    if law is None:
        return HiddenVariables.uniform(order, factor, nodes)
    return getattr(HiddenVariables, kernel)(order, read_law(law), factor, nodes)


def _scale(text: str) -> sp.Expr:
    """A number or a name, which may be divided by a power of N."""
    found = re.fullmatch(r"(.+)/N(?:\^(m|[0-9]{1,3}))?", text)
    above, power = found.groups("1") if found else (text, "0")
    above, power = (number_or_symbol(part, "--scale c/N^2") for part in (above, power))
    return exact(checked("--scale", above, least=0)) / symbols.N**power


class Entry(NamedTuple):
    name: str
    side: str
    formula: sp.Basic


class HypergraphDerivation:
    """Every formula of a hypergraph model. `notes` say which were refused, and why."""

    def __init__(self, model: HypergraphModel) -> None:
        self.model = model
        self.entries: list[Entry] = []
        self.notes: dict[str, str] = {}
        own, law = model.variable.name, model.law_of()
        variables = {"k", "z"} if list(map(str, law.support)) == [own, own] else {"k", "z", own}
        if clash := sorted(model.unset & variables):
            raise HypertempoError(f"{clash[0]} is a variable of the formulas. Give the parameter another name.")
        if law.support != (1, 1):
            self._add(f"mean_{own}", rf"\langle {own} \rangle", partial(law.moment, 1))
            self._add(f"mean_{own}2", rf"\langle {own}^2 \rangle", partial(law.moment, 2))
        for function, side in (SIDES | SIDES_IN_TIME if model.dynamics == "firing" else SIDES).items():
            self._add(function.__name__, side.replace("@", own), partial(function, model))
            if function is theory.degree_moment:
                self._add("degree_moment_2", r"\langle k^2 \rangle", partial(function, model, 2))

    def _add(self, name: str, side: str, derive: Callable[[], Any]) -> None:
        try:
            with warnings.catch_warnings(record=True) as warned:
                result = derive()
        except HypertempoError as refusal:
            self.notes[name] = str(refusal)
            return
        if name == "mean_component_size":
            self.notes[name] = "It holds before the percolation time."
        if warned:
            self.notes[name] = " ".join(str(warning.message) for warning in warned)
        if isinstance(result, list):
            self.entries += [Entry(f"{name}: {x.lhs}", sp.latex(x.lhs), x.rhs) for x in result]
        else:
            self.entries.append(Entry(name, side, sp.sympify(result, strict=True)))

    def report(self, seed: int, tolerance: float) -> Any:
        """The report of `ht.verify`."""
        if self.model.unset:
            needed = ", ".join({"N": "--nodes", "m": "--order"}.get(name, name) for name in sorted(self.model.unset))
            raise HypertempoError(f"--check runs a simulation, which needs numbers for {needed}.")
        return ht.verify(self.model, seed=seed, tolerance=tolerance)

    def text(self) -> str:
        generic = [generic_case([name], formula) for name, _, formula in self.entries]
        equations, constants = with_constants(generic, lambda name: sp.Symbol(_plain(name)))
        values = [_value(entry.formula) for entry in self.entries] + [_value(x.formula) for x in constants]
        lines = []
        for ((name,), formula, conditions, *_), value in zip(equations + constants, values, strict=True):
            line = f"{_plain(name)} = {formula_text(formula)}"
            if value is not None and not formula.is_Integer:
                line += f" ≈ {value:.6g}"
            if conditions:
                line += f", for {' and '.join(written_conditions(conditions, formula_text, '≠'))}"
            lines.append(line)
        lines += [f"Note on {name}: {note}" for name, note in self.notes.items()]
        wrap = partial(textwrap.fill, width=LINE_WIDTH, initial_indent="  ", subsequent_indent=" " * 6)
        return "\n".join([str(self.model), "", *(wrap(line, break_long_words=False) for line in lines)])

    def to_dict(self) -> dict[str, Any]:
        entries = [
            {"names": [name], "formula": formula_text(formula), "value": json_number(_value(formula))}
            for name, _, formula in self.entries
        ]
        return {"model": str(self.model), "results": [{"kind": "hypergraph", "entries": entries}], "notes": self.notes}

    def latex(self, *, width: float, standalone: bool) -> str:
        body = ht.latex([{side: formula} for _, side, formula in self.entries], width=width)
        return document(body, width) if standalone else body


def _plain(name: str) -> str:
    return name.replace("{", "").replace("}", "")


def _value(formula: sp.Basic) -> float | None:
    return float(formula) if isinstance(formula, sp.Expr) and formula.is_number and formula.is_finite else None
