"""Families whose rows are vectors or labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import thetahat as th

MATRIX = np.array([[2.0, 0.5, 0.0], [0.5, 1.0, 0.3], [0.0, 0.3, 3.0]])
X = stats.multivariate_t([1, 2, 3], MATRIX, 4).rvs(200, random_state=0)
ELLIPTICAL = pytest.mark.parametrize("family", ["multivariate_normal", "multivariate_t"])


def test_the_normal_estimate_is_the_sample_moments():
    fit = th.fit(pd.DataFrame(X), "multivariate_normal")
    assert fit.params["mean"] == pytest.approx(X.mean(0))
    assert fit.params["cov"] == pytest.approx(np.cov(X.T, bias=True))
    assert fit.aic == pytest.approx(2 * 9 - 2 * fit.distribution.logpdf(X).sum())
    assert th.fit(X, "multivariate_normal", fixed={"mean": 0}).params["cov"] == pytest.approx(X.T @ X / 200)
    known = th.fit(X, "multivariate_normal", fixed={"cov": MATRIX})
    assert known.cov == pytest.approx(MATRIX / 200)
    assert known.loglik == pytest.approx(stats.multivariate_normal(X.mean(0), MATRIX).logpdf(X).sum())


@pytest.mark.parametrize(("vectors", "numbers"), [("multivariate_normal", "normal"), ("multivariate_t", "student_t")])
def test_one_column_is_the_law_of_single_numbers(vectors, numbers):
    assert th.fit(X[:, :1], vectors).loglik == pytest.approx(th.fit(X[:, 0], numbers).loglik, abs=1e-9)


def test_two_shares_are_the_beta():
    x = np.random.default_rng(0).beta(2, 5, 50)
    shares, beta = th.fit(np.c_[x, 1 - x], "dirichlet"), th.fit(x, "beta")
    assert shares.params["alpha"] == pytest.approx(list(beta.params.values()))
    assert shares.cov == pytest.approx(beta.cov)


@ELLIPTICAL
def test_any_linear_change_of_the_columns_changes_nothing(family):
    mixing = np.array([[1e-9, 0, 0], [1, 1e-6, 0], [3e11, 1e11, 1e12]])
    moved = th.fit(X @ mixing.T + [0, 5, 1e13], family)
    assert moved.loglik + 200 * np.log(1e-3) == pytest.approx(th.fit(X, family).loglik, abs=1e-6)


@ELLIPTICAL
@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (np.c_[X, X[:, 0] - 0.3 * X[:, 1]], "Column 3 is a linear function"),
        (np.c_[np.full(200, 0.1), X], "Column 0 is constant"),
        (X[:3], "3 columns need at least 4 rows"),
    ],
)
def test_a_singular_matrix_is_refused_with_its_cause(family, rows, cause):
    with pytest.raises(th.NoMaximumError, match=cause):
        th.fit(rows, family)


def test_light_tails_make_the_t_a_normal():
    x = np.random.default_rng(0).random((200, 3))
    fit, normal = th.fit(x, "multivariate_t"), th.fit(x, "multivariate_normal")
    assert (fit.status, fit.params["df"]) == ("boundary", np.inf)
    assert fit.loglik == pytest.approx(normal.loglik, abs=1e-9)
    assert fit.cov[1:, 1:] == pytest.approx(normal.cov, abs=1e-10)
    assert fit.distribution.family is normal.family


def test_one_wild_row_barely_moves_the_t():
    fit = th.fit(np.r_[X, [[1e12] * 3]], "multivariate_t")
    assert fit.params["loc"] == pytest.approx(th.fit(X, "multivariate_t").params["loc"], abs=0.1)


def test_too_many_equal_rows_leave_the_t_no_maximum():
    with pytest.raises(th.NoMaximumError, match="shape becomes singular"):
        th.fit(X[:21], "multivariate_t", weights=[1] * 20 + [60], fixed={"df": 1})


@pytest.mark.parametrize("name", ["df", "loc", "shape"])
def test_fixing_an_estimate_leaves_the_others(name):
    free = th.fit(X, "multivariate_t")
    held = th.fit(X, "multivariate_t", fixed={name: free.params[name]})
    assert held.loglik == pytest.approx(free.loglik, abs=1e-9)
    assert name not in held.se


def test_a_bound_holds_df():
    fit = th.fit(X, "multivariate_t", bounds={"df": (10, 30)})
    assert (fit.status, fit.params["df"]) == ("boundary", 10)
    assert fit.loglik == pytest.approx(th.fit(X, "multivariate_t", fixed={"df": 10}).loglik)


def test_shares_that_barely_differ_still_fit():
    alpha = np.array([1e9, 2e9, 5e9])
    fit = th.fit(np.random.default_rng(0).dirichlet(alpha, 400), "dirichlet")
    assert np.abs((fit.params["alpha"] - alpha) / fit.se["alpha"]).max() < 3
    with pytest.raises(th.NoMaximumError, match="All the rows are equal"):
        th.fit([[0.2, 0.8]] * 3, "dirichlet")


@pytest.mark.parametrize(
    ("data", "family", "options", "message"),
    [
        (X[:, 0], "multivariate_normal", {}, "one observation in each row"),
        (X.T, "multivariate_normal", {}, "at most 100 columns"),
        (np.r_[X, [[1, np.nan, 1]]], "multivariate_t", {}, "index 200"),
        (X, "multivariate_t", {"truncation": (0, None)}, "complete rows"),
        (X, "multivariate_t", {"fixed": {"loc": [1, 2]}}, r"shape \(3,\)"),
        (X, "multivariate_t", {"fixed": {"shape": np.ones((3, 3))}}, "positive definite"),
        (X, "multivariate_t", {"bounds": {"loc": (0, 1)}}, "only on df"),
        (X, "multivariate_t", {"weights": -np.ones(200)}, "negative"),
        ([[0.5, 0.5], [0.2, 0.7]], "dirichlet", {}, "sum to 1.*index 1"),
        ([[0.5, 0.5], [0.0, 1.0]], "dirichlet", {}, "above 0"),
        (["a", None], "categorical", {}, "missing"),
        ([["a"], ["b"]], "categorical", {}, "key"),
        ({"a": 3}, "categorical", {}, "weights="),
        (["a", "b"], "categorical", {"fixed": {"a": 1}}, "leave some"),
    ],
)
def test_bad_input_is_named(data, family, options, message):
    with pytest.raises(th.DataError, match=message):
        th.fit(data, family, **options)


def test_labels_are_of_any_kind():
    fit = th.fit(["a", 1, "1", (1, 2), None, 1.0, np.nan], "categorical", missing="drop")
    assert fit.params == {"a": 0.2, "1": 0.4, "'1'": 0.2, "(1, 2)": 0.2}
    assert fit.distribution.pmf([1, (1, 2), "absent"]).tolist() == [0.4, 0.2, 0]
    assert set(fit.distribution.rvs(200, 0)) == {"a", 1, "1", (1, 2)}


def test_label_probabilities_have_the_multinomial_covariance():
    p = np.array([0.2, 0.3, 0.5])
    fit = th.fit(pd.Series(["x", "y", "z"], dtype="category"), "categorical", weights=100 * p)
    assert fit.cov == pytest.approx((np.diag(p) - np.outer(p, p)) / 100)
    assert fit.aic == pytest.approx(2 * 2 - 2 * 100 * p @ np.log(p))


def test_fixed_labels_leave_the_rest_to_the_others():
    fit = th.fit([1, 2, 2, 3], "categorical", fixed={1: 0.3, 7: 0.1})
    assert fit.params == pytest.approx({"1": 0.3, "2": 0.4, "3": 0.2, "7": 0.1})
    assert th.fit(["a", "a"], "categorical").status == "boundary"


def test_inference_on_two_labels_is_that_of_the_bernoulli():
    x = [0] * 7 + [1] * 3
    assert th.fit(x, "categorical").confint()["1"] == pytest.approx(th.fit(x, "bernoulli").confint()["p"])


def test_the_sandwich_and_the_bootstrap_of_a_mean_are_its_plain_variance():
    fit = th.fit(X, "multivariate_normal")
    assert fit.covariance("sandwich")[:3, :3] == pytest.approx(fit.cov[:3, :3], rel=1e-2)
    for kind in ("parametric", "cases"):
        low, high = fit.confint(method="bootstrap", reps=400, kind=kind)["mean[0]"]
        assert high - low == pytest.approx(2 * 1.96 * fit.se["mean"][0], rel=0.15)
