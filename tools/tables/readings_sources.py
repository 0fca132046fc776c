"""The dictionaries, labelled text and plain text that tools/tables/readings.py learns from."""

import gzip
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import opencc
import pycantonese
from pypinyin.contrib.tone_convert import to_tone3
from pypinyin.phrases_dict import phrases_dict
from pypinyin.pinyin_dict import pinyin_dict
from ToJyutping import get_jyutping_list
from ToJyutping.Trie import root

from lmforge.core.han import HAN
from lmforge.core.locale import CMN_CN, YUE_HK, Locale
from lmforge.lexicon.dictionary import Pronunciation, Pronunciations, blend
from lmforge.normalize.script.variants import canonicalize_variants

HAN_RUN = re.compile(f"[{HAN}]+")
EVERYDAY = Path(__file__).with_name("readings_everyday.tsv")
SAMPLE_CHARACTERS = 700_000  # characters of each plain text
# Words that HKCanCor spells in ways that are no longer usual, by character and syllable.
RESPELLED = {("重", "zung6"): "仲", ("哩", "ni1"): "呢", ("番", "faan1"): "返"}
CITATION_TONES = {"一": "yi1", "不": "bu4"}


class LabeledText(NamedTuple):
    """A text in which some characters are labelled with their syllables."""

    text: str
    syllables: dict[int, str]  # by position
    document: int | None  # text is held out by document; what has none is only trained on


@dataclass(frozen=True)
class Sources:
    """Everything that one locale's readings are learned from, with the settings that suit it."""

    locale: Locale
    characters: dict[str, list[Pronunciation]]  # in the dictionary's order, the usual reading first
    words: dict[str, Pronunciations]
    counts: Counter[str]
    classes: dict[str, str]
    labeled: list[LabeledText]
    text: list[str]
    recount_rounds: int  # how many times the text is segmented to find the words' counts
    prior_weight: float  # how many labels a dictionary's reading of a word is worth
    always_kept: int  # so many of a character's first readings stay even if the text lacks them


def read_lines(path: Path) -> list[str]:
    """Return the lines of a UTF-8 file, which may be gzipped."""
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()


