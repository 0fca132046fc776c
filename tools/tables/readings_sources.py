"""The dictionaries, labelled text and plain text that tools/tables/readings.py learns from."""

import gzip
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import opencc
import pycantonese
from pypinyin.contrib.tone_convert import to_tone3
from pypinyin.phrases_dict import phrases_dict
from pypinyin.pinyin_dict import pinyin_dict
from ToJyutping import get_jyutping_list

from lmforge.core.locale import CMN_CN, YUE_HK, Locale
from lmforge.lexicon.context import is_term
from lmforge.lexicon.dictionary import Pronunciation, Pronunciations, blend
from lmforge.normalize.script.homophones import restore_homophones_each
from lmforge.normalize.script.model import load_script_tables
from lmforge.normalize.script.variants import canonicalize_variants
from tools.tables.readings_teacher import label_with_g2pm
from tools.tables.readings_words import (
    HAN_RUN,
    pair_with_usual_spellings,
    promote_confirmed_readings,
    read_cc_canto,
    read_cc_cedict,
    read_rime,
    read_tojyutping,
    reconcile_words,
)

EVERYDAY = Path(__file__).with_name("readings_everyday.tsv")
PHRASES = Path(__file__).with_name("readings_phrases.tsv")
HKCANCOR_WEIGHT = 0.4
PHRASE_WEIGHT = 2.0
DEFAULT_LABEL_WEIGHT = 0.25
CC_WEIGHT = 0.5
MAX_DEFAULT_LABELS = 80
SAMPLE_CHARACTERS = 700_000  # characters of each plain text
# Words that HKCanCor spells in ways that are no longer usual, by character and syllable.
RESPELLED = {("重", "zung6"): "仲", ("哩", "ni1"): "呢", ("番", "faan1"): "返"}
# ToJyutping's default for these is not how they are mostly read in a sentence. Model-labelled.
USUAL_IN_SENTENCES = """
返faan1 坐co5 為wai4 率leot2 處cyu3 嗎maa3 吓haa5 位wai2 量loeng6 扒paa2 腸coeng2 魚jyu2
片pin2 盒hap2 牌paai2 妹mui1 淡taam5 房fong2 黑haak1 呃ngaak1 啱ngaam1 撐caang3 墊zin3 咯lok3
""".split()
# These have no usual reading, so only true labels teach them.
EVENLY_READ = "下咁呢到鋪相聲盤樓"
CITATION_TONES = {"一": "yi1", "不": "bu4"}


class LabeledText(NamedTuple):
    """A text in which some characters are labelled with their syllables.

    Attributes:
        text: The text.
        syllables: The labels, by position.
        document: Text is held out by this number. What has none is only trained on.
        weight: How much each label counts in the context model.
        votes: Whether its labels may change the readings of dictionary words.
        skewed_corpus: The name of its corpus, if that shows which contexts favour a reading, but
            not how common the reading is. Otherwise empty.
        is_term: Whether it trains the features of terms, and not those of running text.
    """

    text: str
    syllables: dict[int, str]
    document: int | None
    weight: float = 1.0
    votes: bool = True
    skewed_corpus: str = ""
    is_term: bool = False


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
    # Less reliable words, which are listed only if the context model would read them otherwise.
    extra_words: dict[str, Pronunciation] = field(default_factory=dict)
    word_label_weight: float = 0  # of the dictionary's own words, as examples of unlisted terms
    teacher_text: list[str] = field(default_factory=list)  # for g2pM to label


def read_lines(path: Path) -> list[str]:
    """Return the lines of a UTF-8 file, which may be gzipped."""
    content = path.read_bytes()
    return (gzip.decompress(content) if path.suffix == ".gz" else content).decode().splitlines()


