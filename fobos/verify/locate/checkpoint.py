"""A harness in a file, as plain arrays one after another."""

from typing import Any, BinaryIO

import numpy as np

from fobos.cores.description import BUSES
from fobos.sim.handshake import Channel, Harness


def save_harness(file: BinaryIO, harness: Harness) -> None:
    for field in harness:
        for value in field if isinstance(field, Channel) else [field]:
            np.save(file, value)


def load_harness(file: BinaryIO) -> Harness:
    def value() -> Any:
        array = np.load(file)
        return array if array.ndim else array[()]

    def channel() -> Any:
        return Channel(*(value() for _ in Channel._fields))

    return Harness(*(channel() if name in BUSES else value() for name in Harness._fields))
