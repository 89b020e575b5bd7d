"""Draw the picture in the README: `python examples/readme_picture.py docs/images/fans.png`."""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import thetahat as th

hours, failed = np.loadtxt(Path(__file__).parent / "data" / "generator_fans.csv", delimiter=",", skiprows=1).T
fit = th.fit(th.Censored.right(hours, event=failed == 1), "weibull")

with plt.rc_context({"axes.spines.top": False, "axes.spines.right": False}):
    figure, (left, middle, right) = plt.subplots(1, 3, figsize=(12, 3.1), layout="constrained")
    fit.plot("survival", ax=left, label="hours")
    fit.plot("probability", ax=middle, label="hours")
    fit.plot_likelihood("shape", "scale", ax=right)
    figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "fans.png", dpi=90, pil_kwargs={"optimize": True})
