"""Unbiased functions of complete sufficient statistics, for the cases that no general rule reaches.

Each formula takes samples along the last axis, and the known parameters by name. It returns
estimates of what it can, keyed by a name or by a function of the parameters. NaN means that so
small a sample has no unbiased estimator. The results are classical (Lehmann and Casella 1998, ch. 2).
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy

from thetahat.engines.table import Floats
from thetahat.families.family import Family
from thetahat.families.registry import FAMILIES

Estimates = dict[Any, Any]
Formula = Callable[..., Estimates]


def _squared_sigma(sigma: Any) -> Any:
    return sigma**2


def _normal(x: Floats) -> Estimates:
    spare, mean = x.shape[-1] - 1, x.mean(-1)
    squares = np.square(x - mean[..., None]).sum(-1) if spare else np.nan * mean
    sigma = np.sqrt(squares / 2) / scipy.special.poch(spare / 2, 0.5)
    return {"mu": mean, "sigma": sigma, "mean": mean, "variance": squares / spare}


def _lognormal(x: Floats, mu: float | None = None, sigma: float | None = None) -> Estimates:
    n, logs = x.shape[-1], np.log(x)
    centre = logs.mean(-1) if mu is None else np.full(x.shape[:-1], mu)
    spare, squares = n - (mu is None), np.square(logs - centre[..., None]).sum(-1)

    def exponential(a: float, b: float) -> Any:
        """Unbiased for `exp(a * mu + b * sigma**2)` (Finney 1941)."""
        c = b - (mu is None) * a**2 / (2 * n)
        if sigma is not None:
            return np.exp(a * centre + c * sigma**2)
        return np.exp(a * centre) * (scipy.special.hyp0f1(spare / 2, c * squares / 2) if c else 1.0)

    variance = exponential(2, 2) - exponential(2, 1) if spare or sigma else np.nan * centre
    found: Estimates = {"mu": centre, "mean": exponential(1, 0.5), "variance": variance}
    if sigma is None and mu is None:
        normal = _normal(logs)
        found |= {"sigma": normal["sigma"], _squared_sigma: normal["variance"]}
    return found


def _uniform(x: Floats) -> Estimates:
    n, least, greatest = x.shape[-1], x.min(-1), x.max(-1)
    gap = (greatest - least) / (n - 1)
    variance = gap**2 * (n - 1) * (n + 1) * (n + 2) / (12 * n)
    return {"low": least - gap, "high": greatest + gap, "mean": least / 2 + greatest / 2, "variance": variance}


def _pareto(x: Floats) -> Estimates:
    n, least = x.shape[-1], x.min(-1)
    excess = np.log(x / least[..., None]).sum(-1)
    # The smallest value has no mean when n * shape <= 1, so nothing is unbiased for every scale and shape.
    return {"shape": (n - 2 if n > 2 else np.nan) / excess}


def _inverse_gaussian(x: Floats) -> Estimates:
    n, mean = x.shape[-1], x.mean(-1)
    spread = (np.square(x / mean[..., None] - 1) / x).sum(-1)
    return {"mean": mean, "shape": (n - 3 if n > 3 else np.nan) / spread}


def _geometric(x: Floats) -> Estimates:
    # The chance that the first value is 1, given the total.
    n, total = x.shape[-1], x.sum(-1)
    return {"p": np.where(total == n, 1.0, (n - 1) / (total - 1))}


def _serial_numbers(x: Floats, low: float) -> Estimates:
    count = x.max(-1) - low + 1
    # (m**(n+1) - (m-1)**(n+1)) / (m**n - (m-1)**n) for the largest count m, without the overflow.
    high = low - 1 + count + 1 / np.expm1(-x.shape[-1] * np.log1p(-1 / count))
    return {"high": high, "mean": (low + high) / 2}


def _multivariate_normal(x: Floats) -> Estimates:
    centred = x - x.mean(0)
    return {"mean": x.mean(0), "cov": centred.T @ centred / (len(x) - 1)}


_FORMULAS: dict[tuple[str, tuple[str, ...]], Formula] = {
    ("normal", ()): _normal,
    ("lognormal", ()): _lognormal,
    ("lognormal", ("mu",)): _lognormal,
    ("lognormal", ("sigma",)): _lognormal,
    ("uniform", ()): _uniform,
    ("pareto", ()): _pareto,
    ("inverse_gaussian", ()): _inverse_gaussian,
    ("geometric", ()): _geometric,
    ("discrete_uniform", ("low",)): _serial_numbers,
    ("multivariate_normal", ()): _multivariate_normal,
}


@cache
def formula_for(family: Family, known: tuple[str, ...]) -> Formula | None:
    """A user's own family that merely shares a name with a built-in one gets none."""
    formula = _FORMULAS.get((family.name, known))
    return formula if formula and FAMILIES[family.name] is family else None
