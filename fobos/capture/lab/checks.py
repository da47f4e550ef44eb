"""The checks of a lab, in order. `fobos doctor` shows them, and every capture passes them first."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from fobos.analysis.runs.quality import Health
from fobos.analysis.verdict import judge_control
from fobos.capture.bench import joined
from fobos.capture.lab.dut import BoardCore
from fobos.capture.lab.rig import Rig
from fobos.capture.lab.segments import ActivityDetector
from fobos.dut.campaign import Campaign
from fobos.errors import LabError, TransientError
from fobos.lab.target import TargetBatch, TooLongError
from fobos.lab.template import DIGEST
from fobos.store.columns import Columns
from fobos.util.parallel import in_batches
from fobos.util.progress import progress

_FIRST_TRACES = 40
_TRIAL_SEED_OFFSET = 2**60  # keeps the trial vectors apart from the campaign's
_TRIAL_TRACES = 8
_WRAPPER_CYCLES = 8  # that another wrapper may add to a core's time
_CYCLES_WITHOUT_CORE = 1000
_HEADROOM = 1.5
_FEWEST_LEVELS = 16  # with fewer, rounding may hide a leak
_CHECK_THE_PROBE = "check the probe, its channel, and that it is on the core's supply"


class BlindControlError(LabError):
    """The bench sees the DUT work, but this recipe's classes do not differ with the masks off."""


def _trial(campaign: Campaign, masks: bool = True) -> Campaign:
    seed = campaign.seed + _TRIAL_SEED_OFFSET
    masks = masks and campaign.masks
    return Campaign(campaign.core, campaign.recipe, seed, masks, campaign.generator)


class Controls:
    """The proofs that the bench can see. The last one taken is stored with the run."""

    detector: ActivityDetector

    def __init__(self, rig: Rig, dut: BoardCore) -> None:
        self.kind: Literal["masks-off", "idle", "none"] = "none"
        self.columns: Columns = {}
        self._rig, self._dut = rig, dut
        self._trial, self._unmasked = _trial(dut.campaign), _trial(dut.campaign, masks=False)
        self._unmasked_traces = 0

    def against_idle(self) -> str:
        """Shows that single traces of a working DUT differ from those of an idle one."""

        def tells_single_traces(columns: Columns) -> tuple[bool, str]:
            leaks, found = _leaks(columns)
            if leaks:
                traces, working = columns["traces"], columns["labels"] == 1
                self.detector = ActivityDetector(traces[working], traces[~working])
            return leaks and self.detector.is_sure, found

        self.kind = "idle"
        self.columns, found = self._until_it_holds(
            self._half_idle,
            tells_single_traces,
            "a trace of a working DUT cannot be told from one of an idle DUT",
            _CHECK_THE_PROBE,
        )
        return f"a working DUT differs from an idle one: {found}"

    def against_noise(self) -> str:
        """Shows that single traces differ from noise, so that a probe that falls off is noticed.

        That is no control, since a probe that picks up only the clock passes it too.
        """

        def tells_single_traces(columns: Columns) -> tuple[bool, str]:
            self.detector = ActivityDetector.against_noise(columns["traces"])
            return self.detector.is_sure, f"in {len(columns['traces']):,} traces"

        self._until_it_holds(
            partial(self.record, self._trial),
            tells_single_traces,
            "a trace of a working DUT cannot be told from noise",
            _CHECK_THE_PROBE,
        )
        found = "each trace differs from noise, but the target cannot trigger while idle"
        if self._dut.has_masks_off_control:
            return found
        return f"{found}; with no masks-off control either, this run cannot pass"

    def without_masks(self) -> str:
        """Shows that the core leaks with its masks off."""
        self.kind = "masks-off"
        self.columns, found = self._unmasked_leak(
            "the core does not leak even with its masks off",
            "so no pass would count; improve the probe or the range, or raise control_traces",
            BlindControlError,
        )
        return f"it leaks, as it must: {found}"

    def check_after_fault(self) -> None:
        """After a fault, raises unless the scope's traces are still those of the latest batch.

        A scope that has fallen a capture behind gives traces that are new, but not ours. They
        would hide any leak. A run that has no control cannot pass, and needs no such proof.
        """
        rig = self._rig
        if not rig.had_fault:
            return
        rig.had_fault = False
        if rig.board.triggers_while_idle:
            if self.detector.sees_work(rig.record_with_idle([None])).any():
                raise TransientError("the scope gave an old trace in place of an idle one")
        elif self.kind == "masks-off":
            self._unmasked_leak(
                "after a fault, the core no longer leaks with its masks off",
                "check the probe, and restart the scope, which may be giving old traces",
            )
            if rig.had_fault:
                raise TransientError("faults keep interrupting the masks-off control")

    def record(self, campaign: Campaign, traces: range) -> Columns:
        """Returns those traces and their labels, and checks their outputs."""
        parts, rig = [], self._rig
        for rows in in_batches(traces, rig.batch_size):
            vectors = campaign.batch(rows)
            batch = self._dut.batch(campaign, vectors)
            taken = rig.with_retries(partial(rig.record, batch))
            self._dut.check(vectors, self._dut.outputs(vectors, batch, taken.outputs, rig.operate))
            parts.append({"traces": taken.columns["traces"], "labels": vectors.labels})
        return joined(parts)

    def _unmasked_leak(
        self, failure: str, remedy: str, kind: type[LabError] = LabError
    ) -> tuple[Columns, str]:
        def fresh(traces: range) -> Columns:
            """No vector is used twice, or an old capture might have the right labels."""
            first = self._unmasked_traces
            self._unmasked_traces += len(traces)
            return self.record(self._unmasked, range(first, self._unmasked_traces))

        return self._until_it_holds(fresh, _leaks, failure, remedy, kind)

    def _half_idle(self, traces: range) -> Columns:
        working = np.random.default_rng(traces.start).permutation(len(traces)) % 2 == 1
        parts, rig = [], self._rig
        for rows in in_batches(traces, rig.batch_size):
            batch = self._dut.batch(self._trial, self._trial.batch(rows))
            works = working[rows.start - traces.start : rows.stop - traces.start]
            plan = [batch[row : row + 1] if works[row] else None for row in range(len(rows))]
            parts.append(rig.with_retries(partial(rig.record_with_idle, plan)))
        return {"traces": np.concatenate(parts), "labels": working.astype(np.uint8)}

    def _until_it_holds(
        self,
        take: Callable[[range], Columns],
        judge: Callable[[Columns], tuple[bool, str]],
        failure: str,
        remedy: str,
        kind: type[LabError] = LabError,
    ) -> tuple[Columns, str]:
        """Doubles the traces until `judge` is content, and returns them with what it found."""
        most, parts, count = self._rig.settings.control_traces, [], 0
        with progress("Control", most) as reached:
            while count < most:
                stop = min(max(2 * count, _FIRST_TRACES), most)
                parts.append(take(range(count, stop)))
                reached(count := stop)
                holds, found = judge(columns := joined(parts))
                if holds:
                    return columns, found
        raise kind(f"{failure} ({found}); {remedy}")


