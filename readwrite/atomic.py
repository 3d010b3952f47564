"""Output files appear whole or not at all, and never in place of a command's input."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from hypertempo.core.errors import HypertempoError

PathLike = str | os.PathLike[str]

_inputs: ContextVar[list[Path]] = ContextVar("inputs")


@contextmanager
def sparing_inputs() -> Iterator[None]:
    """Inside the block, no file that has been read can be written, under any of its names."""
    token = _inputs.set([])
    try:
        yield
    finally:
        _inputs.reset(token)


def mark_as_input(path: Path) -> None:
    _inputs.get([]).append(path)


def check_writable(path: PathLike, suffixes: Collection[str] = ()) -> Path:
    """Return `path` if a file can be written there and its name ends in one of `suffixes`, when given."""
    if not isinstance(path, str | os.PathLike):
        raise HypertempoError(f"Expected the path of the file to write, not {type(path).__name__}.")
    path = Path(path).expanduser()
    if suffixes and not path.name.lower().endswith(tuple(suffixes)):
        raise HypertempoError(f"The name {path.name!r} gives no format. End it in one of {', '.join(suffixes)}.")
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise HypertempoError(f"{path} is a folder or a device. Give the name of a file.")
        if target.exists() and any(map(target.samefile, _inputs.get([]))):
            raise HypertempoError(f"Writing to {path} would replace the data itself. Give the output another name.")
        if not target.parent.is_dir():
            raise HypertempoError(f"The folder {path.parent} does not exist. Create it, or write elsewhere.")
        if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
            raise HypertempoError(f"There is no permission to write {path}. Write elsewhere.")
    except OSError as error:
        raise HypertempoError(f"Cannot write {path}: {error.strerror}.") from error
    return path


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` once the block has succeeded.

    After an error or Ctrl-C the old file is as it was, and nothing else is left behind.

    Parameters
    ----------
    path : str or path
        Of the file to write.

    Yields
    ------
    pathlib.Path

    Examples
    --------
    >>> with atomic_write("table.csv") as temporary:
    ...     _ = temporary.write_text("order,activity")
    """
    target = check_writable(path).resolve()  # a symbolic link keeps pointing at the new file
    temporary = target.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        temporary.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(target)
    except OSError as error:
        raise HypertempoError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)
