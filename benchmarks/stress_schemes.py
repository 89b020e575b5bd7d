"""Samples that SciPy's `fit` cannot take: binned, truncated, weighted, with a fixed value, or from a built family."""

import zlib

import numpy as np
from scipy import optimize
from stress_samples import PEERS, Sample, loglik, standard_truth

import thetahat as th
from thetahat.families.domains import Units
from thetahat.likelihood.units import Standard

_SHIFTED = ["weibull", "gamma", "lognormal", "loglogistic", "exponential", "frechet", "inverse_gaussian", "gpd"]
NAMES = [
    *(name for name in PEERS if not th.FAMILIES[name].period and name != "bernoulli"),
    *(f"shifted:{name}" for name in _SHIFTED),
    *(f"zero_inflated:{name}" for name in ("poisson", "negative_binomial", "binomial")),
    *(f"mixture:{name}" for name in ("normal", "weibull", "exponential", "poisson")),
]


def _law(name, rng):
    """The family and its parameters in standard units."""
    maker, _, name = name.rpartition(":")
    base = th.FAMILIES[name]
    truth = standard_truth(base, rng)
    if maker == "mixture":
        weight, other = rng.uniform(0.2, 0.8), standard_truth(base, rng)
        other[base.leading] = 6 * truth[base.leading] or 8.0
        parts = {f"{key}_{i}": value for i, part in enumerate((truth, other), 1) for key, value in part.items()}
        return th.mixture(base, base), parts | {"weight_1": weight, "weight_2": 1 - weight}
    return (getattr(th, maker)(base) if maker else base), truth | {"zero": rng.uniform(0, 0.6)} | {"loc": 0.0}


@np.errstate(all="ignore")
def draw_sample(name, index):
    rng = np.random.default_rng([zlib.crc32(name.encode()), index, 1])
    family, standard = _law(name, rng)
    units = Standard(0.0, 10 ** rng.uniform(-6, 6) if family.scales and not family.discrete else 1.0)
    truth = {p.name: units.to_user(p.units, standard[p.name]) for p in family.parameters}
    x = family.sample(round(20 * 30 ** rng.random()), truth, rng)
    x = x[family.support.holds(x) & (abs(x) < 1e100)]
    about, fixed = [], {name: truth[name] for name in family.constants}

    def limits(least, most):
        return np.quantile(x, rng.uniform(least, most, len(x) if rng.random() < 0.3 else None), method="nearest")

    def chosen(label, chance):
        about.extend([label] * (happens := rng.random() < chance))
        return happens

    window = [
        limits(0.02, 0.6) if chosen("truncated below", 0.4) else -np.inf,
        limits(0.7, 0.98) if chosen("truncated above", 0.2) else np.inf,
    ]
    seen = (x > window[0]) & (x <= window[1])
    if seen.sum() < 3:
        return draw_sample(name, index + 10**6)
    x, window = x[seen], [end[seen] if np.ndim(end) else end for end in window]
    lower, upper = x, x
    if chosen("binned", 0.3):
        edges = np.array([-np.inf, *np.unique(np.quantile(x, rng.random(rng.integers(4, 12)), method="lower")), np.inf])
        lower, upper = edges[edges.searchsorted(x) - 1], edges[edges.searchsorted(x)]
    elif chosen("right", 0.3):
        limit = np.maximum(limits(0.3, 0.95), window[0])
        lower, upper = np.minimum(x, limit), np.where(x > limit, np.inf, x)
    elif chosen("left", 0.2):
        limit = np.minimum(limits(0.05, 0.6), window[1])
        lower, upper = np.where(x < limit, -np.inf, x), np.maximum(x, limit)
    weights = rng.integers(1, 6, len(x)) * 1.0 if chosen("weighted", 0.2) else None
    free = [name for name in family.names if name not in fixed and not name.startswith("weight")]
    if len(free) > 1 and chosen(f"{(held := free[rng.integers(len(free))])} fixed", 0.3):
        fixed[held] = truth[held]
    lower, upper = np.maximum(lower, window[0]), np.minimum(upper, window[1])
    window = tuple(window) if any(np.isfinite(end).any() for end in window) else None
    return Sample(family, truth, fixed, lower, upper, ", ".join([f"{len(x)} rows", *about]), weights, window)


def simplex_fit(sample, start=None):
    """SciPy's simplex from this start or the truth, in logarithms for what must be positive."""
    truth = start or sample.truth
    free = [p for p in sample.family.parameters if not (p.name in {*sample.fixed, "weight_2"} or p.domain.whole)]
    ends = np.append(sample.lower, sample.upper)
    spread = np.std(ends[np.isfinite(ends)]) if sample.family.shifts else 1.0

    def at(steps):
        params = dict(truth)
        for p, step in zip(free, steps, strict=True):
            unit = spread if p.units is Units.LOCATION else 1.0
            params[p.name] = truth[p.name] * np.exp(step) if p.domain.low == 0 else truth[p.name] + unit * step
        return params | ({"weight_2": 1 - params["weight_1"]} if "weight_2" in params else {})

    if not free:
        return None
    # Farther out, the terms of a truncated likelihood can cancel to noise.
    bounds, simplex = [(-9, 9)] * len(free), 0.1 * np.eye(len(free) + 1, len(free), -1)
    options = {"initial_simplex": simplex, "fatol": 1e-6, "xatol": 1e-3}
    with np.errstate(all="ignore"):
        found = optimize.minimize(
            lambda steps: -loglik(sample, at(steps)), simplex[0], method="Nelder-Mead", bounds=bounds, options=options
        )
    return at(found.x)
