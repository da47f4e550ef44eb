"""A run's traces with what went in and came out, in batches that fit in memory."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fobos.errors import InputError
from fobos.store.doubts import INPUTS
from fobos.store.run import Run

MOST_ROWS = 1 << 14  # in a batch, since what a target computes can outweigh short traces
_REMEDIES = {
    "plaintext": "import it again with --plaintext, or capture a block cipher",
    "ciphertext": "import it again with its ciphertexts, or capture a block cipher",
}


class Batch(Mapping[str, NDArray[Any]]):
    """Some rows of every column, read when asked for, by path or by last name."""

    def __init__(self, run: Run, rows: slice, kept: NDArray[np.bool_] | None) -> None:
        self._run, self.rows, self._kept = run, rows, kept
        self._paths = {path.rpartition("/")[2]: path for path in run.columns}
        self._read: dict[str, NDArray[Any]] = {}
        self.size = int(rows.stop - rows.start if kept is None else kept.sum())

    def traces(self, samples: slice) -> NDArray[Any]:
        """Reads no more than those samples."""
        return self._of_kept(self._run.traces[self.rows, samples])

    def places(self) -> NDArray[np.int64]:
        """The row that each trace has in the run."""
        return self._of_kept(np.arange(self.rows.start, self.rows.stop))

    def _of_kept(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self._kept is None else values[self._kept]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self:
            remedy = _REMEDIES.get(name, f"it has {', '.join(self)}")
            raise InputError(f"{self._run.path} has no {name}; {remedy}")
        if name not in self._read:
            values = self._run.columns[self._paths.get(name, name)][self.rows]
            self._read[name] = self._of_kept(values).view()
            self._read[name].flags.writeable = False  # a target sees it once for each guess
        return self._read[name]

    def __contains__(self, name: object) -> bool:
        return name in self._paths or name in self._run.columns

    def get(self, name: str, default: Any = None, /) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


def batches(
    run: Run, random_only: bool = False, stops: Iterable[int] = (), most: int = MOST_ROWS
) -> Iterator[Batch]:
    """None is empty. One ends after each of those numbers of traces."""
    ends, done = np.array(sorted(stops), np.int64), 0
    for rows in run.batches():
        for top in range(rows.start, rows.stop, most):
            size = min(most, rows.stop - top)
            kept = run.columns["labels"][top : top + size] == 1 if random_only else None
            places = np.arange(size) if kept is None else np.flatnonzero(kept)
            inside = places[ends[(ends > done) & (ends <= done + len(places))] - done - 1] + 1
            done += len(places)
            for start, stop in itertools.pairwise([0, *inside.tolist(), size]):
                own = None if kept is None else kept[start:stop]
                if (batch := Batch(run, slice(top + start, top + stop), own)).size:
                    yield batch


class Inputs:
    """Of a fixed-vs-random run, the random class alone.

    The fixed class repeats one value of everything, so whatever else leaks would be taken for the
    target.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        random = run.summary(checked=False).random or 0
        self.random_only = 0 < random < len(run) and _has_fixed_input(run)
        self.traces = random if self.random_only else len(run)
        self.left_out = len(run) - self.traces
        if not self.traces:
            raise InputError(f"{run.path} has no traces")

    def batches(self, stops: Iterable[int] = (), most: int = MOST_ROWS) -> Iterator[Batch]:
        return batches(self.run, self.random_only, stops, most)

    def first(self) -> Batch:
        return next(self.batches([min(self.traces, 2)]))


def _has_fixed_input(run: Run) -> bool:
    """In an import, it may be only the key that is fixed, while the plaintexts vary."""
    info = run.unchecked_info
    if not info.fixed_input:
        return False
    fixed = (row for one in batches(run) for row in one.places()[one["labels"] == 0])
    first_two = np.array(list(itertools.islice(fixed, 2)))
    pairs = [run.columns[name][first_two] for name in INPUTS if name in run.columns]
    return bool(info.campaign) or not pairs or any((two == two[:1]).all() for two in pairs)
