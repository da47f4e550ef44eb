"""A serial port on loopback, which pyserial opens as a socket:// URL."""

import select
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

Exchange = Callable[[bytes], bytes]
"""What comes back for the host's bytes. A ConnectionError drops the host."""

_POLL_S = 0.05
_READ_BYTES = 1 << 17


@contextmanager
def serve_port(exchange: Exchange) -> Iterator[str]:
    """Yields its URL. It takes one host at a time, as a real port does."""
    stopping = threading.Event()

    def has_input(source: socket.socket) -> bool:
        while not stopping.is_set():
            if select.select([source], [], [], _POLL_S)[0]:
                return True
        return False

    def serve() -> None:
        while has_input(listener):
            with suppress(ConnectionError), listener.accept()[0] as connection:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                while has_input(connection) and (data := connection.recv(_READ_BYTES)):
                    connection.sendall(exchange(data))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        try:
            yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            stopping.set()
            thread.join()
