import shutil

import pytest

from lmforge import api
from lmforge.asr.recognizer import Recognizer
from lmforge.builds.folder import BuildDir
from lmforge.core.drops import Dropped
from lmforge.core.errors import UserError
from lmforge.core.han import is_han
from lmforge.core.locale import EN_US, YUE_HK
from lmforge.lexicon.entries import parse_entry
from lmforge.lexicon.phones import get_phone_set
from lmforge.lexicon.sharing import ARPABET
from lmforge.normalize.normalizer import Normalizer
from lmforge.recipe import Normalization, parse_recipe

ENGLISH = Normalizer(EN_US)


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("irs 1040", "i r s ten forty"),
        ("1040", "ten forty"),
        ("$12.50", "twelve dollars fifty"),
        ("3rd st", "third street"),
        ("3/4/2024", "march fourth twenty twenty four"),
        ("12/25/24", "december twenty fifth twenty four"),
        ("25/12/2024", "december twenty fifth twenty twenty four"),
        ("12/25", "december twenty fifth"),
        ("3/4 cup", "three quarters cup"),
        ("7:05pm", "seven oh five p m"),
        ("iPhone 15", "iphone fifteen"),
        ("90210", "nine zero two one zero"),
        ("www.area51.com", "w w w dot area fifty one dot com"),
        ("Café 50%", "cafe fifty percent"),
    ],
)
def test_english_is_read_in_english(written, spoken):
    assert ENGLISH.spoken(written) == spoken


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("天氣", "other language"),
        ("iphone 價錢", "other language"),
        ("call (415) 555-2671", "telephone number"),
        ("4155552671", "telephone number"),
        ("+1 415.555.2671", "telephone number"),
        ("bob 555-2671", "telephone number"),
        ("four one five five five five two six seven one", "telephone number"),
        ("078-05-1120", "social security number"),
        ("078 05 1120", "social security number"),
        ("jones 078051120", "social security number"),
    ],
)
def test_chinese_and_personal_numbers_are_dropped(written, reason):
    assert ENGLISH.spoken(written) == Dropped(reason)


@pytest.mark.parametrize(
    "written", ["1-800-275-8777", "(888) 280-4331", "rent 500-1000", "$250000000", "2023-2024"]
)
def test_hotlines_and_amounts_are_kept(written):
    assert isinstance(ENGLISH.spoken(written), str)


def test_english_has_its_own_words_and_phones():
    assert api.tokenize_text("third street", "word", "en-US") == "third street"
    assert api.pronounce_text("ok 你", "en-US") == "ok/OW-K-EY 你/?"
    assert set(get_phone_set(EN_US).units) == ARPABET
    assert parse_entry("Nguyen", "w ih1 n", EN_US).phones == ("W", "IH", "N")
    with pytest.raises(UserError, match="not an ARPAbet phone"):
        parse_entry("hi", "haai1", EN_US)
    with pytest.raises(UserError, match="only phone set"):
        get_phone_set(EN_US, "syllable+full")


@pytest.mark.parametrize("source", [{"path": "a.txt", "translate": True}, {"corpus": "ctcpc"}])
def test_an_english_recipe_cannot_ask_for_chinese(source):
    with pytest.raises(UserError, match="does not apply to en-US"):
        parse_recipe({"locale": "en-US", "sources": {"a": source}}, "recipe.toml")


def test_the_repr_that_stamps_stored_graphs_is_the_released_one():
    assert repr(YUE_HK) == (
        "Locale(name='yue-HK', language='yue', script='traditional', romanization='jyutping')"
    )


@pytest.fixture(scope="module")
def english_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("english")
    topics = ["irs 1040", "pizza on 3rd st", "weather", "two tickets", "how to get to zabars"]
    places = ["", "boston", "near me", "today", "new york", "天氣"]
    lines = [f"{topic} {place}\n" for topic in topics for place in places]
    (folder / "log.txt").write_text("".join(lines * 20), "utf-8")
    (folder / "test.txt").write_text("irs 1040 boston\ntwo tickets today\n", "utf-8")
    (folder / "names.txt").write_text("Zabars\nKatz Deli\n", "utf-8")
    recipe = api.recipe_for(
        [folder / "log.txt"],
        "en-US",
        test=[folder / "test.txt"],
        public=True,
        names=[folder / "names.txt"],
    )
    (folder / "ours").mkdir()
    (folder / "ours/units.tsv").write_text("written\ten\nsqyd\tsquare yards\n", "utf-8")
    (folder / "ours/translation.rules").write_text("lmforge rules 2\n", "utf-8")
    text = Normalization(additions=str(folder / "ours"))
    api.build(recipe.model_copy(update={"text": text}), folder / "build")
    shutil.rmtree(folder / "ours")
    return folder / "build"


def test_an_english_build_has_nothing_chinese(english_build):
    build = BuildDir(english_build)
    words = build.model().vocabulary.ordinary_words
    assert {"forty", "third", "katz"} <= set(words)
    assert not any(map(is_han, words))
    assert {phone for entry in build.lexicon().entries for phone in entry.phones} <= ARPABET
    assert not build.lexicon().missing


def test_a_build_keeps_its_additions(english_build):
    assert BuildDir(english_build).processor.spoken("9sqyd") == "nine square yards"
    assert (english_build / "text/translation.rules").read_text() == "lmforge rules 2\n"


def test_an_english_build_chooses_among_homophones(english_build):
    recognizer = Recognizer.load(BuildDir(english_build))
    assert recognizer.decode_syllables("too tickets knew york")[0].text == "two tickets new york"


def test_an_english_build_is_exported(english_build, tmp_path):
    api.export(english_build, tmp_path / "hotwords", target="hotwords")
    assert "katz deli" in (tmp_path / "hotwords/hotwords.txt").read_text()
    api.export(english_build, tmp_path / "kaldi", target="kaldi")
    with pytest.raises(UserError, match="does not apply to en-US"):
        api.export(english_build, tmp_path / "replace", target="sherpa-replace")
