"""`thetahat fit`."""

from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import thetahat as th
from thetahat.cli import options as opt
from thetahat.cli.output import check_destinations, deliver, note
from thetahat.cli.streaming import Scheduler

if TYPE_CHECKING:
    from thetahat.fitting.compare import Ranking

_RIVALS_NAMED, _GROUPS_REPORTED = 3, 1000

Family = Annotated[str | None, Parameter(group=opt.RESULT, help=f"{opt.FAMILY_HELP} By default, the best of many.")]
By = Annotated[
    tuple[str, ...],
    Parameter(group=opt.COLUMNS, show_default=False, help="Fit each group that this column marks. Repeatable."),
]


def fit(
    file: opt.File,
    /,
    *,
    family: Family = None,
    kind: opt.Kind = "auto",
    fix: opt.Fix = (),
    quantile: opt.Quantiles = (),
    level: opt.Level = 0.95,
    interval: opt.IntervalMethod = None,
    seed: opt.Seed = 0,
    scheduler: Scheduler = None,
    columns: opt.ColumnOptions | None = None,
    by: By = (),
    as_json: opt.Json = False,
    output: opt.Output = None,
    report: opt.Report = None,
    save: opt.Save = None,
    reading: opt.FileOptions | None = None,
) -> None:
    """Fit a distribution to a column of a table.

    For example:

    ```
    thetahat fit bearings.csv
    thetahat fit fans.csv --family weibull --event failed --quantile 0.1
    thetahat fit parts.csv --family weibull --by part --output parts.xlsx
    thetahat fit tides.xlsx --column level --family gev --report tides.html
    thetahat fit cracks.csv --lower from --upper to --weights n --json
    ```
    """
    from thetahat.cli.sample import opened_sample  # Help and completion need no table reader.

    check_destinations(file, output, report, save)
    fixed, known = opt.fixed_values_and_columns(fix)
    chosen = None if family is None else opt.family_named(family)
    if chosen is not None and chosen.multivariate:
        raise th.DataError(f"The command fits one number a row. Fit {chosen.name} in Python, with thetahat.fit.")
    if by and chosen is None:
        raise th.DataError("--by needs --family, so that the groups can be compared. `thetahat compare` helps choose.")
    if by and save:
        raise th.DataError("--save takes one fit. For the groups of --by, use --output.")
    if by and seed:
        raise th.DataError("--seed does not go with --by, where each group's bootstrap has the seed 0.")
    if quantile and known:
        raise th.DataError(f"{next(iter(known))} differs from row to row, so there is no one quantile.")
    with opened_sample(file, columns, reading, by, known, scheduler=scheduler) as sample:
        source = sample.source
        if by and chosen:
            from thetahat.cli.groups import GroupTable

            fits = th.fit_groups(sample.data, chosen, by=sample.by, **sample.keywords(fixed))
            groups = GroupTable(fits, chosen, sample, level, interval, quantile)
            if report:
                sample.write_report(fits, report, groups=(groups.sheet(_GROUPS_REPORTED), groups.estimates()))
            record = groups.to_dict() | {"input": source.to_dict()} if as_json else {}
            deliver(f"{groups}\n\n{source.describe()}", record, groups.columns(), as_json=as_json, output=output)
            return
        ranking = None if chosen else sample.ranking(None, "aicc", kind, fixed)
        result = ranking.best if ranking else th.fit(sample.data, chosen, **sample.keywords(fixed))
        summary = result.summary(level, interval, quantiles=quantile, seed=seed)
        record, paragraphs = summary.to_dict() | {"input": source.to_dict()}, [str(summary), source.describe()]
        if ranking:
            record["ranking"] = ranking.to_dict()
            paragraphs.insert(1, _how_chosen(ranking))
        if save:
            result.save(save)
            note(f"Wrote {save}.")
        sample.write_report(ranking or result, report, quantiles=quantile, level=level, method=interval)
        deliver("\n\n".join(paragraphs), record, summary.columns(), as_json=as_json, output=output)


def _how_chosen(ranking: "Ranking") -> str:
    import textwrap

    rivals = list(zip(ranking.names, ranking.differences, strict=True))[1 : 1 + _RIVALS_NAMED]
    sentences = [
        f"{ranking.names[0]} is the best of {len(ranking)} families by AICc.",
        f"Next are {', '.join(f'{name} (+{gap:.1f})' for name, gap in rivals)}; under +2 is a tie." * bool(rivals),
        ranking.note,
        "`thetahat compare` shows them all, and --family chooses one.",
    ]
    return textwrap.fill(" ".join(filter(None, sentences)), 100, break_on_hyphens=False)
