"""NumPy's SFC64 stream, stepped inside a kernel: a call into NumPy costs as much as a whole voter update."""

from typing import Any

import numpy as np

from hypertempo.core.jit import inline

Words = tuple[Any, Any, Any, Any]


def words_of(rng: np.random.Generator) -> np.ndarray:
    """The four state words of a `random_stream`. Do not draw from `rng` afterwards."""
    return np.array(rng.bit_generator.state["state"]["state"], dtype=np.uint64)


@inline
def load(words: np.ndarray) -> Words:
    return words[0], words[1], words[2], words[3]


@inline
def store(words: np.ndarray, stream: Words) -> None:
    words[0], words[1], words[2], words[3] = stream


@inline
def next_uniform(stream: Words) -> tuple[float, Words]:
    """A number in [0, 1), and the stream after it."""
    a, b, c, counter = stream
    bits = a + b + counter
    rotated = (c << np.uint64(24)) | (c >> np.uint64(40))
    following = b ^ (b >> np.uint64(11)), c + (c << np.uint64(3)), rotated + bits, counter + np.uint64(1)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53, following
