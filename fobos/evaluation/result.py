"""The one result of `fobos assess`."""

import hashlib
import os
from dataclasses import dataclass
from typing import Any

from fobos.analysis.runs.ttest import Assessment
from fobos.evaluation.baseline import Baseline, Changes, compare
from fobos.evaluation.combining import Evaluation
from fobos.hdl.sources import make_copies
from fobos.nettest.coverage import Gap
from fobos.nettest.leaks import Leak
from fobos.nettest.suite import Scenario
from fobos.store.info import now, software


@dataclass(frozen=True, repr=False, kw_only=True)
class CoreAssessment(Assessment):
    """The result of `fobos.assess` in simulation.

    Its `verdict`, `reasons` and `blockers` are those of all tests together. Its `traces`, `orders`,
    `peak` and `smallest_effect` are those of the t-test.
    """

    renderer = "fobos.evaluation.wording:describe"

    evaluation: Evaluation
    """The result of each test, as its `ttest`, `control`, `nets` and `coverage`."""
    command: str
    """The command line that repeats the assessment."""
    created: str
    """The date and time of the assessment, in UTC."""
    software: str
    """The release of fobos that made it."""
    hashes: dict[str, str]
    """The SHA-256 of each source, by its path from the working folder."""
    changes: Changes | None
    """How the findings differ from those of the baseline, if one was given."""

    @property
    def reasons(self) -> list[str]:
        """Why the verdict is what it is."""
        return self.description().for_caller().reasons

    @property
    def leaks(self) -> list[Leak]:
        """The statements that leak and are not waived, the likeliest cause first."""
        return self.evaluation.leaks

    @property
    def waived(self) -> list[Leak]:
        """The statements that leak, but that a waiver in `core.toml` accepts."""
        return self.evaluation.nets.waived if self.evaluation.nets else []

    @property
    def scenarios(self) -> list[Scenario]:
        """Each scenario with its verdict, which is None if a leak ended the tests before it."""
        return self.evaluation.nets.scenarios if self.evaluation.nets else []

    @property
    def uncovered(self) -> list[Gap]:
        """The logic that shares can reach and no scenario used.

        It is measured only if nothing leaks.
        """
        return self.evaluation.gaps

    @property
    def is_exhaustive(self) -> bool:
        """Whether all tests of the nets ran to their end, so that `leaks` lacks nothing for that
        reason.
        """
        return bool(self.evaluation.nets and self.evaluation.nets.is_exhaustive)


def conclude_core(
    evaluation: Evaluation, command: str, baseline: Baseline | None = None
) -> CoreAssessment:
    """Returns the result of an evaluation that has its t-test."""
    ttest, nets, core = evaluation.ttest, evaluation.nets, evaluation.job.core
    assert ttest is not None
    files = [*(copy.path for copy in make_copies(core.hdl)), *core.liberty, *core.program_files]
    joint: dict[str, Any] = {
        "verdict": evaluation.verdict,
        "blockers": ttest.blockers + (nets.blockers if nets else []) + evaluation.blockers,
    }
    return CoreAssessment(
        **vars(ttest) | joint,
        evaluation=evaluation,
        command=command,
        created=now(),
        software=software(),
        hashes={
            os.path.relpath(file): hashlib.sha256(file.read_bytes()).hexdigest() for file in files
        },
        changes=compare(baseline, nets.leaks, nets.waived, nets.is_exhaustive)
        if baseline and nets
        else None,
    )
