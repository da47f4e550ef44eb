"""A Yosys techmap that turns the rarer kinds of storage into those that the simulator knows."""

import itertools

STORAGE_MAP = "storage.v"


def storage_map() -> str:
    """Each becomes storage with one asynchronous load. As in Yosys's cells, reset beats set."""
    # A pin that nothing drives reads as zero.
    modules = ["module \\$_TBUF_ (input A, E, output Y); assign Y = A & E; endmodule"]
    for first, second in itertools.product("NP", repeat=2):
        set_or_reset = f"{_active('S', first)} | {_active('R', second)}"
        not_reset = f"~{_active('R', second)}"
        modules.append(_latch(f"$_SR_{first}{second}_", "S, R", set_or_reset, not_reset))
        for edge in "NP":
            flip_flop = f"\\$_ALDFF_{edge}P_ _TECHMAP_REPLACE_ (.C(C), .D(D), .Q(Q), "
            flip_flop += f".L({set_or_reset}), .AD({not_reset}));"
            modules.append(_module(f"$_DFFSR_{edge}{first}{second}_", "C, S, R, D", flip_flop))
            enable = f"{_active('E', edge)} | {set_or_reset}"
            value = f"{not_reset} & ({_active('S', first)} | D)"
            modules.append(
                _latch(f"$_DLATCHSR_{edge}{first}{second}_", "E, S, R, D", enable, value)
            )
        enable = f"{_active('E', first)} | {_active('R', second)}"
        for bit, value in enumerate((f"{not_reset} & D", f"{_active('R', second)} | D")):
            modules.append(_latch(f"$_DLATCH_{first}{second}{bit}_", "E, R, D", enable, value))
    return "\n".join(modules)


def _active(pin: str, polarity: str) -> str:
    return pin if polarity == "P" else f"(~{pin})"


def _latch(kind: str, inputs: str, enable: str, value: str) -> str:
    cell = f"\\$_DLATCH_P_ _TECHMAP_REPLACE_ (.E({enable}), .D({value}), .Q(Q));"
    return _module(kind, inputs, cell)


def _module(kind: str, inputs: str, body: str) -> str:
    return f"module \\{kind} (input {inputs}, output Q); {body} endmodule"
