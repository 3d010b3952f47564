"""Check that each layer imports only from the layers below it."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

HEIGHT = {"core": 0, "measure": 1, "readwrite": 1, "theory": 2, "sim": 2, "numerics": 3, "api": 4}


def imported_layers(source: str) -> Iterator[tuple[int, str]]:
    """The line and layer of each import of this package. ruff bans the relative imports that could climb."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, second, *_ = f"{prefix}{alias.name}.".split(".")
                if package == "hypertempo":
                    yield node.lineno, second if second in HEIGHT else "api"


def violations(root: Path) -> Iterator[str]:
    for layer, height in HEIGHT.items():
        for path in sorted((root / layer).rglob("*.py")):
            for line, other in imported_layers(path.read_text(encoding="utf-8")):
                if other != layer and HEIGHT[other] >= height:
                    yield f"{path}:{line}: {layer} must not import {other}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path())) or None)
