"""Numbers with only the digits that their standard error supports."""

import math

import numpy as np

NOT_APPLICABLE = "-"


def rounded(value: float, error: float = math.nan) -> str:
    """The value to the place of the error's second digit, or to six digits where there is no error."""
    if math.isnan(value):
        return NOT_APPLICABLE
    if not (math.isfinite(value) and 0 < error < math.inf):
        return f"{value:.6g}"
    place = math.floor(math.log10(float(f"{error:.1e}"))) - 1
    value = round(value, -place) + 0.0
    if -7 <= place <= 4 and abs(value) < 1e15:
        return f"{value:.{max(-place, 0)}f}"
    digits = math.floor(math.log10(abs(value))) - place if value else 0
    return f"{value:.{min(max(digits, 0), 16)}e}"


def count(weight: float) -> str:
    return f"{weight:,.0f}" if float(weight).is_integer() else f"{weight:,.6g}"


def entries(values: dict[str, object]) -> dict[str, float]:
    """Parameters as single numbers, a vector's entries under names such as `beta[0]`."""
    return {
        name + (f"[{','.join(map(str, index))}]" if index else ""): float(entry)
        for name, value in values.items()
        for index, entry in np.ndenumerate(np.asarray(value, dtype=float))
    }