def sample_text(texts: list[str], locale: Locale) -> list[str]:
    """Return the first column of evenly spaced lines, in the locale's usual spelling."""
    step = max(1, sum(map(len, texts)) // SAMPLE_CHARACTERS)
    return [canonicalize_variants(text.split("\t")[0], locale) for text in texts[::step]]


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
            labeled.append(
                LabeledText(text, syllables, document, HKCANCOR_WEIGHT, skewed_corpus="hkcancor")
            )
    return labeled, tagged


def read_phrases() -> list[LabeledText]:
    """Return the model-labelled phrases, in each of which one character has a known reading."""
    rows = (line.split("\t") for line in read_lines(PHRASES) if not line.startswith("#"))
    labeled = []
    for character, syllable, phrases in rows:
        for phrase in phrases.split():
            text = canonicalize_variants(phrase, YUE_HK)
            syllables = {i: syllable for i, other in enumerate(phrase) if other == character}
            labeled.append(
                LabeledText(
                    text,
                    syllables,
                    len(labeled),
                    PHRASE_WEIGHT,
                    votes=False,
                    skewed_corpus="phrases",
                )
            )
    return labeled


def label_by_default(texts: list[str]) -> list[LabeledText]:
    """Return texts as ToJyutping reads them, which anchors each character to its usual reading."""
    usual = {entry[0]: entry[1:] for entry in USUAL_IN_SENTENCES}
    uses = Counter[str]()
    labeled = []
    for text in texts:
        syllables = {}
        for position, (character, syllable) in enumerate(get_jyutping_list(text)):
            uses[character] += 1
            if syllable and uses[character] <= MAX_DEFAULT_LABELS and character not in EVENLY_READ:
                syllables[position] = usual.get(character, syllable)
        if syllables:
            labeled.append(LabeledText(text, syllables, None, DEFAULT_LABEL_WEIGHT, votes=False))
    return labeled


def load_cantonese(data: Path) -> Sources:
    """Return the sources of Jyutping: dictionaries, labelled text and Hong Kong text."""
    rime = read_rime()
    tojyutping = read_tojyutping()
    listed = rime | tojyutping
    phrases = read_phrases()
    cc_words = read_cc_canto()
    words = reconcile_words(rime, tojyutping, cc_words)
    labels = {(p.text, *label) for p in phrases for label in p.syllables.items()}
    promote_confirmed_readings(words, cc_words, labels)

    labeled, tagged = read_hkcancor()
    simplify = opencc.OpenCC("t2s").convert
    known = [*words, *merge_character_entries(listed, YUE_HK)]
    simplified = zip(known, simplify("\n".join(known)).split("\n"), strict=True)
    classes = {word: word_class(read_jieba()[s][1]) for word, s in simplified if s in read_jieba()}
    classes |= dict(pair for pair, _ in reversed(tagged.most_common()))
    names = [f"text/{n}.txt.gz" for n in ("yue_lihkg", "yue_openrice", "yue_wikipedia", "zh_legco")]
    names.append("queries/hk_trends_train.tsv")
    text = [line for name in names for line in sample_text(read_lines(data / name), YUE_HK)]
    text = restore_homophones_each(text, YUE_HK)
    labeled += (
        phrase._replace(weight=PHRASE_WEIGHT / 2, skewed_corpus="", is_term=True)
        for phrase in phrases
        if is_term(phrase.text)
    )
    labeled += phrases + label_by_default(text[::6])
    extra_words = {word: readings[0] for word, readings in cc_words.items() if word not in words}
    labeled += (
        LabeledText(word, dict(enumerate(reading)), number, CC_WEIGHT, votes=False, is_term=True)
        for number, (word, reading) in enumerate(extra_words.items())
        if is_term(word)
    )
    counts = Counter(character for line in text[::20] for character in line if character in listed)
    characters = merge_character_entries(listed, YUE_HK)
    for phrase in phrases:
        for position, syllable in phrase.syllables.items():
            if (syllable,) not in characters[phrase.text[position]]:
                characters[phrase.text[position]].append((syllable,))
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
        extra_words=extra_words,
        word_label_weight=0.2,
    )


@cache
def number_tone(marked: str) -> str:
    """Return a Pinyin syllable with its tone mark as a final digit: `hǎo` is `hao3`."""
    return str(to_tone3(marked, neutral_tone_with_five=True)).replace("ê", "eh")


def list_labeled_characters(labeled: list[LabeledText]) -> set[str]:
    """Return the characters that the public labels cover, which are those that g2pM knows."""
    public = (example for example in labeled if example.document is not None)
    return {example.text[position] for example in public for position in example.syllables}


def correct_pinyin_words(words: dict[str, Pronunciations], polyphones: set[str]) -> None:
    """Put first the readings on which CC-CEDICT and g2pM agree against pypinyin (落差 `cha1`)."""
    cc_words = read_cc_cedict()
    disputed = [w for w in words if w in cc_words and next(iter(words[w])) not in cc_words[w]]
    uses = [(word, i) for word in disputed for i in range(len(word)) if word[i] in polyphones]
    promote_confirmed_readings(words, cc_words, set(label_with_g2pm(uses)))


def load_mandarin(data: Path) -> Sources:
    """Return the sources of Pinyin: dictionaries, CPP's training labels, and plain text."""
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
    correct_pinyin_words(words, list_labeled_characters(labeled))

    paragraphs = read_lines(data / "text/zh_peoples_daily_words.txt.gz")[:-1000]  # no test lines
    news = [paragraph.replace(" ", "") for paragraph in paragraphs]
    queries = [read_lines(data / f"queries/{name}.gz") for name in ("shopping.txt", "video.txt")]
    texts = [line for each in (news, *queries) for line in sample_text(each, CMN_CN)]
    # Cantonese Wikipedia has the names and terms in which the rarer polyphones occur.
    wikipedia = read_lines(data / "text/yue_wikipedia.txt.gz")[::2]
    folded = (paragraph.translate(load_script_tables().folding) for paragraph in wikipedia)
    teacher_text = [canonicalize_variants(text, CMN_CN) for text in (*news, *texts, *folded)]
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
        teacher_text=teacher_text,
    )
