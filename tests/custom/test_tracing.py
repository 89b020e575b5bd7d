"""Code that could make a trace wrong in silence. Whatever the route, the answer must be the function's own."""

import contextlib
import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.special
import scipy.stats
from pytest import approx  # noqa: PT013

import thetahat as th

RNG = np.random.default_rng(0)
X = RNG.normal(2.0, 1.5, 60)
W = RNG.uniform(0.5, 2.0, 60)
GROUP = np.arange(60) % 3
FRAME = pd.DataFrame({"x": X, "w": W})
GAPPED = pd.Series(np.where(GROUP == 0, np.nan, X))
SHUFFLED = pd.Series(W, index=RNG.permutation(60))


def normal(z, s):
    return -0.5 * (z / s) ** 2 - np.log(s)


def aliased(m, s):
    z = X - m
    same = z
    z *= 2
    return normal(same, s)


def scratch_reused(m, s):
    scratch = X.copy()
    first = normal(scratch - m, s).sum()
    scratch *= 2
    return first + normal(scratch - m, s).sum()


def scratch_agreeing_at_the_start(m, s):
    scratch = X.copy()
    term = (m - 1) * scratch
    scratch[:] = W
    return normal(X - m, s) + 0.1 * term


def assigned(m, s):
    z = X - m
    z[:10] = 0.5
    return normal(z, s)


def written_out(m, s):
    out = np.empty(60)
    np.subtract(X, m, out=out)
    return normal(out, s)


def swallowing(m, s):
    with contextlib.suppress(Exception):
        m = m + 0.1 * math.sin(m)
    return normal(X - m, s)


def by_type(m, s):
    return normal(X - (m + 0.3 * (m - 1) ** 3 if isinstance(m, float) else m), s)


def stationary_by_type(m, s):
    return normal(X - m, s) - (m - 1) * isinstance(m, float) * (m - X.mean())


def branching(m, s):
    return normal(X - m, s) if m < 1.5 else normal(X - m, s) - (m - 1.5) ** 3


def looping(m, s):
    return sum(normal(x - m, s) for x in X)


def recursive(m, s):
    level, total = m, 0.0
    for x in X:
        total, level = total + normal(x - level, s), 0.9 * level + 0.1 * x
    return total


TRACED = {
    "plain": lambda m, s: normal(X - m, s),
    "slices": lambda m, s: normal((X - m)[1:] - 0.3 * (X - m)[:-1], s),
    "reversed": lambda m, s: normal(X - m, s)[::-1] * W,
    "masked": lambda m, s: normal(X - m, s)[GROUP > 0],
    "dot": lambda m, s: W @ normal(X - m, s),
    "mean": lambda m, s: 60 * np.mean(normal(X - m, s)),
    "two tables": lambda m, s: normal(X - m, s).sum() + normal(W[:7] - m, s).sum(),
    "outer": lambda m, s: normal(X[:, None] - m * W[:4], s),
    "integers": lambda m, s: normal(GROUP - m, s),
    "flags": lambda m, s: normal(X - m, s) * (GROUP == 1),
    "a number a row": lambda m, s: -np.sum((X - m) ** 2) / s**2 - 60 * np.log(s),
    "nan in the unused branch": lambda m, s: normal(X - m, s) + np.where(X > 3, np.log(m * (X - 3)), 0),
    "huber": lambda m, s: -np.where(abs(X - m) < s, 0.5 * ((X - m) / s) ** 2, abs(X - m) / s - 0.5) - np.log(s),
    "a frame": lambda m, s: FRAME.w * normal(FRAME.x - m, s),
    "polars": lambda m, s: normal(pl.Series(X).to_numpy() - m, s),
}
OTHERS = {
    "a power of zero": lambda m, s: normal(X - 2 * GROUP**m, s),
    "a power of a negative": lambda m, s: normal(X - m, s) - 0.01 * (X - m) ** (2.0 * (1 + GROUP % 2)),
    "equality": lambda m, s: normal(X - np.where(m == 1, 1.0, m), s),
    "a flat branch at the start": lambda m, s: normal(X - np.where(abs(m - 1) < 1e-9, 1.0, m), s),
    "gaps that pandas skips": lambda m, s: normal(GAPPED - m, s).sum(),
    "aligned by index": lambda m, s: (normal(FRAME.x - m, s) * SHUFFLED).sum(),
    "a masked array": lambda m, s: normal(np.ma.masked_less(X, 1) - m, s).sum(),
    "masked rows": lambda m, s: normal(np.ma.masked_less(X, 1) - m, s),
    "single precision": lambda m, s: normal(X.astype(np.float32) - m, s),
    "cumulative": lambda m, s: normal(np.cumsum(X - m) / np.sqrt(np.arange(1, 61)), s),
    "a sum in a sum": lambda m, s: normal(X - m, s) + 0.01 * np.exp(-m * W) / np.exp(-m * W).sum(),
    "one axis": lambda m, s: normal((X - m).reshape(20, 3).sum(axis=1), s),
    "complex": lambda m, s: -0.5 * np.abs(X + 1j * W - m) ** 2 / s**2 - np.log(s),
    "scipy.stats": lambda m, s: scipy.stats.t.logpdf(X, 4, m, s),
    "math": lambda m, s: -0.5 * ((X - m) / s) ** 2 - math.log(s),
    "a list": lambda m, s: [normal(x - m, s) for x in X],
    **{
        f.__name__: f
        for f in (
            *(aliased, scratch_reused, scratch_agreeing_at_the_start, assigned, written_out, swallowing),
            *(by_type, stationary_by_type, branching, looping, recursive),
        )
    },
}


