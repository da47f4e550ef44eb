"""What a reference model offers. Every string is a matrix of traces x bytes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True)
class BlockCipher:
    key_bytes: int
    block_bytes: int
    encrypt: Callable[[Bytes, Bytes], Bytes]
    """(key, block) -> block"""
