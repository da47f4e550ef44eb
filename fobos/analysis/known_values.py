"""A target's true values, from a key that is given or stored, and whether that key is right."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.inputs import Batch, Inputs
from fobos.analysis.targets import Target
from fobos.ciphers.model import Bytes
from fobos.errors import InputError


def parse_key(key: str | bytes | None) -> Bytes | None:
    """1 x bytes."""
    if key is None:
        return None
    try:
        raw = key if isinstance(key, bytes) else bytes.fromhex(key.removeprefix("0x"))
    except ValueError:
        raw = b""
    if not raw:
        raise InputError(f"the key must be bytes in hex, such as 2b7e1516..., not {key!r}")
    return np.frombuffer(raw, np.uint8)[None]


def choose_words(words: Sequence[int] | None, count: int) -> list[int]:
    if unknown := [word for word in words or () if not 0 <= word < count]:
        raise InputError(f"the target has bytes 0 to {count - 1}, not {unknown[0]}")
    return sorted(set(words or range(count)))


def right_guesses(target: Target, keys: Bytes, words: int) -> Bytes:
    guesses = target.to_guesses(keys)
    if guesses.shape[1] < words:
        raise InputError(f"the target needs {words} bytes of key, but there are {keys.shape[1]}")
    return guesses[:, :words]


def count_words(target: Target, batch: Batch) -> int:
    guess = np.zeros((1, 1), np.uint8) if target.keyed else None
    return int(target.values(batch, batch.size, guess).shape[1])


def key_fits(batch: Batch, target: Target, keys: Bytes) -> bool | None:
    """Whether the first key turns the first plaintext into its ciphertext; None if unknown."""
    if not (target.encrypt and "plaintext" in batch and "ciphertext" in batch):
        return None
    blocks = [batch[name][:1, : target.block_bytes] for name in ("plaintext", "ciphertext")]
    sizes = [(keys, target.key_bytes), *((block, target.block_bytes) for block in blocks)]
    if any(size not in (None, rows.shape[1]) for rows, size in sizes):
        return None
    return np.array_equal(target.encrypt(keys[:1], blocks[0]), blocks[1])


class KnownValues:
    """The true value of a target, under a given key or each trace's own."""

    def __init__(
        self, inputs: Inputs, target: Target, key: Bytes | None, words: Sequence[int] | None
    ) -> None:
        first = inputs.first()
        self._target, self._key, self._count = target, key, count_words(target, first)
        self.words = choose_words(words, self._count)
        if target.keyed and key is None and "key" not in first:
            raise InputError(f"{inputs.run.path} has no key; give it with --key")
        self._first, self._captured = first, inputs.run.unchecked_info.campaign is not None

    def key_fits(self) -> bool | None:
        """False if the key or the cipher is known to be wrong, and None if nothing confirms it."""
        if not self._target.keyed:
            return None
        stored = self._first.get("key")
        keys = stored if self._key is None else self._key
        assert keys is not None
        fits = key_fits(self._first, self._target, keys)
        # A capture of the target's cipher always stores a block.
        other_cipher = self._captured and self._target.encrypt is not None
        other_key = stored is not None and not np.array_equal(keys[0], stored[0, : keys.shape[1]])
        return False if fits is None and (other_cipher or other_key) else fits

    def of(self, batch: Batch) -> NDArray[Any]:
        """Traces x the chosen words."""
        guess = None
        if self._target.keyed:
            keys = batch["key"] if self._key is None else self._key
            guess = right_guesses(self._target, keys, self._count)
        return self._target.values(batch, batch.size, guess)[:, self.words]
