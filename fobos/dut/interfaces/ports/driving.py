"""From a layout and the bits of some operations to a stimulus, and from its response to results."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.dut.interfaces.ports.layout import Layout, Literals, Sample, SharedField
from fobos.dut.randomness import Randomness
from fobos.errors import CoreError
from fobos.hdl.netlist import Netlist
from fobos.sim.blocks import Blocks
from fobos.sim.lanes import LANES
from fobos.sim.simulator import (
    FOREVER,
    RESET_CYCLES,
    Hang,
    HeldValue,
    InputStream,
    OutputStream,
    RandomPort,
    Reset,
    Response,
    Simulator,
    Stimulus,
    settling,
)

Bits = NDArray[np.uint8]
"""Zeros and ones. The last axis runs through a value from its lowest bit, or through a vector."""

RANDOM_PORT = "random"


class Pace(NamedTuple):
    """How the operations of one trace follow each other."""

    interval: int = 0
    """Cycles from the start of one to that of the next."""
    resets: bool = False
    """Whether the last of those cycles are a reset."""
    last_words: tuple[int, ...] = ()
    """If streams wait for the next operation: for each, the cycle of its last word in one."""


_ALONE = Pace()


def to_bits(value: Bytes, bits: int) -> Bits:
    """From big-endian bytes on the last axis."""
    return np.unpackbits(value[..., ::-1], axis=-1, count=bits, bitorder="little")


def to_bytes(bits: Bits) -> Bytes:
    """The inverse of `to_bits`."""
    return _packed(bits)[..., ::-1]


def shares_of(vector: Bits, field: SharedField) -> Bits:
    """The field's part of a vector, with two last axes: shares x bits."""
    return vector[..., field.indices].reshape(*vector.shape[:-1], field.shares, field.bits)


def recombined(vector: Bits, fields: Sequence[SharedField]) -> dict[str, Bytes]:
    """The value of each of those fields."""
    return {
        field.name: to_bytes(np.bitwise_xor.reduce(shares_of(vector, field), axis=-2))
        for field in fields
    }


