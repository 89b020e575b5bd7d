"""Saved fits. The files in version-1/ stand for those that users have: never rewrite them, only add."""

import json
import pickle
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import thetahat as th
from thetahat.fitting.notation import family_named, notation

STORED = Path(__file__).parent / "version-1"
HOURS = np.array([12.0, 19, 23, 25, 31, 38, 44, 47, 58, 71, 90, 133])
POINTS = np.column_stack([HOURS, [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]])
TABLE = {"hours": HOURS, "load": POINTS[:, 1], "site": list("abcabcabcabc")}


@th.family(rate=th.positive, support=th.Interval(0, np.inf))
def waiting(x, rate):
    return np.log(rate) - rate * x


def line(beta, sigma):
    return stats.norm.logpdf(HOURS, beta[0] + beta[1] * POINTS[:, 1], sigma)


KINDS = {
    "plain": lambda: th.fit(HOURS, "gamma"),
    "censored": lambda: th.fit(
        th.Censored.right(HOURS, event=HOURS < 60), "weibull", truncation=(5, None), weights=[1, 2] * 6
    ),
    "fixed": lambda: th.fit(HOURS, "weibull", fixed={"shape": 2}, bounds={"scale": (50, 500)}),
    "all_fixed": lambda: th.fit(HOURS, "exponential", fixed={"rate": 0.02}),
    "known_by_row": lambda: th.fit([1, 4, 2], "binomial", fixed={"trials": [5, 9, 4]}),
    "boundary": lambda: th.fit(HOURS, "uniform"),
    "limit": lambda: th.fit(HOURS, "lomax"),
    "not_unique": lambda: th.fit(HOURS, "laplace"),
    "penalised": lambda: th.fit([1, 1, 1, 0], "bernoulli", prior={"p": stats.beta(2, 2)}),
    "approximate": lambda: th.fit(HOURS, "exponential", method=th.Grid(rate=[0.01, 0.02, 0.03])),
    "shifted": lambda: th.fit(HOURS, th.shifted("lognormal")),
    "zero_inflated": lambda: th.fit([0, 0, 0, 0, 7, 9, 10, 14], th.zero_inflated("poisson")),
    "mixture": lambda: th.fit([0.9, 1, 1.1, 1.3, 0.7, 1, 8, 9, 10, 9.5], th.mixture("normal", "normal")),
    "scipy": lambda: th.fit(HOURS, stats.gamma, fixed={"loc": 0}),
    "custom": lambda: th.fit(HOURS, waiting),
    "multivariate": lambda: th.fit(POINTS, "multivariate_normal"),
    "categorical": lambda: th.fit([1, "1", "red", "red", (2, "b")], "categorical"),
    "maximize": lambda: th.maximize(line, start={"beta": np.zeros(2), "sigma": 10.0}, bounds={"sigma": th.positive}),
    "regression": lambda: th.regress(TABLE, "hours ~ load + site", "weibull"),
}


def wald(fit):
    try:
        return fit.confint(0.9, "wald")
    except th.DataError as error:
        return str(error)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "fit.json"


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_is_the_saved_one(kind, path):
    fit = KINDS[kind]()
    fit.save(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    loaded = th.load(path)
    assert type(loaded).__name__.endswith(type(fit).__name__)
    assert (loaded.to_dict(), str(loaded)) == (fit.to_dict(), str(fit))
    np.testing.assert_equal(
        [loaded.params, loaded.se, loaded.cov, loaded.maximizers, wald(loaded)],
        [fit.params, fit.se, fit.cov, fit.maximizers, wald(fit)],
    )
    before = path.read_bytes()
    pickle.loads(pickle.dumps(loaded)).save(path)
    assert path.read_bytes() == before


@pytest.mark.parametrize("kind", KINDS)
def test_stored_files_still_open(kind):
    loaded, fit = th.load(STORED / f"{kind}.json"), KINDS[kind]()
    assert (loaded.status, loaded.free, loaded.n) == (fit.status, fit.free, fit.n)
    assert (loaded.loglik, loaded.aic) == pytest.approx((fit.loglik, fit.aic))
    np.testing.assert_allclose(loaded.cov, fit.cov, rtol=1e-4, atol=1e-6)
    for name, value in fit.params.items():
        np.testing.assert_allclose(loaded.params[name], value, rtol=1e-5)
    assert "log-likelihood" in str(loaded)


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        ("plain", lambda p: stats.gamma(p["shape"], scale=p["scale"])),
        ("boundary", lambda p: stats.uniform(12, 121)),
        ("limit", lambda p: stats.expon(scale=HOURS.mean())),
        ("shifted", lambda p: stats.lognorm(p["sigma"], p["loc"], np.exp(p["mu"]))),
        ("scipy", lambda p: stats.gamma(**p)),
    ],
)
def test_a_stored_fit_gives_its_distribution(kind, law):
    loaded = th.load(STORED / f"{kind}.json")
    assert loaded.distribution.cdf(40) == pytest.approx(law(loaded.params).cdf(40))
    assert loaded.quantile(0.1).value == pytest.approx(law(loaded.params).ppf(0.1))


def test_stored_vectors_labels_and_regressions():
    normal = stats.multivariate_normal(POINTS.mean(0), np.cov(POINTS.T, bias=True))
    assert th.load(STORED / "multivariate.json").distribution.pdf([40, 3]) == pytest.approx(normal.pdf([40, 3]))
    labels = th.load(STORED / "categorical.json").distribution
    assert labels.pmf([1, "1", "red", (2, "b"), 2]) == pytest.approx([0.2, 0.2, 0.4, 0.2, 0])
    regression = th.load(STORED / "regression.json")
    p = regression.params
    scale = np.exp(p["scale:Intercept"] + 2 * p["scale:load"] + p["scale:site[T.b]"])
    assert regression.predict({"load": [2], "site": ["b"]}, "scale") == pytest.approx([scale])


