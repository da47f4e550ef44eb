"""A campaign's accumulators in a folder, one file for each number of traces that was asked for."""

import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fobos.analysis.assessment import Assessment, conclude
from fobos.analysis.evidence import Evidence
from fobos.analysis.verdict import Verdict
from fobos.capture.bench import Columns
from fobos.errors import InputError
from fobos.files import replacing
from fobos.store.info import RunInfo
from fobos.store.run import Summary


@dataclass(frozen=True)
class Checkpoint:
    evidence: Evidence
    info: RunInfo
    first_trace: Columns
    """Shows whether going on would give traces of the same kind."""

    @property
    def complete(self) -> bool:
        return len(self.evidence) == self.evidence.planned

    def write(self, folder: Path) -> None:
        arrays = {f"first.{name}": rows for name, rows in self.first_trace.items()}
        arrays |= self.evidence.to_arrays() | {"info": np.array(self.info.model_dump_json())}
        with replacing(folder / f"{self.evidence.planned}.npz") as draft, draft.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        try:
            with path.open("rb") as file:
                arrays = dict(np.load(file, allow_pickle=False))
            first = {
                name.removeprefix("first."): rows
                for name, rows in arrays.items()
                if name.startswith("first.")
            }
            info = RunInfo.model_validate_json(str(arrays["info"]))
            return cls(Evidence.from_arrays(arrays), info, first)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
            raise InputError(f"{path} is damaged; delete it to measure again") from None

    def assessment(self, path: Path) -> Assessment:
        evidence, trace = self.evidence, self.first_trace["traces"]
        shape = len(evidence), evidence.planned, trace.shape[1], trace.dtype.name
        summary = Summary(path, *shape, *evidence.whole.samples.counts, self.info)
        return conclude(evidence, [summary])


def checkpoints_in(folder: Path) -> dict[Path, Checkpoint]:
    return {path: Checkpoint.read(path) for path in sorted(folder.glob("*.npz"))}


def finished_assessment(folder: Path, traces: int) -> Assessment | None:
    """The longest one with at least that many traces, so that no known leak is left out."""
    stored = checkpoints_in(folder)
    finished = {len(one.evidence): (one, path) for path, one in stored.items() if one.complete}
    if max(finished, default=0) < traces:
        return None
    *shorter, longest = (one.assessment(path) for _, (one, path) in sorted(finished.items()))
    tried = {one.fixed + one.random: one.verdict for one in shorter}
    return replace(longest, reasons=longest.reasons + earlier_verdicts(tried, longest.verdict))


def earlier_verdicts(by_traces: Mapping[int, Verdict], last: Verdict) -> list[str]:
    """Extending a campaign is a second try at a pass, so the first stays on record."""
    return [
        f"The first {traces:,} of these traces gave: {verdict}."
        for traces, verdict in by_traces.items()
        if verdict != last
    ]
