"""Reading a bench file of either kind."""

from pathlib import Path

from fobos.errors import InputError
from fobos.files import read_table, validate
from fobos.lab.settings import LabSettings
from fobos.paths import named_file
from fobos.store.info import VirtualSettings


def load_bench(
    name: str | Path, usual: VirtualSettings | None = None
) -> VirtualSettings | LabSettings:
    """A virtual bench takes the keys that its file lacks from `usual`, or the defaults."""
    path = named_file("bench", name)
    table = read_table(path)
    kind = str(table.get("kind", "lab" if "control" in table else "virtual")).strip().lower()
    if kind == "lab":
        return validate(LabSettings, table | {"kind": kind}, str(path))
    if kind != "virtual":
        raise InputError(f"{path}: kind: Input should be 'virtual' or 'lab'")
    defaults = usual.model_dump() if usual else read_table(named_file("bench", "virtual"))
    values = {key: value for key, value in (defaults | table).items() if key != "kind"}
    return validate(VirtualSettings, values, str(path))
