"""The command's entry point. Subcommands import the heavy libraries only when they run."""

import importlib
import importlib.util
import sys

import typer

from hypertempo.core.errors import HypertempoError
from hypertempo.export.tables import printable

COMMANDS = ("derive", "verify", "simulate", "measure", "fit", "surrogate", "percolation", "reproduce")

app = typer.Typer(
    help="Formulas, numbers and simulations for temporal higher-order networks.",
    epilog="Exit status: 0 success, 1 a check failed, 2 bad input.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for name in COMMANDS:
    if importlib.util.find_spec(f"hypertempo.cli.{name}"):
        app.command(name)(getattr(importlib.import_module(f"hypertempo.cli.{name}"), name))


def main() -> None:
    try:
        app(prog_name="hypertempo")
    except HypertempoError as error:
        print("Error:", *map(printable, str(error).split("\n")), file=sys.stderr)
        sys.exit(2)
