"""How long do generator fans last? Most of the 70 were still running when the records closed."""

from pathlib import Path

import numpy as np

import thetahat as th

DATA = Path(__file__).parent / "data" / "generator_fans.csv"
REPORT = Path("demo-report.html")

hours, failed = np.loadtxt(DATA, delimiter=",", skiprows=1, unpack=True)

# A fan that has not failed still says that its life exceeds its hours so far: it is right-censored.
lives = th.Censored.right(hours, event=failed == 1)
fit = th.fit(lives, "weibull")
print(fit)

print("\nB10 life, the hours by which one fan in ten has failed:")
print(fit.quantile(0.1))

print("\nDo the fans wear out? A shape of 1 would mean that age makes no difference:")
print(fit.test({"shape": 1.0}))

fit.report(REPORT, title="Life of generator fans", label="hours in service", quantiles=[0.1])
print(f"\nWrote {REPORT.resolve()}. Open it in a browser.")
