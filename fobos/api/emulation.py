"""Serving an emulated lab."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fobos.api.arguments import checked
from fobos.capture.rehearsal import rehearse
from fobos.cores.gateware import RdiSource
from fobos.emulator.bench_file import bench_file, is_untouched
from fobos.emulator.boards import Boards
from fobos.emulator.lab import FAULTS, EmulatedLab, serve_lab
from fobos.emulator.supply import peak_volts
from fobos.errors import InputError
from fobos.outputs import refuse_existing, replacing
from fobos.vectors.recipe import load_recipe
from fobos.vectors.source import VectorSource
from fobos.verify.templates import open_core

_NOISE = 0.005  # of the signal's peak


@contextmanager
@checked
def emulate(
    core: str | Path,
    bench_out: str | Path,
    *,
    scope: str = "keysight",
    rdi: RdiSource = "prng",
    faults: Sequence[str] = (),
    force: bool = False,
) -> Iterator[EmulatedLab]:
    """Serves a lab on loopback until the block ends, and writes a bench file for it."""
    description, path = open_core(core), Path(bench_out)
    if unknown := set(faults) - set(FAULTS):
        raise InputError(f"{min(unknown)!r} is not a fault; there are {', '.join(FAULTS)}")
    _remove_if_untouched(path)  # so that nobody takes an old one for a sign that we are listening
    refuse_existing(path, force)
    rehearsal = rehearse(VectorSource(description, load_recipe("default"), 0, True))
    boards = Boards(description, rdi)
    wrapper_nets = boards.net_count - rehearsal.netlist.net_count  # a toggle each is ample
    peak = peak_volts(int(rehearsal.trial.toggles.max()) + wrapper_nets, boards.flip_flops)
    with serve_lab(boards, scope, _NOISE * peak) as lab:
        lab.faults.update(faults)
        name = str(Path(core).resolve()) if Path(core).exists() else str(core)
        with replacing(path) as draft:
            draft.write_bytes(bench_file(lab, name, rdi, peak))
        try:
            yield lab
        finally:
            _remove_if_untouched(path)


def _remove_if_untouched(path: Path) -> None:
    if is_untouched(path):
        path.unlink()
