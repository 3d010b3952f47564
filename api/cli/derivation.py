"""What ``hypertempo derive`` finds, and how it reads as text, JSON and LaTeX."""

from __future__ import annotations

import csv
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import sympy as sp

import hypertempo as ht
from hypertempo import theory
from hypertempo.core.errors import LimitError
from hypertempo.core.estimate import json_number
from hypertempo.core.pithon import Pithon
from hypertempo.core.selection import Selection
from hypertempo.core.tables import printable
from hypertempo.export.markup import document, escape
from hypertempo.export.printers import formula_text
from hypertempo.theory.pithon.law import state_names

LINE_WIDTH = 100
VALUE_WIDTH = 16
GLUE = "\N{NO-BREAK SPACE}"
SHOWN_STATES = 4
GREEK = {"alpha": "α", "kappa": "κ", "sigma": "σ", "tau": "τ"}
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
KINDS = {1: " (links)", 2: " (triangles)"}


class Entry(NamedTuple):
    """`formula` is in the symbols, unless that is past a limit. `value` is at the given parameters, if any."""

    names: list[str]
    formula: sp.Expr | None
    value: sp.Expr | None


class Section(NamedTuple):
    title: str
    about: dict[str, Any]
    entries: list[Entry]
    typeset: dict[str, Any]


class Derivation:
    """Formulas for a symbolic model, with their values at some of its parameters."""

    def __init__(self, model: Pithon, values: dict[str, Any]) -> None:
        self.model, self.values = model, values
        self.at_values = model.at(**values)
        self.sections: list[Section] = []
        self.selections: list[Selection] = []

    def _both(self, function: Callable[[Pithon], Any]) -> tuple[Any, Any]:
        """The result in symbols, or None if only that is past a limit, and the result at the values, if any."""
        if not self.values:
            return function(self.model), None
        value = function(self.at_values)
        try:
            return function(self.model), value
        except LimitError:
            return None, value

    def add_simplices(self, orders: list[int], simplices: list[str]) -> None:
        """Those that were asked for; by default the links, and the triangles if there are any."""
        network = self.model.network
        if not orders and not simplices:
            orders = [1, 2] if network.count_simplices(2) else [1]
        self.selections = [Selection.of(None, order) for order in dict.fromkeys(orders)]
        for text in simplices:
            names = next(csv.reader([printable(text)], skipinitialspace=True), [])
            self.selections.append(Selection.of(tuple(network.label_of(name.strip()) for name in names), None))
        self.sections += map(self._simplex_section, self.selections)

    def _simplex_section(self, selection: Selection) -> Section:
        # The duration needs more, so it comes first and a refusal does not wait.
        duration = Entry(["duration"], *self._both(partial(theory.duration, **selection.arguments)))
        activity = Entry(["activity"], *self._both(partial(theory.activity, **selection.arguments)))
        about: dict[str, Any]
        if selection.labels is None:
            about, mark = {"order": selection.order}, str(selection.order)
            title = f"Order {selection.order}{KINDS.get(selection.order, '')}"
        else:
            nodes = list(map(str, selection.labels))
            about, mark = {"simplex": nodes}, rf"\text{{{escape(','.join(nodes))}}}"
            title = f"Simplex {', '.join(nodes)}"
        typeset = {
            rf"\langle a_{{{mark}}} \rangle": _either(activity.formula, activity.value),
            rf"\langle t_{{{mark}}} \rangle": _either(duration.formula, duration.value),
        }
        return Section(title, {"kind": "simplices", **about}, [activity, duration], typeset)

    def add_stationary(self) -> None:
        law, at_values = self._both(lambda model: theory.stationary(model).apply(lambda x: x))
        entries = [
            Entry(states, _item(law, states[0]), _item(at_values, states[0]))
            for states, _ in _either(law, at_values).groups()
        ]
        self._add_states("Stationary law", "stationary", entries, {r"\pi": _either(law, at_values)})

    def add_generator(self) -> None:
        matrix, at_values = self._both(theory.generator)
        states = state_names(matrix.rows)
        places: dict[sp.Expr, list[tuple[int, int]]] = {}
        for place, rate in sorted(matrix.todok().items()):
            places.setdefault(rate, []).append(place)
        entries = [
            Entry([f"{states[i]}→{states[j]}" for i, j in at], rate, _item(at_values, at[0]))
            for rate, at in places.items()
        ]
        self._add_states("Generator", "generator", entries, {"Q": matrix})

    def _add_states(self, title: str, kind: str, entries: list[Entry], typeset: dict[str, Any]) -> None:
        links = [list(map(str, link)) for link in self.model.links]
        title += f" (the digits are the links {', '.join('–'.join(link) for link in links)})"
        self.sections.append(Section(title, {"kind": kind, "links": links}, entries, typeset))

    def report(self, seed: int, tolerance: float) -> Any:
        """The report of `ht.verify` on all selections."""
        rows: list[Any] = []
        for selection in self.selections:
            order = selection.arguments.get("order")
            rows += ht.verify(self.at_values, selection.labels, order=order, seed=seed, tolerance=tolerance)
        return ht.Report(f"Check against simulation, seed {seed}", tuple(rows), tolerance=tolerance)

    def text(self) -> str:
        given = ", ".join(f"{GREEK[name]} = {value:.12g}" for name, value in self._numbers().items())
        lines = [f"PITHON on {self.model.network}"]
        if given:
            lines[0] += f", with values at {given}"
        for section in self.sections:
            lines += ["", printable(section.title), *_entry_lines(section.entries)]
        return "\n".join(lines)

    def _numbers(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.values.items()}

    def to_dict(self) -> dict[str, Any]:
        def described(names: list[str], formula: sp.Expr | None, value: sp.Expr | None) -> dict[str, Any]:
            known = _either(value, formula)
            return {
                "names": names,
                "formula": None if formula is None else formula_text(formula),
                "at_parameters": None if value is None else formula_text(value),
                "value": json_number(float(known)) if known.is_number else None,
            }

        results = [{**part.about, "entries": [described(*entry) for entry in part.entries]} for part in self.sections]
        return {"parameters": self._numbers(), "results": results}

    def latex(self, *, width: float, standalone: bool) -> str:
        body = ht.latex([section.typeset for section in self.sections], width=width)
        if any(entry.formula is None for section in self.sections for entry in section.entries):
            given = ", ".join(f"$\\{name} = {ht.latex(value, inline=True)}$" for name, value in self.values.items())
            body += f"\nWhere a formula in all symbols is too large, the result is given at {given}."
        return document(body, width) if standalone else body


