import json
import pickle
import random
import re
from collections import Counter

import pytest

from lmforge.translate.rule_file import parse_rules
from lmforge.translate.rules import EDGE, Rule, RuleSet, Slot
from lmforge.translate.terms import load_cantonese_terms, mark_terms
from lmforge.translate.translator import Translator, load_shipped_translator, read_translator
from tests.translate.reference import apply_rule

RULES = """lmforge rules 1
[rules]
replace 的 with 嘅  # gain 9
replace 了 with 喇 before <edge>
replace 了 with 咗
delete 嘅 after <2>
insert 呀 before ？
replace 電梯 with lift
[words]
目的 50
電梯 50
的 900
了 900
買 90
書 90
我 500 <2>
"""


@pytest.fixture(scope="module")
def translator():
    return Translator(parse_rules(RULES, "test"))


@pytest.mark.parametrize(
    ("standard", "cantonese"),
    [
        ("買了書了，買了", "買咗書喇，買喇"),
        ("我的書的目的", "我書嘅目的"),
        ("買書？", "買書呀？"),
        ("A電梯2電梯", "A lift 2 lift"),
        (" 書\t10²「iPhone」\0😀 ", " 書\t10²「iPhone」\0😀 "),
        ("", ""),
    ],
)
def test_rules_act_in_order_on_whole_words(translator, standard, cantonese):
    assert translator.translate(standard) == cantonese


@pytest.mark.parametrize("seed", range(20))
def test_the_kernel_agrees_with_applying_each_rule_in_turn(seed):
    rng, words = random.Random(seed), "天地人山水"
    neighbors = [None, None, None, None, EDGE, 1, 2, "，", *words]
    rules = []
    while len(rules) < 12:
        source, target = (tuple(rng.choices(words, k=rng.choice([0, 1, 1, 2]))) for _ in range(2))
        rule = Rule(source, target, *rng.choices(neighbors, k=2))
        if rule.sought():
            rules.append(rule)
    rule_set = RuleSet(
        tuple(rules), dict.fromkeys(words, 100) | {"火": 1}, {"天": 1, "地": 1, "人": 2}
    )
    lines = ["".join(rng.choices(words + "，，。", k=rng.randrange(10))) for _ in range(40)]
    for line, got in zip(lines, Translator(rule_set).translate_all(lines), strict=True):
        expected = list(line)
        for rule in rules:
            expected = apply_rule(rule, expected, rule_set.class_of)
        assert got == "".join(expected)


@pytest.mark.parametrize("seed", range(20))
def test_slots_move_words_as_a_regular_expression_does(seed):
    rng = random.Random(seed)
    classes = {"a": ("天", "地"), "b": ("地", "人"), "c": ("山",)}
    # One repeated slot, which is never the first item, so that both take the leftmost match.
    source = [Slot("a"), *rng.sample([Slot("b", repeats=True), Slot("c"), "水"], k=3)]
    target = rng.sample([*source, "火"], k=4)
    rule_set = RuleSet(
        (Rule(tuple(source), tuple(target)),), dict.fromkeys("天地人山水火", 100), {}, classes
    )
    pattern = "".join(
        f"(?P<{i.name}>[{''.join(classes[i.name])}]{'{1,8}' * i.repeats})" if i != "水" else i
        for i in source
    )
    template = "".join(rf"\g<{item.name}>" if isinstance(item, Slot) else item for item in target)
    lines = ["".join(rng.choices("天地人人山水，", k=30)) for _ in range(300)]
    expected = [re.sub(pattern, template, line) for line in lines]
    assert expected != lines
    assert Translator(rule_set).translate_all(lines) == expected


@pytest.mark.parametrize(
    ("standard", "cantonese"),
    [
        ("我比他高", "我高過佢"),
        ("香港比北京熱", "香港熱過北京"),
        ("沒有魚蛋了", "冇魚蛋喇"),
        ("他走了", "佢走咗"),
        ("他的母親", "佢嘅媽媽"),
        ("我們去南風徑", "我哋去南風徑"),
        ("他們願意考慮", "佢哋願意考慮"),
        ("也門", "也門"),
        ("美的冷氣", "美的冷氣"),
        ("我喜歡這條路", "我鍾意呢條路"),
        ("這個不能吃", "呢個唔食得"),
        ("我們不能接受", "我哋唔能夠接受"),
        ("我的手", "我隻手"),
        ("三十多位議員", "三十幾位議員"),
        ("有多位議員", "有多位議員"),
        ("兩個小時", "兩個鐘頭"),
        ("每小時收費", "每小時收費"),
        ("我們買西紅柿", "我哋買番茄"),
    ],
)
def test_the_shipped_rules_keep_grammar_names_and_register(standard, cantonese):
    translated = load_shipped_translator().translate(standard)
    assert translated.replace("嘅", "") == cantonese.replace("嘅", "")


