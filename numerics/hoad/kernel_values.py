"""The kernel of one order, in floats, checked to be a probability."""

import math
from collections.abc import Callable

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.limits import check_time
from hypertempo.core.vectorise import vectorised
from hypertempo.numerics.hoad.law_rules import Nodes
from hypertempo.numerics.hoad.refinement import Bounded, chunks

SECONDS_PER_EVALUATION = 2e-8
FACTORED_TERMS = 10
EXCESS = 0.01  # the share of the links that may be owed to probabilities above 1

Transform = Callable[[FloatArray], FloatArray]


class Kernel:
    """p(h, h1, ..., hm), which counts its evaluations against the budget. A node is in `candidates` sets."""

    def __init__(self, model: HiddenVariables) -> None:
        self.model, self.candidates = model, float(model.candidates)
        self.formula = model.kernel.replace(_is_expanded_polynomial, sp.factor)  # terms that cancel lose digits
        self._evaluations = 0

    def probability(self, transform: Transform | None, *members: FloatArray) -> Bounded:
        """The kernel, checked. Where it is not a number it is 0, with an error of 1."""
        self._evaluations += math.prod(np.broadcast_shapes(*(x.shape for x in members[:3])))
        check_time(self._evaluations * SECONDS_PER_EVALUATION, "Averaging this kernel", "Use a smoother kernel.")
        p, errors = vectorised(self.formula, *self.model.variables)(*members), np.zeros(1)
        if np.iscomplexobj(p) or (p < 0).any():
            raise HypertempoError(f"The kernel is a probability, but on this law it takes the value {np.nanmin(p)}.")
        if (unknown := ~np.isfinite(p)).any():  # as where a ratio overflows, far out in a tail
            p, errors = np.where(unknown, 0, p), unknown.astype(float)
        return transform(p) if transform else p, np.broadcast_to(errors, p.shape)

    def summed(self, own: FloatArray, partners: FloatArray, rest: Nodes, transform: Transform | None = None) -> Bounded:
        """The mean over the `rest` of the members, for each of `own` and its row of `partners`, or the only row."""
        others, weights = rest
        value, error = np.zeros((2, len(own), partners.shape[1]))
        for chunk in chunks(len(own), partners.shape[1] * weights.shape[-1]):
            row = partners[chunk] if len(partners) > 1 else partners
            p, errors = self.probability(transform, own[chunk, None, None], row[:, :, None], *others)
            value[chunk] = np.einsum("...k,...k", p, weights)
            if errors.any():
                error[chunk] = np.einsum("...k,...k", errors, weights)
        return value, error

    def excess(self, own: Nodes, partners: Nodes, rest: Nodes) -> float:
        """The share of the links that are owed to probabilities above 1. A kernel with many is refused."""
        whole, unknown = self.summed(own[0], partners[0][None], rest)
        above, _ = self.summed(own[0], partners[0][None], rest, lambda p: (p - 1).clip(min=0))
        total, excess, undefined = (own[1] @ table @ partners[1] for table in (whole, above, unknown))
        if undefined > 1e-6:
            raise HypertempoError("The kernel is a probability, but on this law it is not always a finite number.")
        if excess > EXCESS * total:
            raise HypertempoError("The kernel is a probability, but often exceeds 1. Scale it, or use sp.Min(1, ...).")
        return float(excess / (total or 1))


def _is_expanded_polynomial(part: sp.Basic) -> bool:
    """Such as ``h**2 - 2*h*h1 + h1**2``: a short sum of monomials with both signs."""
    if not (part.is_Add and 2 < len(part.args) <= FACTORED_TERMS and part.is_polynomial()):
        return False
    signs = {term.could_extract_minus_sign() for term in part.args}
    return len(signs) == 2 and part.atoms(sp.Add) == {part} and part.has(sp.Pow)
