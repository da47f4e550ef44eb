"""What a controller draws vectors from: see docs/protocols.md."""

import struct
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.util.parallel import in_batches

DRAW = "draw"
"""The input of a drawn batch that has, for each trace, its class, 1 for masks on, and its seed."""
DIGEST = "digest"
"""The output that a controller gives for a drawn batch, in place of the DUT's."""
DIGEST_BYTES = TERM_BYTES = 4
SERIES_BYTES = 24
MOST_BYTES = 2048
"""Of a trace's pool, and of its output."""

_INDEX_BYTES = 6
_MASKS_ON, _COUNTS_UP = 1, 2
_BOTH_CLASSES = 0b11
_MOST_TERMS = 16  # for one byte, which is otherwise sent
_TRIED_TRACES = 256
_TRACES_AT_ONCE = 1024


class _Source(IntEnum):
    ONES = 0
    DATA = 1
    MASK = 2
    SENT = 3
    OUTPUT = 4


_Term = tuple[_Source, int, int, int]  # with the address, the turn and the bits that count
_Part = dict[int, dict[_Term, int]]  # by byte, the classes in which each of its terms counts


@dataclass(frozen=True, eq=False)
class Template:
    """How each byte of a vector follows from a trace's pool, and how an output's shares join."""

    terms: bytes
    pool_bytes: int
    is_sent: NDArray[np.bool_]
    """For each class, the bytes of a vector that the controller cannot draw."""
    checked: NDArray[np.intp]
    """The bytes of an output that hold any of a first share."""

    @property
    def most_sent(self) -> int:
        """The bytes that the host sends for one trace, at the worst."""
        return int(self.is_sent.sum(axis=1).max())

    def stock(self, draws: Bytes, vectors: Bytes) -> bytes:
        """What the controller needs to draw those vectors. `draws` is their input DRAW."""
        parts, last_word = [], (self.pool_bytes - 1) // 8
        for rows, step in _series(draws):
            flags = _MASKS_ON * int(draws[rows.start, 1]) | _COUNTS_UP * step
            parts.append(struct.pack(">HBB", rows.stop - rows.start - 1, flags, last_word))
            parts.append(draws[rows.start, 2:].tobytes())
            parts.append(vectors[rows][self.is_sent[draws[rows, 0]]].tobytes())
        return b"".join(parts)

    def digests(self, vectors: Bytes, outputs: Bytes) -> Bytes:
        """Those of traces with these vectors. The outputs must lie in their first shares alone."""
        rows = np.ascontiguousarray(np.hstack([vectors, outputs[:, self.checked]]))
        return np.array([zlib.crc32(row) for row in rows], ">u4")[:, None].view(np.uint8)


def _series(draws: Bytes) -> Iterator[tuple[slice, int]]:
    """The stretches in which the seed stays or counts up, and by how much."""
    indices = np.pad(draws[:, -_INDEX_BYTES:], ((0, 0), (8 - _INDEX_BYTES, 0))).view(">i8")[:, 0]
    rest = draws[:, 1:-_INDEX_BYTES]
    steps = np.where((rest[1:] == rest[:-1]).all(axis=1), np.diff(indices), -1).tolist()
    start = 0
    while start < len(draws):
        step = int(steps[start : start + 1] == [1])
        last = next((row for row in range(start, len(steps)) if steps[row] != step), len(steps))
        yield slice(start, last + 1), step
        start = last + 1


def fit_template(
    vectors_from: Callable[[Bytes, int], Bytes],
    pool_bytes: int,
    first_mask: int,
    first_share_bits: NDArray[np.intp],
) -> Template:
    """Finds by trial which bits of a pool each byte of a vector is the XOR of.

    Args:
        vectors_from: Gives the vector, with the masks on, for each of some pools and one class.
        pool_bytes: The size of a pool.
        first_mask: From this byte on, a pool counts as zero if the masks are off.
        first_share_bits: For each bit of an output, high bit first, where its first share is.
    """
    vector: _Part = defaultdict(lambda: defaultdict(int))
    is_sent = []
    for label in 0, 1:
        constant, terms, sent = _fit_class(vectors_from, label, pool_bytes)
        is_sent.append(sent)
        for address, turn, place, bits in terms.tolist():
            source = _Source.MASK if address >= first_mask else _Source.DATA
            vector[place][source, address, turn, bits] |= 1 << label
        for place in np.flatnonzero(sent | (constant > 0)).tolist():
            source, bits = (_Source.SENT, 0xFF) if sent[place] else (_Source.ONES, constant[place])
            vector[place][source, 0, 0, int(bits)] |= 1 << label
    zero = {(_Source.ONES, 0, 0, 0): 0}
    vector = {place: vector.get(place, zero) for place in range(len(constant))}
    output = _joining(first_share_bits)
    checked = np.array(sorted(output), np.intp)
    return Template(_encoded(vector) + _encoded(output), pool_bytes, np.stack(is_sent), checked)


def _fit_class(
    vectors_from: Callable[[Bytes, int], Bytes], label: int, pool_bytes: int
) -> tuple[Bytes, NDArray[np.intp], NDArray[np.bool_]]:
    """The vector of an empty pool; rows of address, turn, place and bits; and what is sent."""
    (constant,) = vectors_from(np.zeros((1, pool_bytes), np.uint8), label)
    bits = np.zeros((pool_bytes, 8, len(constant)), np.uint8)  # by address, turn and place
    for some in in_batches(range(pool_bytes), _TRACES_AT_ONCE // 8):
        single = np.eye(8 * len(some), 8 * pool_bytes, 8 * some.start, np.bool_)
        effects = vectors_from(np.packbits(single, axis=1, bitorder="little"), label) ^ constant
        for bit, turn in np.ndindex(8, 8):
            bits[some.start : some.stop, turn] |= effects[bit::8] & np.uint8(1 << (bit - turn) % 8)
    is_sent = np.count_nonzero(bits, axis=(0, 1)) > _MOST_TERMS
    bits[:, :, is_sent] = 0
    terms = np.column_stack([np.argwhere(bits), bits[bits > 0]])

    # A cipher's output may hang on a few bits only, and still be no XOR of them.
    pools = np.random.default_rng(0).integers(0, 256, (_TRIED_TRACES, pool_bytes), np.uint8)
    left = vectors_from(pools, label) ^ constant
    twice = pools * np.uint16(0x101)
    for address, turn, place, counted in terms.tolist():
        left[:, place] ^= (twice[:, address] >> turn & counted).astype(np.uint8)
    is_sent |= left.any(axis=0)
    return constant, terms[~is_sent[terms[:, 2]]], is_sent


def _joining(first_share_bits: NDArray[np.intp]) -> _Part:
    counted: dict[tuple[int, int, int], int] = defaultdict(int)
    for bit, first in enumerate(first_share_bits.tolist()):
        counted[first // 8, bit // 8, (first - bit) % 8] |= 0x80 >> first % 8
    part: _Part = defaultdict(dict)
    for (place, address, turn), bits in counted.items():
        part[place][_Source.OUTPUT, address, turn, bits] = _BOTH_CLASSES
    return part


def _encoded(part: _Part) -> bytes:
    words = []
    for _, terms in sorted(part.items()):
        # Masks first, so that the controller's sum never holds a bare value.
        for term in sorted(terms, key=lambda term: term[0] != _Source.MASK):
            source, address, turn, bits = term
            words.append(terms[term] << 28 | source << 24 | turn << 21 | address << 8 | bits)
        words[-1] |= 1 << 30
    words[-1] |= 1 << 31
    return np.array(words, ">u4").tobytes()
