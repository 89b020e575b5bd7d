"""Every univariate family with typical parameters, and what a SciPy user would call to fit it."""

import numpy as np
from scipy import optimize, stats
from stress_samples import PEERS

import thetahat as th

# Parameters in the family's own order, and SciPy's law with its arguments at those parameters.
LAWS = {
    "normal": ((3, 2), stats.norm, lambda mu, sigma: (mu, sigma)),
    "lognormal": ((1, 0.6), stats.lognorm, lambda mu, sigma: (sigma, 0, np.exp(mu))),
    "half_normal": ((2,), stats.halfnorm, lambda sigma: (0, sigma)),
    "skew_normal": ((1, 2, 3), stats.skewnorm, lambda loc, scale, shape: (shape, loc, scale)),
    "exgaussian": ((5, 1, 2), stats.exponnorm, lambda mu, sigma, tau: (tau / sigma, mu, sigma)),
    "student_t": ((4, 1, 2), stats.t, lambda *params: params),
    "cauchy": ((1, 2), stats.cauchy, lambda *params: params),
    "logistic": ((1, 2), stats.logistic, lambda *params: params),
    "laplace": ((1, 2), stats.laplace, lambda *params: params),
    "johnson_su": ((-0.8, 1.2, 1, 2), stats.johnsonsu, lambda *params: params),
    "uniform": ((2, 7), stats.uniform, lambda low, high: (low, high - low)),
    "triangular": ((2, 3.8, 7), stats.triang, lambda low, mode, high: ((mode - low) / (high - low), low, high - low)),
    "beta": ((2, 3.5), stats.beta, lambda *params: params),
    "von_mises": ((0.2, 3), stats.vonmises, lambda mu, kappa: (kappa, mu)),
    "exponential": ((0.4,), stats.expon, lambda rate: (0, 1 / rate)),
    "gamma": ((2.5, 3), stats.gamma, lambda shape, scale: (shape, 0, scale)),
    "inverse_gamma": ((5, 3), stats.invgamma, lambda shape, scale: (shape, 0, scale)),
    "generalized_gamma": ((1.3, 1.6, 3), stats.gengamma, lambda a, c, scale: (a, c, 0, scale)),
    "weibull": ((1.7, 3), stats.weibull_min, lambda shape, scale: (shape, 0, scale)),
    "frechet": ((4, 3), stats.invweibull, lambda shape, scale: (shape, 0, scale)),
    "loglogistic": ((4, 3), stats.fisk, lambda shape, scale: (shape, 0, scale)),
    "gompertz": ((0.3, 3), stats.gompertz, lambda shape, scale: (shape, 0, scale)),
    "inverse_gaussian": ((2, 5), stats.invgauss, lambda mean, shape: (mean / shape, 0, shape)),
    "birnbaum_saunders": ((0.6, 3), stats.fatiguelife, lambda shape, scale: (shape, 0, scale)),
    "rayleigh": ((2,), stats.rayleigh, lambda sigma: (0, sigma)),
    "rice": ((3, 1.2), stats.rice, lambda nu, sigma: (nu / sigma, 0, sigma)),
    "nakagami": ((1.8, 4), stats.nakagami, lambda m, omega: (m, 0, np.sqrt(omega))),
    "pareto": ((3, 3), stats.pareto, lambda shape, scale: (shape, 0, scale)),
    "lomax": ((2.5, 3), stats.lomax, lambda shape, scale: (shape, 0, scale)),
    "burr": ((3, 1.5, 2), stats.burr12, lambda c, k, scale: (c, k, 0, scale)),
    "gumbel": ((1, 2), stats.gumbel_r, lambda *params: params),
    "gev": ((1, 2, 0.15), stats.genextreme, lambda loc, scale, shape: (-shape, loc, scale)),
    "gpd": ((2, 0.2), stats.genpareto, lambda scale, shape: (shape, 0, scale)),
    "pearson3": ((10, 2, 0.5), stats.pearson3, lambda mean, sd, skew: (skew, mean, sd)),
    "bernoulli": ((0.3,), stats.bernoulli, lambda *params: params),
    "binomial": ((40, 0.3), stats.binom, lambda *params: params),
    "beta_binomial": ((30, 3, 8), stats.betabinom, lambda *params: params),
    "poisson": ((6.5,), stats.poisson, lambda *params: params),
    "geometric": ((0.2,), stats.geom, lambda *params: params),
    "negative_binomial": ((8, 2.5), stats.nbinom, lambda mean, size: (size, size / (size + mean))),
    "zipf": ((2.2,), stats.zipf, lambda *params: params),
    "logseries": ((0.8,), stats.logser, lambda *params: params),
    "discrete_uniform": ((-3, 37), stats.randint, lambda low, high: (np.round(low), np.round(high) + 1)),
}


def truth_of(name, rng):
    """The typical parameters, each moved by up to a tenth."""
    pairs = zip(th.FAMILIES[name].parameters, LAWS[name][0], strict=True)
    return {p.name: float(value) if p.domain.whole else value * rng.uniform(0.9, 1.1) for p, value in pairs}


def loglik(name, params, x, event, entry):
    """By SciPy's formulas, with one call for each kind of row."""
    _, law, arguments = LAWS[name]
    args = arguments(*params.values())
    density = law.logpmf if th.FAMILIES[name].discrete else law.logpdf
    total = density(x if event is None else x[event], *args).sum()
    if event is not None:
        total += law.logsf(x[~event], *args).sum()
    if entry is not None:
        total -= len(x) * law.logsf(entry, *args)
    return total if total < np.inf else -np.inf


def scipy_fit(name, truth, fixed, x, event, entry):
    """The law's own `fit` where it can express the data. Elsewhere, the simplex from the truth."""
    if entry is None and PEERS[name]:
        data = x if event is None else stats.CensoredData.right_censored(x, ~event)
        return dict(zip(truth, PEERS[name](data), strict=True))
    free = [parameter for parameter in truth if parameter not in fixed]

    def at(values):
        return truth | dict(zip(free, values, strict=True))

    start = [truth[parameter] for parameter in free]
    return at(optimize.fmin(lambda values: -loglik(name, at(values), x, event, entry), start, disp=False))
