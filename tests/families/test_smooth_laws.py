"""The smooth families' formulas against mpmath, with derivatives, far into the tails."""

import mpmath as mp
import numpy as np
import pytest

import thetahat as th
from thetahat.calculus import graph
from thetahat.calculus.derive import partials
from thetahat.calculus.source import evaluator


def normal_cdf(z):
    return mp.erfc(-z / mp.sqrt(2)) / 2


def gamma_cdf(a, x):
    return x**a * mp.exp(-x) / mp.gamma(a + 1) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)


def skew_normal(x, loc, scale, shape):
    h = (x - loc) / scale
    # Owen's T as a power series in h (Owen 1956), which the working precision lets cancel.
    total, term, inner, k = mp.atan(shape), -h * h / 2, shape, 1
    while abs(term * inner) > mp.eps:
        total += term * inner
        inner = (shape * (1 + shape**2) ** k + 2 * k * inner) / (2 * k + 1)
        k += 1
        term *= -h * h / (2 * k)
    return normal_cdf(h) - total / mp.pi


def rice(x, nu, sigma):
    """A Poisson mixture of gamma laws, summed by their common terms."""
    rate, y = (nu / sigma) ** 2 / 2, (x / sigma) ** 2 / 2
    weight = below = mp.exp(-rate)
    term, total, k = y * mp.exp(-y), 0, 1
    while k < y or term > mp.eps * total:
        total += term * below
        weight, term, k = weight * rate / k, term * y / (k + 1), k + 1
        below += weight
    return total


def either_side(sign, p):
    return p if sign > 0 else 1 - p


def exgaussian(x, mu, sigma, tau):
    z, s = (x - mu) / sigma, sigma / tau
    return normal_cdf(z) - mp.exp(s * s / 2 - s * z) * normal_cdf(z - s)


def inverse_gaussian(x, mean, shape):
    r = mp.sqrt(shape / x)
    return normal_cdf(r * (x / mean - 1)) + mp.exp(2 * shape / mean) * normal_cdf(-r * (x / mean + 1))


CDFS = {
    "half_normal": (lambda x, sigma: mp.erf(x / sigma / mp.sqrt(2)), [(2,)]),
    "skew_normal": (skew_normal, [(1, 2, 0.3), (0, 1, -0.8), (0, 1, 1e-3)]),
    "exgaussian": (exgaussian, [(1, 2, 3), (0, 1, 0.01), (0, 1e-3, 1), (0, 1e-6, 1)]),
    "cauchy": (lambda x, loc, scale: 0.5 + mp.atan((x - loc) / scale) / mp.pi, [(1, 2)]),
    "johnson_su": (
        lambda x, a, b, loc, scale: normal_cdf(a + b * mp.asinh((x - loc) / scale)),
        [(1, 2, 3, 4), (-2, 0.6, 0, 1), (3, 30, 0, 20), (40, 12, 0, 1)],
    ),
    "inverse_gamma": (lambda x, shape, scale: 1 - gamma_cdf(shape, scale / x), [(0.5, 2), (40, 3)]),
    "generalized_gamma": (
        lambda x, a, c, scale: either_side(c, gamma_cdf(a, (x / scale) ** c)),
        [(2, 1.5, 3), (0.01, 90, 1), (30, -0.5, 2), (900, 0.1, 1e-20), (0.3, -4, 1)],
    ),
    "frechet": (lambda x, shape, scale: mp.exp(-((x / scale) ** -shape)), [(3, 2)]),
    "gompertz": (lambda x, shape, scale: -mp.expm1(-shape * mp.expm1(x / scale)), [(1e-5, 9), (1e3, 2e3)]),
    "inverse_gaussian": (inverse_gaussian, [(2, 3), (1, 1e4), (1, 1e-4)]),
    "birnbaum_saunders": (
        lambda x, shape, scale: normal_cdf((mp.sqrt(x / scale) - mp.sqrt(scale / x)) / shape),
        [(0.5, 3), (8, 1)],
    ),
    "rayleigh": (lambda x, sigma: -mp.expm1(-((x / sigma) ** 2) / 2), [(2,)]),
    "rice": (rice, [(0.1, 2), (3, 2), (14, 1)]),
    "nakagami": (lambda x, m, omega: gamma_cdf(m, m * x * x / omega), [(0.6, 2), (30, 5)]),
    "lomax": (lambda x, shape, scale: 1 - (1 + x / scale) ** -shape, [(3, 2), (1e4, 3e4)]),
    "burr": (
        lambda x, c, k, scale: 1 - (1 + (x / scale) ** c) ** -k,
        [(2, 3, 4), (300, 0.01, 1), (2, 1e4, 100)],
    ),
    "pearson3": (
        lambda x, mean, sd, skew: either_side(skew, gamma_cdf(4 / skew**2, (4 / skew + 2 * (x - mean) / sd) / skew)),
        [(1, 2, 0.5), (0, 1, -0.3), (0, 1, 0.05)],
    ),
}
LAWS = [(name, values) for name, (_, listed) in CDFS.items() for values in listed]
each_law = pytest.mark.parametrize(("name", "values"), LAWS, ids=str)
LOG_TAILS = np.array([-60.0, -9.0, -1.0])


