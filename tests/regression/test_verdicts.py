"""When no estimate exists, or no single one."""

import numpy as np
import pytest

import thetahat as th


def refusal(*arguments, **options):
    with pytest.raises(th.NoMaximumError) as caught:
        th.regress(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog"])
@pytest.mark.parametrize("rows", [20, 30_000])
def test_complete_separation(link, rows):
    x = np.random.default_rng(0).normal(2000, 10, rows)
    message = refusal({"x": x, "y": x > 2001}, "y ~ x", "bernoulli", links=link)
    assert "p:x grows" in message
    assert "th.Firth()" in message


def test_only_the_terms_at_fault_are_named():
    rng = np.random.default_rng(1)
    table = {"noise": rng.normal(size=60), "dose": rng.normal(size=60), "site": rng.choice(list("abc"), 60)}
    complete = refusal(table | {"y": table["dose"] < 0.2}, "y ~ noise + dose + site", "bernoulli")
    assert "p:dose falls" in complete
    assert "noise" not in complete
    assert "site" not in complete
    y = (rng.random(60) < 0.5) | (table["site"] == "c")
    partial = refusal(table | {"y": y}, "y ~ noise + dose + site", "bernoulli")
    assert "as p:site[T.c] grows without limit" in partial


def test_ties_on_the_dividing_line_are_still_separation():
    assert "p:x" in refusal({"x": [1, 2, 3, 3, 4, 5], "y": [0, 0, 0, 1, 1, 1]}, "y ~ x", "bernoulli")


@pytest.mark.parametrize("overlap", [1e-1, 1e-3, 1e-6])
def test_the_least_overlap_gives_an_estimate(overlap):
    x, y = np.array([1, 2, 3 + overlap, 3, 4, 5]), np.array([0, 0, 0, 1, 1, 1])
    fit = th.regress({"x": x, "y": y}, "y ~ x", "bernoulli")
    assert fit.status == "maximum"
    misses = y - fit.predict()
    assert [misses.sum(), misses @ (x - 3)] == pytest.approx([0, 0], abs=1e-4 * overlap)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", th.zero_inflated("poisson")], ids=str)
def test_a_group_with_only_zeros(family):
    table = {"y": [3, 0, 9, 1, 0, 0, 0, 2, 14, 5], "g": list("aaaabbbccc")}
    message = refusal(table, "y ~ g", family)
    assert "g[T.b] falls" in message
    assert "3 of the 10 rows (first at index 4)" in message
    assert th.regress(table, "y ~ g", "poisson", penalty=th.Firth()).status == "maximum"


@pytest.mark.parametrize("family", ["weibull", "lognormal", "exponential", "normal"])
def test_a_group_with_no_failure(family):
    table = {"t": [3, 5, 9, 4, 8, 8, 8], "failed": [1, 1, 0, 1, 0, 0, 0], "g": list("aaaabbb")}
    assert "all censored" in refusal(table, "t ~ g", family, event="failed")
    assert th.regress(table, "t ~ g", family, event="failed", penalty=th.Firth()).status == "maximum"


def test_a_bound_stops_a_separated_coefficient():
    fit = th.regress({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, "y ~ x", "bernoulli", bounds={"p:x": (None, 2)})
    assert fit.status == "boundary"
    assert list(fit.params.values()) == pytest.approx([-5, 2])


def test_a_perfect_fit_has_no_maximum():
    x = np.arange(10) * 0.1
    assert "sigma" in refusal({"x": x, "y": 0.3 + 0.7 * x}, "y ~ x", "normal")


def test_collinear_terms_are_named_and_the_rest_keep_their_errors():
    rng = np.random.default_rng(2)
    table = {name: rng.normal(1000, 3, 40).round(2) for name in "abz"} | {"y": rng.poisson(4, 40)}
    table["total"] = table["a"] + table["b"]
    fit, reduced = (th.regress(table, f"y ~ a + z + b{more}", "poisson") for more in (" + total", ""))
    assert fit.status == "not_unique"
    assert "rate:total follows from rate:a and rate:b" in fit.message
    assert (fit.loglik, fit.aic) == pytest.approx((reduced.loglik, reduced.aic))
    assert fit.se["rate:z"] == pytest.approx(reduced.se["rate:z"])
    assert np.isnan([fit.se[f"rate:{name}"] for name in ("a", "b", "total")]).all()


def test_a_rare_column_is_not_mistaken_for_an_empty_one():
    rng = np.random.default_rng(3)
    x = np.column_stack([np.ones(30_000), np.zeros(30_000)])
    x[[1, 2], 1] = 1
    y = rng.normal(size=30_000)
    fit = th.regress(y, x, "normal")
    assert fit.status == "maximum"
    assert fit.predict([1, 1]) == pytest.approx(y[1:3].mean())


def test_counts_without_extra_spread_reach_the_poisson():
    table = {"y": [2, 3, 3, 4, 4, 5, 5, 6], "x": range(8)}
    fit, poisson = (th.regress(table, "y ~ x", family) for family in ("negative_binomial", "poisson"))
    assert (fit.status, fit.params["size"]) == ("boundary", np.inf)
    assert fit.loglik == pytest.approx(poisson.loglik)
    assert fit.se["mean:x"] == pytest.approx(poisson.se["rate:x"])
    assert fit.predict(table, "variance") == pytest.approx(poisson.predict(table))


@pytest.mark.parametrize("family", ["laplace", "gumbel", "gev", "weibull", "gamma", "lognormal"])
def test_an_exact_fit_is_named_for_any_family(family):
    x = np.linspace(0, 1, 12)
    y = np.exp(2 * x) if th.FAMILIES[family].support.low == 0 else 2 * x
    assert "fit every row exactly" in refusal({"x": x, "y": y}, "y ~ x", family)


def test_a_first_level_of_zeros_is_the_intercepts_runaway():
    assert "rate:Intercept falls" in refusal({"y": [0, 0, 3, 1, 2, 5], "g": list("aabbcc")}, "y ~ g", "poisson")


@pytest.mark.parametrize(("family", "spread"), [("normal", "sigma"), ("weibull", "shape"), ("gamma", "shape")])
@pytest.mark.parametrize("tie", [3, 2.7183])
def test_a_group_with_no_spread_is_not_sent_to_firth(family, spread, tie):
    message = refusal({"y": [1, 4, 2, tie, tie, tie], "g": list("aaabbb")}, "y ~ g", family, on={spread: "~ g"})
    assert f"as {spread}:g[T.b] " in message
    assert "Firth" not in message


def test_nested_factors_with_many_levels_are_collinear():
    rng = np.random.default_rng(4)
    shop = np.repeat(np.arange(120), 10)
    table = {"y": rng.normal(size=1200), "shop": shop, "region": shop // 40}
    fit, plain = (th.regress(table, f"y ~ {terms}", "normal") for terms in ("C(region) + C(shop)", "C(shop)"))
    assert fit.status == "not_unique"
    assert fit.aic == pytest.approx(plain.aic)


def test_a_peak_that_is_level_to_rounding_is_still_the_maximum():
    table = {
        "a": [-1.9, -0.8, -0.3, 0, 0.1, 0.1, 0.4, 0.8, 1.1, 1.5],
        "b": [0, 1, 1, 0, 0, 0, 0, 0, 1, 0],
        "c": [1.96, 3.79, 0.38, 0.77, 0.89, 0.9, 1.52, 1.38, 0.38, 0.52],
        "y": [0, 0, 0, 0, 0, 1, 0, 1, 1, 1],
    }
    fit = th.regress(table, "y ~ a + b + c", "bernoulli")
    assert fit.status == "maximum"
    assert (table["y"] - fit.predict()) @ np.transpose([table[name] for name in "abc"]) == pytest.approx(0, abs=1e-7)
