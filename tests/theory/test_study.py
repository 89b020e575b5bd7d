"""Simulation studies against exact finite-sample formulas. A figure must be within four of its own errors."""

import csv
import json

import numpy as np
import pytest
from scipy import special, stats

import thetahat as th
from thetahat.cli import main

VARIANCE = {"variance": lambda mu, sigma: sigma**2}


def assert_figures(row, **exact):
    for name, value in exact.items():
        assert row[name] == pytest.approx(value, abs=4 * row[f"{name}_se"]), name


def test_the_mvu_estimator_wins_for_the_exponential_rate():
    study = th.study("exponential", {"rate": 2.0}, n=[10, 20], reps=100_000)
    for n in (10, 20):
        ml, mvu = study["ml", n, "rate"], study["mvu", n, "rate"]
        variance, mse = n**2 * 4 / ((n - 1) ** 2 * (n - 2)), (n + 2) * 4 / ((n - 1) * (n - 2))
        assert_figures(ml, bias=2 / (n - 1), variance=variance, mse=mse)
        assert_figures(mvu, bias=0, variance=4 / (n - 2), efficiency=(n - 2) / n)
        assert mvu["mse"] < ml["mse"]
        assert ml["crlb"] == pytest.approx(4 / n)
        assert ml["bias_se"] == pytest.approx(np.sqrt(variance / 100_000), rel=0.02)


def test_the_mle_wins_for_the_normal_variance():
    study, n = th.study("normal", {"mu": 1.0, "sigma": 2.0}, n=5, reps=100_000, of=VARIANCE), 5
    ml, mvu = study["ml", n, "variance"], study["mvu", n, "variance"]
    assert_figures(ml, bias=-4 / n, variance=2 * (n - 1) * 16 / n**2, mse=(2 * n - 1) * 16 / n**2)
    assert_figures(mvu, bias=0, mse=2 * 16 / (n - 1))
    assert ml["mse"] < mvu["mse"]
    assert ml["crlb"] == pytest.approx(2 * 16 / n)
    # The profile interval for the mean is a t interval with the wrong multiplier.
    reach = np.sqrt((n - 1) * np.expm1(stats.chi2.ppf(0.95, 1) / n))
    assert_figures(study["ml", n, "mu"], coverage=1 - 2 * stats.t.sf(reach, n - 1))
    assert ml["coverage"] == study["ml", n, "sigma"]["coverage"]


def test_with_a_known_mean_the_variance_is_unbiased_and_efficient():
    study = th.study("normal", {"sigma": 2.0}, n=5, reps=50_000, of=VARIANCE, fixed={"mu": 1.0})
    assert_figures(study["ml", 5, "variance"], bias=0, efficiency=1)


def test_the_chance_of_a_miss_falls_as_it_should():
    study = th.study("normal", {"mu": 0.0}, [4, 16, 64], 20_000, "ml", fixed={"sigma": 2.0}, interval="wald")
    for (_, n, _), found in study.miss_probability(0.5).items():
        exact = 2 * stats.norm.sf(np.sqrt(n) * 0.5 / 2)
        assert found == pytest.approx(exact, abs=4 * np.sqrt(exact * (1 - exact) / 20_000))
        assert_figures(study["ml", n, "mu"], coverage=0.95)


def test_errors_become_normal_with_the_variance_of_the_bound():
    study = th.study("exponential", {"rate": 2.0}, n=[5, 500], reps=10_000, estimators=["ml"])
    small, large = study["ml", 5, "rate"], study["ml", 500, "rate"]
    # Kolmogorov's 0.1% point for this many replicates, plus the Edgeworth term at this n.
    assert large["normal_distance"] < 1.95 / 100 + 1 / (3 * np.sqrt(2 * np.pi * 500)) < small["normal_distance"] / 2
    assert large["efficiency"] == pytest.approx(1, abs=0.06)
    errors = study.standardised_errors()["ml", 500, "rate"]
    assert large["normal_distance"] == pytest.approx(stats.kstest(errors, "norm").statistic)
    assert (large["skewness"], large["excess_kurtosis"]) == pytest.approx((stats.skew(errors), stats.kurtosis(errors)))


def test_the_uniforms_error_shrinks_as_one_over_n_and_is_not_normal():
    study = th.study("uniform", {"high": 1.0}, n=[10, 100], reps=10_000, fixed={"low": 0.0})
    for n in (10, 100):
        assert_figures(study["ml", n, "high"], bias=-1 / (n + 1), mse=2 / ((n + 1) * (n + 2)), coverage=0.95)
        assert_figures(study["mvu", n, "high"], bias=0, variance=1 / (n * (n + 2)))
    assert study["ml", 100, "high"]["skewness"] < -1.5
    assert np.isnan(study["ml", 100, "high"]["crlb"])
    assert "do not apply" in str(study)


@pytest.mark.parametrize(
    ("family", "truth", "scheme"),
    [
        ("gamma", {"shape": 2.0, "scale": 3.0}, {}),
        ("weibull", {"shape": 1.5, "scale": 3.0}, {"censoring": (None, 4.0)}),
        ("gev", {"loc": 0.0, "scale": 1.0, "shape": 0.2}, {}),
    ],
)
def test_the_batch_agrees_with_single_fits(family, truth, scheme):
    name = list(truth)[-1]

    def single(x):
        return th.fit(x, family)

    def covers(x):
        low, high = th.fit(x, family).confint(0.6)[name]
        return {name: truth[name] + (low <= truth[name] <= high)}

    study = th.study(family, truth, 40, 16, ["ml", single, covers], level=0.6, **scheme)
    assert study["ml", 40, name]["mse"] == pytest.approx(study["single", 40, name]["mse"], rel=1e-6)
    assert study["ml", 40, name]["coverage"] == pytest.approx(study["covers", 40, name]["bias"])


