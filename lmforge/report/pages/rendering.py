"""Fill the pages' templates. Every value is escaped, so users' text stays text."""

from collections.abc import Sequence
from functools import cache

import jinja2
from markupsafe import Markup

from lmforge.core.wording import count_noun
from lmforge.report.schema import NEW_PART, SEEN_PART, TRAINING_SAMPLE, Report, SweepRow


def render_report(report: Report) -> str:
    """Return the text of report.html."""
    template = _load_templates().get_template("report.html")
    return template.render(dict(report), TRAINING_SAMPLE=TRAINING_SAMPLE)


def render_sweep(rows: Sequence[SweepRow]) -> str:
    """Return the text of sweep.html, with plots and a table for each test set."""
    from lmforge.report.pages.plots import plot_sweep  # Matplotlib is slow to import

    by_test: dict[tuple[str, str], list[SweepRow]] = {}
    for row in rows:
        by_test.setdefault((row.test, row.input), []).append(row)
    sections = [(test_rows, Markup(plot_sweep(test_rows))) for test_rows in by_test.values()]
    return _load_templates().get_template("sweep.html").render(sections=sections)


@cache
def _load_templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("lmforge.report.pages", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["number"] = _format_number
    templates.filters["count_noun"] = count_noun
    templates.filters["code_point"] = lambda character: f"U+{ord(character):04X}"
    templates.tests["test_part"] = lambda name: name.endswith((SEEN_PART, NEW_PART))
    return templates


def _format_number(value: float | None, digits: int = 0) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"
