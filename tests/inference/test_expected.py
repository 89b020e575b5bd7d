"""Expected information, sandwiches and bias, against textbook values."""

import numpy as np
import pytest
from scipy import special, stats

import thetahat as th

RNG = np.random.default_rng(0)
X = RNG.gamma(3.0, 2.0, 30)


def test_expected_covariance_uses_the_reverse_kaplan_meier_estimate():
    times, event = np.array([1.0, 2, 3, 4, 5]), np.array([1, 0, 1, 0, 1])
    fit = th.fit(th.Censored.right(times, event=event), "exponential")
    rate = fit.params["rate"]
    events = 5 * np.dot([1 / 4, 3 / 8, 3 / 8], stats.expon.cdf([2, 4, np.inf], scale=1 / rate))
    assert fit.covariance("expected") == pytest.approx(rate**2 / events, rel=1e-8)


def test_expected_covariance_with_trials_by_row():
    fit = th.fit([1, 4, 2], "binomial", fixed={"trials": [3, 9, 8]})
    assert fit.covariance("expected") == pytest.approx(0.35 * 0.65 / 20)


def test_sandwich_and_clusters():
    counts = RNG.negative_binomial(2, 0.3, 600).astype(float)
    fit, gaps, labels = th.fit(counts, "poisson"), counts - counts.mean(), np.arange(600) % 7
    assert fit.covariance("sandwich") == pytest.approx(counts.var() / 600)
    clustered = (np.bincount(labels, gaps) ** 2).sum() / 600**2
    assert fit.covariance("sandwich", clusters=labels.astype(str)) == pytest.approx(clustered)
    gappy = th.fit(np.append(np.nan, counts), "poisson", missing="drop")
    assert gappy.covariance("sandwich", clusters=np.append(3, labels)) == pytest.approx(clustered)


def test_sandwich_weights_are_frequencies():
    weights = np.arange(30) % 4
    copied = th.fit(np.repeat(X, weights), "gamma").covariance("sandwich")
    assert th.fit(X, "gamma", weights=weights).covariance("sandwich") == pytest.approx(copied)


def test_bias_corrections_have_their_known_forms():
    assert th.fit(X, "exponential").bias_corrected()["rate"] == pytest.approx((1 - 1 / 30) / X.mean(), rel=1e-9)
    normal = th.fit(X, "normal").bias_corrected()
    assert normal == pytest.approx({"mu": X.mean(), "sigma": X.std() * (1 + 0.75 / 30)}, rel=1e-9)
    fit = th.fit(X, "gamma")
    a = fit.params["shape"]
    first, second = special.polygamma([1, 2], a)
    bias = (a * (first - a * second) - 2) / (2 * 30 * (a * first - 1) ** 2)
    assert fit.bias_corrected()["shape"] == pytest.approx(a - bias, rel=1e-8)


def test_no_bias_correction_on_an_edge():
    with pytest.raises(th.DataError, match="interior"):
        th.fit(X, "uniform").bias_corrected()


def test_the_information_of_a_declared_family_is_exact_across_a_corner():
    @th.family(b=th.positive)
    def peaked(x, b):
        return -np.log(2 * b) - abs(x - 1) / b

    assert th.information(peaked, {"b": 3.0})[0, 0] == pytest.approx(1 / 9, rel=1e-10)
