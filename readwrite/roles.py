"""Stage 3: the role of each column, from `columns=`, a format's marker, the header's names, or hard tests."""

from typing import NoReturn

import polars as pl

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.names import DURATION_WORDS, LINK_VALUES, entries, named_roles, option_for, twins, words
from hypertempo.readwrite.tables import DATES, NUMBERS, Columns, Roles, Table, as_text

LAYOUTS = ["i j", "t i j", "i j t", "i j _ t", "start end i j", "i j start end"]
LAYOUTS += ["t i j duration", "i j t duration", "t duration i j", "i j duration t"]
_FORMS = [set(form.split()) - {"_"} for form in (*LAYOUTS, "t group node", "t group node initiator", "t members")]
_OPTIONAL = {"date", "active"}
_NOT_TIMES = {"weight", "w", "count", "value", "strength", "distance", "rssi", "id", "index", "row", "unnamed"}
_NOT_TIMES |= DURATION_WORDS | LINK_VALUES.keys()
_CALENDAR = DATES | {"unix"}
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
    if roles.keys() <= {"date"}:
        return roles | _from_values(table, roles, need_time=need_time)
    return _completed(table, roles, need_time=need_time)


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
            f"columns={columns!r} does not describe a contact. Give each column's role in order, with _ for one to "
            "skip: 't,i,j', 'i,j,_,t', 'start,end,i,j', 't,group,node' or 't,members'. Or by name: 't=when,i=a,j=b'."
        )
    if given[-1].role == "members" and not given[-1].title and len(given) < table.width:
        raise HypertempoError(f"The members in {table.name} must be one column of lists. Mark those after it with _.")
    if max(used) >= table.width:
        raise HypertempoError(f"columns={columns!r} needs more columns than the {table.width} of {table.name}.")
    for role in spanning:
        table.rows = table.rows.with_columns(pl.concat_str(map(table.column, positions[role]), separator="+"))
    return {role: found[0] for role, found in positions.items()}


def _with_date(table: Table, roles: Roles) -> Roles:
    """The roles of a table in which the date and the time of day have a column each."""
    days, clocks = ([k for k, kind in enumerate(table.kinds) if kind == wanted] for wanted in ("day", "clock"))
    time = roles.get("t", roles.get("start"))
    if len(days) == len(clocks) == 1 and roles.get("t") == days[0]:
        return roles | {"date": days[0], "t": clocks[0]}
    if len(days) == 1 and clocks and (time in clocks or (time is None and "unix" not in table.kinds)):
        return roles | {"date": days[0]}
    return roles


def _completed(table: Table, roles: Roles, *, need_time: bool) -> Roles:
    """The roles of a header that names some. The others need a column that can be nothing else."""
    free = table.unused(roles)
    if not roles.keys() & {"i", "node", "members"}:
        are_twins = any([i, j] == free for i, j, _ in twins(table.header or ()))
        are_names = [table.kinds[k] for k in free] == ["text", "text"] and _share_labels(*map(table.column, free))
        if not (are_twins or are_names):
            _ask(table, [])
        return roles | {"i": free[0], "j": free[1]}
    if "i" in roles and table.kinds[roles["i"]] in DATES:  # from and to
        _ask(table, [])
    if roles.keys() & {"t", "start"} or ("i" in roles and not need_time):
        return roles
    dated = [k for k in free if table.kinds[k] in _CALENDAR]
    if len(dated) == 1:
        return roles | {"t": dated[0]}
    numbers = [k for k in free if table.kinds[k] in NUMBERS]
    if times := dated or [k for k in numbers if _NOT_TIMES.isdisjoint(words(table.title(k)))]:
        layouts = [roles | {"t": k} for k in times]
        if "i" in roles:  # it may be an edge list, without times
            layouts.append(roles)
        _ask(table, layouts)
    if "i" not in roles:
        raise HypertempoError(f"{table.name} has groups but no times. Add a column t.")
    return roles


def _ask(table: Table, layouts: list[Roles]) -> NoReturn:
    rows = [table.header or (), *table.rows.select(map(str, range(table.width))).head(3).rows()]
    lines = ("  ".join(str(cell) for cell in row if cell is not None) for row in rows)
    shown = "".join(f"\n  {line[:100]}" for line in lines if line)
    advice = f"Give the one that is meant: {' or '.join(map(option_for, layouts))}."
    if not layouts:
        advice = (
            "Give their roles in columns=, in order with _ for a column to skip, or by name as t=NAME,i=NAME,j=NAME. "
            "A node that spans two columns is i=NAME+NAME, and the role of a list of nodes is members."
        )
    raise HypertempoError(f"{table.name} does not settle which columns are the time and the nodes.{shown}\n{advice}")


