"""Sentence splitting for prose."""

import re

_CLOSING = "」』”\"'）)》】"
_SENTENCE_END = re.compile(
    rf"""(?: [。！？；…]+
           | [!?;] (?![!-~])               # not inside a URL
           | (?<=[a-z]{{2}}) \. (?=\ [A-Z])  # an English full stop, unless it shortens a word
           | (?<=[^\x00-\x7f]) \.{{1,6}} (?![!-~])
         ) [{_CLOSING}]*""",
    re.VERBOSE,
)
_ABBREVIATION = re.compile(r"\b(?:mrs?|ms|dr|prof|st|mt|no|vs|jr|sr|co|inc|ltd|vol|feat)$", re.I)


def split_sentences(written: str) -> list[str]:
    """Return the sentences of a paragraph, each with its closing punctuation.

    Args:
        written: Cleaned text. Its numbers, URLs and abbreviations (`Mr. Chan`) are not split.
    """
    sentences = []
    start = 0
    for end in _SENTENCE_END.finditer(written):
        if end[0] == "." and _ABBREVIATION.search(written, max(0, end.start() - 5), end.start()):
            continue
        sentences.append(written[start : end.end()])
        start = end.end()
    sentences.append(written[start:])
    return [sentence.strip() for sentence in sentences if sentence.strip()]
