"""What a search for leaking nets gives."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.verdict import PASS_P, Peak, Result, TimingVerdict, decide
from fobos.hdl.netlist import FIRST_INPUT
from fobos.nettest import net_counts
from fobos.nettest.causes import Flags
from fobos.nettest.leaks import Leak
from fobos.nettest.net_counts import Floats
from fobos.nettest.scan import NetScan
from fobos.store.info import CampaignInfo

ONE_CLASS = "The recipe has only one class. Choose one with a fixed class."
TIMING_TESTS = 2  # the mean and the spread of the busy cycles
_MIN_TRACES = 400  # a class: with fewer, one delay assignment could miss even one unmasked bit


@dataclass(frozen=True, repr=False, kw_only=True)
class NetFindings(Result):
    """The per-net test. Its smallest effect is in standard deviations, on one net in one cycle."""

    renderer = "fobos.report.locate:describe"

    peak: Peak
    """Its `abs_t` is the highest score of any net, or of the timing."""
    smallest_effect: float
    leaks: list[Leak]
    """The likeliest cause first."""
    timing: TimingVerdict
    campaign: CampaignInfo
    tests: int
    """With those of the other tests that share its error rates."""
    threshold: float
    """The score above which a net leaks."""
    delay_seeds: list[int]
    instances: list[str]
    peaks: NDArray[np.float32]
    """Instances x cycles: the highest score of any net."""
    nets: int
    cycles: int
    is_leaking: Flags
    """For each net, whether it leaks in any cycle."""
    varies: Flags
    """For each net, whether it ever differs between traces."""
    has_two_phases: bool
    """Whether the core acts in both phases of the clock."""
    has_block_ram: bool
    was_repeated: bool = False
    """Whether a first, unclear result was replaced by one of more traces."""
    is_exhaustive: bool = True
    """It never stops early, but its retest behind a waiver may be unclear."""

    @property
    def constant_nets(self) -> int:
        """Those that do the same in all traces."""
        return int((~self.varies[FIRST_INPUT:]).sum())

    @property
    def leaking_nets(self) -> int:
        return int(self.is_leaking.sum())


@dataclass(frozen=True)
class Judge:
    """Turns a scan that has run to its end into the result of the per-net test."""

    scan: NetScan[net_counts.NetCounts]
    campaign: CampaignInfo
    tests: int
    threshold: float
    ever_leaks: Flags
    """Like `ever_varies`, for each net."""
    ever_varies: Flags

    def findings(
        self,
        leaks: list[Leak],
        instances: list[str],
        peaks: Floats,
        place: str,
        handshake_leaks: bool,
    ) -> NetFindings:
        """Judges the scan. `peaks` are instances x cycles, and the highest is at `place`."""
        netlist, (fixed, random) = self.scan.netlist, self.scan.counts
        of_nets, of_timing = float(peaks.max()), self._timing_score()
        score = max(of_nets, of_timing)
        p_value = net_counts.p_value(score, self.tests)
        peak = Peak(
            p_value, p_value, score, True, place if of_nets > of_timing else "in the timing"
        )
        blockers, timing = self._blockers(), TimingVerdict()
        if handshake_leaks or of_timing > self.threshold:
            busy, is_fixed = self._busy_cycles(), self.scan.is_fixed
            means = float(busy[is_fixed].mean()), float(busy[~is_fixed].mean())
            timing = TimingVerdict("leakage", means)
        limit = net_counts.threshold(PASS_P, self.tests)
        return NetFindings(
            verdict=decide(peak, blockers=blockers),
            peak=peak,
            fixed=fixed,
            random=random,
            smallest_effect=net_counts.smallest_effect(limit, fixed + random),
            blockers=blockers,
            leaks=leaks,
            timing=timing,
            campaign=self.campaign,
            tests=self.tests,
            threshold=self.threshold,
            delay_seeds=self.scan.delay_seeds,
            instances=instances,
            peaks=peaks.astype(np.float32),
            nets=netlist.net_count - len(netlist.inner_nets),
            cycles=self.scan.cycles,
            is_leaking=self.ever_leaks,
            varies=self.ever_varies,
            has_two_phases=netlist.storage.clock >= 0,
            has_block_ram=bool(len(netlist.storage.memories)),
        )

    def _busy_cycles(self) -> Floats:
        busy = self.scan.busy_cycles
        return np.where(busy > 0, busy, self.scan.cycles + 1).astype(np.float64)

    def _timing_score(self) -> float:
        busy = self._busy_cycles()
        spread = np.round(np.abs(busy - busy.mean()), 6)
        return max(abs(net_counts.score(one, self.scan.is_fixed)) for one in (busy, spread))

    def _blockers(self) -> list[str]:
        blockers = []
        if not self.campaign.differing_fields:
            blockers.append(ONE_CLASS)
        elif min(self.scan.counts) < _MIN_TRACES:
            blockers.append(f"A pass needs {_MIN_TRACES} traces in each class. Test more traces.")
        elif not self.ever_varies.any():
            blockers.append("Every net is the same in all traces, which is no evidence.")
        if unfinished := int((self.scan.busy_cycles == 0).sum()):
            blockers.append(
                f"{unfinished:,} traces hang or run longer than the {self.scan.cycles:,} cycles "
                f"that were tested, the first in {self.scan.stopped_in}. "
                "Find out why the core's timing varies so much."
            )
        return blockers
