"""What the names of columns say about their roles."""

import re
from collections.abc import Sequence
from itertools import permutations

_PAIRS = re.findall(
    r"(\w+)/(\w+)",
    "i/j u/v source/target src/dst src/dest src/tgt source/destination from/to sender/receiver sender/recipient "
    "tail/head ego/alter actor/recipient actor/partner caller/callee 1/2 a/b 0/1 start/end",
)
_NODE_WORDS = {"id", "node", "vertex", "person", "user", "individual", "participant", "tag", "agent", "name"}
_TIME_WORDS = (
    "t",
    "timestamp",
    "time",
    "ts",
    "datetime",
    "unixtime",
    "epoch",
    "timestep",
    "step",
    "date",
    "year",
    "when",
)
_SINGLE = {
    "start": {"start", "begin", "onset", "starttime", "tstart"},
    "end": {"end", "stop", "terminus", "finish", "endtime", "tend"},
    "duration": {"duration"},
}
_GROUP_WORDS = {"group", "hyperedge", "edge", "simplex", "event"}


def words(title: str) -> list[str]:
    """The words of a name, in lower case: "nodeID_1" has node, id and 1."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def named_roles(header: Sequence[str]) -> dict[str, int]:
    """The position of each role that `header` names beyond doubt.

    Examples
    --------
    >>> named_roles(["", "contact_time", "day", "id1", "id2"])
    {'i': 3, 'j': 4, 't': 1}
    """
    titles = [words(title) for title in header]
    roles = _node_pair(titles) or _membership(titles)
    free = {k: title for k, title in enumerate(titles) if k not in roles.values()}
    found = {role: [k for k, title in free.items() if names & set(title)] for role, names in _SINGLE.items()}
    if len(found["start"]) == len(found["end"]) == 1:
        return roles | {"start": found["start"][0], "end": found["end"][0]}
    free = {k: title for k, title in free.items() if k not in found["duration"] + found["end"]}
    exact = ([k for k, title in free.items() if "".join(title) == word] for word in _TIME_WORDS)
    partial = ([k for k, title in free.items() if word in title] for word in _TIME_WORDS)
    times = next((columns for columns in (*exact, found["start"], *partial) if columns), [])
    if len(times) == 1:
        if len(found["end"]) == 1 and "i" in roles:
            return roles | {"start": times[0], "end": found["end"][0]}
        roles["t"] = times[0]
        if len(found["duration"]) == 1 and "i" in roles:
            roles["duration"] = found["duration"][0]
    return roles


def _node_pair(titles: list[list[str]]) -> dict[str, int]:
    """Two names that differ only as source and target do: id1 and id2, but not class1 and class2."""
    sides = {word for pair in _PAIRS for word in pair}
    plain = [
        (k, title) for k, title in enumerate(titles) if len(rest := set(title) - _NODE_WORDS) == 1 and rest <= sides
    ]
    for first, second in _PAIRS:
        for (i, one), (j, other) in permutations(plain[:20], 2):
            needs_noun = first in ("0", "1", "start") and len(one) == 1
            if first in one and [second if word == first else word for word in one] == other and not needs_noun:
                return {"i": i, "j": j}
    return {}


def _membership(titles: list[list[str]]) -> dict[str, int]:
    """A table of groups has a row for each member."""
    names = ["".join(word for word in title if word != "id") for title in titles]
    groups = [k for k, name in enumerate(names) if name in _GROUP_WORDS]
    members = [k for k, name in enumerate(names) if name in ("node", "member", "vertex")]
    if not len(groups) == len(members) == 1:
        return {}
    return {"group": groups[0], "node": members[0]} | {name: k for k, name in enumerate(names) if name == "initiator"}
