"""The manual's pages, taken apart."""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property

from tests.support import ROOT

_FENCE = re.compile(r"(?ms)^( *)(```+|~~~+)(.*?)\n(.*?)^ *\2$")
_FILE_NAME = re.compile(r"# (\S+\.\w+)\n")


@dataclass(frozen=True)
class Command:
    words: list[str]
    remark: str

    def __str__(self):
        return " ".join(self.words)


@dataclass(frozen=True)
class Block:
    language: str
    text: str

    @property
    def file(self):
        """The name in its first line, if it shows a file."""
        named = _FILE_NAME.match(self.text)
        return named and named[1]

    def commands(self):
        for line in self.text.replace("\\\n", " ").splitlines():
            text, remark = re.fullmatch(r"(.*?)(?:(?:^|\s)#(.*))?", line).groups("")
            *first, last = (shlex.split(part) for part in text.split("&&"))
            yield from (Command(words, "") for words in first)
            if last:
                yield Command(last, remark)


@dataclass(frozen=True)
class Page:
    name: str
    text: str

    @property
    def path(self):
        return ROOT / self.name

    @cached_property
    def blocks(self):
        return [
            Block(language.strip(), re.sub(f"(?m)^{indent}", "", text))
            for indent, _, language, text in _FENCE.findall(self.text)
        ]

    @cached_property
    def prose(self):
        return _FENCE.sub("", self.text)

    @property
    def commands(self):
        return [one for block in self.blocks if block.language == "sh" for one in block.commands()]

    @property
    def spans(self):
        """What stands between backticks in running text."""
        found = re.findall(r"`` .+? ``|`([^`]+)`", self.prose)
        return [" ".join(span.replace("\\|", "|").split()) for span in found if span]

    @property
    def links(self):
        text = re.sub(r"`[^`]*`", "", self.prose)
        return re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'src="([^"]+)"', text)

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        headings = re.findall(r"(?m)^#+ (.*)", self.prose)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


PAGES = {
    (name := path.relative_to(ROOT).as_posix()): Page(name, path.read_text(encoding="utf-8"))
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}

REFERENCE = [
    name
    for path in sorted((ROOT / "website/pages").glob("*.md"))
    for name in re.findall(r"(?m)^::: (\S+)", path.read_text(encoding="utf-8"))
]
"""The Python names whose docstrings the site shows."""
