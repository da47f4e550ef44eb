"""The pdi.txt, sdi.txt and do.txt that GMU's cryptotvgen and aeadtvgen write.

They are read as instructions and segments, whatever bus width they were made for.
"""

import fnmatch
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fobos.errors import InputError
from fobos.files import read_text
from fobos.vectors.answer_files import ANSWER_FILE_BYTES
from fobos.vectors.protocol import LAST, Code, Kind, Message, Segment

_LINE = re.compile(r"(INS|HDR|DAT|STT)\s*=\s*((?:[0-9A-F]{2}\s*)+)")
_END = re.compile(r"^[ \t]*###EOF[ \t]*$", re.MULTILINE)
_OPERATIONS = Code.ENCRYPT, Code.DECRYPT, Code.HASH
_STATUSES = Code.SUCCESS, Code.FAILURE
_WIDEST_BUS_BYTES = 32


def read_messages(folder: Path) -> list[Message]:
    """Each can run alone: one that relies on an earlier key gets that key again."""
    pdi, sdi, do = (_file(folder, f"{bus}.txt") for bus in ("pdi", "sdi", "do"))
    requests = _split_before(_items(pdi), (*_OPERATIONS, Code.ACTIVATE_KEY), pdi)
    keys = _split_before(_items(sdi), (Code.LOAD_KEY,), sdi)
    answers = [part[::-1] for part in _split_before(_items(do)[::-1], _STATUSES, do)]

    messages: list[Message] = []
    key: list[Code | Segment] = []
    for request in requests:
        if request[0] is Code.ACTIVATE_KEY:
            if not keys:
                raise InputError(f"{sdi} has fewer keys than {pdi.name} activates")
            if len(key := keys.pop(0)) == 1:
                raise InputError(f"{sdi}: an instruction to load a key has no key after it")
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
    files = {path.name.lower(): path for path in sorted(folder.iterdir())}
    names = [] if "pdi.txt" in files else fnmatch.filter(files, "lwc_*_kat_*.txt")
    return [files[name] for name in names]


def block_bytes(folder: Path) -> int | None:
    """As the generator's opening comment gives it."""
    text = read_text(_file(folder, "pdi.txt"), ANSWER_FILE_BYTES)
    match = re.search(r"(?im)^[ \t]*#\s*block_size\s+-\s*(\d{1,4})\s*$", text)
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


def _items(path: Path) -> list[Code | Segment]:
    text, *after_end = _END.split(read_text(path, ANSWER_FILE_BYTES).upper(), maxsplit=1)
    entries: list[tuple[str, str, bytes, list[bytes]]] = []
    for where, label, value in _lines(text, path):
        if label != "DAT":
            entries.append((where, label, value, []))
        elif entries and entries[-1][1] == "HDR":
            entries[-1][3].append(value)
        else:
            raise InputError(f"{where}: data without a header")
    items = [
        _segment(value, b"".join(data), where) if label == "HDR" else _code(value, where)
        for where, label, value, data in entries
    ]
    # A message that has lost its end would otherwise count as a hang of the core.
    last = items[-1] if items and not after_end else None
    if isinstance(last, Segment) and not (last.flags or 0) & LAST:
        raise InputError(f"{path} is cut short: it ends inside a message, and without ###EOF")
    return items


def _code(value: bytes, where: str) -> Code:
    if value[0] >> 4 not in list(Code):
        raise InputError(f"{where}: {value[0] >> 4:X} is no instruction or status")
    return Code(value[0] >> 4)


def _segment(header: bytes, data: bytes, where: str) -> Segment:
    if len(header) < 4 or not header[0] >> 4:
        raise InputError(f"{where}: a header has 8 digits, and a type other than 0")
    size = int.from_bytes(header[2:4])
    if not size <= len(data) < size + _WIDEST_BUS_BYTES or any(data[size:]):
        raise InputError(
            f"{where}: the header says {size} bytes, but {len(data)} follow; "
            "the vectors must be whole, and without shares"
        )
    return Segment(Kind(header[0] >> 4), header[0] & 15, np.frombuffer(data[:size], np.uint8)[None])


def _lines(text: str, path: Path) -> Iterator[tuple[str, str, bytes]]:
    """The place, label and value of each."""
    for number, line in enumerate(text.splitlines(), start=1):
        if entry := line.partition("#")[0].strip():
            where = f"{path}: line {number}"
            if not (match := _LINE.fullmatch(entry)):
                raise InputError(f"{where} is not INS, HDR, DAT or STT = bytes in hex")
            yield where, match[1], bytes.fromhex(" ".join(match[2].split()))
