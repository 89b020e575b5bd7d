import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from scipy import stats

import thetahat as th
from thetahat.cli import app, main

DATA = Path(__file__).parents[2] / "examples" / "data"
FANS, BEARINGS = DATA / "generator_fans.csv", DATA / "ball_bearings.csv"
NINE = "site,x\n" + "".join(f"a,{i}.1\n" for i in range(1, 10))
PARTS = "part,hours\n=A1,10\nneg,4\n=A1,30\nlone,\n=A1,20\nneg,-3\nB,2\nB,6\n"


@pytest.fixture
def run(capsys, tmp_path):
    def run(table, options, command="fit"):
        if isinstance(table, str):
            (tmp_path / "table.csv").write_text(table)
            table = tmp_path / "table.csv"
        status = main([command, str(table), *options.split()])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def fitted(run):
    def fitted(table, options, command="fit"):
        status, out, err = run(table, options + " --json", command)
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


def test_rows_that_only_resemble_a_summary_are_data(fitted):
    assert fitted("grade,x,note\npoor,10,\naverage,20,\ngood,30,total\n", "--family normal")["n"] == 3


def test_summary(run):
    status, out, _ = run(FANS, "--family weibull --event failed --quantile 0.1")
    assert status == 0
    assert all(part in out for part in ("shape", "quantile(0.1)", "columns 'hours', 'failed', rows 2 to 71"))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("A title\nx\n1\n\n2\n-3\n4\n", "--family gamma", "row 6"),
        ("a,b\n1,2\n,\n5,3\n", "--family normal --lower a --upper b", "row 4"),
        ("x,w\n1,1\n2,-1\n3,1\n", "--family normal --weights w", "row 3"),
        ("x,y\n1,\n,1\n,0\n", "--family normal --event y", "every row has an empty cell in 'x', 'y'"),
        ("site,x\na,1\nb,2\nTotal,3\n", "--family normal", "row 4, column 'site': 'Total'"),
        ("year,x\n1,1\n2,3\nMean,2\n", "--family normal --column x", "row 4, column 'year': 'Mean'"),
        (f"{NINE}\n,45.9\n", "--family normal", "row 12, column 'x': This is the sum"),
        (f"{NINE}Kaikki,45.9\nc,5.1\n", "--family normal", "row 11, column 'x': This is the sum"),
        (f"{NINE}Average,5.1\nSD,2.7\n", "--family normal", "row 11, column 'site': 'Average'"),
        ("x,failed\n1,1\n2,\n3,1\n", "--family normal --event failed", "row 3, column 'failed': The cell is empty"),
        (DATA / "absent.csv", "--family normal", "No such file"),
        (FANS, "--family wiebull --column hours", "Did you mean 'weibull'"),
        (FANS, "--family weibull --column hours --fix shap=1", "Did you mean 'shape'"),
        (FANS, "--family weibull --column hours --fix shape=-1", "--fix"),
        (FANS, "--family weibull --fix shape", "name=number"),
        (FANS, "--family weibull --quantile 10", "between 0 and 1"),
        (FANS, "--family weibull --quantile ten", "ten"),
        (FANS, "--family weibull --lower hours", "go together"),
        (FANS, "--column hours --censor-code 0", "needs --event"),
        (FANS, "--column hours --truncate-below 1,000", "no commas"),
        (FANS, "--family weibull --sheet 1", "not a workbook"),
        (FANS, "--family weibull --colum hours", "--column"),
        (FANS, "--column hours --by failed", "--by needs --family"),
        (FANS, "--column hours --family shifted(normal)", "has a location"),
        (FANS, "--column hours --family exit(1)", "Cannot make out"),
        (FANS, "--column hours --family gamma,weibull", "one family"),
        (FANS, "--column hours --family dirichlet", "in Python"),
        (FANS, "--column failed --family binomial", "--fix trials=VALUE"),
        (FANS, "--column hours --family uniform --interval wald", "would be wrong"),
        (FANS, "--column hours --level 95", "between 0 and 1"),
        (FANS, "--column hours --output fit.txt", ".parquet"),
        (FANS, "--column hours --output absent/fit.csv", "no folder"),
        (FANS, "--column hours --report fit.pdf", ".html"),
        ("g,x\na,1\nb,-1\na,-2\n", "--family gamma --by g", "row 4"),
    ],
)
def test_bad_input_exits_with_2(run, table, options, message):
    status, out, err = run(table, options)
    assert (status, out) == (2, "")
    assert message in err
    assert "index" not in err


