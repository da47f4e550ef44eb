import sys
import tomllib
from pathlib import Path

import numpy as np
from matplotlib.image import imread, imsave

import fobos
from fobos.lab.scopes.visa import find_driver
from tests.lab.scopes.rig import is_faithful, rigged
from tests.manual import given
from tests.support import ROOT, columns


def installed_plug_ins(reader, _):
    """What `pip install` would leave, from the page's own pyproject.toml."""
    project = tomllib.loads(Path("plug-ins/pyproject.toml").read_text())["project"]
    (info := Path("plug-ins/plug_ins-1.dist-info")).mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with (info / "entry_points.txt").open("w") as file:
        for group, entries in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, entries.items()), sep="\n", file=file)
            for target in entries.values():
                reader.callback(sys.modules.pop, target.partition(":")[0], None)
    reader.monkeypatch.syspath_prepend(info.parent.resolve())


def screenshot(_, name):
    imsave(name, given.TRACES)


GIVEN = {
    "toy.toml": installed_plug_ins,
    "run.h5": given.captured("ascon-128", 500),
    "report.png": screenshot,
}


def check_the_model(reader):
    """Also on known answers that it did not make."""
    assert fobos.check_core("toy.toml", kat="toy/KAT").passed == 8
    assert reader.results["check_core"][0].passed > 8


def check_the_driver(_):
    assert find_driver(None, "ACME INC.", "ONE").__name__ == "Acme"
    with rigged("keysight", driver="acme") as rig:
        rig.configure()
        assert is_faithful(*rig.batch())


def check_the_accumulator(reader):
    run, parts = columns("run.h5"), [reader.names["MeanDifference"]() for _ in range(2)]
    for part, rows in zip(parts, (slice(100), slice(100, None)), strict=True):
        part.update(run["traces"][rows], run["labels"][rows])
    parts[0].merge(parts[1])
    fixed, random = (run["traces"][run["labels"] == label].mean(axis=0) for label in (0, 1))
    for found in parts[0], reader.names["difference"]:
        np.testing.assert_allclose(found.result(), fixed - random, atol=1e-9)


def check_the_picture(_):
    assert imread("report.png").shape[:2] == imread(ROOT / "docs/report.png").shape[:2]
