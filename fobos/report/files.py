"""The files that an assessment is written to."""

from pathlib import Path

FORMATS = ("png", "pdf", "svg")
MARK = '<meta name="generator" content="fobos">'


def figure_names(orders: int) -> list[str]:
    return [*(f"t-order-{order}" for order in range(1, orders + 1)), "growth", "means"]


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK.encode() in file.read(512)
