from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats

import thetahat as th

VALUES = [3, 1, 4, 1, 5, 9, 2, 6]
INF = np.inf


def _read_only(values):
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        _read_only,
        np.float32,
        np.uint8,
        np.ma.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda v: pa.chunked_array([v[:3], v[3:]]),
        lambda v: pd.Series(v, dtype="Int64", index=range(8, 0, -1)),
        lambda v: pd.DataFrame({"x": v}),
        lambda v: np.repeat(np.array(v, dtype=float), 2)[::2],
        lambda v: np.array(v, dtype=">f8"),
        lambda v: [Decimal(entry) for entry in v],
        lambda v: th.Censored(v, v),
    ],
)
@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_every_container_gives_the_same_fit(make, engine):
    assert th.fit(make(VALUES), "weibull", engine=engine).params == th.fit(VALUES, "weibull", engine=engine).params


@pytest.mark.parametrize(
    "gappy",
    [
        [None, *VALUES],
        np.ma.array([7, *VALUES], mask=[True] + [False] * 8),
        pd.Series([pd.NA, *VALUES], dtype="Int64"),
        pl.Series([None, *VALUES]),
        pa.array([None, *VALUES]),
    ],
)
def test_a_gap_is_refused_or_dropped(gappy):
    with pytest.raises(th.DataError, match=r"missing.*index 0"):
        th.fit(gappy, "gamma")
    assert th.fit(gappy, "gamma", missing="drop").params == th.fit(VALUES, "gamma").params


@pytest.mark.parametrize(
    ("data", "family", "options", "message"),
    [
        ([], "normal", {}, "empty"),
        ([1, INF], "normal", {}, "infinite.*index 1"),
        ([1, "2"], "normal", {}, "index 1 holds the text '2'"),
        ([1, 2j], "normal", {}, "index 1 holds a complex"),
        ("data.csv", "normal", {}, "got the text"),
        (np.ones((3, 2)), "normal", {}, r"shape \(3, 2\)"),
        ([[1, 2], [3]], "normal", {}, "different lengths"),
        (np.array([1, 2], "m8[D]"), "normal", {}, "durations"),
        ([1, 0, 0], "gamma", {}, r"above 0, but 2 of the 3 are 0 \(first at index 1\).*censored"),
        ([np.nan, 1, -2], "gamma", {"missing": "drop"}, "index 2: -2"),
        ([1, 2.5], "poisson", {}, "whole numbers.*index 1: 2.5"),
        ([1, 7], "binomial", {"fixed": {"trials": 5}}, "at most 5.*index 1"),
        ([1, 7], "binomial", {"fixed": {"trials": [9, 5]}}, "index 1"),
        ([1, 7], "binomial", {}, "needs to know trials"),
        ([1, 2], "normal", {"weights": [1, -1]}, "negative.*index 1"),
        ([1, 2], "normal", {"weights": [1, 1, 1]}, "2 rows, but there are 3 in the weights"),
        ([1, 2], "normal", {"weights": [0, 0]}, "weight 0"),
        ([1, 2], "normal", {"truncation": (1.5, None)}, "outside.*index 0"),
        ([1, 2], "normal", {"truncation": (3, 0)}, "reversed"),
        ([1, 2], "normal", {"truncation": 0}, "pair"),
        ([1, 2], "poisson", {"truncation": (1, None)}, "k - 1"),
        (th.Censored([1, 3], [2, 2]), "normal", {}, "reversed.*index 1: 3 and 2"),
        (th.Censored([-3, 1], [-1, 2]), "weibull", {}, "above 0.*index 0"),
        (th.Censored([0], [INF]), "weibull", {}, "say nothing"),
        ([1, 2], "wiebull", {}, "Did you mean 'weibull'"),
        ([1, 2], "Normal", {}, "Did you mean 'normal'"),
        ([1, 2], 3, {}, "not a int"),
        ([1, 2], "normal", {"fixed": {"sgima": 1}}, "Did you mean 'sigma'"),
        ([1, 2], "normal", {"fixed": {"sigma": -1}}, "above 0, but fixed= gives -1"),
        ([1, 2], "normal", {"start": {"sigma": np.nan}}, "start= gives nan"),
        ([1, 2], "normal", {"bounds": {"mu": (2, 1)}}, "low below high"),
        ([1, 2], "normal", {"bounds": {"sigma": (-2, -1)}}, "no room"),
        ([1, 2], "normal", {"engine": "nunba"}, "Did you mean 'numba'"),
        ([1, 2], "normal", {"missing": "skip"}, "raise, drop"),
    ],
)
def test_bad_input_is_named_with_its_place(data, family, options, message):
    with pytest.raises(th.DataError, match=message):
        th.fit(data, family, **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: th.Censored.right([1, 2]), "exactly one"),
        (lambda: th.Censored.right([1, 2], event=[1, 2]), "0 or 1.*index 1"),
        (lambda: th.Censored.left([1, 2], detected=[1]), "2 rows"),
        (lambda: th.Censored([1, 2], [3]), "2 lower ends but 1 upper"),
        (lambda: th.binned([0, 1], [1, 2]), "need 3 edges"),
        (lambda: th.binned([0, 2, 1], [1, 2]), "must rise"),
    ],
)
def test_bad_censoring_is_refused(make, message):
    with pytest.raises(th.DataError, match=message):
        make()


def test_the_ways_of_saying_censored_agree():
    x, event = np.array(VALUES, dtype=float), np.array([1, 1, 0, 1, 0, 0, 1, 1], dtype=bool)
    wanted = th.fit(th.Censored(x, np.where(event, x, INF)), "weibull").params
    for data in (
        th.Censored.right(x, event=event),
        th.Censored.right(x, censored=(~event).astype(int).tolist()),
        stats.CensoredData.right_censored(x, ~event),
    ):
        assert th.fit(data, "weibull").params == pytest.approx(wanted, rel=1e-12)
    mirrored = th.fit(th.Censored.left(-x, detected=event), "normal").params
    upright = th.fit(th.Censored.right(x, event=event), "normal").params
    assert (-mirrored["mu"], mirrored["sigma"]) == pytest.approx(tuple(upright.values()), rel=1e-10)


def test_a_fit_does_not_depend_on_what_happens_to_the_array_later():
    x = np.array(VALUES, dtype=float)
    fit = th.fit(x, "gamma")
    assert x.tolist() == VALUES
    x *= 10
    assert fit.confint() == th.fit(VALUES, "gamma").confint()