def _from_values(table: Table, known: Roles, *, need_time: bool) -> Roles:
    """The layout of the other columns, if the tests leave one."""
    free = table.unused(known)
    if len(free) == 2 and DATES.isdisjoint(table.kinds[k] for k in free):
        return {"i": free[0], "j": free[1]}
    for size in sorted({min(_FIRST_ROWS, len(table.rows)), len(table.rows)}):
        values = {k: _values(table.column(k).head(size), table.kinds[k]) for k in free}
        if [table.kinds[k] for k in free[2:]] == ["whole", "unix"] and (values[free[2]] == 1).all():
            del values[free[2]]  # Network Repository writes a weight of 1 before a Unix time
        layouts = _possible_layouts(table, values)
        if len({(layout["i"], layout["j"]) for layout in layouts}) != 1:
            continue
        if not need_time:
            return {role: layouts[0][role] for role in "ij"}
        whole = [layout for layout in layouts if _explains_all(table, values, layout)]
        if len(whole) == 1 and _is_sure(table, values, whole[0]):
            return whole[0]
    _ask(table, [known | layout for layout in layouts])


def _values(cells: pl.Series, kind: str) -> pl.Series:
    """Text, or numbers that are good enough to tell a column's role."""
    if kind not in NUMBERS or cells.dtype == pl.Object:
        cells = as_text(cells)
    if kind in NUMBERS and cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).has_nulls():
        cells = cells.str.replace_all(r"[\s'’]|[.,](\d{3})\b", "$1").str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False) if kind in NUMBERS else cells


def _possible_layouts(table: Table, values: Values) -> list[Roles]:
    """The layouts that fit the columns, or those past the first if that numbers the rows."""
    layouts: list[Roles] = []
    for skipped in range(1 + any(map(_counts_rows, list(values.values())[:1]))):
        for roles in map(str.split, LAYOUTS):
            layout = {role: k for role, k in zip(roles, list(values)[skipped:], strict=False) if role != "_"}
            if len(roles) + skipped <= len(values) and layout not in layouts and _fits(table, values, layout):
                layouts.append(layout)
    pairs = {(layout["i"], layout["j"]) for layout in layouts}
    sharing = {(i, j) for i, j in pairs if _share_labels(values[i], values[j])}
    if table.header and not sharing:  # under names that were not understood, these may be two kinds of thing
        return []
    # A column that shares its labels with one neighbour is no node beside its other neighbour.
    refuted = {pair for pair in pairs - sharing if any(set(pair) & set(other) for other in sharing)}
    return [layout for layout in layouts if (layout["i"], layout["j"]) not in refuted]


def _fits(table: Table, values: Values, layout: Roles) -> bool:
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


def _explains_all(table: Table, values: Values, layout: Roles) -> bool:
    """Whether no number is left over that could be a duration or an end, and no pair is in two contacts at once."""
    if any(table.kinds[k] != "text" and not _is_negative(values[k]) for k in values.keys() - layout.values()):
        return False
    first = layout.get("start", layout.get("t", 0))
    if not layout.keys() & {"end", "duration"} or table.kinds[first] in _CALENDAR:
        return True
    end = values[layout["end"]] if "end" in layout else values[first] + values[layout["duration"]]
    rows = pl.DataFrame({"i": values[layout["i"]], "j": values[layout["j"]], "start": values[first], "end": end})
    overlap = pl.col("start") < pl.col("end").shift().over("i", "j")
    return not rows.unique().sort("start").select(overlap.any()).item()


def _is_sure(table: Table, values: Values, layout: Roles) -> bool:
    """Whether the times cannot be weights or row numbers. A duration can always be a weight."""
    first, i, j = layout.get("start", layout.get("t")), values[layout["i"]], values[layout["j"]]
    if first is None:
        return i.dtype == pl.String or _share_labels(i, j)
    if "duration" in layout or (table.kinds[first] not in _CALENDAR and _counts_rows(values[min(values)])):
        return False
    if table.kinds[first] in _CALENDAR or first < layout["i"] or "end" in layout:
        return True
    return pl.DataFrame({"i": i, "j": j}).is_duplicated().any() and values[first].drop_nulls().is_sorted()


def _share_labels(*columns: pl.Series) -> bool:
    """Whether half of the labels of each column are in the other too, as for the two nodes of a pair."""
    first, second = (set(as_text(column).unique().drop_nulls().to_list()) for column in columns)
    return 2 * len(first & second) >= max(len(first), len(second), 1)


def _counts_rows(column: pl.Series) -> bool:
    return column.dtype.is_float() and len(column) > 1 and (column.sort().diff() == 1).all()


def _is_negative(column: pl.Series) -> bool:
    return column.dtype.is_float() and (column < 0).all()
