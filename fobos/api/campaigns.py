"""Capturing traces, and writing vectors for another bench."""

from pathlib import Path
from typing import Literal

import numpy as np

from fobos.api.arguments import checked
from fobos.api.results import ShownSummary
from fobos.capture.bench_file import load_bench
from fobos.capture.loop import resume_run, start_run
from fobos.capture.opening import opened_bench, with_options
from fobos.capture.rehearsal import rehearse
from fobos.cores.description import Core
from fobos.cores.gateware import RdiSource
from fobos.errors import InputError
from fobos.files import refuse_existing, replacing, sole_writer, validate
from fobos.lab.settings import LabSettings
from fobos.progress import progress
from fobos.store.run import Summary, read_summary
from fobos.vectors.din_file import as_lines
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import Recipe, load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core

_VECTOR_BATCH = 512


@checked
def acquire(
    core: str | Path,
    traces: int,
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
    resume: bool = False,
    force: bool = False,
) -> ShownSummary:
    """Captures until the run has that many traces.

    A setting left at None takes its default, or when resuming, the run's own value.
    """
    path, description = Path(output), open_core(core)
    _check_count(traces)
    if resume and force:
        raise InputError("--resume keeps a run and --force replaces it; choose one")
    with sole_writer(path):
        earlier = read_summary(path) if resume and path.exists() else None
        if earlier is None:
            refuse_existing(path, force, "--resume to continue it, or --force to replace it")
        source = _source(description, earlier, recipe, seed, masks)
        simulation = earlier and earlier.info.simulation
        usual = simulation.settings if simulation else None
        settings = usual if usual and bench is None else load_bench(bench or "virtual", usual)
        given = {"model": model, "noise": noise, "delay_seed": delay_seed}
        if earlier and earlier.info.lab and earlier.complete and earlier.traces >= traces:
            return ShownSummary.of(earlier)  # without waking the lab
        if earlier and bool(earlier.info.lab) != isinstance(settings, LabSettings):
            raise InputError(f"cannot resume {path}: it needs its {earlier.info.bench} --bench")
        program = None if bitstream is None else Path(bitstream)
        with opened_bench(source, with_options(settings, given), program) as opened:
            (resume_run if earlier else start_run)(source, opened, path, traces)
    return ShownSummary.of(read_summary(path))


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


@checked
def write_vectors(
    core: str | Path,
    traces: int,
    folder: str | Path,
    *,
    recipe: str | Path = "default",
    seed: int | None = None,
    masks: bool = True,
    rdi: RdiSource = "fifo",
    force: bool = False,
) -> int:
    """Writes FOBOS's dinFile.txt and fvrchoicefile.txt, and returns the seed.

    Each carries as many rdi words as the core's netlist takes, or a seed for the wrapper's PRNG.
    """
    description = open_core(core)
    _check_count(traces)
    source = VectorSource(
        description, load_recipe(recipe), new_seed() if seed is None else seed, masks
    )
    din_path, classes_path = Path(folder, "dinFile.txt"), Path(folder, "fvrchoicefile.txt")
    with sole_writer(din_path):
        refuse_existing(din_path, force)
        refuse_existing(classes_path, force)
        rdi_words = (
            rehearse(source).trial.rdi_words if rdi == "fifo" and description.random_bits else 0
        )
        with (
            replacing(classes_path) as classes_draft,
            replacing(din_path) as din_draft,
            classes_draft.open("wb") as classes,
            din_draft.open("wb") as din,
            progress("Writing vectors", traces) as reached,
        ):
            for start in range(0, traces, _VECTOR_BATCH):
                vectors = source.batch(range(start, min(start + _VECTOR_BATCH, traces)))
                din.write(as_lines(source.for_wrapper(vectors, rdi, rdi_words)))
                classes.write((vectors.labels + np.uint8(ord("0"))).tobytes())
                reached(vectors.traces.stop)
    return source.seed


def _check_count(traces: int) -> None:
    if traces < 1:
        raise InputError(f"the number of traces must be a whole number from 1 up, not {traces!r}")
