import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import thetahat as th
from thetahat.cli import main

DATA = Path(__file__).parents[2] / "examples" / "data"
FANS = DATA / "generator_fans.csv"


@pytest.fixture
def run(capsys, tmp_path):
    def run(table, options):
        if isinstance(table, str):
            (tmp_path / "table.csv").write_text(table)
            table = tmp_path / "table.csv"
        status = main(["fit", str(table), *options.split()])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def fitted(run):
    def fitted(table, options):
        status, out, err = run(table, options + " --json")
        assert (status, err) == (0, "")
        return json.loads(out, parse_constant=pytest.fail)

    return fitted


def test_censored_weibull_matches_the_published_fit(fitted):
    # Nelson (1982), Applied Life Data Analysis.
    result = fitted(FANS, "--family weibull --event FAILED --quantile 0.1 --quantile 0.5")
    assert result["params"] == pytest.approx({"shape": 1.0584, "scale": 26297}, rel=1e-4)
    law = stats.weibull_min(result["params"]["shape"], scale=result["params"]["scale"])
    assert {row["q"]: row["value"] for row in result["quantiles"]} == pytest.approx(
        {0.1: law.ppf(0.1), 0.5: law.ppf(0.5)}
    )
    assert result["input"]["columns"] == {"column": "hours", "event": "failed"}


def test_intervals_with_an_open_end_and_weights(fitted):
    path = DATA / "turbine_cracks.csv"
    lower, upper, count = np.genfromtxt(path, delimiter=",", skip_header=1, filling_values=np.inf).T
    result = fitted(path, "--family weibull --lower lower --upper upper --weights count")
    law = stats.weibull_min(result["params"]["shape"], scale=result["params"]["scale"])
    assert result["n"] == 167
    assert result["loglik"] == pytest.approx(count @ np.log(law.cdf(upper) - law.cdf(lower)))


@pytest.mark.parametrize(("limit", "exposure"), [("1", 12), ("entry", 11)])
def test_truncation_by_number_or_column(fitted, limit, exposure):
    result = fitted("x,entry\n2,1\n4,\n9,3\n", f"--family exponential --column x --truncate-below {limit}")
    assert result["params"]["rate"] == pytest.approx(3 / exposure)


def test_fixed_parameter(fitted):
    assert fitted("1\n7\n", "--family normal --fix mu=0")["params"]["sigma"] == pytest.approx(5)


def test_empty_cells_are_left_out_and_counted(run, fitted):
    table, options = "x,failed\n1,yes\n,no\n2,\n3,no\n", "--family exponential --event failed"
    result = fitted(table, options)
    assert result["params"]["rate"] == pytest.approx(1 / 4)
    assert (result["input"]["rows_used"], result["input"]["rows_left_out"]) == (2, 2)
    assert "Left out 2 rows with an empty cell (first at row 3)." in run(table, options)[1]


def test_summary(run):
    status, out, _ = run(FANS, "--family weibull --event failed --quantile 0.1")
    assert status == 0
    assert all(part in out for part in ("shape", "quantile(0.1)", "columns 'hours', 'failed', rows 2 to 71"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("Title\nx\n1\n\n2\n-3\n4\n", "--family gamma", "row 6"),
        ("a,b\n1,2\n,\n5,3\n", "--family normal --lower a --upper b", "row 4"),
        ("x,w\n1,1\n2,-1\n3,1\n", "--family normal --weights w", "row 3"),
        ("x,y\n1,\n,1\n", "--family normal --event y", "every row has an empty cell in 'x', 'y'"),
        ("site,x\na,1\nb,2\nTotal,3\n", "--family normal", "row 4, column 'site': 'Total'"),
        ("year,x\n1,1\n2,3\nMean,2\n", "--family normal --column x", "row 4, column 'year': 'Mean'"),
        (DATA / "absent.csv", "--family normal", "No such file"),
        (DATA, "--family normal", "Cannot read"),
        (FANS, "--family wiebull --column hours", "Did you mean 'weibull'"),
        (FANS, "--family weibull --column hours --fix shap=1", "Did you mean 'shape'"),
        (FANS, "--family weibull --column hours --fix shape=-1", "--fix"),
        (FANS, "--family weibull --fix shape", "name=number"),
        (FANS, "--family weibull --quantile 10", "between 0 and 1"),
        (FANS, "--family weibull --quantile ten", "ten"),
        (FANS, "--family weibull --lower hours", "go together"),
        (FANS, "--family weibull --sheet 1", "not a workbook"),
        (FANS, "--family weibull --colum hours", "--column"),
        (FANS, "--column hours", "--family"),
    ],
)
def test_bad_input_exits_with_2(run, table, options, message):
    status, out, err = run(table, options)
    assert (status, out) == (2, "")
    assert message in err
    assert "index" not in err


def test_no_estimate_exits_with_1(run):
    status, out, err = run("3\n3\n3\n", "--family normal")
    assert (status, out) == (1, "")
    assert "sigma" in err


def test_families_lists_each_with_its_parameters(capsys):
    assert main(["families"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()[1:]}
    assert lines.keys() == th.FAMILIES.keys()
    assert "shape, scale" in lines["weibull"]


def test_help_has_examples(capsys):
    assert main(["fit", "--help"]) == 0
    assert "thetahat fit fans.csv" in capsys.readouterr().out


def test_a_new_process_reads_standard_input_without_heavy_imports():
    command = "-X importtime -m thetahat fit - --family weibull --event failed --json"
    done = subprocess.run([sys.executable, *command.split()], input=FANS.read_bytes(), capture_output=True, check=True)
    assert json.loads(done.stdout)["n"] == 70
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
    assert "numpy" in imported
    assert not imported & {"pandas", "numba", "scipy.stats", "rich", "matplotlib"}
