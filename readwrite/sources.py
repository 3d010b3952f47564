"""Stage 1: from a path to the contents of its files, through folders, archives and compression."""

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
from hypertempo.core.limits import allowed_bytes
from hypertempo.readwrite.atomic import mark_as_input

BENSON_PART = re.compile(r"(?P<prefix>.*?)[-_.]?(?P<part>nverts|simplices|times)(\.txt)?(\.gz|\.bz2|\.xz|\.zip)?", re.I)
MEMORY_PER_BYTE = 5  # reading takes at least this many times the unpacked size
MAX_NESTING = 4  # an archive can hold itself

_COMPRESSED: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh[1-9]1AY": bz2, rb"\xfd7zXZ": lzma}
_ZIP, _TAR = rb"PK(\x03\x04|\x05\x06)", rb"(?s:.{257})ustar[\0 ]"
_SYSTEM = (".", "~$", "desktop.ini", "thumbs.db")
_NOT_DATA = re.compile(r"^(readme|licen[cs]e|citation|meta(data)?[._-]|ent\.)|\.(md|pdf|html?|png|jpe?g|bib)$", re.I)
_DAMAGE = OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError


@dataclass
class File:
    """The unpacked contents of one file."""

    name: str
    data: bytes

    def take_text(self, encoding: str) -> bytes:
        """Hand over the contents as UTF-8, with every line ending in a bare newline."""
        remedy = "If it is text, save it as UTF-8 or give its encoding, such as encoding='utf-16' or encoding='cp1252'."
        text, self.data = self.data, b""
        try:
            if encoding != "utf-8" or not text.isascii():
                text = text.decode(encoding).removeprefix("\ufeff").encode()
        except LookupError:
            raise HypertempoError(f"encoding={encoding!r} is not a text encoding. Try 'utf-8' or 'cp1252'.") from None
        except UnicodeError as error:
            raise HypertempoError(f"{self.name} is not {encoding} text ({error}). {remedy}") from None
        if b"\0" in text:
            raise HypertempoError(f"{self.name} holds zero bytes, so it is binary or not {encoding} text. {remedy}")
        return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def open_files(path: Path, notes: list[str]) -> list[File]:
    """The files that `path` stands for, without the empty ones."""
    files: list[File] = []
    try:
        for found in _paths(path):
            mark_as_input(found)
            if not path.is_dir() or _is_data(found.name, notes):
                files += _unpacked(File(found.name, found.read_bytes()), allowed_bytes() / MEMORY_PER_BYTE, notes)
    except OSError as error:
        raise HypertempoError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    filled = [file for file in files if file.data and not file.data.isspace()]
    if not filled:
        raise HypertempoError(f"{path} is empty. Check that it was saved or downloaded in full.")
    if len(filled) < len(files):
        notes.append(f"Empty files skipped: {len(files) - len(filled):,}.")
    return sorted(filled, key=lambda file: file.name)


def _paths(path: Path) -> list[Path]:
    """The files of a folder, Benson's three files by one of them or their prefix, or the file itself."""
    if path.is_dir():
        return sorted(filter(Path.is_file, path.iterdir()))
    named = BENSON_PART.fullmatch(path.name)
    if (path.exists() and not named) or not path.parent.is_dir():
        return [path]
    prefix = named["prefix"] if named else path.name.rstrip("-_.")
    parts = {}  # a file that is there both packed and unpacked counts once
    for found in [*sorted(path.parent.iterdir()), path]:
        if (match := BENSON_PART.fullmatch(found.name)) and match["prefix"] == prefix:
            parts[match["part"]] = found
    return list(parts.values()) or [path]


def _is_data(path: str, notes: list[str]) -> bool:
    if any(part.lower().startswith(_SYSTEM) for part in PurePath(path).parts if part != ".."):
        return False
    if skipped := _NOT_DATA.search(PurePath(path).name):
        notes.append(f"Skipped {path!r}, which by its name holds no contacts.")
    return not skipped


def _unpacked(file: File, room: float, notes: list[str], depth: int = 0) -> list[File]:
    """The plain files in `file`, which may fill `room` bytes. A workbook stays whole."""
    if not any(re.match(mark, file.data) for mark in (*_COMPRESSED, _ZIP, _TAR)):
        return [file]
    if depth == MAX_NESTING:
        raise LimitError(f"{file.name} holds archives more than {MAX_NESTING} deep. Unpack it first.")
    files: list[File] = []
    try:
        for name, stream in _members(file, notes):
            content = stream.read(int(room) + 1)
            if len(content) > room:
                raise LimitError(f"{file.name} unpacks to more than ht.budget lets reading take. Split it by time.")
            found = _unpacked(File(name, content), room, notes, depth + 1)
            room -= sum(len(member.data) for member in found)
            files += found
    except HypertempoError:
        raise
    except _DAMAGE as error:
        raise HypertempoError(f"{file.name} is damaged, truncated or locked ({error}). Get it again.") from error
    return [file] if any(member.name in ("[Content_Types].xml", "mimetype") for member in files) else files


def _members(file: File, notes: list[str]) -> Iterator[tuple[str, IO[bytes]]]:
    packed = io.BytesIO(file.data)
    if modules := [module for mark, module in _COMPRESSED.items() if re.match(mark, file.data)]:
        yield file.name, modules[0].open(packed)
    elif re.match(_ZIP, file.data):
        with zipfile.ZipFile(packed) as archive:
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
