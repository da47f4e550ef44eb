"""What each page takes for granted, and what it says that its commands do.

A page's module has its name. In it, `GIVEN` has a maker for each file that the page uses without
making it, and `LEAKING` the starts of the commands that exit with 1 because of those files. Each
function whose name begins with `check_` gets the reader after the page's last block.
"""

import importlib
import pkgutil

from tests.manual.pages import PAGES

MODULES = {module.name for module in pkgutil.iter_modules(__path__)}


def module_name(page):
    return page.path.stem.lower().replace("-", "_")


def claims_of(page):
    """The names that the page's module defines."""
    name = module_name(page)
    return vars(importlib.import_module(f"{__name__}.{name}")) if name in MODULES else {}


def assert_json_is_documented(reader, page, command):
    keys = set(reader.cli(command, "--json").json)
    assert not keys - set(PAGES[page].spans), f"{page} lacks keys of `{command} --json`"
