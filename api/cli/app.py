"""The command's entry point. Subcommands import the heavy libraries only when they run."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

from hypertempo.cli.derive import derive
from hypertempo.cli.fit import fit
from hypertempo.cli.measure import measure
from hypertempo.cli.percolation import percolation
from hypertempo.cli.reproduce import reproduce
from hypertempo.cli.simulate import simulate
from hypertempo.cli.spread import spread
from hypertempo.cli.surrogate import surrogate
from hypertempo.cli.verify import verify
from hypertempo.core.errors import HypertempoError
from hypertempo.core.progress import show_notices
from hypertempo.core.tables import printable

ALLOCATIONS_PER_COLLECTION = 100_000  # Python's default is 700 to 2,000

app = typer.Typer(
    help="Formulas, numbers and simulations for temporal higher-order networks.",
    epilog="Exit status: 0 success, 1 a check failed, 2 bad input, 130 Ctrl-C.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (derive, verify, simulate, measure, fit, surrogate, percolation, spread, reproduce):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        import hypertempo as ht

        print(ht.__version__)
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Imports and compiling make a million lasting objects. Searching them for garbage, during the run and again
    # at exit, would take 40% of a short command's time.
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    atexit.register(gc.freeze)
    show_notices("--json" not in sys.argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # results hold Greek letters, also when redirected on Windows
    try:
        app(prog_name="hypertempo")
    except HypertempoError as error:
        print("Error:", *map(printable, str(error).split("\n")), file=sys.stderr)
        sys.exit(2)
