"""Mixtures against scikit-learn, and three-parameter fits against SciPy."""

from functools import partial

import numpy as np
import scipy.stats
from harness import Job

import thetahat as th


def _gaussian_mixture(x, tolerance):
    from sklearn.mixture import GaussianMixture

    column = x[:, None]
    model = GaussianMixture(2, tol=tolerance, reg_covar=0, max_iter=10_000, random_state=0).fit(column)
    return lambda: model.score(column) * len(x)


def _ours(x, family):
    return th.fit(x, family).loglik


def _scipy(x, law):
    params = law.fit(x)
    return lambda: law.logpdf(x, *params).sum()


def jobs():
    rng, family = np.random.default_rng(0), th.mixture("normal", "normal")
    truth = {"weight_1": 0.35, "weight_2": 0.65, "mu_1": 0, "sigma_1": 1, "mu_2": 5, "sigma_2": 1.5}
    x = family.sample(1_000_000, truth, rng)
    # Its tolerance is on the gain for one row. This one stops it about 0.01 short of the maximum.
    peers = {"scikit-learn": (partial(_gaussian_mixture, x, 1e-8), 5)}
    yield Job("two normals, n = 1,000,000", partial(_ours, x, family), peers, warm_peers=False)
    for name, shape in (("weibull_min", 2.2), ("gamma", 4.0), ("fisk", 4.0), ("genlogistic", 2.0)):
        law = getattr(scipy.stats, name)
        for size in (100, 100_000):
            x = law.rvs(shape, 10, 3, size=size, random_state=rng)
            peers = {"SciPy": (partial(_scipy, x, law), None)}
            yield Job(f"scipy.stats.{name} with loc, n = {size:,}", partial(_ours, x, law), peers)
