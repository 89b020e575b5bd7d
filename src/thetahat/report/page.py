"""A report as one HTML page, which needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files

import jinja2

from thetahat.report.plots.canvas import Panel, svg_of
from thetahat.report.sheet import Sheet


@dataclass(frozen=True)
class Section:
    heading: str
    paragraphs: Sequence[str] = ()
    table: Sheet | None = None
    """Its rows and its footer are shown."""
    panels: Sequence[Panel] = ()
    details: tuple[str, Sequence[str]] | None = None
    """A heading, and lines that are folded away under it."""


@dataclass(frozen=True)
class Finding:
    """One of the few statements at the top of the page."""

    headline: str
    text: str = ""
    is_warning: bool = False


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    findings: Sequence[Finding]
    sections: Sequence[Section]
    source: str = ""
    """What was read, in words."""
    command: str = ""

    def html(self) -> str:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters["image"] = _image
        template = environment.from_string(files(__package__).joinpath("page.html.jinja").read_text("utf-8"))
        return template.render(page=self, version=version("thetahat"))


def _image(panel: Panel) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg_of(panel)).decode()}"
