"""The bootstrap, the schemes that it repeats, and goodness of fit."""

import numpy as np
import pytest
from scipy import stats

import thetahat as th

X = np.random.default_rng(0).gamma(3.0, 2.0, 40)


def samples(fit, reps=30):
    refits = fit.bootstrap(reps)
    return [refits[index]._task.sample for index in range(reps)]


def test_parametric_refits_follow_the_exact_law_and_repeat():
    fit = th.fit(X, "exponential")
    refits = fit.bootstrap(2000)
    assert stats.kstest(40 * fit.params["rate"] / refits.params["rate"], stats.gamma(40).cdf).pvalue > 0.01
    assert np.array_equal(refits.loglik, fit.bootstrap(2000).loglik)
    assert not np.array_equal(refits.loglik, fit.bootstrap(2000, seed=1).loglik)
    assert refits[1234].loglik == pytest.approx(refits.loglik[1234])
    assert "2,000" in repr(refits)


@pytest.mark.parametrize("weights", [None, np.arange(40) % 3])
def test_case_refits_have_the_spread_of_a_mean(weights):
    rows = X if weights is None else np.repeat(X, weights)
    means = th.fit(X, "normal", weights=weights).bootstrap(4000, "cases").params["mu"]
    assert means.std() == pytest.approx(rows.std() / len(rows) ** 0.5, rel=0.04)


def test_bca_is_nearer_than_percentiles_to_the_exact_interval():
    x = stats.expon.ppf((np.arange(30) + 0.5) / 30)
    mean, exact = th.fit(x, "exponential").mean(), x.sum() / stats.gamma(30).ppf([0.975, 0.025])
    errors = [abs(mean.confint(method=method, reps=20_000) / exact - 1).max() for method in ("bca", "bootstrap")]
    assert errors[0] < 0.04 < errors[1]


def test_fixed_limits_are_repeated():
    lower, upper = np.where(X < 3, -np.inf, np.minimum(X, 9)), np.where(X > 9, np.inf, np.maximum(X, 3))
    for sample in samples(th.fit(th.Censored(lower, upper), "gamma")):
        exact = sample.lower == sample.upper
        assert set(np.append(sample.lower[~exact], sample.upper[~exact])) <= {-np.inf, 3, 9, np.inf}
        assert ((sample.lower[exact] > 3) & (sample.lower[exact] <= 9)).all()


def test_bins_and_windows_are_repeated():
    for sample in samples(th.fit(th.binned([0, 2, 4, 8, np.inf], [5, 0, 20, 15]), "gamma")):
        assert sample.total_weight == 40
        assert set(sample.upper) <= {2, 4, 8, np.inf}
    entry = X * np.linspace(0, 0.9, 40)
    assert all((s.lower > entry).all() for s in samples(th.fit(X, "gamma", truncation=(entry, None))))
    assert all(s.lower.min() >= 1 for s in samples(th.fit([1, 1, 1, 2, 3], "poisson", truncation=(0, None)), 1))


def test_overlapping_intervals_are_resampled_as_cases():
    fit = th.fit(th.Censored(X * 0.8, X * 1.3), "gamma")
    for call in (fit.bootstrap, fit.goodness_of_fit):
        with pytest.raises(th.DataError, match="overlap"):
            call()
    assert fit.confint(method="bootstrap", reps=200) == fit.confint(method="bootstrap", reps=200, kind="cases")


def test_failed_refits_are_counted_in_the_open():
    fit = th.fit([1.0, 2.0, 4.0], "normal")
    assert 0 < (fit.bootstrap(100, "cases").status == "no_maximum").sum() < 25
    with pytest.warns(UserWarning, match="of the 100 refits"):
        fit.confint(method="bootstrap", reps=100, kind="cases")


@pytest.mark.parametrize("statistic", ["ad", "ks", "cvm"])
def test_goodness_of_fit_agrees_with_scipy(statistic):
    theirs = stats.goodness_of_fit(stats.gumbel_r, X, statistic=statistic, n_mc_samples=1, rng=0)
    assert th.fit(X, "gumbel").goodness_of_fit(statistic, 9).statistic == pytest.approx(theirs.statistic, rel=1e-6)


def test_the_pvalue_allows_for_estimation():
    x = np.random.default_rng(5).normal(size=100)
    test = th.fit(x, "normal").goodness_of_fit(reps=9999)
    # D'Agostino and Stephens (1986), table 4.9.
    a = test.statistic * (1 + 0.75 / 100 + 2.25 / 100**2)
    assert 0.2 < a < 0.6
    known = np.exp(0.9177 - 4.279 * a - 1.38 * a * a) if a > 0.34 else 1 - np.exp(-8.318 + 42.796 * a - 59.938 * a * a)
    assert test.pvalue == pytest.approx(known, abs=0.02)


def test_chi_square_on_bins_is_pearsons():
    edges, counts = np.array([0, 2, 4, 6, 9, np.inf]), np.array([12, 30, 25, 20, 13])
    fit = th.fit(th.binned(edges, counts), "gamma")
    pearson = stats.chisquare(counts, 100 * np.diff(fit.distribution.cdf(edges)), ddof=2)
    test = fit.goodness_of_fit("chi2", 3999)
    assert test.statistic == pytest.approx(pearson.statistic)
    assert test.pvalue == pytest.approx(pearson.pvalue, abs=0.03)


def test_a_wrong_family_is_rejected_on_censored_truncated_and_discrete_data():
    rng = np.random.default_rng(0)
    life, limit = rng.weibull(3, 150), rng.uniform(0.5, 2, 150)
    fits = [
        th.fit(th.Censored.right(np.minimum(life, limit), event=life <= limit), "exponential"),
        th.fit(life[life > 0.3], "exponential", truncation=(0.3, None)),
        th.fit(rng.negative_binomial(1, 0.2, 150), "poisson"),
    ]
    assert [fit.goodness_of_fit(reps=99).pvalue for fit in fits] == [0.01] * 3