def test_intervals_at_a_level_by_each_method(fitted):
    table, options = "1\n2\n9\n", "--family exponential --level 0.9 --quantile 0.5"
    result = fitted(table, options)
    limits, z = np.array(result["intervals"]["limits"]["rate"]), stats.norm.ppf(0.95)
    assert 2 * (result["loglik"] - 3 * np.log(limits) + 12 * limits) == pytest.approx([z**2] * 2)
    assert [result["quantiles"][0][end] for end in ("high", "low")] == pytest.approx(np.log(2) / limits)
    wald = fitted(table, options + " --interval wald")["intervals"]
    assert wald["limits"]["rate"] == pytest.approx(0.25 * np.exp(np.array([-z, z]) / np.sqrt(3)))
    drawn = fitted(table, options + " --interval bootstrap --seed 3")["intervals"]
    assert drawn["limits"]["rate"] == pytest.approx(stats.invgamma(3, scale=0.75).ppf([0.05, 0.95]), rel=0.1)
    assert fitted(table, options + " --interval none")["intervals"] == {"level": 0.9, "method": None, "limits": {}}


@pytest.mark.parametrize(
    ("text", "family"),
    [
        ("Birnbaum-Saunders", "birnbaum_saunders"),
        ("shifted(weibull)", th.shifted("weibull")),
        ("scipy.stats.gumbel_l", stats.gumbel_l),
        ("mixture(normal,normal)", th.mixture("normal", "normal")),
    ],
)
def test_families_by_name(fitted, text, family):
    # The engine may change between the two fits, and with it the last digits.
    expected = th.fit(np.loadtxt(BEARINGS, skiprows=1), family).params
    assert fitted(BEARINGS, f"--family {text}")["params"] == pytest.approx(expected, rel=1e-9)


def test_a_parameter_from_a_column(fitted):
    assert fitted("k,m\n1,5\n4,9\n3,\n", "--family binomial --fix trials=m")["params"]["p"] == pytest.approx(5 / 14)


def test_without_a_family_the_best_is_shown(run, fitted):
    kicks = DATA / "horse_kicks.csv"
    result = fitted(kicks, "--column deaths")
    assert (result["family"], result["params"]) == ("poisson", {"rate": pytest.approx(0.7)})
    assert result["aicc"] == min(fit["aicc"] for fit in result["ranking"]["fits"])
    assert "--kind continuous" in " ".join(run(kicks, "--column deaths")[1].split())


def test_compare(run, fitted, tmp_path):
    x, options = np.loadtxt(BEARINGS, skiprows=1), "--family normal,beta --family lognormal --quantile 0.5"
    result = fitted(BEARINGS, options + " --criterion aic", "compare")
    best, second = result["fits"]
    assert (best["family"], second["family"]) == ("lognormal", "normal")
    assert second["aic"] == pytest.approx(4 - 2 * stats.norm(x.mean(), x.std()).logpdf(x).sum())
    assert best["quantiles"] == [{"q": 0.5, "value": pytest.approx(stats.gmean(x))}]
    assert "row 2" in result["skipped"]["beta"]
    assert "lognormal is best" in run(BEARINGS, f"{options} --output {tmp_path}/ranking.csv", "compare")[1]
    table = pd.read_csv(tmp_path / "ranking.csv")
    assert table.status.tolist() == ["maximum", "maximum", "skipped"]


def test_groups_with_a_quantile(run, fitted):
    result = fitted(PARTS, "--family exponential --by part --quantile 0.1")
    first, second, bad = result["groups"]
    assert [(group["part"], group["n"]) for group in result["groups"]] == [("=A1", 3), ("B", 2), ("neg", 2)]
    assert [first["quantile(0.1)"], second["quantile(0.1)"]] == pytest.approx(-np.log(0.9) * np.array([20, 4]))
    assert (first["rate_low"], first["rate_high"]) == pytest.approx(
        th.fit([10, 30, 20], "exponential").confint()["rate"]
    )
    assert (bad["status"], bad["rate"]) == ("invalid", None)
    assert "row 7" in bad["message"]
    assert "row 7" in " ".join(run(PARTS, "--family exponential --by part")[1].split())
    assert run("g,x\na,1\nb,2\n", "--family normal --by g")[:2] == (1, "")


