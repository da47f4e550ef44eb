"""The API's buses as data for the simulator, and where on them a trace has stopped."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fobos.ciphers import Bytes
from fobos.dut.interfaces.lwc.description import API_INPUTS, BUSES, Bus, LwcCore
from fobos.dut.interfaces.lwc.protocol import Aead, Code, Hash, Kind, Message, Segment, as_messages
from fobos.dut.interfaces.lwc.streams import pack
from fobos.errors import CoreError
from fobos.hdl.netlist import Netlist, Nets
from fobos.sim.simulator import (
    Hang,
    InputStream,
    OutputStream,
    RandomPort,
    Reset,
    Response,
    Simulator,
    Stimulus,
)

_OPERATIONS = {Code.ENCRYPT: "an encryption", Code.DECRYPT: "a decryption", Code.HASH: "a hash"}
_FIXED_BY_THE_CIPHER = Kind.NONCE, Kind.SECRET_NONCE, Kind.TAG, Kind.LENGTHS, Kind.AD_LENGTH
_INPUTS = {*API_INPUTS, "rdi_data", "rdi_valid"}


class LwcSimulator:
    """A netlist's ports as those of the API, and a simulation without delays behind them.

    Raises CoreError if the ports are not those that the core's file describes.
    """

    def __init__(self, core: LwcCore, netlist: Netlist) -> None:
        self.core, self.netlist = core, netlist
        if "rdi_data" in netlist.inputs and core.shares > 1 and not core.random_bits:
            bits = len(netlist.inputs["rdi_data"])
            raise CoreError(f"{core.name} has an rdi port; set random_bits = {bits} in its file")
        self.undriven = sorted(set(netlist.inputs) - _INPUTS - {"clk"})
        """Inputs that are held at zero."""
        for name in self.undriven:
            if np.isin(netlist.inputs[name], netlist.storage.controls[:, 0]).any():
                raise CoreError(f"{core.name}: {name} is a second clock, and only clk is driven")
        self._reset = Reset(self._wire("rst"), core.reset == "high")
        self._buses = {bus: self._bus(bus) for bus in BUSES}
        self._rdi: dict[str, Any] = {"data": np.zeros(0, np.int32)}
        if core.random_bits:
            self._rdi = {"data": self._port("rdi_data", core.random_bits), **self._handshake("rdi")}

    def stimulus(
        self,
        pdi: Bytes,
        sdi: Bytes,
        lengths: Mapping[Bus, Sequence[int] | int],
        stalls: bool = False,
        **settings: Any,
    ) -> Stimulus:
        """From traces x words x bytes, each word with all its shares, also if they go one by one.

        `lengths` are the words on each bus, and `settings` are further fields of the Stimulus.
        """
        buses: dict[Bus, dict[str, Any]] = {
            bus: {**self._buses[bus], "lengths": lengths[bus]} for bus in BUSES
        }
        return Stimulus(
            traces=len(pdi),
            streams=[
                InputStream(words=pdi, stalls=stalls, **buses["pdi"]),
                InputStream(words=sdi, stalls=stalls, **buses["sdi"]),
                OutputStream(stalls=stalls, **buses["do"]),
            ],
            random=[RandomPort(name="rdi", stalls=stalls, **self._rdi)],
            reset=self._reset,
            **settings,
        )

    def attempt(self, stimulus: Stimulus) -> Response:
        """A core that hangs or says too much is the caller's concern."""
        return Simulator(self.core.name, self.netlist, "settled").run(stimulus)

    def run(self, stimulus: Stimulus, operations: Sequence[Aead | Hash] = ()) -> Bytes:
        """The words on do. Raises CoreError for a hang, and names it by the `operations`."""
        response = self.attempt(stimulus)
        if hang := response.hang:
            where = f" in {hung_operation(self.core, operations, hang)}" if operations else ""
            raise CoreError(f"{self.core.name} hangs{where}: {stuck_handshakes(hang)}")
        return output_words(self.core, response)

    def _bus(self, bus: Bus) -> dict[str, Any]:
        shape = self.core.bus(bus)
        port = self._port(f"{bus}_data", shape.width * shape.lanes)
        return {
            "name": bus,
            "data": port.reshape(-1, 8)[::-1].flatten(),  # a word's first byte is its top byte
            "transfers": shape.shares // shape.lanes,
            **self._handshake(bus),
        }

    def _handshake(self, bus: str) -> dict[str, int]:
        return {side: self._wire(f"{bus}_{side}") for side in ("valid", "ready")}

    def _wire(self, name: str) -> int:
        return int(self._port(name, 1)[0])

    def _port(self, name: str, bits: int) -> Nets:
        is_input = name in _INPUTS
        nets = (self.netlist.inputs if is_input else self.netlist.outputs).get(name)
        if nets is None:
            direction = "input" if is_input else "output"
            raise CoreError(f"{self.core.name}: module {self.core.top} has no {direction} {name}")
        if len(nets) != bits:
            raise CoreError(
                f"{self.core.name}: {name} has {len(nets)} bits, "
                f"but the widths, shares and random_bits in the core's file call for {bits}"
            )
        return nets


def output_words(core: LwcCore, response: Response) -> Bytes:
    """Traces x words x bytes of do, in shares. Raises CoreError if there were more."""
    if response.surplus.any():
        raise CoreError(f"{core.name} puts more words on do than the API allows")
    return response.outputs["do"]


def stuck_handshakes(hang: Hang) -> str:
    """Those that the core holds low, in words."""
    stuck = [
        f"{bus}_{'valid' if bus == 'do' else 'ready'} stays low at word {hang.awaited[bus]}"
        for bus in hang.refused
    ]
    return "; ".join(stuck) or "no word moves"


def hung_operation(core: LwcCore, operations: Sequence[Aead | Hash], hang: Hang) -> str:
    """Describes the operation whose output the trace owes."""
    messages = as_messages(operations, core)
    return describe_operation(messages, operation_owing(core, messages, hang.awaited.get("do", 0)))


def operation_owing(core: LwcCore, messages: Sequence[Message], word: int) -> int:
    """The index of the message that this word of do answers."""
    ends = np.cumsum([pack([message], core)["do"].words.shape[1] for message in messages])
    return int(np.searchsorted(ends[:-1], word, side="right"))


def describe_operation(messages: Sequence[Message], index: int) -> str:
    """Such as "operation 2 of 3, a decryption of 0 bytes of AD and 5 bytes of ciphertext"."""
    message, sizes = messages[index], dict[Kind, int]()
    name = _OPERATIONS[Code.ENCRYPT]  # a block cipher takes no instruction
    for item in message["pdi"]:
        if not isinstance(item, Segment):
            name = _OPERATIONS.get(item, name)
        elif item.kind not in _FIXED_BY_THE_CIPHER:
            sizes[item.kind] = sizes.get(item.kind, 0) + item.data.shape[1]
    lengths = (f"{n:,} byte{'s' * (n != 1)} of {kind.in_words}" for kind, n in sizes.items())
    words = f"{name} of {' and '.join(lengths) or 'nothing'}"
    words += " with a wrong tag" * (message["do"][-1] is Code.FAILURE)
    return f"operation {index + 1} of {len(messages)}, {words}" if len(messages) > 1 else words
