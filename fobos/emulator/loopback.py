"""A server on a free port of the loopback interface."""

import os
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_POLL_S = 0.01  # the longest wait for it to stop


class _Server(socketserver.TCPServer):
    allow_reuse_address = os.name == "posix"  # on Windows it would let others bind the port too


class _ThreadingServer(socketserver.ThreadingMixIn, _Server):
    daemon_threads = True


@contextmanager
def serving(converse: Callable[[socket.socket], None], one_at_a_time: bool) -> Iterator[int]:
    """Yields the port. `converse` gets each connection; the block's end cuts those still open."""
    connections: set[socket.socket] = set()
    stopping = threading.Event()

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            connections.add(self.request)
            with suppress(OSError):
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                if not stopping.is_set():
                    converse(self.request)
            connections.remove(self.request)

    kind = _Server if one_at_a_time else _ThreadingServer
    with kind(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(_POLL_S,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            stopping.set()
            for connection in connections.copy():
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)
            server.shutdown()
