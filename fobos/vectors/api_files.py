"""The pdi.txt, sdi.txt and do.txt that GMU's cryptotvgen and aeadtvgen write.

They are read as instructions and segments, whatever bus width they were made for.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fobos.errors import InputError
from fobos.files import read_text
from fobos.vectors.protocol import Code, Kind, Message, Segment

_LINE = re.compile(r"(INS|HDR|DAT|STT)\s*=\s*((?:[0-9A-F]{2}\s*)+)")
_OPERATIONS = Code.ENCRYPT, Code.DECRYPT, Code.HASH
_STATUSES = Code.SUCCESS, Code.FAILURE
_WIDEST_BUS_BYTES = 32


def read_messages(folder: Path) -> list[Message]:
    """Each can run alone: one that relies on an earlier key gets that key again."""
    pdi, sdi, do = (_file(folder, f"{bus}.txt") for bus in ("pdi", "sdi", "do"))
    requests = _split_before(list(_items(pdi)), (*_OPERATIONS, Code.ACTIVATE_KEY), pdi)
    keys = _split_before(list(_items(sdi)), (Code.LOAD_KEY,), sdi)
    answers = [part[::-1] for part in _split_before(list(_items(do))[::-1], _STATUSES, do)]

    messages: list[Message] = []
    key: list[Code | Segment] = []
    for request in requests:
        if request[0] is Code.ACTIVATE_KEY:
            if not keys:
                raise InputError(f"{sdi} has fewer keys than {pdi.name} activates")
            key = keys.pop(0)
        elif not answers:
            raise InputError(f"{do} ends before message {len(messages) + 1} of {pdi.name}")
        elif len(request) == 1:
            raise InputError(f"{pdi}: message {len(messages) + 1} has no segment")
        elif request[0] is Code.HASH:
            messages.append({"pdi": request, "sdi": [], "do": answers.pop()})
        elif not key:
            raise InputError(f"{pdi}: message {len(messages) + 1} comes before any key")
        else:
            messages.append({"pdi": [Code.ACTIVATE_KEY, *request], "sdi": key, "do": answers.pop()})
    if answers or not messages:
        raise InputError(
            f"{pdi} has {len(messages)} messages, but {do.name} {len(messages + answers)}"
        )
    return messages


def keeps_key(earlier: Message, later: Message) -> bool:
    """Whether, in their files, the later one relies on the key that the earlier one had."""
    return bool(later["sdi"]) and later["sdi"] is earlier["sdi"]


def is_vector_folder(path: Path) -> bool:
    return path.is_dir() and not _answer_files(path)


def answer_file(path: Path) -> Path:
    """The file itself, or the NIST file in a folder."""
    return _answer_files(path)[0] if path.is_dir() else path


def _answer_files(folder: Path) -> list[Path]:
    has_pdi = any(path.name.lower() == "pdi.txt" for path in folder.iterdir())
    return [] if has_pdi else sorted(folder.glob("LWC_*_KAT_*.txt"))


def block_bytes(folder: Path) -> int | None:
    """As the generator's opening comment gives it."""
    match = re.search(
        r"(?m)^#\s*block_size\s+-\s*(\d{1,4})\s*$", read_text(_file(folder, "pdi.txt"))
    )
    return int(match[1]) // 8 if match else None


def _file(folder: Path, name: str) -> Path:
    for path in sorted(folder.iterdir()):
        if path.name.lower() == name:
            return path
    raise InputError(f"{folder} has no {name}")


def _split_before(
    items: list[Code | Segment], codes: tuple[Code, ...], path: Path
) -> list[list[Code | Segment]]:
    parts: list[list[Code | Segment]] = []
    for item in items:
        if isinstance(item, Code) and item in codes:
            parts.append([item])
        elif isinstance(item, Code):
            raise InputError(f"{path}: the instruction {item.name} does not belong on this bus")
        elif not parts:
            raise InputError(f"{path}: a segment lacks its instruction or status")
        else:
            parts[-1].append(item)
    return parts


def _items(path: Path) -> Iterator[Code | Segment]:
    lines = list(_lines(path))
    for index, (number, label, value) in enumerate(lines):
        where = f"{path}: line {number}"
        if label in ("INS", "STT"):
            if value[0] >> 4 not in list(Code):
                raise InputError(f"{where}: {value[0] >> 4:X} is no instruction or status")
            yield Code(value[0] >> 4)
        elif label == "HDR":
            if len(value) < 4 or not value[0] >> 4:
                raise InputError(f"{where}: a header has 8 digits, and a type other than 0")
            end = index + 1
            while end < len(lines) and lines[end][1] == "DAT":
                end += 1
            data, size = (
                b"".join(line[2] for line in lines[index + 1 : end]),
                int.from_bytes(value[2:4]),
            )
            if not size <= len(data) < size + _WIDEST_BUS_BYTES or any(data[size:]):
                raise InputError(
                    f"{where}: the header says {size} bytes, but {len(data)} follow; "
                    "the vectors must be whole, and without shares"
                )
            row = np.frombuffer(data[:size], np.uint8)[None]
            yield Segment(Kind(value[0] >> 4), value[0] & 15, row)
        elif index == 0 or lines[index - 1][1] not in ("HDR", "DAT"):
            raise InputError(f"{where}: data without a header")


def _lines(path: Path) -> Iterator[tuple[int, str, bytes]]:
    for number, line in enumerate(read_text(path).upper().splitlines(), start=1):
        if line.strip() == "###EOF":
            return
        if text := line.partition("#")[0].strip():
            if not (match := _LINE.fullmatch(text)):
                raise InputError(
                    f"{path}: line {number} is not INS, HDR, DAT or STT = bytes in hex"
                )
            yield number, match[1], bytes.fromhex(" ".join(match[2].split()))
