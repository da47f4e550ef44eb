"""A core's speed and use of randomness, measured from its handshakes."""

from typing import NamedTuple

import numpy as np

from fobos.sim.simulator import Simulator
from fobos.vectors.protocol import Aead, as_messages
from fobos.verify.scripts import Script, run_scripts

_MEASURED_BLOCKS = 16, 32  # both long enough to fill any pipeline


class BlockCost(NamedTuple):
    """What one more block of a long message takes when encrypting."""

    cycles: float
    random_bits: float
    """Counted by rdi's handshakes."""


def block_cost(simulator: Simulator) -> BlockCost:
    cipher = simulator.core.model
    scripts = []
    for blocks in _MEASURED_BLOCKS:
        sizes = cipher.key_bytes, cipher.nonce_bytes, 0, blocks * cipher.block_bytes
        key, nonce, ad, plaintext = (np.arange(size).astype(np.uint8)[None] for size in sizes)
        encryption = Aead(
            False, key, nonce, ad, plaintext, *cipher.encrypt(key, nonce, ad, plaintext)
        )
        messages = as_messages([encryption], simulator.core)
        scripts.append(Script(f"a message of {blocks} blocks", messages))
    short, long = run_scripts(simulator, scripts)
    more_blocks = _MEASURED_BLOCKS[1] - _MEASURED_BLOCKS[0]
    return BlockCost(
        cycles=(long.busy_cycles - short.busy_cycles) / more_blocks,
        random_bits=simulator.core.random_bits * (long.rdi_words - short.rdi_words) / more_blocks,
    )
