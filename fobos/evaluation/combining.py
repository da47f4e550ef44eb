"""The tests of one core, their order, and the verdict that they give together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fobos.analysis.runs.ttest import Assessment
from fobos.analysis.verdict import Verdict, decide, peak_of, without_pass, worst
from fobos.dut.waivers import waiver_for
from fobos.evaluation.job import Job
from fobos.evaluation.nets import NetTests
from fobos.evaluation.store import ResultStore
from fobos.nettest.coverage import Coverage, Gap
from fobos.nettest.leaks import Leak

Attempt = Callable[[Callable[[], Any]], Any]
"""Makes a measurement. It may give None for one that fails, so that the others go on."""


@dataclass(frozen=True, repr=False)
class Evaluation:
    """The results of a job. One is None if it was not asked for, was not needed, or failed."""

    job: Job
    ttest: Assessment | None = None
    """The t-test of the core's power."""
    nets: NetTests | None = None
    """The per-net test and the probing test."""
    control: Assessment | None = None
    """The t-test with the masks off."""
    order_control: Assessment | None = None
    """Above order 1, the t-test with only as many live shares as the order."""
    coverage: Coverage | None = None

    @property
    def verdict(self) -> Verdict:
        """The worst of the tests' verdicts. A pass needs every test of the job, and no blocker."""
        return without_pass(self._of_tests) if self.blockers else self._of_tests

    @property
    def _of_tests(self) -> Verdict:
        return worst([self.ttest_verdict, *([self.nets.verdict] if self.nets else [])])

    @property
    def leaks(self) -> list[Leak]:
        """The statements that leak and are not waived, the likeliest cause first."""
        return self.nets.leaks if self.nets else []

    @property
    def waived_from(self) -> int | None:
        """The first cycle of the t-test that a waived leak may show in."""
        return min((leak.cycle for leak in self._waived_in_ttest), default=None)

    @property
    def ttest_verdict(self) -> Verdict:
        """A sum over all nets cannot tell a waived leak from another, so it counts only before."""
        test, first = self.ttest, self.waived_from
        if test is None:
            return "inconclusive"
        if first is None or test.result is None:
            return test.verdict
        before = np.arange(test.result.t.shape[1]) < first
        peaks = [peak_of(test.result, one.order, among=before) for one in test.orders]
        verdicts = [decide(peak, blockers=test.blockers) for peak in peaks]
        is_timing_waived = any(leak.carrier == "timing" for leak in self._waived_in_ttest)
        return worst(verdicts if is_timing_waived else [*verdicts, test.timing.verdict])

    @property
    def gaps(self) -> list[Gap]:
        """The logic that no scenario used, without what is waived."""
        gaps = self.coverage.uncovered if self.coverage else ()
        return [gap for gap in gaps if not waiver_for(self.job.core.waivers, gap)]

    @property
    def has_order_control(self) -> bool:
        """Whether the t-test is known to see a leak of its highest order."""
        control = self.control if self.job.order == 1 else self.order_control
        return control is not None and control.orders[-1].verdict == "leakage"

    @property
    def blockers(self) -> list[str]:
        """What a pass lacks, besides what the t-test and the tests of the nets say themselves."""
        job, lines = self.job, []
        if self._of_tests == "leakage":  # the other tests were left out for that
            return []
        if self.ttest is None:
            lines.append("There is no t-test.")
        if job.net_traces and self.nets is None:
            lines.append("There is no test of the nets.")
        if job.control_traces and (self.control is None or self.control.verdict != "leakage"):
            lines.append("The control with the masks off shows no leak, so the test may be blind.")
        # The probing test has a control of its own order, and so can carry that claim alone.
        elif job.control_traces and job.order > 1 and not (self.has_order_control or self.nets):
            lines.append(
                f"The control with {job.order} live shares shows no leak at order {job.order}, "
                "so the test may be blind at that order."
            )
        if self.coverage:
            lines += replace(self.coverage, uncovered=tuple(self.gaps)).blockers
        elif job.scenarios and self.nets and self.nets.verdict == "no-leakage":
            lines.append("The coverage was not measured.")
        return lines

    @property
    def _waived_in_ttest(self) -> list[Leak]:
        waived = self.nets.waived if self.nets else []
        return [leak for leak in waived if self.job.recipe.name in leak.scenarios]


def evaluate(job: Job, store: ResultStore, attempt: Attempt = lambda run: run()) -> Evaluation:
    """Makes the tests that the store lacks, and leaves out those that a leak makes needless."""
    found = Evaluation(job, ttest=attempt(partial(store.ttest, job, job.traces)))
    if found.ttest is None:
        return found
    if job.net_traces and (job.always_nets or job.core.waivers or found.verdict != "leakage"):
        found = replace(found, nets=attempt(partial(store.nets, job)))
    if job.more_traces and found.verdict != "leakage":
        found = replace(found, ttest=attempt(partial(store.ttest, job, job.more_traces)))
    if found.verdict == "leakage":
        return found
    if job.control_traces:
        found = replace(found, control=attempt(partial(store.control, job, 1)))
    if job.control_traces and job.order > 1:
        found = replace(found, order_control=attempt(partial(store.control, job, job.order)))
    if job.scenarios and found.nets and found.nets.verdict == "no-leakage":
        found = replace(found, coverage=attempt(partial(store.coverage, job)))
    return found
