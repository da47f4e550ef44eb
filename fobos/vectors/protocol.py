"""Operations as words on the pdi, sdi and do buses of the CAESAR and LWC hardware APIs."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.cores.description import Bus as Bus

MAX_SEGMENT_BYTES = 0xFFFF  # the header's length field


class Code(IntEnum):
    ENCRYPT = 0x2
    DECRYPT = 0x3
    LOAD_KEY = 0x4
    ACTIVATE_KEY = 0x7
    HASH = 0x8
    SUCCESS = 0xE
    FAILURE = 0xF


class Kind(IntEnum):
    AD = 0x1
    PLAINTEXT = 0x4
    CIPHERTEXT = 0x5
    HASH_MESSAGE = 0x7
    TAG = 0x8
    DIGEST = 0x9
    KEY = 0xC
    NONCE = 0xD


@dataclass(frozen=True)
class Aead:
    """One encryption or decryption, for a batch of traces."""

    decrypt: bool
    key: Bytes | None
    """A key to load first, or None to keep the one in force."""
    nonce: Bytes
    ad: Bytes
    plaintext: Bytes
    ciphertext: Bytes
    tag: Bytes
    authentic: bool = True

    @property
    def name(self) -> str:
        if not self.decrypt:
            return "encrypt"
        return "decrypt" if self.authentic else "decrypt, wrong tag"


@dataclass(frozen=True)
class Hash:
    message: Bytes
    digest: Bytes
    name = "hash"


@dataclass(frozen=True)
class Span:
    """The words of one bus that hold a segment's data."""

    operation: int
    kind: Kind
    words: range


@dataclass(frozen=True)
class Stream:
    words: Bytes
    """Traces x words x bytes, unshared."""
    spans: list[Span]

    @property
    def is_data(self) -> NDArray[np.bool_]:
        is_data = np.zeros(self.words.shape[1], np.bool_)
        for span in self.spans:
            is_data[span.words.start : span.words.stop] = True
        return is_data

    def describe(self, word: int) -> str:
        for span in self.spans:
            if word in span.words:
                return f"the {span.kind.name.lower()} of operation {span.operation + 1}"
        return "a header or status"


class _StreamWriter:
    def __init__(self, traces: int, width: int) -> None:
        self._traces, self._word_bytes = traces, width // 8
        self._parts = [np.zeros((traces, 0, self._word_bytes), np.uint8)]
        self._spans: list[Span] = []

    def code(self, code: Code) -> None:
        self._put_constant([code << 4])

    def segment(
        self, operation: int, kind: Kind, data: Bytes, eoi: bool = False, last: bool = False
    ) -> None:
        """A whole string as one segment, so EOT is always set."""
        self._put_constant([kind << 4 | eoi << 2 | 1 << 1 | last, 0, *data.shape[1].to_bytes(2)])
        start = sum(part.shape[1] for part in self._parts)
        self._put(data)
        self._spans.append(Span(operation, kind, range(start, start + self._parts[-1].shape[1])))

    def finish(self) -> Stream:
        return Stream(np.concatenate(self._parts, axis=1), self._spans)

    def _put_constant(self, values: list[int]) -> None:
        self._put(np.tile(np.array(values, np.uint8), (self._traces, 1)))

    def _put(self, data: Bytes) -> None:
        filled = np.pad(data, ((0, 0), (0, -data.shape[1] % self._word_bytes)))
        words = filled.shape[1] // self._word_bytes
        self._parts.append(filled.reshape(self._traces, words, self._word_bytes))


def frame(operations: Sequence[Aead | Hash], width: int) -> dict[Bus, Stream]:
    """The words that the operations put on each bus; do holds those that the core must give."""
    first = operations[0]
    traces = len(first.tag if isinstance(first, Aead) else first.digest)
    pdi, sdi, do = (_StreamWriter(traces, width) for _ in range(3))
    for index, operation in enumerate(operations):
        if isinstance(operation, Hash):
            pdi.code(Code.HASH)
            pdi.segment(index, Kind.HASH_MESSAGE, operation.message, eoi=True, last=True)
            do.segment(index, Kind.DIGEST, operation.digest, last=True)
            do.code(Code.SUCCESS)
            continue
        if operation.key is not None:
            pdi.code(Code.ACTIVATE_KEY)
            sdi.code(Code.LOAD_KEY)
            sdi.segment(index, Kind.KEY, operation.key, eoi=True, last=True)
        _frame_aead(index, operation, pdi, do)
    return {"pdi": pdi.finish(), "sdi": sdi.finish(), "do": do.finish()}


def _frame_aead(index: int, operation: Aead, pdi: _StreamWriter, do: _StreamWriter) -> None:
    # EOI marks the last input that is not empty, not counting the tag.
    has_ad, has_data = operation.ad.shape[1] > 0, operation.plaintext.shape[1] > 0
    pdi.code(Code.DECRYPT if operation.decrypt else Code.ENCRYPT)
    pdi.segment(index, Kind.NONCE, operation.nonce, eoi=not (has_ad or has_data))
    pdi.segment(index, Kind.AD, operation.ad, eoi=has_ad and not has_data)
    if operation.decrypt:
        pdi.segment(index, Kind.CIPHERTEXT, operation.ciphertext, eoi=has_data)
        pdi.segment(index, Kind.TAG, operation.tag, last=True)
        do.segment(index, Kind.PLAINTEXT, operation.plaintext, last=True)
    else:
        pdi.segment(index, Kind.PLAINTEXT, operation.plaintext, eoi=has_data, last=True)
        do.segment(index, Kind.CIPHERTEXT, operation.ciphertext)
        do.segment(index, Kind.TAG, operation.tag, last=True)
    do.code(Code.SUCCESS if operation.authentic else Code.FAILURE)
