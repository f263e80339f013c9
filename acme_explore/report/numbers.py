"""Writes numbers for people to read."""

import math


def readable(value: float) -> str:
    """Returns a number with two decimals, or with more if three significant digits need them."""
    if not value:
        return "0.00"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.3g}"
    return f"{value:,.{max(2, 2 - math.floor(math.log10(abs(value))))}f}"
