import re
from pathlib import Path

import numpy as np

from tests.manual.given import LABELS, LEAK, TRACES


def fobos_folder(_, name):
    """Written as FOBOS's capture loop does."""
    Path(name).mkdir(parents=True)
    with Path(name, "powerTraces.npy").open("wb") as file:
        for trace in TRACES:
            np.save(file, (trace + 512).astype(np.uint16))
    Path(name, "fvrchoicefile.txt").write_text("".join(map(str, LABELS)))


GIVEN = {"fobosworkspace/aes/capture/attempt-01": fobos_folder}


def check_the_old_capture(reader):
    assert reader.results["ttest"][0].orders[0].sample == LEAK


def check_the_vectors(_):
    lines = Path("project/dinFile.txt").read_text().upper().splitlines()
    assert len(lines) == len(Path("project/fvrchoicefile.txt").read_text()) == 2000
    assert all(re.fullmatch("00C0.*00C2.*0081....00800001", line) for line in lines)
