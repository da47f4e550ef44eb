"""Trivium (De Cannière and Preneel), as hw/wrapper/trivium.v runs it.

This is a package so that its compiled kernel outlasts changes to its neighbours.
"""

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.util.jit import kernel

_WARM_UP_WORDS = 18
_REVERSED = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def keystreams(seeds: Bytes, size: int) -> Bytes:
    """Returns so many bytes for each row of 20: a key and an IV, as docs/protocols.md has them."""
    # A register is the latest 128 bits that entered it, the newest at the top.
    registers = np.zeros((len(seeds), 3, 16), np.uint8)
    registers[:, :2, 6:] = _REVERSED[seeds].reshape(-1, 2, 10)
    registers[:, 2, 2] = 0b1110  # bits 111 to 109 of the third
    words = np.empty((len(seeds), -(-size // 8)), np.uint64)
    _run(registers.view("<u8").astype(np.uint64).reshape(-1, 6), words)
    return words.astype("<u8", copy=False).view(np.uint8)[:, :size]


@kernel
def _run(states: NDArray[np.uint64], words: NDArray[np.uint64]) -> None:
    def tap(old: np.uint64, new: np.uint64, bit: int) -> np.uint64:
        """That bit of a register, counted from 1, in each of the next 64 steps."""
        return old >> np.uint64(128 - bit) | new << np.uint64(bit - 64)

    for row in range(len(states)):
        a0, a1, b0, b1, c0, c1 = states[row]
        for step in range(-_WARM_UP_WORDS, words.shape[1]):
            t1 = tap(a0, a1, 66) ^ tap(a0, a1, 93)
            t2 = tap(b0, b1, 69) ^ tap(b0, b1, 84)
            t3 = tap(c0, c1, 66) ^ tap(c0, c1, 111)
            if step >= 0:
                words[row, step] = t1 ^ t2 ^ t3
            t1 ^= tap(a0, a1, 91) & tap(a0, a1, 92) ^ tap(b0, b1, 78)
            t2 ^= tap(b0, b1, 82) & tap(b0, b1, 83) ^ tap(c0, c1, 87)
            t3 ^= tap(c0, c1, 109) & tap(c0, c1, 110) ^ tap(a0, a1, 69)
            a0, a1, b0, b1, c0, c1 = a1, t3, b1, t1, c1, t2
