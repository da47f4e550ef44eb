"""A draft for the ports interface: guesses from the ports' names, tried in a simulation."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from fobos.dut.init.draft import SOURCE_KEYS, Draft, some_of
from fobos.dut.init.port_names import Guess, guess_roles
from fobos.dut.interfaces.ports.description import PortsCore
from fobos.dut.interfaces.ports.interface import PortsInterface
from fobos.dut.interfaces.ports.liveness import Liveness
from fobos.dut.interfaces.ports.scenarios import is_pipeline_behind_done
from fobos.errors import FobosError
from fobos.hdl.design import Hdl
from fobos.hdl.synthesis import top_ports
from fobos.sim.simulator import RESET_CYCLES
from fobos.util.files import validate
from fobos.util.progress import progress

_KEYS = {
    "name": ("", '""'),
    "interface": ("", '"ports"'),
    "top": ("", '""'),
    **SOURCE_KEYS,
    "parameters": ("", "{}"),
    "ports": ("", "{}"),
}
_MEANINGS = {
    "clock": "",
    "reset": "active before cycle 0; ~ means active low",
    "start": "high in cycle 0",
    "cycles": "the outputs are read in the last",
    "done": "the outputs are read when it is high",
    "secrets": "a port or slice for each share",
    "masks": "random, and held",
    "random": "fresh in every cycle",
    "constants": "",
    "outputs": "a port or slice for each share",
    "steps": "the inputs are loaded during the reset",
    "streams": "",
}
_USUAL_CYCLES = 2
_LONGEST_PIPELINE = 64
_TRIED_WAIT = 5000
_MOST_TRIES = 48


def describe_ports(draft: Draft, hdl: Hdl | None) -> Draft:
    """Completes the draft of a top without a known API. `hdl` is None if synthesis failed."""
    draft = replace(draft, keys=_KEYS, values=draft.values | {"interface": "ports"})
    if hdl is None:
        draft.ask(
            "ports",
            "synthesis failed, so the ports are unknown; once the cause is mended, "
            "fobos core init --force guesses their roles",
        )
        return draft

    guess = guess_roles(top_ports(hdl))
    if not (guess.data_inputs and guess.data_outputs):
        draft.ask("top", f"no ports of {hdl.top} look like data that goes in and comes out")
    paths = {key: getattr(hdl, key) for key in ("sources", "include_dirs", "liberty")}
    keys, fault = _best_reading(draft.values | paths, guess)
    draft.values["ports"] = {key: _short(key, keys[key]) for key in _MEANINGS if key in keys}
    draft.guesses = _MEANINGS
    draft.ask(
        "ports",
        f"each role is a guess from the ports' names and widths, and they do not work yet: {fault}"
        if fault
        else "each role is a guess from the ports' names and widths. In a simulation, each secret "
        "reached an output, and no output changed with the masks",
    )
    bare = [name for name, shares in keys["secrets"].items() if len(shares) == 1]
    if 0 < len(bare) < len(keys["secrets"]):
        draft.ask(
            "ports",
            f"a secret of one share leaks at its port, so move {some_of(bare)} to `public` if the "
            "design does not protect it",
        )
    if _needs_cycles(keys):
        draft.ask("ports", "its data keeps moving, so add `cycles`, which is its latency plus 1")
    return draft


def _short(key: str, value: Any) -> Any:
    return value[0] if key in ("reset", "start") and len(value) == 1 else value


def _best_reading(design: dict[str, Any], guess: Guess) -> tuple[dict[str, Any], str | None]:
    """The first that works. Otherwise the likeliest, and what is wrong with it."""
    readings = list(guess.readings())
    tries = [keys for controls in _controls(guess.keys) for keys in _each_with(readings, controls)]
    first = None
    with progress("Trying the guesses", len(tries[:_MOST_TRIES])) as reached:
        for done, guessed in enumerate(tries[:_MOST_TRIES], start=1):
            keys, fault = _tried(design, guessed)
            if fault is None:
                return keys, None
            first = first or (keys, fault)
            reached(done)
    assert first
    return first


def _each_with(readings: list[dict[str, Any]], controls: dict[str, Any]) -> list[dict[str, Any]]:
    return [controls | {key: one[key] for key in ("secrets", "outputs")} for one in readings]


def _controls(keys: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those that the names suggest, and then the usual departures from them."""
    yield keys
    if "reset" in keys:
        inverse = [name[1:] if name[0] == "~" else f"~{name}" for name in keys["reset"]]
        others = {key: value for key, value in keys.items() if key != "reset"}
        if "start" not in keys:  # many ciphers load their inputs while they are reset
            name, level = keys["reset"][0].removeprefix("~"), int(keys["reset"][0][0] != "~")
            steps = [{name: level, "for": RESET_CYCLES}, {name: 1 - level}]
            yield others | {"steps": steps} | ({"reset": keys["reset"][1:]} if inverse[1:] else {})
        yield keys | {"reset": inverse}
    for name, value in keys.get("constants", {}).items():
        yield keys | {"constants": keys["constants"] | {name: 1 - value}}


def _tried(design: dict[str, Any], keys: dict[str, Any]) -> tuple[dict[str, Any], str | None]:
    """The keys with their `cycles`, and what is wrong with them, if anything."""

    def liveness(**end: int) -> Liveness:
        ports = keys | end | {"longest_wait": _TRIED_WAIT}
        return PortsInterface(validate(PortsCore, design | {"ports": ports}, "")).liveness()

    usual = keys | ({"cycles": _USUAL_CYCLES} if _needs_cycles(keys) else {})
    try:
        if not _needs_cycles(keys):
            if not (fault := (whole := liveness()).fault()):
                activity = whole.check(has_answers=False)
                if is_pipeline_behind_done(whole.simulator, activity):
                    others = {key: value for key, value in keys.items() if key != "done"}
                    return others | {"cycles": activity.busy_cycles}, None
        elif not (fault := (patient := liveness(cycles=_LONGEST_PIPELINE)).fault()):
            if (last_move := patient.activity().last_move) >= _LONGEST_PIPELINE:
                return keys, None
            # With masks off, the registers of products of two shares do not move.
            counts = range(
                max(last_move, RESET_CYCLES * ("steps" in keys)) + 1, _LONGEST_PIPELINE + 1
            )
            return keys | {
                "cycles": next(n for n in counts if not liveness(cycles=n).fault())
            }, None
    except FobosError as error:
        return usual, str(error)
    return usual, fault and f"{design['top']} {fault}"


def _needs_cycles(keys: dict[str, Any]) -> bool:
    return "clock" in keys and not keys.keys() & {"cycles", "done"}
