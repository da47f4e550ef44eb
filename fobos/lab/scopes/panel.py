"""Making a setting and proving that the scope took it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count, islice

from fobos.errors import LabError, TransientError
from fobos.lab.scopes.link import Link, number

SLACK = 1e-4  # of values that a scope prints with few digits or holds in single precision
_EVERY_FAMILYS_STEPS = (1, 1.25, 2, 2.5, 3.125, 4, 5, 6.25)
_SWITCH = {"ON": "1", "OFF": "0"}


def steps_from(least: float, mantissas: Sequence[float] = (1, 2, 5)) -> Iterator[float]:
    for exponent in count(math.floor(math.log10(least))):
        steps = (float(f"{mantissa}e{exponent}") for mantissa in mantissas)
        yield from (step for step in steps if step >= least * (1 - SLACK))


def is_word(reply: str, word: str) -> bool:
    """Whether a reply is a keyword such as "CHANnel1", in its short form, in full or between."""
    reply = reply.upper()
    short = "".join(letter for letter in word if not letter.islower())
    between = reply.startswith(short) and word.upper().startswith(reply)
    return between or reply in (short, word.upper(), _SWITCH.get(word))


class Panel(ABC):
    """A setting that is given a `name` is stored with the run, and checked after every capture."""

    joins_queries = False  # whether one message may hold several, with ";" between

    def __init__(self, link: Link) -> None:
        self.link = link
        self.readback: dict[str, str | float] = {}
        self._watched: dict[str, tuple[str, str]] = {}

    @abstractmethod
    def errors(self) -> list[str]:
        """Empties the scope's error queue, and returns its messages."""

    def command_for(self, header: str, value: str) -> str:
        return f"{header} {value}"

    def query_for(self, header: str) -> str:
        return f"{header}?"

    def get(self, header: str) -> str:
        return self.link.ask(self.query_for(header))

    def attempt(self, header: str, value: str) -> bool:
        """For what some models lack."""
        self.link.send(self.command_for(header, value))
        return not self.errors()

    def put(self, header: str, value: str) -> None:
        command = self.command_for(header, value)
        self.link.send(command)
        if errors := self.errors():
            raise LabError(f"refused {command}: {'; '.join(errors)}")

    def choose(self, header: str, word: str, name: str | None = None) -> None:
        """Sets `header` to the keyword `word`, and checks that the scope took it."""
        self.put(header, word)
        if not is_word(reply := self.get(header), word):
            raise LabError(f"ignored {header} {word}: it is still {reply}")
        if name:
            self.watch(name, header, reply, word.lower())

    def choose_if_present(self, header: str, word: str, name: str) -> None:
        """Does the same as `choose` for a feature that some models lack."""
        if self.attempt(header, word):
            self.choose(header, word, name)

    def adjust(self, header: str, value: float, tolerance: float, name: str | None = None) -> float:
        """Sets `header` to `value`, and returns what the scope took, within `tolerance`."""
        self.put(header, f"{value:.10g}")
        actual = number(reply := self.get(header))
        if abs(actual - value) > tolerance:
            raise LabError(f"ignored or limited {header} {value:g}: it is {actual:g}")
        if name:
            self.watch(name, header, reply, actual)
        return actual

    def at_least(
        self, header: str, least: float, name: str | None = None, refusal: type[LabError] = LabError
    ) -> float:
        """Sets `header` to `least` or more, and returns what the scope took.

        Scopes round either way to steps of their own, so this climbs until a step is enough.
        """
        unit = 10.0 ** (math.floor(math.log10(least)) - 1)
        two_digits = math.ceil(least / unit * (1 - SLACK)) * unit
        for value in (two_digits, *islice(steps_from(least, _EVERY_FAMILYS_STEPS), 9)):
            self.attempt(header, f"{value:.10g}")
            actual = number(reply := self.get(header))
            if actual >= least * (1 - SLACK):
                if name:
                    self.watch(name, header, reply, actual)
                return actual
        raise refusal(f"cannot set {header} to {least:g} or more: it is {actual:g}")

    def note(self, name: str, header: str) -> None:
        """Records the value of `header`, which is left as the user set it but must not change."""
        reply = self.get(header)
        self.watch(name, header, reply, reply)

    def watch(self, name: str, header: str, reply: str, value: str | float) -> None:
        self._watched[name] = (self.query_for(header), reply)
        self.readback[name] = value

    def changes(self) -> list[str]:
        queries = [query for query, _ in self._watched.values()]
        if self.joins_queries:
            replies = self.link.ask(";".join(queries)).split(";")
        else:
            replies = [self.link.ask(query) for query in queries]
        if len(replies) != len(queries):
            raise TransientError(f"{len(replies)} replies to {len(queries)} queries")
        return [
            f"{name} ({query} gave {before}, now {now})"
            for (name, (query, before)), now in zip(self._watched.items(), replies, strict=True)
            if now.strip() != before
        ]

    def forget(self) -> None:
        self.readback.clear()
        self._watched.clear()
