import numpy as np

import fobos
from fobos.lab.scopes.visa import find_driver
from tests.lab.scopes.rig import is_faithful, rigged
from tests.manual import given
from tests.support import columns

GIVEN = {
    "toy.toml": given.installed_plug_ins,
    "run.h5": given.captured("ascon-128", 500),
    "report.png": given.screenshot,
}


def check_architecture(reader):
    # Known answers that the page's model did not make.
    assert fobos.check_core("toy.toml", kat="toy/KAT").passed == 8
    assert reader.results["check_core"][0].passed > 8

    assert find_driver(None, "ACME INC.", "ONE").__name__ == "Acme"
    with rigged("keysight", driver="acme") as rig:
        rig.configure()
        assert is_faithful(*rig.batch())

    run, parts = columns("run.h5"), [reader.names["MeanDifference"]() for _ in range(2)]
    for part, rows in zip(parts, (slice(100), slice(100, None)), strict=True):
        part.update(run["traces"][rows], run["labels"][rows])
    parts[0].merge(parts[1])
    fixed, random = (run["traces"][run["labels"] == label].mean(axis=0) for label in (0, 1))
    for found in parts[0], reader.names["difference"]:
        np.testing.assert_allclose(found.result(), fixed - random, atol=1e-9)
