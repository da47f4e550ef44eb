import json
from dataclasses import dataclass

import hypothesis
import pytest

from fobos.cli import main

hypothesis.settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=60
)
hypothesis.settings.load_profile("seeded")


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        return json.loads(self.out, parse_constant=refuse)

    def refused(self, *words):
        """One line that names the cause, and no traceback."""
        errors = [line for line in self.err.splitlines() if line.startswith("Error:")]
        assert (self.status, len(errors), self.out) == (2, 1, ""), self.err
        assert "Traceback" not in self.err
        assert all(word in errors[0] for word in words), errors[0]


@pytest.fixture
def small_batches(monkeypatch):
    """Of 512 traces, also for a small core, so that a short campaign has many jobs."""
    monkeypatch.setattr("fobos.capture.virtual._MOST_BLOCKS", 1)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs a command line in an empty folder. A string is split at its spaces."""
    monkeypatch.chdir(tmp_path)

    def run(*parts):
        words = [part.split() if isinstance(part, str) else [str(part)] for part in parts]
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([word for part in words for word in part])
        return Result(exit.value.code, *capsys.readouterr())

    return run
