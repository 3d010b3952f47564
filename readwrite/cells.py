"""The columns of a table that have a role, gathered block by block so that their text never piles up."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple, NoReturn

import numpy as np
import polars as pl

from hypertempo.core.arrays import FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.assembly import Request
from hypertempo.readwrite.columns import spelt
from hypertempo.readwrite.evidence import Column, Roles
from hypertempo.readwrite.labels import Numbered, number_labels
from hypertempo.readwrite.tables import Table
from hypertempo.readwrite.times import parse_times

_TIMES = ("t", "start", "end", "duration")


class Coded(NamedTuple):
    """The column whose cell k is ``values[codes[k]]``."""

    values: pl.Series
    codes: IntArray

    @classmethod
    def of(cls, cells: pl.Series, *, as_text: bool = False) -> "Coded":
        if as_text and cells.dtype != pl.String:
            if cells.has_nulls() or (ints := cells.to_numpy()).max(initial=0) > 2**20:
                return cls.of(cells.cast(pl.String))
            seen = np.bincount(ints) > 0
            return cls(pl.Series(np.flatnonzero(seen)).cast(pl.String), (np.cumsum(seen, dtype=np.int32) - 1)[ints])
        if cells.dtype != pl.String:
            return cls(cells, np.arange(len(cells), dtype=np.int32))
        values = cells.unique(maintain_order=True)
        codes = cells.cast(pl.Enum(values.drop_nulls())).to_physical().cast(pl.Int32)
        if values.has_nulls():
            values, codes = values.drop_nulls().extend_constant(None, 1), codes.fill_null(len(values) - 1)
        return cls(values + "", codes.to_numpy(writable=True))  # a copy, which lets go of the block's text

    @classmethod
    def joined(cls, blocks: Sequence["Coded"]) -> "Coded":
        starts = np.cumsum([0, *(len(block.values) for block in blocks)]).tolist()
        codes = np.concatenate([block.codes + start for block, start in zip(blocks, starts, strict=False)])
        return cls(pl.concat([block.values for block in blocks]), codes)


class Cells:
    """Each column is handed out once, and is freed then."""

    def __init__(self, table: Table, roles: Roles, request: Request) -> None:
        self.table, self.roles, self.request = table, roles, request
        self._spelling = request.spelling._replace(continental=table.separator == ";" and not table.preamble)
        # Times are first tried as plain numbers, which need no second look at their text.
        plain = table.is_text and not any(self._spelling) and "date" not in roles
        numbers: dict[str, list[FloatArray]] = {role: [] for role in roles if role in _TIMES and plain}
        coded: dict[str, list[Coded]] = {role: [] for role in roles if role not in (*_TIMES, "date")}
        rows, self.part_sizes = [], np.zeros(len(table.parts), int)
        for part, block in table.blocks():
            if request.columns is None and "ragged" in block.columns and block["ragged"].any():
                raise HypertempoError(
                    f"{table.parts[part].locate(block.filter('ragged')['row'][0])}: this row does not have the "
                    f"{table.width} cells of the others. Correct or remove it, or give columns={spelt(roles)!r} "
                    "to read those columns whatever follows them. If each row is a group, give columns='t,members'."
                )
            self.part_sizes[part] += len(block)
            rows.append(block["row"].to_numpy(writable=True))
            for role, blocks in coded.items():
                blocks.append(Coded.of(block[str(roles[role])], as_text=table.is_text))
            for role in list(numbers):
                numbers[role].append(block[str(roles[role])].cast(pl.Float64, strict=False).to_numpy(writable=True))
                if not np.all(np.abs(numbers[role][-1]) < 1e100):
                    del numbers[role]
        self._row = np.concatenate(rows)
        if not len(self._row) and not table.preamble:
            raise HypertempoError(f"{table.name} has no rows.")
        self._numbers = {role: np.concatenate(numbers.pop(role)) for role in list(numbers)}
        self._coded = {role: Coded.joined(coded.pop(role)) for role in list(coded)}

    def __len__(self) -> int:
        return len(self._row)

    def refuse(self, position: int, problem: str) -> NoReturn:
        part = self.table.parts[np.searchsorted(np.cumsum(self.part_sizes), position, side="right")]
        raise HypertempoError(f"{part.locate(int(self._row[position]))}: {problem}")

    def title(self, role: str) -> str:
        return self.table.header[self.roles[role]] if self.table.header else ""

    def kind_of(self, role: str) -> str:
        """What a column of times holds, as `Column.kind`."""
        if self._spelling.date_format not in (None, "number") and role != "duration":
            return "moment"
        values = self.table.sample[self.roles[role]].head(101)
        return "clock" if values.dtype == pl.Duration else Column.of(values).kind

    @cached_property
    def kind(self) -> str:
        return self.kind_of("t" if "t" in self.roles else "start")

    def column(self, role: str) -> Coded:
        return self._coded.pop(role)

    def gather(self, cell: pl.Expr) -> Coded:
        """Go through the table again for a column that was not kept."""
        columns = (block.select(cell).to_series() for _, block in self.table.blocks())
        return Coded.joined([Coded.of(column, as_text=self.table.is_text) for column in columns])

    def labels(self, *roles: str) -> Numbered:
        """The labels, and as numbers each of `roles`, then any never-active links and silent nodes."""
        columns = list(map(self.column, roles))
        for role, (values, codes) in zip(roles, columns, strict=True):
            missing = (values.fill_nan(None) if values.dtype.is_float() else values).is_null().to_numpy()
            if missing.any():
                what = "group" if role == "group" else "node"
                self.refuse(int(np.argmax(missing[codes])), f"a {what} is missing. Correct or remove the row.")
        if (stated := self.table.preamble) and "group" not in roles:
            columns += [Coded.of(pl.Series(x, dtype=pl.String)) for x in (list(chain(*stated.links)), stated.nodes)]
            columns = [Coded(values.str.strip_prefix("'"), codes) for values, codes in columns]
        labels, numbers = number_labels([values for values, _ in columns], from_text=self.table.is_text)
        return labels, [number[codes] for number, (_, codes) in zip(numbers, columns, strict=True)]

    def times(self, role: str) -> FloatArray:
        if role in self._numbers:
            return self._numbers.pop(role)
        cell, spelling = pl.col(str(self.roles[role])), self._spelling
        if role == "duration":
            spelling = spelling._replace(date_format=None)
        elif "date" in self.roles:
            cell = pl.concat_str(str(self.roles["date"]), cell, separator=" ")
        values, codes = self.gather(cell)

        def refuse(value: int, problem: str) -> NoReturn:
            self.refuse(int(np.argmax(codes == value)), problem)

        return parse_times(values, spelling, refuse, self.request.notes)[codes]

    def close(self) -> None:
        """Free the file's text, once no row can be refused any more."""
        self.table.parts.clear()
        self._row = self._row[:0].copy()
