"""Scans and Dask collections give what the same rows give in memory."""

import pickle

import dask.array as da
import numpy as np
import pytest
from partitioned import as_dask, as_files, assert_same, life_table
from scipy import stats

import thetahat as th

pytestmark = pytest.mark.usefixtures("small_limits")
TABLE = life_table(4000)


@pytest.fixture(params=["parquet", "csv", "dask"])
def lazy(request, tmp_path):
    return as_dask(TABLE) if request.param == "dask" else as_files(TABLE, tmp_path, request.param)


@pytest.fixture
def scanned(tmp_path):
    return as_files(TABLE, tmp_path, "parquet")


def test_a_censored_truncated_weighted_fit_and_its_profile_intervals(lazy):
    def fit(table):
        data = th.Censored.right(table["hours"], event=table["failed"])
        return th.fit(data, "weibull", weights=table["count"], truncation=(table["entry"], None))

    assert_same(fit(lazy), fit(TABLE), intervals=True)


@th.family(rate=th.positive, support=th.Interval(0, np.inf))
def waiting(x, rate):
    return np.log(rate) - rate * x


FITS = {
    "a moving support": lambda t: th.fit(t["hours"], "gev"),
    "a closed form": lambda t: th.fit(t["hours"], "normal"),
    "the edges of the support": lambda t: th.fit(t["hours"], "uniform"),
    "a threshold": lambda t: th.fit(t["hours"], th.shifted("weibull")),
    "a limit": lambda t: th.fit(t["hours"], "lomax"),
    "corners": lambda t: th.fit(t["load"], "laplace"),
    "a custom family": lambda t: th.fit(t["hours"], waiting),
    "a SciPy law": lambda t: th.fit(t["load"], stats.logistic),
    "intervals": lambda t: th.fit(th.Censored(t["entry"], t["until"]), "lognormal"),
    "detection limits": lambda t: th.fit(th.Censored.left(t["hours"], detected=t["failed"]), "gumbel"),
    "one window": lambda t: th.fit(t["hours"], "gamma", truncation=(None, 1000)),
    "counts": lambda t: th.fit(t["hits"], "negative_binomial", weights=t["count"]),
    "known by row": lambda t: th.fit(t["hits"], "binomial", fixed={"trials": t["trials"]}),
    "a limit known by row": lambda t: th.fit(t["hits"], "beta_binomial", fixed={"trials": t["trials"]}),
    "a bound": lambda t: th.fit(t["hours"], "weibull", bounds={"shape": (2, 3)}),
    "nothing free": lambda t: th.fit(t["hours"], "exponential", fixed={"rate": 0.01}),
    "a prior": lambda t: th.fit(t["hours"], "weibull", prior={"shape": stats.norm(1, 0.01)}),
}


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_every_kind_of_fit(scanned, fit):
    assert_same(fit(scanned), fit(TABLE))


def test_arrays_with_other_chunks_or_unknown_lengths():
    x, weights = TABLE["hours"].to_numpy(), TABLE["count"].to_numpy()
    lazy = da.from_array(x, chunks=(0, 3000, 1, 999))
    found = th.fit(lazy, "weibull", weights=da.from_array(weights, chunks=1500))
    assert_same(found, th.fit(x, "weibull", weights=weights))
    assert_same(th.fit(lazy[lazy > 30], "gamma"), th.fit(x[x > 30], "gamma"))


def test_inference_gives_the_answer_in_memory_or_refuses(scanned):
    found, wanted = (th.fit(table["hours"], "weibull") for table in (scanned, TABLE))
    assert found.quantile(0.1).confint() == pytest.approx(wanted.quantile(0.1).confint(), rel=1e-9)
    assert found.test({"shape": 1.5}).statistic == pytest.approx(wanted.test({"shape": 1.5}).statistic, abs=1e-7)
    ratio = th.lr_test(th.fit(scanned["hours"], "exponential"), found).statistic
    assert ratio == pytest.approx(th.lr_test(th.fit(TABLE["hours"], "exponential"), wanted).statistic)
    assert_same(pickle.loads(pickle.dumps(found)), wanted, intervals=True)
    for needs_rows in (
        lambda: found.bootstrap(5),
        lambda: found.bootstrap(5, "cases"),
        lambda: found.confint(method="bca"),
        lambda: found.covariance("sandwich"),
        lambda: found.covariance("expected"),
        found.bias_corrected,
        found.goodness_of_fit,
        lambda: th.fit(scanned["hours"], "weibull", penalty=th.Firth()),
    ):
        with pytest.raises(th.DataError, match="needs the rows in memory"):
            needs_rows()


