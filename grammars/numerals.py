"""Chinese numbers. Cantonese and Mandarin differ here only in their words."""

from functools import cache

from pynini import Fst, accep, cross, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars.common import (
    DIGIT,
    INTEGER,
    NONZERO,
    PADDED,
    ROUND,
    UNGROUP,
    other_than,
    rarely,
    rewrite,
    say,
    sometimes,
)

NUMERAL = union(*map(cross, "0123456789", "零一二三四五六七八九")).optimize()
DIGITS = NUMERAL.plus.optimize()  # 968 → 九六八


@cache
def factorised() -> Fst:
    """100200 → 十萬02百: each digit with its power of ten, less what goes unsaid."""
    four = DIGIT + insert("千") + DIGIT + insert("百") + DIGIT + insert("十") + DIGIT
    eight = four + insert("萬") + four
    sixteen = eight + insert("億") + eight
    zeros = accep("0").plus
    steps = [
        (insert("0").star + NONZERO + DIGIT.star) @ sixteen,
        rewrite(delete(union(*"千百十")), left="0"),  # a zero has no power,
        rewrite(delete("萬"), left="0000"),  # nor has a group of four zeros
        rewrite(delete("億"), left="[BOS]" + zeros),
        rewrite(delete("0"), left="[BOS]"),  # zeros are silent at the start,
        rewrite(delete("0"), right=zeros.ques + union("萬", "億", "[EOS]")),  # at a group's end,
        rewrite(delete("0"), right="0"),  # and before another zero
        rewrite(delete("1"), left="[BOS]", right="十"),  # 十五, but 一百一十五
    ]
    result = steps[0]
    for step in steps[1:]:
        result = (result @ step).optimize()
    return result


@cache
def cardinal(language: str) -> Fst:
    """20000 → 兩萬, 25 → 二十五 or 廿五. Up to sixteen digits."""
    two = (
        rewrite(cross("2", "兩") | sometimes(cross("2", "二")), "[BOS]", union(*"千萬億"))
        @ rewrite(delete("2") + say("two_hundred", language), "[BOS]", "百")
        @ rewrite(cross("2", "二") | rarely(cross("2", "兩")), right=union(*"百千"))
    )
    twenty = delete("2十") + say("twenty", language)
    thirty = delete("3十") + say("thirty", language)
    words = rewrite(twenty | thirty, right=NONZERO) @ two @ rewrite(NUMERAL)
    return (UNGROUP @ (factorised() @ words | cross("0", "零"))).optimize()


@cache
def decimal(language: str) -> Fst:
    """3.14 → 三點一四."""
    return (cardinal(language) + cross(".", "點") + DIGITS).optimize()


@cache
def number(language: str) -> Fst:
    """Any number as it is said when nothing is counted: 2 → 二."""
    return (cardinal(language) | decimal(language) | PADDED @ DIGITS).optimize()


@cache
def quantity(language: str) -> Fst:
    """A number before a classifier: 兩個, but 十二個 and 二點五個."""
    return (cross("2", "兩") | other_than("2") @ number(language)).optimize()


@cache
def code(language: str) -> Fst:
    """A number that names something: 21 → 二十一, 968 → 九六八, 300 → 三百, 01 → 零一."""
    short = INTEGER @ DIGIT ** (1, 2)
    whole = short | ROUND @ DIGIT ** (3, 5)
    part = short @ cardinal(language) | other_than(short, DIGIT.plus) @ DIGITS  # the 17 of iOS 17.5
    return union(
        whole @ cardinal(language),
        rarely(ROUND @ DIGIT ** (3, 5) @ DIGITS),
        other_than(whole, DIGIT.plus) @ DIGITS,
        part + cross(".", "點") + DIGITS,
    ).optimize()
