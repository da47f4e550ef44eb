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

    def block_by_block(self) -> Cipher:
        """As a cipher for whole blocks, with neither nonce nor tag."""

        def encrypt(key: Bytes, _: Bytes, __: Bytes, text: Bytes) -> tuple[Bytes, Bytes]:
            keys = np.repeat(key, text.shape[1] // self.block_bytes, axis=0)
            blocks = self.encrypt(keys, text.reshape(-1, self.block_bytes))
            return blocks.reshape(text.shape), text[:, :0]

        return Cipher(self.key_bytes, 0, 0, self.block_bytes, encrypt)
