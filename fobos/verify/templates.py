"""A core made ready for a campaign, with its own vectors as the template where it needs one."""

from pathlib import Path

from fobos.cores.description import Core, load_core


def open_core(name: str | Path) -> Core:
    return load_core(name)
