"""A core's sources to a netlist of simple gates, without touching the masking."""

import functools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fobos.cores.cells import read_netlist
from fobos.cores.languages.copies import make_copies
from fobos.cores.languages.locations import relocate
from fobos.cores.languages.storage import STORAGE_MAP
from fobos.cores.netlist import Netlist
from fobos.cores.yosys import run_yosys

# No ABC, which would reorder XORs and cancel masks, and no `opt`, which would merge flip-flops.
# Gates merge only where they have the same inputs, and so the same waveform.
# A core's own memories become gates, whose toggles count; only block_ram stays an array.
_PASSES = (
    "blackbox A:fobos_array; "
    "proc; setattr -mod -unset keep_hierarchy; setattr -unset keep_hierarchy; flatten; "
    "delete t:$print t:$check; tribuf -logic; "
    "opt_expr; opt_muxtree; opt_reduce; wreduce; memory_collect; memory_map; techmap; "
    "setundef -undriven -zero; opt_expr; opt_merge t:$_AND_ t:$_OR_ t:$_XOR_ t:$_NOT_ t:$_MUX_; "
    "opt_expr; delete t:$scopeinfo; opt_clean; "
    f"techmap -map {STORAGE_MAP} -map +/techmap.v"
)


def synthesize(sources: Sequence[Path], top: str, parameters: Mapping[str, int]) -> dict[str, Any]:
    """The flattened top module in Yosys's JSON form, with the user's own files in each `src`."""
    module = _top_module(run_yosys(sources, top, parameters, _PASSES))
    relocate(module, make_copies(sources))
    return module


def netlist_of(sources: Sequence[Path], top: str, parameters: Mapping[str, int]) -> Netlist:
    """The same object for as long as the sources stay the same."""
    return _netlist(run_yosys(sources, top, parameters, _PASSES))


@functools.lru_cache(maxsize=6)
def _netlist(design: bytes) -> Netlist:
    return read_netlist(_top_module(design))


def _top_module(design: bytes) -> dict[str, Any]:
    modules: dict[str, dict[str, Any]] = json.loads(design)["modules"]
    return next(module for module in modules.values() if "top" in module["attributes"])
