"""What the shipped tables take from their sources, and the credit that they give."""

from pathlib import Path

import pytest

from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.lexicon.lexicon import build_lexicon
from lmforge.lexicon.syllables import load_toneless_syllables
from tools.tables.readings_checks import (
    MIN_WORDS_TO_JUDGE,
    drop_misaligned_readings,
    drop_stray_readings,
)

ROOT = Path(__file__).parents[2]


def words_read_as(reading, words, locale=YUE_HK):
    entries = build_lexicon(words, locale).entries
    return {entry.word for entry in entries if " ".join(entry.phones) == reading}


def test_roast_pork_cannot_be_heard_as_siu_mai():
    assert words_read_as("siu1 juk6", ["燒肉", "燒賣"]) == {"燒肉"}
    assert words_read_as("juk6", ["肉", "賣"]) == {"肉"}


@pytest.mark.parametrize(
    ("locale", "word", "reading"),
    [
        (YUE_HK, "構詞法", "kau3 faat3 faat3"),
        (YUE_HK, "勤儉樸實", "gim6 kan4 pok3 sat6"),
        (YUE_HK, "詞", "faat3"),
        (YUE_HK, "普", "ci4"),
        (YUE_HK, "斯", "bou2"),
        (YUE_HK, "排", "bik1"),
        (YUE_HK, "航", "dou6"),
        (CMN_CN, "姐", "ju4"),
    ],
)
def test_the_sources_mistakes_are_not_shipped(locale, word, reading):
    readings = load_dictionary(locale).readings(word)
    assert readings
    assert tuple(reading.split()) not in readings


@pytest.mark.parametrize(
    ("character", "reading"),
    [("賣", "maai2"), ("你", "lei5"), ("國", "gok3"), ("區", "au1"), ("查", "zaa1")],
)
def test_changed_tones_variants_and_surnames_stay(character, reading):
    assert words_read_as(reading, [character]) == {character}


def test_a_word_loses_only_the_reading_that_has_a_neighbours_syllable():
    characters = {"勤": [("kan4",)], "儉": [("gim6",)]}
    right, changed_tone, unlisted = ("kan4", "gim6"), ("kan4", "gim2"), ("kan4", "kim6")
    readings = {right: 2, ("gim6", "kan4"): 4, changed_tone: 1, unlisted: 1}
    kept = drop_misaligned_readings({"勤儉": readings}, characters)
    assert kept == {"勤儉": {right: 0.5, changed_tone: 0.25, unlisted: 0.25}}


@pytest.mark.parametrize(
    ("word_count", "labels", "expected"),
    [
        (MIN_WORDS_TO_JUDGE, [], ["maai6", "mai6"]),
        (MIN_WORDS_TO_JUDGE, [("賣", "juk6")], ["maai6", "juk6", "mai6"]),
        (MIN_WORDS_TO_JUDGE - 1, [], ["maai6", "juk6", "mai6"]),
    ],
)
def test_a_reading_goes_only_if_many_words_and_all_labels_lack_it(word_count, labels, expected):
    words = {f"賣{chr(0x4E00 + n)}": {("maai6", "jat1"): 1.0} for n in range(word_count)}
    characters = {"賣": [("maai6",), ("juk6",), ("mai6",)]}
    kept = drop_stray_readings(characters, words, labels, load_toneless_syllables(YUE_HK))
    assert [syllable for (syllable,) in kept["賣"]] == expected


def test_the_notice_names_every_learned_table():
    notice = (ROOT / "NOTICE").read_text(encoding="utf-8")
    packed = [p for p in ROOT.glob("lmforge/*/data/*") if p.suffix in (".gz", ".xz", ".npz")]
    assert packed
    assert [p.name for p in [*packed, *ROOT.glob("rules/*.rules")] if p.name not in notice] == []
