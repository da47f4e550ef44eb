import fobos
from tests.manual import given

GIVEN = {
    "my-core": given.toy_sources,
}


def check_cores(reader):
    assert reader.results["check_core"][0].passed == 8
    assert fobos.info("run.h5").complete
