"""Stage 3: the role of each column, from `columns=`, a format's marker, the header's names, or hard tests."""

from collections.abc import Iterator
from typing import NoReturn

import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import SPELL_WORDS, entries, named_roles, spelt, twins, words
from hypertempo.readwrite.request import Columns
from hypertempo.readwrite.tables import DATES, NUMBERS, Roles, Table
from hypertempo.readwrite.times import rough_numbers

_FORMS = [
    {"i", "j"},
    {"t", "i", "j"},
    {"start", "end", "i", "j"},
    {"t", "duration", "i", "j"},
    {"t", "group", "node"},
    {"t", "group", "node", "initiator"},
    {"t", "members"},
]
_OPTIONAL = {"date", "active"}
_NOT_TIMES = {"weight", "w", "count", "value", "strength", "distance", "rssi", "id", "index", "row", "unnamed"}
_NOT_TIMES |= SPELL_WORDS["duration"]
LAYOUTS = (
    "t i j",
    "i j t",
    "i j _ t",
    "start end i j",
    "i j start end",
    "t i j duration",
    "i j t duration",
    "t duration i j",
    "i j duration t",
    "i j",
)
_CALENDAR = {*DATES, "unix"}
_FIRST_ROWS = 5000  # these mostly decide, which saves testing all

Values = dict[int, pl.Series]


