"""From a path to the contents of its files, through folders, archives and compression."""

import bz2
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import IO, Any

from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.readwrite.atomic import mark_as_input

# Contact rows pack 4 to 40 times. Far beyond that, an archive is a mistake or a trap.
MAX_PACKING_RATIO = 100
ALWAYS_UNPACKED_BYTES = 2**26
MAX_UNPACKED_BYTES = 2**31
MAX_NESTING = 4

BENSON_PART = re.compile(r"(?P<prefix>.*?)[-_.]?(?P<part>nverts|simplices|times)(\.txt)?(\.gz|\.bz2|\.xz|\.zip)?", re.I)
_COMPRESSED: dict[bytes, Any] = {
    b"\x1f\x8b": gzip,
    **{b"BZh%d1AY" % level: bz2 for level in range(1, 10)},
    b"\xfd7zXZ": lzma,
}
_HIDDEN = re.compile(r"(^|/)(\.[^./]|__MACOSX)")
_NOT_DATA = re.compile(r"^(readme|licen[cs]e|citation|meta(data)?[._-])|\.(md|pdf|html?|png|jpe?g|bib)$", re.I)
_DAMAGE = (
    OSError,
    EOFError,
    RuntimeError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    tarfile.TarError,
)


@dataclass
class File:
    """The unpacked contents of one file."""

    name: str
    data: bytes

    def take_text(self, encoding: str) -> bytes:
        """Hand over the contents as UTF-8, with every line ending in a bare newline."""
        remedy = "If it is text, save it as UTF-8 or give its encoding, such as encoding='utf-16' or encoding='cp1252'."
        text = io.BytesIO()
        try:
            source = io.TextIOWrapper(io.BytesIO(self.data), encoding)
            text.write(source.read(1).removeprefix("\ufeff").encode())
            while block := source.read(2**20):
                text.write(block.encode())
        except LookupError:
            raise HypertempoError(f"encoding={encoding!r} is not a text encoding. Try 'utf-8' or 'cp1252'.") from None
        except UnicodeError as error:
            near = (
                f" near {error.object[max(error.start - 15, 0) : error.end + 15]!r}"
                if isinstance(error, UnicodeDecodeError)
                else ""
            )
            raise HypertempoError(f"{self.name} is not {encoding} text{near}. {remedy}") from None
        self.data = b""
        if b"\0" in text.getvalue():
            raise HypertempoError(f"{self.name} holds zero bytes, so it is binary or not {encoding} text. {remedy}")
        return text.getvalue()


def open_files(path: Path, notes: list[str]) -> list[File]:
    """The files that `path` stands for, of which none is empty."""
    try:
        files = [file for found in _paths(path, notes) for file in _open(found, notes)]
    except OSError as error:
        raise HypertempoError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    filled = [file for file in files if re.search(rb"\S", file.data)]
    if not filled:
        raise HypertempoError(f"{path} is empty. Check that it was saved or downloaded in full.")
    if len(filled) < len(files):
        notes.append(f"Empty files skipped: {len(files) - len(filled):,}.")
    return filled


def unpacking_allowance(packed_bytes: int) -> int:
    """How many bytes a file of this size may unpack to."""
    return min(max(ALWAYS_UNPACKED_BYTES, MAX_PACKING_RATIO * packed_bytes), MAX_UNPACKED_BYTES)


def _paths(path: Path, notes: list[str]) -> list[Path]:
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.iterdir()))
        for found in files:
            mark_as_input(found)
        return [found for found in files if _is_data(found.name, notes)]
    named = BENSON_PART.fullmatch(path.name)
    if (named or not path.exists()) and path.parent.is_dir():
        prefix = named["prefix"] if named else path.name.rstrip("-_.")
        parts = [(found, BENSON_PART.fullmatch(found.name)) for found in sorted(path.parent.iterdir())]
        # A file that is there both packed and unpacked counts once.
        if siblings := {part["part"]: found for found, part in parts if part and part["prefix"] == prefix}:
            return list((siblings | ({named["part"]: path} if named else {})).values())
    return [path]


def _is_data(name: str, notes: list[str]) -> bool:
    if _HIDDEN.search(name):
        return False
    if skipped := _NOT_DATA.search(PurePath(name).name):
        notes.append(f"Skipped {name!r}, which by its name holds no contacts.")
    return not skipped


def _open(path: Path, notes: list[str]) -> list[File]:
    pending = [(File(path.name, path.read_bytes()), 0)]
    mark_as_input(path)
    left = allowance = unpacking_allowance(len(pending[0][0].data))
    files = []
    while pending:
        file, depth = pending.pop()
        if not _is_packed(file.data):
            files.append(file)
            continue
        if depth == MAX_NESTING:
            raise LimitError(f"{path} holds archives more than {MAX_NESTING} deep. Unpack it first.")
        try:
            for name, stream in _members(file, notes):
                pending.append((File(name, stream.read(left + 1)), depth + 1))
                if (left := left - len(pending[-1][0].data)) < 0:
                    raise LimitError(
                        f"{path} unpacks to more than {allowance:,} bytes, the limit for an archive of its size. "
                        "If you trust it, unpack it and read the result."
                    )
        except HypertempoError:
            raise
        except _DAMAGE as error:
            raise HypertempoError(
                f"{file.name} is a damaged, truncated or locked archive ({error}). Download or pack it again."
            ) from error
    return sorted(files, key=lambda file: file.name)


def _is_packed(data: bytes) -> bool:
    return data.startswith((*_COMPRESSED, b"PK\x03\x04", b"PK\x05\x06")) or data[257:263] in (b"ustar\0", b"ustar ")


def _members(file: File, notes: list[str]) -> Iterator[tuple[str, IO[bytes]]]:
    packed = io.BytesIO(file.data)
    if module := next((module for magic, module in _COMPRESSED.items() if file.data.startswith(magic)), None):
        yield file.name, module.open(packed)
    elif file.data.startswith(b"PK"):
        with zipfile.ZipFile(packed) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                raise HypertempoError(f"{file.name} is a spreadsheet or office document. Save the sheet as CSV.")
            for entry in archive.infolist():
                if not entry.is_dir() and _is_data(entry.filename, notes):
                    yield entry.filename, archive.open(entry)
    else:
        with tarfile.open(fileobj=packed) as bundle:
            for member in bundle:
                if member.isfile() and _is_data(member.name, notes) and (stream := bundle.extractfile(member)):
                    yield member.name, stream
            # tarfile stops without a word at a cut between two members.
            if not file.data.endswith(bytes(tarfile.BLOCKSIZE)) or bundle.offset >= len(file.data):
                raise EOFError("its end marker is missing")
