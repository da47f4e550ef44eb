"""The emulated lab: boards behind a serial port, and a scope on their trigger and supply."""

import collections
import selectors
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from fobos.emulator import scopes
from fobos.emulator.boards import Boards, Burst
from fobos.emulator.supply import Floats, Supply

FAULTS = {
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
    **scopes.FAULTS,
}
_STRIKE_EVERY = 5  # chances, for a fault that comes and goes
_RESET_EVERY = 20  # requests; recovering from one takes about six
_DRIFT_VOLTS, _DRIFT_TRIGGERS = 0.01, 25
_POLL_S = 0.05


class EmulatedLab:
    def __init__(self, boards: Boards, scope: scopes.EmulatedScope, port: str) -> None:
        self.scope, self.port = scope, port
        self.faults = scope.faults
        """Names from FAULTS; it may be changed at any time."""
        self.struck = scope.struck
        self.triggers = 0
        self.operation_watts: collections.deque[float] = collections.deque(maxlen=10_000)
        """The true mean power of the latest operations."""
        self._boards, self._time_s = boards, 0.0
        self._chances: collections.Counter[str] = collections.Counter()
        self._held_back = b""

    def exchange(self, data: bytes) -> bytes:
        """What comes back over the serial line for those bytes."""
        if self._sometimes("controller-reset", _RESET_EVERY):
            self._boards.reset_controller()
        burst = self._boards.receive(
            self._through_cable(data), self._always("hung-dut"), self._always("wrong-output")
        )
        self._show_to_scope(burst)
        reply, self._held_back = self._held_back + self._through_cable(burst.reply), b""
        if reply and self._sometimes("late-byte"):
            reply, self._held_back = reply[:-3], reply[-3:]
        return reply

    def _through_cable(self, data: bytes) -> bytes:
        middle = len(data) // 2
        if data and self._sometimes("damaged-byte"):
            return data[:middle] + bytes([data[middle] ^ 0x10]) + data[middle + 1 :]
        if data and self._sometimes("dropped-byte"):
            return data[:middle] + data[middle + 1 :]
        return data

    def _show_to_scope(self, burst: Burst) -> None:
        supply = Supply(burst, self._boards.flip_flops)
        self.operation_watts += supply.operation_watts()
        for cycle in np.flatnonzero(burst.trigger[1:] > burst.trigger[:-1]) + 1:
            self.triggers += 1
            if not self._always("no-trigger"):
                self._trigger(supply, cycle * burst.period_s)
        self._time_s += len(burst.trigger) * burst.period_s

    def _trigger(self, supply: Supply, start_s: float) -> None:
        gain = 0 if self._always("no-probe") else 3 if self._always("clipping") else 1
        drift = self._always("drift") * _DRIFT_VOLTS * np.sin(self.triggers / _DRIFT_TRIGGERS)

        def signal(times_s: Floats) -> Floats:
            return np.asarray(gain * supply.volts(start_s + times_s) + drift)

        self.scope.trigger(self._time_s + start_s, signal)

    def _always(self, fault: str) -> bool:
        self.struck[fault] += fault in self.faults
        return fault in self.faults

    def _sometimes(self, fault: str, every: int = _STRIKE_EVERY) -> bool:
        self._chances[fault] += fault in self.faults
        return self._chances[fault] % every == 1 and self._always(fault)

    def _serve(self, listener: socket.socket, stopping: threading.Event) -> None:
        """One host at a time, as on a real port."""
        while not stopping.is_set():
            with suppress(TimeoutError, ConnectionError), listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                self._converse(connection, stopping)

    def _converse(self, connection: socket.socket, stopping: threading.Event) -> None:
        self._held_back = b""
        with selectors.DefaultSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            while not stopping.is_set():
                waiting_since = time.monotonic()
                readable = selector.select(_POLL_S)
                self._time_s += time.monotonic() - waiting_since
                if readable:
                    data = connection.recv(1 << 17)
                    if not data or self._always("unplugged-port"):
                        return
                    connection.sendall(self.exchange(data))


@contextmanager
def serve_lab(
    boards: Boards, family: str, noise_volts: float, model: str | None = None
) -> Iterator[EmulatedLab]:
    """On loopback alone, until the block ends."""
    with (
        scopes.serve_scope(family, model=model, noise_volts=noise_volts) as scope,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        listener.settimeout(_POLL_S)
        lab = EmulatedLab(boards, scope, f"socket://127.0.0.1:{listener.getsockname()[1]}")
        stopping = threading.Event()
        thread = threading.Thread(target=lab._serve, args=(listener, stopping), daemon=True)
        thread.start()
        try:
            yield lab
        finally:
            stopping.set()
            thread.join()
