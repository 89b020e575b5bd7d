"""One fit of each smooth family that SciPy fits by iteration, against SciPy's `fit`."""

import numpy as np
from harness import Job
from stress_samples import PEERS

import thetahat as th

LAWS = {
    "skew_normal": (1, 2, 3),
    "exgaussian": (400, 40, 80),
    "student_t": (4, 1, 2),
    "cauchy": (1, 2),
    "logistic": (1, 2),
    "johnson_su": (1, 1.5, 0, 2),
    "beta": (2, 5),
    "inverse_gamma": (4, 3),
    "generalized_gamma": (2, 1.5, 3),
    "weibull": (1.7, 3),
    "frechet": (3, 2),
    "loglogistic": (3, 2),
    "gompertz": (0.1, 10),
    "birnbaum_saunders": (0.5, 3),
    "rice": (4, 2),
    "nakagami": (2, 3),
    "lomax": (3, 2),
    "burr": (3, 2, 4),
    "gumbel": (1, 2),
    "gev": (1, 2, 0.1),
    "gpd": (2, 0.2),
    "pearson3": (1, 2, 0.7),
}


def job(name, rows, target):
    family = th.FAMILIES[name]
    x = family.sample(rows, dict(zip(family.names, LAWS[name], strict=True)), 1)

    def scipy():
        params = dict(zip(family.names, map(np.float64, PEERS[name](x)), strict=True))
        return lambda: family.logpdf(x, **params).sum()

    peers = {"SciPy": (scipy, target)}
    return Job(f"{name}, n = {rows:,}", lambda: th.fit(x, name).loglik, peers, warm_peers=rows < 1000)


def jobs():
    for rows, target in ((100, 3), (100_000, 20)):
        for name in LAWS:
            yield job(name, rows, target)
