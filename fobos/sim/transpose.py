"""Between bytes for each trace and planes. Plane 8i + j is bit j of byte i."""

import numpy as np

from fobos.ciphers import Bytes
from fobos.jit import kernel
from fobos.sim.lanes import LANES, WORDS, Planes, new_planes


def to_planes(data: Bytes, first_lane: int = 0) -> Planes:
    """From traces x bytes. The lanes before and after those traces are zero."""
    traces, size = data.shape
    squares = -(-size // 8)
    rows = np.zeros((LANES, squares * 8), np.uint8)
    rows[first_lane : first_lane + traces, :size] = data
    planes = new_planes(squares * 64)
    planes.reshape(squares, 64, WORDS)[:] = rows.view("<u8").reshape(WORDS, 64, squares).T
    _transpose_squares(planes)
    return planes[: size * 8]


def from_planes(planes: Planes) -> Bytes:
    """To lanes x bytes."""
    squares = -(-len(planes) // 64)
    padded = new_planes(squares * 64)
    padded[: len(planes)] = planes
    _transpose_squares(padded)
    rows = padded.reshape(squares, 64, WORDS).T.astype("<u8", order="C")
    return rows.reshape(LANES, squares).view(np.uint8)[:, : -(-len(planes) // 8)]


@kernel
def _transpose_squares(planes: Planes) -> None:
    """Transposes each 64 x 64 square of bits, by swapping ever smaller corners."""
    for top in range(0, len(planes), 64):
        half, low_bits = 32, np.uint64(0xFFFFFFFF)
        while half:
            shift = np.uint64(half)
            for row in range(top, top + 64):
                if not row & half:
                    for word in range(WORDS):
                        swap = (planes[row, word] >> shift ^ planes[row + half, word]) & low_bits
                        planes[row, word] ^= swap << shift
                        planes[row + half, word] ^= swap
            half //= 2
            low_bits ^= low_bits << np.uint64(half)