@np.errstate(all="ignore")
def law(name, values):
    """The family, its parameters, and quantiles from far in one tail to far in the other."""
    family = th.FAMILIES[name]
    params = dict(zip(family.names, np.array(values, float), strict=True))
    near, far = LOG_TAILS, np.log1p(-np.exp(LOG_TAILS))
    logp, logq = np.concatenate([near, far]), np.concatenate([far, near])
    return family, params, family.quantile(logp, logq, **params), logp, logq


@each_law
@np.errstate(all="ignore")
def test_density_tails_and_quantiles(name, values):
    family, params, x, logp, logq = law(name, values)
    with mp.workdps(150):
        values = list(map(mp.mpf, values))
        cdf = [CDFS[name][0](mp.mpf(at), *values) for at in x]
        steps = [mp.mpf(abs(at)) / 10**30 for at in x]
        ahead = [CDFS[name][0](at + step, *values) for at, step in zip(x, steps, strict=True)]
        logpdf = [float(mp.log((b - a) / step)) for a, b, step in zip(cdf, ahead, steps, strict=True)]
        logcdf, logsf = [float(mp.log(p)) for p in cdf], [float(mp.log(1 - p)) for p in cdf]
    assert family.logpdf(x, **params) == pytest.approx(logpdf, rel=1e-10, abs=1e-11)
    assert family.logcdf(x, **params) == pytest.approx(logcdf, rel=2e-9, abs=1e-30)
    assert family.logsf(x, **params) == pytest.approx(logsf, rel=2e-9, abs=1e-30)
    assert np.minimum(logcdf, logsf) == pytest.approx(np.minimum(logp, logq), rel=1e-9)


@each_law
@np.errstate(all="ignore")
def test_slopes_in_the_parameters_that_are_searched(name, values):
    family, params, x, logp, logq = law(name, values)
    solved = family.working or family
    inner = family.to_working(**params) if family.working else params
    symbols = [graph.variable(key) for key in ("x", *solved.names)]
    point = np.array([inner[key] for key in solved.names])
    sizes = np.where(abs(point) > 1e-3, abs(point), 1e-3)
    for formula, rows in ((solved.logpdf, x), (solved.logcdf, x[logp < logq]), (solved.logsf, x[logp > logq])):
        jet = partials(formula(symbols[0], **dict(zip(solved.names, symbols[1:], strict=True))), symbols[1:], 2)
        run = evaluator(symbols, list(jet.values()))

        def at(point, jet=jet, run=run, rows=rows):
            return dict(zip(jet, np.broadcast_arrays(rows, *run(rows, *point))[1:], strict=True))

        here = at(point)
        for i, size in enumerate(sizes):
            step = 1e-5 / max(1 / size, abs(here[i,]).max(), np.sqrt(abs(here[i, i]).max()))
            up, down = (at(point + sign * step * np.eye(len(point))[i]) for sign in (1, -1))
            for index in (index for index in jet if len(index) < 2):
                found, wanted = here[tuple(sorted((*index, i)))], (up[index] - down[index]) / (2 * step)
                noise = 1e-11 * (abs(here[index]) + 1 / np.prod(sizes[list(index)])) / step
                assert np.all(abs(found - wanted) <= 1e-5 * abs(wanted) + noise), (formula.__name__, index, i)


@each_law
@np.errstate(all="ignore")
def test_draws_and_moments_follow_the_quantiles(name, values):
    family, params, x, logp, _ = law(name, values)
    draws = family.sample(20_000, params, 1)
    assert (draws[:, None] < x).mean(axis=0) == pytest.approx(np.exp(logp), abs=0.012)
    mean, variance = family.mean(**params), family.variance(**params)
    if np.isfinite(variance):
        # The trapezoid rule in a double-exponential variable, over the log odds.
        t = np.arange(-48, 49) / 8
        odds = 2 * np.sinh(t)
        logp, logq = -np.logaddexp(0, -odds), -np.logaddexp(0, odds)
        weights, x = np.exp(logp + logq) * np.cosh(t) / 4, family.quantile(logp, logq, **params)
        assert weights @ x == pytest.approx(mean, abs=1e-6 * np.sqrt(variance))
        assert weights @ (x - mean) ** 2 == pytest.approx(variance, rel=1e-5)


@pytest.mark.parametrize(("z", "shape"), [(-3, 4), (-0.1, 300), (-30, 0.5), (1e-3, 1e4), (-1, 25), (-1e-4, 1e4)])
def test_the_skew_normals_thin_tail(z, shape):
    with mp.workdps(30):
        h, a = mp.mpf(abs(z)), mp.mpf(shape)
        cuts = [0, *(4**k / (1 + h * h * a) for k in range(-2, 14)), mp.inf]
        area = mp.quad(lambda s: mp.exp(-h * h * s * (a + s / 2)) / (1 + (a + s) ** 2), cuts)
        wanted = mp.log(area / mp.pi * mp.exp(-h * h * (1 + a * a) / 2) + max(mp.erf(z / mp.sqrt(2)), 0))
    family = th.FAMILIES["skew_normal"]
    assert family.logcdf(z, 0.0, 1.0, shape) == pytest.approx(float(wanted), rel=1e-12)
    assert family.logsf(-z, 0.0, 1.0, -shape) == pytest.approx(float(wanted), rel=1e-12)
