"""`thetahat fit`."""

import json
from typing import Annotated

from cyclopts import Parameter

import thetahat as th
from thetahat.cli.options import RESULT, ColumnOptions, File, FileOptions, Fix, Json, fixed_parameters


def fit(
    file: File,
    /,
    *,
    family: Annotated[str, Parameter(group=RESULT, help="The distribution; see `thetahat families`.")],
    fix: Fix = (),
    quantile: Annotated[
        tuple[float, ...],
        Parameter(group=RESULT, show_default=False, help="Also estimate this quantile. Repeatable."),
    ] = (),
    as_json: Json = False,
    columns: ColumnOptions | None = None,
    reading: FileOptions | None = None,
) -> None:
    """Fit a distribution to a column of a table.

    For example:

    ```
    thetahat fit bearings.csv --family lognormal
    thetahat fit fans.csv --family weibull --event failed --quantile 0.1
    thetahat fit tides.xlsx --sheet annual --column level --family gev --json
    thetahat fit cracks.csv --lower from --upper to --weights n --family gamma
    ```
    """
    from thetahat.cli.sample import read_sample  # Help and completion need no table reader.

    fixed = fixed_parameters(fix)
    for q in quantile:
        if not 0 < q < 1:
            raise th.DataError(f"--quantile takes a probability between 0 and 1, such as 0.1, not {q:g}.")
    sample = read_sample(file, columns or ColumnOptions(), reading or FileOptions())
    with sample.source.naming_rows():
        result = th.fit(sample.data, family, weights=sample.weights, truncation=sample.truncation, fixed=fixed or None)
    quantiles = {q: result.quantile(q) for q in quantile}

    if as_json:
        report = result.to_dict() | {"input": sample.source.to_dict()}
        if quantiles:
            report["quantiles"] = [{"q": q} | estimate.to_dict() for q, estimate in quantiles.items()]
        print(json.dumps(report, indent=2, allow_nan=False))
        return
    print(result, end="\n\n")
    if quantiles:
        print(*quantiles.values(), sep="\n", end="\n\n")
    print(sample.source.describe())
