"""Static hypergraphs in which the chance of each hyperlink depends on its nodes' hidden variables."""

from __future__ import annotations

from collections import namedtuple
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Self

import numpy as np
import sympy as sp

from hypertempo.core import kernels, symbols
from hypertempo.core.arrays import FloatArray
from hypertempo.core.atomic_laws import as_law
from hypertempo.core.errors import HypertempoError
from hypertempo.core.hypergraph_models import HypergraphModel, checked_order, orders_at
from hypertempo.core.law import Law, as_exponent, free_symbols, with_values
from hypertempo.core.laws import Joint, PerNode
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
    order : int, SymPy symbol or mapping
        The order m of the hyperlinks, or ``{order: kernel}`` for several. All orders share a node's variable.
    law : law, per-node array, SciPy distribution or number
        `laws.Joint`, or an array with a row for each node, makes the variable a vector.
    kernel : SymPy expression, number or function
        The probability, symmetric in the symbols named ``h, h1, ..., hm`` (``h0`` may stand for ``h``).
        The symbols ``N`` and ``m`` are the number of nodes and the order. A function is called once, with
        those m + 1 symbols. For a symbolic order, use a `sympy.Sum` or `sympy.Product` of terms in
        ``IndexedBase("h")[i]``, with i from 0 to m. A vector reaches a function as a named tuple, and its
        component ``a`` is the symbol ``h_a``, ``h1_a`` and so on.
    n : int, optional
        The number of nodes. Without it N is a symbol, which is taken as large if the kernel falls as ``N**-m``.

    Attributes
    ----------
    law : Law
        The law of a node's variable, which is the same at every order.

    References
    ----------
    Di Gaetano et al., Phys. Rev. Lett. 132, 037401 (2024). The manual, Hidden variables.

    Examples
    --------
    >>> h, h1, h2 = sp.symbols("h h1 h2")
    >>> ht.HiddenVariables(2, ht.laws.Uniform(0, 1), 8 * h * h1 * h2 / ht.symbols.N**2, n=1000)
    HiddenVariables(order=2, law=Uniform(low=0, high=1), kernel=h*h1*h2/125000, n=1000)
    """

    dynamics = "static"

    def __init__(self, order: Any, law: Any, kernel: Any = None, n: int | None = None) -> None:
        if isinstance(order, Mapping) == (kernel is not None) or order == {}:
            raise HypertempoError("Give HiddenVariables(order, law, kernel), or ({order: kernel, ...}, law, n=...).")
        given = {checked_order(m): x for m, x in (order.items() if kernel is None else [(order, kernel)])}
        is_table = isinstance(law, np.ndarray) and law.ndim == 2
        super().__init__(dict.fromkeys(given, Joint(law) if is_table else as_law(law)), n)
        self.law = self._laws[self.orders[0]]
        self.variable = self.member(0)
        self._given, self._kernels = {}, {}
        for m in self.orders:
            if not symbol_names(kernels.without_members("The order", m)):
                check_size(m, kernels.HIGHEST_ORDER, "The order", "Leave it symbolic.")
            self._given[m] = kernels.exact_kernel(parameter("The kernel", self._called(m, given[m])))
            self._kernels[m] = found = self._in_own_variables(m, self._given[m])
            if found.is_number and not (found.is_real and 0 <= found <= 1):
                raise HypertempoError(f"The kernel is a probability, so it cannot be {found.evalf(4)}.")
            if not symbol_names(m):
                kernels.check_symmetry(found, self._members(m), self.law)

    @classmethod
    def uniform(cls, order: Parameter, p: Parameter, n: int | None = None) -> Self:
        """The uniform random hypergraph: every set is joined with probability `p`.

        Parameters
        ----------
        order, n
            As for `HiddenVariables`.
        p : number or SymPy expression

        Returns
        -------
        HiddenVariables
        """
        return cls(order, 1, kernels.without_members("p", p), n)

    @classmethod
    def product(cls, order: Parameter, law: Any, scale: Parameter, n: int | None = None) -> Self:
        """The fitness model, with the kernel ``scale * h * h1 * ... * hm``.

        Parameters
        ----------
        order, law, n
            As for `HiddenVariables`.
        scale : number or SymPy expression

        Returns
        -------
        HiddenVariables
        """
        kernel = sp.Product(MEMBER[INDEX], (INDEX, 0, checked_order(order)))
        return cls(order, law, exact(kernels.without_members("scale", scale)) * kernel, n)

    @classmethod
    def additive(cls, order: Parameter, law: Any, scale: Parameter, n: int | None = None) -> Self:
        """The kernel ``scale * (h + h1 + ... + hm)``, of which `Hoad.hidden_variables` is a case.

        Parameters
        ----------
        order, law, n
            As for `HiddenVariables`.
        scale : number or SymPy expression

        Returns
        -------
        HiddenVariables
        """
        kernel = sp.Sum(MEMBER[INDEX], (INDEX, 0, checked_order(order)))
        return cls(order, law, exact(kernels.without_members("scale", scale)) * kernel, n)

    def _called(self, order: Parameter, function: Callable[..., Any]) -> Any:
        if not callable(function) or (isinstance(function, sp.Basic) and not isinstance(function, sp.Lambda)):
            return function
        members, names = self._members(order), self.law.names
        dummies = {x: sp.Dummy(x.name, **x.assumptions0) for x in kernels.components(*members)}
        arguments = [member.xreplace(dummies) for member in members]
        if names:
            vector: Any = namedtuple("vector", names)  # type: ignore[misc]
            arguments = [vector(*x) for x in arguments]
        try:
            kernel = function(*arguments)
        except (TypeError, AttributeError, IndexError, ValueError) as error:
            each = f"vectors with the law's components ({', '.join(names)})" if names else "SymPy symbols"
            raise HypertempoError(
                f"A kernel function must take {len(members)} {each} and use SymPy's functions, "
                f"such as sp.exp and sp.Piecewise. This one said: {error}"
            ) from error
        kernel = sp.sympify(kernels.without_members("The kernel function", kernel))
        return kernel.xreplace({dummy: x for x, dummy in dummies.items()})

    def _in_own_variables(self, order: Parameter, kernel: sp.Expr) -> sp.Expr:
        in_order = {s.name: s for s in exact(order).free_symbols}  # an order such as m + 1 keeps its m
        sizes = {"m": in_order.get("m", exact(order)), "N": self.size}
        kernel = kernel.xreplace({s: sizes[s.name] for s in kernel.atoms(sp.Symbol) if s.name in sizes})
        if symbol_names(order):
            if self.law.names:
                raise HypertempoError("A kernel of vectors needs a number for its order.")
            plain = kernel.xreplace({x: sp.Dummy() for x in kernel.atoms(sp.Sum, sp.Product)})
            if any(map(kernels.is_member, plain.free_symbols)):
                raise HypertempoError("With a symbolic order, write the kernel with Sum or Product over h[i].")
            return kernel
        kernel = kernels.written_out(kernel)
        members = self._members(order)
        own = {x.name: x for x in kernels.components(*members)}
        own |= {f"h0{x.name[1:]}": x for x in kernels.components(self.variable)}
        names = {x: f"{x.base}{x.indices[0]}" for x in kernel.atoms(sp.Indexed)}
        kernel = kernel.xreplace({x: sp.Symbol(name) for x, name in names.items()})
        # Such a pair is a component, also where the law has none. Alone, h_c may be a parameter.
        held = symbol_names(kernel)
        paired = {name for name in held if name.startswith("h1_") and name.replace("h1_", "h_") in held}
        found = {s: s.name for s in kernel.free_symbols if self._is_member(s) or s.name in paired}
        if extra := sorted(set(found.values()) - set(own)):
            raise HypertempoError(f"A kernel of order {order} is written in {members}, not {extra[0]}.")
        return kernel.xreplace({s: own[name] for s, name in found.items()})

    def _is_member(self, symbol: sp.Expr) -> bool:
        return kernels.is_member(symbol, of_vector=bool(self.law.names))

    @property
    def order(self) -> Parameter:
        return self.only_order()

    @property
    def kernel(self) -> sp.Expr:
        """The connection probability, in `variables`."""
        return self._kernels[self.order]

    @property
    def kernels(self) -> dict[Parameter, sp.Expr]:
        """The kernel of each order."""
        return dict(self._kernels)

    def member(self, i: int) -> sp.Symbol:
        """The symbol h, h1, h2 and so on, which is real if the law has negative values, and otherwise not negative.

        For a vector it is a `sympy.Tuple` of such symbols.
        """

        def symbol(suffix: str, low: sp.Expr) -> sp.Symbol:
            return sp.Symbol(f"h{i or ''}{suffix}", **{"real" if low.is_extended_negative else "nonnegative": True})

        names, low = self.law.names, self.law.support[0]
        return sp.Tuple(*map(symbol, (f"_{name}" for name in names), low)) if names else symbol("", low)

    def _members(self, order: Parameter) -> tuple[sp.Symbol, ...]:
        require_numbers(symbol_names(order))
        return tuple(map(self.member, range(order + 1)))

    @cached_property
    def variables(self) -> tuple[sp.Symbol, ...]:
        """The members ``h, h1, ..., hm``."""
        return self._members(self.order)

    @cached_property
    def parts(self) -> list[Self]:
        """The model of each order alone."""
        if len(self.orders) == 1:
            return [self]
        return [type(self)(m, self._given_laws[m], self._given[m], self.n) for m in self.orders]

    @property
    def candidates(self) -> sp.Expr:
        """The number of sets that hold a given node."""
        if self.is_large_and_sparse:
            return candidate_sets(None, self.order)
        return sp.binomial(self.size - 1, self.order)

    @cached_property
    def is_large_and_sparse(self) -> bool:
        """Whether N is a symbol and ``N**m`` times the kernel stays bounded as it grows."""
        if len(self.orders) > 1:
            return all(part.is_large_and_sparse for part in self.parts)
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
        if len(self.orders) > 1:
            return {"order": self.kernels, "law": self.law, "n": self.n}
        return {"order": self.order, "law": self.law, "kernel": self.kernel, "n": self.n}

    @property
    def unset(self) -> set[str]:
        return super().unset | symbol_names(self.size)

    @property
    def symbols(self) -> set[sp.Symbol]:
        in_kernels = free_symbols(self._kernels)
        return self.law.symbols | {s for s in in_kernels if not self._is_member(s)} | free_symbols(tuple(self.orders))

    def at(self, **values: Parameter) -> Self:
        """The same model with symbols or `n` set by name. An unknown name is an error."""
        values = check_substitutions(values, {*self.unset, "n", "N"})
        n = values.pop("n", values.pop("N", self.n))
        kernels_at = (self._kernel_at(kernel, values) for kernel in self._given.values())
        given = dict(zip(orders_at(self._given, values), kernels_at, strict=True))
        return type(self)(given, with_values(self._given_laws[self.orders[0]], values), n=n)

    def _kernel_at(self, kernel: sp.Expr, values: Mapping[str, Parameter]) -> sp.Expr:
        held = (s for s in kernel.free_symbols if s.name in values and not self._is_member(s))
        found = {s: kernels.without_members(s.name, values[s.name]) for s in held}
        powers = {s: as_exponent(found[s]) for s in kernels.in_exponents(kernel, sp.Symbol) if s in found}
        return substitute(kernel.xreplace(powers), {s.name: value for s, value in found.items()})

    def draw(self, seed: Seed = None) -> Self:
        (law,) = self._drawn_laws(fix_seed(seed), self.orders[0]).values()
        return self if law is self.law else type(self)(self._given, law, n=self.n)

    def of_order(self, order: Parameter = None) -> Self:
        return self if order is None else self.parts[self.orders.index(self.only_order(order))]

    def hidden_variables(self, t: Parameter = None, *, order: Parameter = None) -> Self:
        self.integration_time(t)
        return self.of_order(order)

    def law_of(self, order: Parameter = None) -> Law:
        return self.of_order(order).law

    @property
    def values(self) -> FloatArray:
        """The read-only hidden variable of each node of a drawn model: a number, or a row."""
        if not isinstance(self.law, PerNode):
            raise HypertempoError("This model has a law, not one value per node. Call model.draw(seed) first.")
        return self.law.values
