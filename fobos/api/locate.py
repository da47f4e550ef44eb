"""Finding the statements of a core that leak."""

from pathlib import Path

from fobos.api.arguments import checked
from fobos.api.reports import check_report, write_report
from fobos.dut.campaign import Campaign
from fobos.dut.description import load_core
from fobos.dut.randomness import new_seed
from fobos.dut.recipe import load_recipe
from fobos.errors import InputError
from fobos.evaluation.job import NET_TRACES
from fobos.hdl.cones import ProbingModel
from fobos.nettest.both import CHECKPOINTS, Findings, ProbedSuite, locate_leaks, probe_suite
from fobos.nettest.net_counts import MAX_TRACES
from fobos.nettest.probing.outcome import ProbingSettings, order_to_test
from fobos.nettest.probing.tally import stored_seed
from fobos.nettest.suite import Suite
from fobos.util.outputs import refuse_existing
from fobos.util.parallel import on_cluster
from fobos.util.units import Traces


@checked
def locate(
    core: str | Path,
    traces: Traces | None = None,
    *,
    order: int | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    masks: bool = True,
    keep_going: bool = False,
    report: str | Path | None = None,
    vcd: str | Path | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> Findings:
    """Names the statements of a core's source at which leaks begin.

    It runs two tests, and a pass needs both. The per-net test simulates the core with gate delays,
    and compares the classes on every net in every clock cycle. So it also finds a leak that is too
    small to show in the power of the whole core. The test of `fobos.probe` holds for any gate
    delays, and reaches higher orders.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        traces: The number of traces for each test in each scenario. By default, the per-net test
            takes 20,000, and probing chooses its own number.
        order: The largest number of probes in a set, from 1 to 3. The default is the core's
            `security_order`. The per-net test is always of order 1.
        recipe: The name or the file of one recipe or scenario to run. By default, each of the
            core's scenarios is run in turn.
        seed: Determines the data and the masks of every simulation. By default, it is drawn from
            the operating system.
        masks: With False, all masks and all fresh randomness are zero. That gives a control, which
            must leak.
        keep_going: Whether to run the remaining scenarios after one has leaked.
        report: A file for the HTML report. By default, none is written.
        vcd: A file for a waveform that marks the probes of the first finding. It is written only if
            probing finds a leak.
        scheduler: The address of a Dask cluster to work on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.
        force: Whether to replace files that already exist. An earlier report is always replaced.

    Returns:
        The `verdict`, and the `leaks` with the likeliest cause first. Each has a `file` and a
        `line`.

    Raises:
        InputError: An argument or a file is faulty.
        CoreError: The core cannot be synthesized, or gives a wrong output in the first scenario.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "toy")  # it has a bug in its tag check
        >>> new = fobos.init_core("toy")
        >>> found = fobos.locate("toy", 2000, recipe="default", seed=1)
        >>> found.verdict
        'leakage'
        >>> "differs0 ^ differs1" in found.leaks[0].source
        True
    """
    if traces is not None and not 1 <= traces <= MAX_TRACES:
        raise InputError(f"the number of traces must be from 1 to {MAX_TRACES:,}, not {traces:,}")
    _check_outputs(report, vcd, force)
    suite = _suite(core, recipe, seed, masks)
    campaign = suite.campaigns[0]
    settings = ProbingSettings(
        order=order_to_test(campaign.core, order),
        simulations=traces,
        trust_gating=campaign.core.trust_gating,
    )
    with on_cluster(scheduler):
        findings = locate_leaks(suite, traces or NET_TRACES, settings, not keep_going, _path(vcd))
    if report:
        write_report(findings, report, force)
    return findings


@checked
def probe(
    core: str | Path,
    traces: Traces | None = None,
    *,
    order: int | None = None,
    model: ProbingModel = "glitch+transition",
    cycles: slice | range | tuple[int | None, int | None] | None = None,
    distance: int | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    masks: bool = True,
    keep_going: bool = False,
    report: str | Path | None = None,
    vcd: str | Path | None = None,
    checkpoint: str | Path | None = None,
    scheduler: str | None = None,
    force: bool = False,
) -> ProbedSuite:
    """Verifies a core's masking in the robust probing model.

    A probe observes one net in one clock cycle. A design is secure at order d if what any d probes
    see together does not depend on the secrets. The result holds for any gate delays. A set of
    probes is proved secure where that can be decided exactly, and is otherwise tested on
    simulations.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        traces: The number of simulations in each scenario, for probes that cannot be proved secure.
            The default is enough to find an effect size of 0.1, and more for a small design.
        order: The largest number of probes in a set, from 1 to 3. The default is the core's
            `security_order`.
        model: What a probe sees. With `"standard"`, it sees the settled value of its net. With
            `"glitch"`, it sees all registers and inputs that feed the net. `"transition"` and
            `"glitch+transition"` add the same for the cycle before.
        cycles: The first cycle to probe and the one after the last, such as `(2, 10)`. Cycle 0
            follows the reset. Only one recipe is then run, which is `"default"` unless you give
            another. By default, all cycles are probed.
        distance: The largest number of cycles between the probes of one set. With 0, they are all
            in one cycle. By default, there is no limit.
        recipe: The name or the file of one recipe or scenario to run. By default, each of the
            core's scenarios is run in turn.
        seed: Determines the data and the masks of every simulation. By default, it is drawn from
            the operating system.
        masks: With False, all masks and all fresh randomness are zero. That gives a control, which
            must leak.
        keep_going: Whether to run the remaining scenarios after one has leaked.
        report: A file for the HTML report. By default, none is written.
        vcd: A file for a waveform that marks the probes of the first finding. It is written only if
            probing finds a leak.
        checkpoint: A folder in which to save progress, so that the same call continues after an
            interruption. Its files are deleted at the end.
        scheduler: The address of a Dask cluster to work on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.
        force: Whether to replace files that already exist. An earlier report is always replaced.

    Returns:
        The `verdict`, and the `leaks` with the likeliest cause first. `probes` counts the sets that
        were proved, tested, partly tested and untested.

    Raises:
        InputError: An argument or a file is faulty.
        CoreError: The core cannot be synthesized, or gives a wrong output in the first scenario.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "gadget")
        >>> new = fobos.init_core("gadget", top="dom_and")  # a masked AND gate with two shares
        >>> found = fobos.probe("gadget", seed=1)
        >>> found.verdict, found.probes.proved > 0, found.probes.tested
        ('no-leakage', True, 0)
        >>> found = fobos.probe("gadget", order=2, seed=1)  # two probes can see both shares
        >>> found.verdict, found.leaks[0].witness.unmasked
        ('leakage', ['a[0]'])
    """
    _check_outputs(report, vcd, force)
    folder = _path(checkpoint)
    if folder and folder.is_file():
        raise InputError(f"the checkpoint is a folder, but {folder} is a file")
    if folder and seed is None:
        seed = next(map(stored_seed, sorted(folder.glob(CHECKPOINTS))), None)
    suite = _suite(core, recipe or (None if cycles is None else "default"), seed, masks)
    campaign = suite.campaigns[0]
    settings = ProbingSettings(
        order=order_to_test(campaign.core, order),
        model=model,
        simulations=traces,
        cycles=None if cycles is None else _cycles(cycles, campaign),
        distance=distance,
        trust_gating=campaign.core.trust_gating,
        checkpoint=folder,
    )
    with on_cluster(scheduler):
        findings = probe_suite(suite, settings, not keep_going, _path(vcd))
    if report:
        write_report(findings, report, force)
    for file in folder.glob(CHECKPOINTS) if folder else ():
        file.unlink()
    return findings


def _path(name: str | Path | None) -> Path | None:
    return Path(name) if name else None


def _check_outputs(report: str | Path | None, vcd: str | Path | None, force: bool) -> None:
    if report and vcd and Path(report).resolve() == Path(vcd).resolve():
        raise InputError(f"the report and the waveform cannot both be {vcd}")
    if report:
        check_report(Path(report), [], force)
    if vcd:
        refuse_existing(Path(vcd), force)


def _suite(core: str | Path, recipe: str | Path | None, seed: int | None, masks: bool) -> Suite:
    opened, recipes = load_core(core), [] if recipe is None else [load_recipe(recipe)]
    return Suite.of(opened, new_seed() if seed is None else seed, masks, recipes, not recipes)


def _cycles(given: slice | range | tuple[int | None, int | None], campaign: Campaign) -> range:
    span = slice(*given) if isinstance(given, tuple) else given
    ends = span.start or 0, campaign.trial.cycles if span.stop is None else span.stop
    if span.step not in (None, 1) or not all(isinstance(end, int) for end in ends):
        raise InputError("the cycles must be two whole numbers: the first, and one after the last")
    return range(*ends)
