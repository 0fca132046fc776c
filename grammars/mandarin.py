"""The Mandarin grammar, as the mainland speaks it."""

from pynini import Fst, cross, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import chinese, english
from lmforge.grammars.common import (
    DIGIT,
    NONZERO,
    ClassGrammar,
    other_than,
    rarely,
    rewrite,
    roman,
    sometimes,
)
from lmforge.grammars.numerals import DIGITS, NUMERAL, cardinal, code, quantity

CMN = "cmn"

# In a string of digits 一 is easily heard as 七, so it is often said 幺.
CLEAR_NUMERAL = cross("1", "幺") | other_than("1", DIGIT) @ NUMERAL
CLEAR_DIGITS = (DIGIT**3 + DIGIT.star) @ CLEAR_NUMERAL.plus


# The shared grammars are written in Traditional characters.
SIMPLIFY = rewrite(union(*map(cross, "兩萬億點負華攝樓", "两万亿点负华摄楼")))


def rules() -> dict[str, ClassGrammar]:
    """Return the Mandarin rule for each semiotic class, with output in Simplified characters."""
    shared = chinese.rules(CMN)
    codes = {
        name: ClassGrammar(shared[name].transducer | sometimes(CLEAR_DIGITS))
        for name in ("digits", "code", "route", "flight", "stock", "room", "host_number")
    }
    traditional = {
        **shared,
        **codes,
        "money": ClassGrammar(money(), "{amount}_{scale}_{currency}"),
        "percent": ClassGrammar(chinese.per_hundred(CMN), "{amount}{sign}"),
        "time": ClassGrammar(chinese.time(clock(), CMN), "{half} {clock}"),
        "day_and_month": ClassGrammar(chinese.date(CMN), "/{first}/{second}"),
        "phone": ClassGrammar(chinese.phone(CLEAR_NUMERAL) | sometimes(chinese.phone(NUMERAL))),
        "model": ClassGrammar(code(CMN) | rarely(english.code()), "{number}"),
        "roman": ClassGrammar(roman() @ cardinal(CMN), "{numeral}"),
        "generation": ClassGrammar(DIGITS),
    }
    return {
        name: ClassGrammar(fst @ SIMPLIFY, layout) for name, (fst, layout) in traditional.items()
    }


def money() -> Fst:
    """Return the verbaliser of prices: ¥20 → 二十元, ¥15.5 → 十五块五, ¥0.5 → 五毛."""
    yuan = (NONZERO + (DIGIT | ",").star) @ quantity(CMN) + delete(".")
    mao = NONZERO @ quantity(CMN) + insert("毛")
    fen = NONZERO @ NUMERAL
    change = union(
        NONZERO @ NUMERAL + delete("0").ques,
        mao + fen,
        cross("0", "零") + fen + insert("分"),
    )
    with_change = union(
        yuan + insert("块") + change,
        yuan + cross(union("0", "00"), "元"),
        delete("0.") + (mao + (delete("0").ques | fen) | delete("0") + fen + insert("分")),
    )
    local = union("__¥", "__rmb", "__cny")
    decimal = (DIGIT | ",").plus + "." + DIGIT ** (1, 2) + local
    plain = chinese.money(CMN)
    return with_change + delete(local) | other_than(decimal) @ plain | sometimes(decimal @ plain)


def clock() -> Fst:
    """Return the verbaliser of clock times, with quarters also by name: 2:15 → 两点一刻."""
    quarters = cross(":15", "一刻") | cross(":45", "三刻")
    return chinese.clock(CMN) | rarely(chinese.hour(CMN) + quarters)
