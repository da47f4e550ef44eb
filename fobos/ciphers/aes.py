"""AES-128 (FIPS 197). Byte 4c + r of a block is row r of column c."""

import numpy as np

from fobos.ciphers.model import BlockCipher, Bytes

ROUNDS = 10
SHIFT_ROWS = np.array([(index + 4 * (index % 4)) % 16 for index in range(16)])
"""Byte i of the result is this byte of the state."""


def _double(values: Bytes) -> Bytes:
    return np.asarray(values << np.uint8(1) ^ (values >> np.uint8(7)) * np.uint8(0x1B))


def _sbox() -> Bytes:
    powers = np.ones(255, np.uint8)  # of the generator x + 1
    for exponent in range(1, 255):
        powers[exponent] = powers[exponent - 1] ^ _double(powers[exponent - 1])
    inverse = np.zeros(256, np.uint8)
    inverse[powers] = powers[-np.arange(255)]
    rotations = [inverse << np.uint8(turn) | inverse >> np.uint8(8 - turn) for turn in range(5)]
    return np.asarray(np.bitwise_xor.reduce(rotations) ^ np.uint8(0x63))


SBOX = _sbox()
INVERSE_SBOX = np.argsort(SBOX).astype(np.uint8)
_ROUND_CONSTANTS = np.frombuffer(bytes.fromhex("01020408102040801b36"), np.uint8)


def round_keys(key: Bytes) -> Bytes:
    """11 x traces x 16."""
    keys = [key.reshape(-1, 4, 4)]
    for constant in _ROUND_CONSTANTS:
        mixed = _key_core(keys[-1][:, 3], constant)
        keys.append(np.bitwise_xor.accumulate(keys[-1], axis=1) ^ mixed[:, None])
    return np.stack(keys).reshape(ROUNDS + 1, -1, 16)


def key_from_last_round(last_key: Bytes) -> Bytes:
    words = last_key.reshape(-1, 4, 4).copy()
    for constant in _ROUND_CONSTANTS[::-1]:
        words[:, 1:] = words[:, 1:] ^ words[:, :-1]
        words[:, 0] ^= _key_core(words[:, 3], constant)
    return words.reshape(-1, 16)


def _key_core(word: Bytes, constant: np.uint8) -> Bytes:
    mixed = SBOX[word[:, [1, 2, 3, 0]]]
    mixed[:, 0] ^= constant
    return mixed


def encrypt(key: Bytes, block: Bytes) -> Bytes:
    first, *middle, last = round_keys(key)
    state = block ^ first
    for round_key in middle:
        columns = SBOX[state[:, SHIFT_ROWS]].reshape(-1, 4, 4)
        pairs = columns ^ np.roll(columns, -1, axis=2)
        mixed = columns ^ _double(pairs) ^ pairs ^ np.roll(pairs, 2, axis=2)
        state = mixed.reshape(-1, 16) ^ round_key
    return np.asarray(SBOX[state[:, SHIFT_ROWS]] ^ last)


AES_128 = BlockCipher(key_bytes=16, block_bytes=16, encrypt=encrypt)
MODELS = {"aes-128": AES_128}
