"""A law as it is typed, such as ``power-law:gamma,0.001,1``. A name becomes a symbol, and nothing is evaluated."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

from hypertempo.core.errors import HypertempoError

# Each law: its class in ht.laws, and an example.
LAWS = {
    "constant": ("Constant", "constant:0.01"),
    "uniform": ("Uniform", "uniform:0,0.02"),
    "exponential": ("Exponential", "exponential:0.01"),
    "lognormal": ("LogNormal", "log-normal:-5,1"),
    "powerlaw": ("PowerLaw", "power-law:2.25,0.001,1"),
    "discrete": ("Discrete", "discrete:0.002,0.98,0.2,0.02"),
}
EXAMPLES = [example for _, example in LAWS.values()]
FIRST_MAY_BE_NEGATIVE = ("LogNormal", "PowerLaw")
LAW_HELP = (
    "a law: constant:A, uniform:LOW,HIGH, exponential:MEAN, log-normal:MU,SIGMA, "
    "power-law:EXPONENT,LOW,HIGH or discrete:A,WEIGHT,A,WEIGHT,..."
)
NAME = re.compile(r"[A-Za-z]+(_?[0-9]+)?")


def names_a_law(text: str) -> bool:
    """Whether `text` starts as a law does. A bare name such as ``uniform`` may also be a file."""
    return _family(text) in LAWS and (":" in text or not Path(text).exists())


def _family(text: str) -> str:
    return re.sub("[-_]", "", text.partition(":")[0].lower())


def read_law(text: str) -> Any:
    """The law that `text` names."""
    from hypertempo.core import laws

    if not names_a_law(text):
        raise HypertempoError(f"{text!r} is not a law such as {', '.join(EXAMPLES)}.")
    kind, example = LAWS[_family(text)]
    parts = text.partition(":")[2].split(",")
    in_pairs = kind == "Discrete" and len(parts) % 2 == 0
    if not all(parts) or (not in_pairs and len(parts) != example.count(",") + 1):
        raise HypertempoError(f"Cannot read the law {text!r}. Write it as {example}.")
    signed = parts[0] if kind in FIRST_MAY_BE_NEGATIVE else None
    values = [number_or_symbol(part, example, positive=part != signed) for part in parts]
    return laws.Discrete(values[::2], values[1::2]) if in_pairs else getattr(laws, kind)(*values)


def read_orders(texts: list[str]) -> list[int]:
    """Orders where no symbol will do."""
    try:
        return [int(text) for text in texts]
    except ValueError:
        raise HypertempoError(f"Cannot read the orders {','.join(texts)!r}. Each is a whole number.") from None


def number_or_symbol(text: str, example: str, *, positive: bool = True) -> Any:
    """A decimal, a fraction or ``inf``, or else the symbol of a plain name."""
    import sympy as sp

    from hypertempo.core import symbols

    try:
        number = Fraction(text) if "/" in text else float(text)
    except (ValueError, ZeroDivisionError):
        if not NAME.fullmatch(name := text.strip()):
            raise HypertempoError(f"Cannot read {text!r} as numbers or plain names. Write it as {example}.") from None
        own = sp.Symbol(name, positive=True) if positive else sp.Symbol(name, real=True)
        return {"N": symbols.N, "m": symbols.m}.get(name, own)
    return int(number) if number % 1 == 0 else number
