"""What a simulated run of a masked core stores against a false pass: its control and net test."""

import numpy as np

from fobos.analysis.verdict import MIN_TRACES, judge_control
from fobos.capture.bench import Bench, joined
from fobos.capture.virtual import VirtualBench
from fobos.dut.campaign import Campaign
from fobos.sim.lanes import LANES
from fobos.store.columns import Columns
from fobos.store.info import LeakingNet, RunInfo, StoredNetTest, VirtualSettings
from fobos.util.parallel import in_batches, map_on_threads
from fobos.util.progress import progress

_CONTROL_VALUES = 1 << 24  # the most samples of a control that grows
_ASSIGNMENT_TRACES = 3072  # enough for a register that is missing from each AND of Ascon
_MOST_ASSIGNMENTS = 16  # a lone gadget's glitch may show under only one in four
_CHEAP_WORK = 5 * 10**10  # nets x cycles x traces: about two seconds
_RUN_SHARE = 32  # a trace takes twice as long in the per-net test as in the capture
_MOST_TRACES = 100_000
_RETEST_FACTOR = 4  # doubles the score of a real leak, and halves that of a chance peak
_STORED_LEAKS = 5


def safeguarded(
    campaign: Campaign, bench: Bench, traces: int, earlier: RunInfo | None = None
) -> tuple[RunInfo, Columns]:
    """The info and the control of a run of so many traces. `earlier` is that of the run to extend.

    A lab's bench brings its own control. Raises CoreError if the core gives a wrong output.
    """
    info = earlier or bench.info
    can_leak = campaign.core.is_masked and campaign.masks and campaign.differing_fields
    if not (isinstance(bench, VirtualBench) and info.simulation and can_leak):
        return info, {} if earlier else bench.control
    test, control = info.simulation.net_test, {}
    if traces < 2 * MIN_TRACES:
        test = StoredNetTest(traces=0, delay_seeds=[], verdict="inconclusive", leaks=[])
    else:
        control = _control(campaign, bench, traces)
        if not (test and test.verdict == "leakage"):  # extending a run must not lose a leak
            test = _net_test(campaign, info.simulation.settings, traces)
    simulation = info.simulation.model_copy(update={"net_test": test})
    return info.model_copy(update={"simulation": simulation}), control


def _control(campaign: Campaign, bench: VirtualBench, traces: int) -> Columns:
    """The run's first traces with the masks off, doubled until they leak."""
    unmasked = campaign.with_masks(False)
    most = min(traces, max(_CONTROL_VALUES // campaign.trial.cycles, 2 * MIN_TRACES))
    parts: list[Columns] = []
    with progress("Control", most) as reached:
        count = 0
        while count < most:
            more = range(count, min(max(2 * count, LANES), most))
            parts += map_on_threads(
                lambda block: bench.unchecked(unmasked, block), in_batches(more, LANES)
            )
            reached(count := more.stop)
            if judge_control(**(control := joined(parts))).verdict == "leakage":
                break
    return control


def _net_test(campaign: Campaign, settings: VirtualSettings, run_traces: int) -> StoredNetTest:
    """Under the run's own gate delays and, as far as that is cheap, those of the next seeds."""
    from fobos.nettest.locate import find_leaks, net_verdict  # which most captures need not load
    from fobos.nettest.scan import Delays

    size = campaign.netlist.net_count * campaign.trial.cycles
    share = min(run_traces // _RUN_SHARE, _MOST_TRACES)
    affordable = max(share, min(2 * run_traces, _CHEAP_WORK // size))
    most = _MOST_ASSIGNMENTS if settings.model == "glitch" else 1
    assignments = int(np.clip(affordable // _ASSIGNMENT_TRACES, 1, most))
    traces = max(share, assignments * min(run_traces, _ASSIGNMENT_TRACES))
    delays = Delays(settings.model, range(settings.delay_seed, settings.delay_seed + assignments))

    verdict = net_verdict(campaign, traces, delays)
    if verdict == "inconclusive":
        verdict = net_verdict(campaign, traces := _RETEST_FACTOR * traces, delays)
    leaks = find_leaks(campaign, traces, delays=delays).leaks if verdict == "leakage" else []
    return StoredNetTest(
        traces=traces,
        delay_seeds=list(delays.seeds),
        verdict=verdict,
        leaks=[
            LeakingNet(**{key: getattr(leak, key) for key in LeakingNet.model_fields})
            for leak in leaks[:_STORED_LEAKS]
        ],
    )
