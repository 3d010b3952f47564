"""How wide LaTeX math will be in 10 pt type. The estimate errs on the wide side."""

import re
from collections.abc import Iterator

SCRIPT_SCALE = 0.82
TOKEN = re.compile(r"\\[a-zA-Z]+|\\.|\S")
POINTS = {
    **dict.fromkeys("0123456789", 5.0),
    **dict.fromkeys([*"()[]|.,/", r"\langle", r"\rangle"], 4.5),
    **dict.fromkeys("+-", 12.3),
    **dict.fromkeys([r"\pm", r"\cdot", r"\times", "=", r"\approx", "<", ">", r"\leq", r"\geq", r"\neq"], 13.5),
    **dict.fromkeys([r"\alpha", r"\sigma", r"\tau", r"\pi"], 6.5),
    **dict.fromkeys([r"\bigl", r"\bigr", r"\left", r"\right", r"\,"], 1.2),
    **dict.fromkeys([r"\scriptstyle", r"\operatorname", r"\text", r"\mathrm", r"\limits"], 2.0),
    **dict.fromkeys([r"\sum", r"\int", r"\prod", r"\sqrt", r"\binom", r"\log", r"\max", r"\min"], 20.0),
}


def width(math: str) -> float:
    """The width of `math` in points."""
    return _group(iter(TOKEN.findall(math)))[0]


def _group(tokens: Iterator[str]) -> tuple[float, bool]:
    """The width up to the closing brace, and whether there is anything tall."""
    total, tall, brackets = 0.0, False, 0
    for token in tokens:
        if token == "}":
            break
        size, high = _item(token, tokens)
        total, tall, brackets = total + size, tall or high, brackets + (token in (r"\left", r"\right"))
    return total + 3 * brackets * tall, tall  # brackets around fractions grow wider too


def _item(token: str, tokens: Iterator[str]) -> tuple[float, bool]:
    if token == "{":
        return _group(tokens)
    if token == r"\frac":
        return max(_item(next(tokens), tokens)[0] for _ in range(2)) + 2.5, True
    if token in ("^", "_"):
        return SCRIPT_SCALE * _item(next(tokens), tokens)[0] + 0.5, False
    return POINTS.get(token, 6.5 if token.islower() and len(token) == 1 and token not in "mw" else 10.0), False
