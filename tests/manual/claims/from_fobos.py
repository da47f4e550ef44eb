import re
from pathlib import Path

from tests.manual import given

GIVEN = {
    "fobosworkspace/aes/capture/attempt-01": given.fobos_folder,
}


def check_from_fobos(reader):
    assert reader.results["ttest"][0].orders[0].sample == given.LEAK
    lines = Path("project/dinFile.txt").read_text().upper().splitlines()
    assert len(lines) == len(Path("project/fvrchoicefile.txt").read_text()) == 2000
    assert all(re.fullmatch("00C0.*00C2.*0081....00800001", line) for line in lines)
