"""A long sample takes other ways than a short one: condensed, thinned, summed by an engine."""

import numpy as np
import pytest
from families.examples import EXAMPLES

import thetahat as th

CLOSED = [f for f in th.FAMILIES.values() if not f.multivariate and (f.working or f).closed_form]


@pytest.mark.parametrize("family", CLOSED, ids=lambda family: family.name)
@pytest.mark.parametrize("weighted", [False, True])
def test_many_copies_equal_a_weight(family, weighted):
    example = EXAMPLES[family.name]
    x = family.sample(301, example.params, 0)
    weights = np.random.default_rng(0).uniform(0.5, 2, 301) if weighted else np.ones(301)
    short = th.fit(x, family, weights=200 * weights, fixed=example.fixed)
    long = th.fit(np.repeat(x, 200), family, weights=np.repeat(weights, 200) if weighted else None, fixed=example.fixed)
    assert long.status == short.status
    assert long.params == pytest.approx(short.params, rel=1e-9)
    assert long.se == pytest.approx(short.se, rel=1e-6, nan_ok=True)
    assert long.loglik == pytest.approx(short.loglik, rel=1e-11)


@pytest.mark.parametrize("name", ["normal", "lognormal", "gamma", "exponential", "half_normal"])
def test_a_condensed_sample_has_the_same_likelihood_everywhere(name):
    family, example = th.FAMILIES[name], EXAMPLES[name]
    x = family.sample(70_000, example.params, 1)
    x = x[x > 0.1]
    held = {family.names[-1]: 1.3 * example.params[family.names[-1]]}
    fit = th.fit(x, family, fixed=held, truncation=(0.1, None))
    law = example.scipy(**fit.params)
    assert fit.loglik == pytest.approx(law.logpdf(x).sum() - len(x) * law.logsf(0.1), rel=1e-11)


@pytest.mark.parametrize("x", [lambda z: 1e9 + 1e-3 * z, lambda z: np.where(z > 4.1, 1e8, z), np.sort])
def test_one_pass_keeps_the_digits_of_a_variance(x):
    values = x(np.random.default_rng(2).normal(size=100_000))
    exact = (values - values[0]).astype(np.longdouble)
    assert th.fit(values, "normal").params["sigma"] == pytest.approx(float(exact.std()), rel=1e-12)
