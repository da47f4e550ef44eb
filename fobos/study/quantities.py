"""The figures by which cores are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fobos.study.outcome import Outcome

Figures = dict[str, float]
"""By key; what is unknown is absent."""


@dataclass(frozen=True)
class Quantity:
    key: str
    name: str
    device: str = ""
    more_is_better: bool = False

    @property
    def heading(self) -> str:
        return f"{self.name}, {self.device}" if self.device else self.name

    def factor(self, unprotected: Figures, protected: Figures) -> float | None:
        """How many times worse protection makes it."""
        before, after = unprotected.get(self.key), protected.get(self.key)
        if not (before and after):
            return None
        return before / after if self.more_is_better else after / before


LUTS = Quantity("luts", "LUTs", "Spartan-6")
FLIP_FLOPS = Quantity("flip_flops", "Flip-flops", "Spartan-6")
ARTIX_LUTS = Quantity("artix_luts", "LUTs", "Artix-7")
ARTIX_FLIP_FLOPS = Quantity("artix_flip_flops", "Flip-flops", "Artix-7")
ECP5_LUTS = Quantity("ecp5_luts", "LUTs", "ECP5")
ECP5_FLIP_FLOPS = Quantity("ecp5_flip_flops", "Flip-flops", "ECP5")
BLOCK = Quantity("block_bits", "Block, bits")
CYCLES = Quantity("cycles_per_block", "Cycles a block")
RATE = Quantity("bits_per_cycle", "Bits a cycle", more_is_better=True)
RANDOM = Quantity("random_bits_per_cycle", "Random bits a cycle, mean")
RDI = Quantity("rdi_bits", "Random bits a cycle, most")
FMAX = Quantity("fmax_mhz", "MHz", "ECP5", more_is_better=True)
THROUGHPUT = Quantity("throughput_mbps", "Mbit/s", "ECP5", more_is_better=True)
EFFICIENCY = Quantity("mbps_per_lut", "Mbit/s per LUT", "ECP5", more_is_better=True)
MEAN_POWER = Quantity("mean_mw", "Mean mW")
PEAK_POWER = Quantity("peak_mw", "Peak mW")
PEAK_EXCESS = Quantity("peak_excess", "Peak above mean, %")
ENERGY = Quantity("energy_per_bit_nj", "nJ/bit")


def ours(outcome: Outcome) -> Figures:
    figures: dict[str, float | None] = {}
    if cost := outcome.cost:
        figures |= {key: getattr(cost, key) for key in _keys(LUTS, FLIP_FLOPS, BLOCK, CYCLES)}
        figures |= {key: getattr(cost, key) for key in _keys(RATE, RANDOM, RDI)}
        artix, ecp5 = cost.devices["artix-7"], cost.devices["ecp5"]
        figures |= {ARTIX_LUTS.key: artix.luts, ARTIX_FLIP_FLOPS.key: artix.flip_flops}
        figures |= {ECP5_LUTS.key: ecp5.luts, ECP5_FLIP_FLOPS.key: ecp5.flip_flops}
        if ecp5.timing:
            figures |= {k: getattr(ecp5.timing, k) for k in _keys(FMAX, THROUGHPUT, EFFICIENCY)}
    if power := outcome.power:
        figures |= {key: getattr(power, key) for key in _keys(MEAN_POWER, PEAK_POWER, ENERGY)}
        figures[PEAK_EXCESS.key] = 100 * (power.peak_mw / power.mean_mw - 1)
    return {key: value for key, value in figures.items() if value is not None}


def factors(
    quantity: Quantity,
    pairs: Sequence[tuple[Outcome, Outcome]],
    figures: Callable[[Outcome], Figures],
) -> list[float | None]:
    return [quantity.factor(figures(before), figures(after)) for before, after in pairs]


def _keys(*quantities: Quantity) -> list[str]:
    return [quantity.key for quantity in quantities]
