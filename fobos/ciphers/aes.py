"""AES-128 (FIPS 197). Byte 4c + r of a block is row r of column c."""

import itertools
from collections.abc import Iterator

import numpy as np

from fobos.ciphers.model import BlockCipher, Bytes

ROUNDS = 10
SHIFT_ROWS = np.array([(index + 4 * (index % 4)) % 16 for index in range(16)])
"""Byte i of the result is this byte of the state."""


def _double(values: Bytes) -> Bytes:
    return np.asarray(values * np.uint8(2) ^ (values >> np.uint8(7)) * np.uint8(0x1B))


def _sbox() -> Bytes:
    powers = np.ones(255, np.uint8)  # of the generator x + 1
    for exponent in range(1, 255):
        previous = powers[exponent - 1 : exponent]
        powers[exponent : exponent + 1] = previous ^ _double(previous)
    inverse = np.zeros(256, np.uint8)
    inverse[powers] = powers[-np.arange(255)]
    rotations = [inverse << np.uint8(turn) | inverse >> np.uint8(8 - turn) for turn in range(5)]
    return np.asarray(np.bitwise_xor.reduce(rotations) ^ np.uint8(0x63))


SBOX = _sbox()
"""The S-box of AES, as 256 values of type uint8. `SBOX[array]` looks up every element."""
INVERSE_SBOX = np.argsort(SBOX).astype(np.uint8)
"""The inverse of `SBOX`, in the same form."""
_ROUND_CONSTANTS = np.frombuffer(bytes.fromhex("01020408102040801b36"), np.uint8)
_NEXT_ROW = [1, 2, 3, 0]
_OPPOSITE_ROW = [2, 3, 0, 1]
_UNSHIFT_ROWS = np.argsort(SHIFT_ROWS)

# Within this module a block is columns x rows x traces, so that each step works on long runs.


def _as_columns(blocks: Bytes) -> Bytes:
    return blocks.T.copy().reshape(4, 4, len(blocks))


def _as_blocks(columns: Bytes) -> Bytes:
    return columns.reshape(16, columns.shape[2]).T.copy()


def round_keys(key: Bytes) -> Bytes:
    """11 x traces x 16."""
    return np.stack([_as_blocks(one) for one in _schedule(key)])


def _schedule(key: Bytes) -> Iterator[Bytes]:
    yield (words := _as_columns(key))
    for constant in _ROUND_CONSTANTS:
        words = words.copy()
        words[0] ^= _key_core(words[3], constant)
        for column in 1, 2, 3:
            words[column] ^= words[column - 1]
        yield words


def key_from_last_round(last_key: Bytes) -> Bytes:
    words = _as_columns(last_key)
    for constant in _ROUND_CONSTANTS[::-1]:
        words[1:] = words[1:] ^ words[:-1]
        words[0] ^= _key_core(words[3], constant)
    return _as_blocks(words)


def _key_core(word: Bytes, constant: np.uint8) -> Bytes:
    mixed = SBOX.take(word[_NEXT_ROW])
    mixed[0] ^= constant
    return mixed


def _mix_columns(state: Bytes) -> None:
    pairs = state ^ state[:, _NEXT_ROW]
    state ^= _double(pairs) ^ pairs[:, :1] ^ pairs[:, 2:3]


class ExpandedKey:
    """A key for each trace, expanded once for many blocks. With fewer rounds, it is cut short."""

    def __init__(self, key: Bytes, rounds: int = ROUNDS) -> None:
        self._keys = list(itertools.islice(_schedule(key), rounds + 1))

    def encrypt(self, block: Bytes) -> Bytes:
        """Only round 10 goes without MixColumns."""
        state = _as_columns(block) ^ self._keys[0]
        for number, round_key in enumerate(self._keys[1:], start=1):
            state = SBOX.take(state.reshape(16, -1)[SHIFT_ROWS]).reshape(state.shape)
            if number < ROUNDS:
                _mix_columns(state)
            state ^= round_key
        return _as_blocks(state)

    def decrypt(self, block: Bytes) -> Bytes:
        """The inverse of `encrypt`."""
        state = _as_columns(block)
        for number in range(len(self._keys) - 1, 0, -1):
            state ^= self._keys[number]
            if number < ROUNDS:
                # InvMixColumns is MixColumns after a multiplication by 4x^2 + 5.
                state ^= _double(_double(state ^ state[:, _OPPOSITE_ROW]))
                _mix_columns(state)
            state = INVERSE_SBOX.take(state.reshape(16, -1)[_UNSHIFT_ROWS]).reshape(state.shape)
        return _as_blocks(state ^ self._keys[0])


def encrypt(key: Bytes, block: Bytes) -> Bytes:
    return ExpandedKey(key).encrypt(block)


def decrypt(key: Bytes, block: Bytes) -> Bytes:
    return ExpandedKey(key).decrypt(block)


AES_128 = BlockCipher(key_bytes=16, block_bytes=16, encrypt=encrypt)
MODELS = {"aes-128": AES_128}
