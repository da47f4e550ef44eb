"""Capturing traces, and writing vectors for another bench."""

from pathlib import Path
from typing import Literal

import numpy as np

from fobos.api.arguments import checked
from fobos.capture.loop import resume_run, start_run
from fobos.capture.virtual import VirtualBench, checked_simulator, load_settings, probe
from fobos.cores.description import load_core
from fobos.errors import InputError
from fobos.files import refuse_existing, replacing, sole_writer, validate
from fobos.progress import progress
from fobos.store.info import VirtualSettings
from fobos.store.run import Run, Summary
from fobos.vectors.din_file import din_lines
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import Recipe, load_recipe
from fobos.vectors.source import VectorSource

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
    resume: bool = False,
    force: bool = False,
) -> Summary:
    """Captures until the run has that many traces.

    A setting left at None takes its default, or when resuming, the run's own value.
    """
    path, description = Path(output), load_core(core)
    _check_count(traces)
    if resume and force:
        raise InputError("--resume keeps a run and --force replaces it; choose one")
    with sole_writer(path):
        resuming = resume and path.exists()
        if resuming:
            usual_recipe, usual_seed, usual_masks, settings = _stored_settings(path)
        else:
            refuse_existing(path, force, "--resume to continue it, or --force to replace it")
            usual_recipe, usual_seed, usual_masks = load_recipe("default"), new_seed(), True
            settings = load_settings("virtual")

        source = VectorSource(
            description,
            usual_recipe if recipe is None else load_recipe(recipe),
            usual_seed if seed is None else seed,
            usual_masks if masks is None else masks,
        )
        values = (settings if bench is None else load_settings(bench)).model_dump()
        given = {"model": model, "noise": noise, "delay_seed": delay_seed}
        values |= {key: value for key, value in given.items() if value is not None}
        virtual = VirtualBench(source, validate(VirtualSettings, values, ""))
        (resume_run if resuming else start_run)(source, virtual, path, traces)
    with Run(path) as run:
        return run.summary()


def _stored_settings(path: Path) -> tuple[Recipe, int, bool, VirtualSettings]:
    with Run(path) as run:
        campaign, simulation = run.info.campaign, run.info.simulation
    if not (campaign and simulation):
        raise InputError(f"cannot resume {path}: it was imported")
    recipe = validate(Recipe, campaign.recipe, str(path))
    return recipe, campaign.seed, campaign.masks, simulation.settings


@checked
def write_vectors(
    core: str | Path,
    traces: int,
    folder: str | Path,
    *,
    recipe: str | Path = "default",
    seed: int | None = None,
    masks: bool = True,
    rdi: bool = True,
    force: bool = False,
) -> int:
    """Writes FOBOS's dinFile.txt and fvrchoicefile.txt, and returns the seed.

    With `rdi`, each vector carries as many random words as the core's netlist takes.
    """
    description = load_core(core)
    _check_count(traces)
    source = VectorSource(
        description, load_recipe(recipe), new_seed() if seed is None else seed, masks
    )
    din_path, classes_path = Path(folder, "dinFile.txt"), Path(folder, "fvrchoicefile.txt")
    with sole_writer(din_path):
        refuse_existing(din_path, force)
        refuse_existing(classes_path, force)
        rdi_words = 0
        if rdi and description.random_bits:
            rdi_words = probe(checked_simulator(description), source)[1].rdi_words
        with (
            replacing(classes_path) as classes_draft,
            replacing(din_path) as din_draft,
            classes_draft.open("wb") as classes,
            din_draft.open("wb") as din,
            progress("Writing vectors", traces) as reached,
        ):
            for start in range(0, traces, _VECTOR_BATCH):
                vectors = source.batch(range(start, min(start + _VECTOR_BATCH, traces)))
                output_bytes = vectors.streams["do"].words[0].size * description.shares
                random_words = source.rdi(vectors.traces, rdi_words)
                din.write(din_lines(vectors.pdi, vectors.sdi, random_words, output_bytes))
                classes.write((vectors.labels + np.uint8(ord("0"))).tobytes())
                reached(vectors.traces.stop)
    return source.seed


def _check_count(traces: int) -> None:
    if not isinstance(traces, int | np.integer) or traces < 1:
        raise InputError(f"the number of traces must be a whole number from 1 up, not {traces!r}")