def test_few_rows_or_few_values_allow_everything(scanned, tmp_path):
    assert th.fit(scanned["hits"], "poisson").bootstrap(3).params["rate"] == pytest.approx(TABLE["hits"].mean(), 0.1)
    few = TABLE[:900]
    found, wanted = (th.fit(table["hours"], "weibull") for table in (as_files(few, tmp_path, "csv"), few))
    assert found.covariance("sandwich") == pytest.approx(wanted.covariance("sandwich"))


def test_a_ranking(lazy):
    families = ["weibull", "normal", "logistic", "poisson"]
    found, wanted = (th.compare(table["load"], families, weights=table["count"]) for table in (lazy, TABLE))
    assert (found.names, list(found.skipped)) == (wanted.names, list(wanted.skipped))
    assert found.values == pytest.approx(wanted.values, rel=1e-11)
    assert "needs values above 0" in found.skipped["weibull"]
    assert "part" in found.skipped["weibull"]


def assert_same_groups(found, wanted):
    assert (list(found.keys), list(found.status)) == (list(wanted.keys), list(wanted.status))
    assert list(found.columns()) == list(wanted.columns())
    assert found.n == pytest.approx(wanted.n)
    for name, values in wanted.params.items():
        assert found.params[name] == pytest.approx(values, rel=1e-9, nan_ok=True)


def test_groups(lazy):
    def fit(table):
        data = th.Censored.right(table["hours"], event=table["failed"])
        return th.fit_groups(data, "weibull", by=[table["site"], table["unit"]], weights=table["count"])

    found, wanted = fit(lazy), fit(TABLE)
    assert_same_groups(found, wanted)
    assert list(found.message) == list(wanted.message)
    assert_same(found["b", 70], wanted["b", 70])


def test_groups_that_are_too_large_for_memory_or_invalid(tmp_path):
    table = TABLE.assign(site=np.where(TABLE["site"] == "a", TABLE["unit"].astype(str), "most"))
    table.loc[table["site"].eq("7").idxmax(), "hours"] = -1.0
    table.loc[:99, "site"] = "7"  # Some files now hold only keys that look like numbers.
    lazy = as_files(table, tmp_path, "csv")
    found, wanted = (th.fit_groups(t["hours"], "weibull", by=t["site"]) for t in (lazy, table))
    assert_same_groups(found, wanted)
    assert list(found.message) == list(wanted.message)
    assert_same(found["most"], wanted["most"], intervals=True)


def test_each_row_of_an_array_as_a_group():
    x = TABLE["load"].to_numpy().reshape(100, 40)
    assert_same_groups(th.fit_groups(da.from_array(x, (30, 25)), "logistic"), th.fit_groups(x, "logistic"))


def test_a_regression(lazy):
    def fit(table):
        options = {"on": {"shape": "~ load"}, "event": "failed", "weights": "count", "truncation": ("entry", None)}
        return th.regress(table, "hours ~ load * site", "weibull", **options)

    found, wanted = fit(lazy), fit(TABLE)
    assert_same(found, wanted)
    assert found.predict(TABLE[:5], "mean") == pytest.approx(wanted.predict(TABLE[:5], "mean"), rel=1e-9)


def test_a_regression_with_rare_levels_and_gaps(tmp_path):
    table = TABLE.assign(unit=np.where(TABLE.index % 1999 == 5, 99, TABLE["unit"] % 2))
    table.loc[:90, "load"] = np.nan
    lazy = as_files(table, tmp_path, "parquet")
    fits = (th.regress(t, "hours ~ load + C(unit)", "lognormal", missing="drop") for t in (lazy, table))
    assert_same(*fits)
    with pytest.raises(th.DataError, match=r"part-1\.parquet.*needs a value of load"):
        th.regress(lazy, "hours ~ load", "lognormal")
    with pytest.raises(th.DataError, match="takes a centre"):
        th.regress(lazy, "hours ~ center(trials)", "lognormal")


def test_a_regression_on_arrays_and_its_profile_intervals():
    y, matrix = TABLE["failed"].to_numpy(), np.column_stack([np.ones(len(TABLE)), TABLE["hours"]])
    found = th.regress(da.from_array(y, 900), da.from_array(matrix, (1300, 1)), "bernoulli")
    assert_same(found, th.regress(y, matrix, "bernoulli"), intervals=True)
    with pytest.raises(th.DataError, match="needs the rows in memory"):
        found.covariance("sandwich")


def test_columns_that_cannot_be_matched_are_refused(scanned):
    for options, message in (
        ({"weights": TABLE["count"]}, r"in memory \(in weights"),
        ({"weights": as_dask(TABLE)["count"]}, "all come from th.scan"),
        ({"missing": "skip"}, "^Unknown choice"),
    ):
        with pytest.raises(th.DataError, match=message):
            th.fit(scanned["hours"], "weibull", **options)
    with pytest.raises(th.DataError, match=r"in memory \(in data"):
        th.fit(TABLE["hours"], "weibull", weights=scanned["count"])
