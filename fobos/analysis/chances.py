"""Allowing for the number of tests made."""

import math


def chance_among(single: float, tests: int) -> float:
    """That at least one of so many independent tests is as extreme as that."""
    return -math.expm1(tests * math.log1p(-single)) if single < 1 else 1.0
