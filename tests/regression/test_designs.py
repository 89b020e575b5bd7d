"""Designs that are made without formulaic's help must be the ones that it would make."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import scipy.stats

import thetahat as th

ROWS = 400
rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "y": rng.normal(size=ROWS),
        "x": rng.normal(size=ROWS),
        "air temp": rng.normal(size=ROWS).astype(np.float32),
        "count": rng.integers(0, 100, ROWS).astype(np.int8),
        "flag": rng.random(ROWS) < 0.5,
        "batch": rng.choice([10, 9, 100], ROWS),
        "dose": rng.choice([0.5, 2.0, 1.0], ROWS),
        "site": rng.choice(["b", "a", "C"], ROWS),
        "the grade": pd.Categorical(rng.choice(["low", "mid", "high"], ROWS), ["low", "mid", "high"]),
        "band": pd.cut(rng.random(ROWS), [0, 0.3, 0.6, 1]),
        "shop": [f"s{i % 40}" for i in range(ROWS)],
        "everywhere": "same",
    }
)


@pytest.mark.parametrize(
    "terms",
    [
        "x * count + `air temp`:x + flag",
        "site + C(batch) + C(dose) + C(flag)",
        "0 + x + `the grade` + site",
        "C(`the grade`) + band + everywhere - 1",
        "x:flag + shop + site",
        "1",
        "site * x + `air temp`:C(batch) + `air temp`:site",
        "x * shop + x:flag:site - 1",
        "site * C(batch) + np.exp(x)",
        "site * np.log(count + 1) + I(count**2 / 100):x + np.maximum(x, 0) + exp(-dose)",
        "np.tanh(x):C(batch) + I(batch * 2):x + np.abs(`air temp`) + I(x > 0) + center(dose)",
    ],
)
def test_terms_have_formulaics_names_and_values(terms):
    design = formulaic.model_matrix(terms, TABLE.astype({"count": float, "air temp": float}))
    coefficients = np.linalg.lstsq(design.to_numpy(float), TABLE.y)[0]
    fit = th.regress(TABLE, f"y ~ {terms}", "normal")
    assert list(fit.params)[:-1] == [f"mu:{name}" for name in design.columns]
    assert list(fit.params.values())[:-1] == pytest.approx(coefficients, abs=1e-7)
    assert fit.predict(TABLE[::-7]) == pytest.approx((design.to_numpy(float) @ coefficients)[::-7], abs=1e-7)


def test_a_computed_term_leaves_the_table_alone_and_survives_pickling():
    table = {"y": TABLE.y.to_numpy() ** 2, "x": TABLE.x.to_numpy().copy(), "t": TABLE.dose.to_numpy()}
    fit = th.regress(table, "np.log(y) ~ np.exp(x) + offset(np.log(t))", "normal")
    slope, level = np.polyfit(np.exp(TABLE.x), np.log(table["y"] / table["t"]), 1)
    assert np.array_equal(table["x"], TABLE.x)
    assert pickle.loads(pickle.dumps(fit)).predict({"x": [0], "t": [2]}) == pytest.approx(level + slope + np.log(2))
    with pytest.raises(th.DataError, match="value of x"):
        fit.predict({"x": [np.nan], "t": [2]})
    with pytest.raises(th.DataError, match="1 / 0"):
        th.regress(table, "y ~ I(x + 1 / 0)", "normal")


def test_records_and_lazy_frames_are_tables():
    table = TABLE[["y", "x"]]
    expected = th.regress(table, "y ~ x", "normal").params
    for other in (table.to_dict("records"), pl.from_pandas(table).lazy()):
        assert th.regress(other, "y ~ x", "normal").params == expected


def test_scipys_censored_data_is_refused_since_it_loses_the_order_of_the_rows():
    values = scipy.stats.CensoredData.left_censored(TABLE.y, TABLE.flag)
    with pytest.raises(th.DataError, match="reorders its rows"):
        th.regress(values, TABLE.x, "normal")


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_long_sparse_designs_agree_with_dense_ones(engine):
    rng, rows = np.random.default_rng(1), 9000
    x = np.column_stack([np.eye(33)[rng.integers(0, 33, rows)], rng.normal(size=rows)])
    life = np.exp(x @ rng.normal(0, 0.3, 34)) * rng.weibull(2, rows)
    y, sparse = th.Censored.right(np.minimum(life, 1.5), event=life < 1.5), scipy.sparse.csr_array(x)
    narrow = np.column_stack([np.ones(rows), x[:, -1]])
    for on, dense_on in ((sparse[:, 1:], x[:, 1:]), (narrow, narrow)):
        fit = th.regress(y, sparse, "weibull", on={"shape": on}, engine=engine)
        dense = th.regress(y, x, "weibull", on={"shape": dense_on})
        assert fit.params == pytest.approx(dense.params, abs=1e-7)
        assert fit.se == pytest.approx(dense.se, rel=1e-6)


def test_a_formula_that_has_a_meaning_keeps_it():
    table = TABLE.assign(**{"x - dose": 1.0 * TABLE.batch})
    assert list(th.regress(table, "y ~ x - dose", "normal").params) == ["mu:Intercept", "mu:x", "sigma"]
    assert "mu:air temp" in th.regress(table, "y ~ air temp", "normal").params


def test_a_chance_is_predicted_without_a_number_of_trials():
    table = {"dead": [1, 3, 4], "exposed": [5, 5, 8], "site": list("aab")}
    fit = th.regress(table, "dead ~ site", "binomial", fixed={"trials": "exposed"})
    assert fit.predict({"site": ["a", "b"]}, "p") == pytest.approx([0.4, 0.5])
    with pytest.raises(th.DataError, match=r"need trials too\. Give them the column 'exposed'"):
        fit.predict({"site": ["a"]}, "mean")


@pytest.mark.parametrize("family", ["bernoulli", "poisson"])
def test_a_small_fit_is_the_same_by_the_short_way_and_by_the_general_one(family):
    table = TABLE.assign(y=(TABLE.y > 0) * 1, year=np.arange(ROWS) % 60 + 1960)
    short, general = (
        th.regress(table, "y ~ year + site", family, offset="x", weights=weights) for weights in (None, np.ones(ROWS))
    )
    assert short.params == pytest.approx(general.params, rel=1e-7)
    assert short.cov == pytest.approx(general.cov, rel=1e-5)
    assert (short.loglik, short.n, short.message) == (pytest.approx(general.loglik), general.n, general.message)
    assert np.array([*short.confint().values()]) == pytest.approx(np.array([*general.confint().values()]), rel=1e-5)


@pytest.mark.parametrize(
    ("name", "cells", "complaint"),
    [("Intercept", TABLE.x, "both named 'Intercept'"), ("tags", [["a"]] * ROWS, "neither numbers nor labels")],
)
def test_a_column_that_cannot_be_a_term_is_refused(name, cells, complaint):
    with pytest.raises(th.DataError, match=complaint):
        th.regress({"y": TABLE.y, name: cells}, f"y ~ {name}", "normal")