def _item(result: Any, key: Any) -> Any:
    return None if result is None else result[key]


def _either(preferred: Any, fallback: Any) -> Any:
    return fallback if preferred is None else preferred


def _entry_lines(entries: list[Entry]) -> Iterator[str]:
    labels = [
        ", ".join(names) if len(names) <= SHOWN_STATES else f"{names[0]} and {len(names) - 1:,} alike"
        for names, _, _ in entries
    ]
    margin = max(map(len, labels)) + 4
    texts = ["(too large in symbols)" if entry.formula is None else _pretty(entry.formula) for entry in entries]
    room = LINE_WIDTH - margin - VALUE_WIDTH
    column = max((len(text) for text in texts if len(text) <= room), default=0)
    for label, text, (_, formula, value) in zip(labels, texts, entries, strict=True):
        known = _either(value, formula)
        has_more_to_show = known != formula or (known.is_number and not known.is_Integer)
        at_values = [_value(known)] if has_more_to_show else []
        steps = [text, *at_values]
        if len(text) <= room:
            steps = ["  ".join([text.ljust(column), *at_values])]
        for step in steps:
            # Only a space before a sign or a factor is a place to break.
            glued = re.sub(r"(?<=[+−/=≈]) ", GLUE, step)
            first, rest = f"  {label}".ljust(margin), " " * (margin + 2)
            for line in textwrap.wrap(glued, LINE_WIDTH, initial_indent=first, subsequent_indent=rest):
                yield line.replace(GLUE, " ")
            label = ""


def _value(value: sp.Expr) -> str:
    if not value.is_number or value.is_Integer:
        return f"= {_pretty(value)}"
    decimal = f"{float(value):.6g}" if float(value) else str(value.evalf(6))
    return f"{'=' if sp.Rational(decimal) == value else '≈'} {decimal}"


def _pretty(formula: sp.Expr) -> str:
    text = re.sub(r"\*\*(\d+)", lambda power: power[1].translate(SUPERSCRIPTS), formula_text(formula))
    text = re.sub("|".join(GREEK), lambda name: GREEK[name[0]], text)
    text = re.sub(r"\((\d+) - (\w)\)", r"(\1-\2)", text).replace("-", "−")
    return re.sub(r"(?<!\d)/|/(?!\d)", " / ", text.replace(")*", ") ").replace("*", ""))
