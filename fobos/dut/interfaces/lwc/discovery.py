"""From a folder to a draft of its core.toml: the known answers, widths, shares and reset.

The ports have the last word, but cannot tell shares from width.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fobos.dut.init.design import describe_design, keep_settings
from fobos.dut.init.draft import (
    SOURCE_KEYS,
    Draft,
    choose_design,
    describe_parameters,
    input_ports,
    some_of,
)
from fobos.dut.init.hints import Hints, files_under, relative, repository_around
from fobos.dut.init.ports import describe_ports
from fobos.dut.init.selection import Selection, TopClues, select
from fobos.dut.interfaces.lwc.description import API_INPUTS, BUSES
from fobos.dut.interfaces.lwc.vector_files import bus_files, bus_of, shares_of
from fobos.util.files import open_text, source_text
from fobos.util.paths import known_answer_files

_TOPS = TopClues(frozenset({"pdi_data", "sdi_data", "do_data"}), ("lwc_sca", "lwc", "aead"))
_KEYS = {
    "name": ("", '""'),
    "top": ("", '"LWC"'),
    **SOURCE_KEYS,
    "vectors": ("the known answers", '"KAT"'),
    "cipher": ("the reference model", '""'),
    "order": ("", '["nonce", "ad", "data"]'),
    "width": ("bits in one share of pdi and do", "32"),
    "shares": ("", "2"),
    "sdi_width": ("", "32"),
    "sdi_shares": ("", "2"),
    "sharing": ("the shares of a word follow each other", '"parallel"'),
    "random_bits": ("the width of rdi", "0"),
    "reset": ("the level of rst that resets", '"high"'),
    "parameters": ("", "{}"),
}
_KEY = re.compile(r"(?im)^\s*DAT\s*=")
_OPENING = 8192  # characters; enough for the comment that lists the generator's settings

_LWC_WIDTH = 32  # the usual one, and the widest that the LWC API has


@dataclass(frozen=True)
class AnswerFiles:
    path: Path
    widths: tuple[int, int] | None = None
    """Of one share of pdi and of sdi, as the vectors were made."""
    shares: int | None = None
    sequential: bool = False
    only_hashes: bool = False


def find_answers(
    files: list[Path], folder: Path, hints: Hints, sources: list[Path], port_width: int | None
) -> list[AnswerFiles]:
    """The likeliest first."""
    variants = {part for path in sources for part in relative(path.parent, folder).split("/")}
    design = hints.path.stem.lower() if hints.path else ""
    width = hints.number("lwc.ports.pdi.bit_width") or port_width

    def rank(answers: AnswerFiles) -> tuple[int, ...]:
        parts = set(relative(answers.path, folder).split("/"))
        name = answers.path.name.lower()
        return (
            answers.only_hashes,
            answers.path not in hints.vector_folders,
            not (design == name or design.endswith((f"_{name}", f"-{name}"))),
            -len(parts & variants - {"."}),
            answers.widths is not None and answers.widths[0] != width,
            not any("kat" in part.lower() for part in parts),
            "verif" not in name,  # the LWC API's name for the full set, beside those for timing
        )

    found = (path.parent for path in files if bus_of(path) == "pdi")
    streams = [
        _read_streams(place)
        for place in dict.fromkeys([*hints.vector_folders, *found])
        if place.is_dir() and all(bus_files(place, bus) for bus in BUSES)
    ]
    nist = [AnswerFiles(path) for path in files if re.match(r"(?i)LWC_AEAD_KAT.*\.txt$", path.name)]
    cases = [
        AnswerFiles(path) for path in files if path.suffix.lower() == ".json" and _has_cases(path)
    ]
    return sorted(streams or nist or cases, key=rank)


def _opening(path: Path) -> str:
    with open_text(path) as file:
        return file.read(_OPENING)


def _has_cases(path: Path) -> bool:
    opening = _opening(path).lower()
    return all(f'"{key}"' in opening for key in ("cases", "key", "nonce"))


def _read_streams(place: Path) -> AnswerFiles:
    pdi, sdi = bus_files(place, "pdi"), bus_files(place, "sdi")
    files = {path.name.lower(): path for path in place.iterdir() if path.is_file()}
    io = re.search(r"(?i)io \(W, ?S?W\)\s*-\s*[\[(](\d+),\s*(\d+)", _opening(pdi[0]))
    widths = (int(io[1]), int(io[2])) if io else None
    answers = AnswerFiles(place, widths, only_hashes=not _KEY.search(source_text(sdi[0])))
    if sequential := files.get("sharedpdi.txt"):
        count = re.search(r"NUM\s*=\s*(\d+)", source_text(sequential))
        return replace(answers, shares=int(count[1]) if count else None, sequential=True)
    counts = [count for count in map(shares_of, pdi) if count > 1]
    return replace(answers, shares=counts[0] if len(counts) == 1 else None)


@dataclass(frozen=True)
class ShapeClues:
    selection: Selection
    hints: Hints
    answers: AnswerFiles | None
    ports: Mapping[str, int]
    """The width of each input. Empty if synthesis failed."""

    def constant(self, name: str) -> int | None:
        """What the design file, the top's file, or else the packages and headers give that name."""
        for key, value in self.hints.parameters.items():
            if re.fullmatch(name, key.lower()) and isinstance(value, int):
                return int(value)
        assignment = rf"(?:\b{name}\s*(?::\s*\w+\s*:)?=|`define\s+{name}\s)"
        pattern = re.compile(rf"{assignment}\s*(\d+|true|false)[ \t]*(?=[;,)\r\n])(?!\)\s*[\w?])")
        shared = [source for source in self.selection.sources if not source.modules]
        for sources in [self.selection.top_file], shared:
            found = {value for source in sources for value in pattern.findall(source.code)}
            if len(found) == 1:
                return int(found.pop().replace("true", "1").replace("false", "0"))
        return None

    def stated_width(self, bus: str) -> int | None:
        vectors = self.answers and self.answers.widths
        widths = [
            self.constant("(?:g_)?w" if bus == "pdi" else "(?:g_)?sw"),
            self.hints.number(f"lwc.ports.{bus}.bit_width"),
            vectors[bus == "sdi"] if vectors else None,
        ]
        return next((width for width in widths if width and width % 8 == 0), None)

    def stated_shares(self, bus: str) -> list[int]:
        counts = [self.constant(f"{bus}_shares"), self.hints.number(f"lwc.ports.{bus}.num_shares")]
        return [count for count in counts if count]


