"""The bootstrap, a test of fit, a profile interval and the comparison of families."""

from contextlib import suppress

import numpy as np
from harness import Job, Share
from scipy import stats

import thetahat as th

# The families that SciPy has too, and what SciPy must hold fixed to make each the same family.
IN_SCIPY = {
    "normal": (stats.norm, {}),
    "lognormal": (stats.lognorm, {"floc": 0}),
    "exponential": (stats.expon, {"floc": 0}),
    "gamma": (stats.gamma, {"floc": 0}),
    "weibull": (stats.weibull_min, {"floc": 0}),
    "gumbel": (stats.gumbel_r, {}),
    "gev": (stats.genextreme, {}),
    "gpd": (stats.genpareto, {"floc": 0}),
    "student_t": (stats.t, {}),
    "cauchy": (stats.cauchy, {}),
    "laplace": (stats.laplace, {}),
    "logistic": (stats.logistic, {}),
    "loglogistic": (stats.fisk, {"floc": 0}),
    "uniform": (stats.uniform, {}),
    "pareto": (stats.pareto, {"floc": 0}),
    "lomax": (stats.lomax, {"floc": 0}),
    "frechet": (stats.invweibull, {"floc": 0}),
    "rayleigh": (stats.rayleigh, {"floc": 0}),
    "half_normal": (stats.halfnorm, {"floc": 0}),
    "nakagami": (stats.nakagami, {"floc": 0}),
    "rice": (stats.rice, {"floc": 0}),
    "inverse_gamma": (stats.invgamma, {"floc": 0}),
    "inverse_gaussian": (stats.invgauss, {"floc": 0}),
    "birnbaum_saunders": (stats.fatiguelife, {"floc": 0}),
    "gompertz": (stats.gompertz, {"floc": 0}),
    "burr": (stats.burr12, {"floc": 0}),
    "generalized_gamma": (stats.gengamma, {"floc": 0}),
    "pearson3": (stats.pearson3, {}),
    "skew_normal": (stats.skewnorm, {}),
    "exgaussian": (stats.exponnorm, {}),
    "johnson_su": (stats.johnsonsu, {}),
    "triangular": (stats.triang, {}),
}


def _bootstrap(rng):
    x, reps, timed = stats.genextreme.rvs(-0.1, 30, 5, size=100, random_state=rng), 1000, 25
    fit, start = th.fit(x, "gev"), stats.genextreme.fit(x)

    def by_scipy():
        for sample in stats.genextreme.rvs(*start, size=(timed, len(x)), random_state=0):
            stats.genextreme.fit(sample)

    def ours():
        fit.bootstrap(reps)

    return Job("1,000 bootstrap refits of a gev, n = 100", ours, {"SciPy loop": (Share(by_scipy, timed / reps), 100)})


def _goodness(rng):
    x = 3 * rng.weibull(1.7, 100)

    def by_scipy():
        stats.goodness_of_fit(stats.weibull_min, x, known_params={"loc": 0}, n_mc_samples=999, rng=0)

    def ours():
        th.fit(x, "weibull").goodness_of_fit(reps=999)

    peers = {"scipy.stats.goodness_of_fit": (by_scipy, 50)}
    return Job("goodness of fit, weibull, n = 100, 999 replicates", ours, peers, warm_peers=False)


def _profile(rng):
    import surpyval

    life, limit = 100 * rng.weibull(1.8, 40), rng.uniform(50, 200, 40)
    hours, failed = np.minimum(life, limit), life <= limit

    def by_surpyval():
        surpyval.Weibull.fit(hours, (~failed).astype(int)).quantile_cb(0.1, method="lr")

    def ours():
        th.fit(th.Censored.right(hours, event=failed), "weibull").quantile(0.1).confint()

    return Job("fit and profile interval, censored weibull quantile, n = 40", ours, {"surpyval": (by_surpyval, 50)})


def _comparison(x, name):
    def by_scipy():
        reached = []
        for law, fixed in IN_SCIPY.values():
            with suppress(stats.FitError):
                reached.append(law.logpdf(x, *law.fit(x, **fixed)).sum())
        return np.nanmax(reached)

    def ours():
        return max(fit.loglik for fit in th.compare(x, list(IN_SCIPY)))

    title = f"compare {len(IN_SCIPY)} families, {name} data, n = {len(x):,}"
    return Job(title, ours, {"SciPy loop": (by_scipy, 10)}, warm_peers=False)


def jobs():
    rng = np.random.default_rng(5)
    yield from (_bootstrap(rng), _goodness(rng), _profile(rng))
    for size in (1000, 100_000):
        yield _comparison(rng.gamma(2.5, 3.0, size), "gamma")
    yield _comparison(rng.lognormal(1.0, 0.8, 1000), "lognormal")
