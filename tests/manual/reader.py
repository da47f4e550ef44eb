"""Follows a page from top to bottom, as its reader would."""

import ast
import inspect
import re
import subprocess
import sys
import time
from collections import UserString
from contextlib import ExitStack
from pathlib import Path

import fobos
from tests.manual.fence import Fence
from tests.manual.scaling import scaled
from tests.manual.unrun import is_unrun

_OUTPUT_OPTIONS = "-o", "--output", "--report", "--figure", "--figures", "--bench-out"
_START_TIMEOUT_S = 600  # with cold caches


class Reader(ExitStack):
    """Leaving it stops whatever the page has started."""

    def __init__(self, cli, monkeypatch):
        super().__init__()
        self.cli, self.monkeypatch, self.fence = cli, monkeypatch, Fence(monkeypatch)
        self.names = {"fobos": fobos}
        """Of the page's Python."""
        self.shown = []
        """The values of its bare expressions."""
        self.results = {}
        """By the name of each function of `fobos`, what the page's calls of it gave."""
        self.printed = {}
        """By command."""
        self.edits = []
        """The file and line of each diff that applied."""
        self.stand_ins = {}
        """For an address in the page, the one to use."""
        for name in fobos.__all__:
            if inspect.isfunction(function := getattr(fobos, name)):
                monkeypatch.setattr(fobos, name, self._recorded(name, scaled(name, function)))

    def follow(self, page, given, leaking=()):
        """`given` makes each thing that the page takes for granted, just before its first use.

        `leaking` has the starts of the commands that exit with 1 because of what was given.
        """
        self._given, self._leaking = dict(given), tuple(leaking)
        for block in page.blocks:
            if block.file:
                Path(block.file).parent.mkdir(exist_ok=True)
                Path(block.file).write_text(block.text, encoding="utf-8")
        for block in page.blocks:
            if block.language == "sh":
                for command in block.commands():
                    self._shell(command)
            elif block.language == "python" and not block.file:
                self._python(block.text, page.name)
            elif block.language == "diff":
                self.edit(block.text)
        assert not self._given, f"{page.name} no longer uses {list(self._given)}"

    def verdicts(self, function):
        return [result.verdict for result in self.results[function]]

    def _recorded(self, name, function):
        def recording(*arguments, **options):
            result = function(*arguments, **options)
            self.results.setdefault(name, []).append(result)
            return result

        return recording

    def _prepared(self, text):
        used = re.sub(r" -o \S+", "", text)
        for name in [*self._given]:
            if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", used):
                results, self.results = self.results, {}
                self._given.pop(name)(self, name)
                self.results = results
        return self._with_stand_ins(text)

    def _with_stand_ins(self, text):
        for example, address in self.stand_ins.items():
            text = text.replace(example, address)
        return text

    def _shell(self, command):
        if is_unrun(command):
            return
        program, *words = command.words
        assert program == "fobos", f"`{command}` is not run; if it cannot be, list it in unrun.py"
        self._prepared(str(command))
        words = [*map(self._with_stand_ins, words)]
        if words[0] == "emulate":
            self._serve(words)
        else:
            result = self.cli(*map(UserString, words))  # a plain string would be split again
            stated = re.search(r"exit status (\d)", command.remark)
            expected = int(stated[1]) if stated else int(str(command).startswith(self._leaking))
            assert result.status == expected, f"{command}\n{result.out}{result.err}"
            assert result.json if "--json" in words else result.out, command
            self.printed[str(command)] = result.out
        outputs = [words[at + 1] for at, word in enumerate(words) if word in _OUTPUT_OPTIONS]
        for output in outputs + re.findall(r"writes (\S+\.\w+)", command.remark):
            assert Path(output).exists(), f"`{command}` did not write {output}"

    def _serve(self, words):
        """As in a second terminal."""
        bench = Path(words[words.index("--bench-out") + 1])
        server = self.enter_context(subprocess.Popen([sys.executable, "-m", "fobos", *words]))
        self.callback(server.terminate)
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not bench.exists():
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        self.fence.admit(bench.read_text())

    def _python(self, text, name):
        """As in a notebook."""
        for statement in ast.parse(self._prepared(text)).body:
            if isinstance(statement, ast.Expr):
                code = compile(ast.Expression(statement.value), name, "eval")
                self.shown.append(eval(code, self.names))
            else:
                exec(compile(ast.Module([statement], []), name, "exec"), self.names)

    def edit(self, diff):
        old, new = (line[1:] for line in diff.splitlines())
        for source in Path().glob("*/*.v*"):
            if old in (lines := source.read_text().splitlines()):
                self.edits.append((source.name, lines.index(old) + 1))
                source.write_text(source.read_text().replace(old, new))
