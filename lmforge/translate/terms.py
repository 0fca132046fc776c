"""Cantonese terms: words that are far more frequent in Cantonese than in Standard Chinese."""

from functools import cache
from importlib.resources import files

from lmforge.core.han import is_han, split_mixed_tokens
from lmforge.core.locale import YUE_HK
from lmforge.tokenize.units import make_word_tokenizer


@cache
def load_cantonese_terms() -> frozenset[str]:
    """Return the shipped set of Cantonese terms, such as 係 and 唔."""
    table = (files("lmforge.translate") / "data" / "cantonese_terms.tsv").read_text("utf-8")
    return frozenset(row.split("\t")[0] for row in table.splitlines() if not row.startswith("#"))


def mark_terms(spoken: str) -> list[bool]:
    """Return, for each Han character and each other word, whether it is in a Cantonese term.

    Args:
        spoken: Text in spoken form.
    """
    terms = load_cantonese_terms()
    tokenizer = make_word_tokenizer(YUE_HK)
    in_term = (word in terms for word in tokenizer.tokenize(spoken) for c in word if is_han(c))
    return [is_han(token) and next(in_term) for token in split_mixed_tokens(spoken)]
