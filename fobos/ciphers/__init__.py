"""Reference models. Each works on a whole batch: every string is a matrix of traces x bytes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import ascon

Bytes = NDArray[np.uint8]


@dataclass(frozen=True)
class Cipher:
    key_bytes: int
    nonce_bytes: int
    tag_bytes: int
    block_bytes: int
    encrypt: Callable[[Bytes, Bytes, Bytes, Bytes], tuple[Bytes, Bytes]]
    """(key, nonce, AD, plaintext) -> (ciphertext, tag)"""


CIPHERS = {
    "ascon-128": Cipher(
        key_bytes=16, nonce_bytes=16, tag_bytes=16, block_bytes=ascon.RATE, encrypt=ascon.encrypt
    ),
}
