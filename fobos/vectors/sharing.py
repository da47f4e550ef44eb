"""Boolean shares, side by side in one bus word with the first share most significant."""

import numpy as np

from fobos.ciphers import Bytes
from fobos.vectors.protocol import Stream
from fobos.vectors.randomness import Randomness


def share(stream: Stream, shares: int, randomness: Randomness | None, purpose: str) -> Bytes:
    """Traces x words x (shares x bytes). Without randomness, all masks are zero.

    Instructions and headers are public: they stand in the first share, and the others are zero.
    """
    traces, words, word_bytes = stream.words.shape
    shared = np.zeros((traces, words, shares, word_bytes), np.uint8)
    if randomness is not None:
        is_data = stream.is_data
        shape = (int(is_data.sum()), shares - 1, word_bytes)
        masks = randomness.bytes(f"{purpose} masks", int(np.prod(shape)))
        shared[:, is_data, 1:] = masks.reshape(traces, *shape)
    joined = shared.reshape(traces, words, shares * word_bytes)
    joined[:, :, :word_bytes] = stream.words ^ unshare(joined, shares)
    return joined


def unshare(shared: Bytes, shares: int) -> Bytes:
    first, *others = np.split(shared, shares, axis=-1)
    for other in others:
        first = first ^ other
    return first


def check_output(expected: Stream, shared: Bytes, shares: int) -> tuple[int, str] | None:
    """The first trace of the batch with a wrong word, and what is wrong with it."""
    words = unshare(shared, shares)
    if np.array_equal(words, expected.words):
        return None
    trace, word, _ = np.argwhere(words != expected.words)[0]
    found, right = (side[trace, word].tobytes().hex() for side in (words, expected.words))
    return int(trace), f"do word {word}, in {expected.describe(word)}, is {found} and not {right}"
