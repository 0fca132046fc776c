"""The export of hotwords: the phrases that a recogniser most needs to be told of.

A phrase is worth the errors that it is expected to cause: its frequency, times the probability
that a general recogniser misses it. The listed names come first, and the logs' commonest whole
queries fill the places that are left.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import accumulate, combinations
from pathlib import Path
from typing import NamedTuple

from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import PhraseFrequencies, estimate_name_frequencies
from lmforge.builds.prompts import read_prompts
from lmforge.core.cmudict import load_cmudict
from lmforge.core.errors import InputError
from lmforge.core.han import HAN, is_han, split_mixed_tokens
from lmforge.core.locale import Locale
from lmforge.export.homophones import estimate_miss_probability
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.phrase_writer import PhraseWriter
from lmforge.graph.storage import save_lines
from lmforge.lexicon.dictionary import load_dictionary

DEFAULT_LIMIT = 1000
MAX_PROMPT_BYTES = 360  # Whisper reads a prompt's last 223 tokens
MIN_QUERY_MISS_PROBABILITY = 0.5
MIN_COMMON_WORD_FREQUENCY = 1e-5  # in the dictionary's counts. Any recogniser knows such a word
# Estimates, for want of a recogniser's errors on English to measure them by.
_ENGLISH_MISS_PROBABILITY = {"in CMUdict": 0.05, "new": 0.8}

_NUMERALS = frozenset("零〇一二三四五六七八九十廿卅百千萬万億亿兩两")
_INITIALS = re.compile(r"(?<![a-z'])[a-z](?: [a-z])+(?![a-z'])")
_HAN_RUN_OR_WORD = re.compile(f"[{HAN}]+|[^{HAN}\\s]+")


class Hotword(NamedTuple):
    """A phrase to favour.

    Attributes:
        spoken: Its spoken form, in the build's script.
        written: A name as its list wrote it. For a query, the spoken form with its initials joined.
        frequency: A name's occurrences for each token of the build's text, or a query's count.
        miss_probability: The estimated probability that a general recogniser gets it wrong.
    """

    spoken: str
    written: str
    frequency: float
    miss_probability: float


def write_hotwords(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write the best phrases with scores for sherpa-onnx, as a plain list, and as a prompt.

    Raises:
        UserError: The build predates the privacy threshold, or has no phrase that the recogniser
            can write.
    """
    limit = options.limit or DEFAULT_LIMIT
    writer = PhraseWriter(build.locale, options)
    chosen: dict[str, Hotword] = {}
    missing = []
    for hotword in rank_hotwords(build):
        spelled = writer.spell(hotword.spoken)
        if spelled is None:
            missing.append(hotword.written)
        else:
            chosen.setdefault(spelled, hotword)
        if len(chosen) == limit:
            break
    if not chosen and missing:
        problem = f"these tokens spell none of the build's phrases, such as {missing[0]}"
        raise InputError(f"{problem}; give the recogniser's own list", options.tokens)
    if not chosen:
        problem = "it has no names, and no query that enough people typed and a recogniser may miss"
        raise InputError(f"{problem}; build it again with a list of names", build.path)

    # sherpa-onnx adds the score for each token. Its own default is 1.5.
    lines = (f"{text} :{1 + hotword.miss_probability:.1f}" for text, hotword in chosen.items())
    save_lines(folder / "hotwords.txt", lines)
    written = writer.convert_each([" ".join(each.written.split()) for each in chosen.values()])
    save_lines(folder / "phrases.txt", chosen if options.tokens else written)
    save_lines(folder / "prompt.txt", [_make_prompt(written)])
    listed = {name.spoken for name in build.names()}
    num_names = sum(hotword.spoken in listed for hotword in chosen.values())
    summary = f"{len(chosen) - num_names:,} queries, in {writer.script.capitalize()} characters"
    if listed:
        summary = f"{num_names:,} of {len(listed):,} listed names and {summary}"
    return ExportResult(summary, missing=tuple(missing))


def rank_hotwords(build: BuildDir) -> Iterator[Hotword]:
    """Yield the build's listed names, and then its queries, each group by expected errors.

    A query is left out if it is unlikely to be missed, or holds a phrase that came before it.

    Raises:
        UserError: The build predates the privacy threshold, or its model has only unigrams.
    """

    def judge(spoken: str, written: str, frequency: float) -> Hotword:
        right = 1.0
        for part in _HAN_RUN_OR_WORD.findall(spoken):
            if is_han(part):
                right *= 1 - estimate_miss_probability(part, build.locale)
            else:
                kind = "in CMUdict" if part in load_cmudict() else "new"
                right *= 1 - _ENGLISH_MISS_PROBABILITY[kind]
        return Hotword(spoken, written, frequency, 1 - right)

    names = estimate_name_frequencies(build, PhraseFrequencies.of(build))
    yield from _sort_by_worth(judge(name.spoken, name.written, names[name]) for name in names)

    queries = (
        judge(text, _join_initials(text), count)
        for text, count in read_prompts(build).items()
        if not _is_commonplace(text, build.locale)
    )
    covered = {tuple(split_mixed_tokens(name.spoken)) for name in names}
    for query in _sort_by_worth(queries):
        tokens = tuple(split_mixed_tokens(query.spoken))
        spans = (tokens[start:end] for start, end in combinations(range(len(tokens) + 1), 2))
        if query.miss_probability >= MIN_QUERY_MISS_PROBABILITY and covered.isdisjoint(spans):
            covered.add(tokens)
            yield query


def _is_commonplace(spoken: str, locale: Locale) -> bool:
    """Return whether a query is a single character, a common word, or mostly a number."""
    dictionary = load_dictionary(locale)
    count = int(dictionary.rows[spoken][1]) if spoken in dictionary.rows else 0
    num_numerals = sum(character in _NUMERALS for character in spoken)
    is_common_word = count > 0 and count >= MIN_COMMON_WORD_FREQUENCY * dictionary.total
    return len(spoken) < 2 or is_common_word or 2 * num_numerals >= len(spoken)


def _join_initials(spoken: str) -> str:
    """Return spoken form with its spelled letters as people write them: PSG for `p s g`."""
    return _INITIALS.sub(lambda letters: letters[0].replace(" ", "").upper(), spoken)


def _sort_by_worth(hotwords: Iterable[Hotword]) -> list[Hotword]:
    return sorted(hotwords, key=lambda h: (-h.frequency * h.miss_probability, -h.frequency, h))


def _make_prompt(phrases: list[str]) -> str:
    """Return as many of the first phrases as fit a prompt. The best is last, safe from a cut."""
    sizes = accumulate(len(f"{phrase}，".encode()) for phrase in phrases)
    count = sum(size <= MAX_PROMPT_BYTES for size in sizes)
    return "，".join(reversed(phrases[:count]))
