"""ACORN-128 v3 (Wu), up to 32 steps at a time."""

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers.model import Bytes, Cipher

Words = NDArray[np.uint64]  # words x traces

WORD_BYTES = 4
_LENGTHS = 61, 46, 47, 39, 37, 59  # of the shift registers from s0 up; four more bits follow


def encrypt(key: Bytes, nonce: Bytes, ad: Bytes, plaintext: Bytes) -> tuple[Bytes, Bytes]:
    state = np.zeros((len(_LENGTHS) + 1, len(key)), np.uint64)
    zeros = np.zeros_like(key)
    one = zeros.copy()
    one[:, 0] = 1

    _feed(state, np.hstack([key, nonce, key ^ one, np.tile(key, 11), ad, one]), ca=True, cb=True)
    _feed(state, zeros, ca=False, cb=True)
    ciphertext = plaintext ^ _feed(state, plaintext, ca=True, cb=False)
    _feed(state, one, ca=True, cb=False)
    _feed(state, zeros, ca=False, cb=False)
    return ciphertext, _feed(state, np.tile(zeros, 6), ca=True, cb=True)[:, -16:]


def _feed(state: Words, data: Bytes, ca: bool, cb: bool) -> Bytes:
    """Steps once for each bit of the data, and gives the keystream."""
    length = data.shape[1]
    padded = np.ascontiguousarray(np.pad(data, ((0, 0), (0, -length % WORD_BYTES))))
    words = padded.view("<u4").T.astype(np.uint64, order="C")
    for index, word in enumerate(words):
        steps = 8 * min(WORD_BYTES, length - index * WORD_BYTES)
        words[index] = _step(state, word, steps, ca, cb)
    return words.T.astype("<u4", order="C").view(np.uint8)[:, :length]


def _step(state: Words, word: Words, steps: int, ca: bool, cb: bool) -> Words:
    """No tap lies within 32 bits of the top of its register, so the steps are independent."""
    used = np.uint64((1 << steps) - 1)
    s0, s61, s107, s154, s193, s230, s289 = state  # views, which follow the updates
    s12, s23, s66, s111 = s0 >> 12, s0 >> 23, s61 >> 5, s107 >> 4
    s160, s196, s235, s244 = s154 >> 6, s193 >> 3, s230 >> 5, s230 >> 14

    state[1:] ^= (state[:-1] ^ np.array([s23, s66, s111, s160, s196, s235])) & used
    keystream: Words = s12 ^ s154 ^ _majority(s235, s61, s193) ^ s66 ^ (s230 & (s111 ^ s66))
    feedback = word ^ s0 ^ ~s107 ^ _majority(s244, s23, s160)
    if ca:
        feedback ^= s196
    if cb:
        feedback ^= keystream
    s289 ^= (feedback & used) << 4

    leaving = state[1:] & used
    state >>= steps
    state[:-1] |= leaving << (np.array(_LENGTHS, np.uint64)[:, None] - np.uint64(steps))
    return keystream & used


def _majority(x: Words, y: Words, z: Words) -> Words:
    return x ^ ((x ^ y) & (x ^ z))


MODELS = {"acorn": Cipher(16, 16, 16, WORD_BYTES, encrypt)}
