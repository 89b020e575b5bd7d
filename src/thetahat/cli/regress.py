"""`thetahat regress`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cyclopts import Parameter

import thetahat as th
from thetahat.cli import options as opt
from thetahat.cli.output import check_destinations, deliver, note
from thetahat.cli.streaming import Scheduler, connected, is_streamed


def _repeatable(text: str) -> Parameter:
    return Parameter(show_default=False, help=f"{text} Repeatable.")


@Parameter(name="*", group=opt.RESULT)
@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The model, besides its family and its main formula."""

    on: Annotated[tuple[str, ...], _repeatable("A formula for another parameter, as `shape ~ site`.")] = ()
    link: Annotated[
        tuple[str, ...], _repeatable("identity, log, logit, probit, cloglog or inverse; or parameter=link.")
    ] = ()
    offset: Annotated[str | None, Parameter(help="A column to add to the linear predictor.")] = None
    firth: Annotated[bool, Parameter(show_default=False, help="Firth's penalty, for separated outcomes.")] = False
    ridge: Annotated[float | None, Parameter(help="The strength of a ridge penalty on the slopes.")] = None

    def formulas(self) -> dict[str, str]:
        parts = [text.partition("~") for text in self.on]
        if not all(name.strip() and tilde for name, tilde, _ in parts):
            raise th.DataError('--on takes a parameter and its terms, such as "shape ~ site".')
        return {name.strip(" ="): tilde + terms for name, tilde, terms in parts}

    def links(self, leading: str) -> dict[str, str]:
        return {name.strip() or leading: link.strip() for name, _, link in (text.rpartition("=") for text in self.link)}

    def penalty(self) -> Any:
        if self.firth and self.ridge is not None:
            raise th.DataError("Give --firth or --ridge, not both.")
        return th.Firth() if self.firth else None if self.ridge is None else th.Ridge(self.ridge)


@Parameter(name="*", group=opt.COLUMNS)
@dataclass(frozen=True, kw_only=True)
class RowOptions(opt.ColumnOptions):
    """The formula names the values."""

    column: Annotated[str | None, Parameter(parse=False)] = None


At = Annotated[
    tuple[str, ...],
    Parameter(group=opt.RESULT, show_default=False, help="A covariate for --quantile, as name=value. Repeatable."),
]


@contextmanager
def _advising_options() -> Iterator[None]:
    """The library's advice names its penalties, which only this command has as options."""
    try:
        yield
    except th.NoMaximumError as error:
        message = str(error).replace("penalty=th.Firth()", "--firth")
        raise th.NoMaximumError(message.replace("penalty=th.Ridge(strength)", "--ridge")) from None


def regress(
    file: opt.File,
    formula: Annotated[str, Parameter(help="Such as `hours ~ load + C(site)`. It is Python code, and is run.")],
    /,
    *,
    family: opt.FamilyName,
    model: ModelOptions | None = None,
    fix: opt.Fix = (),
    quantile: opt.Quantiles = (),
    at: At = (),
    level: opt.Level = 0.95,
    interval: opt.IntervalMethod = None,
    seed: opt.Seed = 0,
    columns: RowOptions | None = None,
    as_json: opt.Json = False,
    output: opt.Output = None,
    report: opt.Report = None,
    save: opt.Save = None,
    reading: opt.FileOptions | None = None,
    scheduler: Scheduler = None,
) -> None:
    """Fit a distribution whose parameters depend on other columns of a table.

    For example:

    ```
    thetahat regress launches.csv "fail ~ temperature" --family bernoulli
    thetahat regress tests.csv "hours ~ load + C(site)" --family weibull --event failed --on "shape ~ C(site)"
    thetahat regress tides.csv "level ~ year" --family gev --quantile 0.99 --at year=2030
    thetahat regress doses.csv "dead ~ np.log(dose)" --family binomial --fix trials=exposed --link probit
    ```
    """
    from thetahat.cli.regress_rows import read_rows  # Help and completion need no table reader.
    from thetahat.cli.streamed_rows import stream_rows
    from thetahat.fitting.summary import quantile_lines

    check_destinations(file, output, report, save)
    if bool(at) != bool(quantile):
        raise th.DataError("--quantile and --at go together, since a quantile depends on the covariates.")
    chosen, model = opt.family_named(family), model or ModelOptions()
    fixed, known = opt.fixed_values_and_columns(fix)
    on, penalty = model.formulas(), model.penalty()
    named = {f"fix {name}": column for name, column in known.items()}
    named |= {} if model.offset is None else {"offset": model.offset}
    read = stream_rows if is_streamed(file, scheduler) else read_rows
    rows = read(file, [formula, *on.values()], columns or RowOptions(), named, reading or opt.FileOptions())
    with connected(scheduler), rows.source.naming_rows(), _advising_options():
        result = th.regress(
            rows.table,
            formula,
            family if family in th.FAMILIES else chosen,
            on=on,
            links=model.links(chosen.leading),
            penalty=penalty,
            fixed=fixed | {name: rows.source.columns[f"fix {name}"] for name in known},
            **rows.keywords,
        )
        summary = result.summary(level, interval, seed=seed)
        if at:
            law: Any = result.at(rows.covariates(at))
            summary = replace(summary, quantiles=quantile_lines(law, quantile, level, summary.method, seed))
        if save is not None:
            result.save(save)
            note(f"Wrote {save}.")
        text, record = f"{summary}\n\n{rows.source.describe()}", summary.to_dict() | {"input": rows.source.to_dict()}
        deliver(text, record, summary.columns(), as_json=as_json, output=output)
        if report is not None:
            from thetahat.cli.report import write_report

            write_report(result, report, source=rows.source.describe(), label=formula.partition("~")[0].strip())
