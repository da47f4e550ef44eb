"""The check that a mapped DUT has every flip-flop of the core that was simulated."""

from collections import defaultdict
from typing import Any

from fobos.errors import CoreError

Module = dict[str, Any]

_CORE = "dut.core."


def match_flip_flops(simulated: Module, mapped: Module) -> dict[int, int]:
    """The mapped output net of each simulated flip-flop. No two of them may share one."""
    by_name = {name: net for net, names in _flip_flops(mapped).items() for name in names}
    owners: dict[int, int] = {}
    lost = []
    for net, names in _flip_flops(simulated).items():
        found = {by_name[_CORE + name] for name in names if _CORE + name in by_name}
        if free := found - owners.keys():
            owners[min(free)] = net
        else:
            lost.append(min(names, key=lambda name: (name.startswith("$"), len(name), name)))
    if lost:
        raise CoreError(
            f"synthesis for the board removed or merged {len(lost):,} of the core's flip-flops "
            f"({', '.join(sorted(lost)[:3])}), so the chip would not hold the core as simulated"
        )
    return {net: mapped_net for mapped_net, net in owners.items()}


def _flip_flops(module: Module) -> dict[int, list[str]]:
    """Each one's output net, with all the names that it goes by."""
    names = defaultdict(list)
    for name, wire in module["netnames"].items():
        for index, net in enumerate(wire["bits"], wire.get("offset", 0)):
            names[net].append(f"{name}[{index}]")
    pins = (cell["connections"] for cell in module["cells"].values())
    return {net: names[net] for cell in pins for net in cell.get("Q", [])}
