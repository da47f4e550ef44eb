"""Joining the languages: an instance that one front end leaves open is built by another."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from fobos.cores.languages.frontends import STUB_PORT_BITS, UNSET, elaborate
from fobos.cores.languages.units import NAME, Unit, find_unit, spelling
from fobos.cores.languages.values import Bits, Value, of_rtlil
from fobos.cores.languages.workspace import Workspace
from fobos.errors import CoreError

_MODULE = re.compile(r"^((?:attribute .*\n)*)module (\S+)\n(?: .*\n|\n)*end\n", re.MULTILINE)
_INSTANCE = re.compile(
    r"^((?:  attribute .*\n)*)  cell (\\\S+|\$paramod\S+) (\S+)\n((?:    .*\n)*)", re.MULTILINE
)
_PARAMETER = re.compile(r"    parameter ((?:\w+ )*)\\?(\S+) (.*)\n")
_PORT = re.compile(
    r"^  wire (?:width (\d+) )?.*?(?:input|output|inout) \d+ .*?\\(\S+)$", re.MULTILINE
)
_DEEPEST = 20


class Linker:
    def __init__(self, space: Workspace, has_library: bool) -> None:
        self._space, self._has_library = space, has_library
        self._modules: dict[str, str] = {}
        self._built: dict[tuple[str, str, str], str] = {}
        self._taken: Counter[str] = Counter()

    def link(self, top: Unit, parameters: Mapping[str, Value]) -> str:
        """The whole design as RTLIL, in which the top module has that unit's name."""
        self._build(top, parameters, 0)
        return "".join(self._modules.values())

    def _build(self, unit: Unit, parameters: Mapping[str, Value], depth: int) -> str:
        """Returns the name of its module."""
        key = unit.language, unit.name, repr(sorted(parameters.items()))
        if key in self._built:
            return self._built[key]
        if depth > _DEEPEST:
            raise CoreError(f"{unit.name} instantiates itself without end")
        text, top = elaborate(self._space, unit, parameters)
        own = [
            module
            for module in _MODULE.finditer(text)
            if "\\blackbox" not in module[1] or not self._foreign(module[2][1:], unit)
        ]
        names = {
            module[2]: self._unique(f"\\{unit.name}" if module[2] == top else module[2])
            for module in sorted(own, key=lambda module: module[2] != top)
        }

        def bound(instance: re.Match[str]) -> str:
            attributes, kind, name, body = instance.groups()
            if kind in names:
                kind = names[kind]
            else:
                kind, body = self._cross(unit, instance, depth)
            return f"{attributes}  cell {kind} {name}\n{body}"

        for module in own:
            text = module[0].replace(f"module {module[2]}\n", f"module {names[module[2]]}\n", 1)
            text = text.replace("attribute \\top 1\n", "")
            self._modules[names[module[2]]] = _INSTANCE.sub(bound, text)
        self._built[key] = names[top]
        return names[top]

    def _unique(self, name: str) -> str:
        """Parts may each have a module of the same name."""
        self._taken[name] += 1
        return name if self._taken[name] == 1 else f"{name}${self._taken[name]}"

    def _foreign(self, name: str, parent: Unit) -> Unit | None:
        others = [unit for unit in self._space.units if unit.language != parent.language]
        return find_unit(others, name)

    def _cross(self, parent: Unit, instance: re.Match[str], depth: int) -> tuple[str, str]:
        """The type and the connections for an instance of a unit in another language."""
        attributes, kind, _, body = instance.groups()
        source = re.search(r'\\src "([^:"]+:\d+)', attributes)
        place = source[1] if source else parent.copy.name
        child = self._foreign(kind[1:], parent)
        if child is None and self._has_library:
            return kind, body
        if child is None:
            raise CoreError(f"{place}: no source declares {kind[1:]}; add its file to `sources`")

        parameters = {}
        for flags, name, text in _PARAMETER.findall(body):
            value = of_rtlil(name, flags, text)
            if value not in (UNSET, _UNSET_BITS):
                name = _parameter_name(child, name, place)
                parameters[name] = self._signed(name, value) if parent.language == "vhdl" else value
        module = self._build(child, parameters, depth + 1)
        widths = {name: int(bits or 1) for bits, name in _PORT.findall(self._modules[module])}
        if parent.language == "systemverilog" and max(widths.values()) > STUB_PORT_BITS:
            raise CoreError(f"{place}: {child.name} has a port of over {STUB_PORT_BITS:,} bits")

        # Neither GHDL nor slang keeps the order of the ports.
        words = dict.fromkeys(word.lower() for word in re.findall(NAME, child.header))
        ordered = [port for word in words if (port := spelling(word, widths))]
        by_position = {f"${position}": port for position, port in enumerate(ordered, 1)}

        def connected(match: re.Match[str]) -> str:
            if (port := by_position.get(match[1]) or spelling(match[1], widths)) is None:
                raise CoreError(f"{place}: {child.name} has no port named {match[1]}")
            return f"    connect \\{port} "

        return module, re.sub(r"    connect \\?(\S+) ", connected, _PARAMETER.sub("", body))

    def _signed(self, name: str, value: Value) -> Value:
        """GHDL prints an integer as 32 bits without a sign."""
        integer = re.compile(rf"\b{name}\b[\w\s,]*:\s*(integer|natural|positive)\b", re.IGNORECASE)
        files = (copy for copy in self._space.copies if copy.language == "vhdl")
        if isinstance(value, Bits) and len(value.digits) == 32:
            return replace(value, signed=any(integer.search(copy.code) for copy in files))
        return value


_UNSET_BITS = Bits("".join(f"{byte:08b}" for byte in UNSET.encode()))


def _parameter_name(child: Unit, name: str, place: str) -> str:
    if re.fullmatch(NAME, name):
        return child.parameter(name)
    by_position = {f"${n}": generic for n, generic in enumerate(child.interface("generic"), 1)}
    if name not in by_position:
        raise CoreError(f"{place}: set the parameters of {child.name} by name")
    return by_position[name]
