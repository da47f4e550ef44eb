"""A block of traces between two windows of cycles, as bytes that can wait in a file or travel."""

import io
from typing import Any, NamedTuple, Self

import numpy as np

from fobos.cores.description import BUSES
from fobos.sim.handshake import Channel, Harness
from fobos.sim.lanes import Planes


class Paused(NamedTuple):
    harness: Harness
    classes: Planes
    state: list[Planes]
    """What `restore` takes."""

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        for field in self.harness:
            for value in field if isinstance(field, Channel) else [field]:
                np.save(file, value)
        for planes in self.classes, *self.state:
            np.save(file, planes)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        file = io.BytesIO(data)

        def value() -> Any:
            array = np.load(file)
            return array if array.ndim else array[()]

        def channel() -> Any:
            return Channel(*(value() for _ in Channel._fields))

        harness = Harness(*(channel() if name in BUSES else value() for name in Harness._fields))
        return cls(harness, value(), [value() for _ in range(3)])
