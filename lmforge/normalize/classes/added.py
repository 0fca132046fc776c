"""Span rules for the units, currencies, names and acronyms that a user adds to the word lists."""

import re
from collections.abc import Mapping
from functools import partial

from lmforge.grammars.tables import Additions, list_added_forms, list_written_forms
from lmforge.normalize.classes.amounts import make_currency_rules, make_unit_rule
from lmforge.normalize.classes.names import stands_alone
from lmforge.normalize.classes.patterns import any_of, compile_pattern
from lmforge.normalize.classes.symbols import make_rate_rule
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.spans import ENGLISH, Span, make_span

CLASS_BY_CAPITALS_LABEL = {"spelled": "letters", "word": "word"}


def make_added_rules(additions: Additions) -> list[SpanRule]:
    """Return the rules that find a user's forms. They are tried before the shipped rules."""
    rules: list[SpanRule] = []
    names = {(a.form, a.column): a.value for a in additions if a.list_name == "names"}
    if names:
        forms = any_of(_with_capitals(list_added_forms(additions, "names")))
        whole = rf"(?:{forms})(?!(?<=[a-z])[a-z]|(?<=\d)\d)"
        rules.append((compile_pattern(whole), partial(_name, names)))
    # A form that is shipped has its rule already, and only its reading changes.
    units = _with_capitals(list_added_forms(additions, "units") - list_written_forms("units"))
    if units:
        rules += [make_unit_rule(units), make_rate_rule(units)]
    currencies = _with_capitals(
        list_added_forms(additions, "currencies") - list_written_forms("currencies")
    )
    if currencies:
        rules += make_currency_rules(currencies)
    labels = {a.form: a.value for a in additions if a.list_name == "capitals"}
    if labels:
        word = rf"(?<![a-z])(?P<stem>{any_of(labels)})(?:'s)?(?![a-z'])"
        rules.append((compile_pattern(word), partial(_acronym, labels)))
    return rules


def list_added_initials(additions: Additions) -> set[str]:
    """Return the characters at which the span of a user's name or currency starts."""
    forms = list_added_forms(additions, "names") | list_added_forms(additions, "currencies")
    return {form[0] for form in _with_capitals(forms)}


def _with_capitals(forms: frozenset[str]) -> frozenset[str]:
    """Return the forms and their capitals, since patterns ignore case only in ASCII: kω, KΩ."""
    return forms | {form.upper() for form in forms if form.upper().lower() == form}


def _name(readings: Mapping[tuple[str, str], str], match: re.Match[str], line: Line) -> Span | None:
    """Classify a name, given the readings by form and language, unless it is part of more."""
    language = ENGLISH if line.is_english else line.locale.language
    spoken = readings.get((match[0].lower(), language))
    if spoken is None or not stands_alone(line, *match.span()):
        return None
    return make_span("name", match[0], language, spoken=spoken)


def _acronym(labels: Mapping[str, str], match: re.Match[str], line: Line) -> Span:
    """Classify letters as spelled or as a word, given the label of each form."""
    return Span(CLASS_BY_CAPITALS_LABEL[labels[match["stem"].lower()]], match[0], ENGLISH)
