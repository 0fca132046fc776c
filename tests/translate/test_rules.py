from importlib.resources import files

import pytest

from lmforge.core.errors import UserError
from lmforge.translate.rule_file import SHIPPED, format_rules, load_shipped_rules, parse_rules
from lmforge.translate.rules import EDGE, Rule, Slot

DAYS = Slot("day", repeats=True)


def parse(rule="", word=""):
    text = f"lmforge rules 2\n[rules]\n{rule}\n[words]\n今天 5 <2>\n{word}\n[classes]\n<day> 今天"
    return parse_rules(text, "my.rules")


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("replace 今天 with 今日", Rule(("今天",), ("今日",))),
        ("replace 不 是 with 唔係 after <edge>", Rule(("不", "是"), ("唔係",), EDGE)),
        ("delete 的 after 今天 before <2>", Rule(("的",), (), "今天", 2)),
        ("insert 呀 before ？", Rule((), ("呀",), None, "？")),
        ("replace 到 <day>+ with <day>+ 到", Rule(("到", DAYS), (DAYS, "到"))),
        ("keep 的 after <day>", Rule(("的",), (), Slot("day"), keeps=True)),
    ],
)
def test_a_rule_reads_and_writes_as_its_line(line, rule):
    assert parse(line).rules == (rule,)
    assert str(rule) == line


def test_spacing_comments_and_variant_spellings_do_not_matter():
    assert parse(" replace\u3000裡\twith  度 # mine\r").rules == parse("replace 裏 with 度").rules


def test_the_shipped_file_is_written_back_as_it_is():
    assert format_rules(load_shipped_rules()) == (files("lmforge.rules") / SHIPPED).read_text(
        "utf-8"
    )


@pytest.mark.parametrize(
    ("rule", "word", "message"),
    [
        ("replace 的 嘅", "", "line 3: write 'replace WORDS with WORDS'"),
        ("swap 的 with 嘅", "", "line 3: write 'replace"),
        ("delete 的 with 嘅", "", "line 3: write 'replace"),
        ("delete 的 before 我 after 你", "", "line 3: .* in that order"),
        ("delete 的 after", "", "line 3: write 'replace"),
        ("delete ，", "", "line 3: ， is not a word"),
        ("insert 呀 before <edge>", "", "line 3: an insertion needs a word"),
        ("delete 的 after <day>+", "", "line 3: a neighbour is"),
        ("delete 的 after <noun>", "", r"line 3: no line under \[classes\] opens with <noun>"),
        ("replace 的 with <day>", "", "line 3: to move <day>, write it once on each side"),
        ("keep <day>+", "", "line 3: a rule may look for one class with"),
        ("", "[classes]\nday 今天", "line 7: write a class in lower case"),
        ("delete 的 after <7>", "", "line 3: no word .* has the class <7>"),
        ("replace 昨天 with 琴日", "", "line 3: 昨天 is not a listed word; add a line"),
        ("", "昨天 many", "line 6: write a word, a count"),
        ("", "昨天 0", "line 6: write a word, a count"),
        ("", "昨天 5 3", "line 6: the line may end in a class"),
        ("", "delete 的", "line 6: this rule is among the words"),
    ],
)
def test_a_bad_edit_is_refused_with_its_line_and_remedy(rule, word, message):
    with pytest.raises(UserError, match=rf"my\.rules, {message}"):
        parse(rule, word)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "opens with 'lmforge rules 2'"),
        ("他們\t佢哋\n", "learn-rules makes one"),
        ("lmforge rules 3\n", "format 2, not 3; upgrade"),
        ("lmforge rules 1\ndelete 的\n", r"line 2: a line \[rules\]"),
    ],
)
def test_another_kind_of_file_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_rules(text, "my.rules")
