"""Checking a lab."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from fobos.api.arguments import checked
from fobos.capture.bench_file import load_bench
from fobos.capture.checks import Checks
from fobos.capture.rig import Rig
from fobos.errors import CoreError, InputError, LabError
from fobos.lab.settings import LabSettings
from fobos.progress import note
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    text: str
    """What was found or, if it is not ok, what to fix."""


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    """Up to the first that is not ok, since each check builds on those before."""
    proposal: dict[str, float]
    """range_volts and centre_volts, if the checks got that far."""

    @property
    def ok(self) -> bool:
        return self.findings[-1].ok


@checked
def doctor(
    bench: str | Path, core: str | Path | None = None, recipe: str | Path = "default"
) -> Diagnosis:
    """Makes the checks that a capture makes. The core is the bench file's unless given."""
    settings = load_bench(bench)
    if not isinstance(settings, LabSettings):
        raise InputError(f"{bench} is a virtual bench, which has nothing to check")
    core = core or settings.dut.core
    source = VectorSource(open_core(core), load_recipe(recipe), new_seed(), True) if core else None
    findings = []
    with closing(Rig(settings)) as rig:
        checks = Checks(rig, source)
        for name, check in checks:
            note(f"Checking {name}")
            try:
                findings.append(Finding(name, True, check()))
            except (LabError, CoreError) as error:
                findings.append(Finding(name, False, str(error)))
                break
        else:
            if source is None:
                remedy = "name its core in the command, or as `core` in the bench file's [dut]"
                findings.append(Finding("DUT", False, f"not checked; {remedy}"))
    return Diagnosis(findings, checks.proposal)
