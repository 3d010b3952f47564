"""An edge list as a network, with the columns that give each link its own alpha, tau, sigma or closure."""

from collections.abc import Collection
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import polars as pl

from hypertempo.core.arrays import IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.network import Network
from hypertempo.readwrite.assembly import build_network
from hypertempo.readwrite.convert import network_of
from hypertempo.readwrite.names import LINK_VALUES
from hypertempo.readwrite.rows import checked_roles, pairs_of, table_record, truths
from hypertempo.readwrite.tables import DATES, Request, Table, as_text
from hypertempo.readwrite.times import parse_times

Links = tuple[Network, dict[str, list[Any]]]


def table_links(table: Table, names: Collection[str], request: Request) -> Links:
    """The network of a table, whatever its times, and the value on each link of those `names` that have a column."""
    roles = checked_roles(table, request, need_time=False)
    if "i" not in roles or table.stated:
        return network_of(table_record(table, request)), {}
    nodes, (u, v) = pairs_of(table, roles, request)
    kept = u != v
    if "active" in roles:
        kept &= truths(table, roles["active"])
    network, link = build_network(nodes, u, v, kept, request)
    values = {}
    for k in sorted(set(range(table.width)) - set(roles.values())):
        name = LINK_VALUES.get(table.title(k).strip().lower(), "")
        if name in values:
            raise HypertempoError(f"{table.name} has two columns for {name}. Remove or rename one.")
        if name in names:
            values[name] = _by_link(replace(table, rows=table.rows.filter(kept)), k, network, link, request)
    return network, values


def _by_link(table: Table, k: int, network: Network, link: IntArray, request: Request) -> list[Any]:
    """The value of each link, on which its rows must agree."""
    values = _numbers(table, k, request)
    floats, first = values.astype(float), np.unique(link, return_index=True)[1]
    problems = {"has no": np.isnan(floats), "is repeated with a different": floats != floats[first][link]}
    for problem, is_wrong in problems.items():
        for row in np.flatnonzero(is_wrong)[:1]:
            table.refuse(row, f"the link {network.links[link[row]]!r} {problem} {table.title(k)}. Give it one value.")
    return values[first].tolist()


def _numbers(table: Table, k: int, request: Request) -> np.ndarray:
    """Decimals as floats, fractions such as 3/10 exactly, and NaN for a missing value."""
    if table.kinds[k] in DATES:
        table.refuse(0, f"{table.title(k)} holds dates, as a spreadsheet makes of 3/10. Write decimals such as 0.3.")
    cells = as_text(table.column(k))
    is_fraction = cells.str.contains(r"^-?\d{1,18}/[1-9]\d{0,17}$").fill_null(False)
    decimals = table.rows.with_columns(pl.when(~is_fraction).then(cells).alias(str(k)))
    values = parse_times(replace(table, rows=decimals), k, replace(request, date_format=None), "number").astype(object)
    values[is_fraction.to_numpy()] = list(map(Fraction, cells.filter(is_fraction)))
    return values
