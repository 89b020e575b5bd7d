"""Pages that read or write files run as a new user would run them: in an empty folder."""

import re
import shlex
import shutil

import pytest

IN_AN_EMPTY_FOLDER = {"plots.md", "life-data.md", "floods.md", "insurance-losses.md"}


@pytest.fixture(autouse=True)
def _empty_folder(request, tmp_path, monkeypatch, capsys):
    page = request.node.path
    if page.name not in IN_AN_EMPTY_FOLDER:
        yield
        return
    from matplotlib import pyplot

    from thetahat.cli import main

    text = page.read_text()
    for link in re.findall(r"\]\((\.\./examples/data/[^)]+)\)", text):
        shutil.copy(page.parent / link, tmp_path)
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
    # The commands come last, since they may read what the Python examples wrote.
    for command in re.findall(r"^thetahat (.*)", text, re.MULTILINE):
        assert main(shlex.split(command)) == 0, capsys.readouterr().err
