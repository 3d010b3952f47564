"""The stationary law of a chain that flips one bit at a time.

Small chains are solved by elimination without subtraction. In larger ones, every flip changes the parity of the
state, so the law on the odd states follows from that on the even ones, and only those are unknowns. They are
solved for relative to the current guess, which gives the rarest state as many digits as the commonest.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, bicgstab

from hypertempo.core.arrays import BoolArray, FloatArray, IntArray
from hypertempo.core.errors import HypertempoError, LimitError
from hypertempo.core.jit import inline, kernel
from hypertempo.core.progress import progress

ELIMINATED_BITS = 10
ROUNDS = 25
BALANCE = 2e-13  # the largest relative gap between a state's inflow and its outflow
BLOCK_BITS = 7
NEGLIGIBLE = 1e-290


class Chain(NamedTuple):
    """Bit b, in state s with k of the bits ``masks[b]`` set, flips at ``rates[b, k, s]``.

    Where a count does not fix the rate, ``listed[b]`` holds it for every joint state, and `rates` only its mean.
    """

    masks: IntArray
    rates: FloatArray
    listed: FloatArray = np.empty((0, 0))

    @classmethod
    def of_listed(cls, masks: IntArray, listed: FloatArray) -> Chain:
        states, rates = np.arange(listed.shape[1]), np.empty((len(masks), 2 * len(masks)))
        for bit, mask in enumerate(masks):
            case = 2 * np.bitwise_count(states & mask) + (states >> bit & 1)
            total, count = (np.bincount(case, weights, rates.shape[1]) for weights in (listed[bit], None))
            rates[bit] = total / np.maximum(count, 1)
        return cls(masks, rates.reshape(len(masks), -1, 2), listed)

    def without(self, held: BoolArray) -> Chain:
        """The chain in which the bits that are `held` never flip."""
        if not held.any():
            return self
        listed = self.listed * ~held[:, None] if len(self.listed) else self.listed
        return Chain(self.masks, self.rates * ~held[:, None, None], listed)

    def flip_rates(self, bit: int, states: IntArray) -> FloatArray:
        if len(self.listed):
            return self.listed[bit, states]
        return self.rates[bit, np.bitwise_count(states & self.masks[bit]), (states >> bit) & 1]

    def generator(self) -> csr_array:
        bits = len(self.masks)
        states = np.arange(2**bits, dtype=np.int32)
        entries = np.empty((len(states), bits + 1))
        for bit in range(bits):
            entries[:, bit] = self.flip_rates(bit, states)
        entries[:, bits] = -entries[:, :bits].sum(axis=1)
        columns = states[:, None] ^ np.append(1 << np.arange(bits), 0).astype(np.int32)
        starts = np.arange(0, entries.size + 1, bits + 1, dtype=np.int32)
        matrix = csr_array((entries.ravel(), columns.ravel(), starts), shape=(len(states),) * 2)
        matrix.sort_indices()
        matrix.eliminate_zeros()
        return matrix


def solve_chain(chain: Chain, *, checked: bool) -> tuple[FloatArray, float]:
    """The stationary law, and a bound on the relative error of each entry.

    Balance at each state proves little if the chain seldom crosses between two regions. `checked` therefore
    solves it from two different guesses, and takes the error from their disagreement.
    """
    bits, recurrent = len(chain.masks), _recurrent_states(chain)
    if bits <= ELIMINATED_BITS or (recurrent is not None and recurrent.sum() <= 2**ELIMINATED_BITS):
        states = np.arange(2**bits) if recurrent is None else np.flatnonzero(recurrent)
        matrix, law = np.zeros((len(states),) * 2), np.zeros(2**bits)
        for bit in range(bits):
            rates = chain.flip_rates(bit, states)
            matrix[rates > 0, np.searchsorted(states, states[rates > 0] ^ (1 << bit))] = rates[rates > 0]
        law[states] = _eliminate(matrix)
        return law, 1e-13
    halves, activities = _ParityClasses(chain), _mean_field(chain)
    law, error = halves.solve(activities, recurrent), 200 * BALANCE
    if checked:
        other = halves.solve(activities / (2 - activities), recurrent)
        error += 10 * float(np.max(np.abs(other - law) / (law + 1e20 * NEGLIGIBLE)))
        if not error < 1e-6:
            raise _too_slow(bits)
    return law, error


def _too_slow(bits: int) -> LimitError:
    return LimitError(
        f"The chain of these {bits} links mixes too slowly for its stationary law to be found by iteration, and "
        f"elimination is limited to {ELIMINATED_BITS} links. Use a smaller network or less extreme rates."
    )


def _mean_field(chain: Chain) -> FloatArray:
    """A guess at how often each bit is set, if its neighbours were independent."""
    bits = len(chain.masks)
    adjacent = (chain.masks[:, None] >> np.arange(bits)) & 1
    on = np.full(bits, 0.5)
    for _ in range(60):
        expected = adjacent @ on
        weights = np.maximum(1 - np.abs(np.arange(chain.rates.shape[1]) - expected[:, None]), 0)
        up, down = np.einsum("bk,bks->sb", weights, chain.rates) + NEGLIGIBLE
        on = up / (up + down)
    return np.clip(on, 1e-10, 1 - 1e-10)


class _ParityClasses:
    """The even (0) and the odd (1) states. Each is numbered by its bits above the lowest.

    A sweep from one half to the other and back is red-black Gauss-Seidel. `holding` has the mean stay in each state.
    """

    def __init__(self, chain: Chain) -> None:
        self.bits = len(chain.masks)
        self.high_masks = chain.masks >> (BLOCK_BITS + 1)
        self.parity = np.bitwise_count(np.arange(2 ** (self.bits - 1), dtype=np.int32)) & 1
        self.inflows = []
        if len(chain.listed):
            halves = [2 * np.arange(len(self.parity)) + (self.parity ^ half) for half in (0, 1)]
            rates = chain.generator().T.tocsr()
            self.inflows = [rates[halves[half]][:, halves[1 - half]] for half in (0, 1)]
            self.holding = [1 / np.maximum(-rates.diagonal()[states], NEGLIGIBLE) for states in halves]
            return
        # The rates of a block of states, by parity, bit, that bit's state, and count of neighbours above the block.
        parity, bit, state, above, low = np.ogrid[:2, : self.bits, :2, : chain.rates.shape[1], : 2**BLOCK_BITS]
        low = 2 * low + (self.parity[low] ^ parity)
        count = np.minimum(above + np.bitwise_count(low & chain.masks[bit]), chain.rates.shape[1] - 1)
        state = np.where(bit <= BLOCK_BITS, (low >> bit) & 1, state)
        leaving, self.arriving = chain.rates[bit, count, state], chain.rates[bit, count, 1 - state]
        ones = np.ones(len(self.parity))
        self.holding = [1 / np.maximum(self._flip_sums(leaving, half, ones, ones), NEGLIGIBLE) for half in (0, 1)]

    def _flip_sums(self, table: FloatArray, half: int, source: FloatArray, factor: FloatArray) -> FloatArray:
        result = np.empty(len(source))
        blocks = (x.reshape(-1, 2**BLOCK_BITS) for x in (source, factor, result))
        _sum_over_flips(table, self.high_masks, half, *blocks)
        return result

    def balanced(self, half: int, other: FloatArray) -> FloatArray:
        """The law on `half` that balances the inflow from the `other` one."""
        if self.inflows:
            return self.holding[half] * (self.inflows[half] @ other)
        return self._flip_sums(self.arriving, half, other, self.holding[half])

    def solve(self, activities: FloatArray, recurrent: BoolArray | None) -> FloatArray:
        """The stationary law, starting from independent bits with these `activities`."""
        even = np.ones(1)
        for on in activities[1:]:
            even = np.concatenate((even * (1 - on), even * on))
        even *= np.where(self.parity, activities[0], 1 - activities[0])
        if recurrent is not None:
            even *= np.where(self.parity, recurrent[1::2], recurrent[::2])
        with progress("Stationary law", None) as bar:
            for attempt in range(ROUNDS):
                for _ in range(self.bits // 4 if attempt % 2 == 0 else 1):  # these bring in the orders of magnitude
                    even = self.balanced(0, self.balanced(1, even / even.max()))
                if self._correct(even):
                    break
                bar.update()
            else:
                raise _too_slow(self.bits)
        odd, law = self.balanced(1, even), np.empty(2 * len(even))
        law[::2], law[1::2] = np.where(self.parity, odd, even), np.where(self.parity, even, odd)
        return law / law.sum()

    def _correct(self, even: FloatArray) -> bool:
        """Multiply `even` by the solution for its relative error. True if it needed none."""
        known = even > NEGLIGIBLE

        def relative_sweep(y: FloatArray | BoolArray) -> FloatArray:
            swept = self.balanced(0, self.balanced(1, y * even))
            return np.divide(swept, even, out=swept, where=known)

        def product(y: FloatArray) -> FloatArray:
            result = relative_sweep(y)
            np.subtract(y, result, out=result)
            result += y.mean()  # this fixes the free factor, so that the matrix is regular
            return np.multiply(result, known, out=result)

        gap = (relative_sweep(known) - 1) * known
        if (largest := np.abs(gap).max()) < BALANCE:
            return True
        gap /= largest
        matrix = LinearOperator((len(even),) * 2, product, dtype=float)
        rtol = max(BALANCE / largest / 30, 1e-4 if largest > 0.01 else 1e-14)
        change = largest * bicgstab(matrix, gap, rtol=rtol, maxiter=60)[0]
        if np.isfinite(change).all():
            even *= np.maximum(np.abs(1 + change), 1e-12)
        return False


@kernel
def _sum_over_flips(
    table: FloatArray, high_masks: IntArray, half: int, source: FloatArray, factor: FloatArray, result: FloatArray
) -> None:
    """For each state of `half`: `factor` times the sum over bits of `table` times `source` across the flip."""
    total = np.empty(2**BLOCK_BITS)
    for block in range(len(source)):
        parity = (_count_bits(block) ^ half) & 1
        total[:] = 0
        for bit in range(len(high_masks)):
            above = _count_bits(block & high_masks[bit])
            if bit <= BLOCK_BITS:
                flip = np.uint64((1 << bit) >> 1)
                for i in range(2**BLOCK_BITS):
                    total[i] += table[parity, bit, 0, above, i] * source[block, np.uint64(i) ^ flip]
            else:
                other = block ^ (1 << (bit - BLOCK_BITS - 1))
                state = int(other < block)
                for i in range(2**BLOCK_BITS):
                    total[i] += table[parity, bit, state, above, i] * source[other, i]
        for i in range(2**BLOCK_BITS):
            result[block, i] = factor[block, i] * total[i]


@inline
def _count_bits(x: int) -> int:
    count = 0
    while x:
        x &= x - 1
        count += 1
    return count


@kernel
def _eliminate(matrix: FloatArray) -> FloatArray:
    """The algorithm of Grassmann, Taksar and Heyman, on the off-diagonal rates of an irreducible chain."""
    size = len(matrix)
    for k in range(size - 1, 0, -1):
        pivot = matrix[k, :k].copy()
        leaving = pivot.sum()
        for i in range(k):
            share = matrix[i, k] = matrix[i, k] / leaving
            if share:
                for j in range(k):
                    matrix[i, j] += share * pivot[j]
    law = np.zeros(size)
    law[0] = 1
    for k in range(1, size):
        for i in range(k):
            law[k] += law[i] * matrix[i, k]
        law /= law.sum()  # at each step, since the ratio of two states can overflow
    return law


def _recurrent_states(chain: Chain) -> BoolArray | None:
    """The states that the chain keeps returning to, or None if no rate is 0, so that all are."""
    if (chain.listed if len(chain.listed) else chain.rates).all():
        return None
    size = 2 ** len(chain.masks)
    # Searching backward from each state not yet met, the last search starts in a closed class.
    root = _mark_reachable(chain, np.zeros(size, bool), 0, size, True)
    leads_there, recurrent = np.zeros((2, size), bool)
    _mark_reachable(chain, leads_there, root, root + 1, True)
    if not leads_there.all():
        stuck, other = (f"{state:0{len(chain.masks)}b}" for state in (leads_there.argmin(), root))
        raise HypertempoError(
            f"The chain has no single stationary law: with some rates 0, the state {stuck} of a component's links "
            f"never leads to {other}, nor the other way round. Give the links a small rate of flipping by themselves."
        )
    _mark_reachable(chain, recurrent, root, root + 1, False)
    return recurrent


@kernel
def _mark_reachable(chain: Chain, met: BoolArray, first: int, stop: int, backward: bool) -> int:
    """Mark what the states from `first` to `stop` reach. Returns the last of them that was not yet marked."""
    masks, rates, listed = chain
    stack, root = np.empty(len(met), np.int32), first
    for start in range(first, stop):
        if not met[start]:
            root, stack[0], met[start], height = start, start, True, 1
            while height:
                height -= 1
                state = np.int64(stack[height])
                for bit in range(len(masks)):
                    other = state ^ (1 << bit)
                    source = other if backward else state
                    if met[other]:
                        continue
                    rate = rates[bit, _count_bits(state & masks[bit]), (source >> bit) & 1]
                    if (listed[bit, source] if len(listed) else rate) > 0:
                        stack[height], met[other] = other, True
                        height += 1
    return root
