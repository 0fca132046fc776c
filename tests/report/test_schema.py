"""The privacy pass goes by type, and the schema leaves it no string to miss."""

from dataclasses import is_dataclass
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import pytest
from pydantic import BaseModel

from lmforge.core.quoted import Quoted
from lmforge.report.privacy import find_quoted, remove_quotations
from lmforge.report.schema import Label, Report, ReportPart

# Dicts from the packages below the report, keyed by units, kinds of token and ranks.
FIXED_KEYS = {"model_scales", "parts", "each_model_alone", "at", "intervals"}


def find_untyped_text(kind, field=""):
    """Yield the fields that may hold a string whose type does not say why it may be shown."""
    if kind in (str, Any, object):
        yield field
    elif isinstance(kind, type) and (issubclass(kind, BaseModel) or is_dataclass(kind)):
        hints = get_type_hints(kind, include_extras=True)
        for name in kind.__dataclass_fields__ if is_dataclass(kind) else kind.model_fields:
            yield from find_untyped_text(hints[name], name)
    elif get_origin(kind) is not Annotated:
        arguments = get_args(kind)
        for argument in arguments[1:] if field in FIXED_KEYS else arguments:
            yield from find_untyped_text(argument, field)


def test_every_string_of_a_report_says_why_it_may_be_shown():
    class Careless(Report):
        examples: list[dict[Label, str]]

    assert list(find_untyped_text(Report)) == []
    assert list(find_untyped_text(Careless)) == ["examples"]


class Row(ReportPart):
    word: Quoted
    rivals: list[Quoted] | None = None


class NewSection(ReportPart):
    rows: dict[Label, list[Row]]
    counts: dict[Quoted, int]


def test_a_new_quoted_field_is_found_and_cleaned_with_no_further_code():
    rows = [{"word": "secret"}, {"word": "weather", "rivals": ["whether", "secret"]}]
    section = NewSection(rows={"secret": rows}, counts={"secret": 1, "map": 2})
    assert set(find_quoted(section)) == {"secret", "weather", "whether", "map"}
    remove_quotations(section, {"secret"})
    kept = {"secret": [{"word": "weather", "rivals": ["whether"]}]}  # a label is never removed
    assert section.as_dict() == {"rows": kept, "counts": {"map": 2}}


def test_a_hidden_word_that_has_no_row_to_remove_stops_the_report():
    with pytest.raises(TypeError, match="within a list"):
        remove_quotations(Row(word="secret"), {"secret"})
