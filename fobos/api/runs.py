"""Opening and importing runs."""

from pathlib import Path
from typing import Literal

from fobos.api.arguments import checked
from fobos.errors import InputError
from fobos.files import validate
from fobos.store.importing import import_run
from fobos.store.info import RunInfo
from fobos.store.run import Run, Summary, read_summary


def open(path: str | Path) -> Run:
    """Opens a run for reading. Its traces stay on disk until they are indexed."""
    return Run(path)


@checked
def import_traces(
    *sources: str | Path,
    output: str | Path,
    labels: str | Path | None = None,
    plaintext: str | Path | None = None,
    min_samples: int = 1,
    adc_range: tuple[float, float] | None = None,
    volts_per_code: float | None = None,
    offset_volts: float = 0,
    coupling: Literal["dc", "ac"] | None = None,
    sample_rate: float | None = None,
    clock: float | None = None,
    shunt: float | None = None,
    gain: float | None = None,
    supply: float | None = None,
    force: bool = False,
) -> Summary:
    """Makes one run from .npy files or FOBOS capture folders. Rates are in hertz."""
    if not sources:
        raise InputError("there is nothing to import")
    channel = {
        "volts_per_code": volts_per_code,
        "offset_volts": offset_volts,
        "limits": adc_range,
        "coupling": coupling,
        "shunt_ohm": shunt,
        "gain": gain,
        "supply_volts": supply,
    }
    known = {"bench": "imported", "sample_rate_hz": sample_rate, "clock_hz": clock}
    import_run(
        [Path(source) for source in sources],
        Path(output),
        validate(RunInfo, known | {"channel": channel}, "import"),
        None if labels is None else Path(labels),
        None if plaintext is None else Path(plaintext),
        min_samples,
        force,
    )
    return read_summary(output)
