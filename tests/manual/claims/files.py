import numpy as np
import pydantic

import fobos
from fobos.store import execution, info
from tests.manual import given
from tests.manual.pages import PAGES
from tests.support import assert_same_columns, columns

GIVEN = {
    "run.h5": given.captured("ascon-128", 500),
    "traces.npy": given.matrix,
    "classes.txt": given.classes,
    "project.cwp": given.chipwhisperer_project,
    "scope-files/": given.scope_files,
    "classes.csv": given.classes,
    "traces.mat": given.matlab(traces=given.TRACES),
    "inputs.mat": given.matlab(pt=given.PLAINTEXTS),
}


def check_importing(reader):
    *labelled, matlab = (columns(run.path) for run in reader.results["import_traces"][:4])
    for run in labelled:
        np.testing.assert_array_equal(run["traces"], given.TRACES)
        np.testing.assert_array_equal(run["labels"], given.LABELS)
    np.testing.assert_array_equal(matlab["inputs/plaintext"], given.PLAINTEXTS)


def check_export(_):
    for number, source in enumerate(["run.trs", "run.ets", "capture/attempt-01"]):
        assert_same_columns(fobos.import_traces(source, output=f"{number}.h5").path, "run.h5")
    np.testing.assert_array_equal(np.load("window.npy"), columns("run.h5")["traces"][:, 200:900])


def check_that_every_key_of_info_is_documented(_):
    keys = {
        key
        for record in [*vars(info).values(), *vars(execution).values()]
        if isinstance(record, type) and issubclass(record, pydantic.BaseModel)
        for key in record.model_fields
    }
    assert {"needs", "packed"} <= keys <= set(PAGES["docs/files.md"].spans)