def test_the_bias_correction_is_that_of_cox_and_snell():
    def by_formula(x):
        shape = stats.gamma.fit(x, floc=0)[0]
        first, second = special.polygamma([1, 2], shape)
        return {"shape": shape - (shape * (first - shape * second) - 2) / (2 * len(x) * (shape * first - 1) ** 2)}

    study = th.study("gamma", {"shape": 2.0, "scale": 3.0}, 20, 300, ["bias_corrected", by_formula])
    assert study["bias_corrected", 20, "shape"]["bias"] == pytest.approx(
        study["by_formula", 20, "shape"]["bias"], abs=1e-4
    )


def test_a_targets_bias_is_corrected_in_its_own_right():
    study = th.study("normal", {"mu": 0, "sigma": 2}, 5, 100, ["ml", "bias_corrected"], VARIANCE)
    plain, corrected = (4 + study[kind, 5, "variance"]["bias"] for kind in ("ml", "bias_corrected"))
    assert corrected == pytest.approx(plain * (1 + 1 / 5), rel=1e-6)


def test_replicates_without_an_estimate_are_counted():
    row = th.study("exponential", {"rate": 1.0}, 2, 1000, censoring=(None, 0.5))["ml", 2, "rate"]
    assert row["failed"] / 1000 == pytest.approx(np.exp(-1), abs=0.06)
    assert row["crlb"] == pytest.approx(1 / (2 * -np.expm1(-0.5)))
    sometimes = {"mine": lambda x: x.mean() if x[0] else None}
    assert th.study("bernoulli", {"p": 0.5}, 3, 1000, sometimes)["mine", 3, "p"]["failed"] == pytest.approx(500, abs=64)


def test_an_angles_error_is_taken_the_short_way_round():
    assert th.study("von_mises", {"mu": 3.1}, 20, 200, "ml", fixed={"kappa": 4})["ml", 20, "mu"]["mse"] < 0.03


def test_the_truth_is_put_in_the_order_of_a_fit():
    truth = {"weight_1": 0.3, "weight_2": 0.7, "rate_1": 20, "rate_2": 2}
    study = th.study(th.mixture("poisson", "poisson"), truth, 50, 5, "ml", interval="wald")
    assert study.truth == pytest.approx({"weight_1": 0.7, "weight_2": 0.3, "rate_1": 2, "rate_2": 20})
    assert study["ml", 50, "rate_1"]["mse"] < 1


def test_a_row_depends_on_the_seed_and_on_nothing_else_in_the_study():
    alone = th.study("poisson", {"rate": 3.0}, 7, 25_000, "mvu")["mvu", 7, "rate"]
    among = th.study("poisson", {"rate": 3.0}, [3, 7], 25_000)["mvu", 7, "rate"]
    other = th.study("poisson", {"rate": 3.0}, 7, 25_000, "mvu", seed=1)["mvu", 7, "rate"]
    assert alone["mse"] == among["mse"] != other["mse"]


def test_a_cluster_gives_the_same_study():
    distributed = pytest.importorskip("distributed")

    def run():
        return th.study("normal", {"mu": 0.0, "sigma": 1.0}, 5, 30_000, of=VARIANCE).to_dict()

    alone = run()
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with distributed.Client(**options) as client, distributed.get_task_stream(client) as stream:
        assert run() == alone
    assert len(stream.data) == 3


def test_the_table_the_page_and_the_plot():
    study = th.study("exponential", {"rate": 1.0}, reps=100, estimators={"<b>": "ml", "mvu": "mvu"})
    table = study.to_pandas()
    assert {"estimator", "n", "parameter", "bias", "mse_se", "crlb", "efficiency", "coverage", "failed"} < set(table)
    assert table["n"].tolist() == [5, 20, 5, 20]
    assert "&lt;b&gt;" in study._repr_html_()
    assert len(study.plot().axes) >= 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be a whole number"),
        ({"reps": 1}, "reps must be"),
        ({"reps": 10**12}, "at most"),
        ({"estimators": ["mle"]}, "Did you mean 'ml'"),
        ({"estimators": ["mvu"]}, "No complete sufficient statistic"),
        ({"estimators": [np.median]}, "must return a dict"),
        ({"of": {"shape": lambda scale: scale}}, "already the name"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(th.DataError, match=message):
        th.study("weibull", {"shape": 2, "scale": 1}, **options)


def test_the_command_prints_and_writes_the_same_study(capsys, tmp_path):
    command = ["study", "uniform", "high=2", "--fix", "low=0", "--n", "5,9", "--reps", "200"]
    assert main([*command, "--json", "--output", str(tmp_path / "study.csv")]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == th.study("uniform", {"high": 2}, [5, 9], 200, fixed={"low": 0}).to_dict()
    written = csv.DictReader((tmp_path / "study.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [float(row["mse"]) for row in written] == [row["mse"] for row in printed["rows"]]
    assert main(["study", "weibull", "shape=2"]) == 2
    assert "no true value for scale" in capsys.readouterr().err
