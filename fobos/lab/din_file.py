"""The FOBOS link: vectors as FOBOS's DUT wrapper takes them, and as lines of its dinFile.txt.

Both controllers work that wrapper. They take a batch with the inputs `pdi`, `sdi`, and `rdi` or
`seed`, of which any may be missing, and with the output `do`.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import InputError, LabError
from fobos.lab.target import TargetBatch, TooLongError
from fobos.store.run import Run

PDI, SDI, RDI, EXPECT_OUTPUT, COMMAND = 0x00C0, 0x00C1, 0x00C2, 0x0081, 0x0080
START = 0x0001
SEED_BYTES = 20  # Trivium's key and IV
_MAX_BYTES = 0xFFFF  # every parameter is one 16-bit word
_NAMES = {PDI: "pdi", SDI: "sdi", RDI: "rdi", EXPECT_OUTPUT: "output"}
_OVERFLOWS = range(1, 5)
_NOTICES = {
    1: "its pdi FIFO overflowed; use a shorter recipe",
    2: "its sdi FIFO overflowed; load fewer keys",
    3: "its rdi FIFO overflowed, or its core takes no rdi; check the bitstream, or use a PRNG",
    4: "the output does not fit its FIFO; use a shorter recipe",
    5: "the bytes are not whole words; check width, shares and rdi against the bitstream",
    6: "it met an unknown instruction; check the link's wires and the clock rate",
}


class Instruction(NamedTuple):
    word: int
    value: int | Bytes
    """For a FIFO, its bytes, with a row for each trace."""


def instructions(
    pdi: Bytes, sdi: Bytes, rdi: Bytes, output_bytes: int, rdi_first: bool = False
) -> list[Instruction]:
    """A bus without words is left out. A seed goes first, so that the PRNG is warm at the start."""
    buses = [(PDI, pdi), (SDI, sdi)]
    buses.insert(0 if rdi_first else 2, (RDI, rdi))
    loads = [Instruction(word, bus.reshape(len(bus), -1)) for word, bus in buses if bus.size]
    return [*loads, Instruction(EXPECT_OUTPUT, output_bytes), Instruction(COMMAND, START)]


def encode(vector: Sequence[Instruction], traces: int) -> Bytes:
    """Traces x bytes."""
    parts = []
    for word, value in vector:
        parameter = value if isinstance(value, int) else value.shape[1]
        if parameter > _MAX_BYTES:
            raise InputError(
                f"a vector has {parameter:,} bytes of {_NAMES[word]}, but FOBOS's format takes "
                f"{_MAX_BYTES:,}; use a shorter recipe" + (", or a PRNG" if word == RDI else "")
            )
        parts.append(np.tile(np.array([word, parameter], ">u2").view(np.uint8), (traces, 1)))
        parts += [] if isinstance(value, int) else [value]
    return np.hstack(parts)


def vectors_of(batch: TargetBatch) -> Bytes:
    """Encodes a batch for the wrapper, as traces x bytes."""
    inputs, nothing = batch.inputs, np.zeros((len(batch), 0), np.uint8)
    pdi, sdi, rdi = (inputs.get(name, nothing) for name in ("pdi", "sdi", "rdi"))
    vector = instructions(pdi, sdi, inputs.get("seed", rdi), output_size(batch), "seed" in inputs)
    return encode(vector, len(batch))


def vector_size(batch: TargetBatch) -> int:
    """The bytes of one trace's vector."""
    return vectors_of(batch[:1]).size


def output_size(batch: TargetBatch) -> int:
    """The bytes of one trace's output."""
    return math.prod(batch.output_shapes["do"])


def stored_vectors(run: Run) -> Callable[[slice], Bytes] | None:
    """Returns what encodes some rows of a run for the wrapper, if the run has its words.

    The vectors lack rdi, which a run does not keep.
    """

    def encoded(rows: slice) -> Bytes:
        inputs = {name: run.columns[f"inputs/{name}"][rows] for name in ("pdi", "sdi")}
        return vectors_of(TargetBatch(inputs, {"do": run.columns["outputs/do"].shape[1:]}))

    return encoded if "inputs/pdi" in run.columns else None


def outputs_of(batch: TargetBatch, rows: Bytes) -> dict[str, Bytes]:
    """Names and shapes the wrapper's output. Raises LabError if it sent a notice in its place."""
    notices = (rows[:, 0] == 0xBA) & (rows[:, 1:2] >> 4 == 0xD).all(axis=1)
    for row in rows[notices]:
        if (cause := _NOTICES.get(row[1] & 15)) and np.array_equal(row[2:], row[:-2]):
            kind = TooLongError if row[1] & 15 in _OVERFLOWS else LabError
            raise kind(f"the DUT's wrapper refused the vector: {cause}")
    return {"do": rows.reshape(len(rows), *batch.output_shapes["do"])}


def as_lines(vectors: Bytes) -> bytes:
    return "".join(f"{row.tobytes().hex().upper()}\n" for row in vectors).encode()
