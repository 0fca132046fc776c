import hashlib
import re
from itertools import chain, product

import pytest

from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.lexicon.lexicon import Entry, Lexicon
from lmforge.lexicon.phones import SCHEMES, SHARINGS, get_phone_set
from lmforge.lexicon.sharing import ARPABET, CONSONANTS, VOWELS
from lmforge.lexicon.syllables import load_syllable_shares, load_toneless_syllables

EVERY_SET = [
    get_phone_set(*options)
    for options in product([YUE_HK, CMN_CN], SCHEMES, SHARINGS, (False, True))
]
every_set = pytest.mark.parametrize("phones", EVERY_SET, ids=lambda p: f"{p.locale.name}-{p.name}")


@pytest.mark.parametrize(
    ("locale", "name", "base", "units"),
    [
        (YUE_HK, "syllable", "gwong2 M", "gwong2 M"),
        (YUE_HK, "initial-final", "gwong2", "gw ong2"),
        (YUE_HK, "main-vowel", "gwong2", "gw o2 _ng"),
        (YUE_HK, "tonal-coda", "gwong2", "gw o2 _ng2"),
        (YUE_HK, "separate-tone", "gwong2", "gw ong T2"),
        (YUE_HK, "toneless", "gwong2", "gw ong"),
        (YUE_HK, "main-vowel", "m4 ng5 hm1 deu6 gep2", "m=4 ng=5 h m=1 d e6 _u g e2 _p"),
        (YUE_HK, "initial-final", "m4 ng5 hm1 deu6 gep2", "m=4 ng=5 h m=1 d eu6 g ep2"),
        (YUE_HK, "main-vowel", "ngo5 jyut6 aa3", "ng o5 j yu6 _t aa3"),
        (CMN_CN, "initial-final", "wang2", "w ang2"),
        (CMN_CN, "main-vowel", "wang2", "w a2 _ng"),
        (CMN_CN, "tonal-coda", "wang2", "w a2 _ng2"),
        (CMN_CN, "initial-final", "lv4 ju4 lu4", "l v4 j v4 l u4"),
        (CMN_CN, "toneless", "xi1 si1 shi1 yan1 lian2", "x i s iz sh ir y ian l ian"),
        (CMN_CN, "main-vowel", "quan2 liu2 er2", "q yu eh2 _n l y o2 _u e2 _r"),
        (YUE_HK, "main-vowel", "G UW G AH L", "g UW g AH l"),
        (YUE_HK, "main-vowel", "T EH N", "t EH _n"),
        (YUE_HK, "main-vowel+full", "G UW G AH L", "g u3 g aa3 l"),
        (YUE_HK, "main-vowel+full", "B AY", "b aa3 _i"),
        (YUE_HK, "initial-final+full", "P IH N", "p in3"),
        (YUE_HK, "separate-tone+full", "B AH S", "b aa T3 s"),
        (YUE_HK, "syllable+full", "B AH S", "baa3 si3"),
        (YUE_HK, "syllable+full", "K AA R", "kaa3"),
        (CMN_CN, "syllable+full", "HH AY", "hai1"),
    ],
)
def test_a_reading_splits_as_its_scheme_says(locale, name, base, units):
    assert get_phone_set(locale, name).to_units(base.split()) == tuple(units.split())


@pytest.mark.parametrize("bad", ["zz9", "si7", "si", "", "zhong1"])
def test_what_is_no_syllable_is_refused_by_name(bad):
    with pytest.raises(UserError, match=repr(bad)):
        get_phone_set(YUE_HK, "main-vowel").to_units([bad])


@every_set
def test_any_reading_is_spelled_in_the_inventory(phones):
    syllables = [
        f"{base}{1 + n % 5}" for n, base in enumerate(load_toneless_syllables(phones.locale))
    ]
    english = [(c, v, c) for c, v in zip(sorted(CONSONANTS), sorted(VOWELS) * 2, strict=False)]
    for reading in chain(zip(syllables[::23]), zip(ARPABET), english):
        assert set() < set(phones.to_units(reading)) <= set(phones.units)


@every_set
def test_names_are_legal_in_kaldi_and_tone_variants_list_each_once(phones):
    assert len(set(phones.units)) == len(phones.units)
    assert not [u for u in phones.units if re.search(r"^[#<]|_[BEIS]$|[^!-~]|^SIL$|^SPN$", u)]
    assert sorted(chain(*phones.tone_variants)) == sorted(phones.units)
    for variants, tone in product(phones.tone_variants, map(set, phones.tone_classes)):
        assert len(tone.intersection(variants)) <= 1
    shared_lines = {unit for line in phones.tone_variants if len(line) > 1 for unit in line}
    assert shared_lines <= set(chain(*phones.tone_classes))
    assert get_phone_set(phones.locale, phones.name) == phones


@pytest.mark.parametrize("locale", [YUE_HK, CMN_CN])
@pytest.mark.parametrize("name", [name for name in SCHEMES if name != "toneless"])
def test_tonal_schemes_keep_every_syllable_apart(locale, name):
    phones, syllables = get_phone_set(locale, name), load_syllable_shares(locale)
    assert len({phones.to_units([syllable]) for syllable in syllables}) == len(syllables)


def test_inventories_are_near_the_published_sizes():
    assert 280 <= len(get_phone_set(YUE_HK, "initial-final+full").units) <= 374
    full, partial = (
        get_phone_set(YUE_HK, "main-vowel", sharing) for sharing in ("full", "partial")
    )
    assert len(full.units) <= 94
    assert set(partial.units) - set(full.units) == VOWELS


@pytest.mark.parametrize(
    ("locale", "digest"), [(YUE_HK, "8dd7c14dd1d2de35"), (CMN_CN, "a73e625889e9aced")]
)
def test_every_inventory_is_the_one_that_models_of_0_1_0_were_trained_on(locale, digest):
    """Learning the tables again must not move a column of anyone's acoustic model."""
    by_name = {phones.name: phones.units for phones in EVERY_SET if phones.locale == locale}
    inventories = [by_name[name] for name in sorted(by_name)]
    assert hashlib.sha256(repr(inventories).encode()).hexdigest()[:16] == digest


def test_merging_moves_only_rare_units_and_keeps_their_vowel():
    whole, merged = (
        get_phone_set(YUE_HK, "main-vowel"),
        get_phone_set(YUE_HK, "main-vowel", merged=True),
    )
    assert set(merged.units) < set(whole.units)
    moved = 0
    for syllable, share in load_syllable_shares(YUE_HK).items():
        before, after = whole.to_units([syllable]), merged.to_units([syllable])
        assert [u.rstrip("123456") for u in before] == [u.rstrip("123456") for u in after]
        moved += share * (before != after)
    assert 0 < moved < 0.005


def test_readings_that_become_one_add_their_probabilities():
    lexicon = Lexicon.of([Entry("好", ("hou2",), 0.75), Entry("好", ("hou3",), 0.25)], ["한"])
    expected = Lexicon((Entry("好", ("h", "ou"), 1.0),), ("한",))
    assert get_phone_set(YUE_HK, "toneless").apply(lexicon) == expected


@pytest.mark.parametrize("options", [("vowels",), ("syllable+half",), ("syllable", "half")])
def test_an_unknown_set_is_refused_with_the_choices(options):
    with pytest.raises(UserError, match="full"):
        get_phone_set(YUE_HK, *options)
