"""The samples of the stress run, and SciPy's fits to them."""

import zlib
from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats

import thetahat as th
from thetahat.families import tails
from thetahat.families.domains import Units
from thetahat.likelihood.units import Standard


def _from_zero(law, convert=lambda *params: params):
    """A SciPy fit with `loc` held at 0."""

    def fit(data):
        *shapes, _, scale = law.fit(data, floc=0)
        return convert(*shapes, scale)

    return fit


def _free(law, convert=lambda *params: params, **fixed):
    return lambda data: convert(*law.fit(data, **fixed))


# SciPy's fit in our parameters. Its discrete laws have no `fit` method: see `peer_fit`.
PEERS = {
    "normal": _free(stats.norm),
    "lognormal": _from_zero(stats.lognorm, lambda s, scale: (np.log(scale), s)),
    "half_normal": _from_zero(stats.halfnorm),
    "skew_normal": _free(stats.skewnorm, lambda a, loc, scale: (loc, scale, a)),
    "exgaussian": _free(stats.exponnorm, lambda k, loc, scale: (loc, scale, k * scale)),
    "student_t": _free(stats.t),
    "cauchy": _free(stats.cauchy),
    "logistic": _free(stats.logistic),
    "laplace": _free(stats.laplace),
    "johnson_su": _free(stats.johnsonsu),
    "uniform": _free(stats.uniform, lambda loc, scale: (loc, loc + scale)),
    "triangular": _free(stats.triang, lambda c, loc, scale: (loc, loc + c * scale, loc + scale)),
    "beta": _free(stats.beta, lambda a, b, *_: (a, b), floc=0, fscale=1),
    "von_mises": _free(stats.vonmises, lambda kappa, mu, _: (mu, kappa), fscale=1),
    "exponential": _from_zero(stats.expon, lambda scale: (1 / scale,)),
    "gamma": _from_zero(stats.gamma),
    "inverse_gamma": _from_zero(stats.invgamma),
    "generalized_gamma": _from_zero(stats.gengamma),
    "weibull": _from_zero(stats.weibull_min),
    "frechet": _from_zero(stats.invweibull),
    "loglogistic": _from_zero(stats.fisk),
    "gompertz": _from_zero(stats.gompertz),
    "inverse_gaussian": _from_zero(stats.invgauss, lambda mu, scale: (mu * scale, scale)),
    "birnbaum_saunders": _from_zero(stats.fatiguelife),
    "rayleigh": _from_zero(stats.rayleigh),
    "rice": _from_zero(stats.rice, lambda b, scale: (b * scale, scale)),
    "nakagami": _from_zero(stats.nakagami, lambda m, scale: (m, scale**2)),
    "pareto": _from_zero(stats.pareto),
    "lomax": _from_zero(stats.lomax),
    "burr": _from_zero(stats.burr12),
    "gumbel": _free(stats.gumbel_r),
    "gev": _free(stats.genextreme, lambda c, loc, scale: (loc, scale, -c)),
    "gpd": _from_zero(stats.genpareto, lambda c, scale: (scale, c)),
    "pearson3": _free(stats.pearson3, lambda skew, mean, sd: (mean, sd, skew)),
} | dict.fromkeys(
    [
        "bernoulli",
        "binomial",
        "beta_binomial",
        "poisson",
        "geometric",
        "negative_binomial",
        "zipf",
        "logseries",
        "discrete_uniform",
    ]
)


def standard_truth(family, rng):
    """Parameters in standard units. One draw in four is extreme."""
    width = 4.0 if rng.random() < 0.25 else 1.2

    def size(reach=1.0):
        return np.exp(reach * rng.uniform(-width, width))

    def signed(reach):
        return reach * rng.uniform(-width, width)

    special = {
        "skew_normal": {"shape": signed(2) * size(0.5)},
        "johnson_su": {"a": signed(1), "b": 1.5 * size(0.4)},
        "student_t": {"df": 4 * size(0.7)},
        "uniform": {"low": 0.0, "high": 1.0},
        "triangular": {"low": 0.0, "mode": np.clip(rng.uniform(-0.1, 1.1), 0, 1), "high": 1.0},
        "von_mises": {"mu": rng.uniform(-3, 3), "kappa": size(2)},
        "generalized_gamma": {"a": 1.5 * size(0.8), "c": rng.choice([-1.5, 1.5, 1.5]) * size(0.4)},
        "lognormal": {"mu": 0.0, "sigma": size() / 3},
        "burr": {"c": 3 * size(0.5), "k": 1.5 * size(0.8)},
        "gompertz": {"shape": size(2.5) / 10},
        "gev": {"shape": 0.1 + signed(0.3)},
        "gpd": {"shape": 0.2 + signed(0.4)},
        "pearson3": {"skew": signed(0.8)},
        "poisson": {"rate": 3 * size(3)},
        "negative_binomial": {"mean": 5 * size(2)},
        "zipf": {"a": 1.3 + size(0.5)},
        "discrete_uniform": {"low": -3.0, "high": np.floor(5 * size(2))},
    }
    common = {"trials": np.ceil(10 * size()), "p": 1 / (1 + size(1.5)), "shape": 4 * size()}
    usual = {p.name: 0.0 if p.units is Units.LOCATION else common.get(p.name, 2 * size()) for p in family.parameters}
    return usual | special.get(family.name, {})


