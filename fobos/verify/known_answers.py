"""A core's netlist against the answers of its cipher's reference software."""

import json
from dataclasses import replace

import numpy as np

from fobos.paths import DATA
from fobos.sim.simulator import Simulator
from fobos.vectors.protocol import Aead
from fobos.verify.scripts import run_scripts


def load_known_answers(cipher: str) -> list[Aead]:
    """As encryptions."""
    path = DATA / "vectors" / "known-answers" / f"{cipher}.json"
    names = "key", "nonce", "ad", "pt", "ct", "tag"
    cases = [
        [np.frombuffer(bytes.fromhex(case[name]), np.uint8)[None] for name in names]
        for case in json.loads(path.read_bytes())["cases"]
    ]
    return [Aead(False, key, nonce, ad, pt, ct, tag) for key, nonce, ad, pt, ct, tag in cases]


def known_answer_scripts(cipher: str) -> list[tuple[str, list[Aead]]]:
    """Each case encrypted, decrypted, and decrypted with one wrong bit in its tag."""
    scripts = []
    for index, case in enumerate(load_known_answers(cipher)):
        wrong = case.tag.copy()
        wrong[0, index % wrong.size] ^= 1 << index // wrong.size % 8
        decryption = replace(case, decrypt=True)
        for operation in case, decryption, replace(decryption, tag=wrong, authentic=False):
            scripts.append((f"known answer {index + 1} ({operation.name})", [operation]))
    return scripts


def check_known_answers(simulator: Simulator, stalls: bool = False) -> int:
    """Returns the number of operations that were right; a wrong one raises."""
    return len(run_scripts(simulator, known_answer_scripts(simulator.core.cipher), stalls).do)
