import pytest


@pytest.fixture(autouse=True)
def _no_windows():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")
