"""A folder of measurements of cores: each is made once, and found again by what decides it."""

import json
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import pydantic

from fobos.analysis.runs.power import Conversion, Power, measure_power
from fobos.analysis.runs.ttest import Assessment, assess
from fobos.analysis.verdict import Verdict
from fobos.capture.benches import BenchSettings, for_bench, opened_bench
from fobos.capture.checkpoints import accumulate, stored_assessment, stored_traces
from fobos.capture.loop import resume_run, start_run
from fobos.capture.virtual import VirtualBench
from fobos.dut.campaign import Campaign
from fobos.dut.check import check_known_answers
from fobos.dut.cost import Cost, measure_cost
from fobos.dut.randomness import new_seed
from fobos.dut.recipe import load_recipe
from fobos.evaluation import keys
from fobos.evaluation.coverage import coverage_of
from fobos.evaluation.job import Job
from fobos.evaluation.nets import NetTests, run_net_tests
from fobos.fpga import area, ecp5
from fobos.hdl import yosys
from fobos.nettest.coverage import Coverage
from fobos.nettest.suite import Suite
from fobos.report.wording import earlier_verdicts
from fobos.store.run import Run, read_summary
from fobos.util.files import decoding
from fobos.util.outputs import sole_writer, temporary_folder, write_files
from fobos.util.progress import note

MEASUREMENTS = "measurements"
_MEASUREMENT = "a measurement; delete it to measure again"

_Kept = TypeVar("_Kept")