def _leaks(columns: Columns) -> tuple[bool, str]:
    result = judge_control(**columns)
    found = f"|t| = {abs(result.max_t or 0):.1f} in {len(columns['traces']):,} traces"
    return result.verdict == "leakage", found


class Checks:
    """The checks that a lab's target and scope can serve, for one campaign or for none.

    Iterating gives each one's name, and a function that returns what it found or raises what to
    fix. Call each before taking the next: what it learns stays here for them, and for the capture.
    """

    dut: BoardCore
    controls: Controls

    def __init__(self, rig: Rig, campaign: Campaign | None) -> None:
        self._rig, self._has_core = rig, campaign is not None
        self._cycles = _CYCLES_WITHOUT_CORE
        self._filler: TargetBatch | None = None
        if campaign:
            self.dut = BoardCore(rig.settings.dut, campaign)
            self.controls = Controls(rig, self.dut)
        self.notes: list[str] = []
        self.proposal: dict[str, float] = {}

    def __iter__(self) -> Iterator[tuple[str, Callable[[], str]]]:
        yield "link", self._link
        can_idle = self._rig.board.triggers_while_idle
        if self._has_core:
            yield "DUT", self._answers
            yield "known answers", self._known_answers
        yield "scope", self._scope
        yield "no self-trigger", self._quiet
        if self._has_core or can_idle:
            yield "trigger", self._trigger
        if self._has_core:
            yield "window", self._window
            yield "clipping", self._clipping
            if can_idle:
                yield "signal", self.controls.against_idle
            else:
                yield "activity", self.controls.against_noise
            yield "resolution", self._resolution
            if self.dut.has_masks_off_control:
                yield "masks-off control", self.controls.without_masks

    @property
    def omitted(self) -> list[str]:
        """The checks that the connected target cannot serve."""
        board = self._rig.board
        served = {"timing": board.counts_cycles, "signal against idle": board.triggers_while_idle}
        return [name for name, is_served in served.items() if not is_served]

    def _link(self) -> str:
        self._rig.connect_board()
        return f"{self._rig.board.identity}; the DUT runs at {self._rig.board.clock_hz:,.0f} Hz"

    def _answers(self) -> str:
        trial, rig = _trial(self.dut.campaign), self._rig
        self._filler = self.dut.batch(trial, trial.batch(range(1)))
        vectors = trial.batch(range(min(_TRIAL_TRACES, rig.board.capacity(self._filler))))
        batch = self.dut.batch(trial, vectors)
        with self.dut.placing_hangs():
            answers = rig.operate(batch)
        self.dut.check(vectors, self.dut.outputs(vectors, batch, answers.outputs, rig.operate))

        measured, simulated = answers.busy_cycles, self.dut.simulated_cycles
        if rig.board.counts_cycles and measured is None:
            raise LabError("the target should count busy cycles, but gave none")
        if measured is not None and simulated is not None:
            low, high = simulated.min() - np.ptp(simulated), simulated.max() + np.ptp(simulated)
            if not low <= measured.mean() <= high + _WRAPPER_CYCLES:
                self.dut.forget_sources()
                simulated = None
                self.notes.append(
                    f"The DUT is busy for {measured.max():,} cycles and the core's sources for "
                    f"{high:,}, so the bitstream holds another design than they do."
                )
        self._cycles = self._window_cycles(measured, simulated)
        if measured is not None:
            known = measured if simulated is None else np.append(measured, simulated)
            # Where timing varies, later operations may be shorter than any so far.
            self.dut.least_cycles = max(int(known.min()) - int(np.ptp(known)), 0)
            self.dut.window_cycles = self._cycles
        found = "its outputs are right"
        found += ", for vectors that the controller draws" * (DIGEST in answers.outputs)
        found += f"; it is busy for {measured.max():,} cycles" if measured is not None else ""
        return " ".join([found, *self.notes])

    def _window_cycles(self, measured: NDArray[Any] | None, simulated: NDArray[Any] | None) -> int:
        """With room for timing that varies, and for the edge after the last output word."""
        given = self._rig.settings.dut.window_cycles
        known = [busy for busy in (measured, simulated) if busy is not None]
        if measured is None:
            self.notes.append("The controller counts no busy cycles, so timing was not tested.")
        if not known:
            if given is None:
                raise LabError("nothing tells how long the core works; set window_cycles in [dut]")
            return given
        busy = np.concatenate(known).astype(int)
        if given is not None and given < busy.max():
            raise TooLongError(
                f"window_cycles = {given:,} does not cover the operation's {busy.max():,}"
            )
        after = _WRAPPER_CYCLES if measured is None else max(self.dut.wrapper.tail_cycles, 1)
        return given or int(busy.max() + np.ptp(busy)) + after

    def _known_answers(self) -> str:
        count = self.dut.check_known_answers(_trial(self.dut.campaign), self._rig.operate)
        return f"{count} are right"

    def _scope(self) -> str:
        self._rig.connect_scope()
        self._rig.configure_scope(self._cycles, self._filler, segmented=False)
        return self._rig.scope.identity

    def _quiet(self) -> str:
        self._rig.with_retries(self._rig.expect_no_trigger)
        return "armed without the DUT, it stays quiet"

    def _trigger(self) -> str:
        rig = self._rig
        row = None if rig.board.triggers_while_idle else self._filler
        rig.with_retries(lambda: rig.record_with_idle([row]))
        return "the controller's trigger reaches it"

    def _window(self) -> str:
        rig, trial = self._rig, _trial(self.dut.campaign)
        rig.configure_scope(self._cycles, self._filler, segmented=True)
        traces = range(max(_TRIAL_TRACES, rig.batch_size))
        self._sample = self.controls.record(trial, traces)["traces"]
        samples = self._sample.shape[1]
        if samples < self._cycles:
            raise LabError(
                f"the scope takes only {samples:,} samples in {self._cycles:,} cycles, and would "
                "miss some; lower clock_hz or segments, or raise sample_rate_hz"
            )
        return f"{samples:,} samples cover all {self._cycles:,} cycles; {rig.batch_size} a batch"

    def _clipping(self) -> str:
        scale, readback = self._rig.latest, self._rig.readback
        health = Health(self._sample.shape[1], scale.limits)
        health.update(self._sample)
        ends = np.array([self._sample.min(), self._sample.max()])
        low, high = ends * scale.volts_per_code + scale.offset_volts
        span, centre = _HEADROOM * abs(high - low), (low + high) / 2
        if health.clipping():
            span, centre = 3 * float(readback["range_volts"]), float(readback["centre_volts"])
        scope = self._rig.settings.scope
        self.proposal = scope.keys_for(span, centre)
        if health.clipping():
            is_at_limit = all(getattr(scope, key) == one for key, one in self.proposal.items())
            remedy = "attenuate it before the scope" if is_at_limit else f"try {self._advice}"
            raise LabError(f"the signal is clipped; check the probe, or {remedy}")
        return f"none; the signal spans {low:.3g} to {high:.3g} V, so {self._advice} would fit"

    def _resolution(self) -> str:
        levels = len(np.unique(self._sample))
        if levels < _FEWEST_LEVELS:
            raise LabError(
                f"the signal takes only {levels} of the ADC's values; try {self._advice}"
            )
        return f"the signal takes {levels:,} of the ADC's values"

    @property
    def _advice(self) -> str:
        return " and ".join(f"{key} = {value:g}" for key, value in self.proposal.items())
