"""What counts as a Han character, and the unit that error rates and perplexities share."""

import re

# The inside of a character class: 〇, the unified ideographs, and the compatibility block.
HAN = "\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"

_HAN_CHARACTER = re.compile(f"[{HAN}]")
_MIXED_TOKEN = re.compile(f"[{HAN}]|[^{HAN}\\s]+")
_SPACE_BY_HAN = re.compile(f" (?:(?<=[{HAN}] )|(?=[{HAN}]))")


def is_han(word: str) -> bool:
    """Return whether the word starts with a Han character."""
    return _HAN_CHARACTER.match(word) is not None


def split_mixed_tokens(text: str) -> list[str]:
    """Return the tokens of code-mixed text: each Han character, and each other word whole."""
    return _MIXED_TOKEN.findall(text)


def join_words(words: list[str]) -> str:
    """Join words into spoken form, which has spaces only between Latin words."""
    return _SPACE_BY_HAN.sub("", " ".join(words))
