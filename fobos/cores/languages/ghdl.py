"""Finding GHDL, and having it turn an entity into Verilog."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from fobos.cores.languages.advice import explain, first_error
from fobos.cores.languages.copies import Copy
from fobos.cores.languages.renaming import Renaming, doubled_names, keywords_as_names
from fobos.cores.languages.units import Unit, spelling
from fobos.cores.languages.values import Value, in_vhdl
from fobos.cores.languages.workspace import Workspace
from fobos.errors import CoreError
from fobos.optional import remedy
from fobos.outputs import temporary_folder

_OLDEST = 5
_REMEDY = remedy("GHDL")
_LENIENT = "-frelaxed", "--mb-comments"
_OPTIONS = "--synth", "--out=verilog", "--no-formal", "--latches", *_LENIENT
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


def conforms(copies: Sequence[Copy], standard: str) -> bool:
    """Whether the VHDL among them is legal in that standard, "93c" or "08"."""
    files = _in_one_library(copies)
    arguments = [f"--std={standard}", *_LENIENT, *_SYNOPSYS, *(copy.name for copy in files)]
    with temporary_folder() as folder:
        for copy in files:
            copy.write(folder)
        # Importing them first makes their order irrelevant.
        commands = ([find_ghdl()[0], step, *arguments] for step in ("-i", "-s"))
        runs = (subprocess.run(command, cwd=folder, capture_output=True) for command in commands)
        return not any(run.returncode for run in runs)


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
    files = _in_one_library(space.copies)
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


def _in_one_library(copies: Sequence[Copy]) -> list[Copy]:
    """The VHDL files, in which a library that holds some of them has become `work`."""
    files = [copy for copy in copies if copy.language == "vhdl"]
    code = "\n".join(copy.code for copy in files).lower()
    declared = set(re.findall(r"\b(?:entity|package)\s+(\w+)\s+is\b", code))
    used = re.findall(r"\b(?:use|entity)\s+(\w+)\s*\.\s*(\w+)", code)
    own = {library for library, unit in used if unit in declared} - {"work", "ieee", "std"}
    if not own:
        return files
    name = re.compile(rf"(?<![\w.])({'|'.join(own)})\b", re.IGNORECASE)
    clause = re.compile(r"\blibrary\s[\w\s,]+;|\b\w+\s*\.", re.IGNORECASE)
    return [
        replace(copy, text=clause.sub(lambda match: name.sub("work", match[0]), copy.text))
        for copy in files
    ]


def _telling(logs: list[str]) -> str:
    """The log of the sources' own standard, which is the one that got further."""
    newer, older = logs
    if re.search(r"--std=08|vhdl ?-?(20)?08", older, re.IGNORECASE):
        return newer
    errors = [first_error(log) for log in logs]
    if errors[0] and errors[1] and errors[0][0] == errors[1][0] and errors[0][1] != errors[1][1]:
        return newer if errors[0][1] > errors[1][1] else older
    counts = [log.count(":error:") for log in logs]
    return older if 0 < counts[1] < counts[0] else newer
