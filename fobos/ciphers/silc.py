"""SILC v3 (Iwata, Minematsu, Guo, Morioka and Kobayashi)."""

import numpy as np

from fobos.ciphers.aes import AES_128
from fobos.ciphers.led import LED_80
from fobos.ciphers.model import BlockCipher, Bytes, Cipher
from fobos.ciphers.modes import cipher_feedback, fill, little_endian, split, turn
from fobos.ciphers.present import PRESENT_80


def silc(cipher: BlockCipher, parameter_byte: int, nonce_bytes: int, tag_bytes: int) -> Cipher:
    size = cipher.block_bytes

    def absorb(key: Bytes, first_block: Bytes, data: Bytes) -> Bytes:
        state = cipher.encrypt(key, first_block)
        for block in split(data, size):
            state = cipher.encrypt(key, state ^ fill(block, size, 0))
        return turn(state ^ np.frombuffer(data.shape[1].to_bytes(size, "big"), np.uint8), 1)

    def encrypt(key: Bytes, nonce: Bytes, ad: Bytes, plaintext: Bytes) -> tuple[Bytes, Bytes]:
        nonce_block = np.pad(nonce, ((0, 0), (size - nonce_bytes, 0)))
        nonce_block[:, -nonce_bytes - 1] = parameter_byte
        start = absorb(key, nonce_block, ad)
        ciphertext = cipher_feedback(cipher, key, start, plaintext)
        tag = cipher.encrypt(key, absorb(key, turn(start, 1), ciphertext))
        return ciphertext, tag[:, :tag_bytes]

    return Cipher(cipher.key_bytes, nonce_bytes, tag_bytes, size, encrypt)


MODELS = {
    "silc-aes": silc(AES_128, 0xC0, nonce_bytes=12, tag_bytes=8),
    "silc-present": silc(little_endian(PRESENT_80), 0xC4, nonce_bytes=6, tag_bytes=4),
    "silc-led": silc(LED_80, 0xC8, nonce_bytes=6, tag_bytes=4),
}
