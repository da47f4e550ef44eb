"""What the ciphers with 4-bit cells share. A 64-bit block is one word, byte 0 at the top."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers.model import Bytes

Words = NDArray[np.uint64]


def to_nibbles(data: Bytes) -> Bytes:
    """Nibbles x traces, the high nibble of byte 0 first."""
    return np.stack([data.T >> 4, data.T & 15], axis=1).reshape(2 * data.shape[1], len(data))


def from_nibbles(nibbles: Bytes) -> Bytes:
    return np.ascontiguousarray((nibbles[::2] << 4 | nibbles[1::2]).T)


def to_words(data: Bytes) -> Words:
    """Fewer than eight bytes fill the top of the word."""
    padded = np.zeros((len(data), 8), np.uint8)
    padded[:, : data.shape[1]] = data
    return padded.view(">u8")[:, 0].astype(np.uint64)


def from_words(words: Words) -> Bytes:
    return words.astype(">u8")[:, None].view(np.uint8)


def tabulate(sbox: Bytes, linear: Callable[[Bytes], Bytes]) -> Callable[[Words], Words]:
    """An S-box layer and then a linear map of 16 nibbles, as one look-up per byte."""
    substituted = from_nibbles(sbox[to_nibbles(np.arange(256, dtype=np.uint8)[:, None])])
    blocks = np.eye(8, dtype=np.uint8)[:, None] * substituted  # place x value x bytes
    tables = to_words(from_nibbles(linear(to_nibbles(blocks.reshape(-1, 8))))).reshape(8, 256)

    def apply(words: Words) -> Words:
        result = np.zeros_like(words)
        for table, column in zip(tables, from_words(words).T, strict=True):
            result ^= table.take(column)
        return result

    return apply
