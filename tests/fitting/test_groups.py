import numpy as np
import pandas as pd
import polars as pl
import pytest

import thetahat as th

REFUSALS = {"invalid": th.DataError, "no_maximum": th.NoMaximumError, "failed": th.ConvergenceError}


def _assert_each_is_its_own_fit(fits, fit_of):
    for i, key in enumerate(fits.keys):
        if fits.status[i] in REFUSALS:
            with pytest.raises(REFUSALS[fits.status[i]]):
                fit_of(key)
            assert np.isnan(fits.loglik[i])
            assert fits.message[i]
            continue
        fit = fit_of(key)
        assert (fits.status[i], fits.n[i]) == (fit.status, fit.n)
        assert fits.message[i] == fit.message or fit.status != "maximum"
        assert fits.loglik[i] == pytest.approx(fit.loglik, abs=1e-8)
        for name in fit.free:
            assert fits.params[name][i] == pytest.approx(fit.params[name], rel=1e-6, abs=1e-9)
            assert fits.se[name][i] == pytest.approx(fit.se[name], rel=1e-4, nan_ok=True)


@pytest.mark.parametrize("family", ["weibull", "gamma", "student_t", "gev"])
def test_ragged_censored_truncated_weighted_groups(family):
    rng = np.random.default_rng(0)
    keys = rng.permutation(np.repeat(np.arange(25), rng.integers(1, 50, 25)))
    x = rng.weibull(2.0, len(keys)) * 10.0 ** (keys - 12)
    event, weights, entry = rng.random(len(x)) < 0.8, rng.integers(0, 3, len(x)), x * rng.random(len(x)) / 4

    def arguments(rows):
        data = th.Censored.right(x[rows], event=event[rows])
        return {"data": data, "family": family, "weights": weights[rows], "truncation": (entry[rows], None)}

    _assert_each_is_its_own_fit(th.fit_groups(**arguments(...), by=keys), lambda key: th.fit(**arguments(keys == key)))


@pytest.mark.parametrize(
    "options", [{}, {"bounds": {"size": (2, 30)}}, {"fixed": {"mean": 3.0}}, {"truncation": (None, 20)}]
)
def test_each_row_of_a_matrix_is_a_group(options):
    x = np.random.default_rng(1).negative_binomial(12, 0.8, (30, 40))
    fits = th.fit_groups(x, "negative_binomial", **options)
    assert set(fits.status) == {"maximum", "boundary"}
    _assert_each_is_its_own_fit(fits, lambda key: th.fit(x[key], "negative_binomial", **options))


def test_a_bad_group_stops_no_other():
    x = [1.0, 2.0, 4.0, 3.0, 3.0, 1.0, -1.0, 1.0, np.nan, 2.0]
    fits = th.fit_groups(x, "weibull", by=list("aaabbccddd"))
    assert fits.status.tolist() == ["maximum", "no_maximum", "invalid", "invalid"]
    assert "index 6: -1" in fits.message[2]
    assert fits["a"].params == th.fit(x[:3], "weibull").params
    with pytest.raises(th.NoMaximumError):
        fits["b"]
    assert th.fit_groups(x, "weibull", by=list("aaabbccddd"), missing="drop").status[3] == "maximum"


@pytest.mark.parametrize(
    ("by", "keys"),
    [
        ([7, -2, 7, -2], [-2, 7]),
        (np.array([100, -100, 100, -100], np.int8), [-100, 100]),
        ([10**15, 3, 10**15, 3], [3, 10**15]),
        ([2.5, 1.0, 2.5, 1.0], [1.0, 2.5]),
        ([True, False, True, False], [False, True]),
        (["1", 1, "1", 1], [1, "1"]),
        (pd.Series(list("baba"), dtype="category"), ["a", "b"]),
        (pl.Series(list("baba")), ["a", "b"]),
        ([(2, "a"), (1, "b")] * 2, [(1, "b"), (2, "a")]),
        ([[2, 1, 2, 1], list("abab")], [(1, "b"), (2, "a")]),
        (pd.DataFrame({"year": [2, 1, 2, 1], "site": list("abab")}), [(1, "b"), (2, "a")]),
        (np.array(["2021", "2020"] * 2, "M8[Y]"), [np.datetime64("2020"), np.datetime64("2021")]),
    ],
)
def test_any_keys_come_back_sorted(by, keys):
    fits = th.fit_groups([1.0, 5.0, 3.0, 5.0], "exponential", by=by)
    assert list(fits.keys) == keys
    assert fits.params["rate"].tolist() == [0.2, 0.5]
    assert fits[keys[1]].params == {"rate": 0.5}


