"""fobos cpa, fobos snr, fobos chi2"""

import click

COMMANDS: list[click.Command] = []
