"""The phases of a trace, from the cycles in which its words move."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from fobos.cores.description import Bus
from fobos.store.info import Phase
from fobos.vectors.protocol import Aead, Kind
from fobos.vectors.source import Vectors


def find_phases(vectors: Vectors, moved_at: Mapping[Bus, NDArray[np.int64]]) -> list[Phase]:
    """A phase starts when its first word is taken, so it includes the work that follows.

    The tag's starts after the last word of data, and so includes the finalisation.
    """
    names = {Kind.KEY: "key", Kind.NONCE: "nonce", Kind.AD: "AD"}
    names |= {Kind.PLAINTEXT: "data", Kind.CIPHERTEXT: "data", Kind.HASH_MESSAGE: "data"}
    inputs: tuple[Bus, ...] = ("sdi", "pdi")
    starts = []
    for index, operation in enumerate(vectors.operations):
        spans = [
            (names[span.kind], moved_at[bus][span.words])
            for bus in inputs
            for span in vectors.streams[bus].spans
            if span.operation == index and span.words and span.kind in names
        ]
        if isinstance(operation, Aead) and not operation.tag.size:  # blocks come with their key
            starts.append((min(int(cycles[0]) for _, cycles in spans), index, "data"))
        elif spans:
            starts += [(int(cycles[0]), index, name) for name, cycles in spans]
            starts.append((max(int(cycles[-1]) for _, cycles in spans) + 1, index, "tag"))
    starts.sort()
    stops = ([start for start, _, _ in starts] + [int(moved_at["do"][-1]) + 1])[1:]
    return [
        Phase.model_validate(
            {
                "operation": index,
                "operation_name": vectors.operations[index].name,
                "name": name,
                "start": start,
                "stop": stop,
            }
        )
        for (start, index, name), stop in zip(starts, stops, strict=True)
    ]
