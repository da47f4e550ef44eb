"""Ascon-128 v1.2 (Dobraunig, Eichlseder, Mendel and Schläffer) and NIST SP 800-232's successor."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers.model import Bytes, Cipher

Words = NDArray[np.uint64]  # words x traces

_ROTATIONS = np.array([[19, 61, 1, 10, 7], [28, 39, 6, 17, 41]], np.uint64)[:, :, None]


@dataclass(frozen=True)
class _Variant:
    iv: int
    rate: int  # words
    block_rounds: int
    word_type: str  # NumPy's name, which gives the byte order
    padding: int
    separator: int

    def model(self) -> Cipher:
        return Cipher(16, 16, 16, 8 * self.rate, self.encrypt)

    def encrypt(self, key: Bytes, nonce: Bytes, ad: Bytes, plaintext: Bytes) -> tuple[Bytes, Bytes]:
        key_words = self._words(key)
        state = np.vstack([np.full(len(key), self.iv, np.uint64), key_words, self._words(nonce)])
        _permute(state, 12)
        state[3:] ^= key_words

        if ad.shape[1]:
            for block in self._blocks(ad):
                state[: self.rate] ^= block
                _permute(state, self.block_rounds)
        state[4] ^= np.uint64(self.separator)

        blocks = self._blocks(plaintext)
        for index, block in enumerate(blocks):
            if index:
                _permute(state, self.block_rounds)
            state[: self.rate] ^= block
            block[:] = state[: self.rate]

        state[self.rate : self.rate + 2] ^= key_words
        _permute(state, 12)
        ciphertext = self._bytes(np.vstack(blocks))[:, : plaintext.shape[1]]
        return ciphertext, self._bytes(state[3:] ^ key_words)

    def _blocks(self, data: Bytes) -> list[Words]:
        length, block_bytes = data.shape[1], 8 * self.rate
        padded = np.pad(data, ((0, 0), (0, block_bytes - length % block_bytes)))
        padded[:, length] = self.padding
        return np.split(self._words(padded), padded.shape[1] // block_bytes)

    def _words(self, data: Bytes) -> Words:
        return np.ascontiguousarray(data).view(self.word_type).T.astype(np.uint64, order="C")

    def _bytes(self, words: Words) -> Bytes:
        return words.T.astype(self.word_type, order="C").view(np.uint8)


def _permute(x: Words, rounds: int) -> None:
    for index in range(12 - rounds, 12):
        x[2] ^= (15 - index) << 4 | index
        x[::2] ^= x[[4, 1, 3]]
        x ^= ~x[[1, 2, 3, 4, 0]] & x[[2, 3, 4, 0, 1]]
        x[[1, 0, 3]] ^= x[[0, 4, 2]]
        x[2] = ~x[2]
        near, far = x >> _ROTATIONS | x << (np.uint64(64) - _ROTATIONS)
        x ^= near ^ far


MODELS = {
    "ascon-128": _Variant(
        0x80400C0600000000, rate=1, block_rounds=6, word_type=">u8", padding=0x80, separator=1
    ).model(),
    "ascon-aead128": _Variant(
        0x00001000808C0001, rate=2, block_rounds=8, word_type="<u8", padding=1, separator=1 << 63
    ).model(),
}
