"""The driver for FOBOS 2's controller, against the exchanges that its documents record."""

import io
import itertools
import socket
import struct
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fobos
from fobos.errors import FobosError, LabError, TransientError
from fobos.lab import din_file, fobos2
from fobos.lab.fobos2 import Fobos2Controller
from fobos.lab.settings import ControlSettings
from fobos.lab.target import TargetBatch, TooLongError
from tests.dut.test_din_file import decode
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


def batch_of(vector, traces=1):
    words = dict(decode(vector))
    buses = {"pdi": din_file.PDI, "sdi": din_file.SDI}
    inputs = {name: words[word].repeat(traces, axis=0) for name, word in buses.items()}
    return TargetBatch(inputs, {"do": (words[din_file.EXPECT_OUTPUT],)})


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
            answers = board.run(batch_of(bytes.fromhex(VECTOR)), 0)
    assert not script
    return answers.outputs["do"].tobytes().hex().upper()


def test_the_recorded_exchange():
    assert process(OK + "00C0000761996D") == "00C0000761996D"


@pytest.mark.parametrize(
    ("reply", "cause"), [("02000000", "DUT hangs"), (OK + "00C0", "2 of 7 bytes.*reset button")]
)
def test_a_timeout_or_a_lost_byte_stops_it(reply, cause):
    with pytest.raises(FobosError, match=cause):
        process(reply)


OUTPUTS = [bytes(range(first, first + 7)) for first in (10, 20, 30)]
REQUESTS = [*(request for request, _ in SET_UP), *["F001 001E" + VECTOR] * len(OUTPUTS)]
REPLIES = [*(bytes.fromhex(reply) for _, reply in SET_UP), *(bytes(4) + one for one in OUTPUTS)]
STEPS = st.integers(0, len(REPLIES) - 1) | st.integers(len(SET_UP), len(REPLIES) - 1)


def outcome(step, reply):
    """The outputs or the error if that step has this reply, and how many requests were sent."""
    replies, heard, line = [*REPLIES[:step], reply, *REPLIES[step + 1 :]], [], io.BytesIO()

    def write(request):
        place = line.tell()
        line.seek(0, io.SEEK_END)
        line.write(replies[len(heard)])
        line.seek(place)
        heard.append(request)

    port = SimpleNamespace(name="COM9", baud=9600, write=write, read=line.read, close=line.close)
    clock = SimpleNamespace(monotonic=itertools.count(step=0.1).__next__, sleep=lambda _: None)
    batch = batch_of(bytes.fromhex(VECTOR), len(OUTPUTS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(fobos2, "SerialPort", lambda *_: port)
        patch.setattr(fobos2, "time", clock)
        try:
            board = Fobos2Controller(ControlSettings(port="COM9", clock_hz=1e6))
            found = [*map(bytes, board.run(batch, 0).outputs["do"])]
        except LabError as error:
            # Neither the driver nor the capture may repeat a request: see the driver.
            assert not isinstance(error, TransientError)
            found = str(error)
    assert heard == [*map(bytes.fromhex, REQUESTS[: len(heard)])]
    return found, len(heard)


@given(STEPS, st.integers(0, 10), st.integers(1, 11))
def test_any_lost_bytes_stop_it_at_that_request(step, start, count):
    start %= len(REPLIES[step])
    found, requests = outcome(step, REPLIES[step][:start] + REPLIES[step][start + count :])
    assert requests == step + 1 and "COM9" in found and "reset button" in found


@given(STEPS, st.integers(0, 10), st.integers(1, 255))
def test_a_changed_byte_stops_it_or_changes_only_that_byte_of_an_output(step, place, flip):
    """The protocol has no checksum, so the capture's check of each output must find the rest."""
    reply, outputs = bytearray(REPLIES[step]), list(OUTPUTS)
    reply[place % len(reply)] ^= flip
    found, requests = outcome(step, reply)
    if step >= len(SET_UP) and place >= 4:
        outputs[step - len(SET_UP)] = reply[4:]
        assert found == outputs
    else:
        assert requests == step + 1 and found.isprintable()


@given(st.integers(0, len(REPLIES) - 2), st.binary(min_size=1, max_size=12))
def test_extra_bytes_never_leave_the_outputs_looking_right(step, extra):
    assert outcome(step, REPLIES[step])[0] == OUTPUTS
    assert outcome(step, REPLIES[step] + extra)[0] != OUTPUTS


@pytest.mark.parametrize("reply", [b"", b"login: \r\n", bytes(8)])
def test_another_kind_of_board_hears_one_request(reply):
    found, requests = outcome(0, reply)
    assert requests == 1 and "no FOBOS 2 controller answers" in found and "`protocol`" in found


def test_an_assessment_can_leave_out_what_exceeds_its_buffers():
    batch = TargetBatch({"pdi": np.zeros((1, 9000), np.uint8)}, {"do": (16,)})
    with pytest.raises(TooLongError, match="not 9,012 and 16"):
        Fobos2Controller.capacity(None, batch)


def test_a_clock_that_it_would_silently_ignore_is_refused():
    with pytest.raises(FobosError, match="whole MHz"):
        Fobos2Controller(ControlSettings(port="unused", clock_hz=781e3))


def test_the_stored_clock_is_the_one_that_its_mmcm_makes(monkeypatch):
    asked_khz, accepted = [], []

    def ask(_, opcode, payload, reply_bytes):
        if payload[:2] == b"\0\x08":
            asked_khz.append(int.from_bytes(payload[2:]))
        return bytes.fromhex("22334455")

    monkeypatch.setattr(fobos2, "SerialPort", lambda *_: None)
    monkeypatch.setattr(Fobos2Controller, "_ask", ask)
    for mhz in range(1, 102):
        with suppress(LabError):
            board = Fobos2Controller(ControlSettings(port="COM9", clock_hz=mhz * 1e6))
            accepted.append(mhz)
            # As the firmware's setClock0Freq, with the MMCM's divider in eighths.
            wanted = asked_khz[-1] // 1000
            source = 1000 if wanted > 15 else 50
            assert source / (8 * source // wanted / 8) * 1e6 == board.clock_hz
    assert accepted == [1, 2, 4, 5, 8, 10, 16, 20, 25, 32, 40, 50, 64, 80, 100]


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
            output = board.run(batch_of(payload), 0).outputs["do"]
            return bytes(4) + output.tobytes()[: parameters[0]]
        return bytes(4)

    with quick_lab(tmp_path) as lab, firmware(answer) as port:
        change(tmp_path / "lab.toml", port=repr(port))
        add(tmp_path / "lab.toml", "control", protocol="fobos2")
        with closing(ControlSettings(port=lab.port, clock_hz=10e6).connect()) as board:
            result = cli("capture ascon-128 --bench lab.toml -n 16 -o run.h5 --recipe", QUICK)
    assert "timing was not tested" in result.out, result.err
    assert fobos.info("run.h5").info.lab.omitted_checks == ["timing"]
    assert_each_trace_is_its_own("run.h5")
