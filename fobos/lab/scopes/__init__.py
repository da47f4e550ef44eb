"""Oscilloscopes over VISA: `open_scope` for users, `Driver` for those who add a family."""

from fobos.lab.scopes.capture import Capture, Setup
from fobos.lab.scopes.driver import Driver, Input, Span
from fobos.lab.scopes.scope import Scope, open_scope
from fobos.lab.scopes.settings import ScopeSettings

__all__ = ["Capture", "Driver", "Input", "Scope", "ScopeSettings", "Setup", "Span", "open_scope"]
