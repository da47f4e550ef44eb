import tomllib
from types import SimpleNamespace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fobos.emulator.lab import bench_file
from fobos.errors import InputError

LAB = SimpleNamespace(
    control_keys={"port": "ours"},
    scope=SimpleNamespace(keys=lambda *_: {"address": "ours"}),
    _attenuated=1,
)


@given(st.text())
@example('C:\\new\x7f"\n[scope]\naddress = "theirs" #\N{ROCKET}')
def test_a_cores_path_stays_one_string(path):
    plain, table = (
        tomllib.loads(bench_file(LAB, {"core": core, "rdi": "prng"}, 1).decode())
        for core in ("", path)
    )
    assert table == plain | {"dut": {"core": path, "rdi": "prng"}}


def test_a_path_that_toml_cannot_hold_is_refused():
    with pytest.raises(InputError, match="not UTF-8"):
        bench_file(LAB, {"core": "caf\udce9/core.toml"}, 1)
