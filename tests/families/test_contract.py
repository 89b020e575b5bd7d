"""What is true of every built-in family. Tests branch on declared properties, never on a name."""

from dataclasses import dataclass
from functools import cache

import mpmath as mp
import numpy as np
import pytest
from families.examples import EXAMPLES
from scipy import stats

import thetahat as th
from thetahat.families.domains import Units

ALL = list(th.FAMILIES.values())
NUMBERS = [family for family in ALL if not family.multivariate]
VECTORS = [family for family in ALL if family.multivariate and not family.has_labels]
ROWS = 301


def over(families):
    return pytest.mark.parametrize("family", families, ids=lambda family: family.name)


def law_of(family):
    return family.law(EXAMPLES[family.name].params)


def draw(family, rows=ROWS, seed=0):
    return family.sample(rows, EXAMPLES[family.name].params, seed)


def fit(data, family, **options):
    fixed = EXAMPLES[family.name].fixed | options.pop("fixed", {})
    return th.fit(data, family, fixed=fixed, **{"engine": "numpy"} | options)


def estimated(family):
    return [p for p in family.parameters if p.name not in EXAMPLES[family.name].fixed]


def numbers(values):
    return np.concatenate([np.ravel(value) for value in values.values()])


@dataclass
class Observed:
    """Rows as intervals, and the log-likelihood that SciPy gives them."""

    lower: np.ndarray
    upper: np.ndarray
    window: tuple | None = None

    def fit(self, family, **options):
        return fit(th.Censored(self.lower, self.upper), family, truncation=self.window, **options)

    def loglik(self, family, params):
        law, exact = EXAMPLES[family.name].scipy(**params), self.lower == self.upper
        x = self.lower[exact]
        if family.period:
            x = law.mean() + (x - law.mean() + family.period / 2) % family.period - family.period / 2
        ends, counts = np.unique([self.lower[~exact], self.upper[~exact]], axis=1, return_counts=True)
        with np.errstate(all="ignore"):
            total = (law.logpmf if family.discrete else law.logpdf)(x).sum()
            total += counts @ np.log(law.cdf(ends[1]) - law.cdf(ends[0]))
            if self.window:
                total -= len(self.lower) * np.log(np.diff(law.cdf(self.window))[0])
        return total


@cache
def observed(family, scheme):
    """A sample that is exact, censored in each way, or both censored and truncated."""
    x, law = draw(family), law_of(family)
    if scheme == "exact":
        return Observed(x, x)
    first, left, middle, beyond, right, last = law.ppf([0.02, 0.15, 0.6, 0.75, 0.9, 0.995])
    window = None
    if scheme == "truncated":
        window = (first - (law.cdf(first) > 0.3), last)
        x = x[(x > window[0]) & (x <= window[1])]
    lower, upper, every_other = x.copy(), x.copy(), np.arange(len(x)) % 2 == 0
    for low, high in ((-np.inf, left), (middle, beyond), (right, np.inf)):
        inside = every_other & (x > low) & (x <= high)
        lower[inside], upper[inside] = (low, high) if window is None else np.clip((low, high), *window)
    return Observed(lower, upper, window)


SCHEMES = pytest.mark.parametrize("scheme", ["exact", "censored", "truncated"])


def test_every_family_has_an_example():
    assert list(EXAMPLES) == list(th.FAMILIES) == [family.name for family in ALL]


# The law.


@over(NUMBERS)
def test_the_law_equals_scipys(family):
    example = EXAMPLES[family.name]
    assert tuple(example.params) == family.names
    ours, theirs = law_of(family), example.scipy(**example.params)
    shares = np.array([0.001, 0.03, 0.27, 0.501, 0.81, 0.999])
    x = theirs.ppf(shares)
    assert ours.ppf(shares) == pytest.approx(x, rel=1e-8)
    assert ours.isf(1 - shares) == pytest.approx(x, rel=1e-8)
    assert ours.logpdf(x) == pytest.approx((theirs.logpmf if family.discrete else theirs.logpdf)(x), rel=1e-11)
    assert ours.cdf(x) == pytest.approx(theirs.cdf(x), rel=1e-9)
    assert ours.sf(x) == pytest.approx(theirs.sf(x), rel=1e-9)
    for found, expected in ((ours.mean(), theirs.mean()), (ours.var(), theirs.var())):
        assert found == pytest.approx(expected, rel=1e-8) if np.isfinite(expected) else not np.isfinite(found)


