"""Running a campaign: into a run file, or as vectors for a FOBOS bench."""

from pathlib import Path
from typing import Literal

import numpy as np

from fobos.api.arguments import check_count, checked
from fobos.capture.benches import (
    BenchSettings,
    check_same_design,
    for_bench,
    load_bench,
    opened_bench,
    with_options,
)
from fobos.capture.lab.wrappers import wrapper_of
from fobos.capture.loop import resume_run, start_run
from fobos.dut.campaign import Campaign
from fobos.dut.description import Dut, load_core
from fobos.dut.randomness import new_seed
from fobos.dut.recipe import load_recipe, stored_recipe
from fobos.errors import InputError
from fobos.fpga.gateware import RdiSource
from fobos.lab.din_file import as_lines, vectors_of
from fobos.store.run import Summary, read_summary
from fobos.util.outputs import refuse_existing, replacing_together, sole_writer
from fobos.util.parallel import in_batches, on_cluster
from fobos.util.progress import progress
from fobos.util.units import Traces

RESUME_OR_FORCE = "--resume to continue it, or --force to replace it"

_VECTOR_BATCH = 512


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
) -> Summary:
    """Captures power traces of a core into a run file, in simulation or in a lab.

    This is the command `fobos capture`. It checks the core against its known answers, runs the
    recipe once for each trace, and checks every output. A simulated trace has one sample for each
    clock cycle, which is the number of toggles in that cycle.

    An interrupted capture keeps its traces. When you resume it, the settings that you leave at None
    come from the run, and a setting that differs from the run's is refused.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        traces: The number of traces that the run should have at the end, such as 2000 or `"10k"`.
        output: The run file to write, usually with the suffix `.h5`.
        bench: The name or the file of a bench, which describes a lab or holds the settings of the
            simulation. The default is `"virtual"`.
        recipe: The name or the file of a recipe, which gives the operations of a trace and says
            which inputs are fixed or random. The default is `"default"`, a fixed-versus-random
            test.
        seed: Determines the class, the data and the masks of every trace. By default, it is drawn
            from the operating system.
        masks: With False, all masks and all fresh randomness are zero. That gives a control, which
            must leak. The default is True.
        model: Whether simulated power counts every toggle (`"glitch"`, the default) or only changes
            of settled values (`"settled"`).
        noise: The standard deviation of Gaussian noise that is added to simulated power, in
            toggles. The default is 0.
        delay_seed: Determines the gate delays of the simulation. The default is 0.
        bitstream: In a lab, a file to program the DUT with first. By default, the DUT is left as it
            is.
        scheduler: The address of a Dask cluster to simulate on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.
        resume: Whether to continue or extend the run in `output`, if it exists.
        force: Whether to replace `output`, if it exists.

    Returns:
        A summary of the run, which every analysis accepts in place of the file's path.

    Raises:
        InputError: An argument or a file is faulty, or `output` exists.
        CoreError: The core cannot be synthesized, hangs or gives a wrong output. If that happens
            under the recipe, the error is a `ScenarioError`.
        LabError: The lab fails a check, or has a fault that retrying does not cure.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)
        >>> run.traces, run.complete
        (500, True)
        >>> fobos.acquire("ascon-128", "1k", "run.h5", resume=True).traces
        1000
    """
    path, description = Path(output), load_core(core)
    check_request(traces, resume, force)
    with sole_writer(path):
        earlier = read_summary(path) if resume and path.exists() else None
        if earlier is None:
            refuse_existing(path, force, RESUME_OR_FORCE)
        campaign = campaign_for(description, earlier, recipe, seed, masks)
        settings = bench_for(earlier, bench)
        given = {"model": model, "noise": noise, "delay_seed": delay_seed}
        if earlier and earlier.info.lab and earlier.complete and earlier.traces >= traces:
            return earlier  # without waking the lab
        if earlier and earlier.info.bench != settings.kind:
            raise InputError(f"cannot resume {path}: it needs its {earlier.info.bench} --bench")
        if scheduler is not None and settings.simulation is None:
            raise InputError("--scheduler applies only to the virtual bench")
        campaign = for_bench(campaign, settings, earlier)
        program = None if bitstream is None else Path(bitstream)
        if earlier:
            check_same_design(earlier, description, program)
        with (
            on_cluster(scheduler),
            opened_bench(campaign, with_options(settings, given), program) as opened,
        ):
            (resume_run if earlier else start_run)(campaign, opened, path, traces)
    return read_summary(path)


