"""The whole assessment of one core."""

import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Literal, NamedTuple

from fobos.api.arguments import checked
from fobos.api.capture import RESUME_OR_FORCE, bench_for, campaign_for, check_request
from fobos.capture.benches import BenchSettings, load_bench, with_options
from fobos.capture.checkpoints import check_resumable, checkpoint_files, checkpoints_in
from fobos.capture.virtual import VirtualBench
from fobos.dut.campaign import Campaign
from fobos.dut.description import Dut, load_core
from fobos.errors import InputError
from fobos.evaluation.baseline import RECORD, read_baseline, write_record
from fobos.evaluation.ci_formats import as_junit, as_sarif, is_export
from fobos.evaluation.combining import evaluate
from fobos.evaluation.job import NET_TRACES, TTEST_TRACES, Job
from fobos.evaluation.lab.folder import History, LabFolder
from fobos.evaluation.lab.plan import FIRST_RUN, RUNS, plan_sets
from fobos.evaluation.lab.result import LabAssessment
from fobos.evaluation.result import CoreAssessment, conclude_core
from fobos.evaluation.store import ResultStore
from fobos.lab.settings import LabSettings
from fobos.nettest.probing.outcome import order_to_test
from fobos.store.info import VirtualSettings
from fobos.store.run import read_summary
from fobos.util.outputs import refuse_existing, sole_writer, temporary_folder, write_files
from fobos.util.parallel import on_cluster
from fobos.util.units import Traces

_FIRST_TRACES = 4096  # enough to show a plain leak, so that the rest is not spent on one
_CONTROL_TRACES, _CONTROL_GROWTH = 2000, 8


