"""Finding GHDL, and having it turn an entity into Verilog."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from fobos.cores.languages.advice import explain, first_error
from fobos.cores.languages.renaming import Renaming, doubled_names, keywords_as_names
from fobos.cores.languages.units import Unit, spelling
from fobos.cores.languages.values import Value, in_vhdl
from fobos.cores.languages.workspace import Workspace
from fobos.errors import CoreError

_OLDEST = 5
_REMEDY = (
    "install the package ghdl of Debian 13, or run `.ci/install-ghdl FOLDER` from fobos's sources "
    "on Debian 12, or take a release from the GHDL project; then put it on the PATH, or set "
    "FOBOS_GHDL to the program"
)
_OPTIONS = "--synth", "--out=verilog", "--no-formal", "--latches", "-frelaxed", "--mb-comments"
_STANDARDS = "--std=08", "--std=93c"
_SYNOPSYS = "-fsynopsys", "-fexplicit"


def find_ghdl() -> tuple[str, str]:
    """The program and its version."""
    named = os.environ.get("FOBOS_GHDL")
    program = shutil.which(named or "ghdl")
    if program is None:
        lack = f"FOBOS_GHDL is {named}, which is not a program" if named else "there is none"
        raise CoreError(f"VHDL needs GHDL {_OLDEST} or later, and {lack}; {_REMEDY}")
    program = str(Path(program).absolute())
    version = _version(program)
    if version is None:
        raise CoreError(f"{program} does not report a version of GHDL; {_REMEDY}")
    if int(version.partition(".")[0]) < _OLDEST:
        raise CoreError(
            f"VHDL needs GHDL {_OLDEST} or later, and {program} is {version}: older ones "
            f"miscompile ciphers without a warning; {_REMEDY}"
        )
    return program, version


@functools.cache
def _version(program: str) -> str | None:
    try:
        run = subprocess.run([program, "--version"], capture_output=True, errors="replace")
    except OSError:
        return None
    match = re.match(r"GHDL (\d+\.\S+)", run.stdout)
    return match[1] if match else None


def translate(space: Workspace, entity: Unit, parameters: Mapping[str, Value]) -> str:
    """GHDL's Verilog, in which each name is legal and means one thing."""
    kinds = entity.interface("generic")
    generics = {}
    for name, value in parameters.items():
        if (generic := spelling(name, kinds)) is None:
            raise CoreError(
                f"{entity.name} has no generic named {name}; it has {', '.join(kinds) or 'none'}"
            )
        generics[generic] = in_vhdl(value, kinds[generic])

    code = "\n".join(copy.code for copy in space.copies if copy.language == "vhdl")
    renaming = Renaming(keywords_as_names(code))
    verilog = _synthesize(space, entity, generics, renaming)
    if doubled := doubled_names(verilog):
        renaming = renaming.with_parts_of(doubled, code)
        verilog = _synthesize(space, entity, generics, renaming)
    verilog = renaming.restore(verilog)
    if doubled := doubled_names(verilog):
        raise CoreError(f"GHDL gives two different signals the name {min(doubled)}; rename one")
    return verilog


def _synthesize(
    space: Workspace, entity: Unit, generics: Mapping[str, str], renaming: Renaming
) -> str:
    files = [copy for copy in space.copies if copy.language == "vhdl"]
    for copy in files:
        replace(copy, text=renaming.apply(copy.text)).write(space.folder)
    arguments = [f"-g{renaming.apply(name)}={value}" for name, value in generics.items()]
    arguments += [*(copy.name for copy in files), "-e", renaming.apply(entity.name)]

    def attempt(*options: str) -> subprocess.CompletedProcess[str]:
        command = [find_ghdl()[0], *_OPTIONS, *options, *arguments]
        return subprocess.run(command, cwd=space.folder, capture_output=True, encoding="latin-1")

    logs = []
    for standard in _STANDARDS:
        run = attempt(standard)
        if run.returncode and "-fsynopsys" in run.stderr:
            run = attempt(standard, *_SYNOPSYS)
        if run.returncode == 0:
            return run.stdout
        logs.append(renaming.strip(run.stderr + run.stdout))
    raise CoreError(explain(_telling(logs), files, space.units))


def _telling(logs: list[str]) -> str:
    """The log of the sources' own standard, which is the one that got further."""
    newer, older = logs
    errors = [first_error(log) for log in logs]
    if errors[0] and errors[1] and errors[0][0] == errors[1][0] and errors[0][1] != errors[1][1]:
        return newer if errors[0][1] > errors[1][1] else older
    counts = [log.count(":error:") for log in logs]
    return older if 0 < counts[1] < counts[0] and not re.search("vhdl ?-?(20)?08", older) else newer
