"""Allowing for the number of tests made."""

import math


def chance_among(single: float, tests: int) -> float:
    """That at least one of so many independent tests is as extreme as that."""
    return -math.expm1(tests * math.log1p(-single)) if single < 1 else 1.0


def single_chance(among: float, tests: int) -> float:
    """The inverse of `chance_among`."""
    return -math.expm1(math.log1p(-among) / tests)


def rarest_chance(fixed: int, random: int) -> float:
    """No outcome is rarer than one particular way of dealing the traces into two classes."""
    ways = math.lgamma(fixed + random + 1) - math.lgamma(fixed + 1) - math.lgamma(random + 1)
    return 2 * math.exp(-ways)