def shared(
    layout: Layout,
    values: Mapping[str, Bytes],
    masks: Randomness | None,
    live_shares: int | None = None,
) -> Bits:
    """Traces x operations x the vector of values, from traces x operations x bytes by field."""
    traces, operations, _ = values[layout.data_fields[0].name].shape
    count = operations * layout.value_bits
    if masks is None:
        vector = np.zeros((traces, count), np.uint8)
    else:
        vector = np.unpackbits(masks.bytes("masks", -(-count // 8)), 1, count, "little")
    vector = vector.reshape(traces, operations, layout.value_bits)
    vector[:, :, 0] = 0
    for field in layout.data_fields:
        vector[:, :, field.first + (live_shares or field.shares) * field.bits : field.stop] = 0
        others = np.bitwise_xor.reduce(shares_of(vector, field)[:, :, 1:], axis=2)
        first_share = slice(field.first, field.first + field.bits)
        vector[:, :, first_share] = to_bits(values[field.name], field.bits) ^ others
    return vector


def _packed(bits: Bits) -> Bytes:
    return np.packbits(bits, axis=-1, bitorder="little")


def _on_pins(vector: Bits, literals: Literals) -> Bytes:
    return _packed(np.take(vector, literals >> 1, axis=-1) ^ (literals & 1).astype(np.uint8))


def _words(vector: Bits, literals: Literals) -> Bytes:
    """As `_on_pins` for words x pins. Constant words, such as a program's, are worked out once."""
    varies, first = (literals > 1).any(axis=1), _on_pins(vector[:1, :1], literals)
    words = np.broadcast_to(first, (*vector.shape[:2], *first.shape[2:])).copy()
    words[:, :, varies] = _on_pins(vector, literals[varies])
    return words


@dataclass(frozen=True)
class PortsSimulator:
    """A netlist with the roles of its ports."""

    name: str
    layout: Layout
    netlist: Netlist

    def stimulus(self, vector: Bits, pace: Pace = _ALONE) -> Stimulus:
        """For traces x operations x values."""
        interval = pace.interval
        layout, (traces, operations, _) = self.layout, vector.shape
        inputs, outputs = layout.input_nets(self.netlist), layout.output_nets(self.netlist)
        last_start = (operations - 1) * interval
        streams: list[InputStream | OutputStream] = []
        for stream in layout.streams:
            sender, receiver = (inputs, outputs) if stream.is_input else (outputs, inputs)
            length = operations * len(stream.literals)
            port = OutputStream(
                name=stream.name,
                data=sender[stream.pins],
                valid=None if stream.valid is None else int(sender[stream.valid]),
                ready=None if stream.ready is None else int(receiver[stream.ready]),
                start=stream.start,
                lengths=length,
            )
            if stream.is_input:
                words = _words(vector, stream.literals)
                words = words.reshape(traces, length, port.word_bytes)
                streams.append(InputStream(**vars(port), words=words))
            else:
                streams.append(port)
        for operation in range(operations):
            for name, (pins, _, cycle) in self._readings(operation):
                waits = cycle is None and layout.done is not None
                last = layout.done_from if layout.cycles is None else layout.cycles - 1
                streams.append(
                    OutputStream(
                        name=name,
                        data=outputs[pins],
                        valid=int(outputs[layout.done]) if waits else None,
                        start=operation * interval + (last if cycle is None else cycle),
                        lengths=1,
                    )
                )
        first = layout.resets[0] if layout.resets else None
        random = RandomPort(name=RANDOM_PORT, data=inputs[layout.random])
        latest_start = max(stream.start for stream in streams)
        return Stimulus(
            traces=traces,
            streams=streams,
            held=[*self._held(vector, interval), *self._resets(traces, operations, pace)],
            pauses=self._pauses(operations, pace, len(streams) + bool(len(layout.random))),
            random=[random] if len(layout.random) else [],
            reset=first and Reset(int(inputs[first.pin]), bool(first.level)),
            cycles=layout.cycles and last_start + layout.cycles,
            longest_wait=layout.longest_wait + latest_start,
        )

    def results(self, response: Response) -> Bits:
        """Traces x operations x the vector of results."""
        layout, traces = self.layout, len(response.busy_cycles)
        parts: list[tuple[Literals, Bytes]] = []
        for stream in layout.streams:
            if not stream.is_input:
                words = response.outputs[stream.name]
                count = words.shape[1] // len(stream.literals)
                shape = traces, count, len(stream.literals), words.shape[2]
                parts.append((stream.literals, words.reshape(shape)))
        for index, (_, sample) in enumerate(self._readings(0)):
            names = (self._readings(operation)[index][0] for operation in itertools.count())
            present = itertools.takewhile(response.outputs.__contains__, names)
            parts.append((sample.literals, np.hstack([response.outputs[one] for one in present])))
        vector = np.zeros((traces, parts[0][1].shape[1], layout.result_bits), np.uint8)
        for literals, words in parts:
            bits = np.unpackbits(words, axis=-1, count=literals.shape[-1], bitorder="little")
            vector[:, :, literals >> 1] = bits ^ (literals & 1).astype(np.uint8)
        vector[:, :, 0] = 0
        return vector

    def run(self, stimulus: Stimulus) -> Response:
        """With settled values, and without a record of toggles."""
        return Simulator(self.name, self.netlist, "settled").run(stimulus)

    def unmasked_stimulus(self, values: Mapping[str, Bytes]) -> Stimulus:
        """One operation with the masks off for each row of those values."""
        single = {name: rows[:, None] for name, rows in values.items()}
        return replace(self.stimulus(shared(self.layout, single, None)), masks=False)

    def unmasked_results(self, values: Mapping[str, Bytes]) -> dict[str, Bytes]:
        """What one operation after a reset gives for each row, with the masks off.

        Raises CoreError if one does not end.
        """
        joined = np.ascontiguousarray(np.hstack(list(values.values())))
        strings = joined.view(f"V{joined.shape[1]}")[:, 0]
        _, distinct, back = np.unique(strings, return_index=True, return_inverse=True)
        blocks = -(-len(distinct) // LANES)
        chosen = {name: rows[np.resize(distinct, blocks * LANES)] for name, rows in values.items()}
        with settling(self.name):
            response = Blocks(self.netlist, self.unmasked_stimulus(chosen), [0] * blocks).finish()
        if (hung := np.flatnonzero(response.busy_cycles == 0)).size:
            alone = self.unmasked_stimulus({name: rows[hung[:1]] for name, rows in chosen.items()})
            hang = self.run(alone).hang
            assert hang
            raise CoreError(f"{self.name} hangs with masks off: {self.awaited(hang)}")
        results = recombined(self.results(response)[:, 0], self.layout.results)
        return {name: rows[back] for name, rows in results.items()}

    def awaited(self, hang: Hang) -> str:
        """What a trace that has not ended is waiting for."""
        layout = self.layout
        causes = [
            f"word {hang.awaited[stream.name] + 1} of the stream `{stream.name}` "
            f"is not {'taken' if stream.is_input else 'given'}"
            for stream in layout.streams
            if stream.name in hang.awaited
        ]
        if layout.done is not None and len(causes) < len(hang.awaited):
            causes.append(f"`done` is not high in any cycle from {layout.done_from} on")
        return f"{', and '.join(causes)} (longest_wait is {layout.longest_wait:,} cycles)"

    def _readings(self, operation: int) -> list[tuple[str, Sample]]:
        """The samples of each cycle together, with the name of their stream."""
        by_cycle: dict[int | None, list[Sample]] = {} if self.layout.done is None else {None: []}
        for sample in self.layout.samples:
            by_cycle.setdefault(sample.cycle, []).append(sample)
        none = np.zeros(0, np.int32)
        return [
            (
                f"{'the end' if cycle is None else f'cycle {cycle}'} of operation {operation + 1}",
                Sample(
                    np.concatenate([none, *(sample.pins for sample in samples)]),
                    np.concatenate([none, *(sample.literals for sample in samples)]),
                    cycle,
                ),
            )
            for cycle, samples in by_cycle.items()
        ]

    def _pauses(self, operations: int, pace: Pace, ports: int) -> NDArray[np.bool_] | None:
        if not pace.last_words:
            return None
        streams, interval = self.layout.streams, pace.interval
        pauses = np.zeros((operations * interval, ports), np.bool_)
        for port, (stream, last) in enumerate(zip(streams, pace.last_words, strict=True)):
            for start in range(0, (operations - 1) * interval, interval):
                pauses[start + last + 1 : start + interval + stream.start, port] = True
        return pauses

    def _resets(self, traces: int, operations: int, pace: Pace) -> Iterator[HeldValue]:
        nets, one = self.layout.input_nets(self.netlist), np.ones((traces, 1), np.uint8)
        starts = [index * pace.interval for index in range(operations if pace.resets else 1)]
        stops = [start - RESET_CYCLES for start in starts[1:]] + [FOREVER]
        active = [range(start - RESET_CYCLES, start) for start in starts]
        for index, (_, pin, level) in enumerate(self.layout.resets):
            high = active if level else list(map(range, starts, stops))
            if index or len(starts) > 1:  # the kernel itself drives the first, but only once
                yield from (HeldValue(nets[[pin]], one, cycles) for cycles in high)

    def _held(self, vector: Bits, interval: int) -> Iterator[HeldValue]:
        layout, nets = self.layout, self.layout.input_nets(self.netlist)
        operations = vector.shape[1]
        pins, literals, _ = layout.constants
        if len(pins):
            always = range(-RESET_CYCLES if layout.resets else 0, FOREVER)
            yield HeldValue(nets[pins], _on_pins(vector[:, 0], literals), always)
        for pins, literals, cycles in layout.drives:
            values = _on_pins(vector, literals)
            for operation in range(operations):
                stop = cycles.stop if operation == operations - 1 else min(cycles.stop, interval)
                if cycles.start < stop:
                    when = range(operation * interval + cycles.start, operation * interval + stop)
                    yield HeldValue(nets[pins], values[:, operation], when)
