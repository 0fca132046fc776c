import pytest

from lmforge.core.errors import UserError
from lmforge.core.locale import CMN_CN, YUE_HK
from lmforge.lexicon.entries import parse_entry, read_entries
from lmforge.lexicon.lexicon import Entry

KAI_TAK = Entry("啟德", ("kai2", "dak1"))


@pytest.fixture
def read(tmp_path):
    def read(text, name="mine.tsv", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_entries(tmp_path / name, YUE_HK)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "啟德\tkai2 dak1\n",
        "啟德 kai2 dak1",
        "啟德\u3000kai2\u3000dak1\r\n\r\n",
        "啟德,kai2 dak1\n",
        "啟德，kai2 dak1\n",
        "\ufeff啟德\tKai2Dak1\t\t\n",
        "启德\tｋａｉ２ ｄａｋ１\n",
        "啟 德\tkai2\tdak1\n",
        "啟\u200b德\t/kai2 dak7/\n",
        "word\tjyutping\n啟德\tkai2 dak1\n",
        "# mine\n啟德\tkai2-dak1  # the old airport\n",
        "啟德\t1.0\tkai2 dak1\n",
        "啟德\tkai2 dak1\t1E+00\n",
        "id\tReading\tnote\tWord\n7\tkai2 dak1\tairport\t啟德\n",
        "啟德\tkai2 dak1\t100%\n",
    ],
)
def test_an_entry_may_be_typed_in_many_ways(read, text):
    assert read(text) == (KAI_TAK,)


def test_a_spreadsheets_export_is_read(read):
    assert read('詞,粵拼\r\n"啟德","kai2 dak1"\r\n', "mine.csv", "utf-16") == (KAI_TAK,)


def test_a_first_entry_is_not_taken_for_a_header(read):
    assert read("reading\tR IY D IH NG\n") == (Entry("reading", ("R", "IY", "D", "IH", "NG")),)


def test_alternatives_and_weights(read):
    assert read("行\thaang4 / hong4\t3\n") == (
        Entry("行", ("haang4",), 3),
        Entry("行", ("hong4",), 3),
    )


@pytest.mark.parametrize(
    ("locale", "word", "typed", "spoken", "units"),
    [
        (YUE_HK, "KPop", "K EY1 P AA1 P", "kpop", "K EY P AA P"),
        (YUE_HK, "car(2)", "k aa1 r", "car", "K AA R"),
        (YUE_HK, "ah", "aa1", "ah", "aa1"),
        (YUE_HK, "Hong Kong", "hoeng1 gong2", "hong kong", "hoeng1 gong2"),
        (YUE_HK, "卡拉OK", "kaa1 laa1 OW K EY", "卡拉ok", "kaa1 laa1 OW K EY"),
        (YUE_HK, "唔", "M4", "唔", "m4"),
        (YUE_HK, "哈利·波特", "haa1lei6 bo1dak6", "哈利波特", "haa1 lei6 bo1 dak6"),
        (YUE_HK, "卅", "saa1 aa6", "卅", "saa1 aa6"),
        (CMN_CN, "綠的", "lǜde", "绿的", "lv4 de5"),
    ],
)
def test_words_take_spoken_form_and_readings_base_units(locale, word, typed, spoken, units):
    assert parse_entry(word, typed, locale) == Entry(spoken, tuple(units.split()))


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("啟德\tkai2 zz9", "'zz9' is not a Jyutping syllable"),
        ("啟德\tkai2zz9", "'zz9' is not"),
        ("啟德\tkai2 dak", "'dak' has no tone"),
        ("啟德\tkai2", "one syllable"),
        ("啟德\tK AY", "'K' is not"),
        ("啟德\t()", "one syllable"),
        ("啟德", "no reading"),
        ("kpop\tK EY PP", "'PP' is not a Jyutping syllable or an ARPAbet phone"),
        ("hong kong\tHH AO NG K AO NG", "entry of its own"),
        ("mp3\tem1 pi1 fi1", "as it is spoken"),
        ("<s>\tsi1", "as it is spoken"),
        ("啟德\tkai2 dak1\t0", "weight 0"),
        ("啟德\t-1\tkai2 dak1", "weight -1"),
        ("啟" * 2000 + "\tkai2", "1,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_row_is_refused_with_its_line_and_cause(read, row, problem):
    with pytest.raises(UserError, match=rf"mine\.tsv, line 2: .*{problem}"):
        read(f"好\thou2\n{row}\n")


def test_an_empty_file_is_refused(read):
    with pytest.raises(UserError, match="no entries"):
        read("# nothing yet\n")
