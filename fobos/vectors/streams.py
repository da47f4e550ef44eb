"""Instructions and segments as the words of a core's buses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.ciphers import Bytes
from fobos.cores.description import BUSES, Bus, Core
from fobos.vectors.protocol import Aead, Code, Hash, Kind, Message, Segment, as_messages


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
    data_known: bool = True
    """If not, only the headers and the status can be checked."""

    @property
    def is_data(self) -> NDArray[np.bool_]:
        is_data = np.zeros(self.words.shape[1], np.bool_)
        for span in self.spans:
            is_data[span.words.start : span.words.stop] = True
        return is_data

    def describe(self, word: int) -> str:
        for span in self.spans:
            if word < span.words.stop:
                part = "" if word in span.words else "the header or status before "
                return f"{part}the {span.kind.in_words} of operation {span.operation + 1}"
        return "the last status"


def frame(operations: Sequence[Aead | Hash], core: Core) -> dict[Bus, Stream]:
    return pack(as_messages(operations, core), core)


def pack(messages: Sequence[Message], core: Core) -> dict[Bus, Stream]:
    traces = next(len(item.data) for item in messages[0]["pdi"] if isinstance(item, Segment))
    return {bus: _stream(messages, bus, traces, core.bus(bus).width // 8) for bus in BUSES}


def _stream(messages: Sequence[Message], bus: Bus, traces: int, word_bytes: int) -> Stream:
    """Every instruction, header and string starts a new word, and zeros fill up its last."""
    parts: list[tuple[int, Bytes | list[int]]] = []
    spans, words = [], 0

    def put(data: Bytes | list[int], size: int) -> range:
        nonlocal words
        parts.append((words * word_bytes, data))
        words += -(-size // word_bytes)
        return range(parts[-1][0] // word_bytes, words)

    for operation, message in enumerate(messages):
        for item in message[bus]:
            if isinstance(item, Code):
                put([item << 4], 1)
            else:
                size = item.data.shape[1]
                if item.flags is not None:
                    put([item.kind << 4 | item.flags, 0, *size.to_bytes(2)], 4)
                spans.append(Span(operation, item.kind, put(item.data, size)))
    joined = np.zeros((traces, words * word_bytes), np.uint8)
    for start, data in parts:
        joined[:, start : start + np.shape(data)[-1]] = data
    return Stream(joined.reshape(traces, words, word_bytes), spans)
