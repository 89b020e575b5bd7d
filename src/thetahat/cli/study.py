"""`thetahat study`."""

from typing import Annotated, Literal

from cyclopts import Group, Parameter

import thetahat as th
from thetahat.cli.options import FAMILY_HELP, Json, Output, family_named, fixed_parameters
from thetahat.cli.output import check_destinations, deliver
from thetahat.cli.streaming import Scheduler, connected

_STUDY = Group("The study", sort_key=0)
_OBSERVED = Group("How the values are observed", sort_key=1)

_Several = Parameter(group=_STUDY, consume_multiple=True, show_default=False)
_Limit = Annotated[float | None, Parameter(group=_OBSERVED)]


def study(
    family: Annotated[str, Parameter(help=FAMILY_HELP)],
    /,
    *values: Annotated[str, Parameter(name="NAME=NUMBER", help="The true value of each parameter to estimate.")],
    truth: Annotated[tuple[str, ...], _Several] = (),
    fix: Annotated[tuple[str, ...], _Several] = (),
    n: Annotated[tuple[str, ...], _Several, Parameter(alias="-n")] = ("5", "20"),
    reps: Annotated[int, Parameter(group=_STUDY)] = 10_000,
    estimator: Annotated[tuple[str, ...], _Several, Parameter(alias="--estimators")] = (),
    level: Annotated[float, Parameter(group=_STUDY)] = 0.95,
    interval: Annotated[Literal["profile", "wald"], Parameter(group=_STUDY)] = "profile",
    seed: Annotated[int, Parameter(group=_STUDY)] = 0,
    censor_below: _Limit = None,
    censor_above: _Limit = None,
    truncate_below: _Limit = None,
    truncate_above: _Limit = None,
    as_json: Json = False,
    output: Output = None,
    scheduler: Annotated[Scheduler, Parameter(group=_STUDY)] = None,
) -> None:
    """Simulate how well a family's parameters can be estimated.

    For example:

    ```
    thetahat study exponential rate=2 --n 5 20 100
    thetahat study uniform high=1 --fix low=0
    thetahat study weibull shape=1.5 scale=900 --n 30 --censor-above 1000
    ```

    Args:
        truth: Another way to give the true values, as name=number.
        fix: A known parameter, as name=number.
        n: The sample sizes. By default 5 and 20.
        reps: How many samples to draw of each size.
        estimator: Some of ml, mvu and bias_corrected. By default ml, and mvu where there is one.
        level: The confidence of the intervals.
        interval: The intervals whose coverage is measured.
        seed: Makes the random draws repeatable.
        censor_below: A detection limit: smaller values are known only to be smaller.
        censor_above: When the test stops: larger values are known only to be larger.
        truncate_below: Smaller values are never recorded.
        truncate_above: Larger values are never recorded.
    """
    check_destinations(None, output)
    law, fixed, assignments = family_named(family), fixed_parameters(fix), _items((*values, *truth))
    example = " ".join(f"{name}=1" for name in law.names if name not in fixed)
    try:
        true_values = fixed_parameters(tuple(assignments))
    except th.DataError:
        raise th.DataError(f"Give each true value once, as in {example}, not {' '.join(assignments)}.") from None
    if missing := [name for name in law.names if name not in {*true_values, *fixed, *law.assumed}]:
        raise th.DataError(f"There is no true value for {', '.join(missing)}. Give them as in {example}.")
    if not all(size.isdecimal() for size in _items(n)):
        raise th.DataError(f"--n takes whole numbers, such as --n 5 20, not {' '.join(n)!r}.")
    with connected(scheduler):
        result = th.study(
            law,
            true_values,
            [int(size) for size in _items(n)],
            reps,
            _items(estimator) or None,
            fixed=fixed,
            seed=seed,
            level=level,
            interval=interval,
            censoring=(censor_below, censor_above),
            truncation=(truncate_below, truncate_above),
        )
    deliver(str(result), result.to_dict(), result.columns(), as_json=as_json, output=output)


def _items(given: tuple[str, ...]) -> list[str]:
    """A list may be written with spaces or with commas."""
    return [item for text in given for item in text.split(",") if item]
