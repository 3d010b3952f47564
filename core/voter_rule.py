"""PITHON's family as a noisy voter model on the links: what the engines are told."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.attention import Attention
from hypertempo.core.link_values import LinkValues, each, is_per_link, kinds_of, symbols_in, value_of
from hypertempo.core.network import Network
from hypertempo.core.parameters import Parameter, exact, require_numbers, substitute
from hypertempo.core.presence import Absences, Presence
from hypertempo.core.rhythms import NO_RHYTHM, Rhythm, RhythmTable


class VoterForm(NamedTuple):
    """The parameters of one link, or arrays with those of each.

    A link updates at `rate`. With probability `copy` it takes the state of an adjacent link; with probability
    `redraw` it turns on with probability `on` and off with probability `off`. A link with no adjacent link always
    redraws, at `lone_rate`. The complements are stored because subtracting in floats loses them near 1.
    """

    rate: Any
    copy: Any
    redraw: Any
    on: Any
    off: Any
    lone_rate: Any


@dataclass(frozen=True, eq=False)
class VoterRule:
    """Each link's voter form, and what the paper's model lacks.

    Attributes
    ----------
    parameters : mapping
        sigma, either alpha and tau or tau0 and tau1, and perhaps coupling.
    attention : Attention or None
        None copies each adjacent link equally often.
    rhythm : Rhythm or None
        A factor on `on`.
    presence : Presence or None
    closure : link values
        The rate kappa. Unless it is 0, the rule is not linear.
    """

    network: Network
    parameters: Mapping[str, LinkValues]
    attention: Attention | None
    rhythm: Rhythm | None
    presence: Presence | None
    closure: LinkValues

    @cached_property
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""
        given = {name: symbols_in(values) for name, values in self.parameters.items()}
        given["coupling"] = given.get("coupling", set()) - {"alpha", "tau", "sigma", "tau0", "tau1"}  # a link's own
        parts = [part.unset for part in (self.network, self.attention, self.rhythm) if part is not None]
        return symbols_in(self.closure).union(*given.values(), *parts)

    @cached_property
    def has_closure(self) -> bool:
        """Whether some wedge can be closed."""
        return (is_per_link(self.closure) or self.closure != 0) and bool(self.network.count_simplices(2))

    @cached_property
    def kinds(self) -> IntArray | None:
        """A number for each link, such that a symmetry of the network that keeps them keeps the rule. None: all 0."""
        if self.attention is not None or self.presence is not None:
            return np.arange(self.network.n_links)
        return kinds_of(*self.parameters.values(), self.closure)

    @property
    def is_uniform(self) -> bool:
        """Whether this is the paper's model, for which there are faster kernels."""
        per_link = any(map(is_per_link, self.parameters.values()))
        return not (per_link or self.attention or self.rhythm or self.presence or self.has_closure)

    def exact_parameters(self, link: int = 0) -> dict[str, sp.Expr]:
        """alpha, tau, sigma, tau0, tau1 and the coupling of link number `link`."""
        own = {name: exact(value_of(values, link)) for name, values in self.parameters.items()}
        if "alpha" in own:
            own |= {"tau0": own["tau"] * (1 - own["alpha"]) / own["alpha"], "tau1": own["tau"]}
        else:
            own |= {"alpha": own["tau1"] / (own["tau0"] + own["tau1"]), "tau": own["tau1"]}
        coupling = own.pop("coupling", None)
        own["coupling"] = 1 / (own["tau"] * (1 - own["alpha"])) if coupling is None else substitute(coupling, own)
        return own

    def exact_form(self, link: int = 0) -> VoterForm:
        """The voter form of link number `link`, in exact expressions."""
        own = self.exact_parameters(link)
        alpha, sigma = own["alpha"], own["sigma"]
        intrinsic = 1 / (own["tau"] * (1 - alpha))
        boost = sp.cancel(own["coupling"] / intrinsic) if "coupling" in self.parameters else 1
        total = 1 - sigma + sigma * boost
        return VoterForm(intrinsic * total, sigma * boost / total, (1 - sigma) / total, alpha, 1 - alpha, intrinsic)

    @cached_property
    def floats(self) -> VoterForm:
        """An array for each field, with an entry for each link. A lone link has `copy` 0 and its `lone_rate`."""
        require_numbers(self.unset)
        form, lone = self._float_form(), self.network.link_degree == 0
        rate, copy = np.where(lone, form.lone_rate, form.rate), np.where(lone, 0.0, form.copy)
        on, off, lone_rate = (np.full(len(lone), x) for x in (form.on, form.off, form.lone_rate))
        return VoterForm(rate, copy, np.where(lone, 1.0, form.redraw), on, off, lone_rate)

    @property
    def closure_floats(self) -> FloatArray:
        """Each link's kappa."""
        return np.full(self.network.n_links, np.asarray(self.closure, float) * self.has_closure)

    @property
    def rhythm_table(self) -> RhythmTable:
        return NO_RHYTHM if self.rhythm is None else self.rhythm.table

    def absences(self, now: float) -> Absences:
        """When links are held inactive, set to the moment `now`."""
        return (self.presence or Presence({}, self.network)).absences(now)

    def _float_form(self) -> VoterForm:
        if self.parameters.keys() == {"alpha", "tau", "sigma"}:
            alpha, tau, sigma = (self.parameters[name] for name in ("alpha", "tau", "sigma"))
            off = _complement(alpha)
            rate = 1 / (np.asarray(tau, float) * off)
            return VoterForm(rate, np.asarray(sigma, float), _complement(sigma), np.asarray(alpha, float), off, rate)
        kinds = kinds_of(*self.parameters.values())
        _, first, kind = np.unique([0] if kinds is None else kinds, return_index=True, return_inverse=True)
        return VoterForm(*np.array([self.exact_form(link) for link in first.tolist()], float)[kind].T)


def _complement(shares: LinkValues) -> FloatArray:
    """1 - `shares`. Near 1 it is taken exactly, as the formulas take it."""
    shares = np.atleast_1d(shares)
    complement = 1 - shares.astype(float)
    near = complement < 1e-3
    complement[near] = each(_exact_complement, shares[near])
    return complement


def _exact_complement(share: Parameter) -> float:
    return float(1 - exact(share))
