"""The renderers of the statistics beside the t-test."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fobos.analysis.chi_squared import BINS, MIN_EXPECTED
from fobos.analysis.runs.bivariate import BivariateJudgement
from fobos.analysis.runs.chi_squared import ChiSquaredJudgement, table_blockers
from fobos.analysis.runs.cpa import ByteGuess, KeyRecovery
from fobos.analysis.runs.snr import Signal, SignalPeak
from fobos.analysis.runs.specific import SpecificAssessment
from fobos.analysis.runs.ttest import Judgement
from fobos.analysis.targets import name_of
from fobos.analysis.verdict import (
    LEAK_P,
    MIN_TRACES,
    P_LIMIT,
    PASS_P,
    THRESHOLD,
    decide,
    p_in_words,
)
from fobos.report import places, stretches, wording
from fobos.report.provenance import provenance
from fobos.report.text import one_line
from fobos.store.info import RunInfo
from fobos.store.run import Summary
from fobos.util.display import Description, drawn_by, pick

_FIGURES = "fobos.report.statistic_figures"
_HEADLINES = {
    "confirmed": "key recovered",
    "unconfirmed": "key candidate",
    "wrong": "no key found",
    "not-significant": "no key found",
}
_CAPTIONS = {
    "correlation": "For each byte, r of the best guess, over the highest |r| of all the others.",
    "ranks": "The rank of each byte's right guess against the number of traces. 1 is the best.",
}
_CPA_METHOD = (
    "For every guess of a key byte, the modelled leakage of the target is correlated with every "
    "sample. The guess with the highest |r| wins. P is the chance that noise gives so high a peak "
    "among all bytes, guesses and samples. A byte is significant if P is below "
    f"{PASS_P} and the runner-up is at least one standard error behind. Another leak can "
    "make a wrong guess significant; only a known key or a plaintext and its ciphertext confirm it."
)

_SNR_METHOD = (
    "At each sample, the SNR is the variance of the class means over the mean variance within a "
    "class, with classes weighed by their size. The means are estimates, so k classes and n traces "
    "of noise alone give about (k - 1) / (n - k), the floor. P is the chance that Gaussian noise "
    "gives so high a peak among all bytes and samples."
)

_CONDITIONS = (
    f"A pass also needs {MIN_TRACES} traces in each class, a signal that is neither dead nor "
    "clipped, timing that does not depend on the class and a control that leaks, if it has one."
)
_BESIDE = "The first-order t-test runs beside it, and the worse of the two verdicts counts."


def describe_statistic(
    name: str,
    run: Summary,
    *,
    values: Mapping[str, Any],
    captions: Mapping[str, str],
    method: str,
    find_stretches: Callable[[], list[stretches.Table]] = list,
    **parts: Any,
) -> Description:
    """Returns the description of a statistic of one run, with the usual page.

    `captions` are by the name of the figure, and `method` is the page's last paragraph.
    `find_stretches` gives the tables of where a test leaks. `parts` are further fields of the
    `Description`.
    """
    done = run.info.preprocessing
    return Description(
        f"{name} of {wording.subject(run)}",
        values={**values, "preprocessing": done and done.model_dump()},
        files=[run.path],
        template="statistic.html",
        details=lambda: {
            "captions": captions,
            "method": method,
            "stretches": find_stretches(),
            "provenance": provenance(run),
        },
        **parts,
    )


def origin(run: Summary, left_out: int) -> list[str]:
    """For a result without a verdict: which traces it rests on."""
    lines = [f"From {run.traces - left_out:,} traces of {run.samples:,} samples."]
    lines += without_fixed_class(left_out)
    if run.info.simulation:
        lines.append("The traces are simulated. Figures for a chip will differ.")
    if run.info.campaign and not run.info.campaign.masks:
        lines.append("Masks were off: this is a control, and says nothing about the masked core.")
    if run.info.is_emulated:
        lines.append(wording.EMULATED)
    lines += wording.unfinished(run)
    lines += [step.text for step in run.info.steps] + run.info.notes + run.info.doubts
    return list(map(one_line, lines))


def without_fixed_class(left_out: int) -> list[str]:
    line = f"The {left_out:,} traces of the fixed class repeat one input, and are left out."
    return [line] if left_out else []


def listed(words: Sequence[int]) -> str:
    """Such as "byte 3" or "bytes 0 to 15"."""
    if len(words) > 2 and list(words) == list(range(words[0], words[-1] + 1)):
        return f"bytes {words[0]} to {words[-1]}"
    return f"byte{'s' * (len(words) > 1)} {', '.join(map(str, words))}"


def describe_cpa(found: KeyRecovery) -> Description:
    """The renderer of a correlation power analysis."""
    limits = [f"The target is {found.target}, with the model {found.model}."]
    if found.target == "aes-last-round":
        limits.append("The guesses for single bytes are those of the last round key.")
    limits += origin(found.run, found.left_out)
    if found.outcome != "confirmed":
        limits.append("A CPA that fails does not show that the device is safe.")
    headline = _HEADLINES[found.outcome]
    if not found.whole and found.outcome == "confirmed":
        headline = f"key {listed([one.byte for one in found.guesses])} recovered"
    info = found.run.info
    values = pick(found, "key outcome verified target model traces_to_disclosure") | {
        "traces": found.result.traces,
        "bytes": [vars(one) | places.as_values(info, one.sample) for one in found.guesses],
        "ranks": [{"traces": count, "ranks": own.tolist()} for count, own in found.ranks.items()],
    }
    return describe_statistic(
        "Correlation power analysis",
        found.run,
        finding=headline,
        values=values,
        figures=drawn_by(f"{_FIGURES}:of_cpa", found),
        reasons=_finding(found) + _disclosure(found),
        limits=limits,
        table=[_guess_row(one, found.run.info) for one in found.guesses],
        captions=_CAPTIONS,
        method=_CPA_METHOD,
    )


def _finding(found: KeyRecovery) -> list[str]:
    count = len(found.guesses)
    what = "The key"
    if not found.whole:
        what = f"The guess for {listed([one.byte for one in found.guesses])}"
    checks = []
    if found.verified is not None:
        does = "turns" if found.verified else "does not turn"
        checks.append(f"It {does} the first plaintext into its ciphertext.")
    if found.ranks:
        right = sum(one.rank == 1 for one in found.guesses)
        checks.append(f"The known key ranks first in {right} of {count} bytes.")
        if found.tied:
            checks.append(f"It ties with another guess in {listed(found.tied)}.")

    if found.outcome == "confirmed":
        return [f"{what} is {found.key}.", *checks]
    if found.outcome == "unconfirmed":
        return [
            f"{what} may be {found.key}.",
            "Every byte is significant, but there is no known key or whole block to confirm it.",
        ]
    if found.outcome == "wrong":
        return [
            f"The best guess, {found.key}, is significant but wrong.",
            *checks,
            "Something else leaks, or the stored data do not belong to this target.",
        ]
    shown = "".join(f"{one.guess:02x}" if one.significant else "??" for one in found.guesses)
    clear = sum(one.significant for one in found.guesses)
    return [
        f"The result is not significant: {clear} of {count} bytes stand out"
        + (f", {shown}." if clear else "."),
        *checks[found.verified is not None :],
        "Try more traces, aligned traces, a narrower window, or another target or model.",
    ]


def _disclosure(found: KeyRecovery) -> list[str]:
    if not (needed := found.traces_to_disclosure):
        return []
    fewer = max((count for count in found.ranks if count < needed), default=0)
    missed = f" ({fewer:,} were too few)" if fewer else ""
    return [f"Traces to disclosure: {needed:,}{missed}."]


def _guess_row(one: ByteGuess, info: RunInfo) -> dict[str, str]:
    row = {
        "Byte": str(one.byte),
        "Guess": f"{one.guess:02x}",
        "r": f"{one.r:+.4f}",
        **places.as_cells(info, one.sample),
        "Runner-up": f"{one.runner_up:.4f}",
        "P": p_in_words(one.chance),
        "Significant": "yes" if one.significant else "no",
    }
    return row if one.right is None else row | {"Right": f"{one.right:02x}", "Rank": str(one.rank)}


def describe_snr(signal: Signal) -> Description:
    """The renderer of a signal-to-noise ratio."""
    best, info = signal.best, signal.run.info
    place = f"sample {best.sample}" + ("" if best.byte is None else f", for byte {best.byte}")
    reasons = [
        f"The highest SNR is {best.max_snr:.4g}, at {place}. Noise alone gives about "
        f"{best.floor:.2g} at each sample.{places.in_words(info, best.sample)}"
    ]
    if signal.key_fits is False:
        reasons.append("The key or the target's cipher is not that of the run's data.")
    clear = any(peak.chance < PASS_P for peak in signal.peaks)
    classes = f"The classes are the {signal.model} of {signal.target}."
    limits = [classes if signal.target else "The classes are the run's labels."]
    limits += [*origin(signal.run, signal.left_out), "An SNR is a measure, not a verdict."]
    values = pick(best, "max_snr sample") | pick(signal, "target model")
    values |= places.as_values(info, best.sample) | {
        "traces": signal.result.traces,
        "peaks": [vars(peak) | places.as_values(info, peak.sample) for peak in signal.peaks],
    }
    return describe_statistic(
        "Signal-to-noise ratio",
        signal.run,
        values=values,
        figures=drawn_by(f"{_FIGURES}:of_snr", signal),
        finding=f"SNR of {best.max_snr:.3g}" if clear else "no signal above the noise",
        reasons=reasons,
        limits=limits,
        table=[_peak_row(peak, signal.run.info) for peak in signal.peaks],
        captions={"snr": "The SNR at each sample."},
        method=_SNR_METHOD,
    )


def _peak_row(peak: SignalPeak, info: RunInfo) -> dict[str, str]:
    return ({} if peak.byte is None else {"Byte": str(peak.byte)}) | {
        "SNR": f"{peak.max_snr:.4g}",
        **places.as_cells(info, peak.sample),
        "Classes": str(peak.classes),
        "Floor": f"{peak.floor:.2g}",
        "P": p_in_words(peak.chance),
    }


def _t_rule(threshold: float | None) -> str:
    if threshold:
        return f"At the evaluator's choice, the verdict is leakage if |t| exceeds {threshold:g}."
    return (
        "P is the chance that a device without a leak peaks so high in any of the tests made. The "
        f"verdict is leakage if P < {LEAK_P}, or if one t is beyond {THRESHOLD} with one sign "
        f"in both halves of the run. A pass needs every |t| within {THRESHOLD}, or "
        f"P of {PASS_P} or more."
    )


def describe_bivariate(test: BivariateJudgement) -> Description:
    """The renderer of the bivariate t-test."""
    run = test.first_order.runs[0]
    reasons, limits = _both_tests(
        test,
        f"Pairs: {wording.order_reason(test.products)}{places.in_words(run.info, *test.pair)}",
        f"All {test.result.pairs.t.size:,} pairs were tested, each sample with itself included, "
        f"within {_window(test)}.",
        f"a difference of {test.smallest_effect:.3f} standard deviations in one pair's product",
        "Smaller effects, pairs with a sample outside that window, and higher orders",
    )
    captions = {
        "pairs": "|t| for every pair of samples. The diagonal is the univariate test of order 2.",
        "peak": "t for each sample paired with the first sample of the highest pair.",
    }
    method = (
        "For samples i and j, each class is centred on its own means, and Welch's t-test compares "
        f"the products. {_t_rule(test.first_order.threshold)} {_BESIDE} {_CONDITIONS}"
    )
    values = _judged_values(test) | {
        "max_t": test.max_t,
        "pair": list(test.pair),
        "recorded_pair": [run.info.recorded_sample(sample) for sample in test.pair],
        "cycles": [places.cycle(run.info, sample) for sample in test.pair],
        "pairs": test.result.pairs.t.size,
    }
    return describe_statistic(
        "Bivariate t-test",
        run,
        verdict=test.verdict,
        reasons=reasons,
        limits=limits,
        values=values,
        figures=drawn_by(f"{_FIGURES}:of_pairs", test),
        find_stretches=lambda: stretches.of_pairs(test),
        captions=captions,
        method=method,
    )


def describe_chi_squared(test: ChiSquaredJudgement) -> Description:
    """The renderer of the chi-squared test."""
    run, tested = test.first_order.runs[0], int((test.result.degrees_of_freedom > 0).sum())
    reasons, limits = _both_tests(
        test,
        f"Distributions: {chi_squared_reason(test)}{places.in_words(run.info, test.sample)}",
        f"Each of {_window(test)} was tested by itself; {tested:,} vary enough to be evidence.",
        f"a difference between the distributions at one sample of w = {test.smallest_effect:.3f}",
        "Smaller effects, and leaks that need several samples together,",
    )
    if test.own_verdict == "leakage" and test.first_order.verdict != "leakage":
        reasons.append(
            "The difference may be of any order, also one that the masking does not claim to stop."
        )
    captions = {
        "p": "The chi-squared test's p at each sample. Higher means a clearer difference.",
        "histogram": "Both classes at the sample with the lowest p.",
    }
    method = (
        f"At each sample the values fall into at most {BINS} equal bins. Neighbours are pooled "
        f"until each class expects {MIN_EXPECTED} traces, and Pearson's test compares the classes. "
        "P is the chance that a device without a leak gives so low a p at any sample. The verdict "
        f"is leakage if P < {LEAK_P}, by the G statistic too. A pass needs every p above "
        f"{P_LIMIT}, or P of {PASS_P} or more. {_BESIDE} {_CONDITIONS}"
    )
    values = _judged_values(test) | {
        "sample": test.sample,
        **places.as_values(run.info, test.sample),
        "min_p": float(test.result.p[test.sample]),
        "statistic": float(test.result.statistic[test.sample]),
        "degrees_of_freedom": int(test.result.degrees_of_freedom[test.sample]),
    }
    return describe_statistic(
        "Chi-squared test",
        run,
        verdict=test.verdict,
        reasons=reasons,
        limits=limits,
        values=values,
        figures=drawn_by(f"{_FIGURES}:of_chi_squared", test),
        find_stretches=lambda: stretches.of_chi_squared(test),
        captions=captions,
        method=method,
    )


def chi_squared_reason(test: ChiSquaredJudgement) -> str:
    """Returns why the chi-squared test has its own verdict."""
    peak = f"The lowest p is {p_in_words(test.result.p[test.sample])}, at sample {test.sample}"
    odds = (
        f"the chance that a clean device gives so low a p in {len(test.result.p):,} tests is "
        f"{p_in_words(test.chance)}"
    )
    plain, blockers = decide(test.peak), table_blockers(test.result)
    if plain == "inconclusive":
        remedy = "Double the number of traces once, and report both results."
        reason = f"{peak}; {odds}, which neither passes nor fails. {remedy}"
    elif plain == "no-leakage" and blockers:
        reason = f"{peak}. {blockers[0]}" if test.result.crowded.any() else blockers[0]
    else:
        reason = f"{peak}; {odds}."
    return f"{reason} {test.remark}".rstrip()


def _judged_values(test: Judgement) -> dict[str, Any]:
    values = pick(test, "verdict own_verdict chance smallest_effect fixed random")
    return values | {"first_order": places.order_values(test.first_order)[0]}


def _both_tests(
    test: Judgement, finding: str, covered: str, effect: str, remaining: str
) -> tuple[list[str], list[str]]:
    first_order = test.first_order
    limits = [*wording.basis(first_order), covered]
    if test.verdict == "no-leakage":
        limits.append(wording.smallest_effect(effect, remaining))
    reasons = [finding, *wording.explanation(first_order, "First-order t-test", test.verdict)]
    return reasons, limits + wording.conditions(first_order, test.verdict)


def _window(test: Judgement) -> str:
    run = test.first_order.runs[0]
    first, stop = (run.info.recorded_sample(sample) for sample in (0, run.samples))
    return f"samples {first:,} to {stop - 1:,}"


def describe_specific(test: SpecificAssessment) -> Description:
    """The renderer of the specific t-test."""
    limits = wording.basis(test) + without_fixed_class(test.left_out)
    if test.verdict == "no-leakage":
        limits.append("Only this partition was tested. Other values, bytes and bits may leak.")
        if test.key_checked is False:
            limits.append(
                "Nothing in the run confirms the key. Under a wrong key, anything passes."
            )
    limits += wording.sensitivity(test) + wording.conditions(test, test.verdict)
    reasons = [f"Chosen are the traces where {_partition(test)}."]
    reasons += wording.explanation(test)
    captions = {
        f"t-order-{one.order}": f"Welch's t at order {one.order}, chosen minus other traces."
        for one in test.orders
    } | {"growth": "The highest |t| of any sample. A real leak grows; chance stays level."}
    method = (
        "The target is computed for each trace under the known key, and splits the traces into "
        "two classes. Welch's t-test compares them at every sample. "
        f"{_t_rule(test.threshold)} {_CONDITIONS}"
    )
    values = pick(test, "verdict smallest_effect") | {
        "partition": _partition(test),
        "chosen": test.fixed,
        "others": test.random,
        "orders": places.order_values(test),
    }
    return describe_statistic(
        "Specific t-test",
        test.runs[0],
        verdict=test.verdict,
        reasons=reasons,
        limits=limits,
        values=values,
        figures=drawn_by(f"{_FIGURES}:of_specific", test),
        find_stretches=lambda: stretches.of_ttest(test),
        captions=captions,
        method=method,
    )


def _partition(test: SpecificAssessment) -> str:
    rule, value = test.partition, f"{test.target} {listed(test.words)}"
    if rule.bit is not None:
        return f"bit {rule.bit} of {value} is 1"
    if rule.value is not None:
        return f"{value} is {rule.value}"
    summed = ", summed," * (len(test.words) > 1)
    return f"the {name_of(rule.model)} of {value}{summed} is above {rule.above:g}"
