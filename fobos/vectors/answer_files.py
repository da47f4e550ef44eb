"""Known answers as plain strings: our JSON, and NIST's LWC_AEAD_KAT and LWC_HASH_KAT files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fobos.ciphers import Bytes
from fobos.errors import InputError
from fobos.files import read_text
from fobos.vectors.protocol import MAX_SEGMENT_BYTES, Aead, Hash

ANSWER_FILE_BYTES = 100_000_000


def read_answers(path: Path) -> list[Aead | Hash]:
    """AEAD cases come as encryptions."""
    text = read_text(path, ANSWER_FILE_BYTES)
    cases = _json_cases(text, path) if path.suffix.lower() == ".json" else _nist_cases(text, path)
    if not cases:
        raise InputError(f"{path} holds no known answers")
    answers = [_operation(case, f"{path}: case {number}") for number, case in enumerate(cases, 1)]
    # A file that ends inside its last tag would otherwise count against the core.
    *sizes, last = (
        (one.tag if isinstance(one, Aead) else one.digest).size
        for one in answers
        if type(one) is type(answers[-1])
    )
    if len(set(sizes)) == 1 and last < sizes[0]:
        raise InputError(
            f"{path} is cut short: its last tag or digest has {last} of {sizes[0]} bytes"
        )
    return answers


def _json_cases(text: str, path: Path) -> list[Mapping[str, Any]]:
    try:
        content = json.loads(text, object_pairs_hook=_in_lower_case)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    try:
        return [dict(case) for case in content["cases"]]
    except (KeyError, TypeError, ValueError):
        raise InputError(f'{path} must have a list "cases" of objects') from None


def _in_lower_case(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name.lower(): value for name, value in pairs}


def _nist_cases(text: str, path: Path) -> list[Mapping[str, Any]]:
    cases: list[dict[str, str]] = []
    for number, line in enumerate(text.lower().splitlines(), start=1):
        name, equals, value = (part.strip() for part in line.partition("#")[0].partition("="))
        if name == "count":
            cases.append({})
        elif name and not (equals and cases):
            raise InputError(f"{path}: line {number} is not `Name = hex` below a `Count` line")
        elif name and name in cases[-1]:
            raise InputError(f"{path}: line {number} repeats `{name}`; a `Count` line is missing")
        elif name:
            cases[-1][name] = value
    return list(cases)


def _operation(case: Mapping[str, Any], where: str) -> Aead | Hash:
    def string(name: str) -> Bytes:
        try:
            data = bytes.fromhex(str.lower(case[name]).removeprefix("0x"))
        except KeyError:
            raise InputError(f"{where} lacks `{name}`") from None
        except (TypeError, ValueError):
            raise InputError(f"{where}: `{name}` is not whole bytes in hex") from None
        if len(data) > MAX_SEGMENT_BYTES:
            raise InputError(f"{where}: `{name}` is over {MAX_SEGMENT_BYTES:,} bytes")
        return np.frombuffer(data, np.uint8)[None]

    if "md" in case:
        return Hash(string("msg"), string("md"))
    plaintext, ciphertext = string("pt"), string("ct")
    if not {"nonce", "ad", "tag"} & case.keys():  # a block cipher's
        nothing = plaintext[:, :0]
        return Aead(False, string("key"), nothing, nothing, plaintext, ciphertext, nothing)
    if "tag" in case:
        tag = string("tag")
    else:  # NIST's CT ends with it
        ciphertext, tag = np.hsplit(ciphertext, [plaintext.shape[1]])
    if not tag.size:
        raise InputError(f"{where} has no tag")
    return Aead(False, string("key"), string("nonce"), string("ad"), plaintext, ciphertext, tag)
