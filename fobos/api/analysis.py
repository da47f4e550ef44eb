"""Verdicts and power from stored runs."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from fobos.analysis.runs.power import Conversion, Power, measure_power
from fobos.analysis.runs.ttest import Assessment, assess
from fobos.analysis.ttest import TTest
from fobos.api.arguments import checked
from fobos.api.opening import RunLike, opened, runs_of
from fobos.errors import InputError
from fobos.store.run import Run
from fobos.util.parallel import on_cluster
from fobos.util.units import Gain, Megabits, Picojoules, Shunt, Volts


@checked
def ttest(
    *runs: RunLike, order: int = 1, threshold: float | None = None, scheduler: str | None = None
) -> Assessment:
    """Tests runs for leakage with the fixed-versus-random t-test of TVLA.

    At each sample, Welch's t-test compares the n0 traces of the fixed class with the n1 traces of
    the random class:

        t = (mean0 - mean1) / sqrt(variance0 / n0 + variance1 / n1)

    Order 1 tests the samples x themselves. Order 2 tests (x - mean)^2 and order 3 tests ((x - mean)
    / deviation)^3, each with the mean and the standard deviation of the trace's own class. The
    function also tests whether the duration of a trace depends on its class. A pass needs 100
    traces in each class, a sound signal and, if the run has a control, a leak in that control.

    Args:
        *runs: One or more runs with labels, which are tested as one and must have the same
            settings. Each is a path, an open run or a view of one, or a result that has runs. You
            can instead give the folder of `fobos.assess`. That returns its t-test again, at all the
            orders that it holds, and the verdict is leakage if the assessment found a net that
            leaks.
        order: The highest order to test, from 1 to 3. All lower orders are tested too.
        threshold: Report leakage if any |t| exceeds this number, such as 4.5. By default, the
            verdict follows from p-values that are corrected for the number of tests.
        scheduler: The address of a Dask cluster to work on, such as `"tcp://HOST:8786"`. By
            default, this computer does the work.

    Returns:
        The `verdict` and its `reasons`, with the peak of each order in `orders`. `result.t` holds t
        as an array of orders x samples.

    Raises:
        InputError: A run cannot be read or has no labels, or the runs do not belong together.

    Examples:
        >>> import fobos
        >>> run = fobos.acquire("ascon-128", 500, "run.h5", seed=1)  # an unprotected core
        >>> test = fobos.ttest("run.h5", order=2)
        >>> test.verdict, abs(test.orders[0].max_t) > 4.5
        ('leakage', True)
        >>> test.result.t.shape == (2, run.samples)
        True
    """
    if not runs:
        raise InputError("there is no run to test")
    given = [one for run in runs for one in runs_of(run)]
    if len(given) == 1 and not isinstance(given[0], Run) and Path(given[0]).is_dir():
        return _stored(Path(given[0]), order, threshold)
    with ExitStack() as stack:
        sources = [stack.enter_context(opened(run)) for run in given]
        with on_cluster(scheduler):
            return assess(sources, order, threshold)


def _stored(folder: Path, order: int, threshold: float | None) -> Assessment:
    from fobos.capture.checkpoints import stored_assessment  # the simulator is slow to load
    from fobos.evaluation.baseline import RECORD, read_baseline
    from fobos.evaluation.lab.plan import FIRST_RUN

    if (folder / FIRST_RUN).exists():
        raise InputError(f"{folder} holds a lab's runs; give one, such as {folder / FIRST_RUN}")
    stored = stored_assessment(folder, threshold)
    if TTest(order).order > len(stored.orders):
        raise InputError(
            f"{folder} holds no order above {len(stored.orders)}; assess again with --order {order}"
        )
    leaks = read_baseline(folder).leaks if (folder / RECORD).is_file() else []
    remarks = [f"The tests of the nets found a leak at {leak.place}." for leak in leaks[:1]]
    return replace(stored, verdict="leakage", remarks=remarks) if leaks else stored


@checked
def power(
    run: RunLike,
    *,
    shunt: Shunt | None = None,
    gain: Gain | None = None,
    supply: Volts | None = None,
    throughput: Megabits | None = None,
    toggle_energy: Picojoules | None = None,
    flip_flop_energy: Picojoules | None = None,
) -> Power:
    """Computes a core's mean power, peak power and energy per bit from a run.

    The power at a sample depends on the kind of run:

        measured:   power = supply * volts / (gain * shunt)
        simulated:  power = clock * (toggles * toggle_energy + flip_flops * flip_flop_energy)
        both:       energy per bit = mean power / throughput

    The mean and the peak are taken over the cycles in which the core is busy, or over whole traces
    if the run does not record those cycles. If the run has labels, only its random class counts.
    For figures to quote, capture with `recipe="power"`. A simulated figure is an uncalibrated
    estimate, which is good only for comparing cores.

    Each setting that is left at None comes from the run.

    Args:
        run: The path of a run file, an open run or a view of one, or a result that has a run.
        shunt: For a measured run, the resistance of the shunt, in ohms.
        gain: For a measured run, the voltage gain between the shunt and the scope.
        supply: For a measured run, the core's supply voltage, in volts.
        throughput: The core's throughput on a long message, in Mbit/s.
        toggle_energy: For a simulated run, the energy of one toggle, in picojoules.
        flip_flop_energy: For a simulated run, the energy of clocking one flip-flop once, in
            picojoules.

    Returns:
        The power in milliwatts, and the energy per bit in nanojoules.

    Raises:
        InputError: A setting is missing or does not apply to the run, or the run is clipped,
            AC-coupled, or preprocessed in a way that changes its mean or peak.

    Examples:
        >>> import fobos
        >>> import numpy as np
        >>> np.save("volts.npy", np.random.default_rng(1).normal(0.25, 0.001, (100, 50)))
        >>> run = fobos.import_traces("volts.npy", output="run.h5")
        >>> found = fobos.power(run, shunt=1, gain=25, supply=1.2, throughput="6 Mbps")
        >>> round(found.mean_mw, 1), round(found.energy_per_bit_nj, 1)
        (12.0, 2.0)
    """
    given = Conversion(shunt, gain, supply, throughput, toggle_energy, flip_flop_energy)
    with opened(run) as source:
        _refuse_distorted(source)
        result = measure_power(source, given)
        steps = [step.text for step in source.info.steps]
    return replace(result, notes=result.notes + steps)


def _refuse_distorted(run: Run) -> None:
    """A window of samples is right only where it is the one way to say when the core is busy."""
    harmless = {"traces"} if "busy_cycles" in run.columns else {"traces", "samples"}
    for step in run.unchecked_info.steps:
        if step.name not in harmless:
            raise InputError(
                f"{run.path}: the {step.name} step changes the mean or the peak; "
                "take power from the run as it was recorded"
            )