def slopes_and_errors(loglik, point, step=1e-4):
    def total(shift):
        return np.sum(loglik(*(point + shift)))

    steps = step * np.eye(len(point))
    slopes = np.array([total(a / 10) - total(-a / 10) for a in steps]) / (step / 5)
    bends = [[total(a + b) - total(a - b) - total(b - a) + total(-a - b) for a in steps] for b in steps]
    return slopes, np.sqrt(np.linalg.inv(-np.array(bends) / (4 * step**2)).diagonal())


@pytest.mark.parametrize("name", TRACED | OTHERS)
def test_the_fit_is_the_peak_of_the_function_itself(name):
    loglik = (TRACED | OTHERS)[name]
    fit = th.maximize(loglik, {"m": 1.0, "s": 1.0}, bounds={"m": (0.01, 9), "s": th.positive})
    point = np.array(list(fit.params.values()))
    with np.errstate(all="ignore"):
        slopes, errors = slopes_and_errors(loglik, point)
        assert fit.loglik == approx(np.sum(loglik(*point)), abs=1e-9)
    assert fit.status == "maximum"
    assert slopes * errors == approx(0, abs=1e-6)
    assert list(fit.se.values()) == approx(errors, rel=1e-4)
    assert fit.details["derivatives"] == "traced" or name in OTHERS


def test_the_result_says_why_it_was_not_traced():
    details = th.maximize(branching, {"m": 1.0, "s": 1.0}).details
    assert details["derivatives"] == "numerical"
    assert "branch" in details["untraced"]


def test_data_are_read_afresh_by_every_fit():
    x, shift = X.copy(), [3.3]

    def loglik(m):
        return -((x + shift[0] - m) ** 2)

    first = th.maximize(loglik, {"m": 0.0})
    x *= 2
    assert th.maximize(loglik, {"m": 0.0}).params["m"] == approx(2 * X.mean() + 3.3)
    shift[0] = 7.7
    assert th.maximize(loglik, {"m": 0.0}).params["m"] == approx(2 * X.mean() + 7.7)
    assert first.params["m"] == approx(X.mean() + 3.3)


@pytest.mark.parametrize("law", [scipy.stats.logistic.logpdf, lambda z: -np.log(np.cosh(z))], ids=["direct", "traced"])
def test_inference_refuses_data_that_changed_after_the_fit(law):
    x = X.copy()
    fit = th.maximize(lambda m: law(x - m), {"m": 0.0})
    x += 1
    with pytest.raises(th.DataError, match="changed"):
        fit.confint()


def test_a_family_reads_its_variables_afresh():
    settings = {"sigma": 1.0}

    @th.family
    def known_spread(x, mu):
        return normal(x - mu, settings["sigma"]) - np.log(2 * np.pi) / 2

    first = th.fit(X, known_spread)
    settings["sigma"] = 3.0
    assert th.fit(X, known_spread).se["mu"] == approx(3 / 60**0.5)
    assert first.se["mu"] == approx(1 / 60**0.5)


@pytest.mark.parametrize("is_zero", [lambda shape: shape == 0, lambda shape: abs(shape) < 1e-9], ids=["equal", "near"])
def test_a_family_with_a_special_case_keeps_its_slope_there(is_zero):
    @th.family(support=lambda shape: th.Interval(0, np.where(shape < 0, -1 / shape, np.inf)))
    def excess(x, shape):
        return np.where(is_zero(shape), -x, -(1 + 1 / shape) * np.log1p(shape * x))

    x = scipy.stats.genpareto.rvs(0.3, size=80, random_state=1)
    expected = th.fit(x, "gpd", fixed={"scale": 1.0})
    fit = th.fit(x, excess, start={"shape": 0.0})
    assert (fit.params["shape"], fit.se["shape"]) == approx((expected.params["shape"], expected.se["shape"]), rel=1e-5)


def test_a_function_cannot_spoil_the_parameters_that_it_is_given():
    def loglik(v):
        v -= np.array([1.0, 2.0])
        return -(v @ v)

    start = np.zeros(2)
    assert th.maximize(loglik, {"v": start}).params["v"] == approx([1, 2])
    assert not start.any()


def test_a_traced_function_is_called_only_to_trace_and_to_check():
    calls = []
    th.maximize(lambda m, s: calls.append(m) or normal(X - m, s), {"m": 1.0, "s": 1.0}, penalty=th.Ridge(0.1))
    assert len(calls) == 3
