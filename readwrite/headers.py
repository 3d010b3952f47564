"""What the names of columns say about their roles."""

import re
from collections.abc import Sequence
from itertools import permutations

_PAIRS = re.findall(
    r"(\w+)/(\w+)",
    "source/target src/dst src/dest src/tgt source/destination sender/receiver sender/recipient caller/callee "
    "i/j u/v tail/head ego/alter actor/recipient actor/partner 1/2 a/b 0/1 from/to start/end",
)
_PLAINLY_NODES = _PAIRS[:8]  # whatever word goes with them
NODE_WORDS = {"id", "node", "vertex", "person", "user", "individual", "participant", "tag", "agent", "name"}
_TIME_WORDS = re.findall(r"\w+", "t timestamp time ts datetime unixtime epoch timestep step date year when")
_LAST_RESORTS = ("day", "week", "month")
_SINGLE = {
    "start": {"start", "begin", "onset", "starttime", "tstart", "t 1", "time in", "first seen"},
    "end": {"end", "stop", "terminus", "finish", "endtime", "tend", "t 2", "time out", "last seen"},
    "duration": {"duration", "dur"},
}
_GROUP_WORDS = {"group", "hyperedge", "edge", "simplex", "event", "meeting", "paper", "publication", "team", "thread"}
_MEMBER_WORDS = {"node", "member", "vertex", "author", "person", "participant", "user", "individual", "attendee"}
_PARTNER_WORDS = {"partner", "other", "peer", "with", "contact", "friend", "neighbor", "neighbour", "recipient"}
_LISTS = {"members", "nodes", "authors", "participants", "attendees", "people"}
_SECONDS = {
    word: seconds
    for names, seconds in {
        "ms msec milliseconds": 0.001,
        "s sec secs seconds": 1,
        "min mins minutes": 60,
        "h hr hrs hours": 3600,
        "days": 86_400,
    }.items()
    for word in names.split()
}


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
    found = {
        role: [k for k, title in free.items() if " ".join(title) in names]
        or [k for k, title in free.items() if names & set(title)]
        for role, names in _SINGLE.items()
    }
    if "i" in roles and ["from"] in free.values() and ["to"] in free.values():
        found |= {"start": [titles.index(["from"])], "end": [titles.index(["to"])]}
    if len(found["start"]) == len(found["end"]) == 1 and "members" not in roles:
        return roles | {"start": found["start"][0], "end": found["end"][0]}
    free = {k: title for k, title in free.items() if k not in found["duration"] + found["end"]}
    exact = ([k for k, title in free.items() if "".join(title) == word] for word in _TIME_WORDS)
    partial = ([k for k, title in free.items() if word in title] for word in _TIME_WORDS)
    coarse = ([k for k, title in free.items() if title == [word]] for word in _LAST_RESORTS)
    times = next((columns for columns in (*exact, found["start"], *partial, *coarse) if columns), [])
    if len(times) == 1:
        if len(found["end"]) == 1 and "i" in roles:
            return roles | {"start": times[0], "end": found["end"][0]}
        roles["t"] = times[0]
        if len(found["duration"]) == 1 and "i" in roles:
            roles["duration"] = found["duration"][0]
    return roles if "t" in roles else {role: k for role, k in roles.items() if role != "members"}


def unit_of(title: str) -> float | None:
    """The seconds in the unit that a name such as "Duration (min)" states."""
    return next((_SECONDS[word] for word in words(title) if word in _SECONDS), None)


def are_twins(first: str, second: str) -> bool:
    """Whether two names differ as V1 and V2 do, or protein_a and protein_b."""
    one, other = words(first), words(second)
    return len(one) > 1 and any(_differ_by(one, other, pair) for pair in (*_PAIRS, ("x", "y")))


def _differ_by(one: list[str], other: list[str], pair: tuple[str, str]) -> bool:
    return pair[0] in one and [pair[1] if word == pair[0] else word for word in one] == other


def _node_pair(titles: list[list[str]]) -> dict[str, int]:
    """Two names that differ only as source and target do: id1 and id2, but not class1 and class2."""
    sides = {word for pair in _PAIRS for word in pair}
    sided = [(k, title) for k, title in enumerate(titles) if sides & set(title)][:20]
    plain = [(k, title) for k, title in sided if len(set(title) - NODE_WORDS) == 1]
    for pair in _PAIRS:
        for (i, one), (j, other) in permutations(plain, 2):
            if _differ_by(one, other, pair) and not (pair[0] in ("0", "1", "start") and len(one) == 1):
                return {"i": i, "j": j}
    found = [
        {"i": i, "j": j}
        for (i, one), (j, other) in permutations(sided, 2)
        if any(_differ_by(one, other, pair) for pair in _PLAINLY_NODES)
    ]
    selves = [k for k, title in enumerate(titles) if title and set(title) <= NODE_WORDS and title != ["id"]]
    partners = [k for k, title in enumerate(titles) if (rest := set(title) - NODE_WORDS) and rest <= _PARTNER_WORDS]
    found = found or [{"i": i, "j": j} for i in selves for j in partners]
    return found[0] if len(found) == 1 else {}


def _membership(titles: list[list[str]]) -> dict[str, int]:
    """A table of groups has a row for each member, or a cell that lists them."""
    names = ["".join(word for word in title if word != "id") for title in titles]
    groups, members, lists = (
        [k for k, name in enumerate(names) if name in kind] for kind in (_GROUP_WORDS, _MEMBER_WORDS, _LISTS)
    )
    if not len(groups) == len(members) == 1:
        return {"members": lists[0]} if len(lists) == 1 else {}
    return {"group": groups[0], "node": members[0]} | {name: k for k, name in enumerate(names) if name == "initiator"}
