"""Signals in Gaussian noise, and the best linear unbiased estimator."""

import numpy as np
import pytest
from scipy import linalg, stats

import thetahat as th

TONE = {"amplitude": 2.0, "frequency": 0.12, "phase": 0.7}


def tone(k, amplitude, frequency, phase):
    return amplitude * np.cos(2 * np.pi * frequency * k + phase)


@pytest.mark.parametrize("n", [64, 20_000])
@pytest.mark.parametrize("signal", [tone, lambda k, **params: tone(np.asarray(k), **params)], ids=["traced", "not"])
def test_the_bound_inverts_the_products_of_the_slopes(signal, n):
    k = np.arange(n)
    angle = 2 * np.pi * 0.12 * k + 0.7
    slopes = np.array([np.cos(angle), -4 * np.pi * k * np.sin(angle), -2 * np.sin(angle)])
    exact = 0.01 * np.linalg.inv(slopes @ slopes.T)
    assert np.diag(th.signal_crlb(signal, TONE, n, 0.01)) == pytest.approx(np.diag(exact), rel=1e-7, abs=0)


def test_a_complex_tone_has_the_bound_of_rife_and_boorstyn():
    def spin(k, amplitude, frequency, phase):
        return amplitude * np.exp(1j * (frequency * k + phase))

    assert th.signal_crlb(spin, TONE, 50, 0.3, "frequency") == pytest.approx(6 * 0.3 / (4 * 50 * 2499), rel=1e-8)


def test_a_sinusoids_frequency_reaches_its_bound_at_high_signal_to_noise_ratio():
    k, reps, rng = np.arange(64.0), 400, np.random.default_rng(0)
    errors = []
    for y in tone(k, **TONE) + rng.normal(0, 0.1, (reps, len(k))):
        spectrum = np.fft.rfft(y, 1024)
        peak = abs(spectrum).argmax()

        def loglik(amplitude, frequency, phase, y=y):
            return -((y - tone(k, amplitude, frequency, phase)) ** 2) / 0.02

        start = {"amplitude": abs(spectrum[peak]) / 32, "frequency": peak / 1024, "phase": np.angle(spectrum[peak])}
        errors.append(th.maximize(loglik, start, starts=1).params["frequency"] - 0.12)
    bound = th.signal_crlb(tone, TONE, k, 0.01, "frequency")
    assert bound == pytest.approx(12 / ((2 * np.pi) ** 2 * 200 * 64 * (64**2 - 1)), rel=0.1)
    assert np.mean(np.square(errors)) / bound == pytest.approx(1, abs=3 * np.sqrt(2 / reps))


def test_blue_is_generalised_least_squares_and_the_gaussian_mle():
    rng, k = np.random.default_rng(1), np.arange(12.0)
    design, cov = np.column_stack((np.ones(12), k)), linalg.toeplitz(0.6**k)
    y, weights = rng.multivariate_normal(design @ [1, 2], cov), np.linalg.inv(cov)
    exact_cov = np.linalg.inv(design.T @ weights @ design)
    found = th.blue(y, design, cov)
    assert found.params == pytest.approx(exact_cov @ design.T @ weights @ y, rel=1e-12)
    assert found.cov == pytest.approx(exact_cov, rel=1e-12)
    fit = th.maximize(lambda a, b: stats.multivariate_normal.logpdf(y, a + b * k, cov), {"a": 0, "b": 0}, starts=1)
    assert list(fit.params.values()) == pytest.approx(found.params, rel=1e-6)
    assert th.signal_crlb(lambda k, a, b: a + b * k, fit.params, k, cov) == pytest.approx(exact_cov, rel=1e-10)


def test_blue_weighs_by_precision_whatever_the_units():
    found = th.blue([1.0, 4.0], [1e-9, 1e-9], noise_cov=[1.0, 2.0])
    assert (found.params[0], found.cov[0, 0]) == pytest.approx((2e9, 2e18 / 3))
    assert th.blue([1.0, 2.0, 6.0], np.ones(3)).params == pytest.approx([3.0])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: th.blue([1, 2, 3], [[1, 2], [1, 2], [1, 2]]), "cannot be told apart"),
        (lambda: th.blue([1, 2, 3], [1, 1]), "a row for each of the 3"),
        (lambda: th.blue([1, np.nan], [1, 1]), "index 1"),
        (lambda: th.blue([1, 2], [1, 1], np.ones((2, 2))), "not positive definite"),
        (lambda: th.signal_crlb(tone, TONE | {"amplitude": 0}, 10, 1), "has no effect|cannot be told apart"),
        (lambda: th.signal_crlb(tone, TONE, 2, 1), "2 rows cannot determine 3"),
        (lambda: th.signal_crlb(tone, {"amplitude": 1}, 10, 1), "frequency"),
        (lambda: th.signal_crlb(tone, TONE, 10, 0), "above 0"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(th.DataError, match=message):
        call()
