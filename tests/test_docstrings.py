import doctest
import importlib
import inspect
import pkgutil
import re

import networkx as nx
import numpy as np
import pytest
import sympy as sp

import hypertempo as ht

LAYERS = ("core", "theory", "numerics", "sim", "measure", "readwrite")
PACKAGES = [ht, *(importlib.import_module(f"hypertempo.{layer}") for layer in LAYERS)]
MODULES = [found.name for p in PACKAGES for found in pkgutil.walk_packages(p.__path__, f"{p.__name__}.")]


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"ht": ht, "nx": nx, "np": np, "sp": sp} | {layer: getattr(ht, layer) for layer in LAYERS[1:]}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not doctest.testmod(importlib.import_module(name), extraglobs=names, optionflags=flags).failed


def public_functions():
    """Each public function, under the name that users call."""
    for package in (ht, ht.laws, ht.clocks, ht.graphs, ht.plot, *PACKAGES[2:]):
        for name in package.__all__:
            member = getattr(package, name)
            if inspect.isfunction(inspect.unwrap(member)):
                yield f"{package.__name__}.{name}", member


def sections(docstring):
    """The text under each heading of a NumPy-style docstring."""
    _, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.M)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def faults(function):
    """What the docstring leaves out of the signature, and what it adds to it."""
    found = sections(inspect.getdoc(function) or "")
    entries = re.findall(r"^[^\s:][^:\n]*", found.get("Parameters", ""), flags=re.M)
    documented = set(re.findall(r"\w+", " ".join(entries)))
    signature = inspect.signature(function)
    omitted = [name for name in signature.parameters if name not in documented]
    unknown = sorted(documented - set(signature.parameters))
    keywords = inspect.getfullargspec(inspect.unwrap(function)).varkw
    if keywords and unknown:  # the options that **keywords takes are listed by name
        omitted = [name for name in omitted if name != keywords]
        unknown = []
    result = [f"omits {name}" for name in omitted] + [f"has no parameter {name}" for name in unknown]
    if signature.return_annotation not in (None, "None") and not found.keys() & {"Returns", "Yields"}:
        result.append("omits the result")
    return result


def test_every_public_function_documents_its_parameters_and_its_result():
    assert {name: found for name, function in public_functions() if (found := faults(function))} == {}


def test_an_incomplete_docstring_is_caught():
    def scaled(x, y, factor=1) -> float:
        """A multiple.

        Parameters
        ----------
        x, y : float
            The factor applies to both.
        scale : float
        """

    assert faults(scaled) == ["omits factor", "has no parameter scale", "omits the result"]
