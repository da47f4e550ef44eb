"""Runs of a design that find out when its buses must pause, and how long it moves after its end."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.hdl.netlist import Netlist
from fobos.sim import driver
from fobos.sim.circuit import Circuit, restore
from fobos.sim.driver import ABSENT, RANDOM, Harness
from fobos.sim.lanes import Planes, any_lane, load, store
from fobos.sim.simulator import FOREVER, Simulator, Stimulus, start_settled
from fobos.util.jit import kernel

_LONGEST_STARVING = 12  # cycles by which a random word's wait may grow
LONGEST_GROWN_WAIT = 512
"""In cycles. A wait is doubled up to this, and so outlasts a counter of eight bits."""
_GROWTH_CYCLES = 4000  # for all waits together, since a design may never stand still
_FREE_WAIT = 16  # a shorter one may grow even when those are spent
_FREE_RUNNING_CYCLES = 128
_QUIET_CYCLES = 3  # a memory may show a write only so much later
_NEVER = -1

Flags = NDArray[np.bool_]


def _started(netlist: Netlist, stimulus: Stimulus) -> tuple[Circuit, Harness]:
    """After the reset. The random ports carry zero, so logic that only follows them is still."""
    return start_settled(netlist, replace(stimulus, masks=False))


def _stored(netlist: Netlist, circuit: Circuit) -> NDArray[np.uint64]:
    return circuit.values[netlist.storage.first_net : netlist.first_gate, 0] & np.uint64(1)


class _Moment(NamedTuple):
    """The start of a cycle, to go back to."""

    cycle: int
    arrays: list[NDArray[Any]]
    words: list[int]
    """Those that each port has moved."""
    since: "list[_Moment | None]"
    """For each port, when its word became the next; None for now."""


class _StallPlanner:
    """Lets a word move, then goes back to when it became the next, and withholds it past that.

    It thus learns when the design wants a word even if its `ready` waits for `valid`.
    """

    def __init__(
        self, netlist: Netlist, stimulus: Stimulus, waits: Sequence[Sequence[int]], grows: bool
    ) -> None:
        self._netlist, self._waits, self._grows = netlist, waits, grows
        self._grown: dict[tuple[int, int], int] = {}
        """By port and word, the cycles by which its wait has grown."""
        self._circuit, self._harness = _started(netlist, stimulus)
        self._pauses = np.zeros((1024, len(waits)), np.bool_)
        self._cycle, self._words = 0, [0] * len(waits)
        self._delays: dict[tuple[int, int], list[int]] = {}
        """By port and word, each cycle that it has been put off to."""
        self._since = [self._moment([None] * len(waits))] * len(waits)
        self._can_rest = self._resting_storage(stimulus)

    def plan(self) -> Flags:
        circuit, harness = self._circuit, self._harness
        while self._goes_on():
            before = _stored(self._netlist, circuit)
            pointers = harness.ports["earliest"] + harness.ports["draws"]
            driver.step(circuit, harness._replace(pauses=self._pauses), self._cycle)
            is_still = not ((before ^ _stored(self._netlist, circuit)) & self._can_rest).any()
            has_moved = harness.ports["earliest"] + harness.ports["draws"] != pointers
            moved: list[int] = np.flatnonzero(has_moved).tolist()
            if early := self._put_off([port for port in moved if self._waits[port]], is_still):
                self._go_back(min((self._since[port] for port in early), key=lambda at: at.cycle))
                continue
            self._cycle += 1
            if moved:
                self._words = [count + (port in moved) for port, count in enumerate(self._words)]
                now = self._moment([None if p in moved else at for p, at in enumerate(self._since)])
                self._since = [at or now for at in now.since]
        return self._pauses[: self._cycle].copy()

    def _goes_on(self) -> bool:
        harness = self._harness
        hangs = self._cycle - harness.last_move[0] >= harness.longest_wait
        return bool(harness.running.any()) and not hangs

    def _put_off(self, moved: Sequence[int], is_still: bool) -> list[int]:
        """The ports whose word came too early, and now has its pause."""
        cycle, early = self._cycle, []
        delays = {port: self._delays.setdefault((port, self._words[port]), []) for port in moved}
        was_awaited = any(own[-1:] == [cycle] for own in delays.values())
        for port, own in delays.items():
            wait = self._waits[port][self._words[port] % len(self._waits[port])]
            if not wait:
                continue
            is_random = self._harness.ports["kind"][port] == RANDOM
            is_overtaken = len(own) == 1 and not (was_awaited or is_random)  # by another's pause
            if not own or is_overtaken:
                own.append(cycle + wait)
            elif own[-1] != cycle or is_still:
                continue
            elif self._grows and (more := self._doubled((port, self._words[port]), wait)):
                own.append(cycle + more)
            elif is_random and len(own) <= _LONGEST_STARVING:
                # A design may take random words in cycles that have no use for them.
                own.append(cycle + 1)
            else:
                continue
            self._pause(port, range(self._since[port].cycle, own[-1]))
            early.append(port)
        return early

    def _doubled(self, word: tuple[int, int], wait: int) -> int:
        """The cycles that it adds to the wait of that port's word; 0 if it may not grow."""
        so_far = wait + self._grown.get(word, 0)
        is_spent = so_far > _FREE_WAIT and sum(self._grown.values()) >= _GROWTH_CYCLES
        if is_spent or 2 * so_far > LONGEST_GROWN_WAIT:
            return 0
        self._grown[word] = 2 * so_far - wait
        return so_far

    def _pause(self, port: int, cycles: range) -> None:
        if cycles.stop > len(self._pauses):
            self._pauses = np.pad(self._pauses, ((0, cycles.stop), (0, 0)))
        self._pauses[cycles.start : cycles.stop, port] = True

    def _arrays(self) -> list[NDArray[Any]]:
        circuit, harness = self._circuit, self._harness
        return [
            *(circuit.driven, circuit.clocks, circuit.cells, harness.ports, harness.waiting),
            *(harness.offered, harness.running, harness.last_move),
        ]

    def _moment(self, since: list[_Moment | None]) -> _Moment:
        return _Moment(self._cycle, [one.copy() for one in self._arrays()], self._words, since)

    def _go_back(self, moment: _Moment) -> None:
        for array, earlier in zip(self._arrays(), moment.arrays, strict=True):
            array[:] = earlier
        restore(self._circuit, *self._arrays()[:3])
        self._cycle, self._words = moment.cycle, moment.words
        self._since = [at or moment for at in moment.since]

    def _resting_storage(self, stimulus: Stimulus) -> NDArray[np.uint64]:
        """0 for each flip-flop that runs freely: it moves alike with and without the streams."""
        histories = []
        for streams_pause in False, True:
            circuit, harness = _started(self._netlist, stimulus)
            pauses = streams_pause & (harness.ports["kind"] != RANDOM)
            harness = harness._replace(pauses=np.tile(pauses, (_FREE_RUNNING_CYCLES, 1)))
            history = []
            for cycle in range(_FREE_RUNNING_CYCLES):
                driver.step(circuit, harness, cycle)
                history.append(_stored(self._netlist, circuit).astype(np.uint8))
            histories.append(np.array(history))
        served, alone = histories
        keeps_moving = np.ptp(alone[_FREE_RUNNING_CYCLES // 2 :], axis=0) > 0
        return np.asarray(~(keeps_moving & (served == alone).all(axis=0)), np.uint64)


def plan_pauses(
    netlist: Netlist, stimulus: Stimulus, waits: Mapping[str, Sequence[int]], grows: bool = False
) -> Flags:
    """The `pauses` with which the design must wait for its words, from a stimulus of one trace.

    `waits` has, by the name of a stream or random port, the cycles for each of its words in turn,
    over and over. They count from the cycle in which the word would have moved. A random word that
    waits at all does so until the design has stood still for it. With `grows`, any wait is
    doubled until then, after which a longer one would show nothing new. If the design hangs, the
    pauses end there. Raises RuntimeError if it never settles.
    """
    ports = *stimulus.streams, *stimulus.random
    can_pause = Simulator("", netlist, "settled").prepare(stimulus)[1].ports["ours"] != ABSENT
    own = [
        waits.get(port.name, ()) if can else () for port, can in zip(ports, can_pause, strict=True)
    ]
    return _StallPlanner(netlist, stimulus, own, grows).plan()


class Idling(NamedTuple):
    """What a design does when it is left alone after its end."""

    end: int
    """The cycles until then, in the slowest trace."""
    last_event: int
    """The last cycle in which data moves in a net. A net that never stops counts when it begins."""
    data_moves: bool
    """Whether some net never stops."""
    rests: bool
    """Whether it came to a state that it never leaves, so that not even a counter runs."""


def watch_idling(netlist: Netlist, stimulus: Stimulus, cycles: int) -> Idling:
    """Runs LANES traces of random data to their end, and for at most so many cycles more.

    A net that changes in all traces alike, such as a counter, holds no data. Raises RuntimeError if
    the design never settles.
    """
    circuit, harness = _started(netlist, stimulus)
    driver.run(circuit, harness, 0, 0, True)
    end = int(harness.busy_cycles.max())
    if harness.running.any():  # it hangs, which any run of it reports
        return Idling(end, _NEVER, False, True)
    changes = [at for one in stimulus.held for at in (one.cycles.start, one.cycles.stop)]
    steady_from = max([end, *(at for at in changes if at < FOREVER // 4)])
    moves = np.full((len(circuit.values), 2), _NEVER, np.int64)
    rests = _watch(circuit, harness, end, steady_from, end + cycles, circuit.values.copy(), moves)
    first, last = moves.T
    endless = (last >= end + cycles // 2) & (not rests)
    return Idling(end, int(np.where(endless, first, last).max()), bool(endless.any()), rests)


@kernel
def _watch(
    circuit: Circuit,
    harness: Harness,
    first: int,
    steady_from: int,
    stop: int,
    before: Planes,
    moves: NDArray[np.int64],
) -> bool:
    """Notes each net's first and last move with the data. Returns whether all came to rest."""
    last_change = steady_from
    for cycle in range(first, stop):
        driver.step(circuit, harness, cycle)
        for net in range(len(before)):
            change = load(circuit.values, net) ^ load(before, net)
            if any_lane(change):
                store(before, net, load(circuit.values, net))
                last_change = max(last_change, cycle)
                if any_lane(~change):
                    moves[net, 0] = cycle if moves[net, 0] == _NEVER else moves[net, 0]
                    moves[net, 1] = cycle
        if cycle >= last_change + _QUIET_CYCLES:
            return True
    return False
