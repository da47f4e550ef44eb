"""The scenarios of a core on the LWC API.

An assessment takes as long as all their cycles, so each operation serves several ends, and a core
with short operations gets more combinations of them. What could hide the other stays apart: two
words that meet need a bus that does not stall, so the lengths are tried without stalls, and each
side stalls alone before all do together.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from fobos.dut.campaign import Campaign
from fobos.dut.interfaces.lwc.description import BUSES, LwcCore, LwcRecipe
from fobos.dut.interfaces.lwc.known_answers import known_answers
from fobos.dut.interfaces.lwc.protocol import Code
from fobos.dut.recipe import HELD_WORDS, LONG_WAIT, SHORT_WAITS, Recipe
from fobos.errors import ScenarioError
from fobos.sim.simulator import Simulator

_FAST_CYCLES = 300  # for an encryption and a decryption; all combinations then take about 5,000
_LONG_BLOCKS, _LONG_BYTES = 3, 24  # a long string has more than both
_LONG_BLOCKS_IF_FAST = 16

_Length = Literal["empty", "byte", "word", "nearly", "exact", "over", "long"]
_Keys = dict[str, Any]


class _Step(NamedTuple):
    kind: Literal["encrypt", "decrypt", "decrypt-wrong-tag", "hash"]
    ad: _Length
    data: _Length
    key: Literal["kept", "again", "new"] = "kept"
    wrong_bit: Literal["first", "last"] | None = None
    only_if_fast: bool = False


def _hash(length: _Length) -> _Step:
    return _Step("hash", "empty", length)


def _if_fast(*steps: _Step) -> list[_Step]:
    return [step._replace(only_if_fast=True) for step in steps]


def _stalled(ad: _Length) -> list[_Step]:
    """With a second block of data, so that a bus also stalls between two."""
    return [
        *_if_fast(_Step("encrypt", "over", "over"), _Step("encrypt", "empty", "empty")),
        _hash("over"),
        _Step("decrypt", ad, "over"),
        *_if_fast(_Step("decrypt-wrong-tag", "over", "nearly", "new")),
    ]


_SCENARIOS: dict[str, tuple[_Keys, list[_Step]]] = {
    "zeros": (
        {"fill": "zeros", "reset": True},
        [
            _hash("exact"),
            *_if_fast(_Step("decrypt", "exact", "exact")),
            _Step("encrypt", "word", "exact"),
        ],
    ),
    "ones": (
        {"fill": "ones"},
        [
            *_if_fast(_Step("encrypt", "exact", "exact")),
            _Step("decrypt", "exact", "word"),
            _hash("exact"),
        ],
    ),
    "empty": (
        {"variant": 1},
        [
            _Step("encrypt", "empty", "empty"),
            _hash("empty"),
            *_if_fast(
                _Step("decrypt-wrong-tag", "empty", "empty"), _Step("decrypt", "empty", "empty")
            ),
        ],
    ),
    "short": (
        {"variant": 2},
        [
            *_if_fast(
                _Step("decrypt", "nearly", "empty"),
                _Step("decrypt", "empty", "byte"),
                _Step("encrypt", "empty", "nearly"),
            ),
            _Step("encrypt", "nearly", "empty"),
            _hash("byte"),
            *_if_fast(_hash("nearly"), _Step("encrypt", "byte", "over")),
        ],
    ),
    "long": (
        {"variant": 3},
        [
            *_if_fast(_Step("encrypt", "long", "long")),
            _hash("long"),
            _Step("decrypt", "long", "long"),
        ],
    ),
    "keys": (
        {"variant": 4},
        [
            _Step("encrypt", "empty", "long"),
            _Step("decrypt", "byte", "empty", "new"),
            *_if_fast(
                _Step("encrypt", "word", "word", "again"),
                _Step("encrypt", "exact", "empty", "new"),
                _Step("encrypt", "empty", "exact"),
            ),
        ],
    ),
    "tags": (
        {"variant": 5, "reset": True},
        [
            _Step("decrypt-wrong-tag", "empty", "empty", wrong_bit="first"),
            _Step("encrypt", "empty", "byte"),
            _Step("decrypt-wrong-tag", "empty", "byte", "again", "last"),
            *_if_fast(
                _hash("word"),
                _Step("decrypt-wrong-tag", "exact", "exact", wrong_bit="first"),
                _Step("decrypt-wrong-tag", "byte", "byte", "new"),
            ),
        ],
    ),
    "input-stalls": (
        {"variant": 6, "stalls": dict.fromkeys(BUSES[:2], SHORT_WAITS)},
        _stalled("byte"),
    ),
    "output-stalls": ({"variant": 7, "stalls": {"do": SHORT_WAITS}}, _stalled("empty")),
    "rdi-stalls": (
        {"variant": 8, "stalls": {"rdi": [1]}, "until_still": True},
        [
            *_if_fast(_Step("encrypt", "over", "over")),
            _hash("word"),
            _Step("decrypt", "empty", "word"),
        ],
    ),
    "long-stalls": (
        {
            "variant": 9,
            "stalls": {bus: [LONG_WAIT] for bus in BUSES} | {"rdi": [0] * 52 + [LONG_WAIT]},
            "until_still": True,
        },
        [
            _hash("word"),
            _Step("encrypt", "byte", "word"),
            *_if_fast(_Step("decrypt", "word", "word")),
        ],
    ),
    HELD_WORDS: (
        {
            "variant": 10,
            "stalls": {bus: [LONG_WAIT] for bus in BUSES[:2]},
            "while_stalled": "last-word",
        },
        [*_if_fast(_hash("word")), _Step("decrypt", "empty", "word")],
    ),
}


@dataclass(frozen=True)
class _Fitter:
    """Turns steps into the recipes of one core."""

    core: LwcCore
    decrypts: bool
    is_fast: bool = False

    @property
    def only_hashes(self) -> bool:
        return bool(self.core.model.hash and not self.core.model.key_bytes)

    def scenario(self, name: str, keys: _Keys, steps: list[_Step]) -> Recipe | str:
        if self.only_hashes and name in ("keys", "tags"):
            return "it only hashes"
        if self.core.is_block_cipher and name in ("empty", "short", "tags"):
            return "it only encrypts whole blocks"
        if not self.decrypts and name == "tags":
            return "it does not decrypt"
        if not self.core.random_bits and name == "rdi-stalls":
            return "it has no rdi"
        stalls = dict(keys.get("stalls", {}))
        if not self.core.random_bits:
            stalls.pop("rdi", None)
        return self.recipe(steps, {"name": name, "idle": True} | keys | {"stalls": stalls})

    def recipe(self, steps: list[_Step], keys: _Keys) -> Recipe:
        operations = [
            self._operation(step)
            for step in steps
            if (self.core.model.hash if step.kind == "hash" else not self.only_hashes)
            and (self.is_fast or not step.only_if_fast)
        ]
        return LwcRecipe.model_validate({"fill": "drawn", "operations": operations} | keys)

    def cycles(self, *steps: _Step) -> int | None:
        """Those that the steps take; None if the core hangs in them, or is wrong."""
        campaign = Campaign(self.core, self.recipe([*steps], {"name": "trial"}), 0, False)
        vectors = campaign.batch(range(1))
        simulator = Simulator(self.core.name, campaign.netlist, "settled")
        response = simulator.run(campaign.stimulus(vectors.traces, vectors))
        try:
            campaign.check(vectors, campaign.outputs(vectors, response))
        except ScenarioError:
            return None
        return int(response.busy_cycles[0])

    def _operation(self, step: _Step) -> _Keys:
        model, data = self.core.model, self._bytes(step.data)
        if step.kind == "hash":
            return {"kind": "hash", "data": {"bytes": data}}
        keys: _Keys = {"kind": step.kind if self.decrypts else "encrypt"}
        if step.key != "kept":
            keys["key"] = {"again": step.key == "again"}
        if self.core.is_block_cipher:
            return keys | {"data": {"blocks": max(data // model.block_bytes, 1)}}
        if step.wrong_bit and (size := model.tag_bytes):
            difference = 1 << 8 * size - 1 if step.wrong_bit == "first" else 1
            keys["tag"] = {"value": difference.to_bytes(size).hex()}
        return keys | {"ad": {"bytes": self._bytes(step.ad)}, "data": {"bytes": data}}

    def _bytes(self, length: _Length) -> int:
        block, word = self.core.model.block_bytes, self.core.width // 8
        whole = max(block, word)  # a word may hold several of a stream cipher's blocks
        # A block cipher's blocks are whole operations, which nothing counts.
        has_time = self.is_fast and not self.core.is_block_cipher
        blocks = max(_LONG_BLOCKS_IF_FAST if has_time else _LONG_BLOCKS, -(-_LONG_BYTES // whole))
        return {
            "empty": 0,
            "byte": 1,
            "word": word,
            "nearly": max(whole - 1, 1),
            "exact": whole,
            "over": whole + 2,
            "long": blocks * whole + 1,
        }[length]


def lwc_scenarios(core: LwcCore) -> dict[str, Recipe | str]:
    """By name, each scenario, or why the core has no use for it."""
    fitter = _Fitter(core, decrypts=not core.is_block_cipher)
    if core.sources:
        fitter = _measured(fitter)
    found = {name: fitter.scenario(name, *parts) for name, parts in _SCENARIOS.items()}
    if fitter.only_hashes:
        found["default"] = "it only hashes"
    elif not (fitter.decrypts or core.is_block_cipher):
        found["default"] = "it does not decrypt"
    return found


def _measured(fitter: _Fitter) -> _Fitter:
    """A core lacks decryption only if its vectors have none, and it also fails one."""
    steps = [_Step("encrypt", "exact", "exact"), _Step("decrypt", "exact", "exact")]
    steps += [_hash("exact")] * 2 * fitter.only_hashes
    cycles = fitter.cycles(*steps)
    if cycles is None and not _has_decryption(fitter.core):
        fitter = replace(fitter, decrypts=False)
        cycles = fitter.cycles(*steps)
    return replace(fitter, is_fast=cycles is not None and cycles <= _FAST_CYCLES)


def _has_decryption(core: LwcCore) -> bool:
    cases = (case for answer in known_answers(core) for case in answer.cases)
    return any(item is Code.DECRYPT for case in cases for item in case.messages[0]["pdi"])
