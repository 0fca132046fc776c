import random

import pytest

from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.lexicon.lexicon import (
    Entry,
    Lexicon,
    build_lexicon,
    format_lexicon,
    list_readable_characters,
    parse_lexicon,
)
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.syllables import load_syllable_shares
from lmforge.normalize.script.variants import canonicalize_variants


def readings(word, locale=YUE_HK, added=()):
    """The word's probabilities by reading, the likeliest first."""
    return {" ".join(e.phones): e.probability for e in build_lexicon([word], locale, added).entries}


def test_characters_keep_their_readings_in_order_of_use():
    assert readings("車")["ce1"] > 10 * readings("車")["geoi1"]
    assert all(readings("行")[reading] > 0.05 for reading in ("haang4", "hang4", "hong4"))
    assert readings("𨋢") == {"lip1": 1}
    assert readings("的", CMN_CN)["de5"] > 0.9 > readings("的", CMN_CN)["di4"]


def test_a_spelling_has_the_readings_of_its_variants():
    assert {"zoek6", "zoek3", "zyu3"} <= readings("著").keys()
    assert readings("裡面") == readings("裏面")


@pytest.mark.parametrize(
    ("locale", "word", "best"),
    [
        (YUE_HK, "銀行", "ngan4 hong4"),
        (YUE_HK, "去銀行", "heoi3 ngan4 hong4"),
        (YUE_HK, "ok便利店", "OW K EY bin6 lei6 dim3"),
        (CMN_CN, "银行行长", "yin2 hang2 hang2 zhang3"),
        (CMN_CN, "不要", "bu4 yao4"),
    ],
)
def test_words_and_pieces_are_read_as_wholes(locale, word, best):
    assert next(iter(readings(word, locale))) == best


def test_a_piece_keeps_the_readings_that_its_context_leaves_open():
    assert {"ngo5 haang4", "ngo5 hong4"} <= readings("我行").keys()
    assert 1 < len(readings("行" * 300)) <= 4


def test_mandarin_words_may_be_said_with_their_tone_changes():
    assert "bu2 yao4" in readings("不要", CMN_CN)


def test_words_with_no_reading_are_listed():
    words = ["<s>", "</s>", "<unk>", "好", "한국", "好\U00030000\U0003fffd", "x1", "'"]
    lexicon = build_lexicon(words, YUE_HK)
    assert set(lexicon.readings) == {"好"}
    assert set(lexicon.missing) == set(words[4:])


def test_a_token_is_read_by_its_surface():
    lexicon = build_lexicon(["▁print"], CMN_CN, surface=lambda token: token.strip("▁"))
    assert lexicon.entries == (Entry("▁print", ("P", "R", "IH", "N", "T"), 1),)


@pytest.mark.parametrize("locale", [YUE_HK, CMN_CN])
def test_every_reading_is_in_the_inventory_and_a_word_sums_to_one(locale):
    characters = list_readable_characters(locale)
    assert len(characters) > 25_000
    assert canonicalize_variants(text := "".join(characters), locale) == text
    draw = random.Random(0)
    words = [
        *draw.sample(sorted(load_dictionary(locale).rows), 5000),
        "google",
        "mtr",
        "a",
        "zzyzx",
    ]
    words += [draw.choice(words) + draw.choice(words) for _ in range(1000)]
    lexicon = build_lexicon([*characters, *words], locale)
    assert not characters.intersection(lexicon.missing)
    assert {u for e in lexicon.entries for u in e.phones} <= {
        *load_syllable_shares(locale),
        *ARPABET,
    }
    for entries in lexicon.readings.values():
        assert abs(sum(entry.probability for entry in entries) - 1) < 1e-3


def test_the_order_of_words_changes_nothing_and_the_text_reads_back():
    words = ["行", "銀行", "printer", "한", "openrice"]
    lexicon = build_lexicon(words, YUE_HK)
    assert build_lexicon(words[::-1] * 2, YUE_HK) == lexicon
    assert parse_lexicon(format_lexicon(lexicon)) == lexicon
    assert parse_lexicon(format_lexicon(lexicon).replace("\n", "\r\n")) == lexicon


def test_a_repeated_row_is_one_entry():
    assert parse_lexicon("事\t1\tsi6\n" * 2) == Lexicon((Entry("事", ("si6",), 1),))


@pytest.mark.parametrize("row", ["事 si6", "事 0 si6", "事 1.5 si6", "事 nan si6", "事 1"])
def test_a_damaged_row_is_refused_with_its_line(row):
    with pytest.raises(UserError, match=r"lexicon\.txt, line 2"):
        parse_lexicon(f"好 1 hou2\n{row}\n")


def test_a_users_reading_leads_and_the_others_stay():
    found = readings("車", added=[Entry("車", ("keu1",))])
    assert list(found)[:2] == ["keu1", "ce1"]
    assert readings("한", added=[Entry("한", ("han1",))]) == {"han1": 1}


def test_a_users_weights_are_relative():
    added = [Entry("한", ("han1",), 30), Entry("한", ("haan1",), 10), Entry("한", ("han1",), 30)]
    assert readings("한", added=added) == {"han1": 0.75, "haan1": 0.25}


def test_a_names_reading_reaches_the_tokens_that_it_is_cut_into():
    added = [Entry("啟德體育園", ("kai2", "dak1", "tai2", "juk6", "zeu6"))]
    assert next(iter(readings("園", added=added))) == "jyun4"
    assert readings("園", added=added)["zeu6"] == pytest.approx(0.1)
    assert "juk6 zeu6" in readings("育園", added=added)
    assert readings("啟", added=added) == readings("啟")
    assert next(iter(readings("去啟德體育園", added=added))).endswith("zeu6")
    mixed = [Entry("zz商場", ("zi1", "zi1", "soeng1", "coeng4"))]
    assert "zi1 zi1" in readings("zz", added=mixed)
