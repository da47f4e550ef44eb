"""A study file and the options, turned into jobs. Bad input is refused before anything runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fobos.analysis.verdict import Verdict
from fobos.capture.benches import BenchSettings, load_bench, with_options
from fobos.dut.campaign import Campaign
from fobos.dut.cost import settle_placements
from fobos.dut.description import load_core
from fobos.dut.recipe import load_recipe
from fobos.errors import InputError
from fobos.evaluation.job import NET_TRACES, TTEST_TRACES, Job
from fobos.nettest.probing.outcome import order_to_test
from fobos.study.description import Choices, Entry, StudyFile
from fobos.util.files import read_toml, validate
from fobos.util.paths import named_file

_UNPROTECTED_TRACES = 2000


@dataclass(frozen=True, kw_only=True)
class StudyJob(Job):
    """A job, with its place in the study."""

    entry: Entry
    partner: str | None
    expected: Verdict
    cost: bool
    power_bench: BenchSettings
    power_traces: int
    """0 for no measurement of power."""
    capped: bool
    """Whether it takes fewer traces than the file asks for."""

    @property
    def power_method(self) -> str:
        bench = self.power_bench.simulation
        if bench is None:
            return f"Measured at {self.power_bench.clock_hz / 1e6:g} MHz, for the whole DUT."
        return (
            f"Estimates from the {bench.model} model at {bench.clock_hz / 1e6:g} MHz: "
            f"{bench.toggle_energy_pj:g} pJ a toggle and {bench.flip_flop_energy_pj:g} pJ a "
            "flip-flop and cycle, for every core alike. Static power is left out."
        )


@dataclass(frozen=True)
class Plan:
    description: StudyFile
    jobs: list[StudyJob]
    placements: int
    keep_traces: bool
    shortcuts: list[str]
    """How it falls short of the whole study."""


def plan_study(
    file: str | Path,
    *,
    bench: str | Path | None = None,
    only: Sequence[str] = (),
    max_traces: int | None = None,
    placements: int | None = None,
    keep_traces: bool = False,
) -> Plan:
    path = named_file("study", file)
    study, home = read_toml(path, StudyFile, title=path.stem), path.parent
    if max_traces is not None and max_traces < 1:
        raise InputError(f"the most traces must be a whole number from 1 up, not {max_traces}")
    labels = [entry.label for entry in study.cores]
    if unknown := sorted(set(only) - set(labels)):
        raise InputError(f"{path} has no core {unknown[0]!r}; it has {', '.join(labels)}")
    settings = load_bench(bench or _beside(home, study.bench))
    for_power = settings
    if study.power_bench and not bench:
        for_power = load_bench(_beside(home, study.power_bench))

    jobs = []
    for entry in study.cores:
        try:
            if not only or entry.label in only:
                jobs.append(_job(study, entry, home, settings, for_power, max_traces))
        except InputError as error:
            raise InputError(f"{path}: {entry.label}: {error}") from None

    shortcuts, has_cost = [], any(job.cost for job in jobs)
    placements = settle_placements(placements) if has_cost else 0
    if max_traces and any(job.capped for job in jobs):
        shortcuts.append(f"Tests were capped at {max_traces:,} traces; the file asks for more.")
    if has_cost and not placements:
        shortcuts.append("Nothing was placed and routed, so there are no frequencies.")
    if len(jobs) < len(labels):
        shortcuts.append(f"It covers {len(jobs)} of the file's {len(labels)} cores.")
    return Plan(study, jobs, placements, keep_traces or study.keep_traces, shortcuts)


def _job(
    study: StudyFile,
    entry: Entry,
    home: Path,
    bench: BenchSettings,
    power_bench: BenchSettings,
    cap: int | None,
) -> StudyJob:
    named = _beside(home, entry.core)  # a folder of a built-in's name counts only there
    core = load_core(named if isinstance(named, Path) else named_file("core", named))
    group = study.protected if core.is_masked else study.unprotected
    chosen = validate(Choices, study.given() | group.given() | entry.given(), "")
    recipe = load_recipe(_beside(home, chosen.recipe))
    Campaign(core, recipe, 0, True)  # refuses a recipe that does not fit the core
    virtual = bench.simulation is not None
    if virtual and not core.sources:
        raise InputError("it has no `sources`, so it can run only on a lab bench")
    if chosen.model and not virtual:
        raise InputError("`model` applies only to the virtual bench")
    bitstream = None
    if entry.bitstream and not (virtual and power_bench.simulation):
        bitstream = home / entry.bitstream
        if not bitstream.is_file():
            raise InputError(f"{bitstream} does not exist")

    order = order_to_test(core, chosen.order)
    locate = NET_TRACES if chosen.locate_traces is None else chosen.locate_traces
    counts = {
        "traces": chosen.traces or (TTEST_TRACES if core.is_masked else _UNPROTECTED_TRACES),
        "net_traces": locate if virtual else 0,
        # A lab run holds its own control, but only one of order 1.
        "control_traces": chosen.control_traces if core.is_masked and (virtual or order > 1) else 0,
        "power_traces": chosen.power_traces if chosen.power else 0,
    }
    limited = {name: min(count, cap or count) for name, count in counts.items()}
    control_traces = limited["control_traces"]
    return StudyJob(
        name=entry.label,
        entry=entry,
        partner=study.partner(entry),
        core=core,
        recipe=recipe,
        bench=with_options(bench, {"model": chosen.model}),
        power_bench=power_bench,
        bitstream=bitstream,
        expected=chosen.expect or ("no-leakage" if core.is_masked else "leakage"),
        order=order,
        always_nets=chosen.locate_traces is not None,
        cost=chosen.cost and bool(core.sources),
        capped=limited != counts,
        scenarios=recipe == load_recipe("default")
        if chosen.scenarios is None
        else chosen.scenarios,
        traces=limited["traces"],
        net_traces=limited["net_traces"],
        control_traces=(control_traces,) if control_traces else (),
        power_traces=limited["power_traces"],
    )


def _beside(home: Path, name: str) -> str | Path:
    """A path counts from the study file. A bare name with nothing behind it there is built in."""
    path = home / name
    is_own = path.is_file() or (path / "core.toml").is_file()
    return name if re.fullmatch(r"[\w-]+", name) and not is_own else path
