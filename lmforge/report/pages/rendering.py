"""The pages' templates, filled. Every value is escaped, so users' text stays text."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup


def render_report(report: Mapping[str, Any]) -> str:
    return _templates().get_template("report.html").render(report)


def render_sweep(rows: Sequence[Mapping[str, Any]]) -> str:
    from lmforge.report.pages.plots import plot_sweep  # Matplotlib is slow to import

    sets: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for row in rows:
        sets.setdefault((row["test"], row["input"]), []).append(row)
    sections = [(*key, own, Markup(plot_sweep(own))) for key, own in sets.items()]
    return _templates().get_template("sweep.html").render(sections=sections)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lmforge.report.pages", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["figure"] = _figure
    templates.filters["code_point"] = lambda character: f"U+{ord(character):04X}"
    return templates


def _figure(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"
