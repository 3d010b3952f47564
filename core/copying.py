"""Drawing the link that a link copies, for simulators and backward walks."""

from typing import NamedTuple

import numpy as np

from hypertempo.core.alias import AliasTable, alias_table, draw
from hypertempo.core.arrays import IntArray, interleaved
from hypertempo.core.jit import inline
from hypertempo.core.voter_rule import VoterRule
from hypertempo.core.walk import adjacent_link, link_degree


class Copying(NamedTuple):
    """`Network.walk_tables`, and under attention a row of `table` for each link, which begins at `offsets`."""

    spans: IntArray
    incident: IntArray
    offsets: IntArray
    table: AliasTable


def copying_of(rule: VoterRule) -> Copying:
    offsets: IntArray
    if rule.attention is None:
        offsets, table = np.empty(0, np.int64), AliasTable(*interleaved(np.zeros(2), np.zeros((2, 2), np.int32)))
    else:
        offsets, others = rule.network.line_graph
        table = alias_table(offsets, others, rule.attention.share_floats)
    return Copying(*rule.network.walk_tables, offsets, table)


@inline
def copied_link(copying: Copying, link: int, u: float) -> int:
    """An adjacent link, by the attention of `link`, for a uniform `u`."""
    degree = link_degree(copying.spans, link)
    if len(copying.offsets):
        return draw(copying.table, copying.offsets[link], degree, u)
    return adjacent_link(copying.spans, copying.incident, link, int(u * degree))
