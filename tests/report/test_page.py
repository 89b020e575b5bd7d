"""Reports, as text and as a browser shows them."""

import functools
import html
import http.server
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

import thetahat as th
from thetahat.cli import main

DATA = Path(__file__).parents[2] / "examples" / "data"
MARKUP = '<img src=x onerror="alert(1)"> $a^$ & 寿命\x01'
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

# The report allows no script of its own, so a second page looks into it.
INSPECTOR = """<!doctype html><iframe src="report.html" style="width: 380px" onload="
    const page = this.contentDocument, root = page.documentElement;
    document.body.textContent = JSON.stringify({
        heading: page.querySelector('h1').textContent,
        images: [...page.images].map(image => image.naturalWidth > 0),
        rows: [...page.querySelectorAll('tbody tr')].map(row => [...row.cells].map(cell => cell.textContent)),
        command: page.querySelector('pre').textContent,
        overflow: root.scrollWidth > root.clientWidth,
    })"></iframe>"""


def page_of(result, folder, **options):
    """The words of the report, and how many pictures it has."""
    result.report(folder / "report.html", **options)
    page = (folder / "report.html").read_text("utf-8")
    return html.unescape(re.sub(r"\s+", " ", re.sub("<[^>]*>", " ", page))), page.count("<img")


def seen_in_browser(folder):
    """What the inspector finds, and every path that the browser asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    (folder / "inspector.html").write_text(INSPECTOR)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={folder / 'profile'}", "--dump-dom"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            address = f"http://127.0.0.1:{server.server_port}/inspector.html"
            dom = subprocess.run([CHROMIUM, *flags, address], capture_output=True, check=True, timeout=120).stdout
        finally:
            server.shutdown()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode(), re.DOTALL)[1])), set(asked)


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on PATH")
def test_a_browser_shows_the_commands_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = MARKUP.replace('"', "'")[:-1]
    Path("fans.csv").write_text((DATA / "generator_fans.csv").read_text().replace("hours", name), "utf-8")
    command = "fit fans.csv --family weibull --event failed --quantile 0.1 --report report.html"
    assert main(command.split()) == 0
    seen, asked = seen_in_browser(tmp_path)
    assert seen["heading"] == name
    assert seen["images"] == [True] * 7
    assert seen["rows"][0] == ["shape", "1.06", "0.27", "0.61 to 1.66"]
    assert seen["command"] == f"thetahat {command}"
    assert not seen["overflow"]
    assert asked <= {"/inspector.html", "/report.html", "/favicon.ico"}


def test_a_ranking_reports_its_best_fit_and_doubts_a_poor_one(tmp_path):
    waiting = np.loadtxt(DATA / "old_faithful.csv", delimiter=",", skiprows=1)[:, 1]
    words, _ = page_of(th.compare(waiting, ["exponential", "rayleigh", "beta"]), tmp_path, title=MARKUP)
    for expected in (MARKUP, "rayleigh is best of 2 by AICc", "The fit is doubtful", "Skipped beta"):
        assert expected in words


def test_groups_report_each_verdict(tmp_path):
    fits = th.fit_groups([1.0, 3.0, -1.0], "exponential", by=[MARKUP, MARKUP, "bad"])
    words, pictures = page_of(fits, tmp_path)
    assert pictures == 1
    for expected in ("Maximum found for 1 of 2 groups", f"{MARKUP} maximum 2 0.50 0.35", f"bad: {fits.message[1]}"):
        assert expected in words


def test_the_commands_group_picture_has_the_intervals_of_its_table(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr("thetahat.report.page.svg_of", lambda panel: drawn.append(panel) or b"")
    (tmp_path / "parts.csv").write_text("part,hours\na,1\na,2\na,9\nb,5\n")
    options = f"--family exponential --by part --quantile 0.1 --report {tmp_path}/parts.html"
    assert main(["fit", str(tmp_path / "parts.csv"), *options.split()]) == 0
    life = th.fit([1.0, 2.0, 9.0], "exponential").quantile(0.1)
    assert [panel.title for panel in drawn] == ["rate", "quantile(0.1)"]
    assert (drawn[1].low[0], drawn[1].high[0]) == pytest.approx(life.confint())
    assert "profile" in drawn[1].interval


def test_a_regression_reports_its_residuals(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=31_000)
    words, pictures = page_of(th.regress({"y": rng.poisson(np.exp(x)), "x": x}, "y ~ x", "poisson"), tmp_path)
    assert pictures == 2
    for expected in ("rate:x", "standard normal", "No test of fit was run", "profiles are left out"):
        assert expected in words


def test_a_loaded_fit_says_why_it_has_no_pictures(tmp_path):
    th.fit([1.0, 2.0, 9.0], "exponential").save(tmp_path / "fit.json")
    words, pictures = page_of(th.load(tmp_path / "fit.json"), tmp_path)
    assert pictures == 0
    assert "rate 0.25 0.14" in words
    assert "needs the data" in words


def test_a_failed_report_leaves_the_old_file(tmp_path):
    (path := tmp_path / "report.html").write_text("old")
    with pytest.raises(th.DataError, match="probability"):
        th.fit([1.0, 2.0, 9.0], "exponential").report(path, quantiles=[10])
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_notebooks_get_text_and_no_markup():
    shown = th.fit([MARKUP, "b", "b"], "categorical")._repr_html_()
    assert html.escape(MARKUP) in shown
    assert "mathjax_ignore" in shown
