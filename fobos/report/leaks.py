"""Findings in words, for the terminal, a notebook and the reports."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from fobos.nettest.leaks import Leak, LeakingSignal, Witness

SHOWN = 5
"""The findings that the terminal and a notebook list, and whose cones a report draws."""
_LISTED_IN_REPORT = 50
_SHOWN_SIGNALS = 8


def as_lines(leaks: Sequence[Leak]) -> Iterator[str]:
    """Yields what the terminal says of the first findings."""
    for rank, leak in enumerate(leaks[:SHOWN], start=1):
        yield f"{rank}. {leak.file}:{leak.line} in {leak.instance}"
        yield from (f"   {line}" for line in _details(leak) if line)
    if len(leaks) > SHOWN:
        yield f"and {len(leaks) - SHOWN:,} more, in the report and the JSON"


def _details(leak: Leak) -> Iterator[str]:
    yield leak.source
    if line := leak.assembly:
        yield f"while the processor executes {line.file}:{line.line}: {line.source}"
    yield leak.net + (f" and {leak.nets - 1:,} more" if leak.nets > 1 else "")
    follows = "; may follow from an earlier leak" if leak.may_follow else ""
    first = f"cycle {leak.cycle}: {leak.phase}{follows}"
    strongest = f"cycle {leak.strongest_cycle}: {leak.strongest_phase}"
    if leak.order > 1:
        yield f"{leak.carrier}, at order {leak.order}; the earliest leaking set ends in {first}"
    elif leak.t is None and leak.strongest_cycle == leak.cycle:
        yield f"{leak.carrier}, first in {first}"
    else:
        size = "" if leak.t is None else f", t = {leak.t:.1f}, strongest"
        yield f"{leak.carrier}{size} in {strongest}"
        yield f"first leaks in {first}"
    where = f"scenario{'s' * (len(leak.scenarios) > 1)} {', '.join(leak.scenarios)}"
    facts = [where] * bool(leak.scenarios) + [f"depends on {', '.join(leak.fields)}"] * bool(
        leak.fields
    )
    yield "; ".join(facts)
    yield evidence(leak)
    if witness := leak.witness:
        yield from probes_in_words(witness)
        yield heading(witness)
        for signal in witness.signals[:_SHOWN_SIGNALS]:
            inputs = inputs_in_words(signal)
            yield f"  {signal.net} in cycle {signal.cycle}" + f": {inputs}" * bool(inputs)
        if (rest := len(witness.signals) - _SHOWN_SIGNALS) > 0:
            yield f"  and {rest} more"
        yield " ".join(conclusions(witness))
    yield leak.meaning


def evidence(leak: Leak) -> str:
    """Returns a sentence on which tests showed it."""
    if "model" not in leak.shown_by:
        return "Shown by simulation with gate delays."
    is_proved = leak.witness and leak.witness.proved
    model = "Proved in the probing model" if is_proved else "Found in the probing model"
    if "simulation" in leak.shown_by:
        return f"{model}, and also shown by simulation with gate delays."
    return f"{model} only."


def probes_in_words(witness: Witness) -> list[str]:
    """Returns a line for each probe of a leak that takes several."""
    return [
        f"Probe {number}: {probe.net} in cycle {probe.cycle}, at {probe.place} in {probe.instance}"
        for number, probe in enumerate(witness.probes, start=1)
        if len(witness.probes) > 1
    ]


def heading(witness: Witness) -> str:
    count = len(witness.signals)
    return f"These {count} signals leak together:" if count > 1 else "This signal leaks by itself:"


def inputs_in_words(signal: LeakingSignal) -> str:
    """Returns what it is computed from, or nothing if that is not known."""
    if signal.shares is None or signal.masks is None:
        return ""
    masks = f"masks {', '.join(signal.masks)}" if signal.masks else "no fresh mask"
    return "; ".join([", ".join(signal.shares), masks] if signal.shares else [masks])


def conclusions(witness: Witness) -> list[str]:
    """Returns sentences on what the signals give away."""
    several, lines = len(witness.signals) > 1, []
    if witness.unmasked:
        subject = "They depend" if several else "It depends"
        lines.append(f"{subject} on every share of {', '.join(witness.unmasked)}.")
    if witness.frequencies:
        fixed, random = (f"{100 * share:.1f} %" for share in witness.frequencies)
        lines.append(
            f"{'They read' if several else 'It reads'} {witness.pattern} in {fixed} of the fixed "
            f"class, and in {random} of the random one."
        )
    return lines


def table(leaks: Sequence[Leak]) -> list[dict[str, str]]:
    """Returns the first findings, for a notebook."""
    has_program = any(leak.assembly for leak in leaks[:SHOWN])
    return [
        {
            "Statement": leak.place,
            **(
                {"Instruction": leak.assembly.place if leak.assembly else "-"}
                if has_program
                else {}
            ),
            "Net": leak.net,
            "First cycle": str(leak.cycle),
            "Strongest cycle": f"{leak.strongest_cycle}: {leak.strongest_phase}",
            "Carried by": leak.carrier,
            "Shown by": " and ".join(leak.shown_by),
            "t": "-" if leak.t is None else f"{leak.t:.1f}",
        }
        for leak in leaks[:SHOWN]
    ]


def table_notes(leaks: Sequence[Leak]) -> list[str]:
    notes = [f"{leak.place}: {leak.meaning}" for leak in leaks[:1]]
    return notes + [f"{len(leaks) - SHOWN:,} more causes are in .leaks."] * (len(leaks) > SHOWN)


def as_values(leaks: Sequence[Leak]) -> list[dict[str, Any]]:
    """Returns them for `--json`."""
    return [asdict(leak) for leak in leaks]


def page_details(leaks: Sequence[Leak], has_masks: bool) -> dict[str, Any]:
    """Returns what causes.html takes."""
    words = evidence, probes_in_words, heading, inputs_in_words, conclusions
    unlisted = max(0, len(leaks) - _LISTED_IN_REPORT)
    listing = {"listed": leaks[:_LISTED_IN_REPORT], "unlisted": unlisted, "has_masks": has_masks}
    return listing | {function.__name__: function for function in words}
