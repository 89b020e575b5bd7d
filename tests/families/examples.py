"""One example of every built-in family, with the SciPy law that it must equal. A new family joins here."""

from collections.abc import Callable
from dataclasses import dataclass, field

import mpmath as mp
import numpy as np
from scipy import stats


@dataclass(frozen=True)
class Example:
    params: dict
    scipy: Callable
    """From the parameters to the equal frozen SciPy distribution."""
    logpdf: Callable | None = None
    """The textbook log density in mpmath, of x and the parameters, for where SciPy's tails underflow."""
    fixed: dict = field(default_factory=dict)


def _normal(z):
    return -z * z / 2 - mp.log(2 * mp.pi) / 2


def _gev(x, loc, scale, shape):
    log_t = -mp.log1p(shape * (x - loc) / scale) / shape
    return (shape + 1) * log_t - mp.exp(log_t) - mp.log(scale)


def _generalized_gamma(x, a, c, scale):
    return mp.log(abs(c) / x) + a * c * mp.log(x / scale) - (x / scale) ** c - mp.loggamma(a)


def _burr(x, c, k, scale):
    return mp.log(c * k / x) + c * mp.log(x / scale) - (k + 1) * mp.log1p((x / scale) ** c)


def _student_t(x, df, loc, scale):
    kernel = -(df + 1) / 2 * mp.log1p(((x - loc) / scale) ** 2 / df)
    return kernel - mp.log(scale * mp.sqrt(df) * mp.beta(df / 2, 0.5))


def _johnson_su(x, a, b, loc, scale):
    z = (x - loc) / scale
    return _normal(a + b * mp.asinh(z)) + mp.log(b / scale / mp.hypot(1, z))


def _birnbaum_saunders(x, shape, scale):
    root = mp.sqrt(x / scale)
    return _normal((root - 1 / root) / shape) + mp.log((root + 1 / root) / (2 * shape * x))


def _exgaussian(x, mu, sigma, tau):
    z = (x - mu) / sigma
    return (sigma / tau) ** 2 / 2 - (x - mu) / tau + mp.log(mp.ncdf(z - sigma / tau) / tau)


def _triangular(x, low, mode, high):
    return mp.log(2 * min((x - low) / (mode - low), (high - x) / (high - mode)) / (high - low))


def _negative_binomial(x, mean, size):
    return mp.log(mp.binomial(x + size - 1, x)) - size * mp.log1p(mean / size) - x * mp.log1p(size / mean)


_MATRIX = np.array([[2.0, 0.5, -0.3], [0.5, 1.0, 0.2], [-0.3, 0.2, 3.0]])

