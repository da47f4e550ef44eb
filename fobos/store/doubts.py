"""What an import can see to be wrong with a set of traces. Each doubt rules out a pass."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from fobos.store.source import CIPHERTEXT, KEY, PLAINTEXT

INPUTS = ("inputs/din", PLAINTEXT, "outputs/dout", CIPHERTEXT)  # outputs stand for masked inputs
_CHANCE = 0.01
_TOLERATED = 0.05  # of the traces


def find_doubts(columns: Mapping[str, NDArray[Any]], kept: NDArray[np.bool_]) -> list[str]:
    doubts = []
    if (
        "outputs/dout_bytes" in columns
        and (silent := columns["outputs/dout_bytes"] == 0)[kept].mean() > _TOLERATED
    ):
        doubts.append(f"The DUT gave no output for {silent.sum():,} traces. Capture again.")
    if (labels := columns.get("labels")) is None:
        return doubts
    if _depends_on_class(kept, labels):
        doubts.append(
            "The short traces that were left out lie mostly in one class, so the timing may leak. "
            "Import without --min-samples to test it."
        )
    for name in (*INPUTS, KEY):
        if name in columns and _fixed_in_both_classes(columns[name], labels):
            doubts.append(
                f"The labels do not belong to these traces: one value of {name} fills much of "
                "both classes. Import again with the right ones."
            )
    return doubts


def _depends_on_class(kept: NDArray[np.bool_], labels: NDArray[Any]) -> bool:
    """Whether the dropped traces are split between the classes unlike the rest."""
    dropped, share = labels[~kept], labels.mean()
    random, count = int(dropped.sum()), len(dropped)
    tail = min(special.bdtr(random, count, share), special.bdtr(count - random, count, 1 - share))
    return bool(2 * tail < _CHANCE)


def fixed_values(columns: Mapping[str, NDArray[Any]]) -> dict[str, bytes]:
    """The inputs, outputs and key that are the same throughout the fixed class."""
    constant = {}
    for name in (*INPUTS, KEY):
        if "labels" in columns and name in columns:
            rows = columns[name][columns["labels"] == 0]
            if len(rows) > 1 and (rows == rows[0]).all():
                constant[name] = rows[0].tobytes()
    return constant


def has_commonest_value(rows: NDArray[Any]) -> NDArray[np.bool_]:
    strings = np.ascontiguousarray(rows).view(f"V{rows.shape[1]}").ravel()
    values, counts = np.unique(strings, return_counts=True)
    return np.asarray(strings == values[counts.argmax()])


def _fixed_in_both_classes(rows: NDArray[Any], labels: NDArray[Any]) -> bool:
    if not rows.size:
        return False
    fixed = has_commonest_value(rows)
    # A field may be the same in every trace, and a short one repeats by chance.
    return bool(0.2 < fixed.mean() < 0.8 and _TOLERATED < labels[fixed].mean() < 1 - _TOLERATED)
