"""The estimate of a function of the parameters."""

from functools import cached_property
from typing import Any

import numpy as np

from thetahat import inference
from thetahat.errors import DataError, Error
from thetahat.inference import delta
from thetahat.inference.fitted import Fitted
from thetahat.inference.links import checked_level
from thetahat.inference.quantities import Feature, Quantity, law_of


def _plain(values: Any) -> Any:
    """A float, or an array of the caller's own."""
    return np.array(values, dtype=float) if np.ndim(values) else float(values)


def _strict(values: Any) -> Any:
    """Numbers as strict JSON has them."""
    if np.ndim(values):
        return [_strict(value) for value in values]
    return None if np.isnan(values) else float(values) if np.isfinite(values) else str(float(values))


class Estimate:
    """A function of a fit's parameters: its `value`, its standard error `se`, and `confint()`.

    Each is an array where the function's value is one.

    >>> b10 = th.fit([1.0, 2.0, 9.0], "exponential").quantile(0.1)
    >>> round(b10.value, 4), round(b10.se, 4)
    (0.4214, 0.2433)
    """

    def __init__(self, fitted: Fitted, quantity: Quantity, outer: "Estimate | None" = None) -> None:
        """Where `fitted` is of a limit law, `outer` is the same quantity in the whole family."""
        self._fitted, self._quantity, self._outer = fitted, quantity, outer
        self._result = law_of(fitted.result) if isinstance(quantity, Feature) else fitted.result
        with np.errstate(all="ignore"):
            value = np.asarray(quantity.of_params(self._result.params))
        if value.dtype.kind not in "biuf":
            raise DataError(f"The function must return a number or an array of numbers, not {value!r}.")
        self._value = value.astype(float)

    @property
    def value(self) -> Any:
        """The function at the estimate, which is the function's own maximum likelihood estimate."""
        return _plain(self._value)

    @cached_property
    def _se(self) -> Any:
        if self._quantity.jumps:
            return np.full(self._value.shape, np.nan)
        return delta.standard_error(self._quantity.of_params, self._result)

    @property
    def se(self) -> Any:
        """By the delta method; NaN where normal theory does not apply."""
        return _plain(self._se)

    def confint(
        self,
        level: float = 0.95,
        method: str = "profile",
        *,
        reps: int = 2000,
        kind: str | None = None,
        seed: int = 0,
    ) -> tuple[Any, Any]:
        """The lower and upper confidence limit. The arguments are those of `Fit.confint`."""
        request = inference.intervals.Request(level, method, reps, kind, seed)
        low, high = inference.intervals.of_quantity(
            self._fitted, self._quantity, self._value, lambda: self._se, request
        )
        if self._outer and method == "profile":
            wider = inference.profile.of_quantity(self._outer._fitted, self._outer._quantity, self._value, level)
            low, high = np.fmin(low, wider[0]), np.fmax(high, wider[1])
        return _plain(low), _plain(high)

    def to_dict(self, level: float = 0.95) -> dict[str, Any]:
        """The value, the standard error and the best interval available, as strict JSON."""
        method, (low, high) = self._best_interval(level)
        record = {"name": self._quantity.label}
        if isinstance(self._quantity, Feature) and self._quantity.kind != "mean":
            record["at"] = _strict(self._quantity.at)
        numbers = {"value": self._value, "se": self._se, "low": low, "high": high}
        return record | {key: _strict(v) for key, v in numbers.items()} | {"level": level, "method": method}

    def _best_interval(self, level: float) -> tuple[str | None, tuple[Any, Any]]:
        checked_level(level)
        for method in ("profile", "wald"):
            try:
                return method, self.confint(level, method)
            except Error:
                continue
        return None, (self._value * np.nan, self._value * np.nan)

    def _names(self) -> list[str]:
        quantity = self._quantity
        if isinstance(quantity, Feature) and quantity.kind != "mean":
            return [f"{quantity.label}({at:.10g})" for at in np.ravel(quantity.at)]
        return [f"{quantity.label}{list(index) or ''}" for index in np.ndindex(self._value.shape)]

    def __str__(self) -> str:
        method, limits = self._best_interval(0.95)
        named = {"profile": "profile likelihood", "wald": "Wald"}.get(method or "")
        lines = []
        for name, *numbers in zip(self._names(), *map(np.ravel, (self._value, self._se, *limits)), strict=True):
            value, se, low, high = map(float, numbers)
            spread = se if se > 0 else (high - low) / 4
            # The uncertainty sets the digits shown.
            digits = (
                int(np.clip(np.log10(abs(value) / spread) + 3, 3, 15))
                if 0 < spread < np.inf and 0 < abs(value) < np.inf
                else 6
            )
            parts = [f"{name} = {_shown(value, digits)}"]
            parts += [f"std. error {_shown(se, 2)}"] * bool(se == se)
            parts += [f"95% interval {_shown(low, digits)} to {_shown(high, digits)} ({named})"] * bool(low == low)
            lines.append(", ".join(parts))
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<Estimate of {self._quantity.label}: {self.value}, se {self.se}>"


def _shown(number: float, digits: int) -> str:
    return f"{float(f'{number:.{digits}g}'):.{max(digits, 6)}g}"
