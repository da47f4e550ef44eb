"""Short captures that must leak, which prove that a lab can see."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from fobos.analysis.control import judge_control
from fobos.capture.bench import Columns, joined
from fobos.capture.dut import Dut, check_answers
from fobos.capture.rig import Rig
from fobos.capture.watch import Watch
from fobos.errors import LabError
from fobos.progress import progress
from fobos.vectors.source import VectorSource
from fobos.workers import in_batches

_FIRST_TRACES = 40


class Controls:
    """The last one taken is stored with the run."""

    columns: Columns
    kind: Literal["masks-off", "idle"]
    watch: Watch

    def __init__(self, rig: Rig, dut: Dut) -> None:
        self._rig, self._dut = rig, dut

    def against_idle(self, source: VectorSource) -> str:
        def tells_single_traces() -> bool:
            traces, working = self.columns["traces"], self.columns["labels"] == 1
            self.watch = Watch(traces[working], traces[~working])
            return self.watch.is_sure

        self.kind = "idle"
        found = self._until_it_leaks(
            partial(self._half_idle, source),
            "a trace of a working DUT cannot be told from one of an idle DUT",
            "check the probe, its channel, and that it is on the core's supply",
            tells_single_traces,
        )
        return f"a working DUT differs from an idle one: {found}"

    def without_masks(self, unmasked: VectorSource) -> str:
        self.kind = "masks-off"
        found = self._until_it_leaks(
            partial(self.record, unmasked),
            "the core does not leak even with its masks off",
            "so no pass would count; improve the probe or the range, or raise control_traces",
        )
        return f"it leaks, as it must: {found}"

    def record(self, source: VectorSource, traces: range) -> Columns:
        parts, rig = [], self._rig
        for rows in in_batches(traces, rig.batch_size):
            vectors = source.batch(rows)
            taken = rig.persist(partial(rig.record, self._dut.encode(source, vectors)))
            check_answers(
                taken["outputs/do"], vectors.streams["do"], source.core.shares, "the recipe"
            )
            parts.append({"traces": taken["traces"], "labels": vectors.labels})
        return joined(parts)

    def _half_idle(self, source: VectorSource, traces: range) -> Columns:
        working = np.random.default_rng(traces.start).permutation(len(traces)) % 2 == 1
        parts, rig = [], self._rig
        for rows in in_batches(traces, rig.batch_size):
            vectors = self._dut.encode(source, source.batch(rows))
            idle = ~working[rows.start - traces.start : rows.stop - traces.start]
            parts.append(rig.persist(partial(rig.record_with_idle, vectors, [*idle])))
        return {"traces": np.concatenate(parts), "labels": working.astype(np.uint8)}

    def _until_it_leaks(
        self,
        take: Callable[[range], Columns],
        failure: str,
        remedy: str,
        and_also: Callable[[], bool] = lambda: True,
    ) -> str:
        most, parts, count = self._rig.settings.control_traces, [], 0
        with progress("Control", most) as reached:
            while count < most:
                stop = min(max(2 * count, _FIRST_TRACES), most)
                parts.append(take(range(count, stop)))
                reached(count := stop)
                self.columns = joined(parts)
                result = judge_control(**self.columns)
                found = f"|t| = {abs(result.max_t or 0):.1f} in {count:,} traces"
                if result.verdict == "leakage" and and_also():
                    return found
        raise LabError(f"{failure} ({found}); {remedy}")
