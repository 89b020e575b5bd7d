"""How often 95% intervals cover the truth, and how often 5% tests reject it, in samples of 50.

    python benchmarks/calibration.py [--reps 2000] [--processes 2] [-k weibull]

It prints Markdown tables. A star marks a default method that misses its band (93.5% to 96.5% for
intervals, 4% to 6% for tests) by more than two Monte Carlo standard errors.
"""

import argparse
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field

import numpy as np

import thetahat as th

N = 50
SHARE = 0.9
# The tests of fit and the score tests cost most, so they run on one sample in this many.
EVERY = 2


@dataclass
class Design:
    family: str
    truth: dict
    censoring: str = ""
    fixed: dict = field(default_factory=dict)

    @property
    def name(self):
        return self.family + (f", {self.censoring}-censored" if self.censoring else "")

    def draw(self, rng):
        family = th.FAMILIES[self.family]
        x = family.sample(N, self.truth, rng)
        if self.censoring == "right":
            limit = 1.5 * family.sample(N, self.truth, rng)
            return th.Censored.right(np.minimum(x, limit), event=x <= limit)
        if self.censoring == "left":
            limit = th.Distribution(family, self.truth).ppf(0.3)
            return th.Censored.left(np.maximum(x, limit), detected=x > limit)
        return x


DESIGNS = [
    Design("normal", {"mu": 10.0, "sigma": 2.0}),
    Design("lognormal", {"mu": 1.0, "sigma": 0.8}),
    Design("lognormal", {"mu": 1.0, "sigma": 0.8}, "left"),
    Design("exponential", {"rate": 0.5}),
    Design("exponential", {"rate": 0.5}, "right"),
    Design("gamma", {"shape": 2.5, "scale": 3.0}),
    Design("weibull", {"shape": 1.8, "scale": 100.0}),
    Design("weibull", {"shape": 1.8, "scale": 100.0}, "right"),
    Design("loglogistic", {"shape": 3.0, "scale": 10.0}, "right"),
    Design("beta", {"a": 2.0, "b": 5.0}),
    Design("gumbel", {"loc": 30.0, "scale": 5.0}),
    Design("gev", {"loc": 30.0, "scale": 5.0, "shape": 0.1}),
    Design("gpd", {"scale": 2.0, "shape": 0.2}),
    Design("poisson", {"rate": 4.0}),
    Design("negative_binomial", {"mean": 6.0, "size": 2.0}),
    Design("uniform", {"low": 0.0, "high": 3.0}, fixed={"low": 0.0}),
]


def covers(interval, truth):
    return interval[0] <= truth <= interval[1]


def outcomes(design, fit, rep):
    """Each check's row, its column, and whether it covered or rejected."""
    family, last = th.FAMILIES[design.family], fit.free[-1]
    regular = not np.isnan(fit.cov).all()
    for method in ("profile", "wald")[: 1 + regular]:
        for name, interval in fit.confint(method=method).items():
            if not np.isnan(interval[0]):
                yield name, method, covers(interval, design.truth[name])
        if not family.discrete:
            truth = th.Distribution(family, design.truth).ppf(SHARE)
            yield f"{SHARE} quantile", method, covers(fit.quantile(SHARE).confint(method=method), truth)
    kinds = ["lr"] + ["wald"] * bool(np.isfinite(fit.se[last])) + ["score"] * (regular and rep % EVERY == 0)
    for kind in kinds:
        yield None, kind, fit.test({last: design.truth[last]}, kind).pvalue <= 0.05
    if rep % EVERY == 0:
        yield None, "fit", fit.goodness_of_fit(reps=19, seed=rep).pvalue <= 0.05


def simulate(design, reps):
    rng, found, failed = np.random.default_rng(list(design.name.encode())), defaultdict(list), 0
    for rep in range(reps):
        try:
            fit = th.fit(design.draw(rng), design.family, fixed=design.fixed)
            for row, column, outcome in list(outcomes(design, fit, rep)):
                found[row, column].append(outcome)
        except th.Error:
            failed += 1
    return dict(found), failed


def cell(hits, band=None):
    if not hits:
        return "-"
    rate, error = 100 * np.mean(hits), 100 * np.sqrt(0.05 * 0.95 / len(hits))
    missed = band and not band[0] - 2 * error <= rate <= band[1] + 2 * error
    return f"{rate:.1f}" + " \\*" * bool(missed)


def print_table(header, rows):
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reps", type=int, default=2000)
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("-k", default="", metavar="TEXT")
    options = parser.parse_args()
    designs = [design for design in DESIGNS if options.k in design.name]
    with ProcessPoolExecutor(options.processes) as pool:
        results = list(pool.map(simulate, designs, [options.reps] * len(designs)))
    intervals, tests = [], []
    for design, (found, failed) in zip(designs, results, strict=True):
        for row in dict.fromkeys(row for row, _ in found if row):
            cells = cell(found[row, "profile"], (93.5, 96.5)), cell(found.get((row, "wald")))
            intervals.append([design.name, row, *cells])
        bands = {"lr": (4, 6), "wald": None, "score": None, "fit": (4, 6)}
        tests.append([design.name, *(cell(found.get((None, k)), band) for k, band in bands.items()), str(failed)])
    error = 100 * np.sqrt(0.05 * 0.95 / options.reps)
    print(f"Coverage in %, from {options.reps:,} samples of {N}; the Monte Carlo standard error is {error:.2f}.\n")
    print_table(["data", "quantity", "profile (default)", "Wald"], intervals)
    print(
        "Rejections in %, of the last parameter's true value and of the true family. The score test and the\n"
        f"test of fit use one sample in {EVERY}, for a standard error of {error * EVERY**0.5:.2f}. "
        "A sample on which any call was refused is left out.\n"
    )
    print_table(["data", "likelihood ratio (default)", "Wald", "score", "Anderson-Darling", "left out"], tests)


if __name__ == "__main__":
    main()
