"""The classic pictures of maximum likelihood, as PNG files: `python examples/theory_pictures.py [FOLDER]`."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import thetahat as th

DATA = Path(__file__).parent / "data"


def side_by_side(title, fits, truth):
    """The likelihood of each of some fits, with the truth marked."""
    figure, axes = plt.subplots(1, len(fits), figsize=(5.2 * len(fits), 3.8), layout="constrained", squeeze=False)
    figure.suptitle(title)
    for fit, ax in zip(fits, axes.flat, strict=True):
        fit.plot_likelihood(truth=truth, ax=ax)
        ax.set_title(f"n = {fit.n}", loc="left")
    return figure


def bernoulli():
    tosses = [[1, 0, 0], np.random.default_rng(1).random(20) < 0.4]
    return side_by_side("More tosses make a sharper peak", [th.fit(x, "bernoulli") for x in tosses], {"p": 0.4})


def normal_mean():
    x = np.loadtxt(DATA / "normal-50.csv", skiprows=1)
    fits = [th.fit(x[:n], "normal", fixed={"sigma": 1}) for n in (5, 50)]
    return side_by_side("With sigma known, the peak is at the mean of the data", fits, {"mu": 0})


def normal():
    x = np.loadtxt(DATA / "normal-50.csv", skiprows=1)
    fits = [th.fit(x[:n], "normal") for n in (5, 50)]
    return side_by_side("The regions shrink, and approach ellipses", fits, {"mu": 0, "sigma": 1})


def uniform():
    fit = th.fit([0.72540527, 0.48614910, 0.06380247], "uniform", fixed={"low": 0})
    return side_by_side("The maximum is on a cliff, at the largest value", [fit], {"high": 1})


def two_peaks():
    return side_by_side("A Cauchy location with two maxima", [th.fit([-5, 5], "cauchy", fixed={"scale": 1})], None)


def level_stretch():
    @th.family(theta=th.real, support=lambda theta: th.Interval(theta, theta + 1))
    def unit_window(x, theta):
        return 0.0

    return side_by_side("Every window that holds the data is as good", [th.fit([2.3, 2.5, 2.9], unit_window)], None)


def gradient_ascent():
    @th.family(mean=th.real, variance=th.positive)
    def gaussian(x, mean, variance):
        return -np.log(2 * np.pi * variance) / 2 - (x - mean) ** 2 / (2 * variance)

    x = np.loadtxt(DATA / "normal-50.csv", skiprows=1)
    fit = th.fit(x, gaussian, start={"mean": 0.5, "variance": 0.5}, method=th.GradientAscent(step=0.01))
    return side_by_side("Gradient ascent climbs across the contours", [fit], {"mean": 0, "variance": 1})


def exponential_study():
    """The estimate is biased, and tends to the normal and to the bound. The MVU estimator does better."""
    return th.study("exponential", {"rate": 1.0}, n=[5, 10, 30, 100]).plot()


def variance_study():
    """The biased estimate of a variance has a smaller mean squared error than the unbiased one."""
    variance = {"variance": lambda sigma: sigma**2}
    return th.study("normal", {"mu": 0.0, "sigma": 1.0}, n=[3, 10, 30, 100], of=variance).plot()


def uniform_study():
    """The error shrinks as 1/n, and is never normal."""
    return th.study("uniform", {"high": 1.0}, fixed={"low": 0}, n=[5, 20, 100]).plot()


LIKELIHOODS = (bernoulli, normal_mean, normal, uniform, two_peaks, level_stretch, gradient_ascent)
STUDIES = (exponential_study, variance_study, uniform_study)

if __name__ == "__main__":
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "theory-pictures")
    folder.mkdir(parents=True, exist_ok=True)
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False})
    for picture in (*LIKELIHOODS, *STUDIES):
        figure = picture()
        figure.savefig(folder / f"{picture.__name__}.png")
        plt.close(figure)
        print(f"Wrote {folder / picture.__name__}.png")
