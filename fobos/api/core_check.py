"""Checking a core against known answers."""

from pathlib import Path

from fobos.api.arguments import checked
from fobos.cores.synthesis import netlist_of
from fobos.errors import InputError
from fobos.outputs import refuse_existing, replacing
from fobos.sim.simulator import Simulator
from fobos.verify.check import Check, check_cases
from fobos.verify.known_answers import known_answers, supported
from fobos.verify.templates import open_core
from fobos.verify.waveform import write_vcd


@checked
def check_core(
    core: str | Path,
    *,
    kat: str | Path | None = None,
    vcd: str | Path | None = None,
    force: bool = False,
) -> Check:
    """`kat` replaces the core's own known answers. `vcd` gets the first failing case, if any."""
    if vcd is not None:
        refuse_existing(Path(vcd), force)
    opened = open_core(core)
    cases = known_answers(opened, None if kat is None else Path(kat))
    if not supported(cases, opened):
        raise InputError(f"{kat} has only hash cases, and {opened.name} has no hash")
    netlist = netlist_of(opened.sources, opened.top, opened.parameters)
    simulator = Simulator(opened, netlist, "settled")
    result = check_cases(simulator, cases)
    if vcd is not None and result.first_failure:
        with replacing(Path(vcd)) as draft, draft.open("w", encoding="utf-8") as file:
            write_vcd(file, simulator, result.first_failure)
    return result