def assign_roles(table: Table, columns: Columns, *, need_time: bool = True) -> Roles:
    """The position of each role. A plain edge list has only i and j."""
    if table.roles:
        return table.roles
    if columns is not None:
        return _given(table, columns)
    roles = named_roles(table.header or ())
    if len(roles) == table.width and set(roles) in _FORMS:
        return roles
    if table.width < 2 or table.rows.is_empty():
        raise HypertempoError(f"{table.name} holds no contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    roles = _with_date(table, roles)
    free = [k for k in range(table.width) if k not in roles.values() and not _is_ignored(table, k)]
    if roles.keys() <= {"date"}:
        return roles | _from_values(table, free, roles, need_time=need_time)
    return _completed(table, roles, free, need_time=need_time)


def _with_date(table: Table, roles: Roles) -> Roles:
    """The roles of a table in which the date and the time of day have a column each."""
    days = [k for k, kind in enumerate(table.kinds) if kind == "day"]
    clocks = [k for k, kind in enumerate(table.kinds) if kind == "clock"]
    time = roles.get("t", roles.get("start"))
    if len(days) != 1 or not clocks:
        return roles
    if time == days[0] and "t" in roles and len(clocks) == 1:
        return roles | {"date": days[0], "t": clocks[0]}
    if time in clocks or (time is None and "unix" not in table.kinds):
        return roles | {"date": days[0]}
    return roles


def _is_ignored(table: Table, k: int) -> bool:
    """Whether a column is empty, or is the unnamed index that pandas and R write first."""
    return table.kinds[k] == "empty" or (k == 0 and table.header is not None and not table.header[0])


def _completed(table: Table, roles: Roles, free: list[int], *, need_time: bool) -> Roles:
    """The roles of a header that names some. The others need a column that can be nothing else."""
    if not roles.keys() & {"i", "node", "members"}:
        if len(free) != 2:
            _ask(table, [], roles)
        are_twins = any([i, j] == free for i, j, _ in twins(table.header or ()))
        are_names = {table.kinds[k] for k in free} == {"text"} and _share_labels(*map(table.column, free))
        if not (are_twins or are_names):
            _ask(table, [], roles)
        return roles | dict(zip("ij", free, strict=True))
    if "i" in roles and table.kinds[roles["i"]] in DATES:  # from and to
        _ask(table, [], roles)
    if roles.keys() & {"t", "start"} or ("i" in roles and not need_time):
        return roles
    dated = [k for k in free if table.kinds[k] in {*DATES, "unix"}]
    numbers = [k for k in free if table.kinds[k] in NUMBERS and not _NOT_TIMES & set(words(table.title(k)))]
    if len(dated) == 1:
        return roles | {"t": dated[0]}
    if dated or numbers:
        layouts = [{"t": k} for k in dated or numbers]
        _ask(table, [*layouts, {}] if "i" in roles else layouts, roles)
    if "i" not in roles:
        raise HypertempoError(f"{table.name} has groups but no times. Add a column t.")
    return roles


def _given(table: Table, columns: Columns) -> Roles:
    header = [title.lower() for title in table.header or ()]
    positions: dict[str, list[int]] = {}
    for position, (role, unit, title) in enumerate(given := entries(columns)):
        if title and title not in header:
            raise HypertempoError(f"{table.name} has no column named {title!r}. Its header is {table.header}.")
        if role in _OPTIONAL.union(*_FORMS):
            positions.setdefault(role, []).append(header.index(title) if title else position)
            if unit:
                table.units[positions[role][0]] = unit
    if "duration" in positions and "start" in positions:
        positions["t"] = positions.pop("start")
    used = [k for found in positions.values() for k in found]
    spanning = {role for role, found in positions.items() if len(found) > 1}
    if positions.keys() - _OPTIONAL not in _FORMS or len(set(used)) < len(used) or spanning - {"i", "j", "node"}:
        raise HypertempoError(
            f"columns={columns!r} does not describe a contact. Give the role of each column in order, with _ for one "
            "to skip: 't,i,j', 'i,j,_,t', 'start,end,i,j', 't,group,node' or 't,members'. Or use names, as in "
            "'t=when,i=who,j=whom'."
        )
    if given[-1].role == "members" and not given[-1].title and len(given) < table.width:
        raise HypertempoError(f"The members in {table.name} must be one column of lists. Mark those after it with _.")
    if max(used) >= table.width:
        raise HypertempoError(f"columns={columns!r} needs more columns than the {table.width} of {table.name}.")
    for role in spanning:
        table.rows = table.rows.with_columns(pl.concat_str(map(str, positions[role]), separator="+"))
    return {role: found[0] for role, found in positions.items()}


def _ask(table: Table, layouts: list[Roles], known: Roles) -> NoReturn:
    rows = [table.header or (), *table.rows.select(map(str, range(table.width))).head(3).rows()]
    lines = ("  ".join(str(cell) for cell in row if cell is not None) for row in rows)
    shown = "".join(f"\n  {line[:100]}" for line in lines if line)
    if layouts:
        advice = "Give the one that is meant: " + " or ".join(f"columns={spelt(known | x)!r}" for x in layouts) + "."
    else:
        advice = (
            "Give their roles in columns=, in order with _ for a column to skip, or by name as t=NAME,i=NAME,j=NAME. "
            "A node that spans two columns is i=NAME+NAME, and the role of a list of nodes is members."
        )
    raise HypertempoError(f"{table.name} does not settle which columns are the time and the nodes.{shown}\n{advice}")


def _from_values(table: Table, free: list[int], known: Roles, *, need_time: bool) -> Roles:
    """The layout of the columns `free`, if the tests leave one and it leaves no number unexplained."""
    if len(free) == 2 and not DATES & {table.kinds[k] for k in free}:
        return dict(zip("ij", free, strict=True))
    for size in sorted({min(_FIRST_ROWS, len(table.rows)), len(table.rows)}):
        values = _values(table, free, size)
        left = _left(table, values)
        if len({(layout["i"], layout["j"]) for layout in left}) != 1:
            continue
        if not need_time:
            return {role: left[0][role] for role in "ij"}
        whole = [x for x in left if _uses_every_number(table, values, x) and not _overlaps(table, values, x)]
        if len(whole) == 1 and _is_sure(table, values, whole[0]):
            return whole[0]
    _ask(table, left, known)


def _share_labels(one: pl.Series, other: pl.Series) -> bool:
    """Whether half of the labels of each column are in the other too, as for the two nodes of a pair."""
    first, second = (set(column.unique().drop_nulls().to_list()) for column in (_comparable(one), _comparable(other)))
    return 2 * len(first & second) >= max(len(first), len(second), 1)


def _comparable(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object or column.dtype.is_nested():
        return pl.Series(list(map(str, column.to_list())), dtype=pl.String)
    return column


def _values(table: Table, free: list[int], size: int) -> Values:
    values = {}
    for k in free:
        cells = _comparable(table.column(k).head(size))
        values[k] = rough_numbers(cells) if table.kinds[k] in NUMBERS else cells
    if len(free) == 4 and table.kinds[free[2]] == "whole" and (values[free[2]] == 1).all():
        del values[free[2]]  # Network Repository writes a weight of 1 before the time
    if len(free) > 3 and set(table.sample(free[1])) == {"CONN"}:
        del values[free[1]]  # the traces of the ONE simulator
    return values


def _placed(values: Values) -> Iterator[Roles]:
    """Each layout on the columns, and again past the first if that may number the rows."""
    free = list(values)
    starts = [free]
    if free and _counts_rows(values[free[0]]):
        starts.append(free[1:])
    for columns in starts:
        for roles in map(str.split, LAYOUTS):
            if len(roles) <= len(columns):
                yield {role: k for role, k in zip(roles, columns, strict=False) if role != "_"}


def _left(table: Table, values: Values) -> list[Roles]:
    possible = []
    for layout in _placed(values):
        if layout not in possible and _is_possible(table, values, layout):
            possible.append(layout)
    pairs = {(layout["i"], layout["j"]) for layout in possible}
    sharing = {(i, j) for i, j in pairs if _share_labels(values[i], values[j])}
    if table.header and not sharing:  # under names that were not understood, these may be two kinds of thing
        return []
    # A column that shares its labels with one neighbour is no node beside its other neighbour.
    refuted = {pair for pair in pairs - sharing if any(set(pair) & set(other) for other in sharing)}
    return [layout for layout in possible if (layout["i"], layout["j"]) not in refuted]


def _is_possible(table: Table, values: Values, layout: Roles) -> bool:
    """Whether each column holds what its role needs."""
    kind = {role: table.kinds[k] for role, k in layout.items()}
    column = {role: values[k] for role, k in layout.items()}
    time = kind.get("t") or kind.get("start")
    if kind["i"] != kind["j"] or kind["i"] not in ("text", "whole") or time == "text":
        return False
    if (column["i"] == column["j"]).all() or _is_negative(column["i"]) or _is_negative(column["j"]):
        return False
    if time not in _CALENDAR and _CALENDAR & {table.kinds[k] for k in values}:
        return False
    if "end" in layout:
        is_alike = kind["end"] == time or {kind["end"], time} == {"whole", "fraction"}
        return is_alike and (time in DATES or (column["start"] <= column["end"]).all())
    if "duration" in layout:
        return kind["duration"] in ("whole", "fraction") and (column["duration"] >= 0).all()
    return time is None or column["t"].n_unique() > 1 or (kind["i"] == "text" and layout["t"] < layout["i"])


def _uses_every_number(table: Table, values: Values, layout: Roles) -> bool:
    """A number that is left over could be a duration or an end, unless it is negative, like a signal's strength."""
    unused = values.keys() - layout.values()
    return all(table.kinds[k] == "text" or _is_negative(values[k]) for k in unused)


def _counts_rows(column: pl.Series) -> bool:
    return column.dtype.is_float() and len(column) > 1 and (column.sort().diff() == 1).all()


def _is_negative(column: pl.Series) -> bool:
    return column.dtype.is_float() and (column < 0).all()


def _overlaps(table: Table, values: Values, layout: Roles) -> bool:
    """Whether a pair would be in two contacts at once. This tells ends from durations among plain numbers."""
    first = layout.get("start", layout.get("t"))
    if first is None or not layout.keys() & {"end", "duration"} or table.kinds[first] in _CALENDAR:
        return False
    end = values[layout["end"]] if "end" in layout else values[first] + values[layout["duration"]]
    rows = pl.DataFrame({"i": values[layout["i"]], "j": values[layout["j"]], "start": values[first], "end": end})
    overlap = pl.col("start") < pl.col("end").shift().over("i", "j")
    return rows.unique().sort("start").select(overlap.any()).item()


def _is_sure(table: Table, values: Values, layout: Roles) -> bool:
    """Whether the times cannot be weights or row numbers, and a duration cannot be a weight."""
    first = layout.get("start", layout.get("t"))
    if "duration" in layout:
        return False
    if first is None:
        return table.kinds[layout["i"]] == "text" or _share_labels(values[layout["i"]], values[layout["j"]])
    if table.kinds[first] in _CALENDAR:
        return True
    if _counts_rows(values[min(values)]):
        return False
    if first < layout["i"] or "end" in layout:
        return True
    pairs_return = pl.DataFrame([values[layout["i"]].alias("i"), values[layout["j"]].alias("j")]).is_duplicated().any()
    return pairs_return and values[first].drop_nulls().is_sorted()
