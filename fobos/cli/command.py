"""A command whose help is enough to use it, and whose options take quantities."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from fobos.errors import InputError
from fobos.quantities import Unit

ERROR_STATUS = 2
INTERRUPTED_STATUS = 130
VERDICT_STATUS = {"no-leakage": 0, "leakage": 1, "inconclusive": 3}
VERDICTS = {status: verdict for verdict, status in VERDICT_STATUS.items()}

_ARGUMENTS = {
    "CORE": "a built-in name (see fobos list cores), or a core.toml or its folder",
    "RUN": "a run file, from fobos capture or fobos import",
    "KIND": "core, recipe, bench, study or notebook",
}


class Quantity(click.ParamType):
    name = "quantity"

    def __init__(self, unit: Unit, least: float | None = None, most: float | None = None) -> None:
        self.unit, self._least, self._most = unit, least, most

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            number = self.unit.parse(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)
        if self._least is not None and number < self._least:
            self.fail(f"{value!r} is less than {self._least:,}", param, ctx)
        if self._most is not None and number > self._most:
            self.fail(f"{value!r} is more than {self._most:,}", param, ctx)
        return number


def quantity_option(
    *names: str,
    unit: Unit,
    help: str,
    least: float | None = None,
    most: float | None = None,
    **settings: Any,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Its help gets the unit and an example."""
    forms = f"In {unit.bare}; for example {unit.example}."
    if unit.whole:
        forms = f"For example {unit.example}."
    kind = Quantity(unit, least, most)
    return click.option(*names, type=kind, help=f"{help} {forms}", **settings)


class Command(click.Command):
    def __init__(
        self, *arguments: Any, examples: Sequence[str], statuses: Mapping[int, str], **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self.examples, self.statuses = examples, {0: "done", ERROR_STATUS: "error", **statuses}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """The shell splits `--clock 781 kHz`, so the unit is joined to its number again."""
        units = {
            name: param.type.unit
            for param in self.params
            if isinstance(param.type, Quantity)
            for name in param.opts
        }
        words: list[str] = []
        for word in args:
            # The option is the last word but one, or starts the last: --clock=781
            before = [part for earlier in words[-2:] for part in earlier.split("=", 1)]
            unit = units.get(before[-2]) if len(before) > 1 else None
            if unit and unit.names(word) and not Path(word).exists():
                words[-1] += f" {word}"
            else:
                words.append(word)
        return super().parse_args(ctx, words)

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        super().format_help_text(ctx, formatter)
        names = [piece.strip("[.]") for piece in self.collect_usage_pieces(ctx)]
        if known := [f"{name} is {_ARGUMENTS[name]}." for name in names if name in _ARGUMENTS]:
            formatter.write_paragraph()
            with formatter.indentation():
                formatter.write_text(" ".join(known))

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Exit status"):
            formatter.write_dl([(str(code), text) for code, text in sorted(self.statuses.items())])
        with formatter.section("Examples" if len(self.examples) > 1 else "Example"):
            # Unwrapped, so that they can be pasted.
            formatter.write("".join(f"  {example}\n" for example in self.examples))


def command(
    *examples: str, name: str | None = None, statuses: Mapping[int, str] | None = None
) -> Callable[[Callable[..., Any]], Command]:
    """`statuses` explains the exit statuses, where they are more than done and error."""
    return click.command(name, cls=Command, examples=examples, statuses=statuses or {})
