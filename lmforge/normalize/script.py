"""Simplified and mixed text to the locale's script."""

from functools import cache

import opencc

from lmforge.core.locale import Locale
from lmforge.normalize.spelling import settle


@cache
def _converter(script: str) -> opencc.OpenCC:
    return opencc.OpenCC({"traditional": "s2t", "simplified": "t2s"}[script])


def convert(text: str, locale: Locale) -> str:
    """The text in the locale's script and spelling."""
    return settle("\0".join(map(_converter(locale.script).convert, text.split("\0"))), locale)
