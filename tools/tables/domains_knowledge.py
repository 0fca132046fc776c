"""Gather the word statistics of the domain splitter: frequencies, pairs, spelling, syllables."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pocketsphinx
import pypinyin
import wordfreq

from lmforge.core.arrays import Bytes
from lmforge.normalize.domains.features import FACT_UNIT, FACTS, LETTERS, MAX_WORD_LENGTH, Knowledge
from tools.tables.script import read_column

Name = list[str]  # a domain name as words and single letters

FOREIGN_LANGUAGES = ("de", "es", "fr", "id", "it", "nl", "pt", "sv", "tr")
MIN_FOREIGN_ZIPF = 3.0
MAX_PAIRS = 250_000
MAX_PAIRED_WORDS = 8000
WORD = re.compile(f"[a-z]{{1,{MAX_WORD_LENGTH}}}")
# The shape of a syllable in the Hong Kong government's romanisation, and the surnames outside it.
HONG_KONG_SYLLABLE = re.compile(
    "(ch|ts|sh|kw|ng|[fhklmnpstwy])"
    "(a[iumnptk]?|ang|e[ik]?|eng|i[umnptk]?|ing|o[inkt]?|ong|u[inkt]?|ung|eun?g|euk|ue[nt]?)"
    "|ng|au|on|oi|sze|tsz|tze|lee|yee|chow|woo|foo|kee|mee"
)
SPHINX = Path(pocketsphinx.get_model_path()) / "en-us"


def zipf_frequencies(language: str) -> dict[str, float]:
    """Return wordfreq's Zipf frequencies for a language, with words folded to a to z."""
    found: dict[str, float] = {}
    for word, share in wordfreq.get_frequency_dict(language).items():
        plain = re.sub("['\u0300-\u036f]", "", unicodedata.normalize("NFD", word))
        if WORD.fullmatch(plain):
            found[plain] = found.get(plain, 0) + share
    return {word: 9 + math.log10(share) for word, share in found.items()}


def log_counts(words: Iterable[str]) -> dict[str, float]:
    """Return log(1 + count) for each word of a to z."""
    return {word: math.log1p(n) for word, n in Counter(words).items() if WORD.fullmatch(word)}


def dictionary_words() -> tuple[set[str], set[str]]:
    """Return CMUdict's words, and those of them that it reads letter by letter."""
    entries = [line.split(" ", 1) for line in read_column(SPHINX / "cmudict-en-us.dict")]
    names = {word: phones for word, phones in entries if len(word) == 1} | {"a": "EY"}
    words = [(re.sub(r"\(\d\)|'", "", word), phones) for word, phones in entries]
    words = [(word, phones) for word, phones in words if WORD.fullmatch(word)]
    spelled = {word for word, phones in words if phones == " ".join(names[c] for c in word)}
    return {word for word, _ in words}, spelled


def pinyin_words() -> Iterator[tuple[Name, float]]:
    """Yield common Chinese words as toneless Pinyin syllables, with their relative frequencies."""
    for word in wordfreq.top_n_list("zh", 20_000):
        syllables = pypinyin.lazy_pinyin(word, errors="ignore")
        if syllables:
            yield syllables, wordfreq.get_frequency_dict("zh")[word]


def hong_kong_names(wikipedia: list[str]) -> list[Name]:
    """Return the romanised names in Cantonese Wikipedia, such as Tsim Sha Tsui and Chan Tai-man."""
    names = set()
    for paragraph in wikipedia:
        for phrase in re.findall("[A-Z][a-z]+(?:[ -][A-Za-z][a-z]+)+", paragraph):
            words = re.split("[ -]", phrase.lower())
            fits = [bool(HONG_KONG_SYLLABLE.fullmatch(word)) for word in words]
            if len(words) <= 4 and sum(fits) >= max(2, len(words) - 1):
                names.add(tuple(words))
    return [list(name) for name in sorted(names)]


def spoken_pairs(words: list[str]) -> Iterator[tuple[tuple[str, str], float]]:
    """Yield the bigrams that beat chance in PocketSphinx's model, with log10 probabilities."""
    model = pocketsphinx.NGramModel.readfile(str(SPHINX / "en-us.lm.bin"))
    unit = math.log10(1.0001)  # the model's scores are logarithms to this base
    scores = {word: model.prob([word]) for word in words}
    unigrams = {word: score for word, score in scores.items() if score * unit > -9}
    for first in unigrams:
        for second, unigram in unigrams.items():
            bigram = model.prob([second, first])
            if bigram > unigram:
                yield (first, second), (unigrams[first] + bigram) * unit


def word_pairs(queries: list[str], english: Mapping[str, float]) -> dict[tuple[str, str], float]:
    """Return the affinities of the bigrams that most exceed chance, in speech or in the queries."""
    shares = dict(spoken_pairs(sorted(english, key=lambda w: -english[w])[:MAX_PAIRED_WORDS]))
    counts = Counter(pair for query in queries for pair in pairwise(query.split()))
    total = counts.total()
    for pair, count in counts.items():
        shares[pair] = max(shares.get(pair, -99), math.log10((count - 0.8) / total))
    affinity = {
        (a, b): share - (english[a] - 9) - (english[b] - 9)
        for (a, b), share in shares.items()
        if a in english and b in english
    }
    ranked = sorted(affinity, key=lambda pair: -(10 ** shares[pair]) * affinity[pair])[:MAX_PAIRS]
    return {pair: 1 + min(affinity[pair], 5) for pair in ranked}