def check_request(traces: int | None, resume: bool, force: bool) -> None:
    """Refuses a count or options that make no campaign."""
    if traces is not None:
        check_count(traces)
    if resume and force:
        raise InputError("--resume keeps a run and --force replaces it; choose one")


def bench_for(earlier: Summary | None, bench: str | Path | None) -> BenchSettings:
    """Returns the bench that is named, or else that of the `earlier` run, or the virtual one."""
    simulation = earlier and earlier.info.simulation
    usual = simulation.settings if simulation else None
    return usual if usual and bench is None else load_bench(bench or "virtual", usual)


def campaign_for(
    core: Dut,
    earlier: Summary | None,
    recipe: str | Path | None,
    seed: int | None,
    masks: bool | None,
) -> Campaign:
    """Returns the campaign. What is None comes from the `earlier` run, or is the default."""
    if earlier is None:
        usual_recipe, usual_seed, usual_masks = load_recipe("default"), new_seed(), True
    elif campaign := earlier.info.campaign:
        usual_recipe = stored_recipe(campaign.recipe, str(earlier.path))
        usual_seed, usual_masks = campaign.seed, campaign.masks
    else:
        raise InputError(f"cannot resume {earlier.path}: it was imported")
    chosen = usual_recipe if recipe is None else load_recipe(recipe)
    return Campaign(
        core,
        chosen.continuing(usual_recipe) if earlier else chosen,
        usual_seed if seed is None else seed,
        usual_masks if masks is None else masks,
    )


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
    """Writes test vectors for a FOBOS bench.

    The file `dinFile.txt` gets one line of hex for each trace, with its inputs. The file
    `fvrchoicefile.txt` gets one digit for each trace: 0 for the fixed class and 1 for the random
    class.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        traces: The number of vectors.
        folder: The folder for the two files.
        recipe: The name or the file of a recipe, which gives the operations of a trace and says
            which inputs are fixed or random.
        seed: Determines the class, the data and the masks of every trace. By default, it is drawn
            from the operating system.
        masks: With False, all masks and all fresh randomness are zero. That gives a control, which
            must leak.
        rdi: With `"fifo"`, each vector carries as many random words as the core takes. With
            `"prng"`, it carries a seed for the generator in the DUT's wrapper.
        force: Whether to replace output files that already exist.

    Returns:
        The seed, with which you can write the same vectors again.

    Raises:
        InputError: An argument or a file is faulty, or one of the two files exists.
        CoreError: The core cannot be synthesized, or gives a wrong output.

    Examples:
        >>> import fobos
        >>> from pathlib import Path
        >>> fobos.write_vectors("ascon-128", 10, "project", seed=7)
        7
        >>> len(Path("project/dinFile.txt").read_text().splitlines())
        10
    """
    description = load_core(core)
    check_count(traces)
    campaign = Campaign(
        description, load_recipe(recipe), new_seed() if seed is None else seed, masks
    )
    din_path, classes_path = Path(folder, "dinFile.txt"), Path(folder, "fvrchoicefile.txt")
    with sole_writer(din_path):
        refuse_existing(din_path, force)
        refuse_existing(classes_path, force)
        wrapper = wrapper_of(description, rdi)
        with (
            replacing_together() as draft_of,
            draft_of(din_path).open("wb") as din,
            draft_of(classes_path).open("wb") as classes,
            progress("Writing vectors", traces) as reached,
        ):
            for vectors in map(campaign.batch, in_batches(range(traces), _VECTOR_BATCH)):
                din.write(as_lines(vectors_of(wrapper.batch(campaign, vectors))))
                classes.write((vectors.labels + np.uint8(ord("0"))).tobytes())
                reached(vectors.traces.stop)
    return campaign.seed
