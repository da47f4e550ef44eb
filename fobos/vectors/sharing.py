"""Boolean shares, side by side in one bus word with the first share most significant."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from fobos.ciphers import Bytes
from fobos.cores.description import BUSES, Bus, Core
from fobos.vectors.randomness import Randomness
from fobos.vectors.streams import Stream


def share(stream: Stream, shares: int, randomness: Randomness | None, purpose: str) -> Bytes:
    """Traces x words x (shares x bytes). Without randomness, all masks are zero.

    Instructions and headers are public: they stand in the first share, and the others are zero.
    """
    traces, words, word_bytes = stream.words.shape
    shared = np.zeros((traces, words, shares, word_bytes), np.uint8)
    if randomness is not None:
        is_data = stream.is_data
        shape = (int(is_data.sum()), shares - 1, word_bytes)
        masks = randomness.bytes(f"{purpose} masks", int(np.prod(shape)))
        shared[:, is_data, 1:] = masks.reshape(traces, *shape)
    first = shared[:, :, 0]
    first[:] = stream.words
    for other in range(1, shares):
        first ^= shared[:, :, other]
    return shared.reshape(traces, words, shares * word_bytes)


def share_inputs(
    streams: Mapping[Bus, Stream], core: Core, randomness: Randomness | None
) -> tuple[Bytes, Bytes]:
    """pdi and sdi, each in the core's number of shares."""
    pdi, sdi = (share(streams[bus], core.bus(bus).shares, randomness, bus) for bus in BUSES[:2])
    return pdi, sdi


def unshare(shared: Bytes, shares: int) -> Bytes:
    first, *others = np.split(shared, shares, axis=-1)
    for other in others:
        first = first ^ other
    return first


class Difference(NamedTuple):
    trace: int
    word: int
    text: str


def first_difference(expected: Stream, shared: Bytes, shares: int) -> Difference | None:
    words = unshare(shared, shares)
    differs = words != expected.words
    if not expected.data_known:
        differs[:, expected.is_data] = False
    if not differs.any():
        return None
    trace, word, _ = map(int, np.argwhere(differs)[0])
    found, right = (side[trace, word].tobytes().hex() for side in (words, expected.words))
    text = f"do word {word}, in {expected.describe(word)}, is {found} and not {right}"
    return Difference(trace, word, text)
