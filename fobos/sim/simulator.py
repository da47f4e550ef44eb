"""Runs a stimulus through a netlist, up to 512 traces at a time.

A stimulus says what happens at the ports, by their nets. Bit j of byte i of a word belongs to net
8i + j of its port. An input that nothing drives stays at zero.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.errors import CoreError
from fobos.hdl.netlist import Netlist, Nets
from fobos.sim import driver
from fobos.sim.circuit import COUNT_BITS, Circuit, DelayModel, net_delays, power_up, without_events
from fobos.sim.driver import ABSENT, HOLD, INPUT, OUTPUT, PORT, RANDOM, Harness
from fobos.sim.lanes import LANES, Planes, fill_planes, from_planes, new_stack, plane_count

RESET_CYCLES = 4
FOREVER = 2**62
"""A cycle that never comes."""
_WINDOW_CYCLES = 1000  # whose counts are held as planes; a power of two transposes slowly

CountType = type[np.unsignedinteger[Any]]


@dataclass(frozen=True, kw_only=True)
class _DrivenPort:
    name: str
    data: Nets
    valid: int | None = None
    """Like `ready`, a net. One that is left out counts as always high."""
    ready: int | None = None
    stalls: bool = False
    """Whether it pauses at random, half of the time, and differently in each trace."""
    start: int = 0
    """The first cycle in which a word may move."""


@dataclass(frozen=True, kw_only=True)
class _WordPort(_DrivenPort):
    lengths: Sequence[int] | int
    """In words: one number for all traces, or one for each."""
    transfers: int = 1
    """Those that one word takes, each with the next part of its bytes."""

    @property
    def word_bytes(self) -> int:
        return -(-len(self.data) // 8) * self.transfers


@dataclass(frozen=True, kw_only=True)
class InputStream(_WordPort):
    """Words for the design. One that is offered stays until it is taken."""

    words: Bytes
    """Traces x words x bytes."""


@dataclass(frozen=True, kw_only=True)
class OutputStream(_WordPort):
    """Words from the design. Without `valid`, they are read in the cycles from `start` on."""


@dataclass(frozen=True, kw_only=True)
class RandomPort(_DrivenPort):
    """An input that gets fresh random bits in each cycle, or whenever it has taken the last."""


class HeldValue(NamedTuple):
    """A value on some inputs, which are zero before and after."""

    data: Nets
    value: Bytes
    """Traces x bytes."""
    cycles: range = range(FOREVER)
    """Those of the reset are negative."""


class Reset(NamedTuple):
    """An input that has its active level in the cycles before the first."""

    net: int
    active_high: bool = True
    cycles: int = RESET_CYCLES


@dataclass(frozen=True, kw_only=True)
class Stimulus:
    """All that drives some traces of one block.

    A trace ends after `cycles`, or else when `done` is high, or else with its last output word.
    """

    traces: int
    streams: Sequence[InputStream | OutputStream] = ()
    held: Sequence[HeldValue] = ()
    random: Sequence[RandomPort] = ()
    reset: Reset | None = None
    cycles: int | None = None
    done: int | None = None
    longest_wait: int = 20_000
    """A design that neither ends nor moves a word for so many cycles has hung."""
    key: int = 0
    """Random bits and stalls depend on this, the lane and the cycle."""
    masks: bool = True
    """Otherwise the random ports carry zero."""
    scrambled: bool = False
    """Whether storage powers up at random."""
    first_lane: int = 0
    pauses: NDArray[np.bool_] | None = None
    """The first cycles x the streams and then the random ports: where all traces pause alike."""
    keeps_words: bool = False
    """Whether an input that offers no word still shows its last one, and not zero."""

    @property
    def tied_inputs(self) -> tuple[int, ...]:
        """The nets that have one value in all cycles, those of the reset included."""
        first = -self.reset.cycles if self.reset else 0
        held = [h for h in self.held if h.cycles.start <= first and h.cycles.stop >= FOREVER]
        return tuple(int(net) for one in held for net in one.data)

    @property
    def lanes(self) -> slice:
        return slice(self.first_lane, self.first_lane + self.traces)


class Hang(NamedTuple):
    """Where the first trace that has not ended stands."""

    awaited: dict[str, int]
    """The next word of each stream that is not through."""
    refused: list[str]
    """Those of them on which the design holds its side of the handshake low."""


@dataclass(frozen=True)
class Response:
    """What a stimulus led to. The keys are the names of its streams and random ports."""

    outputs: dict[str, Bytes]
    """Traces x words x bytes."""
    toggles: NDArray[np.unsignedinteger[Any]]
    """Traces x recorded cycles."""
    busy_cycles: NDArray[np.int64]
    """0 for a trace that has not ended."""
    surplus: NDArray[np.bool_]
    """Whether each trace marked more words as valid than were expected."""
    moved_at: dict[str, NDArray[np.int64]]
    """The cycle in which each word moved, in the slowest trace; -1 if it never did."""
    random_words: dict[str, int]
    """Enough for any of the traces."""
    random_taken: dict[str, NDArray[np.uint32]]
    """The words that each trace took."""
    hang: Hang | None


class Simulator:
    """A netlist with its gate delays. It is safe to share between threads.

    `name` is what errors call the design.
    """

    def __init__(self, name: str, netlist: Netlist, model: DelayModel, delay_seed: int = 0) -> None:
        self.name, self.netlist = name, netlist
        self.delays = net_delays(netlist, model, delay_seed)

    def run(
        self, stimulus: Stimulus, cycles: int = 0, count_type: CountType = np.uint32
    ) -> Response:
        """Runs each trace from power-up to its end, and keeps the toggles of so many cycles.

        A design that hangs or gives too many words is the caller's concern. Raises CoreError if
        the design never settles, or a cycle's toggles do not fit `count_type`.
        """
        circuit, harness = self.prepare(stimulus, cycles)
        if not cycles:  # nobody asks for toggles
            circuit = without_events(circuit)
        toggles = np.empty((stimulus.traces, cycles), count_type)
        with settling(self.name):
            self._record(circuit, harness, stimulus.lanes, toggles)
        return read_response(stimulus, circuit, harness, toggles)

    def prepare(self, stimulus: Stimulus, cycles: int = 0) -> tuple[Circuit, Harness]:
        """The state at power-up, for those who call driver.reset and driver.step themselves."""
        scramble = stimulus.key if stimulus.scrambled else None
        harness = driver.block_of(stack_of(stimulus, [stimulus.key], cycles), 0)
        return power_up(self.netlist, self.delays, scramble), harness

    def _record(
        self, circuit: Circuit, harness: Harness, lanes: slice, toggles: NDArray[Any]
    ) -> None:
        """Runs to the end, and fills `toggles` on the way."""
        cycles = toggles.shape[1]
        driver.reset(circuit, harness)
        for first in range(0, cycles, _WINDOW_CYCLES):
            stop = min(first + _WINDOW_CYCLES, cycles)
            driver.run(circuit, harness, first, stop, False)
            counts = from_planes(harness.counts[: (stop - first) * COUNT_BITS])[lanes].view("<u4")
            if (most := counts.max()) > np.iinfo(toggles.dtype).max:
                raise CoreError(
                    f"{self.name}: a cycle has {most:,} toggles, too many for the "
                    f"{toggles.dtype} samples that its trial run called for"
                )
            toggles[:, first:stop] = counts
        driver.run(circuit, harness, cycles, cycles, True)


def start_settled(netlist: Netlist, stimulus: Stimulus) -> tuple[Circuit, Harness]:
    """A simulation of settled values alone, just after its reset, for `driver.step`."""
    circuit, harness = Simulator("", netlist, "settled").prepare(stimulus)
    circuit = without_events(circuit)
    driver.reset(circuit, harness)
    return circuit, harness


@contextmanager
def settling(name: str) -> Iterator[None]:
    """Raises CoreError where a kernel finds that the design of that name never settles."""
    try:
        yield
    except RuntimeError as error:
        raise CoreError(f"{name}: {error}") from None


def read_response(
    stimulus: Stimulus, circuit: Circuit, harness: Harness, toggles: NDArray[Any] | None = None
) -> Response:
    """What a simulation of that stimulus has given so far."""
    lanes, moved_at = stimulus.lanes, {}
    for stream, port in zip(stimulus.streams, harness.ports, strict=False):
        count, step = _word_count(stream), stream.transfers
        moved_at[stream.name] = harness.moved_at[port["first_word"] + step - 1 :: step][:count]
    random = {port.name: at for at, port in enumerate(stimulus.random, len(stimulus.streams))}
    drawn = from_planes(harness.drawn)[lanes].view("<u4")
    hung = stimulus.first_lane + np.flatnonzero(harness.busy_cycles[lanes] == 0)
    return Response(
        outputs=read_outputs(stimulus, harness.ports, harness.words),
        toggles=np.empty((stimulus.traces, 0), np.uint32) if toggles is None else toggles,
        busy_cycles=harness.busy_cycles[lanes],
        surplus=from_planes(harness.surplus)[lanes, 0] > 0,
        moved_at=moved_at,
        random_words={name: int(harness.ports["draws"][at]) for name, at in random.items()},
        random_taken={name: drawn[:, at] for name, at in random.items()},
        hang=_hang(stimulus, circuit, harness, int(hung[0])) if hung.size else None,
    )


def read_outputs(stimulus: Stimulus, ports: NDArray[Any], words: Planes) -> dict[str, Bytes]:
    """What has arrived in the words of a harness, or of a stack of them."""
    outputs = {}
    for stream, first in zip(stimulus.streams, ports["first_plane"], strict=False):
        if isinstance(stream, OutputStream):
            count = _word_count(stream)
            planes = words[..., first : first + count * stream.word_bytes * 8, :]
            shape = stimulus.traces, count, stream.word_bytes
            outputs[stream.name] = from_planes(planes)[stimulus.lanes].reshape(shape)
    return outputs


def _hang(stimulus: Stimulus, circuit: Circuit, harness: Harness, lane: int) -> Hang:
    column, bit = lane // 64, np.uint64(1 << lane % 64)
    waiting, hang = harness.waiting[:, column] & harness.present[:, column] & bit, Hang({}, [])
    for stream, port in zip(stimulus.streams, harness.ports, strict=False):
        own = waiting[port["first_word"] :][: _word_count(stream) * stream.transfers]
        if own.any():
            hang.awaited[stream.name] = int(own.argmax()) // stream.transfers
            if port["theirs"] != ABSENT and not circuit.values[port["theirs"], column] & bit:
                hang.refused.append(stream.name)
    return hang


def _word_count(stream: InputStream | OutputStream) -> int:
    given = stream.words.shape[1] if isinstance(stream, InputStream) else 0
    return max(given, int(np.max(stream.lengths)))


def _or_absent(number: int | None) -> int:
    return ABSENT if number is None else int(number)


def _port_table(ports: Sequence[_DrivenPort]) -> NDArray[Any]:
    table = np.zeros(len(ports), PORT)
    for row, port in zip(table, ports, strict=True):
        is_output = isinstance(port, OutputStream)
        row["kind"] = OUTPUT if is_output else RANDOM if isinstance(port, RandomPort) else INPUT
        ours, theirs = (port.ready, port.valid) if is_output else (port.valid, port.ready)
        row["ours"], row["theirs"] = _or_absent(ours), _or_absent(theirs)
        row["stalls"] = port.stalls and ours is not None  # only a net can tell of a pause
        row["width"], row["start"] = len(port.data), port.start
    return table


def stack_of(stimulus: Stimulus, keys: Sequence[int], cycles: int = 0) -> Harness:
    """The harnesses of a stimulus that fills a block for each key, for `driver.block_of`."""
    blocks = len(keys)
    streams, held, traces = stimulus.streams, stimulus.held, stimulus.traces
    ports, holds = _port_table([*streams, *stimulus.random]), np.zeros(len(held), HOLD)
    ports["keeps"] = stimulus.keeps_words
    holds["width"] = [len(one.data) for one in held]
    holds["start"], holds["stop"] = [h.cycles.start for h in held], [h.cycles.stop for h in held]
    nets = [port.data for port in (*streams, *stimulus.random)] + [one.data for one in held]
    first_nets = np.cumsum([0, *map(len, nets)])
    ports["first_net"], holds["first_net"] = np.split(first_nets[:-1], [len(ports)])

    counts = [_word_count(one) * one.transfers + 1 for one in streams]  # one for finished lanes
    sizes = [_word_count(one) * one.word_bytes + one.word_bytes for one in streams]
    sizes += [-(-len(one.data) // 8) for one in held]
    first_words, first_planes = np.cumsum([0, *counts]), np.cumsum([0, *map(plane_count, sizes)])
    first_bits = np.cumsum([0, *(len(port.data) for port in stimulus.random)])
    ports["first_plane"] = [*first_planes[: len(streams)], *first_bits[:-1]]
    holds["first_plane"] = first_planes[len(streams) : -1]
    for column in "first_word", "earliest", "latest":
        ports[column][: len(streams)] = first_words[:-1]

    words, lane = new_stack(blocks, first_planes[-1]), stimulus.first_lane
    present, waiting = new_stack(blocks, first_words[-1]), new_stack(blocks, first_words[-1])

    def planes_of(data: Bytes, count: int) -> Planes:
        planes = new_stack(blocks, plane_count(data.shape[1]))
        fill_planes(planes, data, lane)
        return planes[:, :count]

    running = np.ascontiguousarray(planes_of(np.ones((traces, 1), np.uint8), 1))
    for stream, port, count in zip(streams, ports, counts, strict=False):
        lengths, first = np.asarray(stream.lengths) * stream.transfers, port["first_word"]
        if lengths.ndim:
            has = np.packbits(np.arange(count) < lengths[:, None], axis=1, bitorder="little")
            present[:, first : first + count] = planes_of(has, count)
        else:
            present[:, first : first + lengths] = running
        waiting[:, first] = present[:, first]
        if isinstance(stream, InputStream):
            data = stream.words.reshape(traces, stream.words.shape[1] * stream.word_bytes)
            fill_planes(words[:, port["first_plane"] :], data, lane)
    for one, hold in zip(held, holds, strict=True):
        value = one.value.reshape(traces, -(-len(one.data) // 8))
        fill_planes(words[:, hold["first_plane"] :], value, lane)

    reset = stimulus.reset or Reset(ABSENT)
    return Harness(
        ports=np.tile(ports, (blocks, 1)),
        holds=holds,
        pauses=np.zeros((0, 0), np.bool_) if stimulus.pauses is None else stimulus.pauses,
        nets=np.concatenate([np.zeros(0, np.int32), *nets]).astype(np.int32),
        words=words,
        present=present,
        waiting=waiting,
        moved_at=np.full((blocks, first_words[-1]), -1, np.int64),
        offered=new_stack(blocks, len(ports)),
        drawn=new_stack(blocks, len(ports) * COUNT_BITS),
        reset=int(reset.net),
        reset_level=reset.active_high,
        reset_cycles=reset.cycles,
        key=np.array(keys, np.uint64),
        random_bits=int(first_bits[-1]),
        masks=stimulus.masks,
        done=_or_absent(stimulus.done),
        end_cycle=ABSENT if stimulus.cycles is None else stimulus.cycles - 1,
        longest_wait=stimulus.longest_wait,
        counts=new_stack(blocks, min(max(cycles, 1), _WINDOW_CYCLES) * COUNT_BITS),
        running=running,
        busy_cycles=np.zeros((blocks, LANES), np.int64),
        last_move=np.zeros((blocks, 1), np.int64),
        surplus=new_stack(blocks, 1),
        scratch=new_stack(blocks, 1),
    )