def test_tables_name_the_key_columns():
    fits = th.fit_groups([1.0, 5.0, 3.0], "exponential", by={"site": list("aba"), "n": [1, 2, 1]})
    names = ["site", "key_n", "n", "status", "rate", "rate_se", "loglik", "message"]
    assert list(fits.to_pandas().columns) == fits.to_polars().columns == names
    assert fits.to_polars()["rate"].to_list() == [0.5, 0.2]


@pytest.mark.parametrize(
    ("by", "message"),
    [(None, "Give by="), ("site", "keys themselves"), ([1, 2], "3 rows"), (["a", None, "a"], "index 1")],
)
def test_bad_keys_are_refused(by, message):
    with pytest.raises(th.DataError, match=message):
        th.fit_groups([1.0, 2.0, 3.0], "normal", by=by)


@pytest.mark.parametrize(
    ("family", "params", "size", "statuses"),
    [
        ("laplace", {"loc": 1, "scale": 2}, 6, {"not_unique"}),
        ("laplace", {"loc": 1, "scale": 2}, 7, {"maximum"}),
        ("discrete_uniform", {"low": 1, "high": 30}, 6, {"boundary"}),
        ("student_t", {"df": 3, "loc": 1, "scale": 2}, 12, {"maximum", "boundary"}),
        ("gpd", {"scale": 2, "shape": 0.1}, 10, {"maximum", "no_maximum"}),
        ("skew_normal", {"loc": 1, "scale": 2, "shape": 4}, 20, {"maximum", "boundary"}),
        ("negative_binomial", {"mean": 0.3, "size": 1}, 5, {"maximum", "boundary"}),
    ],
)
def test_groups_without_a_plain_peak_get_the_verdict_of_a_single_fit(family, params, size, statuses):
    x = th.FAMILIES[family].sample((16, size), params, 3)
    fits = th.fit_groups(x, family)
    assert set(fits.status) == statuses
    _assert_each_is_its_own_fit(fits, lambda key: th.fit(x[key], family))


@pytest.mark.parametrize("family", ["weibull", "exponential"])
def test_groups_with_one_failure_or_none(family):
    x, keys = np.random.default_rng(4).weibull(2.0, 120), np.arange(120) // 3
    event = np.where(keys % 2, False, x == x.reshape(-1, 3).max(1)[keys])
    fits = th.fit_groups(th.Censored.right(x, event=event), family, by=keys)
    assert all("At least one event" in message for message in fits.message[1::2])
    _assert_each_is_its_own_fit(fits, lambda k: th.fit(th.Censored.right(x[keys == k], event=event[keys == k]), family))


@pytest.mark.parametrize("method", ["profile", "wald"])
def test_intervals_for_every_group(method):
    x = np.array([[1.0, 2.0, 4.0, 9.0], [3.0, 3.0, 3.0, 3.0]])
    low, high = th.fit_groups(x, "weibull").confint(0.9, method)["shape"]
    assert (low[0], high[0]) == pytest.approx(th.fit(x[0], "weibull").confint(0.9, method)["shape"])
    assert np.isnan([low[1], high[1]]).all()


def test_groups_of_vectors():
    x, keys = np.random.default_rng(5).normal(size=(21, 2)), np.arange(21) // 10
    fits = th.fit_groups(x, "multivariate_normal", by=keys)
    assert fits.status.tolist() == ["maximum", "maximum", "no_maximum"]
    assert fits.params["cov"][1] == pytest.approx(np.cov(x[10:20].T, ddof=0))
    assert fits.to_pandas()["mean[1]"][0] == fits[0].params["mean"][1] == pytest.approx(x[:10, 1].mean())
    assert np.mean([end[1] for end in fits.confint(method="wald")["mean[0]"]]) == pytest.approx(x[10:20, 0].mean())
    assert "mean[1]" in repr(fits)


def test_groups_of_labels():
    fits = th.fit_groups(list("aabcabbb"), "categorical", by=[1] * 4 + [2] * 4)
    assert np.array([fits.params[label] for label in "abc"]) == pytest.approx(np.array([[2, 1], [1, 3], [1, 0]]) / 4)


def test_an_end_hidden_by_truncation_is_not_unique_in_a_batch_either():
    x = np.random.default_rng(6).integers(1, 30, (8, 12))
    options = {"family": "discrete_uniform", "truncation": (x.min(1, keepdims=True) - 1, None)}
    assert set(th.fit_groups(x, **options).status) == {"not_unique"}


def test_a_date_may_be_asked_for_as_text():
    fits = th.fit_groups([1.0, 5.0], "exponential", by=np.array(["2020-01-01", "2020-01-02"], "M8[D]"))
    assert ["2020-01-02" in fits, "2020-01-03" in fits, "soon" in fits] == [True, False, False]
    assert fits["2020-01-02"].params == {"rate": 0.2}
