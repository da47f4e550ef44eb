"""fobos study"""

import click

COMMANDS: list[click.Command] = []
