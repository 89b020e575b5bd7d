import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import thetahat as th
from thetahat.report.digits import rounded

FANS = np.loadtxt(Path(__file__).parents[2] / "examples/data/generator_fans.csv", delimiter=",", skiprows=1)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.7234, 0.123, "1.72"),
        (967.3, 54.1, "967"),
        (26296.8, 12251.0, "26000"),
        (0.5, 0.0996, "0.50"),
        (-0.001, 1.0, "0.0"),
        (1700000005.1092, 9.1, "1700000005.1"),
        (2.8709e9, 2.6e8, "2.87e+09"),
        (3.14159e-9, 2e-11, "3.142e-09"),
        (np.inf, np.nan, "inf"),
        (np.nan, np.nan, "-"),
    ],
)
def test_the_error_sets_the_digits(value, error, text):
    assert rounded(value, error) == text


def test_the_summary_of_the_generator_fans():
    assert str(th.fit(th.Censored.right(FANS[:, 0], event=FANS[:, 1]), "weibull")) == (
        "weibull fitted to 70 values (12 exact, 58 right-censored): maximum found\n"
        "\n"
        "        estimate   std. error      95% interval\n"
        "shape       1.06         0.27      0.61 to 1.66\n"
        "scale      26000        12000   14000 to 106000\n"
        "\n"
        "log-likelihood -135.15   AIC 274.31   BIC 278.80\n"
        "Intervals: profile likelihood."
    )


def test_trouble_gets_a_sentence_and_no_error():
    _, note, _, _, mean, size, *_ = str(th.fit([2, 3, 3, 4], "negative_binomial")).splitlines()
    assert note == "The best fit is the limit size = inf, which is the poisson distribution with rate = 3."
    assert mean.split()[:3] == ["mean", "3.00", "0.87"]
    assert size.split()[:3] == ["size", "inf", "-"]


def test_the_record_is_strict_json():
    record = json.loads(json.dumps(th.fit([2, 3, 3, 4], "negative_binomial").to_dict(), allow_nan=False))
    assert (record["status"], record["n"], record["params"]["size"], record["se"]["size"]) == (
        "boundary",
        4,
        "inf",
        None,
    )


def test_a_small_fit_imports_nothing_heavy():
    code = "import sys, thetahat as th; print(th.fit([1, 2, 4, 8, 9, 3, 3], 'weibull')); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"numba", "llvmlite", "scipy.stats", "pandas", "matplotlib", "sympy"}
