"""Whether a design does its work as it is described. One that does nothing cannot leak either."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.dut.interfaces import IdleDesignError
from fobos.dut.interfaces.ports.description import Restart
from fobos.dut.interfaces.ports.driving import (
    Pace,
    PortsSimulator,
    recombined,
    shared,
    to_bits,
    to_bytes,
)
from fobos.dut.interfaces.ports.layout import TO_THE_END, Control, Drive, Layout, single_pins
from fobos.dut.interfaces.ports.wires import quoted
from fobos.dut.interfaces.ports.words import constant
from fobos.dut.randomness import Randomness
from fobos.hdl.netlist import Netlist, Nets
from fobos.sim import driver
from fobos.sim.lanes import LANES
from fobos.sim.simulator import RESET_CYCLES, start_settled

_GENERATED = re.compile(r"(^|\.)n\d+(_[oq])?$")  # as GHDL names its own wires
_PAIRS = LANES // 2
_TRIED_CONTROLS = 8
_TRIED_CYCLES = 16
_CLEARLY_LONGER = 4  # cycles
_WATCHED_CYCLES = 64, 2000  # the fewest and the most after the end


class Activity(NamedTuple):
    """When data moves in one operation with the masks off, and in some cycles after it."""

    busy_cycles: int
    last_move: int
    """The last cycle in which storage changes with the data; -1 if it never does."""
    late: tuple[int, int] | None
    """The first net, with its cycle, that begins to work only after the end."""
    last_words: tuple[int, ...]
    """For each stream, the cycle in which its last word moves."""
    working: NDArray[np.bool_]
    """For each net, whether it ever depends on the data, or is an unread output that changes."""
    essential: Nets
    """Those of them that are storage, or begin to work only after the end."""

    def pace(self, restart: Restart, interval: int | None = None) -> Pace:
        """By default, an operation starts as soon as the last one, and any reset, has ended."""
        resets = restart == "reset"
        last_words = () if restart == "nothing" else self.last_words
        return Pace(interval or self.busy_cycles + RESET_CYCLES * resets, resets, last_words)


@dataclass(frozen=True)
class Liveness:
    """Runs a design on random inputs, mostly with its masks off."""

    simulator: PortsSimulator
    examples: Mapping[str, Bytes]
    """Inputs that are known to be meaningful, such as a tag that is right."""
    pinned: Mapping[str, Bytes] = dataclasses.field(default_factory=dict)
    """For `idleness`, the one value of some fields."""

    def check(self, has_answers: bool) -> Activity:
        """Raises IdleDesignError unless operations end, and each secret reaches an output.

        Answers show that the whole operation runs. Without them, its activity must.
        """
        simulator = self.simulator
        if cause := self.idleness():
            cause += self.advice()
        else:
            activity = self.activity()
            if has_answers or not (cause := self._unfinished(activity)):
                return activity
            cause += (
                self.advice()
                + ". If it is right as it stands, add one known answer under `answers`"
            )
        stimulus = simulator.unmasked_stimulus(self.random_values(1))
        raise IdleDesignError(f"{simulator.name} {cause}", stimulus)

    def advice(self) -> str:
        """The end of a message: one change to core.toml with which the design would work.

        None is named that stops some logic, since a test would then miss its leaks.
        """
        layout, own = self.simulator.layout, self.activity()
        changes = [
            (_inversion_in_words(layout, one), _inverted(layout, [one]))
            for one in _controls(layout)
        ]
        if layout.resets and not layout.step_cycles:
            changes += [_loading_in_reset(layout), _loading_in_reset(changes[0][1])]
        if layout.cycles is not None:
            firsts = layout.cycles + 1, own.late[1] if own.late else layout.cycles + 1
            counts = sorted({first + more for first in firsts for more in range(_TRIED_CYCLES)})
            longer = [(f"cycles = {count}", replace(layout, cycles=count)) for count in counts]
            changes = longer + changes if own.late else changes + longer
        for change, other in changes:
            changed = self._with(other)
            if changed.fault():
                continue
            activity = changed.activity()
            if activity.working[own.essential].all() and not changed._unfinished(activity):
                return f"; try {change}"
        return ""

    def _with(self, layout: Layout) -> "Liveness":
        return replace(self, simulator=replace(self.simulator, layout=layout))

    def random_values(self, rows: int, purpose: str = "") -> dict[str, Bytes]:
        """So many for each field. They are the same for the same purpose."""
        randomness, values = Randomness(0, range(rows)), {}
        for name, _, bits, *_ in self.simulator.layout.data_fields:
            values[name] = to_bytes(to_bits(randomness.bytes(name + purpose, -(-bits // 8)), bits))
        return values

    def idleness(self) -> str | None:
        """Why an operation does not end or does not use a secret; None if all is well."""
        simulator, layout = self.simulator, self.simulator.layout
        base, other = self.random_values(_PAIRS), self.random_values(_PAIRS, " changed")
        for name, rows in base.items():  # a comparison is false for nearly all random values
            examples = self.examples[name][: _PAIRS // 2]
            rows[: len(examples)] = examples
            rows[:] = self.pinned.get(name, rows)
        idle = []
        for field in (field for field in layout.fields if field.role == "secret"):
            pairs = {name: np.vstack([rows, rows]) for name, rows in base.items()}
            pairs[field.name][_PAIRS:] = other[field.name]
            response = simulator.run(simulator.unmasked_stimulus(pairs))
            if response.hang:
                return f"never ends: {simulator.awaited(response.hang)}"
            for stream in layout.streams:
                if (left := np.flatnonzero(response.moved_at[stream.name] < 0)).size:
                    return f"ends before word {left[0] + 1} of the stream `{stream.name}` is taken"
            results = recombined(simulator.results(response), layout.results).values()
            if all(np.array_equal(rows[:_PAIRS], rows[_PAIRS:]) for rows in results):
                idle.append(field.name)
        if not idle:
            return None
        when = f"in cycle {int(response.busy_cycles[0]) - 1}" if layout.samples else "as they come"
        return (
            f"does not use {' or '.join(idle)}: its outputs {when} are the same for any value, "
            "so a test would show nothing"
        )

    def fault(self) -> str | None:
        """Why it does nothing, or which output depends on the masks; None if neither holds."""
        if cause := self.idleness():
            return cause
        simulator, values = self.simulator, self.random_values(LANES)
        single = {name: rows[:, None] for name, rows in values.items()}
        vector = shared(simulator.layout, single, Randomness(0, range(LANES)))
        masked, plain = (
            simulator.results(simulator.run(stimulus))
            for stimulus in (simulator.stimulus(vector), simulator.unmasked_stimulus(values))
        )
        differences = recombined(masked ^ plain, simulator.layout.results)
        names = [name for name, rows in differences.items() if rows.any()]
        return f"gives another {names[0]} with masks than without" if names else None

    def activity(self, scrambled: bool = False) -> Activity:
        """Of random inputs, and perhaps from a random power-up state."""
        layout, netlist = self.simulator.layout, self.simulator.netlist
        stimulus = self.simulator.unmasked_stimulus(self.random_values(LANES))
        response = self.simulator.run(stimulus)
        busy = int(response.busy_cycles.max())
        last_words = tuple(int(response.moved_at[stream.name][-1]) for stream in layout.streams)
        circuit, harness = start_settled(netlist, replace(stimulus, scrambled=scrambled))
        values, stored = circuit.values, slice(netlist.storage.first_net, netlist.first_gate)
        flags = _unread_flags(layout, netlist)
        still, flag_levels = np.arange(netlist.net_count), None
        last_move, late = -1, None
        working, essential = np.zeros((2, netlist.net_count), np.bool_)
        essential[stored] = True
        for cycle in range(busy + int(np.clip(4 * busy, *_WATCHED_CYCLES))):
            before = values[stored, 0].copy()
            driver.step(circuit, harness, cycle)
            changes = before ^ values[stored, 0]
            last_move = cycle if ((changes != 0) & (~changes != 0)).any() else last_move
            ones = np.bitwise_count(values[still]).sum(axis=1)
            flag_levels = values[flags, 0] if flag_levels is None else flag_levels
            risen = values[flags, 0] != flag_levels
            working[still[(ones > 0) & (ones < LANES)]] = working[flags[risen]] = True
            if cycle <= busy:  # registers that take the outputs are still within the test
                still = still[(ones == 0) | (ones == LANES)]
                flags, flag_levels = flags[~risen], flag_levels[~risen]
            else:
                # A net that is seldom high may have been still by chance. A balanced one was not.
                balanced = still[np.abs(ones.astype(int) - _PAIRS) < LANES // 4]
                begun = np.concatenate([flags[risen], balanced])
                essential[begun] = True
                late = late or ((int(begun[0]), cycle) if len(begun) else None)
        nets = np.flatnonzero(essential & working).astype(np.int32)
        return Activity(busy, last_move, late, last_words, working, nets)

    def _unfinished(self, activity: Activity) -> str | None:
        layout, cycles = self.simulator.layout, activity.busy_cycles
        if activity.late:
            net, cycle = activity.late
            return (
                f"has not finished after its {cycles} cycles: {_name(self.simulator.netlist, net)} "
                f"begins to work only in cycle {cycle}"
            )
        early = min(layout.step_cycles + max(cycles // 4, 1), cycles - 2)
        if layout.cycles and activity.last_move <= early:
            # From a random state, a design moves even if it has never loaded its inputs.
            own = {False: activity.last_move, True: self.activity(scrambled=True).last_move}
            controls = _controls(layout)
            for some in [[one] for one in controls] + [controls] * (len(controls) > 1):
                other = self._with(_inverted(layout, some))
                moves = (other.activity(start).last_move - own[start] for start in own)
                if max(moves) >= _CLEARLY_LONGER:
                    names = " and ".join(quoted(one.name.removeprefix("~")) for one in some)
                    return (
                        f"stands still from cycle {activity.last_move + 1} of {cycles} on, "
                        f"but not with {names} inverted"
                    )
        return None


def _controls(layout: Layout) -> list[Control]:
    return [*layout.resets, *layout.starts, *layout.stepped, *layout.switches][:_TRIED_CONTROLS]


def _inverted(layout: Layout, controls: Sequence[Control]) -> Layout:
    pins = [control.pin for control in controls]
    constants, *drives = (
        drive._replace(literals=drive.literals ^ np.isin(drive.pins, pins))
        for drive in (layout.constants, *layout.drives)
    )
    resets = [one._replace(level=one.level ^ (one.pin in pins)) for one in layout.resets]
    return replace(layout, resets=resets, constants=constants, drives=drives)


def _inversion_in_words(layout: Layout, control: Control) -> str:
    bare = control.name.removeprefix("~")
    if control in layout.stepped:
        return f"the opposite levels of {bare} in the steps"
    if control in layout.switches:
        return f"the constant {bare} = {1 - control.level}"
    return f'{"reset" if control in layout.resets else "start"} = "{"~" * control.level}{bare}"'


def _loading_in_reset(layout: Layout) -> tuple[str, Layout]:
    """Many ciphers take their inputs while they are reset, which must then be part of the test."""
    name, pin, level = layout.resets[0]
    pins, name = np.array([pin], np.int32), name.removeprefix("~")
    drives = [
        Drive(pins, constant(level, 1), range(RESET_CYCLES)),
        Drive(pins, constant(1 - level, 1), range(RESET_CYCLES, TO_THE_END)),
    ]
    steps = f"[{{ {name} = {level}, for = {RESET_CYCLES} }}, {{ {name} = {1 - level} }}]"
    cycles = layout.cycles and layout.cycles + RESET_CYCLES
    change = f"steps = {steps} in the place of `reset`" + f", and cycles = {cycles}" * bool(cycles)
    return change, replace(
        layout,
        resets=layout.resets[1:],
        drives=layout.drives + drives,
        cycles=cycles,
        stepped=[Control(name, pin, level)],
        step_cycles=RESET_CYCLES + 1,
        done_from=RESET_CYCLES,
    )


def _unread_flags(layout: Layout, netlist: Netlist) -> Nets:
    """The nets of the one-bit outputs that have no role, if one may be the real end."""
    if layout.cycles is None:
        return np.zeros(0, np.int32)
    read: Sequence[int] = [pin for sample in layout.samples for pin in sample.pins.tolist()]
    return layout.output_nets(netlist)[np.setdiff1d(single_pins(layout.outputs), read)]


def _name(netlist: Netlist, net: int) -> str:
    names = [name for name, nets in netlist.wires.items() if net in nets]
    written = [name for name in names if not _GENERATED.search(name)]
    if written:
        return quoted(min(written, key=len))
    instance = names[0].rpartition(".")[0] if names else ""
    return f"some logic in {quoted(instance)}" if instance else "some of its logic"
