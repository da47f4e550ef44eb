"""Key recovery."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from fobos.analysis.inputs import parse_key
from fobos.analysis.recovery import KeyRecovery, recover_key
from fobos.analysis.targets import ModelLike, TargetLike, as_model, as_target
from fobos.api.arguments import checked
from fobos.api.opening import RunLike, opened
from fobos.api.reported import Reported
from fobos.report import cpa as words
from fobos.report.account import Account

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class ShownRecovery(Reported, KeyRecovery):
    def account(self) -> Account:
        return words.account(self)

    def figures(self) -> dict[str, "Figure"]:
        from fobos.report.cpa_figures import draw

        return draw(self)


@checked
def cpa(
    run: RunLike,
    target: TargetLike = "aes-sbox",
    *,
    model: ModelLike = "hamming-weight",
    key: str | bytes | None = None,
    byte: int | Sequence[int] | None = None,
) -> ShownRecovery:
    """Recovers the key, or those bytes of it. A known `key`, by default the run's, gives ranks."""
    chosen = [byte] if isinstance(byte, int) else byte
    with opened(run) as source:
        found = recover_key(source, as_target(target), as_model(model), parse_key(key), chosen)
    return ShownRecovery.of(found)
