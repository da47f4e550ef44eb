"""Widths, shares and reset. The ports have the last word, but cannot tell shares from width."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from fobos.cores.discovery.answers import Answers
from fobos.cores.discovery.draft import Draft
from fobos.cores.discovery.hints import Hints
from fobos.cores.discovery.selection import Selection

_LWC_WIDTH = 32  # the usual one, and the widest that the LWC API has


@dataclass(frozen=True)
class Evidence:
    selection: Selection
    hints: Hints
    answers: Answers | None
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


def describe_buses(draft: Draft, evidence: Evidence) -> None:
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
        draft.doubt("shares", "nothing states how many transfers one word takes on pdi")
    elif masked and shares not in counts and (shares == 1 or not evidence.stated_width("pdi")):
        draft.doubt("shares", "nothing states the number of shares, or the width of one")
    elif not masked and top != "aead" and width > max(stated, _LWC_WIDTH):
        draft.doubt("shares", f"pdi_data has {width} bits, which may be several shares")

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
        draft.doubt("random_bits", "it is the width of rdi_data")


def _split(port: int | None, stated: int, counts: list[int], sequential: bool) -> tuple[int, int]:
    """The width of one share, and the number of shares."""
    if port is None or sequential:
        return port or stated, counts[0] if counts else 1
    for count in [*counts, port // stated]:
        if count and port % (8 * count) == 0:
            return port // count, count
    return port, 1


def describe_reset(draft: Draft, evidence: Evidence) -> None:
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
            draft.doubt("reset", 'the sources test rst both ways; it is "high" or "low"')
    if is_low:
        draft.values["reset"] = "low"
