"""Random numbers for kernels, from SplitMix64 (Steele, Lea and Flood).

An output is a function of a key and an index, with no state between outputs. So a loop over them vectorises,
and a result cannot depend on how the work is cut into pieces.
"""

import math
from typing import Any

import numpy as np

from hypertempo.core.arrays import IntArray
from hypertempo.core.jit import inline

INCREMENT = np.uint64(0x9E3779B97F4A7C15)
BITS_OF_ONE = np.float64(1).view(np.uint64)
BITS_OF_SQRT_HALF = int(np.sqrt(0.5).view(np.int64))


def new_key(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def new_stream(rng: np.random.Generator) -> IntArray:
    """A key that `next_uniform` moves along."""
    return np.array([new_key(rng)], np.uint64)


@inline
def random_bits(key: Any, index: Any) -> Any:
    """The 64 bits of output number `index`."""
    bits = np.uint64(key) + np.uint64(index) * INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(key: Any, index: Any) -> Any:
    """An odd multiple of 2**-53 between 0 and 1, so never 0, 1/2 or 1."""
    from_one_to_two = np.uint64(random_bits(key, index) >> np.uint64(12) | BITS_OF_ONE).view(np.float64)
    return from_one_to_two - (1 - 2.0**-53)


@inline
def next_uniform(stream: IntArray) -> Any:
    stream[0] += INCREMENT
    return uniform(stream[0], np.int64(0))


@inline
def log(x: float) -> Any:
    """The logarithm of a normal positive float. This series vectorises, and the library's function does not."""
    bits = np.float64(x).view(np.int64)
    exponent = np.int32(np.int32((bits - BITS_OF_SQRT_HALF) >> 32) >> 20)
    mantissa = np.int64(bits - (np.int64(exponent) << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)  # log(mantissa) = 2 artanh(s), with |s| < 0.172
    series = 0.0
    for k in range(19, 0, -2):
        series = series * (s * s) + 2 / k
    return exponent * math.log(2) + s * series
