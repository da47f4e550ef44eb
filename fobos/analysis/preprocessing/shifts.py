"""Whether alignment moved two classes alike. If not, it may have removed a timing leak."""

from typing import Any

from numpy.typing import NDArray

from fobos.analysis.ttest import TTest, result_of
from fobos.analysis.verdict import PASS_CHANCE, peak_chance

SHIFTS = "shifts"
"""The column that says how late each trace was."""


class ShiftTest:
    def __init__(self) -> None:
        self._test = TTest(order=2)

    def update(self, shifts: NDArray[Any], labels: NDArray[Any]) -> None:
        self._test.update(shifts[:, None], labels)

    def doubts(self) -> list[str]:
        result = result_of(self._test)
        if not result or min(peak_chance(result, order) for order in (1, 2)) >= PASS_CHANCE:
            return []
        fixed, random = (
            f"{mean:.2f} (deviation {deviation:.2f})"
            for mean, deviation in zip(result.means.flat, result.deviations.flat, strict=True)
        )
        return [
            f"Alignment treated the classes differently: one was {fixed} samples late and the "
            f"other {random}. It may have removed a timing leak; test without it."
        ]
