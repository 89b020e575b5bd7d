import pytest


@pytest.fixture
def small_limits(monkeypatch):
    """Sizes at which a few thousand rows take the same paths as a billion."""
    for name, value in {
        "data.partitions.survey.EXCERPT_ROWS": 1000,
        "data.partitions.files.BATCH_ROWS": 700,
        "data.partitions.files.PIECE_BYTES": 20_000,
        "data.partitions.survey._PROBED": 64,
        "fitting.partitioned.regress.EXCERPT_ROWS": 1000,
        "fitting.partitioned.regress._LEAST_ROWS": 1000,
        "fitting.partitioned.groups._LEAST_BUCKET": 500,
        "fitting.partitioned.groups._MOST_BUCKET": 1500,
    }.items():
        monkeypatch.setattr(f"thetahat.{name}", value)