@checked
def assess(
    core: str | Path,
    traces: Traces | None = None,
    folder: str | Path | None = None,
    *,
    order: int | None = None,
    bench: str | Path | None = None,
    recipe: str | Path | None = None,
    seed: int | None = None,
    masks: bool | None = None,
    model: Literal["glitch", "settled"] | None = None,
    noise: float | None = None,
    delay_seed: int | None = None,
    bitstream: str | Path | None = None,
    keep_going: bool = False,
    baseline: str | Path | None = None,
    junit: str | Path | None = None,
    sarif: str | Path | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    force: bool = False,
) -> CoreAssessment | LabAssessment:
    """Runs every simulated test of a core, in all its scenarios, and gives one verdict.

    It checks the core's outputs, and runs a t-test of the power with its control, the per-net test,
    the probing test and a test of the timing. If nothing leaks, it also looks for logic that no
    scenario used. It stores no traces.

    If `bench` names a lab, it measures instead. It then captures two sets of traces with different
    fixed inputs, and one set for each scenario that the lab can run.

    When you resume, the settings that you leave at None come from the folder. To get the HTML
    report, pass the result to `fobos.write_report`.

    Args:
        core: The name of a built-in core, or the path of a `core.toml` or of its folder.
        traces: The number of traces for the t-test. The default is 100,000, or 4,096 if a leak is
            found early. Each scenario gets 20,000 traces, or this number if it is lower. A pass is
            then marked as a short form.
        folder: A folder that keeps the results, so that you can resume or extend the assessment. If
            you resume one that is longer than you ask for, the longer one is returned. By default,
            a simulation keeps nothing, and a lab keeps its runs in `CORE-lab`.
        order: The highest order of the t-test and of probing, from 1 to 3. The default is the
            core's `security_order`.
        bench: The name or the file of a bench, which describes a lab or holds the settings of the
            simulation. The default is `"virtual"`.
        recipe: The name or the file of the t-test's recipe, which is also added to the scenarios.
            The default is `"default"`.
        seed: Determines the class, the data and the masks of every trace. By default, it is drawn
            from the operating system.
        masks: With False, all masks and all fresh randomness are zero, so the core must leak. The
            default is True.
        model: Whether the t-test's power counts every toggle (`"glitch"`, the default) or only
            changes of settled values (`"settled"`). The other tests always include glitches.
        noise: The standard deviation of Gaussian noise that is added to the t-test's traces, in
            toggles. The default is 0.
        delay_seed: Determines the gate delays for the t-test. The default is 0.
        bitstream: In a lab, a file to program the DUT with first. By default, the DUT is left as it
            is.
        keep_going: Whether to run all scenarios to their end, instead of stopping at the first
            clear leak.
        baseline: The folder of an earlier assessment, or a file with its `--json` output. The
            result's `changes` then say which findings are new, fixed or unchanged. This implies
            `keep_going`, and never changes the verdict.
        junit: A file to write the result to as JUnit XML.
        sarif: A file to write the findings to as SARIF.
        scheduler: The address of a Dask cluster to work on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.
        resume: Whether to continue or extend the assessment in `folder`.
        force: Whether to replace the assessment in `folder`, and other files that already exist.

    Returns:
        The `verdict` of all tests with its `reasons`, and the statements that leak in `leaks`. It
        also has the attributes of the result of `fobos.ttest`.

    Raises:
        InputError: An argument or a file is faulty. A lab refuses `model`, `noise`, `delay_seed`,
            `baseline`, `junit`, `sarif` and `scheduler`.
        CoreError: The core cannot be synthesized, or fails its known answers.
        LabError: The lab fails a check, or has a fault that retrying does not cure.

    Examples:
        >>> import fobos
        >>> files = fobos.copy_example("verilog", "gadget")
        >>> new = fobos.init_core("gadget", top="dom_and")  # a masked AND gate with two shares
        >>> result = fobos.assess("gadget", 2000, seed=1)
        >>> result.verdict, result.leaks
        ('no-leakage', [])
        >>> fobos.assess("gadget", 2000, seed=1, masks=False).verdict
        'leakage'
    """
    design = load_core(core)
    check_request(traces, resume, force)
    given = {"model": model, "noise": noise, "delay_seed": delay_seed}
    if bench is not None and isinstance(lab := load_bench(bench), LabSettings):
        unfit = {"baseline": baseline, "junit": junit, "sarif": sarif, "scheduler": scheduler}
        with_options(lab, given | unfit)  # which refuses them
        asked = _LabRequest(core, bench, bitstream, recipe, seed, masks, keep_going, resume, force)
        return _assess_in_lab(design, lab, asked, folder, traces, order)
    if bitstream is not None:
        raise InputError("--bitstream needs a lab's --bench")
    if folder is not None and Path(folder, FIRST_RUN).exists():
        raise InputError(f"{folder} holds a lab's runs; give its lab's --bench, or another folder")
    if resume and folder is None:
        raise InputError("--resume needs the folder of the assessment")
    before = None if baseline is None else read_baseline(Path(baseline))
    exports = _exports({as_junit: junit, as_sarif: sarif}, force)
    with (
        temporary_folder() if folder is None else nullcontext(Path(folder)) as path,
        sole_writer(path / "checkpoints"),
    ):
        stored = checkpoint_files(path)
        if stored and not resume:
            refuse_existing(stored[0], force, RESUME_OR_FORCE)
        kept = checkpoints_in(path) if resume else {}
        longest = max(kept, key=lambda file: kept[file].sums.planned, default=None)
        earlier = kept[longest].summary(longest) if longest else None
        if longest and earlier:
            order = kept[longest].sums.order if order is None else order
            traces = traces or (earlier.planned if earlier.planned > TTEST_TRACES else None)
        campaign = campaign_for(design, earlier, recipe, seed, masks)
        settings = with_options(bench_for(earlier, bench), given)
        if settings.simulation is None:
            raise InputError("this bench's traces cannot be made again: use fobos capture")
        goes_on = keep_going or before is not None
        job = _job(campaign, settings, order_to_test(design, order), traces, goes_on, path)
        with on_cluster(scheduler):
            virtual = VirtualBench(campaign, settings.simulation)  # a faulty core loses nothing
            if resume:
                check_resumable(campaign, virtual, job.order, path)
            for file in [*(stored if force else ()), path / RECORD]:
                file.unlink(missing_ok=True)
            store = ResultStore(path, campaign.seed, keep_traces=False, afresh=not resume)
            evaluation = evaluate(job, store)
        options = _options(campaign, recipe, traces, job.order) | _unusual(settings.simulation)
        command = _command(core, options, goes_on)
        result = conclude_core(evaluation, command, before)
        write_record(path, result.leaks, result.is_exhaustive)
    write_files({file: convert(result) for file, convert in exports.items()})
    return result


