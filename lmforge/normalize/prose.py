"""Prose into sentences."""

import re

_CLOSING = "」』”\"'）)》】"
_END = re.compile(
    rf"""(?: [。！？；…]+
           | [!?;] (?![!-~])               # not inside a URL
           | (?<=[a-z]{{2}}) \. (?=\ [A-Z])  # an English full stop, unless it shortens a word
           | (?<=[^\x00-\x7f]) \.{{1,6}} (?![!-~])
         ) [{_CLOSING}]*""",
    re.VERBOSE,
)
_SHORTENED = re.compile(r"\b(?:mrs?|ms|dr|prof|st|mt|no|vs|jr|sr|co|inc|ltd|vol|feat)$", re.I)


def split_sentences(written: str) -> list[str]:
    """Each sentence with its closing punctuation. Numbers, URLs and `Mr. Chan` stay whole."""
    sentences, start = [], 0
    for end in _END.finditer(written):
        if end[0] == "." and _SHORTENED.search(written, max(0, end.start() - 5), end.start()):
            continue
        sentences.append(written[start : end.end()])
        start = end.end()
    sentences.append(written[start:])
    return [stripped for sentence in sentences if (stripped := sentence.strip())]
