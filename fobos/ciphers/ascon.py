"""Ascon-128 v1.2 (Dobraunig, Eichlseder, Mendel and Schläffer)."""

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers.model import Bytes, Cipher

Words = NDArray[np.uint64]  # words x traces

RATE = 8  # bytes
_IV = 0x80400C0600000000
_ROTATIONS = np.array([[19, 61, 1, 10, 7], [28, 39, 6, 17, 41]], np.uint64)[:, :, None]


def encrypt(key: Bytes, nonce: Bytes, ad: Bytes, plaintext: Bytes) -> tuple[Bytes, Bytes]:
    key_words = _to_words(key)
    state = np.vstack([np.full(len(key), _IV, np.uint64), key_words, _to_words(nonce)])
    _permute(state, 12)
    state[3:] ^= key_words

    if ad.shape[1]:
        for block in _to_words(_pad(ad)):
            state[0] ^= block
            _permute(state, 6)
    state[4] ^= 1

    blocks = _to_words(_pad(plaintext))
    for index, block in enumerate(blocks):
        if index:
            _permute(state, 6)
        state[0] ^= block
        blocks[index] = state[0]

    state[1:3] ^= key_words
    _permute(state, 12)
    return _to_bytes(blocks)[:, : plaintext.shape[1]], _to_bytes(state[3:] ^ key_words)


def _permute(x: Words, rounds: int) -> None:
    for index in range(12 - rounds, 12):
        x[2] ^= (15 - index) << 4 | index
        x[::2] ^= x[[4, 1, 3]]
        x ^= ~np.roll(x, -1, axis=0) & np.roll(x, -2, axis=0)
        x[[1, 0, 3]] ^= x[[0, 4, 2]]
        x[2] = ~x[2]
        near, far = x >> _ROTATIONS | x << (np.uint64(64) - _ROTATIONS)
        x ^= near ^ far


def _pad(data: Bytes) -> Bytes:
    length = data.shape[1]
    padded = np.pad(data, ((0, 0), (0, RATE - length % RATE)))
    padded[:, length] = 0x80
    return padded


def _to_words(data: Bytes) -> Words:
    return np.ascontiguousarray(data).view(">u8").T.astype(np.uint64, order="C")


def _to_bytes(words: Words) -> Bytes:
    return words.T.astype(">u8", order="C").view(np.uint8)


MODELS = {"ascon-128": Cipher(16, 16, 16, RATE, encrypt)}
