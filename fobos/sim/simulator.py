"""Runs API words through a core's netlist, up to 512 traces at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.cores.description import Core
from fobos.cores.netlist import Netlist, Nets
from fobos.errors import CoreError
from fobos.sim import handshake
from fobos.sim.circuit import COUNT_BITS, Model, net_delays, power_up
from fobos.sim.lanes import LANES, new_planes
from fobos.sim.transpose import from_planes, to_planes
from fobos.vectors.protocol import Bus

_DRIVEN_BY_BENCH = {"rst", "pdi_data", "pdi_valid", "sdi_data", "sdi_valid", "do_ready"}
_DRIVEN_BY_BENCH |= {"rdi_data", "rdi_valid"}


@dataclass(frozen=True)
class Stimulus:
    pdi: Bytes
    """Traces x words x bytes, in shares."""
    sdi: Bytes
    lengths: Mapping[Bus, Sequence[int] | int]
    """Words on each bus: one number for all traces, or one for each."""
    rdi_key: int
    """rdi depends on this, the lane and the cycle."""
    masks: bool = True
    """Otherwise rdi is zero."""
    stalls: bool = False
    """Whether every bus pauses at random, half of the time."""
    first_lane: int = 0


@dataclass(frozen=True)
class Response:
    do: Bytes
    toggles: NDArray[np.uint32]
    """Traces x recorded cycles."""
    busy_cycles: NDArray[np.int64]
    moved_at: dict[Bus, NDArray[np.int64]]
    """The cycle in which each word moved, in the slowest trace."""
    rdi_words: int
    """Enough for any of the traces."""


class Simulator:
    """Safe to share between threads."""

    def __init__(self, core: Core, netlist: Netlist, model: Model, delay_seed: int = 0) -> None:
        self.core, self.netlist = core, netlist
        if "rdi_data" in netlist.inputs and core.shares > 1 and not core.random_bits:
            bits = len(netlist.inputs["rdi_data"])
            raise CoreError(f"{core.name} has an rdi port; set random_bits = {bits} in its file")
        self._delays = net_delays(netlist, model, delay_seed)

    def run(self, stimulus: Stimulus, cycles: int = 0) -> Response:
        """Each trace starts from zeroed storage and a reset. Toggles are kept for `cycles`."""
        lanes = slice(stimulus.first_lane, stimulus.first_lane + len(stimulus.pdi))
        word_bytes = stimulus.pdi.shape[2]
        received = np.zeros(
            (len(stimulus.pdi), np.max(stimulus.lengths["do"]), word_bytes), np.uint8
        )
        has_rdi = self.core.random_bits > 0
        harness = handshake.Harness(
            reset=self._wire("rst"),
            pdi=self._channel("pdi", stimulus.pdi, stimulus),
            sdi=self._channel("sdi", stimulus.sdi, stimulus),
            do=self._channel("do", received, stimulus),
            rdi_data=self._port("rdi_data", self.core.random_bits),
            rdi_valid=self._wire("rdi_valid") if has_rdi else -1,
            rdi_ready=self._wire("rdi_ready") if has_rdi else -1,
            rdi_key=np.uint64(stimulus.rdi_key),
            masks=stimulus.masks,
            stalls=stimulus.stalls,
            counts=new_planes((cycles + 1) * COUNT_BITS),
            busy_cycles=np.zeros(LANES, np.int64),
            rdi_words=np.zeros(1, np.int64),
            surplus=new_planes(1),
            scratch=new_planes(1),
        )
        try:
            handshake.run(power_up(self.netlist, self._delays), harness, cycles)
        except RuntimeError as error:
            raise CoreError(f"{self.core.name}: {error}") from None

        if not harness.busy_cycles[lanes].all():
            raise CoreError(
                f"{self.core.name} hangs: no word moved for {handshake.PATIENCE_CYCLES:,} cycles, "
                f"after {harness.pdi.moved_at.argmin()} words on pdi, "
                f"{harness.sdi.moved_at.argmin()} on sdi and {harness.do.moved_at.argmin()} on do"
            )
        if from_planes(harness.surplus)[lanes].any():
            raise CoreError(f"{self.core.name} puts more words on do than the API allows")
        toggles = from_planes(harness.counts)[lanes].view("<u4")[:, :cycles]
        do = from_planes(harness.do.words)[lanes].reshape(len(received), -1, word_bytes)[:, :-1]
        channels: dict[Bus, handshake.Channel]
        channels = {"pdi": harness.pdi, "sdi": harness.sdi, "do": harness.do}
        moved_at = {bus: channel.moved_at[:-1] for bus, channel in channels.items()}
        return Response(
            do, toggles, harness.busy_cycles[lanes], moved_at, int(harness.rdi_words[0])
        )

    def _channel(self, bus: Bus, words: Bytes, stimulus: Stimulus) -> handshake.Channel:
        words = np.pad(words, ((0, 0), (0, 1), (0, 0)))  # where finished lanes wait
        traces, count, _ = words.shape
        lengths = np.broadcast_to(stimulus.lengths[bus], traces)
        present = np.packbits(np.arange(count) < lengths[:, None], axis=1, bitorder="little")
        present_planes = to_planes(present, stimulus.first_lane)
        waiting = new_planes(count)
        waiting[0] = present_planes[0]
        port = self._port(f"{bus}_data", self.core.width * self.core.shares)
        return handshake.Channel(
            data=port.reshape(-1, 8)[::-1].flatten(),  # a word's first byte is its top byte
            valid=self._wire(f"{bus}_valid"),
            ready=self._wire(f"{bus}_ready"),
            words=to_planes(words.reshape(traces, -1), stimulus.first_lane),
            present=present_planes,
            waiting=waiting,
            span=np.zeros(2, np.int64),
            moved_at=np.full(count, -1, np.int64),
        )

    def _wire(self, name: str) -> int:
        return int(self._port(name, 1)[0])

    def _port(self, name: str, bits: int) -> Nets:
        if bits == 0:
            return np.zeros(0, np.int32)
        is_input = name in _DRIVEN_BY_BENCH
        nets = (self.netlist.inputs if is_input else self.netlist.outputs).get(name)
        if nets is None:
            direction = "input" if is_input else "output"
            raise CoreError(f"{self.core.name}: module {self.core.top} has no {direction} {name}")
        if len(nets) != bits:
            raise CoreError(
                f"{self.core.name}: {name} has {len(nets)} bits, "
                f"but width, shares and random_bits in the core's file call for {bits}"
            )
        return nets
