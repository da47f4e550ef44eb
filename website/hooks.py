"""What MkDocs needs beyond its settings: the manual's pages, and the reference of commands."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import click
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from fobos.cli import TASKS, fobos

ROOT = Path(__file__).parent.parent
_LINK = re.compile(r"\[([^][]+)\]\(([^)#\s]+)\)")
_HELP_COLUMNS = 88


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Adds the pages under their paths in the repository, so that their links need no change."""
    for path in ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*")):
        name = path.relative_to(ROOT).as_posix()
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))
    files.append(File.generated(config, "commands.md", content="\n\n".join(_commands())))
    files.append(File.generated(config, "iframe-worker.js", content=_search_worker(files)))


def on_page_markdown(markdown: str, page: Page, files: Files, **_: object) -> str:
    """Turns each link to a file that the site does not carry into that file's path."""

    def plain(link: re.Match[str]) -> str:
        text, target = link.groups()
        path = posixpath.normpath(posixpath.join(posixpath.dirname(page.file.src_uri), target))
        if path in files.src_uris or not (ROOT / path).exists():
            return link[0]  # MkDocs checks it
        return f"`{path}`" if path.endswith(text.strip("`/")) else f"{text} (`{path}`)"

    return _LINK.sub(plain, markdown)


def _commands() -> Iterator[str]:
    program = click.Context(
        fobos, info_name="fobos", terminal_width=_HELP_COLUMNS, **fobos.context_settings
    )
    yield "# Commands"
    yield "This page shows what `--help` prints for the program and for each of its commands."
    yield f"```text\n{program.get_help()}\n```"
    for task, names in TASKS.items():
        yield f"## {task}"
        for name in names:
            yield from _help(fobos.commands[name], name, program)


def _help(command: click.Command, name: str, parent: click.Context) -> Iterator[str]:
    context = click.Context(command, parent, name)
    if isinstance(command, click.Group):
        for word, member in command.commands.items():
            yield from _help(member, word, context)
    else:
        yield f"### {context.command_path}\n\n```text\n{context.get_help()}\n```"


def _search_worker(files: Files) -> str:
    """A page at file:// may not start a worker from a file, but it may from a string."""
    (worker,) = (file for file in files if re.search(r"workers/search\..*\.js$", file.src_uri))
    return (
        f"const searchWorker = new Blob([{json.dumps(worker.content_string)}]);\n"
        "Worker = class extends Worker {\n"
        "  constructor() { super(URL.createObjectURL(searchWorker)); }\n"
        "};\n"
    )
