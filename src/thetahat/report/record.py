"""Results as plain data that is strict JSON: infinity is the string "inf", and NaN is null."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from thetahat.estimate.result import Result


def strict(value: Any) -> Any:
    """Nested dicts, sequences and arrays of numbers, in a form that any JSON reader takes."""
    if isinstance(value, np.ndarray) and value.dtype.kind == "f" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): strict(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [strict(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def to_dict(result: Result) -> dict[str, Any]:
    n = result.n
    record = {
        "family": result.name,
        "status": result.status.value,
        "message": result.message,
        "n": int(n) if n is not None and float(n).is_integer() else n,
        "loglik": result.loglik,
        "aic": result.aic,
        "aicc": result.aicc,
        "bic": result.bic,
        "params": result.params,
        "se": result.se,
        "free": result.free,
        "cov": result.cov,
        "maximizers": result.maximizers or [result.params],
    }
    if result.limit:
        record["limit"] = {"family": result.limit.name, "params": result.limit.params}
    plain: dict[str, Any] = strict(record)
    return plain
