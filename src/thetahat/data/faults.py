"""What can be wrong with rows. A single fit refuses the first fault; a batch sets those groups aside."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from thetahat.calculus.lanes import every
from thetahat.data.sample import Sample
from thetahat.errors import DataError


@dataclass(frozen=True)
class Fault:
    rows: Any
    """True for each row at fault, which may be none."""
    need: str
    """What is required, as the start of a sentence."""
    breach: str
    """What the rows at fault are instead."""
    shown: tuple[Any, ...] = ()
    """The columns whose entries at the first such row help the user to find it."""
    advice: str = ""


def refuse_any(sample: Sample, faults: Iterable[Fault]) -> None:
    for fault in faults:
        if not fault.rows.any():
            continue
        count, first = int(fault.rows.sum()), int(fault.rows.argmax())
        index = first if sample.origin is None else int(sample.origin[first])
        entries = " and ".join(dict.fromkeys(f"{column[first]:.15g}" for column in fault.shown))
        place = f"{'first ' * (count > 1)}at index {index}{': ' * bool(entries)}{entries}"
        raise DataError(
            f"{fault.need}, but {count} of the {len(sample)} {'is' if count == 1 else 'are'} "
            f"{fault.breach} ({place}).{' ' * bool(fault.advice)}{fault.advice}",
            index,
        )


def missing_rows(sample: Sample) -> Any:
    columns = (sample.upper, sample.weights, *sample.window, *sample.known.values())
    missing = np.isnan(sample.lower)
    for column in columns:
        if isinstance(column, np.ndarray):
            missing |= np.isnan(column)
    return missing


def weight_faults(sample: Sample) -> Iterator[Fault]:
    weights = sample.weights
    if weights is not None and not (weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf):
        yield Fault(np.isnan(weights), "Every row needs a weight", "missing", advice=_DROP)
        yield Fault(weights < 0, "Weights count rows, so they cannot be negative", "below 0", (weights,))
        yield Fault(weights == np.inf, "Weights must be finite", "infinite")


_DROP = 'Pass missing="drop" to leave such rows out.'


def value_faults(sample: Sample) -> Iterator[Fault]:
    lower, upper = sample.lower, sample.upper
    least, greatest = sample.extent
    if not every((least > -np.inf) & (greatest < np.inf)):
        yield Fault(np.isnan(lower) | np.isnan(upper), "Every row needs a value", "missing (NaN)", advice=_DROP)
        yield Fault(
            (lower == np.inf) | (upper == -np.inf),
            "Values must be finite",
            "infinite",
            advice="If a value is only known to be beyond some limit, pass that row as censored there.",
        )
    if not sample.is_exact:
        yield Fault(lower > upper, "An interval's lower end comes first", "reversed", (lower, upper))
    for name, column in sample.known.items():
        yield Fault(np.isnan(column), f"Every row needs a value of {name}", "missing", advice=_DROP)
    if sample.is_truncated:
        yield from _window_faults(sample)


def _window_faults(sample: Sample) -> Iterator[Fault]:
    lower, upper = sample.lower, sample.upper
    low, high = (
        np.broadcast_to(default if end is None else end, lower.shape)
        for end, default in zip(sample.window, (-np.inf, np.inf), strict=True)
    )
    yield Fault(
        np.isnan(low) | np.isnan(high),
        "Every row needs its truncation limits",
        "missing",
        advice="Use -inf or inf for a row that has no limit.",
    )
    yield Fault(low >= high, "A truncation window runs from low to high", "reversed or empty", (low, high))
    outside = np.where(lower == upper, (lower < low) | (lower > high), (upper <= low) | (lower >= high))
    yield Fault(outside, "Truncation means that rows were seen only inside the window", "outside", (lower, upper))
