"""A family that is declared by its density alone has tails, and their derivatives, by quadrature."""

import numpy as np
import pytest
import scipy.special

import thetahat as th

POSITIVE = {"shape": th.positive, "scale": th.positive, "support": th.positive}
TWINS = {
    "weibull": th.family(**POSITIVE)(
        lambda x, shape, scale: np.log(shape / x) + shape * np.log(x / scale) - (x / scale) ** shape
    ),
    "gamma": th.family(**POSITIVE, normalized=False)(lambda x, shape, scale: (shape - 1) * np.log(x) - x / scale),
    "poisson": th.family(rate=th.positive, discrete=True, support=th.Interval(0, np.inf))(
        lambda x, rate: x * np.log(rate) - rate - scipy.special.gammaln(x + 1)
    ),
}


def _inspected(count):
    """Exact, interval-censored and right-censored rows, one of them far in the tail."""
    rng = np.random.default_rng(3)
    x = np.ceil(rng.gamma(3.0, 1.5, count)) + 1
    return th.Censored(np.r_[x, 25.0], np.r_[x + rng.choice([0, 2, np.inf], count), np.inf])


@pytest.mark.parametrize("name", TWINS)
def test_errors_are_those_of_the_closed_form(name):
    own, twin = (th.fit(_inspected(60), family, truncation=(1, None)) for family in (TWINS[name], name))
    assert own.params == pytest.approx(twin.params, rel=1e-8)
    assert own.cov == pytest.approx(twin.cov, rel=1e-6)


def test_a_shift_moves_the_tails():
    x = 3 + 2 * np.random.default_rng(0).weibull(2.5, 80)
    data = th.Censored.right(np.minimum(x, 5.5), event=x < 5.5)
    own, twin = (th.fit(data, th.shifted(family)) for family in (TWINS["weibull"], "weibull"))
    assert own.loglik == pytest.approx(twin.loglik, abs=1e-8)
    assert own.cov == pytest.approx(twin.cov, rel=1e-4)


def test_quantile_limits_are_those_of_the_closed_form():
    own, twin = (th.fit(_inspected(60), family).quantile([0.1, 0.99]) for family in (TWINS["weibull"], "weibull"))
    assert np.array(own.confint()) == pytest.approx(np.array(twin.confint()), rel=1e-5)
