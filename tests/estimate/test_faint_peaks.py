"""A faint, narrow bump is invisible in a thinned sample, and far from the start."""

import numpy as np
import pytest
from scipy import stats

import thetahat as th

ROWS = 30_000
TRUTH = {"share": 0.004, "mu": 7.0, "sigma": 0.05, "slope": 0.3}
RANGES = {"share": th.unit, "mu": th.Interval(1, 9), "sigma": th.Interval(0.02, 0.2), "slope": th.positive}


def bump(x, share, mu, sigma, slope):
    peak = np.exp(-0.5 * ((x - mu) / sigma) ** 2) / (sigma * np.sqrt(2 * np.pi))
    return np.log(share * peak + (1 - share) * slope * np.exp(-slope * x) / -np.expm1(-10 * slope))


@pytest.mark.parametrize("seed", range(4))
def test_a_bump_on_a_background(seed):
    rng = np.random.default_rng(seed)
    x = rng.permutation(np.r_[-np.log1p(rng.random(ROWS) * np.expm1(-3)) / 0.3, rng.normal(7, 0.05, 120)])
    start = {"share": 0.01, "mu": 5.0, "sigma": 0.15, "slope": 0.2}
    by_function = th.maximize(lambda **params: bump(x, **params), start, bounds=RANGES)
    by_family = th.fit(x, th.family(bump, support=th.Interval(0, 10), **RANGES))
    assert min(by_function.loglik, by_family.loglik) >= bump(x, **TRUTH).sum()


def test_a_small_component_of_a_mixture():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(0, 1, ROWS), rng.normal(2.2, 0.03, 90)]
    rng.shuffle(x)
    at_truth = np.log(0.997 * stats.norm.pdf(x) + 0.003 * stats.norm.pdf(x, 2.2, 0.03)).sum()
    assert th.fit(x, th.mixture("normal", "normal")).loglik >= at_truth
