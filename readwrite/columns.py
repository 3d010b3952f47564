"""Which column is the time and which are the nodes: from `columns=`, the header or the values."""

from collections.abc import Sequence
from typing import NoReturn

from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.evidence import Column, Roles, likely_readings, may_be_weights
from hypertempo.readwrite.headers import named_roles, words
from hypertempo.readwrite.tables import Table

Columns = str | Sequence[str] | None

ROLES = ("t", "i", "j", "start", "end", "duration", "date", "group", "node", "initiator", "members")
_COMPLETE = [
    set(roles.split())
    for roles in (
        "i j",
        "t i j",
        "start end i j",
        "t duration i j",
        "t group node",
        "t group node initiator",
        "t members",
    )
]
_NOT_TIMES = {"weight", "w", "count", "value", "strength", "distance", "rssi", "duration"}


def column_roles(table: Table, columns: Columns, *, need_time: bool = True) -> Roles:
    """The position of each role. A plain edge list has only i and j."""
    if columns is not None:
        return _given(table, columns)
    roles = named_roles(table.header or ())
    if len(roles) == table.width and set(roles) in _COMPLETE:
        return roles
    if table.width < 2 or not len(table.sample[0]):
        raise HypertempoError(f"{table.name} holds no contacts. Each row needs two nodes, as in '20 Ann Bob'.")
    kinds = [Column.of(values) for values in table.sample]
    if "i" in roles and {kinds[roles[role]].kind for role in "ij"} <= {"day", "clock", "moment"}:
        roles = {"start": roles["i"], "end": roles["j"]}  # from and to
    if "i" in roles and not need_time:
        return {"i": roles["i"], "j": roles["j"]}
    days = [k for k, column in enumerate(kinds) if column.kind == "day"]
    clocks = [k for k, column in enumerate(kinds) if column.kind == "clock"]
    if len(days) == len(clocks) == 1 and "start" not in roles and roles.get("t", days[0]) in days + clocks:
        roles |= {"t": clocks[0], "date": days[0]}
    elif len(days) == 1 and {roles.get("start"), roles.get("end")} <= set(clocks):
        roles["date"] = days[0]
    if set(roles) - {"date"} in _COMPLETE[1:]:
        return roles
    if "group" in roles and table.width == 2:
        raise HypertempoError(f"{table.name} has groups but no times. Add a column t.")
    free = _free_columns(table.header, roles, kinds)
    readings = likely_readings(free, roles, kinds)
    if not need_time and "group" not in roles and len({(reading["i"], reading["j"]) for reading in readings}) == 1:
        return {"i": readings[0]["i"], "j": readings[0]["j"]}
    if len(readings) != 1 or may_be_weights(readings[0], roles, kinds):
        _ask(table, readings)
    return readings[0]


def spelt(roles: Roles) -> str:
    """`roles` as the value of `columns=` that gives them."""
    by_position = {k: role for role, k in roles.items()}
    return ",".join(by_position.get(k, "_") for k in range(max(by_position) + 1))


def entries(columns: Columns) -> list[tuple[str, str]]:
    """Each role in `columns=`, with the name of its column or "", in lower case."""
    listed = columns.split(",") if isinstance(columns, str) else () if columns is None else columns
    if not isinstance(listed, list | tuple):
        raise HypertempoError(f"columns must be text such as 't,i,j' or a list of roles, not {columns!r}.")
    return [(role.strip(), title.strip()) for role, _, title in (str(x).lower().partition("=") for x in listed)]


def _given(table: Table, columns: str | Sequence[str]) -> Roles:
    header = [title.lower() for title in table.header or ()]
    roles: Roles = {}
    for position, (role, title) in enumerate(entries(columns)):
        role = {"time": "t", "u": "i", "v": "j", "source": "i", "target": "j"}.get(role, role)
        if title and title not in header:
            raise HypertempoError(f"{table.name} has no column named {title!r}. Its header is {table.header}.")
        if role in roles:
            raise HypertempoError(f"columns={columns!r} gives the role {role} twice. Mark a column to skip with _.")
        if role in ROLES:
            roles[role] = header.index(title) if title else position
    if "duration" in roles and "start" in roles:
        roles["t"] = roles.pop("start")
    if set(roles) - {"date"} not in _COMPLETE or len(set(roles.values())) < len(roles):
        raise HypertempoError(
            f"columns={columns!r} does not describe a contact. Give the role of each column in order, with _ for one "
            "to skip: 't,i,j', 'i,j,_,t', 'start,end,i,j', 't,group,node' or 't,members'. Or use names, as in "
            "'t=when,i=who,j=whom'."
        )
    if entries(columns)[-1] == ("members", "") and roles["members"] < table.width - 1:
        raise HypertempoError(f"The members in {table.name} must be one column of lists. Mark those after it with _.")
    if max(roles.values()) >= table.width:
        raise HypertempoError(f"columns={columns!r} needs more columns than the {table.width} of {table.name}.")
    return roles


def _free_columns(header: list[str] | None, known: Roles, columns: list[Column]) -> list[int]:
    """The columns that may yet be a time or a node: not those that are empty, weights or row numbers."""
    free = [k for k, column in enumerate(columns) if k not in known.values() and column.kind != "empty"]
    if header is None:
        numbered = (
            len(free) > 3 and columns[free[0]].counts_rows and len(likely_readings(free[1:], known, columns)) == 1
        )
        # Steps 0, 1, 2, ... look like row numbers too, so what follows must show that it is the time.
        return free[1:] if numbered and columns[free[1]].is_sorted else free
    titles = [set(words(title)) for title in header]
    unwanted = _NOT_TIMES | ({"day", "hour", "week"} if known.keys() & {"t", "start"} else set())
    return [
        k
        for k in free
        if not titles[k] & unwanted
        and titles[k] not in (set(), {"unnamed", "0"})
        and not (titles[k] <= {"id", "index", "row", "edge", "no", "n"} and _is_index(columns[k], known))
    ]


def _is_index(column: Column, known: Roles) -> bool:
    return column.counts_rows or ("i" in known and not column.is_calendar)


def _ask(table: Table, readings: list[Roles]) -> NoReturn:
    choices = " or ".join(f"columns={spelt(reading)!r}" for reading in readings) or "columns='t,i,j'"
    row = ", ".join(str(column[0])[:30] for column in table.sample[:8])
    raise HypertempoError(
        f"{table.name} does not settle which columns are the time and the two nodes (its first row is {row}). "
        f"Give the role of each, with _ for one to skip, such as {choices}; columns='t,members' if each row is a "
        "group; or columns='i,j' if it has no times."
    )
