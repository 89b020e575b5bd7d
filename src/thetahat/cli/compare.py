"""`thetahat compare`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from thetahat.cli import options as opt
from thetahat.cli.output import check_destinations, deliver
from thetahat.cli.streaming import Scheduler

if TYPE_CHECKING:
    from thetahat.fitting.compare import Ranking

Families = Annotated[
    tuple[str, ...],
    Parameter(
        alias="--families",
        group=opt.RESULT,
        show_default=False,
        help="Those to try, repeated or with commas between. By default, every built-in one that suits the data.",
    ),
]
Criterion = Annotated[Literal["aicc", "aic", "bic"], Parameter(group=opt.RESULT, help="What to rank by.")]


def compare(
    file: opt.File,
    /,
    *,
    family: Families = (),
    criterion: Criterion = "aicc",
    kind: opt.Kind = "auto",
    fix: opt.Fix = (),
    quantile: opt.Quantiles = (),
    scheduler: Scheduler = None,
    columns: opt.ColumnOptions | None = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
    report: opt.Report = None,
    reading: opt.FileOptions | None = None,
) -> None:
    """Fit many distributions to a column of a table, and rank them.

    For example:

    ```
    thetahat compare bearings.csv
    thetahat compare fans.csv --event failed --quantile 0.1
    thetahat compare bearings.csv --family "gamma,weibull,shifted(weibull)"
    thetahat compare losses.csv --truncate-below 500 --output ranking.xlsx
    ```
    """
    from thetahat.cli.sample import opened_sample  # Help and completion need no table reader.

    check_destinations(file, output, report)
    fixed, known = opt.fixed_values_and_columns(fix)
    families = [each for text in family for each in opt.families_named(text)]
    with opened_sample(file, columns, reading, known=known, scheduler=scheduler) as sample:
        ranking = sample.ranking(families or None, criterion, kind, fixed)
        quantiles = {f"quantile({q:.10g})": [fit.quantile(q).value for fit in ranking] for q in quantile}
        record: dict[str, Any] = ranking.to_dict() | {"input": sample.source.to_dict()}
        for place, fit in enumerate(record["fits"] if quantile else ()):
            values = (column[place] for column in quantiles.values())
            fit["quantiles"] = [{"q": q, "value": value} for q, value in zip(quantile, values, strict=True)]
        paragraphs = [repr(ranking), _quantile_text(ranking, quantiles), sample.source.describe()]
        text = "\n\n".join(filter(None, paragraphs))
        sample.write_report(ranking, report, quantiles=quantile)
        deliver(text, record, _table(ranking, quantiles), as_json=as_json, output=output)


def _quantile_text(ranking: "Ranking", quantiles: dict[str, list[float]]) -> str:
    from thetahat.report.text import table

    rows = [
        [name, *(f"{x:.0f}" if 1e4 <= abs(x) < 1e12 else f"{x:.5g}" for x in row)]
        for name, *row in zip(ranking.names, *quantiles.values(), strict=True)
    ]
    return table([["", *quantiles], *rows]) if quantiles else ""


def _table(ranking: "Ranking", quantiles: dict[str, list[float]]) -> dict[str, list[Any]]:
    """A row for each family, with those that were skipped at the end."""
    estimates = [", ".join(f"{name}={fit.params[name]:.10g}" for name in fit.free) for fit in ranking]
    fitted = ranking.columns() | quantiles | {"estimates": estimates, "message": [fit.message for fit in ranking]}
    count = len(ranking.skipped)
    skipped = {"family": [*ranking.skipped], "status": ["skipped"] * count, "message": [*ranking.skipped.values()]}
    return {name: [*cells, *skipped.get(name, [None] * count)] for name, cells in fitted.items()}
