"""Static hypergraphs in which the chance of each hyperlink depends on its nodes' hidden variables."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import kernels, symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.counts import Counts, Poisson
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import HypergraphModel, checked_order, with_values
from hypertempo.core.law import Law, as_exponent
from hypertempo.core.laws import Moments, PerNode
from hypertempo.core.limits import check_size
from hypertempo.core.parameters import (
    Parameter,
    check_substitutions,
    exact,
    parameter,
    require_numbers,
    substitute,
    symbol_names,
)
from hypertempo.core.seeds import Seed, fix_seed

MEMBER = sp.IndexedBase("h")
INDEX = sp.Symbol("i", integer=True)


def candidate_sets(n: int | None, order: Parameter) -> sp.Expr:
    """How many sets of ``order + 1`` nodes hold a given node: C(n - 1, m), or N**m / m! for a large, symbolic N."""
    return symbols.N**order / sp.factorial(order) if n is None else sp.binomial(n - 1, order)


class HiddenVariables(HypergraphModel):
    """Each node draws a hidden variable, and each set of m + 1 nodes is joined with a probability that they set.

    Parameters
    ----------
    order : int or SymPy symbol
        The order m of the hyperlinks.
    law : law, per-node array, SciPy distribution or number
    kernel : SymPy expression, number or function
        The probability, symmetric in the symbols named ``h, h1, ..., hm`` (``h0`` may stand for ``h``).
        The symbols ``N`` and ``m`` are the number of nodes and the order. A function is called once, with
        those m + 1 symbols. For a symbolic order, use a `sympy.Sum` or `sympy.Product` of terms in
        ``IndexedBase("h")[i]``, with i from 0 to m.
    n : int, optional
        The number of nodes. Without it N is a symbol, which is taken as large if the kernel falls as ``N**-m``.

    Examples
    --------
    >>> h, h1, h2 = sp.symbols("h h1 h2")
    >>> ht.HiddenVariables(2, ht.laws.Uniform(0, 1), 8 * h * h1 * h2 / ht.symbols.N**2, n=1000)
    HiddenVariables(order=2, law=Uniform(low=0, high=1), kernel=h*h1*h2/125000, n=1000)
    """

    dynamics = "static"

    def __init__(self, order: Parameter, law: Any, kernel: Any, n: int | None = None) -> None:
        super().__init__({checked_order(order): law}, n)
        if not symbol_names(kernels.without_members("The order", self.order)):
            check_size(self.order, kernels.HIGHEST_ORDER, "The order", "Leave it symbolic.")
        if isinstance(kernel, sp.Lambda) or (callable(kernel) and not isinstance(kernel, sp.Basic)):
            kernel = self._called(kernel)
        self._given = kernels.exact_kernel(parameter("The kernel", kernel))
        self._kernel = self._in_own_variables(self._given)
        if self.kernel.is_number and not (self.kernel.is_real and 0 <= self.kernel <= 1):
            raise HypertempoError(f"The kernel is a probability, so it cannot be {self.kernel.evalf(4)}.")
        self._check_symmetry()

    @classmethod
    def uniform(cls, order: Parameter, p: Parameter, n: int | None = None) -> Self:
        """The uniform random hypergraph: every set is joined with probability `p`."""
        return cls(order, 1, kernels.without_members("p", p), n)

    @classmethod
    def product(cls, order: Parameter, law: Any, scale: Parameter, n: int | None = None) -> Self:
        """The fitness model, with the kernel ``scale * h * h1 * ... * hm``."""
        kernel = sp.Product(MEMBER[INDEX], (INDEX, 0, checked_order(order)))
        return cls(order, law, exact(kernels.without_members("scale", scale)) * kernel, n)

    @classmethod
    def additive(cls, order: Parameter, law: Any, scale: Parameter, n: int | None = None) -> Self:
        """The kernel ``scale * (h + h1 + ... + hm)``, of which `Hoad.hidden_variables` is a case."""
        kernel = sp.Sum(MEMBER[INDEX], (INDEX, 0, checked_order(order)))
        return cls(order, law, exact(kernels.without_members("scale", scale)) * kernel, n)

    def _called(self, function: Callable[..., Any]) -> Any:
        dummies = {sp.Dummy(x.name, **x.assumptions0): x for x in self.variables}
        try:
            kernel = function(*dummies)
        except (TypeError, AttributeError) as error:
            raise HypertempoError(
                f"A kernel function must take {len(self.variables)} SymPy symbols and use SymPy's functions, "
                f"such as sp.exp and sp.Piecewise. This one said: {error}"
            ) from error
        return sp.sympify(kernels.without_members("The kernel function", kernel)).xreplace(dummies)

    def _in_own_variables(self, kernel: sp.Expr) -> sp.Expr:
        in_order = {s.name: s for s in exact(self.order).free_symbols}  # an order such as m + 1 keeps its m
        sizes = {"m": in_order.get("m", exact(self.order)), "N": self.size}
        kernel = kernel.xreplace({s: sizes[s.name] for s in kernel.atoms(sp.Symbol) if s.name in sizes})
        if symbol_names(self.order):
            plain = kernel.xreplace({x: sp.Dummy() for x in kernel.atoms(sp.Sum, sp.Product)})
            if any(map(kernels.is_member, plain.free_symbols)):
                raise HypertempoError("With a symbolic order, write the kernel with Sum or Product over h[i].")
            return kernel
        kernel = kernel.replace(lambda x: isinstance(x, sp.Sum | sp.Product), kernels.written_out)
        own = {"h0": self.variables[0]} | {variable.name: variable for variable in self.variables}
        names = {x: f"{x.base}{x.indices[0]}" for x in kernel.atoms(sp.Indexed)}
        kernel = kernel.xreplace({x: sp.Symbol(name) for x, name in names.items()})
        found = {s: s.name for s in kernel.free_symbols if kernels.is_member(s)}
        if extra := sorted(set(found.values()) - set(own)):
            raise HypertempoError(f"A kernel of order {self.order} is written in {self.variables}, not {extra[0]}.")
        return kernel.xreplace({s: own[name] for s, name in found.items()})

    def _check_symmetry(self) -> None:
        """A swap and a rotation generate every permutation. Numbers decide, as simplifying may never end."""
        if symbol_names(self.order):
            return
        variables, rng = self.variables, np.random.default_rng(0)
        others = sorted(self.kernel.free_symbols - set(variables), key=str)
        concrete = not self.law.unset and not isinstance(self.law, Moments)
        for moved in ((variables[1], variables[0], *variables[2:]), (*variables[1:], variables[0])):
            image = self.kernel.xreplace(dict(zip(variables, moved, strict=True)))
            for _ in range(0 if image == self.kernel else 8):
                values = self.law.sample(len(variables), rng) if concrete else rng.random(len(variables))
                numbers = (sp.Float(x, 50) for x in (*values, *rng.random(len(others))))
                point = dict(zip((*variables, *others), numbers, strict=True))
                one, other = (x.xreplace(point).evalf(30) for x in (self.kernel, image))
                if one.is_Number and other.is_Number and one.is_finite and kernels.differ(one, other):
                    raise HypertempoError(
                        f"The kernel must be symmetric in {variables}, as a hyperlink is a set, "
                        f"but {self.kernel} is not. Average it over their permutations."
                    )

    @property
    def order(self) -> Parameter:
        return self.only_order()

    @property
    def law(self) -> Law:
        return self.law_of()

    @property
    def kernel(self) -> sp.Expr:
        """The connection probability, in `variables`."""
        return self._kernel

    @property
    def variable(self) -> sp.Symbol:
        """The symbol h: `symbols.h`, or a real symbol of that name if the law has negative values."""
        return sp.Symbol("h", real=True) if self.law.support[0].is_extended_negative else symbols.h

    @cached_property
    def variables(self) -> tuple[sp.Symbol, ...]:
        """The symbols ``h, h1, ..., hm``."""
        require_numbers(symbol_names(self.order))
        first = self.variable
        return first, *(sp.Symbol(f"h{i + 1}", **first.assumptions0) for i in range(self.order))

    @property
    def candidates(self) -> sp.Expr:
        """The number of sets that hold a given node."""
        if self.is_large_and_sparse:
            return candidate_sets(None, self.order)
        return sp.binomial(self.size - 1, self.order)

    @cached_property
    def is_large_and_sparse(self) -> bool:
        """Whether N is a symbol and ``N**m`` times the kernel stays bounded as it grows."""
        if self.n is not None or "N" in self.law.unset:
            return False
        if not self.kernel.has(symbols.N):
            return self.kernel == 0
        if names := symbol_names(self.order):
            return all(self._is_sparse_at(dict.fromkeys(names, value)) for value in (3, 4))
        return kernels.stays_bounded(symbols.N**self.order * self.kernel, self.variables, self.law.support)

    def _is_sparse_at(self, values: dict[str, int]) -> bool:
        order = exact(substitute(self.order, values))
        order = int(order) if order.is_Integer and 0 < order <= kernels.HIGHEST_ORDER else None
        return bool(order and HiddenVariables(order, 1, substitute(self.kernel, values)).is_large_and_sparse)

    @property
    def parameters(self) -> dict[str, Any]:
        """The keyword arguments that build this model again."""
        return {"order": self.order, "law": self.law, "kernel": self.kernel, "n": self.n}

    @property
    def unset(self) -> set[str]:
        """The names of the symbols that have no value yet."""
        return {s.name for s in self.symbols} | self.law.unset | symbol_names(self.size)

    @property
    def symbols(self) -> set[sp.Symbol]:
        return super().symbols | {s for s in self.kernel.free_symbols if not kernels.is_member(s)}

    def at(self, **values: Parameter) -> Self:
        """The same model with symbols or `n` set by name. An unknown name is an error."""
        values = check_substitutions(values, {*self.unset, "n", "N"})
        n = values.pop("n", values.pop("N", self.n))
        held = (s for s in self._given.free_symbols if s.name in values and not kernels.is_member(s))
        found = {s: kernels.without_members(s.name, values[s.name]) for s in held}
        powers = {s: as_exponent(found[s]) for s in kernels.in_exponents(self._given, sp.Symbol) if s in found}
        kernel = substitute(self._given.xreplace(powers), {s.name: value for s, value in found.items()})
        return type(self)(substitute(self.order, values), with_values(self._given_laws[self.order], values), kernel, n)

    def draw(self, seed: Seed = None) -> Self:
        law = self._drawn_laws(fix_seed(seed))[self.order]
        return self if law is self.law else type(self)(self.order, law, self._given, self.n)

    def of_order(self, order: Parameter = None) -> Self:
        self.only_order(order)
        return self

    def integration_time(self, t: Parameter = None) -> None:
        if t is not None:
            raise HypertempoError("A hidden-variable model is static. Leave t out.")

    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> Self:
        self.integration_time(t)
        return self.of_order(order)

    def firings(self, t: Parameter = None, value: Parameter = None, *, order: Parameter = None) -> Counts:
        """No member starts a static hyperlink, so this count is 0."""
        self.hidden_variables(t, order=order)
        return Poisson(sp.S.Zero)

    @property
    def values(self) -> FloatArray:
        """The read-only hidden variable of each node of a drawn model."""
        if not isinstance(self.law, PerNode):
            raise HypertempoError("This model has a law, not one value per node. Call model.draw(seed) first.")
        return self.law.values

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value}" for name, value in self.parameters.items() if value is not None)
        return f"HiddenVariables({given})"
