"""Coefficients and standard errors against other programs that fit the same models."""

import numpy as np
import pytest

import thetahat as th

pd = pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def table():
    rng, n = np.random.default_rng(0), 400
    x, z, site = rng.normal(size=n), rng.normal(50, 5, n), rng.choice(list("abc"), n)
    eta = 0.5 * x + 0.03 * (z - 50) + 0.4 * (site == "b")
    life, limit = 30 * np.exp(eta) * rng.weibull(1.7, n), rng.uniform(10, 90, n)
    exposure, trials = rng.uniform(1, 9, n), rng.integers(1, 20, n)
    columns = {
        "x": x,
        "z": z,
        "site": site,
        "yes": rng.random(n) < 1 / (1 + np.exp(-eta)),
        "count": rng.poisson(exposure * np.exp(eta)),
        "log_exposure": np.log(exposure),
        "spread": rng.negative_binomial(2, 2 / (2 + 4 * np.exp(eta))),
        "trials": trials,
        "hits": rng.binomial(trials, 1 / (1 + np.exp(-eta))),
        "time": np.minimum(life, limit),
        "failed": life < limit,
        "entry": np.minimum(life, limit) * rng.uniform(0, 0.5, n),
        "w": rng.integers(1, 4, n),
    }
    return pd.DataFrame(columns)


def design(table):
    return np.column_stack([np.ones(len(table)), table.x, table.z, table.site == "b", table.site == "c"])


def assert_same(fit, params, errors, loglik):
    count = len(params)
    assert fit.status == "maximum"
    assert list(fit.params.values())[:count] == pytest.approx(list(params), rel=1e-6, abs=1e-8)
    assert list(fit.se.values())[:count] == pytest.approx(list(errors), rel=1e-5)
    assert fit.loglik == pytest.approx(loglik, abs=1e-7)


@pytest.mark.parametrize(("link", "theirs"), [("logit", "Logit"), ("probit", "Probit"), ("cloglog", "CLogLog")])
def test_binary_outcomes(table, link, theirs):
    sm = pytest.importorskip("statsmodels.api")
    family = sm.families.Binomial(getattr(sm.families.links, theirs)())
    peer = sm.GLM(table.yes * 1.0, design(table), family).fit(method="newton", tol=1e-12)
    fit = th.regress(table, "yes ~ x + z + site", "bernoulli", links=link)
    assert_same(fit, peer.params, peer.bse, peer.llf)


def test_binomial_with_trials_by_row(table):
    sm = pytest.importorskip("statsmodels.api")
    outcomes = np.column_stack([table.hits, table.trials - table.hits])
    peer = sm.GLM(outcomes, design(table), sm.families.Binomial()).fit(tol=1e-13)
    fit = th.regress(table, "hits ~ x + z + site", "binomial", fixed={"trials": "trials"})
    assert_same(fit, peer.params, peer.bse, peer.llf)
    assert fit.predict(table) == pytest.approx(peer.fittedvalues * table.trials.to_numpy())


def test_poisson_with_offset_and_weights(table):
    sm = pytest.importorskip("statsmodels.api")
    model = sm.GLM(table["count"], design(table), sm.families.Poisson(), table.log_exposure, freq_weights=table.w)
    peer = model.fit(tol=1e-13)
    fit = th.regress(table, "count ~ x + z + site", "poisson", offset="log_exposure", weights="w")
    assert_same(fit, peer.params, peer.bse, peer.llf)
    assert fit.predict(table) == pytest.approx(peer.fittedvalues.to_numpy())


def test_negative_binomial(table):
    sm = pytest.importorskip("statsmodels.api")
    model = sm.NegativeBinomial(table.spread.to_numpy(), design(table))
    peer = model.fit(model.fit(disp=0, maxiter=200).params, method="newton", disp=0)
    fit = th.regress(table, "spread ~ x + z + site", "negative_binomial")
    assert_same(fit, peer.params[:-1], peer.bse[:-1], peer.llf)
    assert fit.params["size"] == pytest.approx(1 / peer.params[-1], rel=1e-6)
    assert fit.se["size"] == pytest.approx(peer.bse[-1] / peer.params[-1] ** 2, rel=1e-5)


def test_sandwich_covariance(table):
    sm = pytest.importorskip("statsmodels.api")
    model = sm.Poisson(table.spread.to_numpy(), design(table))
    fit = th.regress(table, "spread ~ x + z + site", "poisson")
    assert fit.covariance("sandwich") == pytest.approx(model.fit(disp=0, cov_type="HC0").cov_params(), rel=1e-6)


def test_expected_information_is_that_of_scoring(table):
    sm = pytest.importorskip("statsmodels.api")
    family = sm.families.Binomial(sm.families.links.Probit())
    peer = sm.GLM(table.yes.to_numpy() * 1.0, design(table), family).fit(tol=1e-14)
    fit = th.regress(table, "yes ~ x + z + site", "bernoulli", links="probit")
    assert fit.covariance("expected") == pytest.approx(peer.cov_params(), rel=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("entry", [None, "entry"])
@pytest.mark.parametrize(
    ("family", "fitter", "theirs"),
    [
        ("weibull", "WeibullAFTFitter", "lambda_"),
        ("lognormal", "LogNormalAFTFitter", "mu_"),
        ("loglogistic", "LogLogisticAFTFitter", "alpha_"),
    ],
)
def test_accelerated_life(table, family, fitter, theirs, entry):
    lifelines = pytest.importorskip("lifelines")
    options = {"entry_col": entry, "fit_options": {"ftol": 1e-15, "maxiter": 500}}
    peer = getattr(lifelines, fitter)().fit(table, "time", "failed", formula="x + z + site", **options)
    fit = th.regress(table, "time ~ x + z + site", family, event="failed", truncation=(entry, None))
    assert fit.loglik == pytest.approx(peer.log_likelihood_, abs=1e-7)
    for name in fit.free[:-1]:
        key = theirs, name.partition(":")[2]
        assert fit.params[name] == pytest.approx(peer.params_[key], abs=1e-3 * fit.se[name])
        assert fit.se[name] == pytest.approx(peer.standard_errors_[key], rel=1e-4)
