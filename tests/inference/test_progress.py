import io

import numpy as np
import pytest

import thetahat as th
from thetahat import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def _shown(monkeypatch, stream, work):
    monkeypatch.setattr(progress, "_PATIENCE", -1.0)
    monkeypatch.setattr("sys.stderr", stream)
    work()
    return stream.getvalue()


def _bootstrap():
    th.fit([1.0, 2.0, 4.0, 9.0], "weibull").bootstrap(1200)


def test_only_the_outermost_work_has_a_bar_and_only_in_a_terminal(monkeypatch):
    shown = _shown(monkeypatch, Terminal(), _bootstrap)
    assert "Refitting" in shown
    assert "Fitting groups" not in shown
    assert not _shown(monkeypatch, io.StringIO(), _bootstrap)


def test_an_interrupt_stops_the_work_and_later_work_has_its_bar(monkeypatch):
    def interrupt(shape):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        th.fit_groups(np.arange(1.0, 13).reshape(3, 4), "weibull", penalty=interrupt)
    assert "Refitting" in _shown(monkeypatch, Terminal(), _bootstrap)
