"""Group hypotheses into n-best lists, and normalise transcripts for scoring."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from lmforge.core.drops import Dropped
from lmforge.core.han import HAN, is_han, join_words, split_mixed_tokens
from lmforge.core.locale import CMN_CN, Locale
from lmforge.metrics.error_rate import Terms
from lmforge.normalize.normalizer import Normalizer
from lmforge.normalize.script.convert import convert, convert_each
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.translate.terms import mark_terms

MAX_CONVERTED_SHARE = 0.05  # of the characters in a file that is in the locale's own script

_TERMS = {"yue": mark_terms}
_NOT_SPEECH = re.compile(r"<[^<>\s]+>|\[[A-Za-z_-]+\]|▁")  # <unk>, [noise], a word-start mark
_WORD = re.compile(f"[{HAN}]|[^\\W_{HAN}]+(?:'[^\\W_{HAN}]+)*")
_RANKED = re.compile(r"(.+)-(\d+)")
_CLAUSE = re.compile(r".{1,150}(?:[。！？；，]|[.,!?;] |$)|.{1,150} |.{1,150}")


def group_nbest_lists(
    hypotheses: Mapping[str, str], ids: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return each utterance's hypotheses, best first.

    Kaldi numbers the ids of an n-best list: utt-1, utt-2 and so on. An id that is itself among
    the references' `ids` is never taken apart.
    """
    ranked: dict[str, dict[int, str]] = {}
    for key, text in hypotheses.items():
        match = None if key in ids else _RANKED.fullmatch(key)
        if match and match[1] in ids:
            ranked.setdefault(match[1], {})[int(match[2])] = text
        else:
            ranked.setdefault(key, {})[-1] = text
    return {key: [texts[rank] for rank in sorted(texts)] for key, texts in ranked.items()}


def normalize_for_scoring(text: str, normalizer: Normalizer) -> str:
    """Return the usual spoken form of a transcript, without tags such as `[noise]`.

    What the normaliser would drop from a log is still scored, word for word.
    """
    words = []
    for clause in normalizer.written_each(split_transcript(text)):
        readings = normalizer.readings(clause, keep_personal=True)
        if isinstance(readings, Dropped):
            words += extract_literal_words(clause)
        else:
            words += split_mixed_tokens(readings[0].text)
    return join_words(words)


def split_transcript(text: str) -> list[str]:
    """Return a transcript's speech in query-length parts, which the normaliser expects."""
    # Many recognisers write English in capitals, which the normaliser might spell out.
    text = join_words(_NOT_SPEECH.sub(" ", text).lower().split())
    return _CLAUSE.findall(text)


def extract_literal_words(text: str) -> list[str]:
    """Return the Han characters and other words of a text that has no spoken form."""
    return _WORD.findall(text)


def is_other_script(texts: Sequence[str], locale: Locale) -> bool:
    """Return True if the texts are Simplified where the locale is Traditional, or the reverse."""
    characters = 0
    changed = 0
    for text, in_script in zip(texts, convert_each(texts, locale), strict=True):
        own = list(filter(is_han, canonicalize_variants(text, locale)))
        converted = list(filter(is_han, in_script))
        characters += len(own)
        changed += sum(a != b for a, b in zip(own, converted, strict=False))
    return changed > MAX_CONVERTED_SHARE * characters


@cache
def to_simplified(token: str) -> str:
    """Return a token in Simplified script, the only one that both scripts convert to safely."""
    return convert(token, CMN_CN)


def get_term_marker(locale: Locale) -> Terms | None:
    """Return the function that marks a locale's dialect words, or None if it has none."""
    return _TERMS.get(locale.language)
