"""An exact sampler for hidden-variable hypergraphs that does not visit every set of nodes.

With the nodes sorted by hidden variable, or as the leaves of a k-d tree if it is a vector, a *box* gives each member
a range of nodes; two ranges of a box are equal or apart. Interval arithmetic bounds the kernel over a box by some q.
Every set in the box is then proposed with probability q, and a proposal is kept with probability p / q.
A box that would waste many proposals is split first. How boxes are split affects only the speed.
"""

import math
from collections.abc import Iterator

import numpy as np

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError
from hypertempo.core.groups import Groups
from hypertempo.core.hidden_variables import HiddenVariables
from hypertempo.core.kernels import components
from hypertempo.core.limits import check_memory, check_size, check_time
from hypertempo.core.models import require_model
from hypertempo.core.progress import progress
from hypertempo.core.records import Origin
from hypertempo.core.seeds import random_stream
from hypertempo.core.vectorise import vectorised
from hypertempo.measure.hyperdegrees import first_occurrences
from hypertempo.sim.intervals import bounds

# With more sets than 10 to this power, the kernel of a sparse hypergraph is too small for a float.
EXPONENT_OF_SETS = 290
SECONDS_PER_PROPOSAL = 2e-7
# A box with fewer proposals costs more to split than to sample; one with more is split for memory.
FEW_PROPOSALS, MANY_PROPOSALS = 100, 2**18
BOXES_AT_ONCE = 4096
PROBES, GOOD_ACCEPTANCE = 8, 0.15
# Above this bound, listing all sets of a box is cheaper than drawing them and discarding repeats.
DENSE = 0.9
ROUNDING = 1e-9

Boxes = IntArray  # [box, member] holds the first node of a range and the one past its last


def sample_hidden(model: HiddenVariables, seed: int) -> Groups:
    """One hypergraph of the model, as a record of a single step, with the drawn model as its origin."""
    require_model(model, "static")
    drawn = model.draw(seed)
    samplers = [_Sampler(part, random_stream(seed, i)) for i, part in enumerate(drawn.parts)]
    found: list[IntArray] = []
    links = 0
    with np.errstate(all="ignore"), progress("sampling", None) as bar:
        for sampler in samplers:
            sampler.check_in_advance()
        for sampler in samplers:
            for rows in sampler.hyperlinks():
                found.append(sampler.node[rows])
                links += len(rows)
                sampler.check(links, sampler.work)
                bar.update(len(rows))
    return static_record(found, len(drawn.values), Origin(drawn, seed, "thinning in boxes"))


def static_record(rows: IntArray | list[IntArray], n: int, origin: Origin) -> Groups:
    """The hyperlinks in `rows`, or in a list of such tables, all in the one step from time 0 to 1."""
    tables = rows if isinstance(rows, list) else [rows]
    sizes = np.repeat([0, *(table.shape[1] for table in tables)], [1, *map(len, tables)])
    members = np.concatenate([np.zeros(0, np.int32), *(table.ravel() for table in tables)], dtype=np.int32)
    return Groups(range(n), np.cumsum(sizes), members, np.zeros(len(sizes) - 1), (0.0, 1.0), 1.0, origin=origin)


def _tree(values: FloatArray) -> tuple[IntArray, FloatArray | None]:
    """The nodes in the order of a k-d tree, and the least and greatest values of each range, listed at its middle.

    A range is halved at the median of the component whose ranks spread most in it. One component is simply sorted.
    """
    if values.shape[1] == 1:
        return np.argsort(values[:, 0], kind="stable"), None
    n = len(values)
    ranks = np.column_stack([np.searchsorted(np.sort(column), column) for column in values.T])
    node, first, ends = np.arange(n), np.zeros(1, np.int64), np.empty((n, 2, values.shape[1]))
    while (lengths := np.diff(first, append=n)).max() > 2:
        middle, ranked, held = first + lengths // 2, ranks[node], values[node]
        ends[middle] = np.stack((np.minimum.reduceat(held, first), np.maximum.reduceat(held, first)), axis=1)
        widest = (np.maximum.reduceat(ranked, first) - np.minimum.reduceat(ranked, first)).argmax(axis=1)
        keys = np.repeat(first * n, lengths) + ranked[np.arange(n), np.repeat(widest, lengths)]
        node, first = node[np.argsort(keys, kind="stable")], np.column_stack((first, middle)).ravel()
    return node, ends