class ResultStore:
    """Several processes may share it: each waits for a measurement that another is making."""

    def __init__(self, folder: Path, seed: int | None, keep_traces: bool, afresh: bool) -> None:
        self._folder, self._keep_traces, self._afresh = folder, keep_traces, afresh
        self._renewed: set[Path] = set()
        self.measured: list[str] = []
        """What was not there yet."""
        (folder / MEASUREMENTS).mkdir(parents=True, exist_ok=True)
        self.seed = self._kept("seed", int, "Drawing the seed", new_seed) if seed is None else seed

    def ttest(self, job: Job, traces: int) -> Assessment:
        """The longest one in the folder if that is longer, so that no known leak is left out."""
        core, before = job.core, len(self.measured)
        campaign = Campaign(core, job.recipe, self.seed, job.masks)
        test = self._ttest(job, campaign, job.order, traces, "t-test", "", job.sums)
        # A capture checks them. But they are no part of a key, and may have changed since.
        if core.sources and len(self.measured) == before:
            check_known_answers(core, core.netlist)
        return test

    def control(self, job: Job, order: int) -> Assessment:
        """The t-test with only so many live shares, which must leak at that order."""
        campaign = Campaign(job.core, job.recipe, self.seed, masks=order > 1)
        what, suffix = "control", "-masks-off"
        if order > 1:
            campaign = campaign.with_shares(order)
            what, suffix = f"control of order {order}", f"-{order}-shares"
        for traces in job.control_traces:
            test = self._ttest(job, campaign, order, traces, what, suffix)
            if test.orders[-1].verdict == "leakage":
                break
        return test

    def _ttest(
        self,
        job: Job,
        campaign: Campaign,
        order: int,
        traces: int,
        what: str,
        suffix: str,
        folder: Path | None = None,
    ) -> Assessment:
        what, bench = f"{job.name}: {what} on {traces:,} traces", job.bench.simulation
        if self._keep_traces or bench is None:
            with Run(self._run(job, suffix, campaign, job.bench, traces, what)) as run:
                return assess([run], order, None)

        def extended(folder: Path) -> Assessment:
            if stored_traces(folder) < traces:
                self._announce(what)
                accumulate(campaign, VirtualBench(campaign, bench), order, traces, folder)
            return stored_assessment(folder)

        if folder:
            return extended(folder)
        simulation = bench.model, bench.noise, bench.delay_seed, keys.METHOD
        key = keys.digest(keys.of_campaign(campaign), simulation, order)
        with self._held(f"{MEASUREMENTS}/ttest-{key}") as (own, usable):
            if own.exists() and not usable:
                shutil.rmtree(own)
            return extended(own)

    def nets(self, job: Job) -> NetTests:
        """The longest one in the folder if that is longer, so that no known leak is left out."""
        suite, waivers = self._suite(job), [one.model_dump_json() for one in job.core.waivers]
        key = keys.digest(self._key(suite), job.order, job.stop_early, waivers)

        def is_stale(kept: NetTests) -> bool:
            """Findings name lines, which move even where the netlist stays the same."""
            has_lines = kept.verdict != "no-leakage" or kept.waived or kept.trusted
            return bool(has_lines) and kept.sources != keys.of_sources(job.core)

        with self._held(f"{MEASUREMENTS}/nets-tried-{key}.json") as (path, usable):
            tried = _read(path, dict[int, Verdict]) if usable else {}
            traces = max([job.net_traces, *tried])
            name, what = f"nets-{keys.digest(key, traces)}", f"{job.name}: tests of the nets"
            progress = self._folder / MEASUREMENTS / name
            if self._afresh and progress.exists():
                shutil.rmtree(progress)
            run = partial(run_net_tests, job, suite, traces, progress)
            longest = self._kept(name, NetTests, f"{what} on {traces:,} traces", run, is_stale)
            shutil.rmtree(progress, ignore_errors=True)
            _write(path, dict[int, Verdict], tried | {traces: longest.verdict})
        return replace(longest, reasons=longest.reasons + earlier_verdicts(tried, longest.verdict))

    def coverage(self, job: Job) -> Coverage:
        """What the job's scenarios leave unused."""
        suite = self._suite(job)
        key = keys.digest(self._key(suite), keys.of_sources(job.core), job.order)
        measure = partial(coverage_of, suite.campaigns, job.order)
        return self._kept(f"coverage-{key}", Coverage, f"{job.name}: coverage", measure)

    def _suite(self, job: Job) -> Suite:
        return Suite.of(job.core, self.seed, job.masks, [job.recipe], job.scenarios)

    @staticmethod
    def _key(suite: Suite) -> str:
        recipes = [campaign.recipe.model_dump_json() for campaign in suite.campaigns]
        return keys.digest(keys.of_campaign(suite.campaigns[0]), recipes, keys.METHOD)

    def power(self, job: Job, bench: BenchSettings, traces: int) -> Power:
        campaign = Campaign(job.core, load_recipe("power"), self.seed, True)
        what = f"{job.name}: power"
        if self._keep_traces or bench.simulation is None:
            return _power(self._run(job, "-power", campaign, bench, traces, what))
        simulation = bench.simulation

        def measure() -> Power:
            with temporary_folder() as folder:
                start_run(campaign, VirtualBench(campaign, simulation), folder / "power.h5", traces)
                return _power(folder / "power.h5")

        key = keys.digest(keys.of_campaign(campaign), keys.of_bench(bench, None), traces)
        return self._kept(f"power-{key}", Power, what, measure)

    def cost(self, job: Job, placements: int) -> Cost:
        tools = keys.METHOD, yosys.tool_version(), placements and ecp5.tool_version()
        passes = [area.mapping_passes(family) for family in area.FAMILIES]
        key = keys.digest(keys.of_core(job.core), tools, passes, placements)
        what = f"{job.name}: cost"
        cost = self._kept(f"cost-{key}", Cost, what, lambda: measure_cost(job.core, placements))
        return cost.model_copy(update={"core": job.core.name})

    def _run(
        self,
        job: Job,
        suffix: str,
        campaign: Campaign,
        bench: BenchSettings,
        traces: int,
        what: str,
    ) -> Path:
        bitstream = None if bench.simulation else job.bitstream
        key = keys.digest(keys.of_campaign(campaign), keys.of_bench(bench, bitstream))
        with self._held(f"runs/{_file_name(job.core.name)}{suffix}-{key}.h5") as (path, usable):
            earlier = read_summary(path) if usable else None
            if not earlier or earlier.traces < traces:
                self._announce(what)
                campaign = for_bench(campaign, bench, earlier)
                with opened_bench(campaign, bench, bitstream) as opened:
                    (resume_run if usable else start_run)(campaign, opened, path, traces)
        return path

    def _kept(
        self,
        name: str,
        kind: type[_Kept],
        what: str,
        make: Callable[[], _Kept],
        is_stale: Callable[[_Kept], bool] = lambda _: False,
    ) -> _Kept:
        with self._held(f"{MEASUREMENTS}/{name}.json") as (path, usable):
            if usable and not is_stale(kept := _read(path, kind)):
                return kept
            self._announce(what)
            made = make()
            _write(path, kind, made)
            return made

    @contextmanager
    def _held(self, name: str) -> Iterator[tuple[Path, bool]]:
        """With whether something is there that may be used."""
        path = self._folder / name
        with sole_writer(path, wait=True):
            yield path, path.exists() and (path in self._renewed or not self._afresh)
            self._renewed.add(path)

    def _announce(self, what: str) -> None:
        self.measured.append(what)
        note(what)


def _file_name(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:60]


def _read(path: Path, kind: type[_Kept]) -> _Kept:
    with decoding(path, _MEASUREMENT):
        return pydantic.TypeAdapter(kind).validate_python(json.loads(path.read_bytes()))


def _write(path: Path, kind: type[_Kept], value: _Kept) -> None:
    values = pydantic.TypeAdapter(kind).dump_python(value)
    # Python's JSON can hold an infinite t, and pydantic's cannot.
    write_files({path: json.dumps(values, indent=1).encode()})


def _power(path: Path) -> Power:
    with Run(path) as run:
        return measure_power(run, Conversion())
