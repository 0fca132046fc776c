"""The Cantonese grammar, as Hong Kong speaks it."""

from pynini import Fst, cross, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import chinese, english
from lmforge.grammars.common import (
    DIGIT,
    NONZERO,
    ClassGrammar,
    between,
    other_than,
    rarely,
    roman,
    sometimes,
)
from lmforge.grammars.numerals import DIGITS, NUMERAL, cardinal, code, quantity

YUE = "yue"


def rules() -> dict[str, ClassGrammar]:
    """Return the Cantonese rule for each semiotic class."""
    return chinese.rules(YUE) | {
        "money": ClassGrammar(money(), "{amount}_{scale}_{currency}"),
        "percent": ClassGrammar(percent(), "{amount}{sign}"),
        "time": ClassGrammar(chinese.time(clock(), YUE), "{half} {clock}"),
        "day_and_month": ClassGrammar(chinese.date(YUE), "/{second}/{first}"),
        "phone": ClassGrammar(chinese.phone(NUMERAL)),
        "model": ClassGrammar(model(), "{number}"),
        "roman": ClassGrammar(
            roman() @ (cardinal(YUE) | sometimes(english.cardinal())), "{numeral}"
        ),
        "generation": ClassGrammar(
            (NONZERO + "0") @ cardinal(YUE) | other_than(NONZERO + "0") @ DIGITS
        ),
    }


def money() -> Fst:
    """Return the verbaliser of prices: $20 → 二十蚊, $3.5 → 三個半, $20.2 → 二十蚊兩毫."""
    whole = NONZERO + (DIGIT | ",").star
    dollars = whole @ quantity(YUE) + delete(".")
    odd_dollars = (whole.ques + NONZERO) @ quantity(YUE) + delete(".")  # 二十個二 is not said
    dimes = NONZERO @ quantity(YUE) + insert("毫")
    cents = NONZERO @ NUMERAL
    change = dimes + (delete("0").ques | cents)
    bare_dimes = other_than("5", NONZERO) @ NUMERAL + delete("0").ques
    with_change = union(
        dollars + cross(union("5", "50"), "個半"),
        odd_dollars + insert("個") + (bare_dimes | dimes + cents),
        sometimes(dollars + insert("蚊") + (change | cross("0", "零") + cents + insert("仙"))),
        dollars + cross(union("0", "00"), "蚊"),
        delete("0.") + (change | delete("0") + cents + insert("仙")),
    )
    local = union("__$", "__hk$", "__hkd", "__蚊")
    decimal = (DIGIT | ",").plus + "." + DIGIT ** (1, 2) + local
    plain = chinese.money(YUE)
    return with_change + delete(local) | other_than(decimal) @ plain | rarely(decimal @ plain)


def percent() -> Fst:
    """Return the verbaliser of percentages: 5% → 百分之五 or 五個percent."""
    in_english = (
        chinese.amount(YUE) + (insert("個") | sometimes(insert(""))) + cross("%", " percent ")
    )
    return chinese.per_hundred(YUE) | sometimes(in_english)


def clock() -> Fst:
    """Return the verbaliser of clock times, with minutes also in fives: 2:15 → 兩點三(個字)."""
    figures = union(*(cross(f":{5 * n:02}", str(n)) for n in range(1, 12) if n != 6))
    by_figure = figures @ cardinal(YUE) + (insert("") | sometimes(insert("個字")))
    hour = (delete("0").ques + between(1, 12)) @ chinese.hour(YUE)
    return chinese.clock(YUE) | sometimes(hour + by_figure)


def model() -> Fst:
    """Return the verbaliser of numbers in Latin names.

    One digit is usually English (MP3), and more are usually Cantonese (iPhone 15).
    """
    in_cantonese = code(YUE)
    in_english = english.code()
    return union(
        NONZERO @ (in_english | sometimes(in_cantonese)),
        other_than(NONZERO) @ (in_cantonese | sometimes(in_english)),
    )
