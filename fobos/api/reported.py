"""Results that write their own report."""

from pathlib import Path

from fobos.api.display import Card, Shown
from fobos.errors import InputError
from fobos.files import refuse_existing, replacing
from fobos.report.account import Account
from fobos.report.files import is_report
from fobos.report.wording import provenance


class Reported(Shown):
    def account(self) -> Account:
        raise NotImplementedError

    def card(self) -> Card:
        told = self.account()
        verdict = getattr(self, "verdict", None)
        title = told.title if verdict else f"{told.title}: {told.headline}"
        return Card(title, verdict, told.explanation, table=told.table, scope=told.scope)

    def write_report(self, path: str | Path, force: bool = False) -> Path:
        """One HTML file that needs nothing else. Unless forced, it replaces only a report."""
        from fobos.report.page import fill  # matplotlib is slow to load

        path, told = Path(path), self.account()
        check_report(path, told.run.path, force)
        page = fill(
            "statistic.html",
            self.figures(),
            title=told.title,
            verdict=told.headline,
            explanation=told.explanation,
            scope=told.scope,
            account=told,
            provenance=provenance(told.run),
        )
        with replacing(path) as draft:
            draft.write_text(page, encoding="utf-8")
        return path


def check_report(path: Path, run: Path, force: bool) -> None:
    if path.resolve() == run.resolve():
        raise InputError(f"{path} is the run itself; give the report another name")
    refuse_existing(path, force or is_report(path))