@over(NUMBERS)
def test_nothing_lies_beyond_the_support(family):
    law = law_of(family)
    low, high = law.support()
    assert law.ppf([0, 1]).tolist() == [low, high]
    if family.period:
        assert high - low == pytest.approx(family.period)
        assert law.pdf(1.0 + 3 * family.period) == pytest.approx(law.pdf(1.0))
        assert law.cdf([low, high]) == pytest.approx([0, 1], abs=1e-15)
    else:
        assert law.pdf([low - 1, high + 1]).tolist() == [0, 0]
        assert law.cdf([low - 1, high + 1]).tolist() == [0, 1]
        assert law.sf([low - 1, high + 1]).tolist() == [1, 0]


def exact_tail(family, x, end):
    """The logarithm of the textbook density's integral or sum from x to an end of the support."""
    example = EXAMPLES[family.name]
    params = {name: mp.mpf(value) for name, value in example.params.items()}
    x, side = mp.mpf(x), 1 if end > x else -1

    def logpdf(t):
        return example.logpdf(t, **params)

    if family.discrete:
        first = x + (side > 0)
        if np.isfinite(end):
            return mp.log(mp.fsum(mp.exp(logpdf(first + side * k)) for k in range(int(abs(end - first)) + 1)))
        top = logpdf(first)
        if top - logpdf(first + 600) > 50:
            return top + mp.log(mp.fsum(mp.exp(logpdf(first + k) - top) for k in range(600)))
        # So far out in a power-law tail, the sum is the integral from half a step before it.
        x = first - 0.5
    top, step = logpdf(x), side * min(abs(end - x), abs(x)) * mp.mpf(1e-9)
    width = min(abs(step / (logpdf(x + step) - top or 1e-99)), abs(end - x))
    reach = abs(end - x) / width
    places = [
        0,
        *(t for t in (1, 8, 100) if t < reach),
        reach if mp.exp(logpdf(x + side * width * min(100, reach / 2)) - top) > 1e-30 else 100,
    ]

    def integrand(t):
        at = x + side * width * t
        return mp.exp(logpdf(at) - top) if side * (end - at) > 0 else 0

    return top + mp.log(width * mp.quad(integrand, places))


@over(NUMBERS)
@pytest.mark.parametrize("side", [0, 1], ids=["lower", "upper"])
def test_far_tails_keep_their_digits(family, side):
    law = law_of(family)
    end = float(law.support()[side])
    # Beyond underflow if there is room; beside a finite end, as near as the floats can tell apart.
    for depth in (-900.0, -60.0, -12.0):
        logs = (depth, np.log1p(-np.exp(depth)))[:: 1 - 2 * side]
        with np.errstate(all="ignore"):
            x = float(family.quantile(*np.array(logs), **EXAMPLES[family.name].params))
        if abs(x) < 1e100 and abs(x - end) > 1e-6 * min(abs(end), 1.0) + 1e-100:
            break
    x = min(x, end - 1) if family.discrete and side else x
    with mp.workdps(25):
        expected = float(exact_tail(family, x, end if x != end else end - 0.5))
        density = float(EXAMPLES[family.name].logpdf(mp.mpf(x), **EXAMPLES[family.name].params))
    near, far = (law.logcdf, law.logsf)[:: 1 - 2 * side]
    assert near(x) == pytest.approx(expected, rel=1e-9)
    assert far(x) == pytest.approx(np.log1p(-np.exp(expected)), rel=1e-7, abs=1e-15)
    assert law.logpdf(x) == pytest.approx(density, rel=1e-9)


@over(NUMBERS)
def test_the_sampler_follows_the_law(family):
    law, x = law_of(family), draw(family, 5000)
    assert np.array_equal(x, draw(family, 5000))
    cuts = np.unique(law.ppf(np.linspace(0.05, 0.95, 12)))
    cuts = cuts[law.cdf(cuts) < 1]
    counts = np.bincount(cuts.searchsorted(x), minlength=len(cuts) + 1)
    assert stats.chisquare(counts, len(x) * np.diff([0, *law.cdf(cuts), 1])).pvalue > 1e-4


@over(VECTORS)
def test_a_law_of_vectors_equals_scipys(family):
    example, law, x = EXAMPLES[family.name], law_of(family), draw(family, 20_000)
    theirs = example.scipy(**example.params)
    assert law.logpdf(x[:5]) == pytest.approx([theirs.logpdf(row) for row in x[:5]], rel=1e-12)
    others = theirs.rvs(20_000, random_state=1)
    assert min(stats.ks_2samp(x @ mix, others @ mix).pvalue for mix in np.tri(3, 3, -1)[1:] - 0.3) > 1e-4
    assert np.abs((x.mean(0) - law.mean()) / np.sqrt(law.var())).max() < 0.03
    assert np.abs((np.cov(x.T) - law.cov()) / np.sqrt(np.outer(law.var(), law.var()))).max() < 0.1


# The likelihood.


