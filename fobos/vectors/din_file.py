"""Vectors as lines of FOBOS's dinFile.txt, the words that its DUT wrapper takes."""

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import InputError

PDI, SDI, RDI, EXPECT_OUTPUT, COMMAND = 0x00C0, 0x00C1, 0x00C2, 0x0081, 0x0080
START = 0x0001
_MAX_BYTES = 0xFFFF  # every parameter is one 16-bit word


def din_lines(pdi: Bytes, sdi: Bytes, rdi: Bytes, output_bytes: int) -> bytes:
    """Each bus is traces x words x bytes. A bus without words is left out."""

    def instruction(word: int, parameter: int, what: str) -> Bytes:
        if parameter > _MAX_BYTES:
            remedy = "a shorter recipe" + (", or --no-rdi" if word == RDI else "")
            raise InputError(
                f"a vector has {parameter:,} bytes of {what}, but FOBOS's format takes "
                f"{_MAX_BYTES:,}; use {remedy}"
            )
        return np.tile(np.array([word, parameter], ">u2").view(np.uint8), (len(pdi), 1))

    parts = []
    for word, name, bus in (PDI, "pdi", pdi), (SDI, "sdi", sdi), (RDI, "rdi", rdi):
        if bus.size:
            parts += [instruction(word, bus[0].size, name), bus.reshape(len(bus), -1)]
    parts += [instruction(EXPECT_OUTPUT, output_bytes, "output"), instruction(COMMAND, START, "")]
    return "".join(f"{row.tobytes().hex().upper()}\n" for row in np.hstack(parts)).encode()