def letter_costs(words: Iterable[str]) -> Bytes:
    """Return the quantised costs of a Witten-Bell letter 4-gram that counts each word once."""
    text = "".join(f"```{word}" for word in words) + "`"  # ` comes just before a
    codes = np.frombuffer(text.encode(), dtype=np.uint8) - ord("`")
    counts = np.zeros((LETTERS,) * 4)
    np.add.at(counts, (codes[:-3], codes[1:-2], codes[2:-1], codes[3:]), 1)
    counts[:, :, 0, 0] = 0
    model = np.full(LETTERS, 1 / LETTERS)
    for forgotten in (3, 2, 1, 0):
        seen = counts.sum(axis=tuple(range(forgotten)))
        reserve = 4 * (seen > 0).sum(axis=-1, keepdims=True) + 1
        model = (seen + reserve * model) / (seen.sum(axis=-1, keepdims=True) + reserve)
    # Coarse steps compress far better, and lose nothing.
    return np.asarray((np.rint(-2 * np.log(model)) / 2 / FACT_UNIT).clip(0, 120), dtype=np.uint8)


def name_facts(names: list[Name]) -> dict[str, dict[str, float]]:
    """Return the log counts of words, acronyms and two-word phrases in split domain names."""
    words = [word for name in names for word in name]
    runs = (
        "".join(run) for name in names for lone, run in groupby(name, lambda w: not w[1:]) if lone
    )
    return {
        "word_in_names": log_counts(words),
        "acronym_in_names": log_counts(runs),
        "phrase_in_names": log_counts(
            a + b for name in names for a, b in pairwise(name) if a[1:] or b[1:]
        ),
    }


def with_facts(known: Knowledge, facts: Mapping[str, Mapping[str, float]]) -> Knowledge:
    """Return a copy of the statistics with these facts replaced. Unlisted words are ignored."""
    table = known.facts.copy()
    for fact, values in facts.items():
        words = np.array(list(values), dtype=known.words.dtype)
        rows = np.minimum(np.searchsorted(known.words, words), len(table) - 1)
        listed = known.words[rows] == words
        table[:, FACTS.index(fact)] = 0
        scaled = np.rint(np.array(list(values.values())) / FACT_UNIT)
        table[rows[listed], FACTS.index(fact)] = scaled[listed]
    return replace(known, facts=table)


def gather_knowledge(data: Path, names: list[Name], romanized: list[Name]) -> Knowledge:
    """Return the word statistics, but for the facts that `name_facts` gives.

    Args:
        data: The folder of public data.
        names: Split domain names. Their words only get their rows.
        romanized: Hong Kong names, from `hong_kong_names`.
    """
    english = zipf_frequencies("en")
    foreign: dict[str, float] = {}
    for language in FOREIGN_LANGUAGES:
        for word, zipf in zipf_frequencies(language).items():
            if zipf >= MIN_FOREIGN_ZIPF and zipf > foreign.get(word, 0):
                foreign[word] = zipf
    listed, spelled = dictionary_words()
    queries = [query.lower() for query in read_column(data / "queries/english.txt.gz")]
    latin = re.findall("[A-Za-zÀ-ɏ]+", "\n".join(read_column(data / "text/yue_wikipedia.txt.gz")))
    pinyin: dict[str, float] = {}
    for syllables, share in pinyin_words():
        for syllable in syllables:
            pinyin[syllable] = pinyin.get(syllable, 0) + share
    facts = {
        "english": english,
        "foreign": {word: round(2 * zipf) / 2 for word, zipf in foreign.items()},
        "in_dictionary": dict.fromkeys(listed, 3.0),
        "spelled_in_dictionary": dict.fromkeys(spelled, 3.0),
        "in_queries": log_counts(word for query in queries for word in query.split()),
        "in_wikipedia": log_counts(word.lower() for word in latin if not word.isupper()),
        "capitals_in_wikipedia": log_counts(word.lower() for word in latin if word.isupper()),
        "pinyin": {s: max(7 + math.log10(n), 1) for s, n in pinyin.items() if WORD.fullmatch(s)},
        "hong_kong": log_counts(
            word for name in romanized for word in name if HONG_KONG_SYLLABLE.fullmatch(word)
        ),
    }
    words = sorted({""}.union(*facts.values(), *name_facts(names).values()))
    row = {word: number for number, word in enumerate(words)}
    pairs = {row[a] * len(words) + row[b]: n for (a, b), n in word_pairs(queries, english).items()}
    pairs = dict(sorted({0: 0.0, **pairs}.items()))
    known = Knowledge(
        words=np.array(words, dtype=f"S{MAX_WORD_LENGTH}"),
        facts=np.zeros((len(words), len(FACTS)), dtype=np.uint8),
        pairs=np.array(list(pairs), dtype=np.int64),
        affinities=(np.rint(2 * np.array(list(pairs.values()))) / 2 / FACT_UNIT).astype(np.uint8),
        letter_costs=letter_costs(word for word in english if word not in spelled and word[3:]),
    )
    return with_facts(known, facts)
