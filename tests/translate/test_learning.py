import random

import pytest
from rapidfuzz.distance import Levenshtein

from lmforge.api._text.translate import learn_rules as learn_into_file
from lmforge.core.errors import UserError
from lmforge.translate.examples import TrainingPair
from lmforge.translate.learning import learn_rules
from lmforge.translate.pairs import read_pairs
from lmforge.translate.rule_file import format_rules, parse_rules
from lmforge.translate.search import find_best_rules
from lmforge.translate.translator import Translator
from tests.translate.reference import apply_rule

CLASSES = {"": 0, "天": 1, "地": 1, "人": 2, "山": 2}


def names(word):
    return tuple(dict.fromkeys((None, CLASSES.get(word), word or None)))


@pytest.mark.parametrize("seed", range(5))
def test_each_gain_is_the_edits_that_the_rule_saves_at_its_turn(seed):
    rng = random.Random(seed)
    sentences = [rng.choices("天地人山水", k=rng.randint(1, 7)) for _ in range(80)]
    noisy = {
        "天": ["日", "日", "日頭"],
        "水": ["", "", "水"],
        "山": ["山頂", "山"],
        "人": ["人", "天"],
    }
    references = ["".join(rng.choice(noisy.get(w, [w])) for w in words) for words in sentences]
    examples = [
        TrainingPair(("", *s, ""), r, bool) for s, r in zip(sentences, references, strict=True)
    ]

    def edits():
        return sum(map(Levenshtein.distance, map("".join, sentences), references))

    rules = list(find_best_rules(examples, names, tuple, lambda candidate, score: True))
    assert len(rules) > 5
    for rule in rules:
        before = edits()
        sentences = [apply_rule(rule, words, CLASSES.get) for words in sentences]
        assert before - edits() == rule.gain
    assert [list(example.words[1:-1]) for example in examples] == sentences


def synthetic_pairs():
    people = [("他", "佢"), ("他們", "佢哋"), ("我", "我"), ("你", "你")]
    acts = [("吃", "食"), ("買", "買"), ("煮", "煮")]
    things = ["魚", "菜", "蛋糕", "牛肉"]
    pairs = [(f"{p}{a}了{t}", f"{q}{b}咗{t}") for p, q in people for a, b in acts for t in things]
    pairs += [(f"{p}{state}了。", f"{q}{state}喇。") for p, q in people for state in "老瘦好"]
    pairs += [(f"{p}能煮{t}", f"{q}煮{t}") for p, q in people for t in things]
    return [
        *pairs,
        ("你要魚或菜", "你要魚菜"),
        ("我要菜或魚", "我要菜魚"),
        ("上班", "翻工"),
        ("我上班", "我翻工"),
    ]


@pytest.fixture(scope="module")
def learned():
    return learn_rules(synthetic_pairs(), classes=4)


def test_learned_rules_carry_over_to_new_sentences_through_their_file(learned):
    translator = Translator(parse_rules(format_rules(learned), "learned"))
    assert translator.translate("他們吃了西瓜，媽媽老了") == "佢哋食咗西瓜，媽媽老喇"


def test_two_free_translations_make_no_rule_for_a_formal_word(learned):
    assert "或" in Translator(learned).translate("政策或法例")


def test_a_modal_is_not_dropped_though_that_would_save_edits(learned):
    assert Translator(learned).translate("我能煮魚") == "我能煮魚"


def test_a_dictionarys_spelling_of_faan1_becomes_the_typed_one(learned):
    assert Translator(learned).translate("上班") == "返工"


def test_the_order_of_the_pairs_changes_nothing(learned):
    assert format_rules(learn_rules(synthetic_pairs()[::-1], classes=4)) == format_rules(learned)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("他\t佢\n他們 佢哋\n", "line 2: write Standard Chinese, a tab"),
        ("\n", "there are no pairs"),
        ("佢哋唔係\t他們不是\n" * 5, "swap the columns"),
        ("他" * 501 + "\t佢\n", "line 1: a side may have 500 characters"),
    ],
)
def test_a_bad_file_of_pairs_is_refused(tmp_path, text, message):
    (tmp_path / "pairs.tsv").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_pairs(tmp_path / "pairs.tsv")


def test_pairs_that_teach_nothing_leave_the_old_rules_whole(tmp_path):
    (tmp_path / "pairs.tsv").write_text("他\t佢\n", encoding="utf-8")
    (tmp_path / "old.rules").write_text("lmforge rules 1\n")
    with pytest.raises(UserError, match="give more pairs"):
        learn_into_file([tmp_path / "pairs.tsv"], tmp_path / "old.rules")
    assert (tmp_path / "old.rules").read_text() == "lmforge rules 1\n"
