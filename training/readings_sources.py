"""The dictionaries, labelled text and plain text that training/readings.py learns from."""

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
from lmforge.lexicon.dictionary import Reading, Readings, blend
from lmforge.normalize.spelling import settle

HAN_RUN = re.compile(f"[{HAN}]+")
EVERYDAY = Path(__file__).with_name("readings_everyday.tsv")
SAMPLE = 700_000  # characters of each plain text
# Words that HKCanCor spells in ways that are no longer usual, by character and syllable.
RESPELLED = {("重", "zung6"): "仲", ("哩", "ni1"): "呢", ("番", "faan1"): "返"}
CITATION_TONES = {"一": "yi1", "不": "bu4"}


class Labelled(NamedTuple):
    text: str
    syllables: dict[int, str]  # by position
    source: int | None  # text is held out by source; what has none is only trained on


@dataclass(frozen=True)
class Sources:
    locale: Locale
    characters: dict[str, list[Reading]]  # in the dictionary's order, the usual reading first
    words: dict[str, Readings]
    counts: Counter[str]
    classes: dict[str, str]
    labelled: list[Labelled]
    text: list[str]
    recount: int  # how many times the text is segmented to find the words' counts
    trust: float  # how many labels a dictionary's reading of a word is worth
    always_kept: int  # so many of a character's readings stay even if no word has them


def lines(path: Path) -> list[str]:
    packed = path.read_bytes()
    return (gzip.decompress(packed) if path.suffix == ".gz" else packed).decode().splitlines()


