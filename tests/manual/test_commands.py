"""Every block of shell or Python in the manual runs, and does what its page says."""

import socket

import pytest
import pyvisa
import serial

from tests.manual.claims import MODULES, claims_of, module_name
from tests.manual.pages import PAGES, Page
from tests.manual.reader import Reader
from tests.support import ghdl

TUTORIAL = PAGES["docs/tutorial.md"]
WITH_COMMANDS = [
    name
    for name, page in PAGES.items()
    if any(block.language in ("sh", "python") for block in page.blocks)
]


@pytest.fixture
def reader(cli, monkeypatch):
    with Reader(cli, monkeypatch) as reader:
        yield reader


def follow(reader, page):
    claims = claims_of(page)
    reader.follow(page, claims.get("GIVEN", {}), claims.get("LEAKING", ()))
    for name, check in claims.items():
        if name.startswith("check_"):
            check(reader)


@pytest.mark.slow
@pytest.mark.parametrize("name", WITH_COMMANDS)
def test_a_page(reader, name):
    follow(reader, PAGES[name])


@pytest.mark.slow
def test_the_tutorial_in_vhdl(reader):
    ghdl()
    follow(reader, Page(TUTORIAL.name, TUTORIAL.text.replace("example verilog", "example vhdl")))


def test_the_pages_with_commands_are_those_with_claims():
    assert {module_name(PAGES[name]) for name in WITH_COMMANDS} == MODULES


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("sh\ncurl --version", "is not run"),
        ("sh\nfobos core list && ls", "is not run"),
        ("sh\nfobos core list | head", "unexpected extra argument"),
        ("sh\nfobos info missing.h5", "missing.h5"),
        ("sh\nfobos core list  # exit status 1", "assert 0 == 1|ascon"),
        ("sh\nfobos core list  # writes list.txt", "did not write list.txt"),
        ("python\nassert 1 > 2, 'was run'", "was run"),
    ],
)
def test_a_page_that_is_wrong_fails(reader, block, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(Page("new.md", f"# New\n\n```{block}\n```\n"), {})


@pytest.fixture
def bystander():
    """A server that is there before the reader."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def test_a_page_reaches_only_what_the_test_has_started(bystander, reader, tmp_path):
    host, port = bystander.getsockname()
    attempts = [
        lambda: socket.create_connection((host, port)),
        lambda: serial.serial_for_url(f"socket://{host}:{port}"),
        lambda: serial.serial_for_url(str(tmp_path / "ttyUSB1")),
        lambda: pyvisa.ResourceManager("@py").open_resource(f"TCPIP0::{host}::{port}::SOCKET"),
        lambda: pyvisa.ResourceManager("@py").open_resource(f"ASRL{tmp_path / 'ttyS0'}::INSTR"),
    ]
    for attempt in attempts:
        with pytest.raises(pytest.fail.Exception, match="did not start"):
            attempt()
    with pytest.raises(BlockingIOError):
        bystander.accept()
    reader.fence.admit(f"{host}:{port}")
    socket.create_connection((host, port)).close()