@over(NUMBERS)
@SCHEMES
def test_the_estimate_is_at_least_as_likely_as_the_truth(family, scheme):
    rows = observed(family, scheme)
    result = rows.fit(family)
    assert result.loglik >= rows.loglik(family, EXAMPLES[family.name].params) - 1e-9
    if result.distribution.family is family:
        assert result.loglik == pytest.approx(rows.loglik(family, result.params), abs=1e-7)


@over([family for family in NUMBERS if len(estimated(family)) > 1])
def test_fixing_a_parameter_at_its_truth_gives_a_fit_between_the_two(family):
    rows, truth = observed(family, "exact"), EXAMPLES[family.name].params
    for parameter in estimated(family):
        result = rows.fit(family, fixed={parameter.name: truth[parameter.name]})
        assert result.params[parameter.name] == truth[parameter.name]
        assert parameter.name not in result.free
        assert rows.loglik(family, truth) - 1e-9 <= result.loglik <= rows.fit(family).loglik + 1e-9


@over(ALL)
def test_slopes_equal_differences_for_every_kind_of_row(family):
    if family.multivariate:
        results = [fit(draw(family), family)]
    else:
        results = [observed(family, scheme).fit(family) for scheme in ("censored", "truncated")]
    for result in results:
        with np.errstate(all="ignore"):
            surface = result._task.surface()
            point = np.array(surface.point(result._task.fixed | EXAMPLES[family.name].params), dtype=float)
            # Off any round number, where there may be a corner.
            point += 1e-3 * np.select([point <= surface.low, point >= surface.high], [1, -1], -0.7)
            size = len(point)

            def jet(at, surface=surface):
                return np.array(surface.objective(at.tolist()))

            here = jet(point)
            steps = 1e-6 * np.eye(size)
            slopes = np.array([jet(point + step) - jet(point - step) for step in steps]) / 2e-6
        assert np.isfinite(here).all()
        hessian = here[1 + size :].reshape(size, size)
        assert here[1 : 1 + size] == pytest.approx(slopes[:, 0], rel=1e-5, abs=1e-5)
        # Truncation can cancel the whole Hessian, which leaves only the rounding of sums over the rows.
        rounding = 10 * np.spacing(float(ROWS)) / 1e-6
        assert hessian == pytest.approx(slopes[:, 1 : 1 + size], rel=1e-5, abs=1e-7 * abs(hessian).max() + rounding)


def numerical_covariance(loglik, centre, errors):
    """From second differences along the directions in which these errors are meant to be round."""
    root = np.linalg.cholesky(errors)
    steps = 0.02 * root.T

    def curvature(a, b):
        return sum(i * j * loglik(centre + i * a + j * b) for i in (-1, 1) for j in (-1, 1)) / (4 * 0.02**2)

    hessian = np.zeros(errors.shape)
    for i, j in zip(*np.triu_indices(len(centre)), strict=True):
        # Richardson's extrapolation removes the error in the square of the step.
        near, far = curvature(steps[i] / 2, steps[j] / 2) * 4, curvature(steps[i], steps[j])
        hessian[i, j] = hessian[j, i] = (4 * near - far) / 3
    return root @ np.linalg.inv(-hessian) @ root.T


@over([family for family in NUMBERS if not family.kinks])
@pytest.mark.parametrize("scheme", ["exact", "censored"])
def test_standard_errors_come_from_scipys_curvature(family, scheme):
    rows = observed(family, scheme)
    result = rows.fit(family)
    regular = [name for name in result.free if np.isfinite(result.se[name])]
    if result.status == "boundary":
        # An estimate on an edge gets no standard error, and the others are those with it held there.
        assert len(regular) < len(result.free)
    else:
        assert (result.status, regular) == ("maximum", list(result.free))
    if regular:
        chosen = np.isin(result.free, regular)
        cov = result.cov[np.ix_(chosen, chosen)]
        expected = numerical_covariance(
            lambda values: rows.loglik(family, result.params | dict(zip(regular, values, strict=True))),
            np.array([result.params[name] for name in regular]),
            cov,
        )
        errors = np.sqrt(expected.diagonal())
        assert [result.se[name] for name in regular] == pytest.approx(errors, rel=1e-4)
        assert cov / np.outer(errors, errors) == pytest.approx(expected / np.outer(errors, errors), abs=2e-4)


