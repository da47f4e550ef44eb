"""An emulated lab's answers, recorded once and then given again at no cost but the wire's."""

import itertools
import multiprocessing
import os
import select
import socket
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from unittest import mock

BAUD = 3_000_000
BYTE_S = 10 / BAUD  # 8N1
_CHUNK_BYTES = 512  # a USB packet


@dataclass
class Recording:
    serial: list = field(default_factory=list)
    """Each request's bytes and its reply's."""
    scope: list = field(default_factory=list)
    """Each message and its response, which is empty for a command."""


@contextmanager
def recording():
    """Of the emulated lab that is served inside the block."""
    from fobos.emulator.lab import EmulatedLab
    from fobos.emulator.scopes.instrument import Instrument

    found, request = Recording(), bytearray()
    exchange, execute = EmulatedLab.exchange, Instrument.execute

    def exchange_and_note(lab, data):
        request.extend(data)
        if reply := exchange(lab, data):
            found.serial.append((bytes(request), reply))
            request.clear()
        return reply

    def execute_and_note(scope, message):
        response = execute(scope, message)
        found.scope.append((message.encode(), response.data + b"\n" if response else b""))
        return response

    with (
        mock.patch.object(EmulatedLab, "exchange", exchange_and_note),
        mock.patch.object(Instrument, "execute", execute_and_note),
    ):
        yield found


@contextmanager
def replaying(recorded):
    """Yields the port and the scope's address of a process that expects the same capture again."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(recorded, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()


def _serve(recorded, host):
    # A pseudo-terminal buffers as little as a real port does, so a long write blocks the host.
    line, port = os.openpty()
    listener = socket.create_server(("127.0.0.1", 0))
    host.send((os.ttyname(port), f"TCPIP0::127.0.0.1::{listener.getsockname()[1]}::SOCKET"))
    threading.Thread(target=_be_scope, args=(listener, recorded.scope), daemon=True).start()
    _be_controller(line, recorded.serial)
    host.recv()


def _be_scope(listener, exchanges):
    connection, _ = listener.accept()
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    # How often a poll is repeated depends on the time, so equal exchanges count as one.
    steps, step = [exchange for exchange, _ in itertools.groupby(exchanges)], -1
    for message in connection.makefile("rb"):
        step += step + 1 < len(steps) and message == steps[step + 1][0]
        assert message == steps[step][0], f"the scope did not expect {message}"
        connection.sendall(steps[step][1])


def _be_controller(line, exchanges):
    """As in hw/control, a reply follows its request's last byte, and nothing is heard meanwhile."""
    for request, reply in exchanges:
        heard, more_waits = b"", False
        while len(heard) < len(request):
            chunk = os.read(line, _CHUNK_BYTES)
            if not more_waits:  # the wire has been idle
                free_at = time.perf_counter()
            heard, more_waits = heard + chunk, _has_input(line)
            free_at = _carry(chunk, free_at)
        assert heard == request, "the controller did not expect that request"
        for start in range(0, len(reply), _CHUNK_BYTES):
            chunk = reply[start : start + _CHUNK_BYTES]
            free_at = _carry(chunk, free_at)
            assert not _has_input(line), "the host spoke while the controller was deaf"
            os.write(line, chunk)


def _has_input(line):
    return bool(select.select([line], [], [], 0)[0])


def _carry(chunk, start):
    """Returns once its last bit has arrived, and says when that was due."""
    end = start + len(chunk) * BYTE_S
    time.sleep(max(end - time.perf_counter(), 0))
    return end
