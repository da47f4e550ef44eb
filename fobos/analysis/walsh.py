"""Multiplying by a table whose entries depend only on input ^ guess, as after a key addition.

The Walsh-Hadamard transform makes such a table diagonal: 17 operations a value, in place of 512.
"""

import numpy as np

from fobos.analysis.arrays import Floats
from fobos.jit import kernel


def is_xor_table(table: Floats) -> bool:
    inputs, guesses = table.shape
    if inputs != guesses or inputs.bit_count() != 1:
        return False
    return np.array_equal(table, table[0, np.arange(inputs)[:, None] ^ np.arange(guesses)])


class XorTable:
    def __init__(self, first_row: Floats) -> None:
        self._spectrum = (first_row - first_row.mean())[:, None] / len(first_row)
        _transform(self._spectrum)

    def times(self, sums: Floats) -> Floats:
        """table.T @ sums, in place, for contiguous sums whose columns each add up to zero."""
        _transform(sums)
        sums *= self._spectrum
        _transform(sums)
        return sums


@kernel
def _transform(rows: Floats) -> None:
    values, half = rows.reshape(-1), rows.shape[1]
    while half < len(values):
        for start in range(0, len(values), 2 * half):
            upper, lower = values[start : start + half], values[start + half : start + 2 * half]
            for place in range(half):
                a, b = upper[place], lower[place]
                upper[place], lower[place] = a + b, a - b
        half *= 2
