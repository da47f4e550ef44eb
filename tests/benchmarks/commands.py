"""Times each command and its Python call, and writes the tables in docs/performance.md.

    python -m tests.benchmarks.commands [WORD...]

With words, only the commands that contain one are timed, and the other rows stay as they are.
"""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.benchmarks.inputs import MAKERS, SAMPLES
from tests.benchmarks.pairs import timed
from tests.support import ROOT

PAGE = ROOT / "docs" / "performance.md"


class Row(NamedTuple):
    command: str
    """After `fobos`. A word that is in `MAKERS` is made first, and X stands for the size."""
    call: str
    """The same in Python, after `fobos.`"""
    sizes: tuple[int | str, ...] = (1000, 60_000)
    """The traces or the core of the small input and, if there is one, of the large input."""
    samples: int | None = SAMPLES
    """That it works on in each trace; None if a rate would mean nothing."""


def imported(source, sizes=(1000, 60_000)):
    call = f"import_traces('{source}', output='new.h5', force=True)"
    return Row(f"import {source} -o new.h5 --force", call, sizes)


def exported(name):
    return Row(f"export run.h5 -o {name} --force", f"export('run.h5', '{name}', force=True)")


def prepared(options, step):
    return Row(f"ttest run.h5 {options}", f"ttest(fobos.open('run.h5').{step})")


def on_core(command, call, sizes=("acorn-1", "ketje-jr-masked")):
    return Row(command, call, sizes, None)


def alone(command, call):
    return on_core(command, call, ("",))


ON_TRACES = [
    Row("info run.h5", "info('run.h5')", samples=None),
    Row("watch run.h5", "watch('run.h5', show=print).wait()"),
    Row("ttest run.h5", "ttest('run.h5')"),
    Row("ttest run.h5 --order 3", "ttest('run.h5', order=3)"),
    prepared("--per-cycle mean", "per_cycle('mean')"),
    prepared("--drop-outliers", "drop_outliers()"),
    prepared("--low-pass 20e6", "filter(low_pass=20e6)"),
    Row("align run.h5 -o new.h5 --force", "align('run.h5', 'new.h5', force=True)"),
    Row("specific run.h5 --byte 0 --bit 0", "specific_ttest('run.h5', byte=0, bit=0)"),
    Row("chi2 run.h5", "chi2('run.h5')"),
    Row("snr run.h5 --target aes-sbox", "snr('run.h5', 'aes-sbox')"),
    Row("cpa run.h5", "cpa('run.h5')"),
    Row("cpa run.h5 --target aes-last-round", "cpa('run.h5', 'aes-last-round')"),
    Row("bivariate run.h5 --samples :300", "bivariate(fobos.open('run.h5')[:, :300])", samples=300),
    Row("power run.h5 --shunt 1 --gain 1 --supply 1", "power('run.h5', shunt=1, gain=1, supply=1)"),
    exported("new.npy"),
    exported("new.ets"),
    exported("new.trs"),
    exported("new-capture"),
    imported("matrix.npy"),
    imported("project"),
    imported("library.db"),
    imported("group.h5", (1000, 10_000)),
    imported("small-files", (1000, 10_000)),
    imported("matrix.csv", (100, 5000)),
    imported("scope-files", (100, 2000)),
]

