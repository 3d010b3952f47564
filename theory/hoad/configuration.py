"""The configuration model, by the generating functions of Newman, Strogatz and Watts for nodes and groups."""

import sympy as sp

from hypertempo.core.configuration import Configuration
from hypertempo.core.errors import HypertempoError
from hypertempo.core.law import AtomicLaw
from hypertempo.core.symbols import k
from hypertempo.theory.hoad.averages import average, few_values


def degree_distribution(model: Configuration, degree: sp.Expr) -> sp.Expr:
    if not (degree.is_number or few_values(model.degrees)):
        raise HypertempoError("This law has too many degrees to write out. Give k a value.")
    x = sp.Dummy()
    return average(sp.KroneckerDelta(degree, x), model.degrees, x)


def mean_excess(law: AtomicLaw) -> sp.Expr:
    """The mean number of other stubs at the end of a random one."""
    return law.moment(2) / law.moment(1) - 1 if law.moment(1) != 0 else sp.S.Zero


def equations(model: Configuration, keep_groups: sp.Expr, u: sp.Symbol, v: sp.Symbol) -> dict[sp.Expr, sp.Expr]:
    """``u = G0(w)`` and ``v = G1(w)``, where ``w = F1(v)`` if no group is removed."""
    x = sp.Dummy()

    def mean(term: sp.Expr, law: AtomicLaw, name: str) -> sp.Expr:
        if few_values(law):
            return average(term, law, k)
        return sp.Sum(sp.Function(name)(k) * term, (k, *map(int, law.support)))

    def excess(law: AtomicLaw, name: str) -> sp.Expr:
        return mean(k * x ** (k - 1), law, name) / law.moment(1) if law.moment(1) != 0 else sp.S.One

    w = 1 - keep_groups + keep_groups * excess(model.sizes, "Q").xreplace({x: v})
    return {u: mean(x**k, model.degrees, "P").xreplace({x: w}), v: excess(model.degrees, "P").xreplace({x: w})}