def test_wald_inference_needs_no_data():
    fit, loaded = KINDS["censored"](), th.load(STORED / "censored.json")
    assert loaded.quantile(0.1).confint(method="wald") == pytest.approx(fit.quantile(0.1).confint(method="wald"))
    assert loaded.test({"shape": 1}, "wald").pvalue == pytest.approx(fit.test({"shape": 1}, "wald").pvalue)
    assert loaded.estimate(lambda shape: 1 / shape).se == pytest.approx(fit.estimate(lambda shape: 1 / shape).se)
    assert loaded.confint()["shape"] == pytest.approx(fit.confint()["shape"], rel=1e-5)
    assert "Wald" in str(loaded.summary(quantiles=[0.1]))


@pytest.mark.parametrize("kind", ["plain", "maximize", "multivariate", "regression"])
@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.confint(0.9),
        lambda fit: fit.profile(fit.free[0]),
        lambda fit: fit.bootstrap(10),
        lambda fit: fit.covariance("sandwich"),
        lambda fit: fit.test({fit.free[0]: 1.0}),
        lambda fit: fit.goodness_of_fit(),
        lambda fit: fit.bias_corrected(),
        lambda fit: th.lr_test(fit, fit),
    ],
)
def test_what_needs_the_data_says_so(kind, call):
    with pytest.raises(th.DataError, match="not saved"):
        call(th.load(STORED / f"{kind}.json"))


def test_a_custom_family_is_given_back_by_the_user():
    path = STORED / "custom.json"
    for call in (lambda fit: fit.distribution, lambda fit: fit.quantile(0.5), lambda fit: fit.sf(1)):
        with pytest.raises(th.DataError, match=r"th\.load\(path, family="):
            call(th.load(path))
    assert th.load(path, waiting).quantile(0.5).value == pytest.approx(np.log(2) * HOURS.mean())
    for file, family in ((path, "gamma"), (path, "exponential"), (STORED / "plain.json", waiting)):
        with pytest.raises(th.DataError, match="it is a fit of"):
            th.load(file, family)


def test_every_limit_law_can_be_rebuilt():
    built = [th.shifted(name) for name in ("weibull", "gamma", "lognormal", "loglogistic", "frechet", "burr")]
    waiting_list = [*th.FAMILIES.values(), *built, th.zero_inflated("negative_binomial")]
    while waiting_list:
        family = waiting_list.pop()
        waiting_list += [limit.family for limit in family.limits]
        if text := notation(family):
            assert repr(family_named(text)) == repr(family)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "newer.*Upgrade"),
        ({"version": "1"}, "damaged"),
        ({"format": "other"}, "not a fit"),
        ({"status": "failed"}, "not the status"),
        ({"params": {"shape": 2.0}}, "damaged"),
        ({"params": {"shape": -2.0, "scale": 1.0}}, "shape of gamma takes values above 0"),
        ({"params": {"shape": "2", "scale": 1.0}}, "'params' must hold numbers"),
        ({"cov": [[1.0, 0.0], [0.0]]}, "'cov'"),
        ({"cov": [[1.0]]}, "'cov'"),
        ({"loglik": None}, "'loglik' must be a number"),
        ({"n": -1}, "'n'"),
        ({"law": {"notation": "weibul"}}, "Unknown family"),
        ({"law": {"notation": "normal"}}, "parameters of normal"),
        ({"law": {"notation": "print('ran')"}}, "Cannot make out"),
        ({"law": {"notation": "scipy.describe"}}, "Unknown SciPy distribution"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, path, capsys):
    path.write_text(json.dumps(json.loads((STORED / "plain.json").read_text()) | change))
    with pytest.raises(th.DataError, match=message):
        th.load(path)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("kind", ["limit", "custom", "categorical", "maximize", "regression"])
def test_any_field_missing_or_of_the_wrong_kind_is_refused_or_harmless(kind, path):
    record = json.loads((STORED / f"{kind}.json").read_text())

    def spoilt(value):
        yield from (None, "text", -1, [], [[1], {}], {"a": {}})
        for key in value if isinstance(value, dict) else ():
            yield {other: entry for other, entry in value.items() if other != key}
            yield from (value | {key: entry} for entry in spoilt(value[key]))

    refused = 0
    for variant in spoilt(record):
        path.write_text(json.dumps(variant))
        try:
            assert str(th.load(path))
        except th.DataError:
            refused += 1
    assert refused > 100


@pytest.mark.parametrize("content", [b"", b"[]", b"\x80\x04K\x01.", b'{"loglik": NaN}', b"[" * 100_000, None])
def test_other_files_are_refused(content, path):
    path.write_bytes((STORED / "plain.json").read_bytes()[:300] if content is None else content)
    with pytest.raises(th.DataError, match=r"Cannot load .*fit\.json"):
        th.load(path)


def test_unknown_keys_are_ignored(path):
    path.write_text(json.dumps(json.loads((STORED / "plain.json").read_text()) | {"added_later": [1]}))
    assert th.load(path).params == th.load(STORED / "plain.json").params


def test_a_failed_save_leaves_the_old_file(path):
    path.write_text("old")
    with pytest.raises(th.DataError, match="labels"):
        th.fit([date(2024, 1, 1), date(2024, 1, 2)], "categorical").save(path)
    with pytest.raises(FileNotFoundError, match=r"absent.fit\.json"):
        KINDS["plain"]().save(path.parent / "absent" / "fit.json")
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("fit.json", "old")]
