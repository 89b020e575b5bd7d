"""Saved regressions, which predict without running their formulas."""

import json

import numpy as np
import pytest

import thetahat as th

NEW = {"x": [0.5, -1.0], "site": ["c", "a"], "shift": [2, 1], "trials": [5, 9]}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=90)
    columns = {"x": x, "site": list("abc") * 30, "shift": rng.integers(1, 4, 90), "trials": rng.integers(4, 9, 90)}
    return columns | {"y": np.exp(x / 2) * rng.weibull(2, 90), "k": rng.integers(0, 4, 90)}


def reloaded(fit, folder, edit=lambda record: None):
    fit.save(path := folder / "fit.json")
    edit(record := json.loads(path.read_text()))
    path.write_text(json.dumps(record))
    return th.load(path)


@pytest.mark.parametrize(
    ("formula", "family", "options"),
    [
        ("y ~ x * site + C(shift)", "weibull", {"on": {"shape": "~ site"}}),
        ("y ~ C(site, Sum) * C(shift) - 1", "gamma", {"offset": "x"}),
        ("k ~ x", "binomial", {"fixed": {"trials": "trials"}, "links": "probit"}),
        ("y ~ x", "lomax", {}),
    ],
)
def test_a_loaded_fit_predicts_as_before(table, tmp_path, formula, family, options):
    fit = th.regress(table, formula, family, **options)
    loaded = reloaded(fit, tmp_path)
    assert loaded.to_dict() == fit.to_dict()
    assert loaded.predict(NEW) == pytest.approx(fit.predict(NEW))
    assert loaded.at(NEW).mean().se == pytest.approx(fit.at(NEW).mean().se)
    with pytest.raises(th.DataError, match="needs the data"):
        loaded.residuals()


def test_a_loaded_fit_to_arrays(table, tmp_path):
    fit = th.regress(table["k"], np.column_stack([np.ones(90), table["x"]]), "poisson")
    assert reloaded(fit, tmp_path).predict([1, 2]) == pytest.approx(fit.predict([1, 2]))


def test_computed_terms_are_given_and_never_run(table, tmp_path):
    fit = th.regress(table, "y ~ np.exp(x) + site", "weibull")
    loaded = reloaded(fit, tmp_path)
    assert loaded.predict(NEW | {"np.exp(x)": np.exp(NEW["x"])}) == pytest.approx(fit.predict(NEW))
    with pytest.raises(th.DataError, match=r"runs no code.*np\.exp\(x\)"):
        loaded.predict(NEW)
    with pytest.raises(th.DataError, match=r"index 0.*not seen"):
        loaded.predict({"np.exp(x)": 1, "site": "z"})
    with pytest.raises(th.DataError, match="runs no code"):
        reloaded(th.regress(table, "y ~ bs(x, df=4)", "weibull"), tmp_path).predict(NEW)


def test_the_saved_formula_is_only_text(table, tmp_path):
    fit = th.regress(table, "y ~ x", "weibull")
    loaded = reloaded(fit, tmp_path, lambda record: record["regression"]["predictors"][0].update(formula="y ~ {1 / 0}"))
    assert loaded.predict(NEW) == pytest.approx(fit.predict(NEW))


@pytest.mark.parametrize(
    "damage", [{"link": "lg"}, {"terms": ["x"]}, {"products": []}, {"products": 3}, {"parameter": 1}]
)
def test_a_damaged_record_is_refused(table, tmp_path, damage):
    fit = th.regress(table, "y ~ x", "weibull")
    with pytest.raises(th.DataError, match="damaged"):
        reloaded(fit, tmp_path, lambda record: record["regression"]["predictors"][0].update(damage))
