"""A command whose help is enough to use it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from fobos.cli.values import with_units_joined

ERROR_STATUS = 2
INTERRUPTED_STATUS = 130
VERDICT_STATUS = {"no-leakage": 0, "leakage": 1, "inconclusive": 3}
VERDICTS = {status: verdict for verdict, status in VERDICT_STATUS.items()}

_ARGUMENTS = {
    "CORE": "the name of a built-in core (see fobos list cores), or a core.toml or its folder",
    "RUN": "a run file, which holds traces from fobos capture or fobos import",
    "KIND": "core, recipe, bench, study or notebook",
}


class Command(click.Command):
    def __init__(
        self, *arguments: Any, examples: Sequence[str], statuses: Mapping[int, str], **settings: Any
    ) -> None:
        super().__init__(*arguments, **settings)
        self.examples, self.statuses = examples, {0: "done", ERROR_STATUS: "error", **statuses}

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_units_joined(args, self.params))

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
