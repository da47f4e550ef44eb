"""Reference models. Each works on a whole batch: every string is a matrix of traces x bytes."""

import importlib.metadata
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import ascon
from fobos.errors import InputError

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Cipher:
    key_bytes: int
    nonce_bytes: int
    tag_bytes: int
    block_bytes: int
    encrypt: Callable[[Bytes, Bytes, Bytes, Bytes], tuple[Bytes, Bytes]]
    """(key, nonce, AD, plaintext) -> (ciphertext, tag)"""
    hash: Callable[[Bytes], Bytes] | None = None
    """message -> digest"""


CIPHERS = {
    "ascon-128": Cipher(
        key_bytes=16, nonce_bytes=16, tag_bytes=16, block_bytes=ascon.RATE, encrypt=ascon.encrypt
    ),
}


def find_cipher(name: str) -> Cipher:
    """A built-in model, or one that an installed package offers as an entry point."""
    if name in CIPHERS:
        return CIPHERS[name]
    offered = importlib.metadata.entry_points(group="fobos.ciphers")
    if name not in offered.names:
        raise InputError(
            f"cipher: no model of {name!r}; there is {', '.join([*CIPHERS, *offered.names])}. "
            "Leave `cipher` out to work from the core's `vectors`"
        )
    if not isinstance(model := offered[name].load(), Cipher):
        raise InputError(f"cipher: the entry point {name} is not a fobos.ciphers.Cipher")
    return model
