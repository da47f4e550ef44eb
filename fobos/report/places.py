"""Where a sample lies: in the recording, which a window or a stride renumbers, and in cycles."""

from typing import Any

from fobos.analysis.runs.ttest import Assessment
from fobos.store.info import RunInfo
from fobos.util.display import pick


def is_renumbered(info: RunInfo) -> bool:
    done = info.preprocessing
    return done is not None and (done.first_sample, done.stride) != (0, 1)


def cycle(info: RunInfo, sample: int) -> int | None:
    """From the start of the recording; None unless clock and sample rate are known."""
    return info.cycle_of(sample) if info.samples_per_cycle else None


def in_words(info: RunInfo, *samples: int) -> str:
    """Sentences to append to one that names a peak's sample, or its pair of samples."""
    plural = "s" * (len(samples) > 1)
    words, subject = "", "The peak"
    if is_renumbered(info):
        recorded = " and ".join(str(info.recorded_sample(sample)) for sample in samples)
        words, subject = f" The peak is at sample{plural} {recorded} of the recording.", "It"
    if info.samples_per_cycle:
        cycles = [info.cycle_of(sample) for sample in samples]
        phases = " and ".join(dict.fromkeys(filter(None, (_phase(info, one) for one in cycles))))
        words += f" {subject} is in cycle{plural} {' and '.join(map(str, cycles))}"
        words += f": {phases}." if phases else "."
    return words


def _phase(info: RunInfo, cycle: int) -> str | None:
    execution = info.campaign and info.campaign.execution
    line = execution.line_in(cycle) if execution else None
    for phase in info.campaign.phases if info.campaign else []:
        if phase.start <= cycle < phase.stop:
            operation = f"operation {phase.operation + 1} ({phase.operation_name})"
            return f"the {phase.name} phase of {operation}" + (
                f", at {line.place} (`{line.source}`)" if line else ""
            )
    return None


def as_label(info: RunInfo, *samples: int) -> str:
    """For a figure, such as "12" or "12 (recorded 112)"."""
    label = ", ".join(map(str, samples))
    recorded = ", ".join(str(info.recorded_sample(sample)) for sample in samples)
    return f"{label} (recorded {recorded})" if is_renumbered(info) else label


def with_cycle(info: RunInfo, sample: int) -> str:
    """As `as_label`, with the clock cycle if it is known."""
    known = cycle(info, sample)
    return as_label(info, sample) + ("" if known is None else f" in cycle {known}")


def as_cells(info: RunInfo, sample: int) -> dict[str, str]:
    """For a table. All samples of one run give the same columns."""
    cells = {"Sample": str(sample)}
    if is_renumbered(info):
        cells["Recorded"] = str(info.recorded_sample(sample))
    if info.samples_per_cycle:
        cells["Cycle"] = str(info.cycle_of(sample))
    return cells


def as_values(info: RunInfo, sample: int | None) -> dict[str, int | None]:
    """For JSON, beside `sample`."""
    if sample is None:
        return {"recorded_sample": None, "cycle": None}
    return {"recorded_sample": info.recorded_sample(sample), "cycle": cycle(info, sample)}


def order_values(test: Assessment) -> list[dict[str, Any]]:
    """Returns each order's keys in `--json`."""
    names = "order max_t sample chance verdict reason"
    return [pick(one, names) | as_values(test.runs[0].info, one.sample) for one in test.orders]
