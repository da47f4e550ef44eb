"""Feeding accumulators in random pieces, and runs with made-up leaks."""

import numpy as np

from fobos.ciphers import aes
from fobos.store.info import RunInfo
from fobos.store.writer import creating

KEY = np.frombuffer(bytes.fromhex("2b7e151628aed2a6abf7158809cf4f3c"), np.uint8)


def in_pieces(make, seed, *columns):
    """Cut at random, some pieces empty, dealt to three accumulators, and merged into a fourth."""
    random = np.random.default_rng(seed)
    cuts = np.sort(random.integers(0, len(columns[0]) + 1, random.integers(0, 7)))
    parts, whole = [make() for _ in range(3)], make()
    for piece in zip(*(np.split(column, cuts) for column in columns), strict=True):
        parts[random.integers(3)].update(*piece)
    for part in parts:
        whole.merge(part)
    return whole


def aes_columns(traces, seed=1, noise=1.0, key=KEY):
    """Sample i leaks the weight of S-box output i, and the last four nothing."""
    random = np.random.default_rng(seed)
    plaintext = random.integers(0, 256, (traces, 16), np.uint8)
    keys = np.broadcast_to(key, plaintext.shape).copy()
    samples = random.normal(0, noise, (traces, 20))
    samples[:, :16] += np.bitwise_count(aes.SBOX[plaintext ^ keys])
    return {
        "traces": np.round(50 * samples).astype(np.int16),
        "inputs/plaintext": plaintext,
        "inputs/key": keys,
        "outputs/ciphertext": aes.encrypt(keys, plaintext),
    }


def stored(path, columns, without=(), control=None, **info):
    columns = {name: rows for name, rows in columns.items() if name.split("/")[-1] not in without}
    info = RunInfo(**{"bench": "imported"} | info)
    with creating(path, info, len(columns["traces"]), columns, control or {}) as writer:
        writer.commit(columns)
    return path
