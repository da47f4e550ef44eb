"""Writing vectors for a FOBOS bench."""

from pathlib import Path

import numpy as np

from fobos.api.arguments import check_count, checked
from fobos.capture.rehearsal import rehearse
from fobos.cores.gateware import RdiSource
from fobos.outputs import refuse_existing, replacing_together, sole_writer
from fobos.progress import progress
from fobos.quantities import Traces
from fobos.vectors.din_file import as_lines
from fobos.vectors.randomness import new_seed
from fobos.vectors.recipe import load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core
from fobos.workers import in_batches

_VECTOR_BATCH = 512


@checked
def write_vectors(
    core: str | Path,
    traces: Traces,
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
    check_count(traces)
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
            replacing_together() as draft_of,
            draft_of(din_path).open("wb") as din,
            draft_of(classes_path).open("wb") as classes,
            progress("Writing vectors", traces) as reached,
        ):
            for vectors in map(source.batch, in_batches(range(traces), _VECTOR_BATCH)):
                din.write(as_lines(source.for_wrapper(vectors, rdi, rdi_words)))
                classes.write((vectors.labels + np.uint8(ord("0"))).tobytes())
                reached(vectors.traces.stop)
    return source.seed
