import pytest
from pypinyin import Style, lazy_pinyin

from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.lexicon.typed import expand_tones, fill_unmarked_tones, split_typed


@pytest.mark.parametrize(
    ("locale", "typed", "meant"),
    [
        *((YUE_HK, typed, "hou2") for typed in ("hou2", "HOU2", "ｈｏｕ２", "hou²")),
        (YUE_HK, "sik7", "sik1"),
        (YUE_HK, "man4*2", "man2"),
        (YUE_HK, "man4-2", "man2"),
        (YUE_HK, "si", "si1 si2 si3 si4 si5 si6"),
        *((CMN_CN, typed, "lv4") for typed in ("lv4", "lü4", "lu:4", "lǜ", "Lǜ", "lu\u0308\u0300")),
        (CMN_CN, "lue4", "lve4"),
        (CMN_CN, "jü4", "ju4"),
        (CMN_CN, "zho1ng", "zhong1"),
        (CMN_CN, "de0", "de5"),
        (CMN_CN, "r5", "er5"),
        (CMN_CN, "ma", "ma1 ma2 ma3 ma4 ma5"),
        *((YUE_HK, typed, "") for typed in ("zz9", "si7", "", "1", "1si", "si12", "好", "hóu")),
        *((CMN_CN, typed, "") for typed in ("ma6", "gi1", "bv3", "m1a1", "printer")),
    ],
)
def test_a_typed_syllable_means_these(locale, typed, meant):
    assert expand_tones(typed, locale) == tuple(meant.split())


@pytest.mark.parametrize("style", [Style.NORMAL, Style.TONE, Style.TONE2, Style.TONE3])
def test_every_style_of_pypinyin_is_understood(style):
    text = list(map(chr, range(0x4E00, 0x9FA6, 7))) + list("的了吗嗯略女欸呣")
    right = lazy_pinyin(text, Style.TONE3, neutral_tone_with_five=True)
    for character, typed, syllable in zip(text, lazy_pinyin(text, style), right, strict=True):
        assert typed == character or syllable in expand_tones(typed, CMN_CN)


@pytest.mark.parametrize(
    ("locale", "typed", "syllables"),
    [
        (YUE_HK, "nei5hou2", "nei5 hou2"),
        (YUE_HK, "m4goi1-saai3", "m4 goi1 saai3"),
        (YUE_HK, "sin1aa3", "sin1 aa3"),
        (YUE_HK, "hoeng gong", "hoeng gong"),
        (CMN_CN, "Běijīng", "bei3 jing1"),
        (CMN_CN, "xi'an xian", "xi an xian"),
        (CMN_CN, "fǎngǎn", "fan3 gan3"),
        (CMN_CN, "fang1an4", "fang1 an4"),
        (CMN_CN, "xi1an1", "xi1 an1"),
        (CMN_CN, "xiàn hǎo", "xian4 hao3"),
        (CMN_CN, "piāo", "piao1"),
    ],
)
def test_syllables_that_are_run_together_come_apart(locale, typed, syllables):
    assert split_typed(typed, locale) == syllables.split()


@pytest.mark.parametrize("typed", ["printer", "nei5zz9", "好"])
def test_other_text_does_not_split(typed):
    assert split_typed(typed, YUE_HK) is None


def test_a_bare_pinyin_syllable_is_neutral_only_beside_tones():
    assert fill_unmarked_tones(["hao3", "de"], CMN_CN) == ["hao3", "de5"]
    assert fill_unmarked_tones(["hao", "de"], CMN_CN) == ["hao", "de"]
    assert fill_unmarked_tones(["hou2", "ge"], YUE_HK) == ["hou2", "ge"]
