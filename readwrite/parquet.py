"""Parquet: a row for each interval or group, and the rest of the record in the file's metadata."""

import io
import json
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.contacts import Contacts
from hypertempo.core.errors import HypertempoError
from hypertempo.core.limits import check_memory
from hypertempo.readwrite.convert import numbered_frame
from hypertempo.readwrite.labels import label_series, plain_labels
from hypertempo.readwrite.objects import frame_table
from hypertempo.readwrite.sources import File
from hypertempo.readwrite.stored import (
    KEY,
    Header,
    decode,
    encode,
    header_of,
    restoring,
    stored_contacts,
    stored_groups,
    stored_nodes,
)
from hypertempo.readwrite.tables import Record, Table

MAGIC = b"PAR1"
BYTES_A_ROW = 80
PIECE = 2**25  # Arrow refuses a file in which one value of the metadata passes 100 MB


def write_parquet(record: Record, path: Path) -> None:
    entries, names = header_of(record), _names(record.nodes)
    if record.attributes:
        entries["attributes"] = {name: encode(dict(values), str) for name, values in record.attributes.items()}
    header = json.dumps(entries, allow_nan=False)
    if isinstance(record, Contacts):
        frame = numbered_frame(record, names)
    else:
        frame = pl.DataFrame(
            {"group": np.repeat(np.arange(len(record)), record.sizes), "members": names.gather(record.members)}
        )
        frame = frame.set_sorted("group").group_by("group", maintain_order=True).agg("members")
        frame = frame.select(t=pl.Series(record.time), members="members")
        if record.initiator is not None:
            frame = frame.with_columns(initiator=names.gather(record.initiator))
    pieces = [header[first : first + PIECE] for first in range(0, len(header), PIECE)]
    frame.write_parquet(path, metadata={_key(k): piece for k, piece in enumerate(pieces)})


def read_parquet(file: File) -> Record | Table:
    """The record that `write_parquet` stored, or the table of any other Parquet file."""
    try:
        metadata = pl.read_parquet_metadata(io.BytesIO(file.data))
        rows = pl.scan_parquet(file.data)
        count = rows.select(pl.len()).collect().item()
        check_memory(BYTES_A_ROW * count, f"Reading the {count:,} rows of {file.name}", "Pass a part of it as a frame.")
        frame = rows.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise HypertempoError(f"{file.name} is a damaged or truncated Parquet file. Copy or write it again.") from error
    if KEY not in metadata:
        return frame_table(frame, file.name)
    with restoring(file.name):
        header = json.loads("".join(metadata.get(_key(k), "") for k in range(len(metadata))))
        attributes = {name: decode(values) for name, values in header.get("attributes", {}).items()}
        return replace(_record(header, stored_nodes(header, file.name), frame), attributes=attributes)


def _record(header: Header, nodes: Sequence[Hashable], frame: pl.DataFrame) -> Record:
    if header["record"] == "contacts":
        u, v = (_numbers(frame[end], nodes) for end in "ij")
        return stored_contacts(header, nodes, u, v, frame["start"].to_numpy(), frame["end"].to_numpy())
    sizes = frame["members"].list.len().to_numpy()
    members = _numbers(frame["members"].explode().drop_nulls(), nodes)
    initiator = _numbers(frame["initiator"], nodes) if header["initiators"] else None
    return stored_groups(header, nodes, sizes, members, frame["t"].to_numpy(writable=True), initiator)


def _key(piece: int) -> str:
    return f"{KEY}.{piece}" if piece else KEY


def _names(nodes: Sequence[Hashable]) -> pl.Series:
    """A column has one type. Labels of other or mixed types go in as Python spells them: 2 and '2'."""
    labels = label_series(nodes)
    return labels if labels.dtype != pl.Object else pl.Series(list(map(repr, plain_labels(nodes))))


def _numbers(column: pl.Series, nodes: Sequence[Hashable]) -> IntArray:
    if isinstance(nodes, range) and nodes == range(len(nodes)):
        if not column.is_between(0, len(nodes) - 1).all(ignore_nulls=False):
            raise ValueError("a row has an unknown node")
        return column.cast(pl.Int32).to_numpy(writable=True)
    numbers = column.replace_strict(_names(nodes), np.arange(len(nodes))).cast(pl.Int32)
    if numbers.has_nulls():
        raise ValueError("a row has no node")
    return numbers.to_numpy(writable=True)
