from pathlib import Path

import fobos
from tests.manual import given

GIVEN = {
    "my-core": given.toy_sources,
    "traces.npy": given.matrix,
    "classes.txt": given.classes,
}


def check_readme(reader):
    assert "no-leakage" in reader.printed["fobos ttest masked.h5"]
    assert Path(reader.results["assess"][0].leaks[0].file).name == "toy.v"
    assert fobos.ttest("measured.h5").orders[0].sample == given.LEAK
