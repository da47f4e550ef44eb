"""The scenarios of a design that is described by its ports.

A description says how to run one operation after a reset. Whether another may follow it, and how
soon, is found by trying: a use counts as allowed only if the design gives the right outputs in it.
Some second operation must be possible, since the first finds no earlier secret in the storage.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fobos.ciphers import Bytes
from fobos.dut.interfaces.ports.description import PortsRecipe, Restart
from fobos.dut.interfaces.ports.driving import (
    Pace,
    PortsSimulator,
    recombined,
    shared,
    to_bits,
    to_bytes,
)
from fobos.dut.interfaces.ports.liveness import Activity, Liveness
from fobos.dut.randomness import Randomness
from fobos.dut.recipe import ALL_BUSES, LONG_WAIT, SHORT_WAITS, Fill, Obstacle, Recipe
from fobos.sim.lanes import LANES

_TRIED_OPERATIONS = 3
_RESTS = 0, 1, 2, 4  # the cycles that a design may need between two operations
_LONG_REST = 64  # the last that is tried, unless an operation takes longer
_GAP_CYCLES = 3
_ENDLESS_CYCLES = 60  # a little less than an Activity is watched for
_NEEDS_RESET = (
    "it gives wrong outputs, or none, in an operation that follows another without a reset"
)
_FAILS_AFTER_RESET = (
    "it gives wrong outputs, or none, in an operation that follows another and a reset; name all "
    "its resets under `reset`, and let them clear all that an operation expects to be zero"
)
_RUNS_ONCE = (
    "it gives wrong outputs, or none, in an operation that follows another; name its reset under "
    "`reset`, or begin the `steps` with whatever makes it ready again"
)
_TOO_LARGE = (
    "two of its operations have too many bits for one trace; move its fresh masks to `random`, "
    "or describe a shorter operation"
)

_Keys = dict[str, Any]
_DRAWN: _Keys = {"fill": "drawn"}
_SEQUENCE: list[_Keys] = [
    _DRAWN,
    _DRAWN,
    {"again": True},
    {"mode": "random"},
    {"fill": "zeros"},
    {"fill": "zeros"},
]
"""Fixed after fixed, the same value twice, and fixed after random."""


def ports_scenarios(
    liveness: Liveness, activity: Activity, usual: Mapping[str, Bytes], most_bits: int
) -> dict[str, Recipe | str]:
    """By name, each scenario, or why the design does not allow it.

    `usual` has the default recipe's public values. A trace holds `most_bits` of shares and masks.
    """
    simulator, busy = liveness.simulator, activity.busy_cycles
    layout = simulator.layout
    has_masks = any(field.role == "mask" for field in layout.fields)
    # A design that goes on working would use its masks again, which is no fault of its own.
    idle = not (has_masks and activity.last_move >= busy + _ENDLESS_CYCLES)

    def recipe(name: str, public: Fill | None = None, **keys: Any) -> Recipe:
        keys |= {"name": name, "interface": "ports", "idle": idle}
        return PortsRecipe.model_validate({"fields": _public(liveness, usual, public)} | keys)

    def in_turn(name: str, steps: list[_Keys], **pace: Any) -> Recipe | str:
        steps = steps[: most_bits // layout.value_bits]
        if len(steps) < 2:
            return Obstacle(_TOO_LARGE)
        return recipe(name, operations=len(steps), sequence=steps, **pace)

    reset = len(layout.resets) == 1
    found: dict[str, Recipe | str] = {
        "zeros": recipe("zeros", "drawn", reset=reset),
        "ones": recipe("ones", "ones", fill="ones"),
        "drawn-1": recipe("drawn-1", "zeros", variant=1),
        "drawn-2": recipe("drawn-2", variant=2, reset=reset),
    }

    def first_working(restart: Restart) -> _Keys | None:
        least = max(activity.pace(restart).interval, soonest)
        intervals = (least + rest for rest in (*_RESTS, max(busy, _LONG_REST)))
        interval = next((one for one in intervals if works(restart, one)), None)
        return {"restart": restart, "interval": interval} if interval else None

    def works(restart: Restart, interval: int) -> bool:
        return _works(simulator, activity.pace(restart, interval), busy)

    soonest = max(layout.step_cycles, 1)
    direct = first_working("nothing") or (first_working("streams") if layout.streams else None)
    found["back-to-back"] = found["gaps"] = _NEEDS_RESET
    if direct:
        found["back-to-back"] = in_turn("back-to-back", _SEQUENCE, **direct)
        found["gaps"] = "it gives wrong outputs after a pause between two operations"
        if works(**(paused := direct | {"interval": direct["interval"] + _GAP_CYCLES})):
            found["gaps"] = in_turn("gaps", [{"fill": "ones"}, _DRAWN], **paused)

    # What a reset does not clear is zero in the first operation, and a secret in the next.
    after_reset = first_working("reset") if layout.resets else None
    found["after-reset"] = Obstacle(_FAILS_AFTER_RESET) if layout.resets else "it has no `reset`"
    if after_reset:
        steps = _SEQUENCE[:_TRIED_OPERATIONS] if direct else _SEQUENCE
        found["after-reset"] = in_turn("after-reset", steps, **after_reset)
    elif not (direct or layout.resets):
        found["back-to-back"] = Obstacle(_RUNS_ONCE)

    if soonest >= busy or not direct:
        found["pipelined"] = "its operations cannot overlap"
    elif has_masks:
        found["pipelined"] = "its `masks` are held for a whole operation"
    elif works("nothing", soonest):
        found["pipelined"] = in_turn("pipelined", _SEQUENCE, interval=soonest)
    else:
        found["pipelined"] = "it gives wrong outputs if its operations overlap"

    if isinstance(found["pipelined"], str) and is_pipeline_behind_done(simulator, activity):
        found["pipelined"] = Obstacle(
            "its operations can overlap, but `done` does not tell their ends apart; "
            f"replace `done` by `cycles = {busy}`"
        )

    netlist, following = simulator.netlist, direct or after_reset
    # Without storage no secret is left over, so each Obstacle becomes a plain reason.
    if netlist.storage.first_net == netlist.first_gate:
        found = {name: str(one) if isinstance(one, str) else one for name, one in found.items()}
    twice: _Keys = {}
    if following and 2 * layout.value_bits <= most_bits:
        twice = {"operations": 2} | following
    found["any-public"] = "it has no public input"
    if public := {one.name: {"mode": "random"} for one in layout.fields if one.role == "public"}:
        found["any-public"] = recipe("any-public", fields=public, **twice)
    # Whatever comes in a fixed cycle would not wait for an earlier operation that has stalled.
    only_streams = not (layout.drives or layout.samples) and layout.done is None
    may_stall = only_streams and twice.get("restart") == "nothing"
    return found | _stalled(simulator, partial(recipe, **twice) if may_stall else recipe)


def is_pipeline_behind_done(simulator: PortsSimulator, activity: Activity) -> bool:
    """Whether operations could overlap if a fixed number of `cycles` took the place of `done`.

    A full pipeline's valid flag stays high, so it would end each operation with an earlier result.
    """
    layout, busy = simulator.layout, activity.busy_cycles
    soonest = max(layout.step_cycles, 1)
    has_masks = any(field.role == "mask" for field in layout.fields)
    if layout.done is None or layout.streams or has_masks or soonest >= busy:
        return False
    counted = replace(simulator, layout=replace(layout, done=None, cycles=busy))
    return _works(counted, activity.pace("nothing", soonest), busy)


def _public(liveness: Liveness, usual: Mapping[str, Bytes], fill: Fill | None) -> _Keys:
    """Each public field has that fill, unless the design would then do nothing."""
    fields = [field for field in liveness.simulator.layout.fields if field.role == "public"]
    values = {field.name: usual[field.name] for field in fields}
    for name, _, bits, *_ in fields if fill else ():
        drawn = Randomness(0, range(1)).bytes(f"public {name}", len(usual[name]))[0]
        value = drawn if fill == "drawn" else np.full_like(drawn, 0xFF * (fill == "ones"))
        changed = values | {name: to_bytes(to_bits(value, bits))}
        values = values if replace(liveness, pinned=changed).idleness() else changed
    return {name: {"value": value.tobytes().hex()} for name, value in values.items()}


def _stalled(simulator: PortsSimulator, recipe: Callable[..., Recipe]) -> dict[str, Recipe | str]:
    streams = [
        stream
        for stream in simulator.layout.streams
        if (stream.valid if stream.is_input else stream.ready) is not None
    ]
    found: dict[str, Recipe | str] = {}
    for side, is_input in ("input", True), ("output", False):
        own = {stream.name: SHORT_WAITS for stream in streams if stream.is_input == is_input}
        name = f"{side}-stalls"
        found[name] = recipe(name, stalls=own) if own else f"it has no {side} that can stall"
    found["long-stalls"] = "it has no stream that can stall"
    if streams:
        keys = {"stalls": {ALL_BUSES: [LONG_WAIT]}, "while_stalled": "last-word", "variant": 3}
        found["long-stalls"] = recipe("long-stalls", until_still=True, **keys)
    return found


def _works(simulator: PortsSimulator, pace: Pace, busy: int) -> bool:
    """Whether operations at that pace give what each would give alone after a reset."""
    layout, randomness = simulator.layout, Randomness(0, range(LANES // _TRIED_OPERATIONS))
    values = {}
    for name, _, bits, *_ in layout.data_fields:
        drawn = randomness.bytes(name, _TRIED_OPERATIONS * -(-bits // 8))
        values[name] = to_bytes(to_bits(drawn.reshape(len(drawn), _TRIED_OPERATIONS, -1), bits))
    stimulus = simulator.stimulus(shared(layout, values, randomness), pace)
    patience = min(stimulus.longest_wait, 4 * _TRIED_OPERATIONS * max(pace.interval, busy))
    response = simulator.run(replace(stimulus, longest_wait=patience))
    if response.hang:
        return False
    given = recombined(simulator.results(response), layout.results)
    single = {name: rows.reshape(-1, rows.shape[-1]) for name, rows in values.items()}
    return all(
        np.array_equal(given[name].reshape(right.shape), right)
        for name, right in simulator.unmasked_results(single).items()
    )
