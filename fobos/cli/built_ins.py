"""fobos list, fobos copy"""

import itertools
from typing import Any, get_args

import click

import fobos
from fobos.cli import common, output
from fobos.cli.command import command
from fobos.util.paths import BuiltInKind

_PLURALS = {
    "core": "cores",
    "recipe": "recipes",
    "bench": "benches",
    "study": "studies",
    "notebook": "notebooks",
}
_NEXT = {
    "core": "fobos core check {}",
    "recipe": "fobos capture ascon-128 --recipe {} -n 2000 -o run.h5",
    "bench": "fobos doctor --bench {}",
    "study": "fobos study {} -o results",
    "notebook": "jupyter lab {}",
}
_SIMULATE = "fobos capture ascon-128 --bench {} -n 2000 -o run.h5"  # a simulation needs no doctor


class _Kinds(click.Choice[str]):
    """In the singular or the plural."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        word = str(choice).lower()
        return next((kind for kind, plural in _PLURALS.items() if plural == word), word)


_KIND = _Kinds(get_args(BuiltInKind))


@command("fobos list", "fobos list recipes", name="list")
@click.argument("kind", metavar="[KIND]", type=_KIND, required=False)
@common.json_option
def list_built_ins(kind: BuiltInKind | None, as_json: bool) -> None:
    """List the built-in cores, recipes, benches and more.

    Wherever a command takes such a file, you can give the name of a built-in instead.
    """
    found = fobos.built_ins(kind)
    lines = []
    for each, group in itertools.groupby(found, lambda one: one.kind):
        summaries = output.as_lines({one.name: one.summary for one in group})
        lines += [*output.section(f"{_PLURALS[each].capitalize()}:", summaries), ""]
    lines.append(f"To edit one: fobos copy {kind or 'KIND'} NAME")
    output.show(as_json, {"built_ins": [vars(one) for one in found]}, lines)


@command("fobos copy core ascon-128-masked", "fobos copy bench lab -o lab.toml")
@click.argument("kind", metavar="KIND", type=_KIND)
@click.argument("name")
@click.option(
    "-o",
    "--output",
    type=common.PATH,
    show_default="my-NAME",
    help="The file to write or, for a core, the folder.",
)
@common.force_option
@common.json_option
def copy(as_json: bool, **options: Any) -> None:
    """Copy a built-in, to edit it.

    NAME is a name from fobos list. A core is copied to a folder with all the sources that it uses.
    To use the copy, give its path to a command, since NAME alone still means the built-in.
    """
    made = fobos.copy_built_in(**options)
    count = f", with {len(made.files)} files" if len(made.files) > 1 else ""
    is_virtual = (options["kind"], options["name"].lower()) == ("bench", "virtual")
    use = (_SIMULATE if is_virtual else _NEXT[options["kind"]]).format(output.quoted(made.path))
    output.show(as_json, vars(made), [f"Wrote {made.path}{count}", f"Edit it, and then: {use}"])


COMMANDS = [list_built_ins, copy]
