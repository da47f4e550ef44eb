import pytest

from tests.readers.catalog import READERS
from tests.readers.spoiling import Specimen


def _specimens(is_wanted):
    @pytest.fixture(params=[*filter(is_wanted, READERS)], ids=lambda reader: reader.file)
    def fixture(request, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        return Specimen(request.param)

    return fixture


specimen = _specimens(lambda _: True)
text_specimen = _specimens(lambda reader: reader.is_text)
binary_specimen = _specimens(lambda reader: not reader.is_text)
