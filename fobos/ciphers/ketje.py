"""Ketje Jr v2 (Bertoni, Daemen, Peeters, Van Assche and Van Keer).

The state is lanes x traces, and lane x + 5y is (x, y). It is held with the twist undone, so that
plain Keccak-p[200] rounds apply, and the mode's first three bytes lie on the diagonal.
"""

import numpy as np

from fobos.ciphers.model import Bytes, Cipher

RATE = 2  # bytes
_ROUND_CONSTANTS = bytes.fromhex("81098a88090a8b8b89030280")  # of rounds 6 to 17
_RHO = np.array([int(digit) for digit in "0164344674323171575022506"], np.uint8)[:, None]
_PI = np.array([(x + 3 * y) % 5 + 5 * x for y in range(5) for x in range(5)])
"""Pi takes lane i from this lane, which is also where the mode's byte i is held."""
_NEXT_IN_ROW = np.array([(x + 1) % 5 + 5 * y for y in range(5) for x in range(5)])
_DIAGONAL = _PI[: RATE + 1]


def encrypt(
    key: Bytes, nonce: Bytes, ad: Bytes, plaintext: Bytes, tag_bytes: int = 12
) -> tuple[Bytes, Bytes]:
    """The nonce has up to 10 bytes."""
    one = np.ones((len(key), 1), np.uint8)
    start = np.hstack([one * (key.shape[1] + 2), key, one, nonce, one]).T
    state = np.zeros((25, len(key)), np.uint8)
    state[_PI[: len(start)]] = start
    state[_PI[24]] ^= 0x80
    state = _permute(state, 12)

    for block, last in _blocks(ad):
        state = _duplex(state, block, 0x06 if last else 0x04, 1)

    ciphertext = []
    for block, last in _blocks(plaintext):
        ciphertext.append(block ^ state[_DIAGONAL[: len(block)]])
        state = _duplex(state, block, *((0x05, 6) if last else (0x07, 1)))

    tag = [state[_DIAGONAL[:RATE]]]
    while RATE * len(tag) < tag_bytes:
        state = _duplex(state, state[:0], 0x02, 1)
        tag.append(state[_DIAGONAL[:RATE]])
    return np.vstack(ciphertext).T.copy(), np.vstack(tag)[:tag_bytes].T.copy()


def _blocks(data: Bytes) -> list[tuple[Bytes, bool]]:
    """Each block as bytes x traces, and whether it is the last. An empty string is one block."""
    length = data.shape[1]
    return [(data.T[at : at + RATE], at + RATE >= length) for at in range(0, length or 1, RATE)]


def _duplex(state: Bytes, block: Bytes, frame: int, rounds: int) -> Bytes:
    state[_DIAGONAL[: len(block)]] ^= block
    state[_DIAGONAL[len(block)]] ^= frame
    state[_DIAGONAL[RATE]] ^= 0x08
    return _permute(state, rounds)


def _permute(state: Bytes, rounds: int) -> Bytes:
    for constant in _ROUND_CONSTANTS[-rounds:]:
        planes = state.reshape(5, 5, -1)
        parity = np.bitwise_xor.reduce(planes)
        effect = parity[[4, 0, 1, 2, 3]] ^ (parity << 1 | parity >> 7)[[1, 2, 3, 4, 0]]
        mixed = (planes ^ effect).reshape(25, -1)
        moved = (mixed << _RHO | mixed >> (8 - _RHO) % 8)[_PI]
        near = moved[_NEXT_IN_ROW]
        state = moved ^ (~near & near[_NEXT_IN_ROW])
        state[0] ^= constant
    return state


MODELS = {"ketje-jr": Cipher(12, 10, 12, RATE, encrypt)}
