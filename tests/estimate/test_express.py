"""A small, complete sample takes a short way. Weights of 1 send the same sample through the general search."""

import pytest
from families.examples import EXAMPLES

import thetahat as th

PLAIN = [f for f in th.FAMILIES.values() if not f.multivariate and not EXAMPLES[f.name].fixed]


@pytest.mark.parametrize("family", PLAIN, ids=lambda family: family.name)
def test_the_short_way_gives_what_the_general_search_does(family):
    x = family.sample(150, EXAMPLES[family.name].params, 5)
    short, general = th.fit(x, family), th.fit(x, family, weights=[1] * len(x))
    assert (short.status, short.message) == (general.status, general.message)
    assert short.params == pytest.approx(general.params, rel=1e-8)
    assert short.cov == pytest.approx(general.cov, rel=1e-5, abs=1e-12, nan_ok=True)
    assert short.loglik == pytest.approx(general.loglik, rel=1e-12)


@pytest.mark.parametrize("name", ["uniform", "pareto"])
def test_an_edge_found_the_short_way_has_the_same_interval(name):
    x = th.FAMILIES[name].sample(20, EXAMPLES[name].params, 5)
    short, general = th.fit(x, name).confint(), th.fit(x, name, weights=[1] * len(x)).confint()
    for parameter, limits in general.items():
        assert short[parameter] == pytest.approx(limits, rel=1e-8)