def describe_buses(draft: Draft, evidence: ShapeClues) -> None:
    ports, hints, top = evidence.ports, evidence.hints, evidence.selection.top.lower()
    stated_bits = evidence.constant("rw") or hints.number("lwc.ports.rdi.bit_width") or 0
    has_rdi = "rdi_data" in (ports or evidence.selection.top_file.code)
    random_bits = ports.get("rdi_data", stated_bits) if has_rdi else 0

    counts = evidence.stated_shares("pdi")
    masked = has_rdi or top == "lwc_sca" or max(counts, default=1) > 1
    answers = evidence.answers
    if masked:
        others = [evidence.constant("(?:g_|n_|num_)?shares"), answers and answers.shares]
        counts += [count for count in others if count]
    port, stated = ports.get("pdi_data"), evidence.stated_width("pdi") or _LWC_WIDTH
    dialect = answers is not None and answers.sequential
    sequential = masked and (port or stated) <= stated and (dialect or top != "lwc_sca")
    sequential &= dialect or port is not None

    width, shares = _split(port, stated, counts, sequential) if masked else (port or stated, 1)
    draft.values |= {"width": width, "shares": shares}
    if sequential and not counts:
        draft.ask("shares", "nothing states how many transfers one word takes on pdi")
    elif masked and shares not in counts and (shares == 1 or not evidence.stated_width("pdi")):
        draft.ask("shares", "nothing states the number of shares, or the width of one")
    elif not masked and top != "aead" and width > max(stated, _LWC_WIDTH):
        draft.ask("shares", f"pdi_data has {width} bits, which may be several shares")

    port, stated = ports.get("sdi_data"), evidence.stated_width("sdi") or width
    counts = [*evidence.stated_shares("sdi"), *([shares] if port in (None, width * shares) else [])]
    counts += [shares] if sequential else []
    key = _split(port, stated, counts, sequential) if masked else (port or stated, 1)
    for name, value, usual in zip(("sdi_width", "sdi_shares"), key, (width, shares), strict=True):
        if value != usual:
            draft.values[name] = value
    if sequential:
        draft.values["sharing"] = "sequential"
    if random_bits:
        draft.values["random_bits"] = random_bits
    elif has_rdi:
        draft.ask("random_bits", "it is the width of rdi_data")


