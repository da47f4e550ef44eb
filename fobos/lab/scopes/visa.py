"""A SCPI oscilloscope over VISA, and the choice of the driver that speaks its dialect."""

from importlib.metadata import EntryPoint, entry_points

from fobos.errors import LabError, TransientError
from fobos.lab.scopes.capture import Capture, Setup
from fobos.lab.scopes.driver import Driver, Span
from fobos.lab.scopes.keysight import Keysight
from fobos.lab.scopes.lecroy import LeCroy
from fobos.lab.scopes.link import Link
from fobos.lab.scopes.panel import SLACK
from fobos.lab.scopes.rigol import Rigol
from fobos.lab.scopes.settings import ScopeSettings
from fobos.lab.scopes.tektronix import Tektronix
from fobos.lab.scopes.transports import connect
from fobos.lab.target import TooLongError

_EMULATED_SERIAL = "EMULATED"  # the third field of *IDN?
_GROUP = "fobos.scopes"
_BUILT_IN: dict[str, type[Driver]] = {
    "keysight": Keysight,
    "tektronix": Tektronix,
    "rigol": Rigol,
    "lecroy": LeCroy,
}


class VisaScope:
    """The `Scope` at a VISA address. It checks what only the instrument's commands can show."""

    synchronous = False
    _span: Span

    def __init__(self, settings: ScopeSettings) -> None:
        self._settings, self.sample_rate_hz = settings, settings.sample_rate_hz
        self._connect()

    def configure(self, start_s: float, length_s: float, segments: int) -> Setup:
        rate = self._settings.sample_rate_hz
        # The sample clock is not locked to the trigger, and scopes round the delay.
        margin = 2 / rate + length_s / 200
        # No scope delays a record to end before its trigger.
        first, last = start_s - margin, max(start_s + length_s, 0) + margin
        self._driver.forget()
        span = self._driver.configure(first, last - first, segments)
        if span.sample_rate_hz < rate * (1 - SLACK):
            raise TooLongError(
                f"samples {length_s:g} s at only {span.sample_rate_hz:g} Hz, not {rate:g} Hz; "
                "lower sample_rate_hz or shorten the window"
            )
        end_s = span.start_s + span.length_s
        if span.start_s > start_s - 1 / rate or end_s < start_s + length_s + 1 / rate:
            raise LabError(
                f"records from {span.start_s:g} s to {end_s:g} s, "
                f"not from {start_s:g} s to {start_s + length_s:g} s"
            )
        if changes := self._driver.changes():
            raise LabError(f"one setting undid another: {', '.join(changes)}")
        self._driver.readback |= {"sample_rate_hz": span.sample_rate_hz, "segments": span.segments}
        self._span = span
        busy_s = max(end_s, 0) - min(span.start_s, 0)
        return Setup(
            span.segments,
            dict(self._driver.readback),
            busy_s + self._driver.rearm_s,
            self._driver.finest_range_volts * self._settings.attenuation,
        )

    def arm(self) -> None:
        self._driver.start()
        if not self._driver.poll(self._driver.is_ready, self._settings.timeout_s):
            raise TransientError(
                f"was not seen ready within {self._settings.timeout_s:g} s: "
                "it did not arm, or it triggered by itself at once"
            )

    def is_done(self) -> bool:
        return self._driver.is_done()

    def wait(self, timeout_s: float) -> bool:
        return self._driver.poll(self._driver.is_done, timeout_s)

    def read(self) -> Capture:
        # First, because a turned knob is the cause of whatever else is wrong.
        if changes := self._driver.changes():
            raise TransientError(f"a setting changed during the run: {', '.join(changes)}")
        capture = self._driver.read(self._span)
        if errors := self._driver.errors():
            raise TransientError(f"reports {'; '.join(errors)}")
        return capture

    def reconnect(self) -> None:
        self.close()
        self._connect()

    def close(self) -> None:
        self._driver.link.close()

    def _connect(self) -> None:
        link = Link(connect(self._settings))
        try:
            identity = link.identify(self._settings.timeout_s)
            maker, model, *rest = (field.strip().upper() for field in identity.split(","))
            driver = find_driver(self._settings.driver, maker, model)
            self._driver = driver(link, self._settings, model)
        except BaseException:
            link.close()
            raise
        self.identity, self.emulated = identity, rest[:1] == [_EMULATED_SERIAL]


def find_driver(name: str | None, maker: str, model: str) -> type[Driver]:
    """Returns the driver of that name or, without one, the first that recognises the model."""
    plug_ins = {entry.name: entry for entry in entry_points(group=_GROUP)}
    names = list(dict.fromkeys([*_BUILT_IN, *sorted(plug_ins)]))

    def load(name: str) -> type[Driver]:
        return _BUILT_IN.get(name) or _load(plug_ins[name])

    if name in names:
        return load(name)
    if name is not None:
        raise LabError(f"there is no driver {name!r}; the drivers are {', '.join(names)}")
    for driver in map(load, names):
        if driver.recognises(maker, model):
            return driver
    for driver in map(load, names):
        if objection := driver.objection(maker, model):
            raise LabError(
                f"the {maker} {model} is not supported: {objection}; "
                "use another scope, or install a plug-in for it"
            )
    raise LabError(
        f"no driver knows the {maker} {model}; install a plug-in, "
        f"or set driver to one of {', '.join(names)}"
    )


def _load(entry: EntryPoint) -> type[Driver]:
    try:
        driver = entry.load()
    except Exception as error:  # other people's code
        raise LabError(f"the plug-in {entry.name} does not load: {error}") from error
    if not (isinstance(driver, type) and issubclass(driver, Driver)):
        raise LabError(f"the plug-in {entry.name} is not a subclass of fobos.lab.scopes.Driver")
    return driver
