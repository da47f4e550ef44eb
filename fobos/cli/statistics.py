"""fobos cpa, fobos snr, fobos chi2, fobos bivariate, fobos specific"""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common
from fobos.cli.analyse import VERDICT_STATUS, order_option, order_values, threshold_option
from fobos.cli.preprocessing import preprocessed

if TYPE_CHECKING:
    from fobos.analysis.judging import Judgement
    from fobos.api.reported import Reported
    from fobos.store.run import Run

Outcome = tuple["Reported", dict[str, Any]]
"""A result, and its own keys in the JSON."""

_TARGETS = "aes-sbox, aes-last-round or FILE.py:FUNCTION."
_MODELS = "hamming-weight, identity, bit-N or FILE.py:FUNCTION."
_key_option = click.option("--key", metavar="HEX", help="The known key; by default the run's.")
_byte_option = click.option(
    "--byte", type=int, multiple=True, metavar="N", help="Only this byte; may be repeated."
)


def _statistic(compute: Callable[..., Outcome]) -> Callable[..., int]:
    """Adds the run, its preprocessing, the report and the printing."""

    @click.argument("run", type=common.FILE)
    @click.option(
        "--report", type=common.FILE, help="The HTML report; beside the run unless given."
    )
    @click.option("--no-report", is_flag=True, help="Write no report.")
    @common.force_option
    @common.json_option
    @preprocessed
    @functools.wraps(compute)
    def command(
        run: "Run", report: Path | None, no_report: bool, force: bool, as_json: bool, **options: Any
    ) -> int:
        from fobos.api.analyse import check_report

        if report and no_report:
            raise click.UsageError("--report and --no-report exclude each other")
        if not no_report:
            report = report or run.path.with_name(f"{run.path.stem}-{compute.__name__}.html")
            check_report(report, [run.path], force)
        result, values = compute(run, **options)
        told, verdict = result.account(), values.get("verdict")
        details = [*told.explanation, *_aligned(told.table), *told.scope]
        lines = [f"{'Verdict' if verdict else 'Result'}: {told.headline}"]
        lines += (f"  {line}" for line in details)
        if report:
            lines.append(f"Report: {fobos.write_report(result, report, force)}")
        done = told.run.info.preprocessing
        values |= {"reasons": told.explanation, "scope": told.scope, "report": report}
        values["preprocessing"] = done and done.model_dump()
        common.show(as_json, values, lines)
        return VERDICT_STATUS[verdict] if verdict else 0

    return command


def _aligned(table: Sequence[Mapping[str, str]]) -> Iterator[str]:
    rows = [list(table[0]), *(list(row.values()) for row in table)] if table else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  " + "  ".join(map(str.rjust, row, widths)) for row in rows)


def _whole_number(text: str) -> int:
    return int(text, 0)


def _pick(result: object, names: str) -> dict[str, Any]:
    return {name: getattr(result, name) for name in names.split()}


@click.command()
@_statistic
@click.option("--target", default="aes-sbox", show_default=True, help=_TARGETS)
@click.option("--model", default="hamming-weight", show_default=True, help=_MODELS)
@_key_option
@_byte_option
def cpa(run: "Run", **options: Any) -> Outcome:
    """Recover a key by correlation power analysis, and write a report.

    Example: fobos cpa aes.h5 --target aes-last-round
    """
    found = fobos.cpa(run, **options)
    return found, _pick(found, "key outcome verified target model traces_to_disclosure") | {
        "traces": found.result.traces,
        "bytes": [vars(one) for one in found.guesses],
        "ranks": [
            {"traces": count, "ranks": ranks.tolist()} for count, ranks in found.ranks.items()
        ],
    }


@click.command()
@_statistic
@click.option("--target", help=f"Class by this value, not by the labels: {_TARGETS}")
@click.option("--model", help=f"Class by this model of the value: {_MODELS}")
@_key_option
@_byte_option
def snr(run: "Run", **options: Any) -> Outcome:
    """Give the signal-to-noise ratio at each sample, and write a report.

    Example: fobos snr aes.h5 --target aes-sbox --byte 0
    """
    signal = fobos.snr(run, **options)
    values = _pick(signal.best, "max_snr sample") | _pick(signal, "target model")
    peaks = [vars(peak) for peak in signal.peaks]
    return signal, values | {"traces": signal.result.traces, "peaks": peaks}


@click.command()
@_statistic
def chi2(run: "Run") -> Outcome:
    """Test whether the classes differ in distribution, and write a report.

    Exit status: 0 no-leakage, 1 leakage, 3 inconclusive, 2 error.

    Example: fobos chi2 masked.h5
    """
    test = fobos.chi2(run)
    return test, _judged(test) | {
        "sample": test.sample,
        "recorded_sample": run.info.recorded_sample(test.sample),
        "min_p": float(test.result.p[test.sample]),
        "statistic": float(test.result.statistic[test.sample]),
        "degrees_of_freedom": int(test.result.degrees_of_freedom[test.sample]),
    }


@click.command()
@_statistic
@threshold_option
def bivariate(run: "Run", threshold: float | None) -> Outcome:
    """Test all pairs of samples for second-order leakage, and write a report.

    Exit status: 0 no-leakage, 1 leakage, 3 inconclusive, 2 error.

    Example: fobos bivariate masked.h5 --samples 100:400
    """
    test = fobos.bivariate(run, threshold=threshold)
    return test, _judged(test) | {
        "max_t": test.max_t,
        "pair": list(test.pair),
        "recorded_pair": [run.info.recorded_sample(sample) for sample in test.pair],
        "pairs": test.result.pairs.t.size,
    }


def _judged(test: "Judgement") -> dict[str, Any]:
    values = _pick(test, "verdict own_verdict chance smallest_effect")
    first = test.first_order
    return values | _pick(first, "fixed random") | {"first_order": order_values(first)[0]}


@click.command()
@_statistic
@click.option("--target", default="aes-sbox", show_default=True, help=_TARGETS)
@_byte_option
@click.option("--bit", type=int, metavar="N", help="Choose the traces where this bit is 1.")
@click.option(
    "--value",
    type=_whole_number,
    metavar="V",
    help="Choose those with this value, such as 82 or 0x52.",
)
@click.option(
    "--above", type=float, metavar="X", help="Choose those whose model, over all bytes, exceeds X."
)
@click.option("--model", help=f"For --above; the first unless given: {_MODELS}")
@_key_option
@order_option
@threshold_option
def specific(run: "Run", **options: Any) -> Outcome:
    """Test whether an intermediate value leaks, under a known key, and write a report.

    Exit status: 0 no-leakage, 1 leakage, 3 inconclusive, 2 error.

    Example: fobos specific aes.h5 --target aes-sbox --byte 0 --above 4
    """
    from fobos.report.judgements import partition

    test = fobos.specific_ttest(run, **options)
    return test, _pick(test, "verdict smallest_effect") | {
        "partition": partition(test),
        "chosen": test.fixed,
        "others": test.random,
        "orders": order_values(test),
    }


COMMANDS: list[click.Command] = [cpa, snr, chi2, bivariate, specific]
