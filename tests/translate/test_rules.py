from importlib.resources import files

import pytest

from lmforge.core.errors import UserError
from lmforge.translate.rules import (
    EDGE,
    SHIPPED,
    Rule,
    format_rules,
    load_shipped_rules,
    parse_rules,
)


def parse(rule="", word=""):
    return parse_rules(f"lmforge rules 1\n[rules]\n{rule}\n[words]\n今天 5 <2>\n{word}", "my.rules")


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("replace 今天 with 今日", Rule(("今天",), ("今日",))),
        ("replace 不 是 with 唔係 after <edge>", Rule(("不", "是"), ("唔係",), EDGE)),
        ("delete 的 after 今天 before <2>", Rule(("的",), (), "今天", 2)),
        ("insert 呀 before ？", Rule((), ("呀",), None, "？")),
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
        ("delete 的 after <noun>", "", "line 3: a neighbour is"),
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
        ("", "opens with 'lmforge rules 1'"),
        ("他們\t佢哋\n", "learn-rules makes one"),
        ("lmforge rules 2\n", "format 1, not 2; upgrade"),
        ("lmforge rules 1\ndelete 的\n", r"line 2: a line \[rules\]"),
    ],
)
def test_another_kind_of_file_is_refused(text, message):
    with pytest.raises(UserError, match=message):
        parse_rules(text, "my.rules")
