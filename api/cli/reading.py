"""How a command reads files: the options that all commands share."""

import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from hypertempo import readwrite
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.atomic import sparing_inputs


def _option(description: str, **settings: Any) -> Any:
    return typer.Option(help=f"Reading: {description}", **settings)


def _step(text: str) -> float | str:
    return text if text.isalpha() else float(text)


def _start_and_end(text: str) -> tuple[str, str]:
    """Typer cannot repeat an option that takes two words."""
    start, _, end = text.partition("..")
    if not start or not end or end.startswith("."):
        raise HypertempoError(f"--gap takes START..END, such as 72000..115200, not {text!r}.")
    return start, end


@dataclass(frozen=True)
class Reading:
    """The options of every command that reads a file. They stand for the keywords of `readwrite.read`."""

    columns: Annotated[str | None, _option("the role of each column, such as i,j,t or t,members.")] = None
    resolution: Annotated[
        Any, _option("the width of a time step, or month, quarter or year.", parser=_step, metavar="STEP")
    ] = None
    window: Annotated[
        tuple[str, str] | None, _option("when observation began and ended, as numbers or dates.", metavar="START END")
    ] = None
    gap: Annotated[
        list[str] | None,
        _option("a time that was not observed, as numbers or dates; repeatable.", metavar="START..END"),
    ] = None
    silence: Annotated[
        float | None, _option("any longer time without a contact was not observed.", metavar="LENGTH")
    ] = None
    encoding: Annotated[str, _option("the text encoding, such as cp1252 or utf-16.")] = "utf-8"
    date_format: Annotated[str | None, _option("how dates are spelt: '%d/%m/%Y %H:%M', serial, number or 24h.")] = None
    decimal: Annotated[str | None, _option("the decimal mark, '.' or ','.")] = None
    skip_invalid: Annotated[
        bool, typer.Option("--skip-invalid", help="Reading: leave out rows without a node or a time, and count them.")
    ] = False

    def record(self, path: Path | str) -> Any:
        if not self.gap:
            return readwrite.read(path, gaps=self.silence, **self._keywords())
        record = readwrite.read(path, gaps=[_start_and_end(gap) for gap in self.gap], **self._keywords())
        return record if self.silence is None else record.without(record.silences(self.silence))

    def links(self, path: Path | str, names: list[str]) -> Any:
        from hypertempo.readwrite.reading import read_links

        return read_links(path, names, **self._keywords())

    def _keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name not in ("gap", "silence")}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the reading options, as its first argument, and keep it from writing over what it reads."""
    _, *own = inspect.signature(command).parameters.values()
    shared = inspect.signature(Reading).parameters
    names = [parameter.name for parameter in own]
    parameters = own + [parameter for name, parameter in shared.items() if name not in names]

    @wraps(command)
    def run(**arguments: Any) -> None:
        reading = Reading(**{name: arguments[name] for name in shared})
        with sparing_inputs():
            command(reading, **{name: arguments[name] for name in names})

    # Typer builds the options from these two.
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