def _split(port: int | None, stated: int, counts: list[int], sequential: bool) -> tuple[int, int]:
    """The width of one share, and the number of shares."""
    if port is None or sequential:
        return port or stated, counts[0] if counts else 1
    for count in [*counts, port // stated]:
        if count and port % (8 * count) == 0:
            return port // count, count
    return port, 1


def describe_reset(draft: Draft, evidence: ShapeClues) -> None:
    code = " ".join(source.code for source in evidence.selection.sources)
    stated = evidence.hints.values.get("rtl.reset.active_high")
    switch = evidence.constant("(?:g_)?async_rstn")
    low = re.search(r"negedge\s+rst\b|if\s*\(?\s*(?:[!~]\s*rst\s*\)|rst\s*==?\s*(?:'|1'b)?0)", code)
    high = re.search(r"posedge\s+rst\b|if\s*\(?\s*rst\s*(?:\)|==?\s*(?:'|1'b)?1(?!'b0))", code)
    if switch is not None:
        is_low = bool(switch)
    elif bool(low) != bool(high):
        is_low = bool(low)
    else:
        is_low = stated is False
        if low and stated is None:
            draft.ask("reset", 'the sources test rst both ways; it is "high" or "low"')
    if is_low:
        draft.values["reset"] = "low"


def draft_core(folder: Path, design: Path | None, top: str | None) -> Draft:
    """Both paths are absolute. A top without the API's buses gets the ports interface."""
    draft, files = Draft(_KEYS, {"name": folder.name}), files_under(folder)
    hints = choose_design(draft, folder, files, design, top)
    selection = select(folder, files, hints, top, _TOPS)
    draft.values |= {"top": selection.top, "sources": []}
    describe_parameters(draft, hints, selection)
    keep_settings(draft, folder, selection.top, has_parameters=hints.path is not None)
    hdl = describe_design(draft, folder, files, selection)
    if not selection.has_api:
        return describe_ports(draft, hdl)
    ports = input_ports(draft, hdl)
    absent = [name for name in API_INPUTS if name not in ports]
    if ports and absent:
        draft.ask("top", f"{selection.top} lacks the API's input {some_of(absent)}")
    if "fdi_data" in ports:
        draft.ask("top", "fdi_data is a port of a two-pass core, and those are not supported")

    sources = [source.path for source in selection.sources]
    answers = find_answers(files, folder, hints, sources, ports.get("pdi_data"))
    # A core that takes sources from its repository is a part of it, and so are its vectors.
    borrows = any(folder not in path.parents for path in sources)
    if not answers and borrows and (repository := repository_around(folder)):
        around = files_under(repository)
        answers = find_answers(around, folder, hints, sources, ports.get("pdi_data"))
    _describe_answers(draft, folder, hints, answers)
    evidence = ShapeClues(selection, hints, answers[0] if answers else None, ports)
    describe_buses(draft, evidence)
    describe_reset(draft, evidence)
    return draft


def _describe_answers(draft: Draft, folder: Path, hints: Hints, answers: list[AnswerFiles]) -> None:
    if answers:
        first, *others = (relative(each.path, folder) for each in answers)
        draft.values["vectors"] = first
        if others:
            draft.choices.append(f"Chose the vectors in {first} over {some_of(others)}.")
    elif cipher := _built_in_cipher(hints.text("lwc.aead.algorithm")):
        draft.values["cipher"] = cipher
    else:
        draft.ask(
            "vectors",
            "found no folder with pdi.txt, sdi.txt and do.txt or their shared forms, and no "
            "LWC_AEAD_KAT or JSON file; or set `cipher` to a reference model",
        )
    # Only pdi.txt shows in which order the core takes its segments.
    sequence = hints.values.get("lwc.aead.input_sequence.encrypt")
    if isinstance(sequence, list) and not (answers and answers[0].path.is_dir()):
        stated = [str(name) for name in sequence if name != "tag"]
        if stated[:2] != ["npub", "ad"] or len(stated) != 3:
            draft.ask("order", f"the design file has {', '.join(stated)}")


def _built_in_cipher(algorithm: str) -> str | None:
    """Design files use SUPERCOP's names, such as ascon128v12."""
    bare = re.sub(r"v\d+$|[^a-z0-9]", "", algorithm.lower())
    return next((name for name in known_answer_files() if name.replace("-", "") == bare), None)