@over(VECTORS)
def test_a_fit_to_vectors_is_scipys_peak_with_its_curvature(family):
    x = draw(family)
    result, example = fit(x, family), EXAMPLES[family.name]
    places = [
        (name, tuple(map(int, index[:-1].split(","))) if index else ())
        for name, _, index in (free.partition("[") for free in result.free)
    ]

    def loglik(values):
        params = {name: np.array(value) for name, value in result.params.items()}
        for (name, index), value in zip(places, values, strict=True):
            params[name][index] = params[name][index[::-1]] = value
        law = example.scipy(**{name: value[()] for name, value in params.items()})
        return law.logpdf(x.T if isinstance(law, type(stats.dirichlet([1, 1]))) else x).sum()

    centre = np.array([np.asarray(result.params[name])[index] for name, index in places])
    errors = np.array([np.asarray(result.se[name])[index] for name, index in places])
    assert result.loglik == pytest.approx(loglik(centre), abs=1e-8)
    assert [loglik(centre + step) - loglik(centre - step) for step in np.diag(1e-4 * errors)] == pytest.approx(
        0 * errors, abs=1e-9
    )
    expected = numerical_covariance(loglik, centre, result.cov)
    assert errors == pytest.approx(np.sqrt(expected.diagonal()), rel=1e-5)
    assert result.cov / np.outer(errors, errors) == pytest.approx(expected / np.outer(errors, errors), abs=1e-5)


# What must not matter.


def assert_same_fit(found, expected, tolerance=1e-6):
    assert found.status == expected.status
    assert found.loglik == pytest.approx(expected.loglik, rel=1e-11, abs=1e-8)
    assert numbers(found.params) == pytest.approx(numbers(expected.params), rel=tolerance)
    assert numbers(found.se) == pytest.approx(numbers(expected.se), rel=100 * tolerance, nan_ok=True)


@over(ALL)
def test_row_order_changes_nothing(family):
    x = draw(family)
    assert_same_fit(fit(np.random.default_rng(1).permutation(x), family), fit(x, family))


@over(ALL)
def test_a_weight_counts_as_that_many_copies(family):
    x = draw(family)
    counts = np.random.default_rng(1).integers(0, 4, size=ROWS)  # A row of weight 0 must not move an end.
    weighted = fit(x, family, weights=counts)
    assert_same_fit(weighted, fit(np.repeat(x, counts, axis=0), family))
    assert weighted.n == counts.sum()


@over([family for family in ALL if family.scales])
@pytest.mark.parametrize("factor", [1e-12, 3e11])
def test_units_change_nothing(family, factor):
    x, shift = draw(family), 1000 * factor * family.shifts
    plain, moved = fit(x, family), fit(shift + factor * x, family)
    assert moved.status == plain.status
    assert moved.loglik + x.size * np.log(factor) == pytest.approx(plain.loglik, abs=1e-7)
    back = {
        Units.NONE: lambda value: value,
        Units.LOCATION: lambda value: (value - shift) / factor,
        Units.SCALE: lambda value: value / factor,
        Units.RATE: lambda value: value * factor,
        Units.SQUARE: lambda value: value / factor**2,
        Units.LOG_SCALE: lambda value: value - np.log(factor),
    }
    for parameter in family.parameters:
        found = back[parameter.units](moved.params[parameter.name])
        assert found == pytest.approx(plain.params[parameter.name], rel=1e-6)


@over([family for family in ALL if family.scales and not family.multivariate])
@pytest.mark.parametrize("factor", [1e-140, 1e140])
def test_units_whose_powers_overflow_change_nothing(family, factor):
    rows = observed(family, "censored")
    plain, moved = rows.fit(family), Observed(factor * rows.lower, factor * rows.upper).fit(family)
    assert moved.status == plain.status
    assert moved.loglik + (rows.lower == rows.upper).sum() * np.log(factor) == pytest.approx(plain.loglik, abs=1e-7)


@over(NUMBERS)
def test_engines_agree(family):
    rows = observed(family, "exact")
    compiled, plain = (rows.fit(family, engine=engine) for engine in ("numba", "numpy"))
    assert_same_fit(compiled, plain, tolerance=1e-9)


@over(NUMBERS)
def test_groups_are_fitted_as_they_are_alone(family):
    keys = np.random.default_rng(2).choice(3, ROWS, p=[0.2, 0.3, 0.5])
    for rows in (observed(family, "exact"), observed(family, "censored")):
        data = th.Censored(rows.lower, rows.upper)
        fits = th.fit_groups(data, family, by=keys, fixed=EXAMPLES[family.name].fixed, engine="numpy")
        for key in range(3):
            alone = Observed(rows.lower[keys == key], rows.upper[keys == key]).fit(family)
            assert fits.status[key] == alone.status
            assert fits.loglik[key] == pytest.approx(alone.loglik, abs=1e-8)
            for name in alone.free:
                assert fits.params[name][key] == pytest.approx(alone.params[name], rel=1e-6)
                assert fits.se[name][key] == pytest.approx(alone.se[name], rel=1e-4, nan_ok=True)