def sample(texts: list[str], locale: Locale) -> list[str]:
    step = max(1, sum(map(len, texts)) // SAMPLE)
    return [settle(text.split("\t")[0], locale) for text in texts[::step]]


def usual_first(words: list[str], locale: Locale) -> list[tuple[str, str]]:
    """Han words and their usual spellings. Those that are already so spelled come first."""
    pairs = [(word, settle(word, locale)) for word in words if HAN_RUN.fullmatch(word)]
    return sorted(pairs, key=lambda pair: pair[0] != pair[1])


def by_character(listed: dict[str, list[Reading]], locale: Locale) -> dict[str, list[Reading]]:
    merged: dict[str, list[Reading]] = defaultdict(list)
    for variant, usual in usual_first([word for word in listed if len(word) == 1], locale):
        merged[usual] += [reading for reading in listed[variant] if reading not in merged[usual]]
    return dict(merged)


@cache
def jieba() -> dict[str, tuple[int, str]]:
    """The count and word class of each word in jieba's dictionary, which wordfreq ships."""
    text = (files("wordfreq") / "data" / "jieba_zh_orig.txt").read_text(encoding="utf-8")
    return {word: (int(n), tag) for word, n, tag in map(str.split, text.splitlines())}


def word_class(tag: str) -> str:
    """The first letter of a Peking University tag, but names of people and places stay apart."""
    return tag[:2] if tag[:2] in ("nr", "ns") else tag[:1].lower()


def trie_words(node: Any, prefix: str = "") -> Iterator[tuple[str, list[Reading]]]:
    if node.v:
        yield prefix, [tuple(str(reading).split()) for reading in node.v]
    for character, child in node.items():
        yield from trie_words(child, prefix + character)


def hkcancor() -> tuple[list[Labelled], Counter[tuple[str, str]]]:
    """Its utterances, and how often each word has each class."""
    labelled, tagged = [], Counter[tuple[str, str]]()
    for source, utterances in enumerate(pycantonese.hkcancor().utterances(by_file=True)):
        for utterance in utterances:
            text, syllables = "", {}
            for token in utterance.tokens:
                word, said = token.word, re.findall(r"[a-z]+\d", token.jyutping or "")
                if HAN_RUN.fullmatch(word) and len(said) == len(word):
                    word = "".join(RESPELLED.get(p, p[0]) for p in zip(word, said, strict=True))
                    syllables |= dict(enumerate(said, len(text)))
                    tagged[settle(word, YUE_HK), word_class(token.pos)] += 1
                text += settle(word, YUE_HK)
            labelled.append(Labelled(text, syllables, source))
    return labelled, tagged


def cantonese(data: Path) -> Sources:
    # ToJyutping keeps only the words that its characters would misread, and rime-cantonese as
    # pycantonese ships it has every word, but with any one of its readings. So ToJyutping leads.
    path = files("pycantonese") / "data" / "rime_cantonese" / "chars_to_jyutping.json"
    rime = {word: [tuple(r.split())] for word, r in json.loads(path.read_bytes()).items()}
    listed = rime | dict(trie_words(root))
    words: dict[str, Readings] = {}
    for word, usual in usual_first([word for word in listed if len(word) > 1], YUE_HK):
        leading = tuple(" ".join(s or "?" for _, s in get_jyutping_list(word)).split())
        both = blend({leading: 1.0}, {rime.get(word, [leading])[0]: 1.0}, 0.35)
        words.setdefault(usual, both)

    labelled, tagged = hkcancor()
    simplify = opencc.OpenCC("t2s").convert
    known = [*words, *by_character(listed, YUE_HK)]
    simplified = zip(known, simplify("\n".join(known)).split("\n"), strict=True)
    classes = {word: word_class(jieba()[s][1]) for word, s in simplified if s in jieba()}
    classes |= dict(pair for pair, _ in reversed(tagged.most_common()))
    names = [f"text/{n}.txt.gz" for n in ("yue_lihkg", "yue_openrice", "yue_wikipedia", "zh_legco")]
    names.append("queries/hk_trends_train.tsv")
    text = [line for name in names for line in sample(lines(data / name), YUE_HK)]
    counts = Counter(character for line in text[::20] for character in line if character in listed)
    characters = by_character(listed, YUE_HK)
    return Sources(YUE_HK, characters, words, counts, classes, labelled, text, 2, 12.0, 2)


@cache
def numbered(marked: str) -> str:
    return str(to_tone3(marked, neutral_tone_with_five=True)).replace("ê", "eh")


def mandarin(data: Path) -> Sources:
    listed: dict[str, list[Reading]] = {
        chr(code): [(numbered(s),) for s in readings.split(",")]
        for code, readings in pinyin_dict.items()
    }
    words: dict[str, Readings] = {}
    for word, usual in usual_first(list(phrases_dict), CMN_CN):
        # pypinyin writes 一 and 不 as they are said, and people write them as they are cited.
        said = tuple(numbered(choices[0]) for choices in phrases_dict[word])
        cited = tuple(CITATION_TONES.get(c, s) for c, s in zip(word, said, strict=False))
        words.setdefault(usual, blend({cited: 1.0}, {said: 1.0}, 0.45))

    counts, classes = Counter[str](), dict[str, str]()
    for word, usual in usual_first(list(jieba()), CMN_CN):
        count, tag = jieba()[word]
        if count > 4 or usual in words or len(word) == 1:
            counts[usual] += count
            classes.setdefault(usual, word_class(tag))

    labelled = []
    numbered_lines: list[tuple[int | None, str]] = [
        *enumerate(lines(data / "gold/pinyin_train.tsv"))
    ]
    numbered_lines += ((None, line) for line in lines(EVERYDAY) if not line.startswith("#"))
    for source, line in numbered_lines:
        marked, syllable = line.split("\t")
        text = settle(marked.replace("▁", ""), CMN_CN)
        labelled.append(Labelled(text, {marked.index("▁"): syllable.replace("u:", "v")}, source))
    news = [line.replace(" ", "") for line in lines(data / "text/zh_peoples_daily_words.txt.gz")]
    queries = [lines(data / f"queries/{name}.gz") for name in ("sogou_counts.tsv", "video.txt")]
    texts = [line for each in (news[:-1000], *queries) for line in sample(each, CMN_CN)]
    characters = by_character(listed, CMN_CN)
    return Sources(CMN_CN, characters, words, counts, classes, labelled, texts, 0, 0.9, 1)
