"""What the report of a fit, a ranking or many groups says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thetahat.errors import Error
from thetahat.estimate.result import Status
from thetahat.estimate.wording import FOUND
from thetahat.fitting.compare import CRITERIA, Ranking
from thetahat.fitting.groups import Fits
from thetahat.fitting.pictures import effort, figures
from thetahat.fitting.result import Fit
from thetahat.inference.links import checked_level
from thetahat.report.digits import count
from thetahat.report.page import Finding, Page, Section
from thetahat.report.plots.canvas import Panel
from thetahat.report.plots.tables import TIE
from thetahat.report.sheet import VERDICTS, GroupEstimates, Sheet, groups_sheet, key_label, subject
from thetahat.report.writing import Place, write_text

_MOST_GROUPS, _MOST_PROFILES = 1000, 6
_DOUBTFUL = 0.05


@dataclass(frozen=True)
class _Asked:
    label: str
    quantiles: Sequence[float]
    level: float
    method: str | None


@dataclass(frozen=True)
class _Body:
    subject: str
    findings: list[Finding]
    sections: list[Section]


def write_report(
    result: Fit | Fits | Ranking,
    path: Place,
    *,
    title: str = "",
    label: str = "",
    quantiles: Sequence[float] = (),
    level: float = 0.95,
    method: str | None = None,
    groups: tuple[Sheet, GroupEstimates] | None = None,
    source: str = "",
    command: str = "",
) -> None:
    """`groups` replace their usual table and estimates. `source` says what was read, and `command` by what."""
    asked = _Asked(label, np.ravel(quantiles).tolist(), checked_level(level), method)
    if isinstance(result, Fits):
        body = _of_groups(result, asked, groups)
    else:
        body = _of_ranking(result, asked) if isinstance(result, Ranking) else _of_fit(result, asked)
    heading = title or label
    page = Page(heading or body.subject, body.subject if heading else "", body.findings, body.sections, source, command)
    write_text(path, page.html())


def _of_fit(fit: Fit, asked: _Asked) -> _Body:
    result, table = fit._result, fit.summary(asked.level, asked.method, quantiles=asked.quantiles).sheet()
    message = "The likelihood falls away on every side of the estimate." if result.message == FOUND else result.message
    verdict = Finding(VERDICTS[result.status].capitalize(), message, result.status is not Status.MAXIMUM)
    body = _Body(subject(result), [verdict], [Section("Estimates", table=table)])
    if result.family is not None:
        tests, finding = _test_of_fit(fit)
        body.findings.extend([finding] if finding else [])
        body.sections.append(_pictured("Goodness of fit", lambda: _against_data(fit, asked), tests))
    if fit.free:
        body.sections.append(_pictured("Likelihood", lambda: _likelihood(fit, asked.level)))
    return body


def _pictured(heading: str, make: Callable[[], tuple[list[Panel], str]], *paragraphs: str) -> Section:
    """A section with its pictures and any note on them, or with the reason that there are none."""
    try:
        panels, note = make()
    except Error as error:
        panels, note = [], str(error)
    return Section(heading, [text for text in (*paragraphs, note) if text], panels=panels)


def _test_of_fit(fit: Fit) -> tuple[str, Finding | None]:
    if not (reps := effort.replicates(fit._fitted)):
        return (
            "No test of fit was run, since it would refit hundreds of samples of this size. Judge by the pictures.",
            None,
        )
    try:
        test = fit.goodness_of_fit(reps=reps)
    except Error as error:
        return f"No test of fit was run. {error}", None
    found = f"The {test.name} gives p = {test.pvalue:.2g}"
    if test.pvalue <= _DOUBTFUL:
        return f"{test}.", Finding(
            "The fit is doubtful", f"{found}. See in the pictures whether the misfit matters.", True
        )
    return f"{test}.", Finding("No misfit detected", f"{found}. That does not show the model to hold beyond the data.")


def _against_data(fit: Fit, asked: _Asked) -> tuple[list[Panel], str]:
    menu = figures.menu_of(fit, asked.label, asked.level)
    kinds = list(menu.overview)
    if "return_level" in menu.kinds and "survival" not in kinds and max(asked.quantiles, default=0) > 0.5:
        kinds.append("return_level")
    return menu.panels(kinds), menu.note and f"The pictures are {menu.note}."


def _likelihood(fit: Fit, level: float) -> tuple[list[Panel], str]:
    names = fit.free[:_MOST_PROFILES]
    if not effort.is_quick_to_profile(fit._fitted):
        return (
            [],
            "With this many rows or parameters the profiles are left out. In Python, fit.plot('profiles') draws them.",
        )
    panels = figures.likelihood_panels(fit, names, level=level, joint=False)
    if fit._result.size == len(fit.free) == 2:
        panels += figures.likelihood_panels(fit, names)
    return panels, f"These are the first {len(names)} of {len(fit.free)} parameters." * (len(names) < len(fit.free))


def _of_ranking(ranking: Ranking, asked: _Asked) -> _Body:
    body, (_, rows, skipped) = _of_fit(ranking.best, asked), ranking._sheet()
    best, criterion = ranking.names[0], CRITERIA[ranking.criterion]
    rivals = [name for name, gap in zip(ranking.names[1:], ranking.differences[1:], strict=True) if gap < TIE]
    text = f"The data hardly tell it from {', '.join(rivals)}." if rivals else f"No other is within {TIE:g} of it."
    body.findings.insert(0, Finding(f"{best} is best of {len(ranking)} by {criterion}", text * (len(ranking) > 1)))
    details = (f"{len(skipped)} skipped", skipped) if skipped else None
    panels = figures.ranking_panels(ranking, asked.label)
    caveat = (
        f"The rest of this page is about {best}. Its intervals and its test do not allow for its having been chosen."
    )
    table = Sheet("", [], rows, [caveat])
    body.sections.insert(1, Section("Ranking", [ranking.note] * bool(ranking.note), table, panels, details))
    return body


def _of_groups(fits: Fits, asked: _Asked, given: tuple[Sheet, GroupEstimates] | None) -> _Body:
    unusual, lacking = np.flatnonzero(fits.status != Status.MAXIMUM), int(np.isnan(fits.loglik).sum())
    details = None
    table, estimates = given or (
        groups_sheet(fits._batch, fits.keys, _MOST_GROUPS),
        figures.wald_estimates(fits, asked.level),
    )
    if given is None:
        messages = [f"{key_label(fits.keys[i])}: {fits._batch.message(i)}" for i in unusual[:_MOST_GROUPS].tolist()]
        details = ("Why these groups have another verdict", messages) if messages else None
    headline = f"Maximum found for {count(len(fits) - len(unusual))} of {count(len(fits))} groups"
    others = {"with no estimate": lacking, "on a boundary or not unique": len(unusual) - lacking}
    text = "; ".join(f"{count(number)} {kind}" for kind, number in others.items() if number)
    sections = [
        _pictured("Estimates", lambda: (figures.group_panels(fits, estimates), "")),
        Section("Each group", table=table, details=details),
    ]
    return _Body(table.title.rpartition(":")[0], [Finding(headline, text, bool(len(unusual)))], sections)
