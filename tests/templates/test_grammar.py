"""Reading patterns and slots as people type and save them."""

import pytest

from lmforge.core.errors import InputError
from lmforge.core.locale import get_locale
from lmforge.normalize.normalizer import Normalizer
from lmforge.templates import grammar as grammar_module
from lmforge.templates.grammar import read_grammar

NORMALIZER = Normalizer(get_locale("yue-HK"), ())


@pytest.fixture
def read(tmp_path):
    def read_text(patterns, places="沙田\t3\n旺角\n", name="patterns.txt"):
        (tmp_path / name).write_bytes(patterns.encode() if isinstance(patterns, str) else patterns)
        (tmp_path / "places.txt").write_text(places, "utf-8")
        slots = {"place": [str(tmp_path / "places.txt")]}
        return read_grammar([str(tmp_path / name)], slots, "utf-8", NORMALIZER)

    return read_text


def test_weights_boosts_alternatives_and_optional_parts_give_the_expected_counts(read):
    grammar = read("[請問]由{place}(點去|去){place}\t3\n{place}天氣\n")
    assert grammar.count_phrases() == pytest.approx(
        dict.fromkeys(["請問由", "由", "點去", "去"], 0.375)
        | {"天氣": 0.25, "沙田": 1.75 * 0.75, "旺角": 1.75 * 0.25}
    )


@pytest.mark.parametrize(
    ("pattern", "spoken"),
    [
        ("(2|3)個", {"兩個", "三個"}),
        ("Buy ticket[s]!", {"buy ticket", "buy tickets"}),
        ("(几点|几时)开门？", {"幾點開門", "幾時開門"}),
        (r"\[7\] \{place\} a\|b", {NORMALIZER.spoken("[7] {place} a|b")}),
        ("<s> <eps> #0 (x|y)", {NORMALIZER.spoken(f"<s> <eps> #0 {end}") for end in "xy"}),
    ],
)
def test_literal_text_is_normalised_as_a_whole_query_would_be(read, pattern, spoken):
    assert set(read(pattern).count_phrases()) == spoken


def test_a_slots_values_are_read_as_names_are(read):
    grammar = read("去{place}", "燊記\tsan1 gei3\n数码港(2期)\n")
    assert set(grammar.slots["place"].probabilities) == {"燊記", NORMALIZER.spoken("數碼港(2期)")}
    assert [(entry.word, entry.phones) for entry in grammar.entries] == [("燊記", ("san1", "gei3"))]


CLEAN = "{place}(點去|去)\t2\n[請問]{place}\t1\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("p.txt", "｛place｝（點去｜去）\t２\n［請問］{ place }\n"),
        ("p.txt", "\ufeff# routes\r\n\r\n2\t{place}(點去|去)\r\n[請問]{place} \r\n"),
        ("p.txt", CLEAN.encode("utf-16")),
        ("p.tsv", "pattern\tweight\n" + CLEAN),
        ("p.csv", CLEAN.replace("\t", ",")),
        ("p.csv", "Weight,Template,Note\n2,{place}(點去|去),x\n,[請問]{place},y\n"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_grammar(read, name, text):
    assert read(text, name=name) == read(CLEAN)


@pytest.mark.parametrize(
    "text", ["{place}", "{place}\n{place}站", "[去]{place}", "[去]{place}[站]"]
)
def test_patterns_are_not_taken_for_json(read, text):
    assert "沙田" in read(text).count_phrases()


def test_one_column_of_csv_is_not_split_at_its_bars(read):
    text = "(去|到){place}\n(由|從){place}\n(近|喺){place}\n"
    assert read(text, name="p.csv") == read(text)


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("去{plaec}", r"no slot \{plaec\}.*write \{place\}"),
        ("(去|到{place}", r"\( is never closed"),
        ("去){place}", r"\) closes nothing"),
        ("[去){place}", r"\[ is closed by \)"),
        ("去{place", "one name in braces"),
        ("{去|到}", "one name in braces"),
        ("去{}", "one name in braces"),
        ("(請問)?{place}", r"optional part as \[part\]"),
        ("{place}+", "does not repeat"),
        ("[請問][{place}]", "no words"),
        ("去{place}|", "no words"),
        ("去{place}\t0", "not a weight"),
        ("去{place}\tnan", "not a weight"),
        ("去{place} 5", "could be a weight"),
        ("去{place},2.5", "could be a weight"),
        ("서울{place}", "cannot be used"),
        ("(" * 30 + "去" + ")" * 30, "nested over 20"),
        ("去" * 1001, "over 1,000 characters"),
    ],
)
def test_a_bad_pattern_is_refused_by_line(read, pattern, message):
    with pytest.raises(InputError, match=message) as error:
        read(f"去{{place}}\n\n{pattern}\n")
    assert error.value.line == 3
    assert str(error.value.path).endswith("patterns.txt")


def test_every_bad_line_is_named_at_once(read):
    with pytest.raises(InputError, match=r"line 1: .*Line 3: "):
        read("(去\n去{place}\n{shop}\n")


def test_an_empty_grammar_and_one_over_a_limit_are_refused(read, monkeypatch):
    with pytest.raises(InputError, match="no patterns"):
        read("# nothing yet\n")
    monkeypatch.setattr(grammar_module, "MAX_FILLINGS", 5)
    with pytest.raises(InputError, match="adds up to 6, over the limit of 5"):
        read("{place}{place}{place}")
    monkeypatch.setattr(grammar_module, "MAX_PATTERNS", 2)
    with pytest.raises(InputError, match="over 2 patterns"):
        read("一\n二\n三\n")


def test_many_alternatives_in_a_row_are_not_multiplied_out(read):
    assert len(read("(甲|乙|丙|丁)" * 60).count_phrases()) == 4**3


def test_a_sample_is_in_spoken_form_and_follows_the_weights(read):
    sample = read("[go] to {place}\t9\n{place}{place}\n", "Mong Kok\n").sample(500)
    assert set(sample) == {"go to mong kok", "to mong kok", "mong kok mong kok"}
    assert 30 < sample.count("mong kok mong kok") < 70
