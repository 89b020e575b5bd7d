import numpy as np
import pytest
from scipy import stats

import thetahat as th

X = np.random.default_rng(0).normal(5, 2, 60)


@pytest.mark.parametrize("statistic", ["ad", "ks", "cvm"])
def test_exact_values_give_the_classical_test(statistic):
    ours = th.fit(X, "normal").goodness_of_fit(statistic, reps=3999)
    law = {"loc": X.mean(), "scale": X.std()}
    classical = stats.goodness_of_fit(stats.norm, X, known_params=law, statistic=statistic, n_mc_samples=1, rng=0)
    allowing = stats.goodness_of_fit(stats.norm, X, statistic=statistic, n_mc_samples=3999, rng=0)
    assert ours.statistic == pytest.approx(classical.statistic, rel=1e-9)
    assert ours.pvalue == pytest.approx(allowing.pvalue, abs=0.05)


def test_binned_rows_give_pearsons_statistic():
    edges, counts = [-np.inf, 2, 4, 6, 8, np.inf], np.array([22, 61, 130, 66, 21])
    fit = th.fit(th.binned(edges, counts), "normal")
    pearson = stats.chisquare(counts, 300 * np.diff(fit.distribution.cdf(edges)), ddof=2)
    ours = fit.goodness_of_fit("chi2", reps=1999)
    assert ours.statistic == pytest.approx(pearson.statistic)
    assert ours.pvalue == pytest.approx(pearson.pvalue, abs=0.02)


def _censored(x):
    return th.fit(th.Censored.right(np.minimum(x, 2), event=x < 2), "exponential")


def _truncated(x):
    return th.fit(x + 0.5, "exponential", truncation=(0.5, None))


def _counted(x):
    return th.fit(np.floor(3 * x) + 1, "geometric")


@pytest.mark.parametrize("fit_of", [_censored, _truncated, _counted])
def test_p_values_are_uniform_for_the_true_family_and_small_for_another(fit_of):
    rng = np.random.default_rng(1)
    pvalues = [fit_of(rng.exponential(size=40)).goodness_of_fit(reps=99, seed=seed).pvalue for seed in range(80)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert fit_of(rng.weibull(2.5, 80)).goodness_of_fit(reps=199).pvalue <= 0.01


def test_the_seed_decides_the_p_value():
    fit = th.fit(X, "logistic")
    assert fit.goodness_of_fit(seed=1) == fit.goodness_of_fit(seed=1) != fit.goodness_of_fit(seed=2)


def test_overlapping_intervals_are_refused():
    with pytest.raises(th.DataError, match="overlap"):
        th.fit(th.Censored(X - 1, X + 1), "normal").goodness_of_fit()
