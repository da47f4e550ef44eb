"""A campaign's accumulators in a folder, one file for each number of traces that was asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fobos.analysis.assessment import Assessment, conclude
from fobos.analysis.evidence import Evidence
from fobos.analysis.findings import Findings
from fobos.analysis.verdict import Verdict
from fobos.capture.bench import Columns
from fobos.errors import InputError
from fobos.files import decoding
from fobos.outputs import replacing
from fobos.store.info import RunInfo
from fobos.store.npy import read_npz
from fobos.store.run import Summary

FORMAT_VERSION = 1
_NAME = "checkpoint-{}.npz"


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
        arrays["format_version"] = np.array(FORMAT_VERSION)
        with (
            replacing(folder / _NAME.format(self.evidence.planned)) as draft,
            draft.open("wb") as file,
        ):
            np.savez(file, **arrays)  # type: ignore[arg-type]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        with decoding(path, "a checkpoint"):
            arrays = read_npz(path)
            if (version := int(arrays.get("format_version", 1))) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format version {version}, but this fobos reads up to "
                    f"{FORMAT_VERSION}; upgrade fobos"
                )
            first = {
                name.removeprefix("first."): rows
                for name, rows in arrays.items()
                if name.startswith("first.")
            }
            info = RunInfo.model_validate_json(str(arrays["info"]))
            return cls(Evidence.from_arrays(arrays), info, first)

    def summary(self, path: Path) -> Summary:
        evidence, trace = self.evidence, self.first_trace["traces"]
        shape = len(evidence), evidence.planned, trace.shape[1], trace.dtype.name
        return Summary(path, *shape, *evidence.whole.samples.counts, self.info)

    def assessment(self, path: Path, threshold: float | None) -> Assessment:
        return conclude(Findings.of(self.evidence), [self.summary(path)], threshold)


def checkpoint_files(folder: Path) -> list[Path]:
    return sorted(folder.glob(_NAME.format("*")))


def migrate(folder: Path) -> None:
    """In a study of release 0.2.0, a checkpoint is named by its number alone."""
    for path in folder.glob("[0-9]*.npz"):
        path.replace(folder / _NAME.format(path.stem))


def checkpoints_in(folder: Path) -> dict[Path, Checkpoint]:
    return {path: Checkpoint.read(path) for path in checkpoint_files(folder)}


def stored_traces(folder: Path) -> int:
    return max((len(one.evidence) for one in checkpoints_in(folder).values()), default=0)


def stored_assessment(folder: Path, threshold: float | None = None) -> Assessment:
    """The one with most traces, finished or not, so that no known leak is left out."""
    stored = sorted(checkpoints_in(folder).items(), key=lambda item: len(item[1].evidence))
    if not stored:
        raise InputError(
            f"{folder} is a folder, but not one that fobos assess wrote; "
            "fobos import makes a run from other tools' folders"
        )
    *shorter, (path, checkpoint) = stored
    tried = {
        len(one.evidence): one.assessment(file, threshold).verdict
        for file, one in shorter
        if one.complete
    }
    longest = checkpoint.assessment(path, threshold)
    return replace(longest, reasons=longest.reasons + earlier_verdicts(tried, longest.verdict))


def earlier_verdicts(by_traces: Mapping[int, Verdict], last: Verdict) -> list[str]:
    """Extending a campaign is a second try at a pass, so the first stays on record."""
    return [
        f"The first {traces:,} of these traces gave: {verdict}."
        for traces, verdict in by_traces.items()
        if verdict != last
    ]
