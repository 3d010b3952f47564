"""How wide LaTeX math will be in 10 pt type. The estimate errs on the wide side."""

import re
from collections.abc import Iterator
from itertools import zip_longest

import sympy as sp

from hypertempo.export.printers import formula_latex

SHORTEST_NAMED = 60  # points: a shorter part reads better in place
ROWS = re.compile(r"\\begin\{(?:cases\}|array\}\{[c|]*\})((?:(?!\\begin).)*?)\\end\{\w+\}", re.S)
SCRIPT_SCALE = 0.82
TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|\S")
POINTS = {
    **dict.fromkeys("0123456789/", 5.0),
    **dict.fromkeys([*"()[]|.,!", r"\langle", r"\rangle"], 4.2),
    **dict.fromkeys("+-", 12.3),
    **dict.fromkeys([r"\pm", r"\cdot", r"\times", "=", r"\approx", "<", ">", r"\leq", r"\geq", r"\neq"], 13.5),
    **dict.fromkeys([*"abcdefghijklnopqrstuvxyz", r"\gamma", r"\epsilon", r"\kappa", r"\mu", r"\rho"], 6.0),
    **dict.fromkeys([r"\alpha", r"\sigma", r"\tau", r"\pi"], 6.5),
    **dict.fromkeys([*"APT", r"\Gamma"], 7.8),
    **dict.fromkeys([r"\bigl", r"\bigr", r"\left", r"\right", r"\,"], 1.3),
    **dict.fromkeys([r"\scriptstyle", r"\operatorname", r"\text", r"\mathrm", r"\Bigl", r"\Bigr", r"\hline"], 2.0),
    **dict.fromkeys([r"\sum", r"\prod", r"\binom", r"\max", r"\min"], 20.0),
    **dict.fromkeys([r"\int", r"\sqrt", r"\log", r"\exp", r"\sin", r"\cos"], 16.0),
}


def width(math: str) -> float:
    """The width of `math` in points."""
    total = 0.0
    for body in ROWS.findall(math):
        columns = zip_longest(*(row.split("&") for row in re.split(r"\\\\(?:\[3pt\])?", body)), fillvalue="")
        total += sum(max(map(width, column)) + 10 for column in columns) + 10
    return total + _group(iter(TOKEN.findall(ROWS.sub("", math))))[0]


def is_long(formula: sp.Basic) -> bool:
    """Whether `formula` is worth a name."""
    return width(formula_latex(formula)) > SHORTEST_NAMED


def _group(tokens: Iterator[str], script: bool = False) -> tuple[float, bool]:
    """The width up to the closing brace, and whether there is anything tall."""
    total, tall, brackets = 0.0, False, 0
    for token in tokens:
        if token == "}":
            break
        size, high = _item(token, tokens, script)
        total, tall, brackets = total + size, tall or high, brackets + (token in (r"\left", r"\right"))
    return total + 3 * brackets * tall, tall  # brackets around fractions grow wider too


def _item(token: str, tokens: Iterator[str], script: bool) -> tuple[float, bool]:
    if token == "{":
        return _group(tokens, script)
    if token == r"\frac":
        return max(_item(next(tokens), tokens, script)[0] for _ in range(2)) + 2.5, True
    if token in ("^", "_"):
        return SCRIPT_SCALE * _item(next(tokens), tokens, True)[0] + 0.5, False
    if script and token in "+-":  # TeX puts no space around a sign there
        return 7.8, False
    return POINTS.get(token, 10.0), False
