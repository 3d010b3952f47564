import doctest
import importlib
import pkgutil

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
