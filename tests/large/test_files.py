"""A file that is read in pieces gives what it gives whole, or an error that names the place."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from partitioned import as_files, assert_same, life_table

import thetahat as th
from thetahat.cli import main

TABLE = life_table(4000).round(6)
small = pytest.mark.usefixtures("small_limits")


def _lines(separator=",", mark="."):
    return TABLE[["site", "hours"]].to_csv(index=False, sep=separator, decimal=mark).splitlines()


def _written(folder, lines, ending="\n", encoding="utf-8"):
    (path := folder / "lives.csv").write_bytes(ending.join(lines).encode(encoding))
    return path


SPELLINGS = {
    "a spreadsheet's": (["Prüfstand 3", "", *_lines(";", ","), ";", ""], "\r\n", "cp1252"),
    "that cannot be cut, but is small": (_lines(), "\r", "utf-16"),
    "with a byte order mark": (_lines("\t"), "\n", "utf-8-sig"),
    "with cells that span lines": ([line.replace("a,", '"one,\n2\nthree",') for line in _lines()], "\n", "utf-8"),
}


@small
@pytest.mark.parametrize("spelling", SPELLINGS.values(), ids=SPELLINGS)
def test_text_is_read_as_it_is_whole(tmp_path, spelling):
    found = th.fit(th.scan(_written(tmp_path, *spelling), "hours"), "weibull", missing="drop")
    assert_same(found, th.fit(TABLE["hours"], "weibull"))


@small
@pytest.mark.parametrize(
    ("row", "line", "message"),
    [
        (3, "a,12x", r"lives\.csv, row 3, column 'hours': '12x' is not a number"),
        (3500, "a,12x", r"lives\.csv, row 3500, column 'hours': '12x' is not a number"),
        (3500, "a,", r"lives\.csv.*missing .*at row 3500"),
        (300, "a,-1", r"lives\.csv.*above 0.*at row 300: -1"),
        (3500, "a,1,2", r"lives\.csv.*row 3500.*3 cells"),
        (4001, "Total,5000", r"lives\.csv, row 4001.*summary"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, line, message):
    lines = _lines()
    lines[row - 1] = line
    with pytest.raises(th.DataError, match=message):
        th.fit(th.scan(_written(tmp_path, lines), "hours"), "weibull")


@small
def test_text_that_cannot_be_cut_says_why(tmp_path):
    with pytest.raises(th.DataError, match=r"lives\.csv in pieces.*UTF-8"):
        th.fit(th.scan(_written(tmp_path, _lines() * 2, encoding="utf-16"), "hours"), "weibull")


@small
@pytest.mark.parametrize(
    "spoil",
    [lambda data: b"", lambda data: data[:-20], lambda data: data[:4] + bytes(500) + data[504:]],
    ids=["emptied", "cut short", "overwritten"],
)
def test_an_unreadable_file_is_named(tmp_path, spoil):
    table, path = as_files(TABLE, tmp_path, "parquet"), tmp_path / "part-3.parquet"
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(th.DataError, match=r"Cannot read .*part-3\.parquet"):
        th.fit(table["hours"], "weibull")


@small
def test_a_file_that_is_absent_lacks_the_column_or_has_changed_is_named(tmp_path):
    with pytest.raises(th.DataError, match="no file matches"):
        th.scan(tmp_path / "*.parquet")
    table = as_files(TABLE, tmp_path, "parquet")
    fit = th.fit(table["hours"], "weibull")
    TABLE[["load"]].to_parquet(tmp_path / "part-5.parquet")
    with pytest.raises(th.DataError, match=r"part-5\.parquet has changed"):
        fit.confint()
    with pytest.raises(th.DataError, match=r"part-5\.parquet.*Unknown column 'hours'"):
        th.fit(table["hours"], "weibull")


def test_memory_does_not_grow_with_the_rows(tmp_path, monkeypatch):
    monkeypatch.setattr("thetahat.data.partitions.files.BATCH_ROWS", 20_000)
    monkeypatch.setattr("thetahat.data.partitions.survey.EXCERPT_ROWS", 10_000)
    x, peaks = np.random.default_rng(0).normal(size=2_000_000), []
    for rows in (200_000, 200_000, 2_000_000):
        pd.DataFrame({"x": x[:rows]}).to_parquet(path := tmp_path / f"{len(peaks)}.parquet", use_dictionary=False)
        held = pa.total_allocated_bytes()
        tracemalloc.start()
        fit = th.fit(th.scan(path), "normal", engine="numpy")
        peaks.append(tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - held)
        tracemalloc.stop()
    assert fit.params["mu"] == pytest.approx(x.mean(), rel=1e-9)
    assert peaks[2] - peaks[1] < x.nbytes / 10


def _assert_alike(found, wanted):
    if isinstance(wanted, dict):
        assert list(found) == list(wanted)
        found = found | {name: wanted[name] for name in wanted.keys() & {"trials"}}  # Known by row: not reported.
        if "cov" in wanted:
            # An entry near 0 is judged against the variances, not against itself.
            spread = np.sqrt(np.diagonal(wanted["cov"]))
            assert (abs(np.subtract(found["cov"], wanted["cov"])) < 1e-6 * np.outer(spread, spread)).all()
        found, wanted = ([value for name, value in each.items() if name != "cov"] for each in (found, wanted))
    if isinstance(wanted, list):
        for pair in zip(found, wanted, strict=True):
            _assert_alike(*pair)
    else:
        assert found == (pytest.approx(wanted, rel=1e-6) if isinstance(wanted, float) else wanted)


@small
@pytest.mark.parametrize(
    "arguments",
    [
        "fit --column hours --family weibull --event failed --weights count --truncate-below entry",
        "fit --lower entry --upper until --family weibull",
        "fit --column hits --family binomial --fix trials=trials",
        "fit --column hours --family weibull --by site",
        "compare --column hours --families weibull,gamma",
        "regress hours~load+site+C(count) --family weibull --event failed --truncate-below entry",
    ],
)
def test_the_command_streams_a_large_file_by_itself(tmp_path, monkeypatch, capsys, arguments):
    table = TABLE.astype({"failed": object}).replace({"until": np.inf, "entry": 0.0}, np.nan)
    table.loc[1234, ["hours", "entry", "until"]] = table.loc[2345, ["failed", "site", "load"]] = np.nan
    table.to_csv(path := tmp_path / "lives.csv", index=False)
    (command, *options), records = arguments.split(), []
    for large in (1 << 30, 1000):
        monkeypatch.setattr("thetahat.cli.streaming.LARGE_BYTES", large)
        assert main([command, str(path), *options, "--json", *["--interval", "wald"] * (command != "compare")]) == 0
        records.append(json.loads(capsys.readouterr().out))
        monkeypatch.setattr("thetahat.cli.sample.read_table", None)
        monkeypatch.setattr("thetahat.cli.regress_rows.read_table", None)
    _assert_alike(records[1], records[0])


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_folders_named_for_a_key_and_its_value_give_columns(tmp_path, suffix):
    rng = np.random.default_rng(0)
    parts = {(year, site): rng.normal(year, 1, 20) for year in (9, 10) for site in ("1", "a%2Fb")}
    for (year, site), x in parts.items():
        (folder := tmp_path / f"year={year}" / f"site={site}").mkdir(parents=True)
        table = pd.DataFrame({"x": x})
        (table.to_csv if suffix == "csv" else table.to_parquet)(folder / f"part.{suffix}", index=False)
    table = th.scan(tmp_path)
    fits = th.fit_groups(table["x"], "normal", by=[table["year"], table["site"]])
    assert list(fits.keys) == [(9, "1"), (9, "a/b"), (10, "1"), (10, "a/b")]
    assert fits.params["mu"] == pytest.approx([x.mean() for x in parts.values()])
    assert list(th.fit_groups(table["x"], "normal", by="year").keys) == [9, 10]
    assert th.fit(table["year"], "poisson").params["rate"] == pytest.approx(9.5)


@pytest.mark.parametrize("family", ["weibull", "gev"])
def test_standard_errors_of_many_rows_match_those_in_memory(tmp_path, family):
    table = pd.DataFrame({"x": np.sort(20 * np.random.default_rng(0).weibull(1.5, 400_000))})
    found, wanted = (th.fit(x, family) for x in (as_files(table, tmp_path, "parquet")["x"], table["x"]))
    assert found.se == pytest.approx(wanted.se, rel=1e-9)
