"""What a header's names, and the entries of `columns=`, say about the columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from hypertempo.core.checks import one_of
from hypertempo.core.errors import HypertempoError
from hypertempo.readwrite.tables import Columns

_listed = str.split
_SIDES = _listed(
    "source/target src/dst src/dest src/tgt source/destination sender/receiver sender/recipient caller/callee "
    "i/j u/v tail/head ego/alter actor/recipient actor/partner 1/2 a/b 0/1 from/to start/end"
)
NODE_WORDS = set(_listed("id node vertex person user individual participant tag agent name indid pid uid who"))
_PARTNER_WORDS = set(_listed("partner other peer with whom contact friend neighbor neighbour recipient"))
_TIME_WORDS = _listed("t timestamp time ts datetime unixtime epoch timestep step date year when")
START_WORDS = {"start", "begin", "onset", "starttime", "tstart", "t 1", "time in", "first seen", "from"}
END_WORDS = {"end", "stop", "terminus", "finish", "endtime", "tend", "t 2", "time out", "last seen", "to"}
DURATION_WORDS = {"duration", "dur"}
LINK_VALUES = {"alpha": "alpha", "tau": "tau", "sigma": "sigma", "closure": "closure", "kappa": "closure"}
_GROUP_WORDS = {
    "group": _listed("group hyperedge edge simplex event meeting paper publication team thread"),
    "node": _listed("node member vertex author person participant user individual attendee"),
    "members": _listed("members nodes authors participants attendees people"),
    "initiator": ["initiator"],
}
_UNITS = {"ns nanoseconds": 1e-9, "us microseconds": 1e-6, "ms msec millis milliseconds": 1e-3, "day days": 86_400}
_UNITS |= {"s sec secs second seconds": 1, "min mins minute minutes": 60, "h hr hrs hour hours": 3600}
SECONDS = {word: seconds for names, seconds in _UNITS.items() for word in names.split()}


class Entry(NamedTuple):
    """One column in `columns=`: "duration:min=length" has a role, a unit and a title."""

    role: str
    unit: float | None
    title: str


def entries(columns: Columns) -> list[Entry]:
    """The entries of `columns=`, in lower case. "i=a+b" gives one for each of the two titles."""
    if columns is None:
        return []
    if not isinstance(columns, str | list | tuple):
        raise HypertempoError(f"columns must be text such as 't,i,j' or a list of roles, not {columns!r}.")
    found = []
    for entry in columns.split(",") if isinstance(columns, str) else columns:
        left, _, title = str(entry).lower().partition("=")
        role, _, unit = (part.strip() for part in left.partition(":"))
        role = {"time": "t", "u": "i", "v": "j", "source": "i", "target": "j"}.get(role, role)
        seconds = SECONDS[one_of("A unit in columns", unit, SECONDS)] if unit else None
        titles = title.split("+") if role in ("i", "j", "node") else [title]
        found += [Entry(role, seconds, title.strip()) for title in titles]
    return found


def option_for(roles: dict[str, int]) -> str:
    """`roles` as the option that gives them."""
    by_position = {k: role for role, k in roles.items()}
    return "columns=" + repr(",".join(by_position.get(k, "_") for k in range(max(by_position) + 1)))


def words(title: str) -> list[str]:
    """The words of a name, in lower case: "nodeID_1" has node, id and 1."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def twins(header: Sequence[str]) -> list[tuple[int, int, list[str]]]:
    """The pairs of names that differ as source and target do, such as class1 and class2, with their common words."""
    position = {tuple(words(title)): k for k, title in reversed(list(enumerate(header)))}
    found = []
    for one, other in (sides.split("/") for sides in _SIDES):
        for title, k in sorted(position.items(), key=lambda item: item[1]):
            if one not in title or title in (("0",), ("1",), ("start",)):
                continue
            twin = tuple(other if word == one else word for word in title)
            if twin in position:
                found.append((k, position[twin], [word for word in title if word != one]))
    return found


def named_roles(header: Sequence[str]) -> dict[str, int]:
    """The position of each role that `header` names."""
    titles = dict(enumerate(map(words, header)))
    roles = _node_pair(header, titles) or _membership(titles)
    free = {k: title for k, title in titles.items() if k not in roles.values()}
    starts, ends, durations = (_matching(free, names) for names in (START_WORDS, END_WORDS, DURATION_WORDS))
    free = {k: title for k, title in free.items() if k not in ends + durations}
    # The first of these searches to find anything gives the time, provided that it finds one column.
    searches = [starts] if len(starts) == len(ends) == 1 else []
    searches += [[k for k, title in free.items() if "".join(title) == word] for word in _TIME_WORDS]
    searches += [starts, *([k for k, title in free.items() if word in title] for word in _TIME_WORDS)]
    searches += [[k for k, title in free.items() if title == [word]] for word in ("day", "week", "month")]
    times = next(filter(None, searches), [])
    if len(times) != 1:
        return {role: k for role, k in roles.items() if role != "members"}
    if roles.keys() & {"node", "members"}:
        return roles | {"t": times[0]}
    if len(ends) == 1:
        return roles | {"start": times[0], "end": ends[0]}
    if len(durations) == 1:
        return roles | {"t": times[0], "duration": durations[0]}
    return roles | {"t": times[0]}


def _matching(titles: dict[int, list[str]], names: set[str]) -> list[int]:
    """The columns that have one of `names`, or failing that, those that hold one as a word."""
    exact = [k for k, title in titles.items() if " ".join(title) in names]
    return exact or [k for k, title in titles.items() if (names - {"from", "to"}) & set(title)]


def _node_pair(header: Sequence[str], titles: dict[int, list[str]]) -> dict[str, int]:
    """Twin names such as id1 and id2, but not class1 and class2; or a name and its partner."""
    pairs = [(i, j) for i, j, stem in twins(header) if set(stem) <= NODE_WORDS]
    selves = [k for k, title in titles.items() if title and set(title) <= NODE_WORDS and title != ["id"]]
    partners = [k for k, title in titles.items() if (rest := set(title) - NODE_WORDS) and rest <= _PARTNER_WORDS]
    if len(selves) == len(partners) == 1:
        pairs.append((selves[0], partners[0]))
    pairs.sort(key=lambda pair: titles[pair[0]] == ["from"])  # beside other nodes, from and to are times
    return dict(zip("ij", pairs[0], strict=True)) if pairs else {}


def _membership(titles: dict[int, list[str]]) -> dict[str, int]:
    """A table of groups has a row for each member, or a cell that lists them."""
    roles = {}
    for role, names in _GROUP_WORDS.items():
        found = [k for k, title in titles.items() if "".join(word for word in title if word != "id") in names]
        if len(found) == 1:
            roles[role] = found[0]
    wanted = {"group", "node", "initiator"} if {"group", "node"} <= roles.keys() else {"members"}
    return {role: k for role, k in roles.items() if role in wanted}
