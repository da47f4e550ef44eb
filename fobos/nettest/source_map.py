"""A campaign's nets and cycles in the designer's terms: names, lines of source, and phases."""

import copy
from typing import Self

from fobos.dut.campaign import Campaign
from fobos.errors import CoreError
from fobos.hdl.origins import Statement, origins_of
from fobos.hdl.sources import make_copies, with_user_paths
from fobos.nettest.leaks import Carrier, Evidence, Leak

_MEANINGS: dict[Carrier, str] = {
    "timing": "The data steers a handshake, so it shows in the core's timing. Neither masks nor "
    "registers hide that: make the control independent of the data.",
    "settled values": "The net holds unmasked data even after it has settled, so a register will "
    "not help: keep the shares apart, or give them a fresh mask before they meet.",
    "settled transitions": "Each value is masked, but the old and the new one together are not, so "
    "a further register will not help: clear the net between them, or give each its own mask.",
    "glitches": "Only glitches unmask it, so shares of one value reach this logic "
    "together: give each a fresh mask, and then a register, before they meet.",
    "glitches and transitions": "Shares of one value reach this logic in two cycles in a row, and "
    "a glitch can show both: clear its inputs between them, or give each its own mask or logic.",
}
_WITHOUT_MASKS = "No mask protects this data, so the leak is expected and shows no masking fault."
_TOGETHER = (
    "No one of these {} probes reveals the data, but together they do, so the core lacks that "
    "order: keep the shares that one of them sees apart, or give them a fresh mask."
)


class SourceMap:
    """It keeps the sources as they are now, so make it before a test runs.

    Raises CoreError if they have changed since the campaign's netlist was made.
    """

    def __init__(self, campaign: Campaign) -> None:
        core, copies = campaign.core, make_copies(campaign.core.hdl)
        self._campaign, digest = campaign, campaign.netlist.digest()
        self.origins = origins_of(core.hdl)
        if make_copies(core.hdl) != copies or core.netlist.digest() != digest:
            raise CoreError(
                f"the sources of {core.name} changed while they were read; run it again"
            )
        self._lines = {
            str(one.path): with_user_paths(one.text, copies).split("\n") for one in copies
        }

    def of_campaign(self, campaign: Campaign) -> Self:
        """For another campaign on the same netlist."""
        other = copy.copy(self)
        other._campaign = campaign
        return other

    def statement(self, net: int) -> Statement:
        """The one that drives the net. The top module's instance has that module's name."""
        instance, file, line = self.origins.statements[net]
        return Statement(instance or self._campaign.core.top, file, line)

    def source(self, net: int) -> str:
        """The text of that statement's line."""
        _, file, line = self.origins.statements[net]
        return "".join(self._lines.get(file, [])[line - 1 : line]).strip()

    def in_words(self, net: int, cycle: int) -> str:
        """Such as "at y[0] (and.v:7) in cycle 1"."""
        _, file, line = self.statement(net)
        return f"at {self.origins.name(net)} ({file}:{line}) in cycle {cycle}"

    def leak(
        self,
        net: int,
        carrier: Carrier,
        *,
        cycle: int,
        strongest_cycle: int,
        nets: int,
        may_follow: bool,
        shown_by: list[Evidence],
        t: float | None = None,
        order: int = 1,
    ) -> Leak:
        """The finding at the statement that drives the net. `Leak` explains the arguments."""
        instance, file, line = self.statement(net)
        is_masked = self._campaign.core.is_masked and self._campaign.masks
        meaning = _MEANINGS[carrier] if is_masked or carrier == "timing" else _WITHOUT_MASKS
        return Leak(
            net=self.origins.name(net),
            instance=instance,
            file=file,
            line=line,
            cycle=cycle,
            t=t,
            phase=self._phase(cycle),
            carrier=carrier,
            nets=nets,
            may_follow=may_follow,
            strongest_cycle=strongest_cycle,
            strongest_phase=self._phase(strongest_cycle),
            meaning=meaning if order == 1 else _TOGETHER.format(order),
            source=self.source(net),
            shown_by=shown_by,
            module=self.origins.modules[net] or self._campaign.core.top,
            order=order,
        )

    def _phase(self, cycle: int) -> str:
        for phase in self._campaign.trial.phases:
            if cycle < phase.stop:
                return phase.label if cycle >= phase.start else f"before the {phase.label}"
        return "after the last output"
