"""The driver for FOBOS 2's controller, against the exchanges that its documents record."""

import socket
import struct
import threading
from contextlib import closing, contextmanager, suppress

import numpy as np
import pytest

from fobos import FobosError
from fobos.lab.controller import Controller
from fobos.lab.fobos2 import Fobos2Controller
from fobos.lab.settings import ControlSettings
from tests.emulator.bench import QUICK, add, assert_each_trace_is_its_own, change, quick_lab

OK = "00000000"
SET_UP = [
    ("F002 0002 000A", OK + "22334455"),
    ("F003 0006 0008 000003E8", OK),
    *((f"F003 0006 000{parameter} 00000000", OK) for parameter in "5694"),
    ("F003 0006 0007 00000001", OK),
    ("F003 0006 0003 00000001", OK),
    ("F003 0006 0001 00000000", OK),
    ("F003 0006 0002 00000008", OK),
    ("F003 0006 0000 00000007", OK),
]
VECTOR = "00C0000761996DC996D4AC 00C100070F7821507A22A0 00810007 00800001"


@contextmanager
def firmware(answer):
    """Serves one connection; `answer` gets each whole request."""

    def serve():
        with suppress(OSError), listener.accept()[0] as line, line.makefile("rb") as requests:
            while header := requests.read(4):
                line.sendall(answer(header + requests.read(int.from_bytes(header[2:]))))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"


def process(reply):
    script = [*SET_UP, ("F001 001E" + VECTOR, reply)]

    def answer(request):
        expected, reply = map(bytes.fromhex, script.pop(0))
        return reply if request == expected else b"\x01\0\0\0"

    with firmware(answer) as port:
        settings = ControlSettings(port=port, clock_hz=1e6, reply_timeout_s=0.2)
        with closing(Fobos2Controller(settings)) as board:
            answers = board.run(np.frombuffer(bytes.fromhex(VECTOR), np.uint8)[None], 0)
    assert not script
    return answers.outputs.tobytes().hex().upper()


def test_the_recorded_exchange():
    assert process(OK + "00C0000761996D") == "00C0000761996D"


@pytest.mark.parametrize(
    ("reply", "cause"), [("02000000", "DUT hangs"), (OK + "00C0", "2 of 7 bytes.*reset button")]
)
def test_a_timeout_or_a_lost_byte_stops_it(reply, cause):
    with pytest.raises(FobosError, match=cause):
        process(reply)


def test_a_clock_that_it_would_silently_ignore_is_refused():
    with pytest.raises(FobosError, match="whole MHz"):
        Fobos2Controller(ControlSettings(port="unused", clock_hz=781e3))


def test_a_capture_through_a_model_of_its_firmware(cli, tmp_path):
    parameters = {}

    def answer(request):
        opcode, payload = request[:2].hex(), request[4:]
        if opcode == "f003":
            parameters.update([struct.unpack(">HI", payload)])
        elif opcode == "f002":
            return bytes.fromhex(OK + "22334455")
        elif parameters[4]:
            board.run_idle(parameters[4], 0)
            parameters[0] = 0
        else:
            output = board.run(np.frombuffer(payload, np.uint8)[None], 0).outputs
            return bytes(4) + output.tobytes()[: parameters[0]]
        return bytes(4)

    with quick_lab(tmp_path) as lab, firmware(answer) as port:
        change(tmp_path / "lab.toml", port=repr(port))
        add(tmp_path / "lab.toml", "control", protocol="fobos2")
        with closing(Controller(ControlSettings(port=lab.port, clock_hz=10e6))) as board:
            result = cli("capture ascon-128 --bench lab.toml -n 16 -o run.h5 --recipe", QUICK)
    assert "timing was not tested" in result.out, result.err
    assert_each_trace_is_its_own("run.h5")