EXAMPLES = {
    "normal": Example(
        {"mu": 3.0, "sigma": 2.0},
        lambda mu, sigma: stats.norm(mu, sigma),
        lambda x, mu, sigma: _normal((x - mu) / sigma) - mp.log(sigma),
    ),
    "lognormal": Example(
        {"mu": 1.0, "sigma": 0.6},
        lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
        lambda x, mu, sigma: _normal((mp.log(x) - mu) / sigma) - mp.log(sigma * x),
    ),
    "half_normal": Example(
        {"sigma": 2.0},
        lambda sigma: stats.halfnorm(scale=sigma),
        lambda x, sigma: _normal(x / sigma) + mp.log(2 / sigma),
    ),
    "skew_normal": Example(
        {"loc": 1.0, "scale": 2.0, "shape": 3.0},
        lambda loc, scale, shape: stats.skewnorm(shape, loc, scale),
        lambda x, loc, scale, shape: (
            _normal((x - loc) / scale) + mp.log(2 / scale * mp.ncdf(shape * (x - loc) / scale))
        ),
    ),
    "exgaussian": Example(
        {"mu": 5.0, "sigma": 1.0, "tau": 2.0},
        lambda mu, sigma, tau: stats.exponnorm(tau / sigma, mu, sigma),
        _exgaussian,
    ),
    "student_t": Example(
        {"df": 4.5, "loc": 1.0, "scale": 2.0}, lambda df, loc, scale: stats.t(df, loc, scale), _student_t
    ),
    "cauchy": Example(
        {"loc": 1.0, "scale": 2.0},
        lambda loc, scale: stats.cauchy(loc, scale),
        lambda x, loc, scale: _student_t(x, mp.mpf(1), loc, scale),
    ),
    "logistic": Example(
        {"loc": 1.0, "scale": 2.0},
        lambda loc, scale: stats.logistic(loc, scale),
        lambda x, loc, scale: -mp.log(4 * scale * mp.cosh((x - loc) / scale / 2) ** 2),
    ),
    "laplace": Example(
        {"loc": 1.0, "scale": 2.0},
        lambda loc, scale: stats.laplace(loc, scale),
        lambda x, loc, scale: -abs(x - loc) / scale - mp.log(2 * scale),
    ),
    "johnson_su": Example(
        {"a": -0.8, "b": 1.2, "loc": 1.0, "scale": 2.0},
        lambda a, b, loc, scale: stats.johnsonsu(a, b, loc, scale),
        _johnson_su,
    ),
    "uniform": Example(
        {"low": 2.0, "high": 7.0},
        lambda low, high: stats.uniform(low, high - low),
        lambda x, low, high: -mp.log(high - low),
    ),
    "triangular": Example(
        {"low": 2.0, "mode": 3.75, "high": 7.0},
        lambda low, mode, high: stats.triang((mode - low) / (high - low), low, high - low),
        _triangular,
    ),
    "beta": Example(
        {"a": 2.0, "b": 3.5},
        lambda a, b: stats.beta(a, b),
        lambda x, a, b: (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - mp.log(mp.beta(a, b)),
    ),
    "von_mises": Example(
        {"mu": 0.5, "kappa": 3.0},
        lambda mu, kappa: stats.vonmises_line(kappa, mu),
        lambda x, mu, kappa: kappa * mp.cos(x - mu) - mp.log(2 * mp.pi * mp.besseli(0, kappa)),
    ),
    "exponential": Example(
        {"rate": 0.4}, lambda rate: stats.expon(scale=1 / rate), lambda x, rate: mp.log(rate) - rate * x
    ),
    "gamma": Example(
        {"shape": 2.5, "scale": 3.0},
        lambda shape, scale: stats.gamma(shape, scale=scale),
        lambda x, shape, scale: _generalized_gamma(x, shape, 1, scale),
    ),
    "inverse_gamma": Example(
        {"shape": 5.0, "scale": 3.0},
        lambda shape, scale: stats.invgamma(shape, scale=scale),
        lambda x, shape, scale: _generalized_gamma(x, shape, -1, scale),
    ),
    "generalized_gamma": Example(
        {"a": 1.3, "c": 1.6, "scale": 3.0},
        lambda a, c, scale: stats.gengamma(a, c, scale=scale),
        _generalized_gamma,
    ),
    "weibull": Example(
        {"shape": 1.7, "scale": 3.0},
        lambda shape, scale: stats.weibull_min(shape, scale=scale),
        lambda x, shape, scale: _generalized_gamma(x, 1, shape, scale),
    ),
    "frechet": Example(
        {"shape": 5.0, "scale": 3.0},
        lambda shape, scale: stats.invweibull(shape, scale=scale),
        lambda x, shape, scale: _generalized_gamma(x, 1, -shape, scale),
    ),
    "loglogistic": Example(
        {"shape": 5.0, "scale": 3.0},
        lambda shape, scale: stats.fisk(shape, scale=scale),
        lambda x, shape, scale: _burr(x, shape, 1, scale),
    ),
    "gompertz": Example(
        {"shape": 0.3, "scale": 3.0},
        lambda shape, scale: stats.gompertz(shape, scale=scale),
        lambda x, shape, scale: mp.log(shape / scale) + x / scale - shape * mp.expm1(x / scale),
    ),
    "inverse_gaussian": Example(
        {"mean": 2.0, "shape": 5.0},
        lambda mean, shape: stats.invgauss(mean / shape, scale=shape),
        lambda x, mean, shape: _normal(mp.sqrt(shape / x) * (x / mean - 1)) + mp.log(shape / x**3) / 2,
    ),
    "birnbaum_saunders": Example(
        {"shape": 0.6, "scale": 3.0},
        lambda shape, scale: stats.fatiguelife(shape, scale=scale),
        _birnbaum_saunders,
    ),
    "rayleigh": Example(
        {"sigma": 2.0},
        lambda sigma: stats.rayleigh(scale=sigma),
        lambda x, sigma: mp.log(x / sigma**2) - (x / sigma) ** 2 / 2,
    ),
    "rice": Example(
        {"nu": 3.0, "sigma": 1.2},
        lambda nu, sigma: stats.rice(nu / sigma, scale=sigma),
        lambda x, nu, sigma: (
            mp.log(x / sigma**2 * mp.besseli(0, x * nu / sigma**2)) - (x * x + nu * nu) / (2 * sigma**2)
        ),
    ),
    "nakagami": Example(
        {"m": 1.8, "omega": 4.0},
        lambda m, omega: stats.nakagami(m, scale=np.sqrt(omega)),
        lambda x, m, omega: _generalized_gamma(x, m, 2, mp.sqrt(omega / m)),
    ),
    "pareto": Example(
        {"shape": 4.5, "scale": 3.0},
        lambda shape, scale: stats.pareto(shape, scale=scale),
        lambda x, shape, scale: mp.log(shape / x) - shape * mp.log(x / scale),
    ),
    "lomax": Example(
        {"shape": 2.5, "scale": 3.0},
        lambda shape, scale: stats.lomax(shape, scale=scale),
        lambda x, shape, scale: _burr(x, 1, shape, scale),
    ),
    "burr": Example({"c": 3.0, "k": 1.5, "scale": 2.0}, lambda c, k, scale: stats.burr12(c, k, scale=scale), _burr),
    "gumbel": Example(
        {"loc": 1.0, "scale": 2.0},
        lambda loc, scale: stats.gumbel_r(loc, scale),
        lambda x, loc, scale: (loc - x) / scale - mp.exp((loc - x) / scale) - mp.log(scale),
    ),
    "gev": Example(
        {"loc": 1.0, "scale": 2.0, "shape": 0.15},
        lambda loc, scale, shape: stats.genextreme(-shape, loc, scale),
        _gev,
    ),
    "gpd": Example(
        {"scale": 2.0, "shape": 0.2},
        lambda scale, shape: stats.genpareto(shape, scale=scale),
        lambda x, scale, shape: _burr(x, 1, 1 / shape, scale / shape),
    ),
    "pearson3": Example(
        {"mean": 10.0, "sd": 2.0, "skew": 0.5},
        lambda mean, sd, skew: stats.pearson3(skew, mean, sd),
        lambda x, mean, sd, skew: _generalized_gamma(x - mean + 2 * sd / skew, 4 / skew**2, 1, sd * skew / 2),
    ),
    "bernoulli": Example({"p": 0.3}, lambda p: stats.bernoulli(p), lambda x, p: mp.log(p if x else 1 - p)),
    "binomial": Example(
        {"trials": 40.0, "p": 0.3},
        lambda trials, p: stats.binom(int(trials), p),
        lambda x, trials, p: mp.log(mp.binomial(trials, x) * p**x * (1 - p) ** (trials - x)),
        {"trials": 40},
    ),
    "beta_binomial": Example(
        {"trials": 30.0, "a": 3.0, "b": 8.0},
        lambda trials, a, b: stats.betabinom(int(trials), a, b),
        lambda x, trials, a, b: mp.log(mp.binomial(trials, x) * mp.beta(x + a, trials - x + b) / mp.beta(a, b)),
        {"trials": 30},
    ),
    "poisson": Example(
        {"rate": 6.5},
        lambda rate: stats.poisson(rate),
        lambda x, rate: x * mp.log(rate) - rate - mp.loggamma(x + 1),
    ),
    "geometric": Example({"p": 0.15}, lambda p: stats.geom(p), lambda x, p: mp.log(p) + (x - 1) * mp.log1p(-p)),
    "negative_binomial": Example(
        {"mean": 8.0, "size": 2.5},
        lambda mean, size: stats.nbinom(size, size / (size + mean)),
        _negative_binomial,
    ),
    "zipf": Example({"a": 2.2}, lambda a: stats.zipf(a), lambda x, a: -a * mp.log(x) - mp.log(mp.zeta(a))),
    "logseries": Example({"p": 0.9}, lambda p: stats.logser(p), lambda x, p: x * mp.log(p) - mp.log(-x * mp.log1p(-p))),
    "discrete_uniform": Example(
        {"low": -3.0, "high": 37.0},
        lambda low, high: stats.randint(int(low), int(high) + 1),
        lambda x, low, high: -mp.log(high - low + 1),
    ),
    "categorical": Example(
        {"0": 0.2, "1": 0.5, "2": 0.3}, lambda **p: stats.rv_discrete(values=(list(map(int, p)), list(p.values())))
    ),
    "multivariate_normal": Example(
        {"mean": np.array([1.0, -2.0, 0.5]), "cov": _MATRIX},
        lambda mean, cov: stats.multivariate_normal(mean, cov),
    ),
    "multivariate_t": Example(
        {"df": 5.0, "loc": np.array([1.0, -2.0, 0.5]), "shape": _MATRIX},
        lambda df, loc, shape: stats.multivariate_t(loc, shape, df),
    ),
    "dirichlet": Example({"alpha": np.array([1.5, 3.0, 0.7])}, lambda alpha: stats.dirichlet(alpha)),
}
