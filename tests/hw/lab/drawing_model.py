"""Drawing as docs/protocols.md describes it. It shares no code with fobos."""

import io
import struct
import zlib
from typing import NamedTuple

ONES, DATA, MASK, SENT, OUTPUT = range(5)


class Term(NamedTuple):
    source: int
    address: int = 0
    turn: int = 0
    bits: int = 0xFF
    classes: int = 3
    ends_byte: bool = True
    ends_part: bool = False

    def pack(self):
        first = self.ends_part << 7 | self.ends_byte << 6 | self.classes << 4 | self.source
        return struct.pack(">BHB", first, self.turn << 13 | self.address, self.bits)


def terms_of(template):
    return [
        Term(first & 7, place & 0x7FF, place >> 13, bits, first >> 4 & 3, first & 64, first & 128)
        for first, place, bits in struct.iter_unpack(">BHB", template)
    ]


def trivium(seed, size):
    """Bit by bit, as in its specification. Bit n of `s` is its s(n)."""
    s, stream = (seed >> 80) << 1 | (seed & (1 << 80) - 1) << 94 | 7 << 286, 0
    for step in range(-1152, 8 * size):
        t1, t2, t3 = s >> 66 ^ s >> 93, s >> 162 ^ s >> 177, s >> 243 ^ s >> 288
        if step >= 0:
            stream |= ((t1 ^ t2 ^ t3) & 1) << step
        t1 ^= s >> 91 & s >> 92 ^ s >> 171
        t2 ^= s >> 175 & s >> 176 ^ s >> 264
        t3 ^= s >> 286 & s >> 287 ^ s >> 69
        s = s << 1 & ~(1 << 94 | 1 << 178 | 1 << 289)
        s |= (t3 & 1) << 1 | (t1 & 1) << 94 | (t2 & 1) << 178
    return stream.to_bytes(size, "little")


def series(count, seed, words, masks=True, counts_up=True):
    return struct.pack(">HBB", count - 1, masks | counts_up << 1, words - 1) + seed.to_bytes(20)


def drawn(terms, stock, outputs):
    """Yields a vector and a digest for each of the DUT's outputs."""
    stock, outputs = io.BytesIO(stock), list(outputs)
    while outputs:
        further, flags, last_word = struct.unpack(">HBB", stock.read(4))
        seed = int.from_bytes(stock.read(20))
        for step in range(further + 1):
            pool = trivium(seed + step * (flags >> 1 & 1), 8 * last_word + 8)
            masks = pool if flags & 1 else bytes(len(pool))
            sources = {ONES: b"\xff", DATA: pool, MASK: masks, OUTPUT: outputs.pop(0)}
            vector, joined = _parts(terms, sources, stock, label=pool[0] & 1)
            yield vector, zlib.crc32(vector + joined).to_bytes(4)


def _parts(terms, sources, stock, label):
    part, total = b"", 0
    for term in terms:
        if term.classes >> label & 1:
            byte = stock.read(1)[0] if term.source == SENT else sources[term.source][term.address]
            total ^= byte * 0x101 >> term.turn & term.bits
        if term.ends_byte:
            part, total = part + bytes([total]), 0
        if term.ends_part:
            yield part
            part = b""
