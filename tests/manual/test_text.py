"""What the manual names in running text exists: commands, options, functions, files and links."""

import ast
import inspect
import pkgutil
import re
import shlex
import tomllib

import click
import pytest

import fobos
from fobos import cli
from tests.manual.pages import PAGES
from tests.manual.unrun import UNRUN
from tests.support import ROOT

each_page = pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
ENTRY_POINT_GROUPS = "fobos.ciphers", "fobos.scopes"
WRITTEN = set(PAGES) - {"README.md"}


def leaves(group, name="fobos"):
    for word, command in group.commands.items():
        is_group = isinstance(command, click.Group)
        yield from leaves(command, f"{name} {word}") if is_group else [(f"{name} {word}", command)]


COMMANDS = dict(leaves(cli.fobos))
OPTIONS = {"--help", *(o for one in COMMANDS.values() for p in one.params for o in p.opts)}


def parse(words):
    """Running text may leave out what is required, and put capitals or a|b for a value.

    A file that it names need not exist.
    """
    command = cli.fobos
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        assert words[0] in command.commands, f"there is no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    if isinstance(command, click.Group) or "--help" in words:
        return
    try:
        command.make_context(command.name, list(words))
    except (click.MissingParameter, click.exceptions.NoArgsIsHelpError):
        pass
    except click.BadOptionUsage as error:
        assert error.option_name == words[-1], error
    except click.BadParameter as error:
        is_placeholder = any(word.isupper() or "|" in word for word in words)
        assert is_placeholder or isinstance(error.param.type, click.Path), error.format_message()


@each_page
def test_commands_parse(page):
    for command in page.commands:
        if command.words[0] == "fobos":
            parse(command.words[1:])
    for span in page.spans:
        first = span.split()[0]
        if first == "fobos":
            parse(shlex.split(span)[1:])
        elif first in cli.fobos.commands and " --" in span:
            parse(shlex.split(span))
        elif first.startswith("--"):
            assert set(re.findall(r"--[a-z-]+", span)) <= OPTIONS, span
        elif first == "make":
            assert f"\n{span.split()[1]}:" in (ROOT / "Makefile").read_text(), span


@pytest.mark.parametrize("text", ["captrue", "core lsit", "ttest --ordre 2", "ttest a --order 9"])
def test_a_wrong_command_does_not_parse(text):
    with pytest.raises((AssertionError, click.UsageError)):
        parse(text.split())


@each_page
def test_functions_and_their_keywords_exist(page):
    for span in page.spans:
        name, _, arguments = span.partition("(")
        if arguments and name in fobos.__all__:
            name = f"fobos.{name}"
        if re.fullmatch(r"fobos(\.\w+)+", name) and name not in ENTRY_POINT_GROUPS:
            thing = pkgutil.resolve_name(name)
            if keywords := re.findall(r"(\w+)=", arguments):
                inspect.signature(thing).bind_partial(**dict.fromkeys(keywords))


@each_page
def test_blocks_are_of_a_kind_that_is_run_or_read(page):
    for block in page.blocks:
        assert block.language in ("sh", "python", "diff", "toml", "verilog", "text")
        {"python": ast.parse, "toml": tomllib.loads}.get(block.language, str)(block.text)
    unrun = [page.prose, *(block.text for block in page.blocks if block.language == "text")]
    assert not re.search(
        r"(?m)^(?: {4,}|\t|\$ )(?:\$ )?(?:fobos|pip|make|python) ", "\n".join(unrun)
    )
    assert not re.search(r"(?m)^fobos [a-z]", "\n".join(unrun[1:]))


@each_page
def test_links_and_paths_lead_somewhere(page):
    for link in page.links:
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = (page.path.parent / file).resolve() if file else page.path
            assert target.exists(), link
            if anchor:
                assert anchor in PAGES[target.relative_to(ROOT).as_posix()].anchors, link
    for span in page.spans:
        for path in re.findall(r"(?:^| )((?:fobos|tests|hw|docs|\.ci)/[a-z0-9_./-]*)(?: |$)", span):
            assert (ROOT / path).exists(), span


def test_the_source_names_only_pages_that_exist():
    for folder in "fobos", "hw", "capture", "configs", "vectors", "analysis":
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".py", ".v", ".toml", ".html", ".ipynb"):
                named = re.findall(r"docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))
                assert set(named) <= set(PAGES), path


def test_the_manual_stays_short():
    assert len(WRITTEN) <= 22, "add to one of the pages instead"


def test_the_readme_and_the_site_lead_to_every_page():
    in_table = re.findall(r"(?m)^\| \[[^]]+\]\((docs/[^)#]+)\)", PAGES["README.md"].text)
    in_nav = re.findall(r"(?m)- (docs/\S+)$", (ROOT / "website/mkdocs.yml").read_text("utf-8"))
    assert set(in_table) == set(in_nav) == WRITTEN


def test_every_command_is_listed():
    assert not set(COMMANDS) - set(PAGES["docs/install.md"].spans)


@pytest.mark.parametrize("pattern", UNRUN)
def test_each_excuse_is_still_needed(pattern):
    assert any(re.fullmatch(pattern, str(one)) for page in PAGES.values() for one in page.commands)
