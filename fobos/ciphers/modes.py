"""What the modes of a block cipher have in common."""

from dataclasses import replace

import numpy as np

from fobos.ciphers.model import BlockCipher, Bytes

TOP_BIT = np.uint8(0x80)


def little_endian(cipher: BlockCipher) -> BlockCipher:
    """The cipher with its key, input and output given least significant byte first."""

    def encrypt(key: Bytes, block: Bytes) -> Bytes:
        return cipher.encrypt(key[:, ::-1].copy(), block[:, ::-1].copy())[:, ::-1].copy()

    return replace(cipher, encrypt=encrypt)


def split(data: Bytes, size: int) -> list[Bytes]:
    """Blocks, of which only the last may be short. An empty string has none."""
    return [data[:, start : start + size] for start in range(0, data.shape[1], size)]


def fill(data: Bytes, size: int, first: int) -> Bytes:
    """A short block gains the byte `first`, and then zeros."""
    block = np.pad(data, ((0, 0), (0, size - data.shape[1])))
    block[:, data.shape[1] : data.shape[1] + 1] = first
    return block


def turn(block: Bytes, size: int, times: int = 1) -> Bytes:
    """With pieces of `size` bytes, (a, b, ..., z) becomes (b, ..., z, a ^ b)."""
    for _ in range(times):
        block = np.hstack([block[:, size:], block[:, :size] ^ block[:, size : 2 * size]])
    return block


def cipher_feedback(cipher: BlockCipher, key: Bytes, start: Bytes, plaintext: Bytes) -> Bytes:
    """The encryption of CLOC and SILC: CFB, with the top bit set in each block that is fed back."""
    ciphertext, feedback = plaintext.copy(), start
    for block in split(ciphertext, cipher.block_bytes):
        block ^= cipher.encrypt(key, feedback)[:, : block.shape[1]]
        feedback = block.copy()
        feedback[:, 0] |= TOP_BIT
    return ciphertext
