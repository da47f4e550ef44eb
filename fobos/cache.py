"""Results that are slow to make, kept in the user's cache folder."""

import hashlib
import zlib
from collections.abc import Callable
from contextlib import suppress

from fobos.outputs import sole_writer, write_files
from fobos.paths import cache_folder


def cached(topic: str, identity: bytes, make: Callable[[], bytes]) -> bytes:
    """What `make` gives, made only if the cache lacks it or zlib's checksum shows damage."""
    path = cache_folder(topic) / hashlib.sha256(identity).hexdigest()
    with sole_writer(path, wait=True):
        with suppress(FileNotFoundError, zlib.error):
            return zlib.decompress(path.read_bytes())
        made = make()
        write_files({path: zlib.compress(made, level=1)})
        return made
