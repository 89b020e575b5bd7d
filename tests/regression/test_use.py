"""Tables, errors, prediction and inference."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import thetahat as th


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    load, site = rng.uniform(1, 5, 60), rng.choice(["north", "south"], 60)
    life = np.exp(5 - 0.4 * load + 0.3 * (site == "south")) * rng.weibull(2, 60)
    return {"load": load, "site": site.tolist(), "hours": np.minimum(life, 70), "failed": life < 70}


def life_test(table, **options):
    return th.regress(table, "hours ~ load + C(site)", "weibull", event="failed", **options)


@pytest.mark.parametrize(("module", "maker"), [("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "table")])
def test_every_kind_of_table_gives_the_same_fit(table, module, maker):
    other = getattr(pytest.importorskip(module), maker)(table)
    fit = life_test(other)
    assert fit.params == life_test(table).params
    assert list(fit.params) == ["scale:Intercept", "scale:load", "scale:C(site)[T.south]", "shape"]
    assert fit.predict(other) == pytest.approx(fit.predict())


def test_pandas_indexes_and_types(table):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(table, index=[7] * 60).convert_dtypes()
    frame["site"] = pd.Categorical(table["site"], ["north", "east", "south"])
    before = frame.copy()
    assert life_test(frame).params == pytest.approx(life_test(table).params)
    pd.testing.assert_frame_equal(frame, before)


def test_a_dot_leaves_out_the_columns_that_have_another_use(table):
    fit = th.regress(table, "hours ~ .", "weibull", event="failed")
    assert fit.loglik == pytest.approx(life_test(table).loglik)


def test_column_names_and_cells_are_never_run(table):
    name, cell = "print(1 / 0)", "{1 / 0}"
    data = {"y": table["hours"], name: table["load"], "scale": [cell, "b"] * 30, "a.b": table["load"] ** 2}
    fit = th.regress(data, "y ~ .", "normal")
    assert fit.free == ("mu:Intercept", f"mu:{name}", f"mu:scale[T.{cell}]", "mu:a.b", "sigma")
    assert fit.predict(data) == pytest.approx(fit.predict())


def test_missing_values(table):
    table["site"][4] = None
    with pytest.raises(th.DataError, match=r"value of site.*index 4") as caught:
        life_test(table)
    assert caught.value.index == 4
    rest = {name: np.delete(column, 4) for name, column in table.items()}
    assert life_test(table, missing="drop").params == pytest.approx(life_test(rest).params)
    x = np.column_stack([np.ones(60), np.where(np.arange(60) == 9, np.nan, table["load"])])
    with pytest.raises(th.DataError, match=r"x1.*index 9"):
        th.regress(table["hours"], x, "weibull")
    assert th.regress(table["hours"], x, "weibull", missing="drop").n == 59


@pytest.mark.parametrize(
    ("formula", "options", "words"),
    [
        ("hours ~ lod", {}, "Did you mean 'load'"),
        ("hours ~ load", {"event": "faild"}, "Did you mean 'failed'"),
        ("hours ~ load +", {}, "Cannot use the formula"),
        ("~ load", {}, "no response"),
        ("site ~ load", {}, "index 0 holds the text"),
        ("hours ~ np.log(load - 2)", {}, r"finite value of np\.log"),
        ("I(hours - 20) ~ load", {}, "needs values above 0"),
        ("hours ~ load", {"on": {"shap": "~ load"}}, "Did you mean 'shape'"),
        ("hours ~ load", {"on": {"scale": "~ load"}}, "main formula"),
        ("hours ~ load", {"fixed": {"scale": 2}}, "both fixed and driven"),
        ("hours ~ load", {"fixed": {"scale:lod": 2}}, "Did you mean 'scale:load'"),
        ("hours ~ load", {"links": "lg"}, "Unknown link"),
        ("hours ~ load", {"weights": [1, 2]}, "60 rows"),
    ],
)
def test_bad_requests(table, formula, options, words):
    with pytest.raises(th.DataError, match=words):
        th.regress(table, formula, "weibull", **options)


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"load": 2, "site": "west"}, "not seen.*west"),
        ({"load": 2}, "column 'site'"),
        ({"load": [2, None], "site": "north"}, "load.*index 1"),
        ({"load": "heavy", "site": "north"}, "load"),
    ],
)
def test_bad_new_rows(table, new, words):
    with pytest.raises(th.DataError, match=words):
        life_test(table).predict(new)


def test_predictions_are_those_of_the_law_there(table):
    fit, new = life_test(table), {"load": [2.0, 3.0], "site": ["south", "north"]}
    a, b, c, shape = fit.params.values()
    law = stats.weibull_min(shape, scale=np.exp([a + 2 * b + c, a + 3 * b]))
    assert fit.predict(new) == pytest.approx(law.mean())
    assert fit.predict(new, "sd") == pytest.approx(law.std())
    assert fit.predict(new, "quantile", q=0.1) == pytest.approx(law.ppf(0.1))
    assert fit.at(new).sf(30).value == pytest.approx(law.sf(30))
    assert pickle.loads(pickle.dumps(fit)).predict(new, "median") == pytest.approx(law.median())


def test_profile_limits_are_where_the_likelihood_has_dropped(table):
    fit = life_test(table)
    for name, limits in fit.confint().items():
        for limit in limits:
            drop = fit.loglik - life_test(table, fixed={name: limit}).loglik
            assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)


def test_an_interval_for_a_quantile_at_given_covariates(table):
    fit = life_test(table)
    b10 = fit.at({"load": 3, "site": "north"}).quantile(0.1)
    assert b10.confint()[0] < b10.value < b10.confint()[1]
    centred = table | {"load": table["load"] - 3}

    def best_at(life, shape):
        fixed = {"shape": shape, "scale:Intercept": np.log(life) - np.log(-np.log(0.9)) / shape}
        return life_test(centred, fixed=fixed).loglik

    limit = b10.confint()[0]
    best = optimize.minimize_scalar(lambda shape: -best_at(limit, shape), bounds=(1, 4), options={"xatol": 1e-4})
    assert 2 * (fit.loglik + best.fun) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_tests_of_a_coefficient(table):
    fit, small = life_test(table), th.regress(table, "hours ~ load", "weibull", event="failed")
    statistic = 2 * (fit.loglik - small.loglik)
    for test in (fit.test({"scale:C(site)[T.south]": 0}), th.lr_test(small, fit)):
        assert (test.statistic, test.df) == (pytest.approx(statistic), 1)
        assert test.pvalue == pytest.approx(stats.chi2.sf(statistic, 1))


@pytest.mark.parametrize("kind", ["parametric", "cases"])
def test_the_bootstrap_spread_is_near_the_standard_error(table, kind):
    fit = life_test(table)
    refits = fit.bootstrap(150, kind)
    assert np.std(refits.params["scale:load"]) == pytest.approx(fit.se["scale:load"], rel=0.25)


@pytest.mark.parametrize("family", ["poisson", "weibull"])
def test_residuals_are_standard_normal(family):
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(3000), rng.normal(size=3000)])
    if family == "poisson":
        y = rng.poisson(np.exp(x[:, 1]))
        fit = th.regress(y[y > 0], x[y > 0], family, truncation=(0, None))
    else:
        life = np.exp(x[:, 1]) * rng.weibull(2, 3000)
        fit = th.regress(np.minimum(life, 1.5), x, family, event=life < 1.5)
    assert stats.kstest(fit.residuals(), "norm").pvalue > 0.05
    assert np.array_equal(fit.residuals(3), fit.residuals(3))


def test_normal_residuals_are_the_scaled_errors_even_far_out():
    y = np.append(np.random.default_rng(2).normal(size=3000), 1e4)
    fit = th.regress(y, np.ones(3001), "normal")
    assert fit.residuals() == pytest.approx((y - y.mean()) / y.std())


def test_poisson_against_negative_binomial_is_a_test_on_an_edge():
    rng = np.random.default_rng(3)
    table = {"x": rng.normal(size=80), "y": rng.negative_binomial(8, 0.6, 80)}
    small, large = (th.regress(table, "y ~ x", family) for family in ("poisson", "negative_binomial"))
    test = th.lr_test(small, large)
    assert test.pvalue == pytest.approx(stats.chi2.sf(2 * (large.loglik - small.loglik), 1) / 2)


def test_the_bias_of_sigma_and_of_a_logit():
    rng = np.random.default_rng(4)
    x = np.column_stack([np.ones(40), rng.normal(size=(40, 2))])
    fit = th.regress(rng.normal(size=40), x, "normal")
    assert fit.bias_corrected() == pytest.approx(fit.params | {"sigma": fit.params["sigma"] * (1 + 7 / 160)})
    fit = th.regress(rng.random(40) < 0.3, x, "bernoulli")
    p = fit.predict()
    # Cordeiro and McCullagh (1991).
    bias = fit.cov @ x.T @ ((x @ fit.cov * x).sum(1) * p * (1 - p) * (p - 0.5))
    assert list(fit.bias_corrected().values()) == pytest.approx(list(fit.params.values()) - bias, rel=1e-5)


def test_goodness_of_fit_tells_the_right_family_from_a_wrong_one(table):
    assert life_test(table).goodness_of_fit(reps=39).pvalue > 0.1
    wrong = th.regress(table, "hours ~ load + C(site)", "exponential", event="failed")
    assert wrong.goodness_of_fit(reps=39).pvalue == 1 / 40


def test_profile_limits_where_the_likelihood_has_corners():
    rng = np.random.default_rng(5)
    table = {"x": rng.normal(size=31), "y": rng.laplace(size=31)}
    fit = th.regress(table, "y ~ x", "laplace")
    for name, limits in fit.confint().items():
        for limit in limits:
            drop = fit.loglik - th.regress(table, "y ~ x", "laplace", fixed={name: limit}).loglik
            assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), abs=0.01)


def test_an_offset_in_the_formula_follows_the_new_rows():
    table = {"claims": [1, 4, 2, 9], "years": [2, 8, 1, 4], "zone": list("aabb")}
    fit = th.regress(table, "claims ~ zone + offset(np.log(years))", "poisson")
    assert len(fit.free) == 2
    assert fit.predict({"zone": ["a", "b"], "years": 10}) == pytest.approx([5, 22])


def test_powers_of_large_integers_do_not_wrap_round(table):
    people = (table["load"] * 2e6).astype(np.int64)
    whole, real = (th.regress(table | {"n": n}, "hours ~ I(n**3)", "weibull") for n in (people, people * 1.0))
    assert whole.params == real.params


def test_predictions_that_have_no_answer_are_refused(table):
    with pytest.raises(th.DataError, match="not seen"):
        th.regress(table, "hours ~ site", "weibull").predict({"site": [1.0, 2.0]})
    with pytest.raises(th.DataError, match="identity link"):
        th.regress(table, "hours ~ load", "weibull", links="identity").predict({"load": 100})
    fit = th.regress(table | {"double": 2 * table["load"]}, "hours ~ load + double", "weibull")
    reduced = th.regress(table, "hours ~ load", "weibull")
    assert fit.predict({"load": 1, "double": 2}) == pytest.approx(reduced.predict({"load": 1}))
    assert fit.confint()["scale:load"] == fit.confint()["scale:double"] == (-np.inf, np.inf)
    with pytest.raises(th.DataError, match=r"collinear.*index 1"):
        fit.predict({"load": 1, "double": [2, 3]})


def test_a_column_of_identifiers_is_refused_at_once():
    with pytest.raises(th.DataError, match="'id' has 20,000 levels"):
        th.regress({"y": np.arange(20_000.0), "id": np.arange(20_000).astype(str)}, "y ~ id", "normal")


def test_only_nested_regressions_are_tested(table):
    large = th.regress(table, "hours ~ load + I(load**2)", "weibull")
    for small in (th.fit(table["hours"], "weibull"), th.regress(table, "hours ~ offset(-load / 2)", "weibull")):
        assert th.lr_test(small, large).pvalue == pytest.approx(stats.chi2.sf(2 * (large.loglik - small.loglik), 2))
    for formula, family, link in [("site", "weibull", "log"), ("load", "gamma", "log"), ("load", "weibull", "inverse")]:
        with pytest.raises(th.DataError, match="not a special case"):
            th.lr_test(th.regress(table, f"hours ~ {formula}", family, links=link), large)


def test_slopes_that_mean_nothing_under_the_null_take_a_bootstrap():
    rng = np.random.default_rng(6)
    table = {"x": rng.normal(size=60), "y": rng.poisson(6, 60) * (rng.random(60) < 0.6)}
    large = th.regress(table, "y ~ x", th.zero_inflated("poisson"), on={"zero": "~ x"})
    assert th.lr_test(th.regress(table, "y ~ x", "poisson"), large, reps=19).pvalue == 1 / 20


def test_a_bootstrap_with_trials_by_row():
    table = {"k": [1, 3, 2, 6, 4, 7, 5, 2], "n": [5, 7, 6, 9, 6, 9, 8, 7], "x": range(8)}
    fit = th.regress(table, "k ~ x", "binomial", fixed={"trials": "n"})
    assert np.isfinite(fit.bootstrap(5, "cases").params["p:x"]).all()


def test_a_penalised_profile_follows_the_penalised_likelihood():
    table = {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 1, 1, 1]}

    def height(**options):
        fit = th.regress(table, "y ~ x", "bernoulli", penalty=th.Ridge(0.5), **options)
        return fit, fit.loglik - 0.5 * fit.params["p:x"] ** 2

    fit, top = height()
    for limit in fit.confint()["p:x"]:
        assert 2 * (top - height(fixed={"p:x": limit})[1]) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