@dataclass
class Sample:
    family: th.Family
    truth: dict
    fixed: dict
    lower: np.ndarray
    upper: np.ndarray
    about: str
    weights: np.ndarray | None = None
    window: tuple | None = None

    @property
    def data(self):
        exact = np.array_equal(self.lower, self.upper)
        return self.lower if exact else th.Censored(lower=self.lower, upper=self.upper)

    def fit(self):
        return th.fit(self.data, self.family, fixed=self.fixed, weights=self.weights, truncation=self.window)


@np.errstate(all="ignore")
def draw_sample(name, index):
    family, rng = th.FAMILIES[name], np.random.default_rng([zlib.crc32(name.encode()), index])
    rows = round(5 * 2000 ** (rng.random() ** 1.5))
    unit = 10 ** rng.uniform(-12, 12) if family.scales and not family.discrete else 1.0
    centre = unit * rng.choice([0.0, 3.0, -1e3, 1e6]) if family.shifts and not family.discrete else 0.0
    standard = standard_truth(family, rng)
    truth = {p.name: Standard(centre, unit).to_user(p.units, standard[p.name]) for p in family.parameters}
    fixed = {p.name: truth[p.name] for p in family.parameters if p.known}
    x = family.sample(rows, truth, rng)
    kind = rng.choice(["plain", "ties", "outliers", "right", "left"], p=[0.4, 0.15, 0.15, 0.2, 0.1])
    low, middle, high = np.quantile(x, [0.25, 0.5, 0.75], method="nearest")
    changed = x.copy()
    if kind == "ties" and not family.discrete:
        step = (high - low) * rng.choice([0.05, 0.2, 0.5])
        changed = middle + np.round((x - middle) / step) * step
    elif kind == "outliers" and not family.period:
        count = 1 + rows // 100
        changed[:count] = middle + (x[:count] - middle) * np.round(10 ** rng.uniform(0.5, 3, count))
    allowed = family.ends(**truth) if fixed else family.support
    x = np.where(allowed.holds(changed), changed, x)
    # An extreme draw can leave the range of floats, and so the support.
    x = x[allowed.holds(x) & ((x == 0) | (abs(np.log10(abs(x))) < 100))]
    lower, upper = x.copy(), x.copy()
    if kind in ("right", "left") and not family.period:
        share = rng.uniform(0.2, 0.9)
        # Either one limit for every row, or a limit for each.
        levels = share if rng.random() < 0.5 else np.clip(share + rng.uniform(-0.3, 0.3, len(x)), 0, 1)
        if kind == "right":
            limits = np.quantile(x, 1 - levels, method="nearest")
            lower, upper = np.minimum(x, limits), np.where(x > limits, np.inf, x)
        else:
            limits = np.quantile(x, levels, method="nearest")
            lower, upper = np.where(x < limits, -np.inf, x), np.maximum(x, limits)
    return Sample(family, truth, fixed, lower, upper, f"{len(x)} rows, {kind}")


@np.errstate(all="ignore")
def loglik(sample, params):
    """The log-likelihood from the family's formulas, without any of the fitting machinery."""
    family, params = sample.family, {name: np.float64(value) for name, value in params.items()}
    if not all(p.domain.holds(params[p.name]) for p in family.parameters):
        return -np.inf
    lower, upper = sample.lower, sample.upper
    weights = np.ones(len(lower)) if sample.weights is None else sample.weights
    exact = lower == upper
    total = weights[exact] @ tails.logpdf(family, lower[exact], params) if exact.any() else 0.0
    if not exact.all():
        total += weights[~exact] @ _log_chance(family, lower[~exact], upper[~exact], params)
    if sample.window:
        total -= (weights * _log_chance(family, *np.broadcast_arrays(*sample.window, [0.0])[:2], params)).sum()
    return total if abs(total) < np.inf or (total == np.inf and not sample.window) else -np.inf


def _log_chance(family, lower, upper, params):
    """Of each interval."""
    for tail, end, other in ((tails.logsf, lower, upper), (tails.logcdf, upper, lower)):
        if np.isinf(other).all():
            values, places = np.unique(end, return_inverse=True)
            return tail(family, values, params)[places]
    cdf, sf = (np.split(tail(family, np.append(lower, upper), params), 2) for tail in (tails.logcdf, tails.logsf))
    return tails.log_difference(*tails.nearer_tails(cdf, sf))


def peer_fit(sample):
    """SciPy's default fit, or None if it fails. For counts it is SciPy's simplex, from the truth."""
    family = sample.family
    if family.discrete:
        names = [p.name for p in family.parameters if not p.domain.whole]

        def at(values):
            return sample.truth | dict(zip(names, values, strict=True))

        start = [sample.truth[name] for name in names]
        return names and at(optimize.fmin(lambda values: -loglik(sample, at(values)), start, disp=False))
    exact = np.array_equal(sample.lower, sample.upper)
    data = sample.lower if exact else stats.CensoredData.interval_censored(sample.lower, sample.upper)
    try:
        return dict(zip(family.names, map(float, PEERS[family.name](data)), strict=True))
    except Exception:
        return None
