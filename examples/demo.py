"""How long do generator fans last? Most of the 70 were still running when the records closed."""

from pathlib import Path

import numpy as np

import thetahat as th

DATA = Path(__file__).parent / "data" / "generator_fans.csv"

hours, failed = np.loadtxt(DATA, delimiter=",", skiprows=1, unpack=True)

# A fan that has not failed still says that its life exceeds its hours so far: it is right-censored.
fit = th.fit(th.Censored.right(hours, event=failed == 1), "weibull")
print(fit)

print("\nB10 life, the hours by which one fan in ten has failed:")
print(fit.quantile(0.1))
