"""The quick test that spares a study the import of SymPy, and studies on several threads."""

import numpy as np
import pytest
from scipy import special

import thetahat as th
from thetahat.families.registry import as_family
from thetahat.theory.screening import may_have_mvu


@th.family(median=th.positive, spread=th.positive, support=th.Interval(0, np.inf))
def by_median(x, median, spread):
    return -np.log(x * spread * np.sqrt(2 * np.pi)) - np.log(x / median) ** 2 / (2 * spread**2)


@th.family(p=th.unit, discrete=True, support=th.Interval(0, np.inf))
def third_success(x, p):
    return special.gammaln(x + 3) - special.gammaln(x + 1) - np.log(2) + 3 * np.log(p) + x * np.log1p(-p)


@pytest.mark.parametrize(
    ("family", "truth", "expected"),
    [
        ("gamma", {"shape": 2.5, "scale": 2.0}, False),
        ("weibull", {"shape": 1.7, "scale": 2.0}, False),
        ("beta", {"a": 2.0, "b": 3.0}, False),
        ("normal", {"mu": 1e9, "sigma": 1.0}, True),
        ("normal", {"mu": 0.0, "sigma": 1e-9}, True),
        ("normal", {"mu": 0.0, "sigma": 1e9}, True),
        ("lognormal", {"mu": 5.0, "sigma": 3.0}, True),
        ("inverse_gaussian", {"mean": 2.0, "shape": 30.0}, True),
        ("pareto", {"shape": 2.0, "scale": 3.0}, True),
        ("poisson", {"rate": 1e12}, True),
        ("bernoulli", {"p": 0.001}, True),
        (by_median, {"median": 2.0, "spread": 0.5}, True),
    ],
)
def test_only_hopeless_searches_are_spared(family, truth, expected):
    with np.errstate(all="ignore"):
        assert may_have_mvu(as_family(family), truth, tuple(truth), []) is expected


def test_a_target_with_an_estimator_is_not_screened_out():
    result = th.study("gamma", {"shape": 2.5, "scale": 2.0}, 10, 50, of={"mean": lambda shape, scale: shape * scale})
    assert result["mvu", 10, "mean"]["bias"] == pytest.approx(result["ml", 10, "mean"]["bias"])


def test_threads_change_no_figure(monkeypatch):
    def figures(threads):
        monkeypatch.setenv("THETAHAT_THREADS", threads)
        return [row["mse"] for row in th.study("weibull", {"shape": 1.7, "scale": 2.0}, [10, 20, 30], 500).rows]

    assert figures("3") == pytest.approx(figures("1"), rel=1e-9)


def test_a_negative_binomial_chance_has_haldanes_estimator():
    assert th.mvu([0, 3, 2, 5, 1], third_success)["p"] == pytest.approx((15 - 1) / (15 + 11 - 1), rel=1e-12)
