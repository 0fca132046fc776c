"""Cantonese terms: words that are far more frequent in Cantonese than in Standard Chinese."""

from functools import cache
from importlib.resources import files

from lmforge.core.han import is_han, mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.tokenize.units import word_tokenizer


@cache
def cantonese_terms() -> frozenset[str]:
    table = (files("lmforge.translate") / "data" / "cantonese_terms.tsv").read_text("utf-8")
    return frozenset(row.split("\t")[0] for row in table.splitlines() if not row.startswith("#"))


def term_mask(spoken: str) -> list[bool]:
    """For each Han character and each other word of the text, whether it is part of a term."""
    terms, words = cantonese_terms(), word_tokenizer(YUE_HK)
    in_term = (word in terms for word in words.tokenize(spoken) for c in word if is_han(c))
    return [is_han(token) and next(in_term) for token in mixed_tokens(spoken)]