def test_listed_names_are_left_as_they_are():
    assert "不吃家" not in read_translator(None).translate("他們喜歡不吃家")
    assert read_translator(None, ["不吃家"]).translate("他們喜歡不吃家") == "佢哋鍾意不吃家"


def test_explaining_names_each_rule_and_its_place(translator):
    text, firings = translator.explain("書，我的書")
    assert text == "書，我書"
    assert [(f.number, str(f.rule), f.offset) for f in firings] == [
        (0, "replace 的 with 嘅", 3),
        (3, "delete 嘅 after <2>", 3),
    ]


def test_firings_are_weighted_by_counts(translator):
    firings = Counter()
    lines = ["書的書的", "", "買了\n書的", "的"]
    texts = translator.translate_all(lines, [3, 7, 10, 100], firings)
    assert texts == ["書嘅書嘅", "", "買喇\n書嘅", "嘅"]
    assert firings == {0: 116, 1: 10}
    assert translator.translate_all([]) == []


def test_translators_pickle_and_the_shipped_one_is_only_a_name(translator):
    assert pickle.loads(pickle.dumps(translator)).translate("書的") == "書嘅"
    assert len(pickle.dumps(load_shipped_translator())) < 200


def test_the_shipped_rules_speak_cantonese():
    assert load_shipped_translator().translate("他們今天沒有上班") == "佢哋今日冇返工"


@pytest.mark.parametrize(
    ("word", "sentence"),
    [
        ("永久", "他是香港的永久居民。"),
        ("永久", "這不是永久的安排"),
        ("目的", "這項措施的目的是甚麼？"),
        ("目的", "他沒有達到目的"),
        ("的士", "我們坐的士去機場吧"),
        ("的士", "政府會增加的士的數目。"),
        ("了解", "我不了解他的想法"),
        ("了解", "為了了解情況，我們去了現場。"),
        ("其他", "還有其他問題嗎？"),
        ("其他", "我和其他議員都不同意。"),
        ("不過", "不過，我不會支持這項議案。"),
        ("不過", "他想去，不過沒有時間"),
        ("存在", "這個問題仍然存在。"),
        ("存在", "制度存在很多漏洞"),
    ],
)
def test_the_shipped_rules_do_not_cut_into_words(word, sentence):
    translated = load_shipped_translator().translate(sentence)
    assert word in translated
    assert translated != sentence


@pytest.mark.parametrize(
    ("standard", "cantonese"),
    [
        ("自由行的旅客", "自由行嘅旅客"),
        ("政府的政策或法例", "政府嘅政策或者法例"),
        ("當局已繼續提高服務的水平，並降低成本。", "當局已經繼續提高服務嘅水平，並降低成本。"),
        ("委員會在2012年通過了條例草案。", "委員會喺2012年通過咗條例草案。"),
    ],
)
def test_formal_text_changes_only_in_its_function_words(standard, cantonese):
    # Cantonese may leave 嘅 out.
    assert load_shipped_translator().translate(standard).replace("嘅", "") == cantonese.replace(
        "嘅", ""
    )


def test_cantonese_terms_are_not_merely_topics():
    assert {"嘅", "咗", "佢哋", "點解"} <= load_cantonese_terms()
    assert not {"的", "香港", "政府", "公里", "牛腩"} & load_cantonese_terms()
    assert mark_terms("佢哋喺香港 o.t. ok") == [True, True, True, False, False, False, False]


def test_the_command_converts_script_and_shows_the_rules_that_fired(lmforge, tmp_path):
    (tmp_path / "own.rules").write_bytes(RULES.replace("\n", "\r\n").encode("utf-16"))
    done = lmforge(
        "translate", "--rules", tmp_path / "own.rules", "--json", stdin="买书的目的！\n\n"
    )
    first, second = map(json.loads, done.stdout.splitlines())
    assert first["text"] == "買書嘅目的！"
    assert first["rules"] == [{"rule": "replace 的 with 嘅", "number": 1, "gain": 9, "offset": 2}]
    assert second == {"source": "", "text": "", "rules": []}
