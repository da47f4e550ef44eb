"""The command line: parse, call, print."""

import sys
import traceback

import click

from fobos.cli import analyse, built_ins, campaigns, cores, lab, locate, runs, statistics, studies
from fobos.cli.common import ERROR_STATUS
from fobos.errors import FobosError

INTERRUPTED_STATUS = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="fobos")
def fobos() -> None:
    """Tells whether a cipher core leaks, and what it costs in power. Start with: fobos demo"""


for module in analyse, built_ins, campaigns, cores, lab, locate, runs, statistics, studies:
    for command in module.COMMANDS:
        fobos.add_command(command)


def main(arguments: list[str] | None = None) -> None:
    # Python and click both end a failure with status 1, which here means "leakage".
    try:
        status = fobos.main(arguments, "fobos", standalone_mode=False)
    except click.Abort:
        status = INTERRUPTED_STATUS
    except click.ClickException as error:
        error.show()
        status = ERROR_STATUS
    except (FobosError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        status = ERROR_STATUS
    except SystemExit:  # click's answer to a closed pipe
        status = ERROR_STATUS
    except Exception:
        traceback.print_exc()
        status = ERROR_STATUS
    sys.exit(status or 0)
