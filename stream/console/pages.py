"""The templates, which the console and the report share. Everything put into them is escaped."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ..feedback.versions import compared
from ..flows import DEFAULT_SITE, from_iso
from ..plurals import counted
from . import wording

STATIC = Path(__file__).with_name("static")


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for word in (
        wording.headline,
        wording.sentence,
        wording.kind,
        wording.moment,
        wording.span,
        wording.number,
    ):
        templates.filters[word.__name__] = word
    templates.filters.update(
        counted=counted, protocol=wording.protocol, endpoint=wording.endpoint, from_iso=from_iso
    )
    templates.globals.update(compared=compared, DEFAULT_SITE=DEFAULT_SITE)
    return templates


def render(template: str, **values: Any) -> str:
    return _templates().get_template(f"{template}.html").render(**values)