@pytest.mark.parametrize("family", ["weibull", "gev", "lomax"])
def test_wald_quantiles_of_all_groups_at_once_are_those_of_each(fitted, family):
    x = np.random.default_rng(1).lognormal(3, 0.9, (6, 30))
    table = "a,b,x\n" + "".join(f"{i // 2},{i % 2},{value!r}\n" for i in range(6) for value in x[i].tolist())
    groups = fitted(table, f"--family {family} --by a --by b --quantile 0.9 --interval wald")["groups"]
    for group, values in zip(groups, x, strict=True):
        alone = th.fit(values, family).quantile(0.9)
        found = [group["quantile(0.9)" + part] for part in ("", "_se", "_low", "_high")]
        assert found == pytest.approx([alone.value, alone.se, *alone.confint(method="wald")], rel=1e-5)


def read_sheet(path):
    """A formula would read as its stored result, 0."""
    header, *rows = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    return pd.DataFrame([[np.nan if cell == "" else cell for cell in row] for row in rows], columns=header)


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "parquet", "xlsx"])
def test_output_keeps_numbers_and_leaves_text_inert(run, tmp_path, suffix):
    path = tmp_path / f"parts.{suffix}"
    assert run(PARTS, f"--family exponential --by part --output {path}")[::2] == (0, f"Wrote {path}.\n")
    readers = {"json": pd.read_json, "parquet": pd.read_parquet, "xlsx": read_sheet}
    table = readers.get(suffix, partial(pd.read_csv, sep="," if suffix == "csv" else "\t"))(path)
    assert table.part.tolist() == ["=A1" if suffix in readers else "'=A1", "B", "neg"]
    np.testing.assert_allclose(table.rate, [0.05, 0.25, np.nan])
    assert sorted(file.name for file in tmp_path.iterdir()) == [path.name, "table.csv"]


def test_output_and_save_of_one_fit(run, tmp_path):
    options = f"--family normal --fix mu=0 --quantile 0.5 --output {tmp_path}/fit.csv --save {tmp_path}/fit.json"
    assert run("1\n7\n", options)[0] == 0
    table = pd.read_csv(tmp_path / "fit.csv", index_col="name")
    assert table.estimate.to_dict() == pytest.approx({"mu": 0, "sigma": 5, "quantile(0.5)": 0})
    assert table.fixed.tolist() == [True, False, False]
    assert th.load(tmp_path / "fit.json").params == pytest.approx({"mu": 0, "sigma": 5})


def test_the_input_is_never_overwritten(run, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "table.csv")
    for name in ("table.csv", "link.csv"):
        status, _, err = run("1\n7\n", f"--family normal --output {tmp_path / name}")
        assert (status, (tmp_path / "table.csv").read_text()) == (2, "1\n7\n")
        assert "overwrite the input" in err


def test_a_write_that_fails_leaves_the_old_file(run, tmp_path):
    (path := tmp_path / "old.xlsx").write_text("old")
    status, out, err = run(f"g,x\n{'a' * 40_000},1\n", f"--family exponential --by g --output {path}")
    assert (status, out, path.read_text()) == (2, "", "old")
    assert "too large for a sheet" in err
    assert len(list(tmp_path.iterdir())) == 2


def test_completion_knows_the_commands_and_options():
    script = app.generate_completion(shell="bash")
    assert all(word in script for word in ("compare", "--quantile", "--criterion"))


def test_no_estimate_exits_with_1(run):
    status, out, err = run("3\n3\n3\n", "--family normal")
    assert (status, out) == (1, "")
    assert "sigma" in err


def test_families_lists_each_with_its_parameters(capsys):
    assert main(["families"]) == 0
    lines = {line.split()[0]: line for line in capsys.readouterr().out.partition("\n\n")[0].splitlines()[1:]}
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
