"""Derivations, against textbook formulas and against numerical fits."""

import json

import numpy as np
import pytest
import sympy as sp
from families.examples import EXAMPLES

import thetahat as th
from thetahat.cli import main

X = np.array([2.0, 1.0, 5.0, 1.0, 3.0])


def value(expression, x, **params):
    """What a user would do with an expression: write out its sums, and put numbers in."""
    expression = expression.subs({s: len(x) for s in expression.free_symbols if s.name == "n"}).doit()
    expression = expression.xreplace({row: x[row.indices[0] - 1] for row in expression.atoms(sp.Indexed)})
    return np.array(expression.subs({s: params[s.name] for s in expression.free_symbols}), dtype=float)


@th.family(s=th.positive, support=th.positive)
def maxwell(x, s):
    return np.log(np.sqrt(2 / np.pi) * x**2 / s**3) - x**2 / (2 * s**2)


@th.family(t=th.positive, support=th.positive)
def lindley(x, t):
    return np.log(t**2 / (1 + t) * (1 + x) * np.exp(-t * x))


@th.family(theta=th.positive, support=th.Interval(0, 1, "neither"))
def kumaraswamy(x, theta):
    return np.log(2 * theta * x * (1 - x**2) ** (theta - 1))


@pytest.mark.parametrize(
    ("family", "x", "exact"),
    [
        ("bernoulli", np.array([1.0, 0, 0]), {"p": 1 / 3}),
        ("poisson", X, {"rate": 2.4}),
        ("geometric", X, {"p": 1 / 2.4}),
        ("exponential", X, {"rate": 1 / 2.4}),
        ("normal", X, {"mu": 2.4, "sigma": X.std()}),
        ("lognormal", X, {"mu": np.log(X).mean(), "sigma": np.log(X).std()}),
        ("rayleigh", X, {"sigma": 2.0}),
        (maxwell, X, {"s": np.sqrt(8 / 3)}),
        (lindley, X, {"t": (-1.4 + np.sqrt(1.4**2 + 8 * 2.4)) / 4.8}),
        (kumaraswamy, X / 6, {"theta": -1 / np.log1p(-((X / 6) ** 2)).mean()}),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_every_step_of_a_closed_form_agrees_with_the_numbers(family, x, exact):
    derivation, fit = th.derive(family), th.fit(x, family)
    assert {name: value(term, x) for name, term in derivation.mle.items()} == pytest.approx(exact, rel=1e-12)
    assert derivation.evaluate(x) == pytest.approx(exact, rel=1e-12)
    assert value(derivation.loglik, x, **exact) == pytest.approx(fit.loglik, rel=1e-10)
    assert value(derivation.score, x, **exact) == pytest.approx(0, abs=1e-10)
    assert -value(derivation.hessian, x, **exact) == pytest.approx(np.linalg.inv(fit.cov), rel=1e-6, abs=1e-8)
    assert value(derivation.information, x, **exact) == pytest.approx(th.information(family, exact, len(x)), abs=1e-8)
    assert "the only maximum" in " ".join(str(derivation).split())


@pytest.mark.parametrize("name", ["gamma", "weibull", "beta", "cauchy", "von_mises", "negative_binomial", "gpd"])
def test_without_a_closed_form_the_fit_solves_the_equation_that_remains(name):
    x = th.FAMILIES[name].sample(12, EXAMPLES[name].params, 3)
    derivation, fit = th.derive(name), th.fit(x, name)
    assert fit.status == "maximum"
    assert derivation.mle == {}
    assert len(derivation.equations) + len(derivation.partial) == 2
    for equation in derivation.equations:
        assert value(equation.lhs, x, **fit.params) == pytest.approx(0, abs=1e-6)
    for key, term in derivation.partial.items():
        assert value(term, x, **fit.params) == pytest.approx(fit.params[key], rel=1e-7)
    assert value(derivation.loglik, x, **fit.params) == pytest.approx(fit.loglik, rel=1e-10)
    assert "No closed form" in str(derivation)


@pytest.mark.parametrize(
    ("family", "known", "of", "attains"),
    [
        ("bernoulli", (), None, {"p": True}),
        ("poisson", (), None, {"rate": True}),
        ("normal", ["sigma"], None, {"mu": True}),
        ("normal", ["mu"], {"variance": lambda mu, sigma: sigma**2}, {"sigma": False, "variance": True}),
        ("normal", (), {"variance": lambda sigma: sigma**2}, {"mu": True, "sigma": False, "variance": False}),
        ("exponential", (), {"mean": lambda rate: 1 / rate}, {"rate": False, "mean": True}),
        ("negative_binomial", (), None, {"mean": True, "size": False}),
        ("cauchy", "scale", None, {"loc": False}),
    ],
)
def test_whether_the_bound_is_attained(family, known, of, attains):
    assert th.derive(family, known, of).attains_crlb == attains


def test_information_without_a_closed_form_for_the_estimate():
    assert str(th.derive("cauchy", known=["scale"]).information[0]) == "n/(2*scale**2)"
    found = value(th.derive("logistic").information, X, scale=2)
    assert found == pytest.approx(5 / 4 * np.diag([1 / 3, (3 + np.pi**2) / 9]), rel=1e-8)


def test_sufficient_statistics():
    assert [value(term, X) for term in th.derive("normal").sufficient] == pytest.approx([12, 40])
    assert [value(term, X) for term in th.derive("gamma").sufficient] == pytest.approx([12, np.log(30)])
    assert th.derive("cauchy").sufficient == []


def test_a_moving_support_gets_the_order_statistic_argument():
    uniform = th.derive("uniform", known=["low"])
    assert (str(uniform.mle["high"]), str(uniform.sufficient), uniform.information) == ("x_max", "[x_max]", None)
    assert "take the smallest value that the data allow" in str(uniform)
    assert th.derive("pareto").evaluate(X) == pytest.approx({"shape": 5 / np.log(30), "scale": 1})

    window = th.family(lambda x, theta: 0.0, support=lambda theta: th.Interval(theta, theta + 1))
    assert "every theta from x_max - 1 to x_min" in " ".join(str(th.derive(window)).split())
    open_ended = th.family(
        lambda x, theta: -np.log(theta), theta=th.positive, support=lambda theta: th.Interval(0, theta, "neither")
    )
    assert th.derive(open_ended).mle == {}
    assert "no maximum" in " ".join(str(th.derive(open_ended)).split())


def test_a_mass_may_be_written_as_in_a_textbook():
    coin = th.family(lambda x, t: np.log(t**x * (1 - t) ** (1 - x)), t=th.unit, discrete=True, support=(0, 1))
    assert th.derive(coin).evaluate([1, 0, 0, 0]) == pytest.approx({"t": 0.25})
    assert th.derive(coin).attains_crlb == {"t": True}


def test_a_parameter_named_n_is_not_taken_for_the_sample_size():
    family = th.family(lambda x, n: np.log(n) - n * x, n=th.positive, support=th.positive)
    assert str(th.derive(family).mle["n"]) == "N/Sum(x[i], (i, 1, N))"


def test_a_kink_gives_the_median():
    assert th.derive("laplace").evaluate(X) == pytest.approx({"loc": 2, "scale": 1.2})


def test_a_mixtures_weights_sum_to_one():
    derivation = th.derive(th.mixture("poisson", "poisson"), known=["rate_1", "rate_2"])
    fit = th.fit(X, th.mixture("poisson", "poisson"), fixed={"rate_1": 1, "rate_2": 4})
    assert derivation.free == ("weight_1",)
    assert value(derivation.score, X, **fit.params) == pytest.approx(0, abs=1e-7)


def test_a_density_with_no_formula_is_refused():
    with pytest.raises(th.DataError, match="cannot be written as a formula"):
        th.derive(th.family(lambda x, t: -t * x**4, t=th.positive, normalized=False))
    with pytest.raises(th.DataError, match="Did you mean 'sigma'"):
        th.derive("normal", known=["sigm"])


def test_the_command_prints_text_latex_and_json(capsys):
    assert main(["derive", "normal", "--known", "mu"]) == 0
    assert "sigma_hat = sqrt(sum((x[i] - mu)**2)/n)" in capsys.readouterr().out
    assert main(["derive", "poisson", "--latex"]) == 0
    assert r"\frac{\sum_{i=1}^{n} {x}_{i}}{n}" in capsys.readouterr().out
    assert main(["derive", "exponential", "--json"]) == 0
    rate = sp.sympify(json.loads(capsys.readouterr().out)["mle"]["rate"], th.derive("exponential").symbols)
    assert value(rate, X) == pytest.approx(1 / 2.4)
    assert main(["derive", "dirichlet"]) == 2
