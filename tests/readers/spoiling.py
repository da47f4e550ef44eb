"""A reader's sound file in the current folder, and ways to spoil it."""

import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from fobos import InputError
from tests.readers.catalog import READERS

CUTS, FLIPS = 15, 30
_HEAD_BYTES = 6000  # of a larger file, the rest is samples


class Specimen:
    def __init__(self, reader):
        self.reader, self.path = reader, Path(reader.file)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        reader.write(self.path)
        self.whole, self.expected = self.path.read_bytes(), reader.read(self.path)
        self.random = np.random.default_rng(list(reader.file.encode()))

    def places(self, count):
        return self.random.permutation(min(len(self.whole), _HEAD_BYTES))[:count].tolist()

    def read(self, content):
        """None if it is refused, which must be in one line that names the file."""
        self.path.write_bytes(content)
        try:
            return self.reader.read(self.path)
        except InputError as error:
            message = str(error)
        assert any(name in message for name in (self.path.name, *self.reader.blamed)), message
        assert "\n" not in message and len(message) < 1000, message
        return None


def specimen_of(file):
    return Specimen(next(reader for reader in READERS if reader.file == file))


def replace_in(old, new):
    def edit(path):
        content = path.read_bytes()
        assert old in content
        path.write_bytes(content.replace(old, new, 1))

    return edit


@contextmanager
def peak_memory(most_bytes):
    """tracemalloc counts what Python and numpy ask for, even if no page is touched."""
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()
