"""fobos cpa, fobos snr, fobos chi2, fobos bivariate, fobos specific"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import VERDICTS, command
from fobos.cli.common import Steps, preprocessing_options

if TYPE_CHECKING:
    from fobos.store.run import Run
    from fobos.util.display import Displayable

_TARGETS = "aes-sbox, aes-last-round or FILE.py:FUNCTION."
_MODELS = "hamming-weight, identity, bit-N or FILE.py:FUNCTION."
_target_option = click.option(
    "--target",
    default="aes-sbox",
    metavar="NAME",
    help=f"The intermediate value to compute: {_TARGETS}",
)
_choice_option = functools.partial(click.option, show_default="none")
_key_option = click.option(
    "--key", metavar="HEX", show_default="the run's", help="The key that the device used, in hex."
)
_byte_option = click.option(
    "--byte",
    type=int,
    multiple=True,
    metavar="N",
    show_default="all",
    help="Use only this byte of the target, counted from 0. The option may be repeated.",
)


def _statistic(compute: Callable[..., "Displayable"]) -> Callable[..., int]:
    """Adds the run, its preprocessing, the report and the printing.

    It goes directly above the function.
    """
    ending = f"-{compute.__name__}.html"

    @common.run_argument
    @common.report_options(f"RUN's name, with {ending}")
    @common.force_option
    @common.json_option
    @preprocessing_options
    @functools.wraps(compute)
    def call(
        run: Path,
        steps: Steps,
        report: Path | None,
        no_report: bool,
        force: bool,
        as_json: bool,
        **options: Any,
    ) -> int:
        from fobos.api.reports import check_report

        report = common.chosen_report(report, no_report, run.with_name(run.stem + ending))
        if report:
            check_report(report, [run], force)
        with steps.taken_on(run) as (prepared,):
            result = compute(prepared, **options)
            if report:
                fobos.write_report(result, report, force)
            return output.conclude(result.description(), as_json, report)

    return call


def _whole_number(text: str) -> int:
    return int(text, 0)


@command(
    "fobos cpa aes.h5 --target aes-last-round", statuses={0: "done, with or without a key found"}
)
@_target_option
@click.option(
    "--model",
    default="hamming-weight",
    metavar="NAME",
    help=f"The model of how that value leaks: {_MODELS}",
)
@_key_option
@_byte_option
@_statistic
def cpa(run: "Run", **options: Any) -> "Displayable":
    """Recover a key by correlation power analysis.

    For each guess of a key byte, it correlates the modelled leakage of the target with every
    sample. The run needs plaintexts for aes-sbox, and ciphertexts for aes-last-round. If the key is
    known, the report also shows how its rank falls as traces are added.
    """
    return fobos.cpa(run, **options)


@command("fobos snr aes.h5 --target aes-sbox --byte 0")
@click.option(
    "--target",
    metavar="NAME",
    show_default="by the labels",
    help=f"Group the traces by this intermediate value: {_TARGETS}",
)
@click.option(
    "--model",
    metavar="NAME",
    show_default="identity",
    help=f"Group the traces by this model of the value: {_MODELS}",
)
@_key_option
@_byte_option
@_statistic
def snr(run: "Run", **options: Any) -> "Displayable":
    """Give the signal-to-noise ratio at each sample.

    It groups the traces by their labels, or by an intermediate value. The ratio is the variance of
    the groups' means, divided by the mean variance within a group.
    """
    return fobos.snr(run, **options)


@command("fobos chi2 masked.h5", statuses=VERDICTS)
@_statistic
def chi2(run: "Run") -> "Displayable":
    """Test whether the classes differ in distribution.

    The chi-squared test compares the whole histograms of the fixed and the random class at each
    sample, whereas the t-test compares one moment. A first-order t-test runs too, and the verdict
    is the worse of the two.
    """
    return fobos.chi2(run)


@command("fobos bivariate masked.h5 --samples 100:400", statuses=VERDICTS)
@common.threshold_option
@_statistic
def bivariate(run: "Run", threshold: float | None) -> "Displayable":
    """Test all pairs of samples for second-order leakage.

    It runs the t-test on the centred product of each two samples, which finds shares that leak at
    different times. A first-order t-test runs too, and the verdict is the worse of the two. The
    work grows with the square of the number of samples, so reduce that with --samples or
    --per-cycle.
    """
    return fobos.bivariate(run, threshold=threshold)


@command("fobos specific aes.h5 --target aes-sbox --byte 0 --above 4", statuses=VERDICTS)
@_target_option
@_byte_option
@_choice_option(
    "--bit",
    type=int,
    metavar="N",
    help="Choose the traces in which this bit of one --byte is 1. Bit 0 is the least significant.",
)
@_choice_option(
    "--value",
    type=_whole_number,
    metavar="V",
    help="Choose the traces in which one --byte has this value, such as 82 or 0x52.",
)
@_choice_option(
    "--above",
    type=float,
    metavar="X",
    help="Choose the traces in which the --model, summed over the bytes, exceeds X.",
)
@click.option(
    "--model",
    metavar="NAME",
    show_default="hamming-weight",
    help=f"The leakage model for --above: {_MODELS}",
)
@_key_option
@common.order_option()
@common.threshold_option
@_statistic
def specific(run: "Run", **options: Any) -> "Displayable":
    """Test whether an intermediate value leaks, under a known key.

    It computes the target for each trace. Give one of --bit, --value and --above to choose some of
    the traces by that value. A t-test then compares the chosen traces with the others.
    """
    return fobos.specific_ttest(run, **options)


COMMANDS = [cpa, snr, chi2, bivariate, specific]
