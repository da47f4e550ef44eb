"""The emulated lab: boards behind a serial port, and a scope on their trigger and supply."""

import collections
import json
import socket
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from fobos.emulator import scopes
from fobos.emulator.boards import (
    GAIN,
    SHUNT_OHM,
    SUPPLY_VOLTS,
    USUAL_CLOCK_HZ,
    Boards,
    Burst,
    Floats,
    Supply,
)
from fobos.emulator.cw305 import EmulatedCw305
from fobos.emulator.loopback import serving
from fobos.emulator.relay import answer_calls
from fobos.emulator.scopes.server import attenuation
from fobos.errors import InputError

Target = Literal["serial", "cw305"]

_BENCH_FAULTS = {
    "damaged-byte": "a serial byte is sometimes changed, in either direction",
    "dropped-byte": "a serial byte is sometimes lost, in either direction",
    "late-byte": "the end of a reply sometimes waits for the host's next request",
    "controller-reset": "the controller sometimes loses power for a moment",
    "unplugged-port": "the serial cable is out",
    "hung-dut": "the DUT never answers",
    "wrong-output": "one bit of each output is wrong",
    "no-trigger": "the trigger cable is out",
    "no-probe": "the probe is off the board",
    "clipping": "the signal is three times too large",
    "drift": "the supply wanders by several times the noise",
}
FAULTS = _BENCH_FAULTS | scopes.FAULTS | scopes.USB_FAULTS
_DAMAGE_EVERY = 5  # transfers
_RESET_EVERY = 30  # transfers, which leaves room to recover and take a batch
_DRIFT_VOLTS, _DRIFT_TRIGGERS = 0.01, 25
_READ_BYTES = 1 << 17
_NOISE = 0.005  # of the signal's peak

_SAMPLES_PER_CYCLE = 5
_SEGMENTS = 42
_REPLY_TIMEOUT_S = 10  # simulated cycles take far longer than real ones


class EmulatedLab:
    """The lab that `fobos.emulate` is serving."""

    port: str
    """The address at which the controller is served."""
    control_keys: dict[str, object]
    """Those of a bench file's [control] that lead there."""
    cw305: EmulatedCw305 | None = None

    def __init__(self, boards: Boards, scope: scopes.EmulatedScope, attenuated: float) -> None:
        self.scope, self._strikes, self._attenuated = scope, scope.strikes, attenuated
        self.faults = scope.faults
        """The set of the names of the active faults. You can change it at any time."""
        self.fault_names = (*_BENCH_FAULTS, *scope.fault_names)
        """The names of all faults that apply to a lab with this scope."""
        self.struck = scope.struck
        self.triggers = 0
        self.operation_watts: collections.deque[float] = collections.deque(maxlen=10_000)
        """The true mean power of each of the latest operations, in watts."""
        self._boards, self._time_s, self._idle_since = boards, 0.0, time.monotonic()
        self._held_back = b""

    def converse(self, host: socket.socket) -> None:
        while data := host.recv(_READ_BYTES):
            host.sendall(self.exchange(data))

    def exchange(self, data: bytes) -> bytes:
        """What comes back over the serial line for those bytes."""
        if self._strikes.always("unplugged-port"):
            raise ConnectionError
        self._time_s += time.monotonic() - self._idle_since
        if self._strikes.sometimes("controller-reset", _RESET_EVERY):
            self._boards.reset_controller()
        hung, wrong = self._strikes.always("hung-dut"), self._strikes.always("wrong-output")
        burst = self._boards.receive(self._through_cable(data), hung, wrong)
        self._show_to_scope(burst)
        reply, self._held_back = self._held_back + self._through_cable(burst.reply), b""
        if reply and self._strikes.sometimes("late-byte", _DAMAGE_EVERY):
            reply, self._held_back = reply[:-3], reply[-3:]
        self._idle_since = time.monotonic()
        return reply

    def _through_cable(self, data: bytes) -> bytes:
        middle = len(data) // 2
        if data and self._strikes.sometimes("damaged-byte", _DAMAGE_EVERY):
            return data[:middle] + bytes([data[middle] ^ 0x10]) + data[middle + 1 :]
        if data and self._strikes.sometimes("dropped-byte", _DAMAGE_EVERY):
            return data[:middle] + data[middle + 1 :]
        return data

    def _show_to_scope(self, burst: Burst) -> None:
        self.scope.clock(1 / burst.period_s)
        supply = Supply(burst, self._boards.flip_flops)
        self.operation_watts += supply.operation_watts()
        for cycle in np.flatnonzero(burst.trigger[1:] > burst.trigger[:-1]) + 1:
            self.triggers += 1
            if not self._strikes.always("no-trigger"):
                self._trigger(supply, cycle * burst.period_s)
        self._time_s += len(burst.trigger) * burst.period_s

    def _trigger(self, supply: Supply, start_s: float) -> None:
        gain = (
            0 if self._strikes.always("no-probe") else 3 if self._strikes.always("clipping") else 1
        )
        drift = (
            self._strikes.always("drift") * _DRIFT_VOLTS * np.sin(self.triggers / _DRIFT_TRIGGERS)
        )

        def signal(times_s: Floats) -> Floats:
            return np.asarray((gain * supply.volts(start_s + times_s) + drift) * self._attenuated)

        self.scope.trigger(self._time_s + start_s, signal)


