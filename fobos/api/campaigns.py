"""Running a campaign: into a run file, or into accumulators alone."""

from pathlib import Path
from typing import Literal

from fobos.analysis.ttest import TTest
from fobos.api.arguments import check_count, checked
from fobos.api.results import ShownAssessment, ShownSummary
from fobos.capture.accumulation import accumulate, check_resumable
from fobos.capture.bench_file import load_bench
from fobos.capture.checkpoints import Checkpoint, checkpoint_files, stored_assessment, stored_traces
from fobos.capture.loop import resume_run, start_run
from fobos.capture.opening import BenchSettings, check_same_design, opened_bench, with_options
from fobos.capture.virtual import VirtualBench
from fobos.cores.description import Core
from fobos.errors import InputError
from fobos.files import validate
from fobos.lab.settings import LabSettings
from fobos.outputs import refuse_existing, sole_writer
from fobos.quantities import Traces
from fobos.store.run import Summary, read_summary
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import Recipe, load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core
from fobos.workers import on_cluster

_RESUME_OR_FORCE = "--resume to continue it, or --force to replace it"


@checked
def acquire(
    core: str | Path,
    traces: Traces,
    output: str | Path,
    *,
    bench: str | Path | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    masks: bool | None = None,
    model: Literal["glitch", "settled"] | None = None,
    noise: float | None = None,
    delay_seed: int | None = None,
    bitstream: str | Path | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> ShownSummary:
    """Captures until the run has that many traces.

    A setting left at None takes its default, or when resuming, the run's own value.
    """
    path, description = Path(output), open_core(core)
    _check_request(traces, resume, force)
    with sole_writer(path):
        earlier = read_summary(path) if resume and path.exists() else None
        if earlier is None:
            refuse_existing(path, force, _RESUME_OR_FORCE)
        source = _source(description, earlier, recipe, seed, masks)
        settings = _settings(earlier, bench)
        given = {"model": model, "noise": noise, "delay_seed": delay_seed}
        if earlier and earlier.info.lab and earlier.complete and earlier.traces >= traces:
            return ShownSummary.of(earlier)  # without waking the lab
        if earlier and bool(earlier.info.lab) != isinstance(settings, LabSettings):
            raise InputError(f"cannot resume {path}: it needs its {earlier.info.bench} --bench")
        if scheduler is not None and isinstance(settings, LabSettings):
            raise InputError("--scheduler applies only to the virtual bench")
        program = None if bitstream is None else Path(bitstream)
        if earlier:
            check_same_design(earlier, description, program)
        with (
            on_cluster(scheduler),
            opened_bench(source, with_options(settings, given), program) as opened,
        ):
            (resume_run if earlier else start_run)(source, opened, path, traces)
    return ShownSummary.of(read_summary(path))


@checked
def assess(
    core: str | Path,
    traces: Traces,
    folder: str | Path,
    *,
    order: int | None = None,
    bench: str | Path | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    masks: bool | None = None,
    model: Literal["glitch", "settled"] | None = None,
    noise: float | None = None,
    delay_seed: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> ShownAssessment:
    """As `acquire` on the virtual bench and then `ttest`, but no trace is stored.

    The folder keeps the accumulators. If it has a longer assessment, that one is returned.
    """
    path, description = Path(folder), open_core(core)
    _check_request(traces, resume, force)
    with sole_writer(path / "checkpoints"):
        stored = checkpoint_files(path)
        if stored and not resume:
            refuse_existing(stored[0], force, _RESUME_OR_FORCE)
        kept = Checkpoint.read(stored[0]) if stored and resume else None
        earlier = kept.summary(stored[0]) if kept else None
        usual_order = kept.evidence.order if kept else 1
        order = TTest(usual_order if order is None else order).order
        source = _source(description, earlier, recipe, seed, masks)
        given = {"model": model, "noise": noise, "delay_seed": delay_seed}
        settings = with_options(_settings(earlier, bench), given)
        if isinstance(settings, LabSettings):
            raise InputError("a lab's traces cannot be made again, so keep them: use fobos capture")
        with on_cluster(scheduler):
            virtual = VirtualBench(source, settings)
            if resume:
                check_resumable(source, virtual, order, path)
            for file in stored if force else ():
                file.unlink()
            if stored_traces(path) < traces:
                accumulate(source, virtual, order, traces, path)
        return ShownAssessment.of(stored_assessment(path))


def _check_request(traces: int, resume: bool, force: bool) -> None:
    check_count(traces)
    if resume and force:
        raise InputError("--resume keeps a run and --force replaces it; choose one")


def _settings(earlier: Summary | None, bench: str | Path | None) -> BenchSettings:
    simulation = earlier and earlier.info.simulation
    usual = simulation.settings if simulation else None
    return usual if usual and bench is None else load_bench(bench or "virtual", usual)


def _source(
    core: Core,
    earlier: Summary | None,
    recipe: str | Path | None,
    seed: int | None,
    masks: bool | None,
) -> VectorSource:
    if earlier is None:
        usual_recipe, usual_seed, usual_masks = load_recipe("default"), new_seed(), True
    elif campaign := earlier.info.campaign:
        usual_recipe = validate(Recipe, campaign.recipe, str(earlier.path))
        usual_seed, usual_masks = campaign.seed, campaign.masks
    else:
        raise InputError(f"cannot resume {earlier.path}: it was imported")
    return VectorSource(
        core,
        usual_recipe if recipe is None else load_recipe(recipe),
        usual_seed if seed is None else seed,
        usual_masks if masks is None else masks,
    )
