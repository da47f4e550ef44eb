"""A core's known answers, from its own vectors, from ours, or from a file that the user names."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fobos.ciphers import Bytes
from fobos.cores.description import Core
from fobos.errors import InputError
from fobos.paths import DATA
from fobos.sim.simulator import Simulator
from fobos.vectors.answer_files import read_answers
from fobos.vectors.api_files import read_messages
from fobos.vectors.protocol import Aead, Code, Hash, as_messages
from fobos.verify.scripts import Script, run_scripts


class Case(NamedTuple):
    scripts: list[Script]
    is_hash: bool


def known_answers(core: Core, path: Path | None = None) -> list[Case]:
    """Where plain strings are given, each is encrypted, decrypted, and tried with a wrong tag."""
    path = path or core.vectors
    if path is None:
        built_in = {file.stem: file for file in DATA.glob("vectors/known-answers/*.json")}
        path = built_in.get(core.cipher or "")
    if path is not None and not path.exists():
        raise InputError(f"{path} does not exist")
    if path is not None and path.is_dir():
        messages = read_messages(path)
        return [
            Case([Script(f"message {number}", [one], messages[-1])], one["pdi"][0] is Code.HASH)
            for number, one in enumerate(messages, start=1)
        ]
    operations = _from_model(core) if path is None else read_answers(path)
    return [_both_ways(index, operation, core) for index, operation in enumerate(operations)]


def supported(cases: list[Case], core: Core) -> list[Case]:
    return [case for case in cases if core.model.hash or not case.is_hash]


def check_known_answers(simulator: Simulator, stalls: bool = False) -> int:
    """Returns the number of operations that were right; a wrong one raises."""
    cases = supported(known_answers(simulator.core), simulator.core)
    return len(run_scripts(simulator, [one for case in cases for one in case.scripts], stalls))


def _both_ways(index: int, case: Aead | Hash, core: Core) -> Case:
    operations: list[Aead | Hash] = [case]
    if isinstance(case, Aead):
        wrong = case.tag.copy()
        wrong[0, index % wrong.size] ^= 1 << index // wrong.size % 8
        decryption = replace(case, decrypt=True)
        operations += decryption, replace(decryption, tag=wrong, authentic=False)
    scripts = [
        Script(f"known answer {index + 1} ({one.name})", as_messages([one], core))
        for one in operations
    ]
    return Case(scripts, isinstance(case, Hash))


def _from_model(core: Core) -> list[Aead | Hash]:
    """For a user's model that comes without vectors."""
    model, random = core.model, np.random.default_rng(0)
    lengths = sorted({0, 1, model.block_bytes - 1, model.block_bytes, 2 * model.block_bytes + 1})

    def encryption(*sizes: int) -> Aead:
        strings: list[Bytes] = [random.integers(0, 256, (1, size), np.uint8) for size in sizes]
        key, nonce, ad, text = strings
        return Aead(False, key, nonce, ad, text, *model.encrypt(key, nonce, ad, text))

    return [encryption(model.key_bytes, model.nonce_bytes, a, b) for a in lengths for b in lengths]