ON_CORES = [
    alone("list", "built_ins()"),
    alone("core list", "built_in_cores()"),
    alone(
        "copy core aes-128 -o copy --force", "copy_built_in('core', 'aes-128', 'copy', force=True)"
    ),
    alone("core example verilog -o toy --force", "copy_example('verilog', 'toy', force=True)"),
    alone("core init my-core --force", "init_core('my-core', force=True)"),
    on_core("core check X", "check_core('X')"),
    on_core("core cost X --placements 1", "core_cost('X', placements=1)"),
    alone(
        "core build acorn-1 --board ulx3s --role dut -o bits --force",
        "build_core('acorn-1', 'ulx3s', 'bits', role='dut', force=True)",
    ),
    on_core(
        "vectors ascon-128 -n X -o vectors --force",
        "write_vectors('ascon-128', X, 'vectors', force=True)",
        (2000, 100_000),
    ),
    on_core(
        "capture ascon-128-masked -n X -o new.h5 --force",
        "acquire('ascon-128-masked', X, 'new.h5', force=True)",
        (2000, 50_000),
    ),
    on_core("probe X -n 2k --force", "probe('X', 2000)"),
    on_core("locate X -n 2k --force", "locate('X', 2000)"),
    on_core("assess X -n 2k --force", "assess('X', 2000)"),
    alone("demo -o demo --force", "demo('demo', force=True)"),
    alone("softcore asm simon.s -o new.txt --force", "assemble('simon.s', 'new.txt', force=True)"),
    alone("softcore run simon.s", "run_program('simon.s')"),
]

_CALLS = "Its call, first | Again"
_TIMES = f"| Command | Small, first use | Small | {_CALLS} | Large | {_CALLS}"
TABLES = {f"{_TIMES} | Million samples a second |": ON_TRACES, f"{_TIMES} | X |": ON_CORES}
"""By their first line."""
_CALLING = """
import time
start = time.perf_counter()
import fobos
for _ in range(2):
    fobos.{call}
    print("took", time.perf_counter() - start)
    start = time.perf_counter()
"""


def python(folder, cache, *arguments):
    settings = os.environ | {"FOBOS_CACHE": cache, "PYTHONPATH": str(ROOT)}
    settings.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    command = [sys.executable, *arguments]
    process = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    # A verdict is no failure.
    assert process.returncode in (0, 1, 3) and "Traceback" not in process.stderr, process.stderr
    return process.stdout


def with_inputs(folder, row, size):
    """The folder for that size, with what the row reads."""
    (place := folder / str(size)).mkdir(exist_ok=True)
    for word in row.command.split():
        if word in MAKERS and not (place / word).exists():
            MAKERS[word](place / word, size)
    return place


def measure(folder, row):
    """The cells of its line. The first use of each command starts with an empty cache."""
    seconds = []
    with tempfile.TemporaryDirectory() as cache:
        for size, uses in zip(row.sizes, (2, 1), strict=False):
            place = with_inputs(folder, row, size)
            command, call = (text.replace("X", str(size)) for text in row[:2])
            for _ in range(uses):
                run = partial(python, place, cache, "-m", "fobos", *command.split())
                seconds.append(timed(run)[0])
            printed = python(place, cache, "-c", _CALLING.format(call=call))
            seconds += map(float, re.findall(r"(?m)^took (\S+)$", printed))
    if row.samples:
        last = f"{size * row.samples / seconds[-1] / 1e6:,.0f}"
    else:
        sizes = (f"`{one}`" if isinstance(one, str) else f"{one:,}" for one in row.sizes)
        last = " and ".join(sizes) * ("X" in row.command)
    return [*(f"{one:.2f}" for one in seconds), *[""] * (7 - len(seconds)), last]


def title(row):
    return f"`{row.command.removesuffix(' --force')}`"


def with_lines(page, header, measured):
    """The page with a line for each row of that table: one just measured, or the one it had."""
    before, _, rest = page.partition(header + "\n")
    table, _, after = rest.partition("\n\n")
    rule, *lines = table.splitlines()
    known = {line.split(" | ")[0].removeprefix("| "): line for line in lines} | measured
    lines = [known[title(row)] for row in TABLES[header] if title(row) in known]
    return "\n".join([before + header, rule, *lines, "", after])


def main(words):
    with tempfile.TemporaryDirectory() as folder:
        for header, rows in TABLES.items():
            for row in rows:
                if not words or any(word in row.command for word in words):
                    line = f"| {' | '.join([title(row), *measure(Path(folder), row)])} |"
                    print(line, flush=True)
                    page = with_lines(PAGE.read_text("utf-8"), header, {title(row): line})
                    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main(sys.argv[1:])
