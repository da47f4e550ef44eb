"""Between bytes for each trace and planes. Plane 8i + j is bit j of byte i."""

import numpy as np

from fobos.ciphers import Bytes
from fobos.jit import kernel
from fobos.sim.lanes import LANES, WORDS, Planes, new_planes

_SLICE_SQUARES = 500  # taken at a time, so that a long message is not copied whole


def to_planes(data: Bytes, first_lane: int = 0, size: int | None = None) -> Planes:
    """From traces x bytes. Other lanes are zero, and so are further bytes up to `size`."""
    size = data.shape[1] if size is None else size
    planes = new_planes(-(-size // 8) * 64)
    for first in range(0, data.shape[1], _SLICE_SQUARES * 8):
        some = data[:, first : first + _SLICE_SQUARES * 8]
        squares = -(-some.shape[1] // 8)
        rows = np.zeros((LANES, squares * 8), np.uint8)
        rows[first_lane : first_lane + len(data), : some.shape[1]] = some
        part = planes[first * 8 :][: squares * 64]
        part.reshape(squares, 64, WORDS)[:] = rows.view("<u8").reshape(WORDS, 64, squares).T
        _transpose_squares(part)
    return planes[: size * 8]


def from_planes(planes: Planes) -> Bytes:
    """To lanes x bytes."""
    rows = np.empty((WORDS, 64, -(-len(planes) // 64)), "<u8")
    for first in range(0, rows.shape[2], _SLICE_SQUARES):
        some = planes[first * 64 :][: _SLICE_SQUARES * 64]
        squares = -(-len(some) // 64)
        part = new_planes(squares * 64)
        part[: len(some)] = some
        _transpose_squares(part)
        rows[:, :, first : first + squares] = part.reshape(squares, 64, WORDS).T
    return rows.reshape(LANES, rows.shape[2]).view(np.uint8)[:, : -(-len(planes) // 8)]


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