class _Sampler:
    def __init__(self, drawn: HiddenVariables, rng: np.random.Generator) -> None:
        self.model, self.rng, self.size, self.work = drawn, rng, int(drawn.order) + 1, 0
        table = drawn.values.reshape(len(drawn.values), -1)
        self.used = [i for i, x in enumerate(components(drawn.variable)) if drawn.kernel.has(x)] or [0]
        node, self.ends = _tree(table[:, self.used])
        self.node, self.value = node.astype(np.int32), drawn.values[node]
        self.used_values = self.value.reshape(table.shape)[:, self.used]
        self.root = np.array([[[0, len(self.node)]] * self.size])
        self.sets, self.largest_seen = math.comb(len(self.node), self.size), 0.0
        exponent = round(math.log10(self.sets))
        what = f"There are 1e{exponent} sets of {self.size} nodes, and that exponent"
        check_size(exponent, EXPONENT_OF_SETS, what, "Use a lower order or fewer nodes.")

    def check(self, links: float, work: float) -> None:
        remedy = "Use a smaller kernel or fewer nodes: in a sparse hypergraph the kernel falls as N**-order."
        check_memory(links * (16 + 8 * self.size), f"A hypergraph of {links:.3g} hyperlinks or more", remedy)
        remedy = (
            "If the kernel has no useful upper bound, wrap it in sp.Min(its largest value, ...). Or use fewer nodes."
        )
        check_time(work * SECONDS_PER_PROPOSAL, f"Examining {work:.3g} proposed sets", remedy)

    def check_in_advance(self) -> None:
        """From random sets, cautious estimates of the hyperlinks, and of the proposals in even the smallest boxes."""
        rows = self.random_rows(self.root, np.zeros(1024, np.int64))
        if len(rows := rows[_distinct(rows)]) > 4:
            bound = self.upper_bound(np.stack((rows, np.minimum(rows + 2, len(self.node))), axis=-1)).clip(0, 1)
            self.check(*(float(np.sort(p)[:-4].mean()) * self.sets for p in (self.probability(rows), bound)))

    def hyperlinks(self) -> Iterator[IntArray]:
        stack = [self.root]
        while stack:
            boxes = stack.pop()
            if len(boxes) > BOXES_AT_ONCE:
                stack += np.array_split(boxes, 2)
                continue
            self.work += FEW_PROPOSALS * len(boxes)
            bound, proposals = self.bound_and_proposals(boxes)
            settled = (proposals <= FEW_PROPOSALS) | np.all(boxes[..., 1] - boxes[..., 0] == 1, axis=1)
            unsure = np.flatnonzero(~settled & (proposals <= MANY_PROPOSALS))
            settled[unsure] = self.acceptance(boxes[unsure], bound[unsure]) >= GOOD_ACCEPTANCE
            if not settled.all():
                stack.append(self.split(boxes[~settled], proposals[~settled]))
            ready = np.flatnonzero(settled & (proposals > 0))
            for part in np.split(ready, np.flatnonzero(np.diff(np.cumsum(proposals[ready]) // MANY_PROPOSALS)) + 1):
                yield self.sample(boxes[part], bound[part], proposals[part])

    def probability(self, rows: IntArray) -> FloatArray:
        values = self.value[rows]
        p = vectorised(self.model.kernel, *self.model.variables)(*values.swapaxes(0, 1))
        self.largest_seen = max(self.largest_seen, p.real.max(initial=0))
        valid = (p.real >= -ROUNDING * self.largest_seen) & (p.real <= 1 + ROUNDING) & (p.imag == 0)
        if len(bad := np.flatnonzero(~valid)):
            raise HypertempoError(
                f"The kernel is a probability, but it is {p[bad[0]]:.4g} at the hidden values "
                f"{values[bad[0]].round(6).tolist()}. Keep it from 0 to 1, as sp.Min(1, ...) does from above."
            )
        return p.real

    def upper_bound(self, boxes: Boxes) -> FloatArray:
        first, last = boxes.T
        low, high = self.used_values[first], self.used_values[last - 1]
        if self.ends is not None:
            low, high, long = np.minimum(low, high), np.maximum(low, high), last - first > 2
            low[long], high[long] = self.ends[(first + last)[long] // 2].swapaxes(0, 1)
        ranges = {
            components(member)[used]: (low[i, :, j], high[i, :, j])
            for i, member in enumerate(self.model.variables)
            for j, used in enumerate(self.used)
        }
        return np.broadcast_to(bounds(self.model.kernel, ranges)[1], len(boxes))

    def bound_and_proposals(self, boxes: Boxes) -> tuple[FloatArray, FloatArray]:
        """The kernel's upper bound in each box, and the expected number of proposals."""
        most = self.upper_bound(boxes)
        bound = np.clip(most * (1 + ROUNDING), 0, 1)
        self.probability(_corners(boxes[most < 0]))  # refuses a negative kernel
        log_tuples = np.log(boxes[..., 1] - boxes[..., 0]).sum(axis=1)
        # c members of one range meet in c! orders, so a set needs that many times fewer draws.
        log_draws = log_tuples - np.log(_ranks(boxes) + 1).sum(axis=1) + np.log(-np.log1p(-bound))
        return bound, np.exp(np.where(bound > DENSE, log_tuples, log_draws))

    def acceptance(self, boxes: Boxes, bound: FloatArray) -> FloatArray:
        """About what share of its proposals each box would keep."""
        rows = self.random_rows(boxes, np.repeat(np.arange(len(boxes)), PROBES))
        p, valid = np.zeros(len(rows)), _distinct(rows)
        p[valid] = self.probability(rows[valid])
        in_order = np.where(bound > DENSE, 1 / (_ranks(boxes) + 1.0).prod(axis=1), 1)
        return p.reshape(-1, PROBES).mean(axis=1) / bound * in_order

    def split(self, boxes: Boxes, proposals: FloatArray) -> Boxes:
        """Halve the range that saves the most proposals, or the longest where none saves many."""
        lengths = boxes[..., 1] - boxes[..., 0]
        which, member = np.nonzero((_ranks(boxes) == 0) & (lengths > 1))
        children, parent = _halved(boxes[which], member)
        left = np.full(lengths.shape, np.inf)
        left[which, member] = np.bincount(parent, self.bound_and_proposals(children)[1], len(which))
        best = np.where(left.min(axis=1) < 0.9 * proposals, left.argmin(axis=1), lengths.argmax(axis=1))
        return children[(member == best[which])[parent]]

    def random_rows(self, boxes: Boxes, box: IntArray) -> IntArray:
        first, lengths = boxes[box, :, 0], (boxes[..., 1] - boxes[..., 0])[box]
        return np.sort(first + (self.rng.random(first.shape) * lengths).astype(np.int64))

    def sample(self, boxes: Boxes, bound: FloatArray, proposals: FloatArray) -> IntArray:
        dense = bound > DENSE
        box = np.repeat(np.arange(len(boxes)), self.rng.poisson(np.where(dense, 0, proposals)))
        rows = self.random_rows(boxes, box)
        fresh = first_occurrences(rows)  # a set drawn at least once, at rate -ln(1 - q), has probability q
        fresh = fresh[_distinct(rows[fresh])]
        listed = _all_rows(boxes[dense])
        rows, proposed = (
            np.concatenate((rows[fresh], listed)),
            np.concatenate((bound[box[fresh]], np.ones(len(listed)))),
        )
        self.work += int(proposals.sum())
        return rows[self.rng.random(len(rows)) * proposed < self.probability(rows)]


def _distinct(rows: IntArray) -> BoolArray:
    return np.all(rows[:, 1:] > rows[:, :-1], axis=1)


def _ranks(boxes: Boxes) -> IntArray:
    """How many earlier members of its box have the same range as each member."""
    first, position = boxes[..., 0], np.arange(boxes.shape[1])
    return position - np.maximum.accumulate(np.where(np.diff(first, prepend=-1) > 0, position, 0), axis=1)


def _corners(boxes: Boxes) -> IntArray:
    """The first set of each box."""
    return boxes[..., 0] + _ranks(boxes)


def _halved(boxes: Boxes, member: IntArray) -> tuple[Boxes, IntArray]:
    """Every way to share out the members of one range between its halves, and the box that each came from."""
    first, last = boxes[np.arange(len(boxes)), member].T
    middle, inside = (first + last) // 2, boxes[..., 0] == first[:, None]
    count, below = inside.sum(axis=1)[:, None], np.arange(boxes.shape[1] + 1)
    fits = (below <= np.minimum(count, (middle - first)[:, None])) & (count - below <= (last - middle)[:, None])
    parent, below = np.nonzero(fits)
    children, inside, middle = boxes[parent], inside[parent], middle[parent, None]
    lower = np.arange(boxes.shape[1]) < (member[parent] + below)[:, None]
    children[..., 1] = np.where(inside & lower, middle, children[..., 1])
    children[..., 0] = np.where(inside & ~lower, middle, children[..., 0])
    return children, parent


def _all_rows(boxes: Boxes) -> IntArray:
    lengths = boxes[..., 1] - boxes[..., 0]
    counts = lengths.prod(axis=1)
    box = np.repeat(np.arange(len(boxes)), counts)
    number = np.arange(len(box)) - (np.cumsum(counts) - counts)[box]
    rows = boxes[box, :, 0] + number[:, None] // (np.cumprod(lengths, axis=1) // lengths)[box] % lengths[box]
    return rows[_distinct(rows)]
