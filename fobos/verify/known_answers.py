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


def check_known_answers(simulator: Simulator, stalls: bool = False) -> int:
    """Encrypts and decrypts each case, and tries a tag with one wrong bit. Returns their number."""
    cases = load_known_answers(simulator.core.cipher)
    scripts = []
    for index, case in enumerate(cases):
        wrong = case.tag.copy()
        wrong[0, index % wrong.size] ^= 1 << index // wrong.size % 8
        decryption = replace(case, decrypt=True)
        for operation in case, decryption, replace(decryption, tag=wrong, authentic=False):
            scripts.append((f"known answer {index + 1} ({operation.name})", [operation]))
    run_scripts(simulator, scripts, stalls)
    return len(cases)
