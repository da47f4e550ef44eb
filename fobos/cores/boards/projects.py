"""Self-contained projects for Vivado and ISE."""

import re

from fobos.cores.boards.design import Design, render

_SUFFIXES = {"vivado": ["tcl", "xdc"], "ise": ["tcl", "ucf", "xst", "prj"]}
_RUNNERS = {"vivado": "vivado -mode batch -source", "ise": "xtclsh"}


def project_files(design: Design) -> dict[str, bytes]:
    """By relative path. The sources' names are the only user text, and are made plain here."""
    sources = {
        f"{design.role}-sources/{index:02}_{re.sub('[^A-Za-z0-9_]', '_', source.stem)}.v": source
        for index, source in enumerate(design.sources)
    }
    tool = design.board.tool
    scripts = {
        f"{design.role}.{suffix}": render(f"{tool}.{suffix}", design=design, sources=sources)
        for suffix in _SUFFIXES[tool]
    }
    files = {name: text.encode() for name, text in scripts.items()}
    return files | {name: source.read_bytes() for name, source in sources.items()}


def project_command(design: Design) -> str:
    """What makes the bitstream, in the project's folder."""
    return f"{_RUNNERS[design.board.tool]} {design.role}.tcl"