class _LabRequest(NamedTuple):
    core: str | Path
    bench: str | Path
    bitstream: str | Path | None
    recipe: str | Path | None
    seed: int | None
    masks: bool | None
    keep_going: bool
    resume: bool
    force: bool


def _assess_in_lab(
    design: Dut,
    lab: LabSettings,
    asked: _LabRequest,
    folder: str | Path | None,
    traces: int | None,
    order: int | None,
) -> LabAssessment:
    path = Path(re.sub(r"[^\w-]", "_", design.name)[:60] + "-lab" if folder is None else folder)
    with sole_writer(path / "checkpoints"):
        if checkpoint_files(path):
            raise InputError(f"{path} holds a simulated assessment; give the lab another folder")
        if not asked.resume and (stored := sorted(path.glob(RUNS))):
            refuse_existing(stored[0], asked.force, RESUME_OR_FORCE)
        goes_on = asked.resume and (path / FIRST_RUN).exists()
        earlier = read_summary(path / FIRST_RUN) if goes_on else None
        if earlier:
            traces, order = traces or earlier.planned, order or History.of(path).order
        first = campaign_for(design, earlier, asked.recipe, asked.seed, asked.masks)
        order, traces = order_to_test(design, order), traces or TTEST_TRACES
        options: dict[str, object] = {"--bench": asked.bench, "--bitstream": asked.bitstream}
        options |= _options(first, asked.recipe, traces, order)
        command = _command(asked.core, options, asked.keep_going)
        plan = plan_sets(first, lab.dut, order, traces)
        bitstream = None if asked.bitstream is None else Path(asked.bitstream)
        runs = LabFolder(path, lab, bitstream, asked.resume)
        return runs.assess(plan, order, asked.keep_going, command)


_Converter = Callable[[CoreAssessment], bytes]


def _exports(names: Mapping[_Converter, str | Path | None], force: bool) -> dict[Path, _Converter]:
    files = [(Path(name), convert) for convert, name in names.items() if name]
    if len({file.resolve() for file, _ in files}) < len(files):
        raise InputError(f"--junit and --sarif cannot both be {files[0][0]}")
    for file, _ in files:
        refuse_existing(file, force or is_export(file))
    return dict(files)


def _job(
    campaign: Campaign,
    bench: BenchSettings,
    order: int,
    traces: int | None,
    keep_going: bool,
    folder: Path,
) -> Job:
    most = traces or TTEST_TRACES
    # With added noise, a control may need as many traces as the test that it vouches for.
    controls = [min(_CONTROL_TRACES, most)]
    while controls[-1] < most:
        controls.append(min(controls[-1] * _CONTROL_GROWTH, most))
    return Job(
        name=campaign.core.name,
        core=campaign.core,
        recipe=campaign.recipe,
        bench=bench,
        masks=campaign.masks,
        order=order,
        traces=traces or _FIRST_TRACES,
        more_traces=0 if traces else TTEST_TRACES,
        net_traces=min(most, NET_TRACES),
        always_nets=True,
        stop_early=not keep_going,
        control_traces=tuple(controls) if campaign.core.is_masked and campaign.masks else (),
        sums=folder,
    )


def _options(
    campaign: Campaign, recipe: str | Path | None, traces: int | None, order: int
) -> dict[str, object]:
    """All that differs from the defaults, so that the command needs no folder."""
    name = campaign.recipe.name
    return {
        "-n": traces,
        "--order": order if order != campaign.core.security_order else None,
        "--recipe": recipe or (name if name != "default" else None),
        "--seed": campaign.seed,
        "--masks": None if campaign.masks else "off",
    }


def _unusual(simulation: VirtualSettings) -> dict[str, object]:
    """As options, so that the command needs no bench file."""
    usual = load_bench("virtual").simulation
    return {
        f"--{name.replace('_', '-')}": value
        for name in ("model", "noise", "delay_seed")
        if (value := getattr(simulation, name)) != getattr(usual, name)
    }


def _command(core: str | Path, options: Mapping[str, object], keep_going: bool) -> str:
    words = [str(word) for pair in options.items() if pair[1] is not None for word in pair]
    name = f"./{core}" if str(core).startswith("-") else str(core)
    return shlex.join(["fobos", "assess", name, *words, *["--keep-going"] * keep_going])
