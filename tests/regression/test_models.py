"""Regressions against exact formulas, and against SciPy's densities maximised by other means."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize, sparse, special, stats

import thetahat as th

CASES = [c for c in json.loads((Path(__file__).parents[1] / "cases" / "hard.json").read_text()) if "formula" in c]


def values(fit):
    return np.array([fit.params[name] for name in fit.free])


def with_ones(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def assert_peak_of(fit, loglik, bare=True):
    """The function has no slope at the estimate, and its curvature there gives the covariance."""
    best, root = values(fit), np.linalg.cholesky(fit.cov) * 0.01
    assert not bare or loglik(best) == pytest.approx(fit.loglik, abs=1e-7)
    for step in root.T:
        ahead, behind = loglik(best + step) - loglik(best), loglik(best - step) - loglik(best)
        assert abs(ahead - behind) < 2e-6
        assert ahead + behind == pytest.approx(-1e-4, rel=5e-3)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_hard_case(case):
    expect, options = case["expect"], {key: case[key] for key in ("fixed", "on", "event") if key in case}
    if expect["status"] == ["no_maximum"]:
        with pytest.raises(th.NoMaximumError, match=r"th\.Firth\(\)"):
            th.regress(case["table"], case["formula"], case["family"], **options)
        return
    fit = th.regress(case["table"], case["formula"], case["family"], **options)
    assert fit.status in expect["status"]
    assert fit.loglik == pytest.approx(expect["loglik"], abs=1e-7)
    for term, value in expect.get("coef", {}).items():
        assert fit.params[f"{fit.family.leading}:{term}"] == pytest.approx(value, rel=1e-7)


@pytest.mark.parametrize("rows", [30, 40_000])
@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_normal_regression_is_least_squares(rows, engine):
    rng = np.random.default_rng(1)
    x = with_ones(*rng.normal(size=(2, rows)))
    y = x @ [3, 1, -2] + rng.normal(size=rows)
    fit = th.regress(y, x, "normal", engine=engine)
    best, (squares,), *_ = np.linalg.lstsq(x, y)
    assert fit.free == ("mu:x0", "mu:x1", "mu:x2", "sigma")
    assert values(fit) == pytest.approx([*best, np.sqrt(squares / rows)], rel=1e-10)
    assert fit.cov[:3, :3] == pytest.approx(squares / rows * np.linalg.inv(x.T @ x), rel=1e-6)


@pytest.mark.parametrize("family", ["normal", "gev", "student_t", "weibull", "lognormal", "exponential"])
def test_units_do_not_matter(family):
    rng = np.random.default_rng(2)
    x, z = rng.integers(0, 50, 80) * 1.0, rng.normal(size=80)
    y = np.exp(0.02 * x + 0.3 * z) * rng.weibull(2, 80)
    plain = th.regress({"y": y, "x": x, "z": z}, "y ~ x + z", family)
    raw = th.regress({"y": y * 1e9, "x": x + 1.7e9, "z": z * 1e-12}, "y ~ x + z", family)
    assert raw.status == plain.status
    assert raw.loglik == pytest.approx(plain.loglik - 80 * np.log(1e9), abs=1e-7)
    name = f"{raw.family.leading}:z"
    assert raw.params[name] / raw.se[name] == pytest.approx(plain.params[name] / plain.se[name], rel=1e-5)


def test_raw_powers_of_the_calendar_year():
    year = np.arange(1980, 2021)
    table = {"year": year, "y": np.random.default_rng(3).poisson(20 + 0.02 * (year - 2000) ** 2)}
    raw = th.regress(table, "y ~ year + I(year**2) + I(year**3)", "poisson")
    assert raw.status == "maximum"
    assert raw.loglik == pytest.approx(th.regress(table, "y ~ poly(year, 3)", "poisson").loglik, abs=1e-7)


def test_hundreds_of_levels_give_the_group_means():
    rng = np.random.default_rng(4)
    group = rng.integers(0, 300, 12_000)
    y = rng.poisson(3 + group % 7)
    fit = th.regress({"y": y, "g": group}, "y ~ C(g)", "poisson")
    assert sparse.issparse(fit._task.predictors[0].design.matrix)
    assert fit.predict({"g": np.arange(300)}) == pytest.approx(np.bincount(group, y) / np.bincount(group))
    assert fit.se["rate:Intercept"] == pytest.approx(y[group == 0].sum() ** -0.5, rel=1e-6)


def test_sparse_and_dense_designs_agree():
    rng = np.random.default_rng(5)
    x = np.column_stack([np.eye(40)[rng.integers(0, 40, 2000)], rng.normal(2000, 3, 2000)])
    y, other = rng.normal(x[:, -1] + x[:, 3]), {"sigma": with_ones(x[:, -1])}
    thin, full = (th.regress(y, matrix, "normal", on=other) for matrix in (sparse.csr_array(x), x))
    assert values(thin) == pytest.approx(values(full), rel=1e-6, abs=1e-6)
    assert list(thin.se.values()) == pytest.approx(list(full.se.values()), rel=1e-6)


@pytest.mark.parametrize("rows", [150, 30_000])
def test_every_kind_of_censoring_with_truncation_weights_and_two_formulas(rows):
    rng = np.random.default_rng(6)
    x, w, kind = rng.normal(size=rows), rng.integers(0, 3, rows), rng.integers(0, 4, rows)
    y = rng.normal(10 + x, np.exp(0.3 * x))
    lower = np.choose(kind, [y, np.floor(y), -np.inf, y - rng.random(rows)])
    upper = np.choose(kind, [y, np.floor(y) + 1, y + rng.random(rows), np.inf])
    entry = np.where(x > 0, np.floor(y) - 1, -np.inf)
    table = {"x": x, "w": w, "lo": lower, "hi": upper, "entry": entry}
    fit = th.regress(
        table, "~ x", "normal", on={"sigma": "~ x"}, censored=("lo", "hi"), weights="w", truncation=("entry", None)
    )

    def loglik(b):
        law = stats.norm(b[0] + b[1] * x, np.exp(b[2] + b[3] * x))
        chance = np.where(kind == 0, law.pdf(y), law.cdf(upper) - law.cdf(np.maximum(lower, entry)))
        return w @ np.log(chance / law.sf(entry))

    assert fit.n == w.sum()
    assert_peak_of(fit, loglik)


def test_a_logit_far_out_keeps_its_digits():
    x = np.append(np.random.default_rng(7).normal(size=20_000), 60.0)
    y = np.append(np.random.default_rng(8).random(20_000) < special.expit(2 * x[:-1]), False)
    fit = th.regress(y, with_ones(x), "bernoulli")
    assert_peak_of(fit, lambda b: special.log_expit((2.0 * y - 1) * (b[0] + b[1] * x)).sum())


def test_a_custom_family():
    @th.family(rate=th.positive, support=th.Interval(0, np.inf))
    def waiting(x, rate):
        return np.log(rate) - rate * x

    rng = np.random.default_rng(9)
    x = rng.normal(size=100)
    y = rng.exponential(np.exp(x))
    fit = th.regress(y, with_ones(x), waiting)
    assert_peak_of(fit, lambda b: stats.expon.logpdf(y, scale=np.exp(-b[0] - b[1] * x)).sum())


def test_a_built_family_with_a_formula_for_its_own_parameter():
    rng = np.random.default_rng(10)
    x = rng.normal(size=300)
    y = rng.poisson(np.exp(1 + 0.4 * x)) * (rng.random(300) > special.expit(x - 1))
    fit = th.regress({"x": x, "y": y}, "y ~ x", th.zero_inflated("poisson"), on={"zero": "~ x"})

    def loglik(b):
        zero = special.expit(b[2] + b[3] * x)
        return np.log(zero * (y == 0) + (1 - zero) * stats.poisson.pmf(y, np.exp(b[0] + b[1] * x))).sum()

    assert_peak_of(fit, loglik)


def test_fixed_and_bounded_coefficients():
    rng = np.random.default_rng(11)
    table = {"x": rng.normal(5, 1, 60), "z": rng.normal(size=60)}
    table["y"] = rng.normal(2 + 3 * table["x"] - table["z"])
    held = th.regress(table, "y ~ x + z", "normal", fixed={"mu:z": 0.25})
    moved = th.regress(table, "I(y - 0.25 * z) ~ x", "normal")
    assert values(held) == pytest.approx(values(moved))
    bounded = th.regress(table, "y ~ x + z", "normal", bounds={"mu:z": (0.25, None)})
    assert (bounded.status, bounded.params["mu:z"]) == ("boundary", 0.25)
    assert bounded.loglik == pytest.approx(held.loglik)
    assert np.isnan(bounded.se["mu:z"])
    origin = th.regress(table, "y ~ x + z", "normal", bounds={"mu:Intercept": (None, -1)})
    assert origin.loglik == pytest.approx(th.regress(table, "I(y + 1) ~ 0 + x + z", "normal").loglik)


def test_laplace_regression_is_least_absolute_deviations():
    rng = np.random.default_rng(12)
    x = with_ones(rng.normal(2000, 9, 51), rng.normal(size=51))
    y = x @ [5, 0.1, 2] + rng.laplace(size=51)
    best = optimize.linprog(-y, A_eq=x.T, b_eq=np.zeros(3), bounds=(-1, 1))
    fit, scale = th.regress(y, x, "laplace"), -best.fun / 51
    assert fit.status == "maximum"
    assert fit.loglik == pytest.approx(-51 * (1 + np.log(2 * scale)), abs=1e-7)
    assert values(fit)[:3] == pytest.approx(-best.eqlin.marginals, rel=1e-6)
    assert fit.cov[:3, :3] == pytest.approx(scale**2 * np.linalg.inv(x.T @ x), rel=1e-4)


def test_medians_of_even_groups_are_not_unique():
    fit = th.regress({"y": [1, 2, 5, 7, 8, 12, 13], "g": list("aaabbbb")}, "y ~ g", "laplace")
    assert fit.status == "not_unique"
    assert "loc:g[T.b]" in fit.message
    assert "Intercept" not in fit.message
    assert 8 <= fit.predict({"g": ["b"]})[0] <= 12


def test_a_support_that_moves_with_the_covariates():
    rng = np.random.default_rng(13)
    x = with_ones(rng.normal(size=40))
    y = np.exp(x @ [1, 0.5]) * (1 + rng.pareto(3, 40))
    best = optimize.linprog(-x.sum(0), x, np.log(y), bounds=(None, None)).x
    fit = th.regress(y, x, "pareto")
    assert fit.status == "boundary"
    assert values(fit) == pytest.approx([*best, 1 / np.mean(np.log(y) - x @ best)], rel=1e-6)
    assert np.isnan(fit.se["scale:x1"])


def test_heavy_tails_are_not_led_astray_by_outlying_covariates():
    rng = np.random.default_rng(14)
    x = np.append(rng.normal(size=40), rng.normal(12, 0.3, 6))
    y = np.append(2 * x[:40] + rng.normal(0, 0.2, 40), rng.normal(-8, 0.3, 6))
    assert th.regress(y, with_ones(x), "cauchy").params["loc:x1"] == pytest.approx(2, abs=0.15)


def test_ridge_spares_the_intercept_and_settles_collinear_terms():
    rng = np.random.default_rng(15)
    x = rng.normal(4, 2, 50)
    design, y = with_ones(x, 2 * x), rng.normal(100 + x)
    fit = th.regress(y, design, "normal", fixed={"sigma": 1.0}, penalty=th.Ridge(3.0))
    best = np.linalg.solve(design.T @ design + np.diag([0, 6, 6]), design.T @ y)
    assert fit.status == "maximum"
    assert values(fit) == pytest.approx(best)
    assert fit.loglik == pytest.approx(stats.norm.logpdf(y, design @ best).sum())


def test_a_normal_prior_and_a_function_act_as_ridge_does():
    table = {"y": [0, 0, 0, 1, 1], "x": [1, 2, 3, 4, 5]}
    ridge = th.regress(table, "y ~ x", "bernoulli", penalty=th.Ridge(0.5))
    for option in ({"prior": {"p:x": stats.norm()}}, {"penalty": lambda **b: b["p:x"] ** 2 / 2}):
        assert values(th.regress(table, "y ~ x", "bernoulli", **option)) == pytest.approx(values(ridge), rel=1e-6)


def test_firth_adds_a_half_to_each_cell_of_a_table():
    table = {"y": [0, 1, 1], "x": [0, 0, 1], "n": [7, 3, 5]}
    fit = th.regress(table, "y ~ x", "bernoulli", weights="n", penalty=th.Firth())
    assert values(fit) == pytest.approx([np.log(3.5 / 7.5), np.log(5.5 / 0.5 * 7.5 / 3.5)])
    counts = th.regress({"y": [0, 0, 4, 2], "g": list("aabb")}, "y ~ g", "poisson", penalty=th.Firth())
    assert counts.predict({"g": ["a", "b"]}) == pytest.approx([0.25, 3.25])


def test_firth_uses_the_expected_information_under_any_link():
    x = with_ones(np.arange(12.0))
    y = x[:, 1] > 4
    fit = th.regress(y, x, "bernoulli", links="probit", penalty=th.Firth())

    def penalised(b):
        eta = x @ b
        weights = stats.norm.pdf(eta) ** 2 / stats.norm.cdf(eta) / stats.norm.sf(eta)
        return special.log_ndtr((2.0 * y - 1) * eta).sum() + np.linalg.slogdet(x.T * weights @ x)[1] / 2

    assert_peak_of(fit, penalised, bare=False)


def test_the_number_of_threads_changes_nothing(monkeypatch):
    rng = np.random.default_rng(16)
    x = with_ones(*rng.normal(size=(3, 50_000)))
    y, found = rng.poisson(np.exp(x @ [0.5, 0.2, 0, -0.3])), []
    for threads in "13":
        monkeypatch.setenv("THETAHAT_THREADS", threads)
        found.append(th.regress(y, x, "poisson", engine="numpy").params)
    assert found[0] == found[1]


def test_firth_with_hundreds_of_levels_adds_a_half_to_each():
    rng = np.random.default_rng(20)
    level, y = np.repeat(np.arange(320), 6), rng.random(1920) < 0.2
    fit = th.regress({"level": level, "y": y}, "y ~ C(level)", "bernoulli", penalty=th.Firth())
    assert fit.predict({"level": range(320)}) == pytest.approx((np.bincount(level, y) + 0.5) / 7, abs=1e-7)


@pytest.mark.parametrize("origin", [2000.0, 1e9])
def test_a_large_design_is_least_squares_wherever_its_origin(origin):
    rng = np.random.default_rng(21)
    x = rng.normal(size=(100_000, 11)) * 20
    y = x @ rng.normal(size=11) + rng.normal(size=100_000)
    fit = th.regress(y, with_ones(*(x + origin).T), "normal", on={"sigma": np.ones(100_000)})
    centred = with_ones(*(x + origin - origin).T)
    best, (squares,), *_ = np.linalg.lstsq(centred, y)
    assert values(fit)[1:12] == pytest.approx(best[1:], rel=1e-8)
    errors = np.sqrt(squares / 100_000 * np.linalg.inv(centred.T @ centred).diagonal())
    assert list(fit.se.values())[1:12] == pytest.approx(errors[1:], rel=1e-6)


def test_a_wide_design_beside_a_narrow_one():
    rng = np.random.default_rng(22)
    x, y = rng.normal(size=(3000, 60)), rng.normal(size=3000)
    fit = th.regress(y, x, "normal", on={"sigma": np.ones(3000)})
    assert values(fit)[:60] == pytest.approx(np.linalg.lstsq(x, y)[0])


def test_the_inverse_link():
    fit = th.regress({"y": [1.0, 3.0, 2.0, 6.0], "g": list("aabb")}, "y ~ g", "normal", links="inverse")
    assert values(fit) == pytest.approx([1 / 2, 1 / 4 - 1 / 2, np.sqrt(2.5)])


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_custom_family_with_corners_in_any_units(unit):
    @th.family(loc=th.real, scale=th.positive)
    def double_exponential(x, loc, scale):
        return -abs(x - loc) / scale - np.log(2 * scale)

    rng = np.random.default_rng(23)
    x = with_ones(rng.normal(size=101))
    y = unit * (3 * x[:, 1] + rng.laplace(size=101))
    assert th.regress(y, x, double_exponential).loglik == pytest.approx(th.regress(y, x, "laplace").loglik, abs=1e-6)


def test_two_lines_in_either_order_are_one_maximum():
    rng = np.random.default_rng(24)
    x = rng.normal(size=80)
    table = {"x": x, "y": np.where(rng.random(80) < 0.5, 3 * x + 5, -x) + 0.3 * rng.normal(size=80)}
    fit = th.regress(table, "y ~ x", th.mixture("normal", "normal"), on={"mu_2": "~ x"})
    assert fit.status == "maximum"
    assert values(fit)[:4] == pytest.approx([0, -1, 5, 3], abs=0.2)


def test_heavy_tails_hidden_by_a_normal_fit_are_found():
    rng = np.random.default_rng(26)
    rows = rng.integers(10, 40)
    x = with_ones(rng.normal(size=rows).round(1), rng.random(rows) < 0.3, rng.lognormal(size=rows).round(2))
    y = x @ [0, 1.5, 1, -0.3] + rng.standard_t(1.5, rows)
    y[np.argsort(x[:, 1])[: rng.integers(0, rows // 4 + 1)]] += 12
    fit = th.regress(y, x, "student_t")
    assert fit.loglik > th.regress(y, x, "normal").loglik + 7
    assert_peak_of(fit, lambda v: stats.t.logpdf(y, v[4], x @ v[:4], v[5]).sum())
