"""The [scope] table of a bench file. Only its numbers and fixed words reach a command."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from fobos.lab.scopes.capture import Scope
from fobos.lab.target import TargetBoard, TargetSettings
from fobos.util.files import Record
from fobos.util.units import IMPEDANCE, Gain, SampleRate, Seconds, Volts

_InputNumber = Annotated[int, Field(ge=1, le=8, strict=True)]
_Attenuation = Annotated[Gain, Field(gt=0)]


class AnyScopeSettings(Record):
    """The keys of every kind of scope. Each entry of `fobos.lab.settings.SCOPES` is a subclass."""

    connection_advice: ClassVar[str] = "check that it is on, and the cable"
    """What to do if the scope does not answer."""
    trigger_advice: ClassVar[str] = (
        "check the trigger cable and its ground, and trigger_source and trigger_volts"
    )
    """What to do if it misses triggers, or sees too many."""

    kind: str = "visa"
    coupling: Literal["dc", "ac"] = "dc"
    """The coupling of the signal's input, `"dc"` or `"ac"`."""
    segments: int = Field(100, ge=1, strict=True)
    """The largest number of traces in a batch. With 1, segmented memory is not used."""
    timeout_s: Seconds = Field(5.0, ge=0.001, le=3600)
    """How long to wait for a reply or for the scope to get ready, in seconds."""

    @property
    def name(self) -> str:
        """What error messages call the scope."""
        return f"oscilloscope {self.kind}"

    def keys_for(self, range_volts: float, centre_volts: float) -> dict[str, float]:
        """Returns the keys that would give such a screen, for the doctor to propose."""
        return {
            "range_volts": float(f"{range_volts:.2g}"),
            "centre_volts": float(f"{centre_volts:.3g}"),
        }

    @abstractmethod
    def check_target(self, target: TargetSettings) -> None:
        """Raises ValueError if the scope cannot record every clock cycle of that target."""

    @abstractmethod
    def connect(self, board: TargetBoard | None) -> Scope:
        """Connects to the scope. In a lab, `board` is the connected target.

        A device that is both scope and target returns `board` itself, or a part of it.
        """


class FreeRunningSettings(AnyScopeSettings):
    """The keys of a scope that has a sample clock of its own, and an input scaled in volts."""

    range_volts: Volts = Field(gt=0)
    """The height of the whole screen, in volts at the probe's tip."""
    centre_volts: Volts = 0.0
    """The voltage at the centre of the screen."""
    impedance_ohm: Annotated[Literal[50, 1000000], IMPEDANCE] = 1000000
    """The impedance of the signal's input: 50 or 1,000,000 ohms."""
    attenuation: _Attenuation = 1.0
    """The ratio of the signal's probe, such as 10 for a 10:1 probe."""
    trigger_volts: Volts = 1.5
    """The level of the trigger."""
    trigger_attenuation: _Attenuation = 1.0
    """The ratio of the probe on a trigger channel."""
    sample_rate_hz: SampleRate = Field(gt=0)
    """The lowest acceptable number of samples per second."""

    def check_target(self, target: TargetSettings) -> None:
        if self.sample_rate_hz < target.clock_hz:
            raise ValueError("sample_rate_hz is below clock_hz, so whole cycles would go unseen")


class ScopeSettings(FreeRunningSettings):
    """The settings of a SCPI oscilloscope, which are the keys of a bench file's `[scope]`.

    Give them as keyword arguments. `address`, `range_volts` and `sample_rate_hz` are required.
    """

    connection_advice = (
        "check that it is on, the cable, and the address, "
        "which has a form such as TCPIP0::HOST::5025::SOCKET"
    )

    address: str = Field(min_length=1)
    """The VISA address, such as `"TCPIP0::HOST::5025::SOCKET"`."""
    driver: str | None = None
    """The name of the driver. By default, it is chosen from the scope's reply to `*IDN?`."""
    visa_library: str = "@py"
    """`"@py"` for PyVISA-py, or `"@ivi"` or a path for a vendor's VISA library."""
    channel: _InputNumber = 1
    """The number of the input that has the signal."""
    trigger_source: Literal["external"] | int = "external"
    """`"external"`, or the number of the input that has the trigger. Its rising edge counts."""
    sample_bits: Literal[8, 16] | None = None
    """Whether samples are transferred with 8 or 16 bits. By default, the model decides."""
    poll_s: Seconds = Field(0.002, gt=0, le=10)
    """The first pause between two polls of the scope, in seconds. It grows to 0.1 s."""

    @field_validator("trigger_source", mode="before")
    @classmethod
    def _names_an_input(cls, source: object) -> object:
        if source != "external" and not (type(source) is int and 1 <= source <= 8):
            raise ValueError('must be "external" or a channel from 1 to 8')
        return source

    @model_validator(mode="after")
    def _trigger_has_its_own_input(self) -> Self:
        if self.trigger_source == self.channel:
            raise ValueError("trigger_source and channel must be different inputs")
        return self

    @property
    def name(self) -> str:
        return f"oscilloscope at {self.address}"

    def connect(self, board: TargetBoard | None) -> Scope:
        from fobos.lab.scopes.visa import VisaScope  # which imports this module

        return VisaScope(self)
