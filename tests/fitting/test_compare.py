import json

import numpy as np
import pytest
from scipy import stats

import thetahat as th

LIVES = np.random.default_rng(0).lognormal(1.0, 0.8, 300)


def test_criteria_and_weights_match_scipys_fits():
    laws = {"lognormal": stats.lognorm, "gamma": stats.gamma, "exponential": stats.expon}
    ranking = th.compare(LIVES, list(laws)[::-1], "bic")
    fits = {name: law.fit(LIVES, floc=0) for name, law in laws.items()}
    bic = np.array([(len(fit) - 1) * np.log(300) - 2 * laws[k].logpdf(LIVES, *fit).sum() for k, fit in fits.items()])
    table, odds = ranking.to_pandas(), np.exp((bic[0] - bic) / 2)
    assert ranking.names == list(table["family"]) == list(laws)
    assert ranking.best is ranking["lognormal"] is ranking[0]
    assert list(table["difference"]) == pytest.approx(bic - bic[0], abs=1e-6)
    assert list(table["weight"]) == pytest.approx(odds / odds.sum(), rel=1e-6)
    assert json.loads(json.dumps(ranking.to_dict(), allow_nan=False))["best"] == "lognormal"


def test_every_continuous_family_is_fitted_or_has_its_reason():
    ranking = th.compare(LIVES)
    continuous = {name for name, family in th.FAMILIES.items() if not (family.discrete or family.multivariate)}
    assert sorted([*ranking.names, *ranking.skipped]) == sorted(continuous)
    assert ranking.differences[ranking.names.index("lognormal")] < 2
    assert "below 1" in ranking.skipped["beta"]
    assert "angles" in ranking.skipped["von_mises"]


def test_counts_get_discrete_families_unless_told_otherwise():
    counts = np.random.default_rng(1).poisson(6, 200)
    ranking = th.compare(counts, ["poisson", "normal"])
    assert ranking.names == ["poisson"]
    assert "look like counts" in repr(ranking)
    assert "cannot be ranked" in ranking.skipped["normal"]
    assert th.compare(counts, ["poisson", "normal"], kind="continuous").names == ["normal"]
    assert all(fit.family.discrete for fit in th.compare(counts))


def test_rounded_measurements_are_not_counts():
    heights = np.round(np.random.default_rng(2).normal(170, 6, 200))
    assert th.compare(heights, ["poisson", "normal"]).names == ["normal"]


def test_each_fit_has_the_same_censoring_truncation_and_weights():
    data = th.Censored.right(np.minimum(LIVES, 6), event=LIVES < 6)
    options = {"weights": np.arange(300) % 3, "truncation": (LIVES.min() / 2, None)}
    for fit in th.compare(data, ["weibull", "lognormal"], **options):
        assert fit.loglik == pytest.approx(th.fit(data, fit.family, **options).loglik, abs=1e-9)


def test_known_trials_bring_in_the_binomial():
    trials = np.arange(5, 105)
    ranking = th.compare(np.random.default_rng(3).binomial(trials, 0.4), kind="discrete", fixed={"trials": trials})
    assert ranking.names[0] == "binomial"


def test_families_of_one_name_are_both_kept():
    assert sorted(fit.aic - fit.aicc for fit in th.compare(LIVES, ["gamma", stats.gamma])) == pytest.approx(
        [-24 / 296, -12 / 297]
    )


def test_too_few_rows_for_a_family_are_its_reason():
    assert "too few" in th.compare([1.5, 2.5, 3.7], ["exponential", "weibull"]).skipped["weibull"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"criterion": "aik"}, "criterion"),
        ({"kind": "counts"}, "kind"),
        ({"families": []}, "empty"),
        ({"families": ["poisson"]}, "whole numbers"),
        ({"fixed": {"shap": 1}}, "shape"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(th.DataError, match=message):
        th.compare(LIVES, **options)
