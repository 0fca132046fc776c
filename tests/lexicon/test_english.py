import random
import string
from itertools import product

import pytest

from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.core.zstandard import open_compressed
from lmforge.lexicon.english import load_loanwords, pronounce_english
from lmforge.lexicon.letter_to_sound import MODEL, load_letter_to_sound
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.syllables import is_syllable
from lmforge.lexicon.tables import TABLES
from lmforge.ngram.npz import load_model
from lmforge.ngram.score import score
from lmforge.ngram.text.sentences import Sentences
from tools.tables.letter_to_sound import TEST_FOLD, error_rates, fold


def readings(word, locale=YUE_HK):
    return [" ".join(reading) for reading in pronounce_english([word], locale)[word]]


@pytest.mark.parametrize(
    ("word", "best"),
    [
        ("printer", "P R IH N T ER"),
        ("Don’t", "D OW N T"),
        ("café", "K AH F EY"),
        ("p", "P IY"),
        ("mtr", "EH M T IY AA R"),
        ("kpop", "K EY P AA P"),
        ("hktvmall", "EY CH K EY T IY V IY M AO L"),
        ("blorting", "B L AO R T IH NG"),
        ("tsim", "zim1"),
    ],
)
def test_the_likeliest_reading(word, best):
    assert readings(word)[0] == best


@pytest.mark.parametrize(
    ("word", "other"),
    [
        ("printer", "pin1 taa2"),
        ("z", "Z EH D"),
        ("a", "EY"),
        ("tvb", "ti1 wi1 bi1"),
        ("it", "AY T IY"),
        ("foodpanda", "F UW D P AE N D AH"),
    ],
)
def test_another_reading(word, other):
    assert other in readings(word)


def test_loanwords_belong_to_their_locale():
    assert "pin1 taa2" not in readings("printer", CMN_CN)


@pytest.mark.parametrize("locale", [YUE_HK, CMN_CN])
def test_the_loanword_table_is_well_formed(locale):
    assert {*string.ascii_lowercase} <= load_loanwords(locale).keys()
    for word, shares in load_loanwords(locale).items():
        assert 0 < sum(shares.values()) < 1, word
        assert all(u in ARPABET or is_syllable(u, locale) for r in shares for u in r), word


def test_any_letters_get_a_reading():
    draw = random.Random(0)
    words = [
        "".join(draw.choices(string.ascii_lowercase + "'", k=draw.randint(2, 12))) + "e"
        for _ in range(2000)
    ]
    found = pronounce_english([*words, "a" * 5000, "b" * 5000 + "a", "'b", "ue"], YUE_HK)
    assert all(readings and all(readings) for readings in found.values())


def test_held_out_words_are_guessed_as_well_as_documented():
    of_words, of_phones = error_rates(load_letter_to_sound(), fold(TEST_FOLD))
    assert of_words < 0.305
    assert of_phones < 0.075


@pytest.mark.parametrize("word", ["zib", "kwo", "vux", "jep", "phy"])
def test_the_search_finds_the_best_of_all_graphone_strings(word):
    model = load_model(open_compressed((TABLES / MODEL).read_bytes()), MODEL)
    choices = [[g for g in model.vocabulary.words if g.startswith(f"{c}:")] for c in word[::-1]]
    paths = list(product(*choices))
    sentences = Sentences.of(paths, model.vocabulary)
    best = paths[score(model, sentences).totals(sentences).argmax()]
    phones = tuple(phone for g in best[::-1] for phone in g[2:].split("+") if phone)
    assert load_letter_to_sound().guess([word]) == [phones]
