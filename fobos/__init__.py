"""A side-channel leakage assessment workbench. docs/python.md describes these names."""

import importlib
from typing import TYPE_CHECKING, Any

from fobos.errors import CoreError, FobosError, InputError, LabError

if TYPE_CHECKING:
    from fobos.api.analyse import power, ttest, write_figures, write_report
    from fobos.api.built_ins import built_ins, copy_built_in, copy_example
    from fobos.api.campaigns import acquire, assess
    from fobos.api.core_check import check_core
    from fobos.api.core_init import init_core
    from fobos.api.cores import build_core, built_in_cores
    from fobos.api.cost import core_cost
    from fobos.api.demo import demo
    from fobos.api.lab import doctor, emulate
    from fobos.api.locate import locate
    from fobos.api.opening import align, info, open
    from fobos.api.runs import export, import_traces
    from fobos.api.statistics import bivariate, chi2, cpa, snr, specific_ttest
    from fobos.api.study import run_study
    from fobos.api.vector_files import write_vectors
    from fobos.api.watching import watch

# Loaded on first use, so that `fobos --help` does not wait for numba and matplotlib.
_HOMES = {
    "bivariate": "statistics",
    "chi2": "statistics",
    "cpa": "statistics",
    "snr": "statistics",
    "specific_ttest": "statistics",
    "acquire": "campaigns",
    "assess": "campaigns",
    "write_vectors": "vector_files",
    "build_core": "cores",
    "check_core": "core_check",
    "built_ins": "built_ins",
    "copy_built_in": "built_ins",
    "copy_example": "built_ins",
    "init_core": "core_init",
    "core_cost": "cost",
    "doctor": "lab",
    "emulate": "lab",
    "locate": "locate",
    "open": "opening",
    "info": "opening",
    "align": "opening",
    "watch": "watching",
    "built_in_cores": "cores",
    "demo": "demo",
    "import_traces": "runs",
    "export": "runs",
    "run_study": "study",
    "ttest": "analyse",
    "power": "analyse",
    "write_report": "analyse",
    "write_figures": "analyse",
}

__all__ = [
    "CoreError",
    "FobosError",
    "InputError",
    "LabError",
    "acquire",
    "align",
    "assess",
    "bivariate",
    "build_core",
    "built_in_cores",
    "built_ins",
    "check_core",
    "chi2",
    "copy_built_in",
    "copy_example",
    "core_cost",
    "cpa",
    "demo",
    "doctor",
    "emulate",
    "export",
    "import_traces",
    "info",
    "init_core",
    "locate",
    "open",
    "power",
    "run_study",
    "snr",
    "specific_ttest",
    "ttest",
    "watch",
    "write_figures",
    "write_report",
    "write_vectors",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'fobos' has no attribute {name!r}")
    return getattr(importlib.import_module(f"fobos.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