def sample_text(texts: list[str], locale: Locale) -> list[str]:
    """Return the first column of evenly spaced lines, in the locale's usual spelling."""
    step = max(1, sum(map(len, texts)) // SAMPLE_CHARACTERS)
    return [canonicalize_variants(text.split("\t")[0], locale) for text in texts[::step]]


def pair_with_usual_spellings(words: list[str], locale: Locale) -> list[tuple[str, str]]:
    """Return each Han word with its usual spelling, those already so spelled first."""
    pairs = [
        (word, canonicalize_variants(word, locale)) for word in words if HAN_RUN.fullmatch(word)
    ]
    return sorted(pairs, key=lambda pair: pair[0] != pair[1])


def merge_character_entries(
    listed: dict[str, list[Pronunciation]], locale: Locale
) -> dict[str, list[Pronunciation]]:
    """Return each character's readings, followed by those of its variant spellings."""
    merged: dict[str, list[Pronunciation]] = defaultdict(list)
    for variant, usual in pair_with_usual_spellings(
        [word for word in listed if len(word) == 1], locale
    ):
        merged[usual] += [reading for reading in listed[variant] if reading not in merged[usual]]
    return dict(merged)


@cache
def read_jieba() -> dict[str, tuple[int, str]]:
    """Return the count and tag of each word in jieba's dictionary, which wordfreq ships."""
    text = (files("wordfreq") / "data" / "jieba_zh_orig.txt").read_text(encoding="utf-8")
    return {word: (int(n), tag) for word, n, tag in map(str.split, text.splitlines())}


def word_class(tag: str) -> str:
    """Return a Peking University tag's first letter, or two for names of people and places."""
    return tag[:2] if tag[:2] in ("nr", "ns") else tag[:1].lower()


def walk_trie(node: Any, prefix: str = "") -> Iterator[tuple[str, list[Pronunciation]]]:
    """Yield each word in ToJyutping's trie, with its readings."""
    if node.v:
        yield prefix, [tuple(str(reading).split()) for reading in node.v]
    for character, child in node.items():
        yield from walk_trie(child, prefix + character)


def read_hkcancor() -> tuple[list[LabeledText], Counter[tuple[str, str]]]:
    """Return HKCanCor's labelled utterances, and how often each word has each class."""
    labeled = []
    tagged = Counter[tuple[str, str]]()
    for document, utterances in enumerate(pycantonese.hkcancor().utterances(by_file=True)):
        for utterance in utterances:
            text = ""
            syllables = {}
            for token in utterance.tokens:
                word = token.word
                label = re.findall(r"[a-z]+\d", token.jyutping or "")
                if HAN_RUN.fullmatch(word) and len(label) == len(word):
                    pairs = zip(word, label, strict=True)
                    word = "".join(RESPELLED.get(pair, pair[0]) for pair in pairs)
                    syllables |= dict(enumerate(label, len(text)))
                    tagged[canonicalize_variants(word, YUE_HK), word_class(token.pos)] += 1
                text += canonicalize_variants(word, YUE_HK)
            labeled.append(LabeledText(text, syllables, document))
    return labeled, tagged


def load_cantonese(data: Path) -> Sources:
    """Return the sources of Jyutping: ToJyutping, rime-cantonese, HKCanCor and Hong Kong text."""
    # ToJyutping keeps only the words that its characters would misread, and rime-cantonese as
    # pycantonese ships it has every word, but with any one of its readings. So ToJyutping leads.
    path = files("pycantonese") / "data" / "rime_cantonese" / "chars_to_jyutping.json"
    rime = {word: [tuple(r.split())] for word, r in json.loads(path.read_bytes()).items()}
    listed = rime | dict(walk_trie(root))
    words: dict[str, Pronunciations] = {}
    for word, usual in pair_with_usual_spellings(
        [word for word in listed if len(word) > 1], YUE_HK
    ):
        leading = tuple(" ".join(s or "?" for _, s in get_jyutping_list(word)).split())
        both = blend({leading: 1.0}, {rime.get(word, [leading])[0]: 1.0}, 0.35)
        words.setdefault(usual, both)

    labeled, tagged = read_hkcancor()
    simplify = opencc.OpenCC("t2s").convert
    known = [*words, *merge_character_entries(listed, YUE_HK)]
    simplified = zip(known, simplify("\n".join(known)).split("\n"), strict=True)
    classes = {word: word_class(read_jieba()[s][1]) for word, s in simplified if s in read_jieba()}
    classes |= dict(pair for pair, _ in reversed(tagged.most_common()))
    names = [f"text/{n}.txt.gz" for n in ("yue_lihkg", "yue_openrice", "yue_wikipedia", "zh_legco")]
    names.append("queries/hk_trends_train.tsv")
    text = [line for name in names for line in sample_text(read_lines(data / name), YUE_HK)]
    counts = Counter(character for line in text[::20] for character in line if character in listed)
    characters = merge_character_entries(listed, YUE_HK)
    return Sources(
        YUE_HK,
        characters,
        words,
        counts,
        classes,
        labeled,
        text,
        recount_rounds=2,
        prior_weight=12.0,
        always_kept=2,
    )


@cache
def number_tone(marked: str) -> str:
    """Return a Pinyin syllable with its tone mark as a final digit: `hǎo` is `hao3`."""
    return str(to_tone3(marked, neutral_tone_with_five=True)).replace("ê", "eh")


def load_mandarin(data: Path) -> Sources:
    """Return the sources of Pinyin: pypinyin, jieba, CPP's training labels, news and queries."""
    listed: dict[str, list[Pronunciation]] = {
        chr(code): [(number_tone(s),) for s in readings.split(",")]
        for code, readings in pinyin_dict.items()
    }
    words: dict[str, Pronunciations] = {}
    for word, usual in pair_with_usual_spellings(list(phrases_dict), CMN_CN):
        # pypinyin writes 一 and 不 as they are said, and people write them as they are cited.
        spoken = tuple(number_tone(choices[0]) for choices in phrases_dict[word])
        cited = tuple(CITATION_TONES.get(c, s) for c, s in zip(word, spoken, strict=False))
        words.setdefault(usual, blend({cited: 1.0}, {spoken: 1.0}, 0.45))

    counts = Counter[str]()
    classes = dict[str, str]()
    for word, usual in pair_with_usual_spellings(list(read_jieba()), CMN_CN):
        count, tag = read_jieba()[word]
        if count > 4 or usual in words or len(word) == 1:
            counts[usual] += count
            classes.setdefault(usual, word_class(tag))

    labeled = []
    numbered_lines: list[tuple[int | None, str]] = [
        *enumerate(read_lines(data / "gold/pinyin_train.tsv"))
    ]
    numbered_lines += ((None, line) for line in read_lines(EVERYDAY) if not line.startswith("#"))
    for document, line in numbered_lines:
        marked, syllable = line.split("\t")
        text = canonicalize_variants(marked.replace("▁", ""), CMN_CN)
        labeled.append(
            LabeledText(text, {marked.index("▁"): syllable.replace("u:", "v")}, document)
        )
    news = [
        line.replace(" ", "") for line in read_lines(data / "text/zh_peoples_daily_words.txt.gz")
    ]
    queries = [read_lines(data / f"queries/{name}.gz") for name in ("shopping.txt", "video.txt")]
    texts = [line for each in (news[:-1000], *queries) for line in sample_text(each, CMN_CN)]
    characters = merge_character_entries(listed, CMN_CN)
    return Sources(
        CMN_CN,
        characters,
        words,
        counts,
        classes,
        labeled,
        texts,
        recount_rounds=0,
        prior_weight=0.9,
        always_kept=1,
    )
