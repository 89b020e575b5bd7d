"""`thetahat regress`."""

import json

import numpy as np
import pandas as pd
import pytest

import thetahat as th
from thetahat.cli import main


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    load = rng.uniform(1, 5, 40).round(2)
    life = (np.exp(5 - 0.4 * load) * rng.weibull(2, 40)).round(2)
    columns = {"hours": np.minimum(life, 70), "load": load, "rig": [1, 2] * 20, "site": list("nnss") * 10}
    return pd.DataFrame(columns | {"failed": np.where(life < 70, "yes", "no")})


@pytest.fixture
def run(table, tmp_path, capsys):
    def run(*arguments, status=0):
        table.to_csv(tmp_path / "tests.csv", index=False)
        assert main(["regress", str(tmp_path / "tests.csv"), *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out) if "--json" in arguments else printed.out

    return run


def test_it_gives_what_the_library_does(table, run, tmp_path):
    table.loc[3, "load"] = np.nan
    formula, event = "hours ~ load + C(rig)", table["failed"] == "yes"
    fit = th.regress(table, formula, "weibull", event=event, on={"shape": "~ site"}, missing="drop")
    options = "--family weibull --event failed --on shape~site --quantile 0.1 --at load=2 --at rig=2 --at site=s --json"
    files = ("--save", tmp_path / "fit.json", "--output", tmp_path / "out.csv")
    record = run(formula, *options.split(), *files)
    assert record["params"] == pytest.approx(fit.params)
    assert record["input"]["rows_left_out"] == 1
    b10 = fit.at({"load": 2, "rig": 2, "site": "s"}).quantile(0.1)
    assert [record["quantiles"][0][key] for key in ("low", "high")] == pytest.approx(b10.confint())
    assert th.load(tmp_path / "fit.json").params == pytest.approx(fit.params)
    assert pd.read_csv(tmp_path / "out.csv")["name"].tolist() == [*fit.params, "quantile(0.1)"]


def test_a_response_of_words_with_a_link(table, run):
    fit = th.regress(table.assign(failed=table["failed"] == "yes"), "failed ~ load", "bernoulli", links="probit")
    record = run("failed ~ load", "--family", "bernoulli", "--link", "probit", "--json")
    assert record["params"] == pytest.approx(fit.params)


def test_separation_has_its_exit_status_and_its_cure(run):
    assert "--firth" in run("failed ~ hours", "--family", "bernoulli", status=1)
    assert "p:hours" in run("failed ~ hours", "--family", "bernoulli", "--firth")


def test_column_names_stay_text(table, run):
    table.rename(columns={"load": "{1 / 0}"}, inplace=True)
    assert "scale:{1 / 0}" in run("hours ~ .", "--family", "weibull", "--event", "failed", "--json")["params"]


def test_errors_name_the_place(table, run):
    assert "Did you mean 'load'" in run("hours ~ lod", "--family", "weibull", status=2)
    assert "--at" in run("hours ~ load", "--family", "weibull", "--quantile", "0.1", status=2)
    table.loc[5, "hours"] = -1
    assert "row 7" in run("hours ~ load", "--family", "weibull", status=2)


def test_names_need_neither_backticks_nor_their_letter_case(table, run):
    fit = th.regress(table, "hours ~ np.log(load) + site", "weibull", event=table["failed"] == "yes")
    table.rename(columns={"hours": "Life (h)", "load": "Axial Load", "site": "Site"}, inplace=True)
    options = ("--family", "weibull", "--event", "Failed", "--quantile", "0.1", "--json")
    record = run("life (h) ~ np.log(Axial Load) + site", *options, "--at", "axial load=2", "--at", "SITE=s")
    assert list(record["params"].values()) == pytest.approx(list(fit.params.values()))
    assert record["quantiles"][0]["low"] == pytest.approx(fit.at({"load": 2, "site": "s"}).quantile(0.1).confint()[0])


def test_a_response_in_another_letter_case_is_not_among_all_the_other_columns(run):
    record = run("HOURS ~ .", "--family", "weibull", "--event", "failed", "--json")
    assert list(record["params"]) == ["scale:Intercept", "scale:load", "scale:rig", "scale:site[T.s]", "shape"]


def test_the_logistic_law_is_not_taken_for_logistic_regression(run):
    assert "'bernoulli'" in run("failed ~ load", "--family", "logistic", status=2)
    assert "loc:load" in run("hours ~ load", "--family", "logistic")


def test_an_unlabelled_row_of_totals_is_refused(table, run):
    table.loc[40, ["hours", "load"]] = table[["hours", "load"]].sum()
    assert "sum of the numbers above" in run("hours ~ load", "--family", "weibull", status=2)
