"""The command line: parse, call, print."""

import atexit
import gc
import os
import sys
import traceback

import click

from fobos.cli import analysis, built_ins, capture, cores, lab, nets, runs, softcore, statistics
from fobos.cli.command import ERROR_STATUS, INTERRUPTED_STATUS
from fobos.errors import FobosError
from fobos.report.text import showable
from fobos.util.spelling import command_line

_MODULES = analysis, built_ins, capture, cores, lab, nets, runs, softcore, statistics

TASKS = {
    "Test a core in simulation": ("assess", "demo", "locate", "probe", "study"),
    "Describe a core, or start from a built-in": ("core", "list", "copy"),
    "Program the soft core processor": ("softcore",),
    "Capture traces": ("capture", "watch", "doctor", "emulate", "vectors"),
    "Test and attack traces": ("ttest", "bivariate", "chi2", "specific", "snr", "cpa", "power"),
    "Move and prepare runs": ("import", "export", "info", "align"),
}
"""The commands in `fobos --help`, with the main one of each task first."""


class _Program(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, self.commands))
        room = formatter.width - width - 4  # the indent, and the gap between the columns
        for task, names in TASKS.items():
            with formatter.section(task):
                formatter.write_dl(
                    [
                        (one.ljust(width), self.commands[one].get_short_help_str(room))
                        for one in names
                    ]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and args[0] in cores.core.commands:
            ctx.fail(f"No such command {args[0]!r}. Did you mean 'core {args[0]}'?")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Program,
    commands=[command for module in _MODULES for command in module.COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="fobos")
def fobos() -> None:
    """Find out whether a design leaks through its power, where, and what its protection costs.

    \b
    Start with:
      fobos demo
      fobos core init my-core
      fobos assess my-core

    Run fobos COMMAND --help to learn about a command. A number may have a prefix and a unit, as in
    10k, 781kHz or 50mOhm. The exit status is 2 after any error, and 130 after Ctrl-C.
    """


def main(arguments: list[str] | None = None) -> None:
    # Loading libraries makes many objects and no garbage, and an ending process needs no sweep.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Else pydantic reads the entry points of every installed package, to look for its plug-ins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Python and click both end a failure with status 1, which here means "leakage".
    try:
        with command_line():
            status = fobos.main(arguments, "fobos", standalone_mode=False)
    except click.Abort:
        status = INTERRUPTED_STATUS
    except click.ClickException as error:
        error.show()
        status = ERROR_STATUS
    except (FobosError, OSError) as error:
        click.echo(showable(f"Error: {error}"), err=True)
        status = ERROR_STATUS
    except SystemExit:  # click's answer to a closed pipe
        status = ERROR_STATUS
    except Exception:
        traceback.print_exc()
        status = ERROR_STATUS
    sys.exit(status or 0)
