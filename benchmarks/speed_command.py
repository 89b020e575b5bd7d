"""The `thetahat` command against a pandas and SciPy script and the `fitter` command, each as a new process.

SciPy takes minutes over the job on 10,000,000 rows. `-k small` and `-k compare` leave it out.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from harness import Job
from scipy import stats

PROGRAMS = Path(sys.executable).parent
EXAMPLES = Path(__file__).parents[1] / "examples" / "data"
FOLDER = tempfile.TemporaryDirectory()
# An installed package has its bytecode, so an editable one may keep its own.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}

SCRIPT = """
import sys
import pandas as pd
from scipy import stats
x = pd.read_csv(sys.argv[1]).iloc[:, -1].to_numpy()
params = stats.{law}.fit(x{fixed})
print(-stats.{law}.nnlf(params, x))
"""

# fitter gives every family a location, so ours are shifted where they have none. The models are then the same.
COMMON = {
    "norm": "normal",
    "expon": "shifted(exponential)",
    "gamma": "shifted(gamma)",
    "lognorm": "shifted(lognormal)",
    "weibull_min": "shifted(weibull)",
}
MORE = {
    "cauchy": "cauchy",
    "logistic": "logistic",
    "laplace": "laplace",
    "uniform": "uniform",
    "t": "student_t",
    "skewnorm": "skew_normal",
    "exponnorm": "exgaussian",
    "johnsonsu": "johnson_su",
    "gumbel_r": "gumbel",
    "genextreme": "gev",
    "rayleigh": "shifted(rayleigh)",
    "fisk": "shifted(loglogistic)",
    "invgauss": "shifted(inverse_gaussian)",
    "invgamma": "shifted(inverse_gamma)",
    "nakagami": "shifted(nakagami)",
}


def _run(*command):
    done = subprocess.run(command, check=True, capture_output=True, cwd=FOLDER.name, env=ENVIRONMENT)
    return done.stdout


@cache
def _file(law, rows, header=True):
    x = law.rvs(rows, random_state=8).round(6)
    path = Path(FOLDER.name) / f"{law.dist.name}-{rows}.csv"
    pyarrow.csv.write_csv(pa.table({"x": x}), path, pyarrow.csv.WriteOptions(include_header=header))
    return path


def _fit(title, file, options, law, target, fixed="", **settings):
    def ours():
        return json.loads(_run(PROGRAMS / "thetahat", "fit", file(), *options.split(), "--json"))["loglik"]

    def script():
        return float(_run(sys.executable, "-c", SCRIPT.format(law=law, fixed=fixed), file()))

    return Job(title, ours, {"pandas and SciPy script": (script, target)}, **settings)


def _compare(families):
    file = _file(stats.gamma(2.5, scale=3.0), 1000, header=False)  # fitter cannot read a header.

    def ours():
        _run(PROGRAMS / "thetahat", "compare", file, "--family", ",".join(families.values()))

    def fitter():
        _run(PROGRAMS / "fitter", "fitdist", file, "--distributions", ",".join(families), "--no-verbose")

    return Job(f"compare {len(families)} families, 1,000 rows", ours, {"fitter": (fitter, 3)})


def jobs():
    bearings, tides = EXAMPLES / "ball_bearings.csv", EXAMPLES / "port_pirie.csv"
    yield _fit("fit weibull, small CSV", lambda: bearings, "--family weibull", "weibull_min", 1, ", floc=0")
    yield _fit("fit gamma, small CSV", lambda: bearings, "--family gamma", "gamma", 1, ", floc=0")
    yield _fit("fit gev, small CSV", lambda: tides, "--family gev --column sea_level", "genextreme", 1)
    yield _compare(COMMON)
    yield _compare(COMMON | MORE)
    levels = stats.genextreme(-0.1, 4.0, 0.2)
    title = "fit gev, 10,000,000 rows of CSV"
    yield _fit(title, lambda: _file(levels, 10_000_000), "--family gev", "genextreme", 20, warm_peers=False)
