"""Regressions, with standard errors on our side. Each peer's tolerance is set so that it reaches the maximum."""

import tracemalloc

import lifelines
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from glum import GeneralizedLinearRegressor
from harness import Job
from scipy import special, stats
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import thetahat as th


def _data(family, rows, width):
    """A design with a column of ones, in which neighbouring columns have correlation 0.9."""
    rng, lags = np.random.default_rng(0), np.abs(np.subtract.outer(range(width), range(width)))
    x = rng.standard_normal((rows, width)) @ np.linalg.cholesky(0.9**lags).T
    eta = 0.2 + x @ rng.normal(0, 0.7 / width**0.5, width)
    y = rng.random(rows) < special.expit(eta) if family == "bernoulli" else rng.poisson(np.exp(eta))
    return np.column_stack([np.ones(rows), x]), y.astype(float)


def _glm(family, rows, width):
    x, y = _data(family, rows, width)
    binary = family == "bernoulli"

    def loglik_at(coefficients):
        def loglik():
            eta = x @ np.ravel(coefficients)
            return (special.log_expit((2 * y - 1) * eta) if binary else stats.poisson.logpmf(y, np.exp(eta))).sum()

        return loglik

    def statsmodels():
        fit = (sm.Logit if binary else sm.Poisson)(y, x).fit(disp=0)
        assert np.isfinite(fit.bse).all()
        return loglik_at(fit.params)

    def scikit_learn(solver, tol):
        options = {"fit_intercept": False, "solver": solver, "tol": tol, "max_iter": 1000}
        model = LogisticRegression(C=np.inf, **options) if binary else PoissonRegressor(alpha=0, **options)
        return lambda: loglik_at(model.fit(x, y).coef_)

    def glum():
        model = GeneralizedLinearRegressor(
            family="binomial" if binary else "poisson", alpha=0, fit_intercept=False, gradient_tol=1e-7
        )
        return loglik_at(model.fit(x, y).coef_)

    peers = {"statsmodels": (statsmodels, 2)}
    if rows > 1000:
        peers = {
            "statsmodels": (statsmodels, 5),
            "scikit-learn newton-cholesky": (scikit_learn("newton-cholesky", 1e-7), 2),
            "scikit-learn lbfgs": (scikit_learn("lbfgs", 1e-7), 2),
            "glum": (glum, 2),
        }
    name = f"{'logistic' if binary else 'Poisson'} regression, {rows:,} rows, {width} columns"
    return Job(name, lambda: th.regress(y, x, family).loglik, peers, warm_peers=rows <= 1000)


def _life_test(rows):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((rows, 5)), columns=list("abcde"))
    life = 100 * np.exp(table.to_numpy() @ [0.4, -0.3, 0.2, 0.1, 0.0]) * rng.weibull(1.7, rows)
    limit = rng.uniform(20, 250, rows)
    table["hours"], table["failed"] = np.minimum(life, limit), life < limit
    return Job(
        f"censored Weibull regression, {rows:,} rows",
        lambda: th.regress(table, "hours ~ a + b + c + d + e", "weibull", event="failed").loglik,
        {"lifelines": (lambda: lifelines.WeibullAFTFitter().fit(table, "hours", "failed").log_likelihood_, 20)},
        warm_peers=False,
    )


def _from_a_formula(rows, formula):
    x, y = _data("bernoulli", rows, 3)
    site = np.random.default_rng(1).choice(["north", "south", "west"], rows)
    table = pd.DataFrame({"y": y, "a": x[:, 1], "b": x[:, 2], "load": np.exp(x[:, 3]), "site": site})
    return Job(
        f"logistic regression, {rows:,} rows, {formula}",
        lambda: th.regress(table, formula, "bernoulli").loglik,
        {"statsmodels": (lambda: smf.logit(formula, table).fit(disp=0).llf, 2)},
    )


def _many_levels(rows, levels):
    rng = np.random.default_rng(0)
    shop, price = rng.integers(0, levels, rows), rng.standard_normal(rows)
    sold = rng.poisson(np.exp(1 + rng.normal(0, 0.5, levels)[shop] - 0.3 * price))
    table = pd.DataFrame({"price": price, "shop": pd.Categorical(shop), "sold": sold})

    def glum():
        model = GeneralizedLinearRegressor(family="poisson", alpha=0, drop_first=True, gradient_tol=1e-7)
        model.fit(columns := table[["price", "shop"]], sold)
        return lambda: stats.poisson.logpmf(sold, model.predict(columns)).sum()

    name = f"Poisson regression, {rows:,} rows, a factor of {levels} levels"
    return Job(name, lambda: th.regress(table, "sold ~ price + shop", "poisson").loglik, {"glum": (glum, 2)})


def _overdispersed(rows):
    x, _ = _data("poisson", rows, 5)
    y = np.random.default_rng(1).negative_binomial(3, 3 / (3 + np.exp(x @ np.linspace(0.5, -0.3, 6))))
    return Job(
        f"negative binomial regression, {rows:,} rows",
        lambda: th.regress(y, x, "negative_binomial").loglik,
        {"statsmodels": (lambda: sm.NegativeBinomial(y, x).fit(disp=0, maxiter=200).llf, 2)},
    )


def jobs():
    for family in ("bernoulli", "poisson"):
        yield _glm(family, 200, 5)
        yield _glm(family, 1_000_000, 20)
    yield _from_a_formula(200, "y ~ a + b + C(site)")
    yield _from_a_formula(200, "y ~ a * C(site) + np.log(load)")
    yield _life_test(100_000)
    yield _many_levels(200_000, 500)
    yield _overdispersed(100)
    yield _overdispersed(100_000)


def extra_memory(family):
    """The most that a large fit allocates at once, in copies of its design matrix."""
    x, y = _data(family, 1_000_000, 20)
    th.regress(y, x, family)
    tracemalloc.start()
    th.regress(y, x, family)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / x.nbytes


def figures():
    for name in ("bernoulli", "poisson"):
        yield f"Extra memory of a large {name} regression: {extra_memory(name):.2f} copies of the design (target: 1)."
