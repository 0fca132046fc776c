"""Verbalisers of Chinese numbers. Cantonese ("yue") and Mandarin ("cmn") differ only in words."""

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
def factorize() -> Fst:
    """Return a transducer that gives each digit its spoken power of ten: 100200 → 十萬02百."""
    four_digits = DIGIT + insert("千") + DIGIT + insert("百") + DIGIT + insert("十") + DIGIT
    eight_digits = four_digits + insert("萬") + four_digits
    sixteen_digits = eight_digits + insert("億") + eight_digits
    zeros = accep("0").plus
    steps = [
        (insert("0").star + NONZERO + DIGIT.star) @ sixteen_digits,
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
    """Return the verbaliser of integers of up to 16 digits: 20000 → 兩萬, 25 → 二十五 or 廿五."""
    two = (
        rewrite(cross("2", "兩") | sometimes(cross("2", "二")), "[BOS]", union(*"千萬億"))
        @ rewrite(delete("2") + say("two_hundred", language), "[BOS]", "百")
        @ rewrite(cross("2", "二") | rarely(cross("2", "兩")), right=union(*"百千"))
    )
    twenty = delete("2十") + say("twenty", language)
    thirty = delete("3十") + say("thirty", language)
    words = rewrite(twenty | thirty, right=NONZERO) @ two @ rewrite(NUMERAL)
    return (UNGROUP @ (factorize() @ words | cross("0", "零"))).optimize()


@cache
def decimal(language: str) -> Fst:
    """Return the verbaliser of decimals: 3.14 → 三點一四."""
    return (cardinal(language) + cross(".", "點") + DIGITS).optimize()


@cache
def number(language: str) -> Fst:
    """Return the verbaliser of any number that counts nothing: 2 → 二, 007 → 零零七."""
    return (cardinal(language) | decimal(language) | PADDED @ DIGITS).optimize()


@cache
def quantity(language: str) -> Fst:
    """Return the verbaliser of a number before a classifier: 兩個, but 十二個 and 二點五個."""
    return (cross("2", "兩") | other_than("2") @ number(language)).optimize()


@cache
def code(language: str) -> Fst:
    """Return the verbaliser of numbers that are names: 21 → 二十一, 968 → 九六八, 300 → 三百."""
    short = INTEGER @ DIGIT ** (1, 2)
    whole = short | ROUND @ DIGIT ** (3, 5)
    part = short @ cardinal(language) | other_than(short, DIGIT.plus) @ DIGITS  # the 17 of iOS 17.5
    return union(
        whole @ cardinal(language),
        rarely(ROUND @ DIGIT ** (3, 5) @ DIGITS),
        other_than(whole, DIGIT.plus) @ DIGITS,
        part + cross(".", "點") + DIGITS,
    ).optimize()
