"""Which findings are new since an earlier result, and which are gone."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import pydantic

from fobos.dut.waivers import Finding
from fobos.errors import InputError
from fobos.evaluation.store import MEASUREMENTS
from fobos.nettest.leaks import Leak
from fobos.util.files import decoding
from fobos.util.outputs import write_files

RECORD = Path(MEASUREMENTS, "assessment.json")
"""Where the folder of an assessment keeps its last findings."""


class EarlierLeak(pydantic.BaseModel):
    """What it takes to know a finding again."""

    instance: str
    file: str
    line: int
    source: str = ""

    @property
    def place(self) -> str:
        return f"{_name(self)}:{self.line}"


class Baseline(pydantic.BaseModel):
    """The keys that it needs of what `assess`, `locate` or `probe` printed with --json."""

    leaks: list[EarlierLeak]
    is_exhaustive: bool = False


class _Pair(NamedTuple):
    earlier: int
    later: int


@dataclass(frozen=True)
class Changes:
    """The findings of an assessment, compared with those of its baseline."""

    new: list[Leak]
    """The findings that the baseline does not have."""
    unchanged: list[Leak]
    """The findings that both have."""
    fixed: list[EarlierLeak]
    """The findings of the baseline that are gone. Each has a `file`, a `line` and its `source`."""
    unseen: list[EarlierLeak]
    """The findings of the baseline that were not found again, by tests that ended early."""
    is_baseline_exhaustive: bool
    """Whether the baseline's tests ran to their end.

    If not, a new finding may just have been missed.
    """


def read_baseline(path: Path) -> Baseline:
    """Reads a saved --json, or the folder of an assessment. Raises InputError for anything else."""
    if path.is_dir() and not (path / RECORD).is_file():
        raise InputError(f"{path} holds no finished assessment, so it cannot be the baseline")
    file = path / RECORD if path.is_dir() else path
    with decoding(file, "the JSON output of assess, locate or probe"):
        return Baseline.model_validate(json.loads(file.read_bytes()))


def write_record(folder: Path, leaks: Sequence[Leak], is_exhaustive: bool) -> None:
    """Keeps the findings in the folder of their assessment."""
    known = [EarlierLeak.model_validate(leak, from_attributes=True) for leak in leaks]
    record = Baseline(leaks=known, is_exhaustive=is_exhaustive)
    write_files({folder / RECORD: json.dumps(record.model_dump(), indent=1).encode()})


def compare(
    baseline: Baseline, leaks: Sequence[Leak], waived: Sequence[Leak], is_exhaustive: bool
) -> Changes:
    """A finding stays the same if its line keeps its text, in its file and instance.

    One that has been waived since is neither fixed nor unchanged.
    """
    later, pairs = [*leaks, *waived], list[_Pair]()
    keys: list[Callable[[Finding], object]] = [
        lambda one: (one.line, one.source.split()),
        lambda one: one.source.split() or one.line,
    ]
    for key in keys:
        for index, before in enumerate(baseline.leaks):
            matches = (
                _Pair(index, at)
                for at, now in enumerate(later)
                if (_name(now), now.instance, key(now))
                == (_name(before), before.instance, key(before))
                and not any(index == pair.earlier or at == pair.later for pair in pairs)
            )
            pairs += filter(None, [next(matches, None)])
    known, kept = {pair.later for pair in pairs}, {pair.earlier for pair in pairs}
    gone = [leak for index, leak in enumerate(baseline.leaks) if index not in kept]
    return Changes(
        new=[leak for at, leak in enumerate(leaks) if at not in known],
        unchanged=[leak for at, leak in enumerate(leaks) if at in known],
        fixed=gone if is_exhaustive else [],
        unseen=[] if is_exhaustive else gone,
        is_baseline_exhaustive=baseline.is_exhaustive,
    )


def _name(finding: Finding) -> str:
    """The baseline may come from another checkout, or another system."""
    return PureWindowsPath(finding.file).name
