"""Inputs of the kinds that fitters get wrong, with answers computed elsewhere in extended precision."""

import json
from pathlib import Path

import numpy as np
import pytest
import scipy.stats

import thetahat as th

CASES = json.loads((Path(__file__).parent / "cases" / "hard.json").read_text(encoding="utf-8"))
SAMPLES = [case for case in CASES if "data" in case]


def family_for(description):
    match description:
        case {"mixture": components}:
            return th.mixture(*map(family_for, components))
        case {"shifted": base}:
            return th.shifted(family_for(base))
        case {"zero_inflated": base}:
            return th.zero_inflated(family_for(base))
    source, _, name = description.rpartition(":")
    return getattr(scipy.stats, name) if source else name


def limits(pair):
    """The lower and upper ends, in which null is an open end."""
    ends = (np.array(pair.get(side), dtype=float) for side in ("lower", "upper"))
    return tuple(np.where(np.isnan(end), far, end) for end, far in zip(ends, (-np.inf, np.inf), strict=True))


def fit(case):
    return th.fit(
        case["data"].get("x") or th.Censored(*limits(case["data"])),
        family_for(case["family"]),
        weights=case.get("weights"),
        truncation=limits(case.get("truncation") or {}),
        fixed=case.get("fixed"),
    )


@pytest.mark.parametrize("case", SAMPLES, ids=lambda case: case["id"])
def test_the_verdict_and_the_estimate_are_right(case):
    expected = case["expect"]
    try:
        result = fit(case)
    except th.NoMaximumError:
        result = None
    assert ("no_maximum" if result is None else result.status) in expected["status"]
    if result is None:
        return
    assert result.loglik == pytest.approx(expected["loglik"], rel=1e-9, abs=1e-6)
    errors = expected.get("se", {})
    assert {name: result.se[name] for name in errors} == pytest.approx(errors, rel=1e-3, abs=0)
    for name, value in expected.get("params", {}).items():
        closeness = {"abs": errors[name] / 1000} if name in errors else {"rel": 1e-4}
        assert result.params[name] == pytest.approx(float(value), **closeness), name