@contextmanager
def serve_lab(
    boards: Boards, family: str, peak_volts: float, target: Target = "serial"
) -> Iterator[EmulatedLab]:
    """On loopback alone, until the block ends."""
    attenuated = attenuation(family, peak_volts)
    with scopes.serve_scope(family, noise_volts=_NOISE * peak_volts * attenuated) as scope:
        lab = EmulatedLab(boards, scope, attenuated)
        converse: Callable[[socket.socket], None] = lab.converse
        if target == "cw305":
            lab.cw305 = EmulatedCw305(lab.exchange, boards.reset_controller)
            converse = partial(answer_calls, answer=lab.cw305.answer)
        with serving(converse, one_at_a_time=True) as port:  # as a real port takes its hosts
            if lab.cw305:
                lab.port = f"a CW305 at port {port}"
                lab.control_keys = {"protocol": "cw305", "emulator": port}
            else:
                lab.port = f"socket://127.0.0.1:{port}"  # which pyserial opens
                lab.control_keys = {"port": lab.port}
            yield lab


def is_untouched(path: Path) -> bool:
    """Whether it is such a file that nobody has edited, and so is worth nothing once stale."""
    if not path.is_file():
        return False
    first, _, rest = path.read_bytes().partition(b"\n")
    return first == _mark(rest)


def _mark(rest: bytes) -> bytes:
    return b"# Good for as long as this fobos emulate runs (%08x)." % zlib.crc32(rest)


def bench_file(lab: EmulatedLab, dut: dict[str, object], peak_volts: float) -> bytes:
    """A bench file for that lab. `dut` is its table of that name, which has the `core`."""
    tables: dict[str, dict[str, object]] = {
        "control": {
            **lab.control_keys,
            "clock_hz": USUAL_CLOCK_HZ,
            "reply_timeout_s": _REPLY_TIMEOUT_S,
        },
        "dut": dut,
        "probe": {
            "shunt_ohm": SHUNT_OHM,
            "gain": GAIN * lab._attenuated,
            "supply_volts": SUPPLY_VOLTS,
        },
        "scope": lab.scope.keys(peak_volts * lab._attenuated, _SAMPLES_PER_CYCLE * USUAL_CLOCK_HZ)
        | {"segments": _SEGMENTS},
    }
    lines = ['kind = "lab"']
    for name, table in tables.items():
        lines += [f"\n[{name}]", *(f"{key} = {_as_toml(value)}" for key, value in table.items())]
    try:
        rest = "".join(f"{line}\n" for line in lines).encode()
    except UnicodeEncodeError:
        core = dut["core"]
        raise InputError(f"the path {core!a} is not UTF-8, so no bench file can hold it") from None
    return _mark(rest) + b"\n" + rest


def _as_toml(value: object) -> str:
    """JSON's strings and numbers are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
