"""The demo campaign: an unprotected and a protected core, from Verilog to report."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fobos.analysis.assessment import Assessment
from fobos.analysis.power import Power
from fobos.analysis.verdict import Verdict
from fobos.api.analyse import power, ttest, write_report
from fobos.api.campaigns import acquire
from fobos.files import Record, read_toml
from fobos.paths import DATA
from fobos.progress import note


class _Entry(Record):
    core: str
    traces: int
    control_traces: int = 0
    expect: Verdict


class _Campaign(Record):
    seed: int
    power_traces: int
    cores: list[_Entry]


@dataclass(frozen=True)
class Outcome:
    title: str
    assessment: Assessment
    expected: Verdict
    report: Path
    power: Power | None


def run_demo(folder: Path, force: bool) -> Iterator[Outcome]:
    """Runs already in the folder are kept, unless `force`."""
    campaign = read_toml(DATA / "capture" / "demo.toml", _Campaign)

    def captured(core: str, suffix: str, traces: int, **settings: Any) -> Path:
        path = folder / f"{core}{suffix}.h5"
        note(f"Capturing {traces:,} traces into {path}")
        acquire(core, traces, path, seed=campaign.seed, resume=not force, force=force, **settings)
        return path

    def assessed(title: str, path: Path, expected: Verdict, cost: Power | None) -> Outcome:
        assessment = ttest(path)
        report = write_report(assessment, path.with_suffix(".html"), force)
        return Outcome(title, assessment, expected, report, cost)

    for entry in campaign.cores:
        core = entry.core
        run = captured(core, "", entry.traces)
        cost = power(captured(core, "-power", campaign.power_traces, recipe="power"))
        yield assessed(core, run, entry.expect, cost)
        if entry.control_traces:
            control = captured(core, "-masks-off", entry.control_traces, masks=False)
            yield assessed(f"{core}, masks off", control, "leakage", None)
