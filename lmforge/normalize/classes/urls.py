"""Span rules for URLs, search operators and markup, of which only a host name is said."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from lmforge.core.han import HAN
from lmforge.grammars.tables import read_word_sets
from lmforge.normalize.classes.patterns import any_of
from lmforge.normalize.context import Line, SpanRule
from lmforge.normalize.domains.split import UrlWords, split_labels
from lmforge.normalize.spans import ENGLISH, Span, make_span, make_symbol_span

if TYPE_CHECKING:
    from tldextract import TLDExtract

_LISTS = read_word_sets("urls")
_VOWELS = frozenset("aeiouy")
_FLAGS = re.IGNORECASE | re.ASCII

# People mistype schemes in every way: http;//, http//:, http:\\.
_SCHEME = r"(?:(?:https?|ftp)[:：;；/\\]{2,4} ?|[a-z][a-z0-9]{1,11}[:：]//|https?[:：])"
_LABEL = r"[a-z0-9][a-z0-9_-]{0,62}"
_HOST = rf"{_LABEL}(?:\.{_LABEL}){{1,8}}|www(?:[.。,，]{_LABEL}){{2,4}}"
_URL = re.compile(
    rf"(?<![a-z0-9])(?P<scheme>{_SCHEME}(?:[\w.%:-]{{1,80}}@)?)?(?P<host>(?!www[。,，]){_HOST})",
    _FLAGS,
)
# Han characters belong to a URL where they open or close one of its parts. A + in a path may be a
# log's space, so it belongs only if more of a URL follows.
_PART = rf"(?:(?<=[/=#_+-])[{HAN}]+|[{HAN}]{{1,40}}(?=[\w-]{{0,40}}/))"
_PATH = rf"[/\\](?:[!$-*,->@-~]|\+(?=[!-~]{{0,80}}[/.=%])|{_PART})*"
_PARAMETERS = rf"[?#](?=[!-~])(?:[!-~]|{_PART})*"
_TAIL = re.compile(rf"(?:[:：]\d{{2,5}}(?!\d))?(?:{_PATH})?(?:{_PARAMETERS})?", re.ASCII)


def _url(match: re.Match[str], line: Line) -> Span | None:
    """Classify a URL with its port, path and parameters, if its labels make a host name."""
    labels = re.split("[.。,，]", match["host"])
    has_prefix = bool(match["scheme"]) or labels[0].lower() == "www"
    has_path = line.character(match.end()) == "/"
    # A sentence may run on after the name, as in example.com.Then
    sizes = range(len(labels), 1, -1)
    host_sizes = (size for size in sizes if _is_host(labels[:size], has_prefix or has_path))
    size = next(host_sizes, len(labels) if has_prefix else 0)
    if not size:
        return None
    host = ".".join(labels[:size])
    tail = _TAIL.match(line.text, match.start("host") + len(host))
    assert tail
    return make_span("url", line.text[match.start() : tail.end()], line.locale.language, host=host)


def _is_host(labels: list[str], expected: bool) -> bool:
    """Return True if the labels end in a suffix that makes them a host name.

    Args:
        labels: The parts between the dots.
        expected: Whether a scheme, `www` or a path shows a URL, so that any public suffix will do.
    """
    last = labels[-1].lower()
    if last in _LISTS["suffix"]:
        is_stock = (
            len(labels) == 2 and labels[0].isdigit() and len(labels[0]) in (4, 5) and last == "hk"
        )
        is_sentence = labels[-1].istitle() and last not in ("com", "net", "org", "cn", "hk")
        return expected or not (is_stock or is_sentence)
    if not last.isalpha() or not (expected or len(labels) > 2):
        return False
    suffix = _suffixes()(".".join(labels).lower()).suffix
    return bool(suffix) and (expected or "." in suffix)


@cache
def _suffixes() -> "TLDExtract":
    """Return a parser with tldextract's bundled public suffix list, which fetches nothing."""
    from tldextract import TLDExtract

    return TLDExtract(suffix_list_urls=(), cache_dir=None)


def _silent(match: re.Match[str], line: Line) -> Span:
    """Classify the match as text that is not said."""
    return Span("silent", match[0], ENGLISH)


_VALUE = r"[!-*,-~]"
_OPERATOR = re.compile(
    rf"(?<![a-z0-9])(?:(?-i:{any_of(_LISTS['operator'])})[:：]{_VALUE}+"
    rf"|(?:site|inurl|filetype)[:：][ +]?(?:{_VALUE}+|[{HAN}]*)"
    rf"|(?:{any_of(_LISTS['prefix'])})[:：])",
    _FLAGS,
)

LINKS: list[SpanRule] = [
    (_OPERATOR, _silent),
    (re.compile(r"(?<![a-z0-9])(?:magnet:\?|(?:ed2k|thunder|file)://)\S*", _FLAGS), _silent),
    (_URL, _url),
    (re.compile(rf"(?<![a-z0-9]){_SCHEME}(?:{_VALUE}|{_PART})*", _FLAGS), _silent),
]
ESCAPES: SpanRule = (re.compile(r"(?:%[0-9A-F]{2}){2,}", _FLAGS), _silent)
_TAG = rf"/?(?:{any_of(_LISTS['markup'])})(?:=[^\]>]{{0,200}}| ?/)?"
MARKUP: SpanRule = (re.compile(rf"<{_TAG}>|\[{_TAG}\]", _FLAGS), _silent)


def split_hosts(urls: Iterable[Span], url_words: UrlWords) -> dict[Span, list[Span]]:
    """Return the spans of each URL's host name: www.hk01.com gives www, dot, h, k, 01, dot, com.

    Args:
        urls: Spans of the class `url`.
        url_words: A log's words and their counts, which help to split the labels.
    """
    hosts = {url: dict(url.fields)["host"].split(".") for url in urls}
    labels = (label for host in hosts.values() for label in host)
    parts = split_labels(labels, url_words)
    return {url: list(_classify_host(host, parts, url.language)) for url, host in hosts.items()}


def _classify_host(labels: list[str], parts: dict[str, list[str]], language: str) -> Iterator[Span]:
    """Yield the spans of a host name, given its labels and the parts of each."""
    dot = make_symbol_span(".", "dot", language)
    for index, label in enumerate(labels):
        if index:
            yield dot
        if index and label.lower() in _LISTS["word"]:
            yield Span("word", label, ENGLISH)
        elif label.isalpha() and (label.lower() == "www" or (index and len(label) == 2)):
            yield Span("letters", label, ENGLISH)
        else:
            for part in parts[label]:
                if part.isdigit():
                    yield Span("host_number", part, language)
                else:
                    is_sayable = not _VOWELS.isdisjoint(part) or part in _LISTS["short"]
                    yield Span("word" if is_sayable else "letters", part, ENGLISH)
