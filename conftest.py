import numpy as np
import pytest

import thetahat as th


@pytest.fixture(autouse=True)
def _doctest_names(doctest_namespace):
    doctest_namespace.update(th=th, np=np)
