"""The grammar that Cantonese and Mandarin share, with output in Traditional characters.

A `language` argument is "yue" or "cmn": the column of the word lists to take words from.
"""

from pynini import Fst, cross, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars.common import (
    DIGIT,
    INTEGER,
    NONZERO,
    UNPAD,
    ClassGrammar,
    between,
    other_than,
    ranged,
    rarely,
    say,
    sometimes,
    table,
)
from lmforge.grammars.numerals import DIGITS, cardinal, code, decimal, number, quantity


def rules(language: str) -> dict[str, ClassGrammar]:
    """Return the shared rule for each semiotic class."""
    return {
        "cardinal": ClassGrammar(number(language)),
        "decimal": ClassGrammar(decimal(language)),
        "quantity": ClassGrammar(quantity(language)),
        "ordinal": ClassGrammar(UNPAD @ cardinal(language) | decimal(language)),
        "digits": ClassGrammar(DIGITS),
        "code": ClassGrammar(bare_code(language)),
        "event": ClassGrammar(event()),
        "year": ClassGrammar(year(language)),
        "discount": ClassGrammar(discount(language)),
        "fraction": ClassGrammar(fraction(language), "{whole} {denominator}/{numerator}"),
        "power": ClassGrammar(power(language), "{base}^{exponent}"),
        "score": ClassGrammar(
            number(language) + cross(":", "比") + number(language), "{first}:{second}"
        ),
        "measure": ClassGrammar(measure(language), "{amount}_{unit}"),
        "rate": ClassGrammar(rate(language), "{unit}"),
        "masked": ClassGrammar(masked(language), "{amount}_{currency}"),
        "scaled": ClassGrammar(amount(language) + table("scales", language), "{amount}{scale}"),
        "date": ClassGrammar(date(language), "{year}/{month}/{day}"),
        "address": ClassGrammar(number(language) | sometimes((NONZERO + DIGIT ** (2, 3)) @ DIGITS)),
        "floor": ClassGrammar(floor(language), "{level}"),
        "route": ClassGrammar(code(language)),
        "flight": ClassGrammar((DIGIT ** (3, 4)) @ DIGITS | (DIGIT ** (1, 2)) @ code(language)),
        "stock": ClassGrammar(DIGITS),
        "room": ClassGrammar((DIGIT ** (1, 2)) @ code(language) | (DIGIT**3 + DIGIT.star) @ DIGITS),
        "host_number": ClassGrammar(code(language)),
        "numeral": ClassGrammar(number(language), "{number}"),
        "version": ClassGrammar(version(language)),
        "symbol": ClassGrammar(table("symbols", language), "{name}"),
    }


def bare_code(language: str) -> Fst:
    """Return the verbaliser of a number with no cue, which is usually a name: 759 → 七五九."""
    return DIGITS | rarely((NONZERO + DIGIT ** (2, 4)) @ cardinal(language))


def version(language: str) -> Fst:
    """Return the verbaliser of version numbers: 16.3.1 → 十六點三點一."""
    part = DIGIT.plus @ code(language)
    return part + (cross(".", "點") + part).plus


def event() -> Fst:
    """Return the verbaliser of days known by their digits: 721 → 七二一, 10.1 → 十一."""
    month = cross("10", "十") | other_than("10") @ DIGITS
    return DIGITS | month + delete(union(*"./")) + DIGITS


def year(language: str) -> Fst:
    """Return the verbaliser of calendar years: 1997 → 一九九七, 97 → 九七."""
    return DIGITS | sometimes("2000" @ cardinal(language))


def discount(language: str) -> Fst:
    """Return the verbaliser of the number before 折: 85 → 八五, 8.5 → 八點五 or 八五."""
    tens = (NONZERO + "0") @ cardinal(language)
    tenths = other_than(NONZERO + "0", DIGIT.plus) @ DIGITS
    return tens | tenths | decimal(language) | sometimes(DIGITS + delete(".") + DIGITS)


def fraction(language: str) -> Fst:
    """Return the verbaliser of fractions, denominator first: "3 2/1" (3½) → 三又二分之一."""
    whole = (cardinal(language) + insert("又")).ques + delete(" ")
    return whole + cardinal(language) + delete("/") + say("parts", language) + number(language)


def power(language: str) -> Fst:
    """Return the verbaliser of powers: 10^2 → 十的二次方 or 十的平方."""
    exponent = cross("-", "負").ques + cardinal(language) + insert("次方")
    named = cross("2", "平方") | cross("3", "立方")
    return number(language) + delete("^") + say("of", language) + (exponent | sometimes(named))


def per_hundred(language: str) -> Fst:
    """Return the verbaliser of percentages: 8.5% → 百分之八點五, 5-10% → 百分之五至十."""
    amount = number(language) | ranged(number(language), language)
    return insert("百分之") + amount + delete("%") | insert("千分之") + amount + delete("‰")


def amount(language: str) -> Fst:
    """Return the verbaliser of a quantity or a range of quantities: 2-3 → 兩至三."""
    return (quantity(language) | ranged(quantity(language), language)).optimize()


def measure(language: str) -> Fst:
    """Return the verbaliser of an amount with its unit: 2_kg → 兩公斤, 90_°f → 華氏九十度."""
    return union(
        amount(language) + delete("_") + table("units", language),
        insert("華氏") + amount(language) + cross("_°f", "度"),
        rarely(insert("攝氏") + amount(language) + cross("_°c", "度")),
    )


def masked(language: str) -> Fst:
    """Return the verbaliser of an amount whose last digits are hidden: 3xx_$ → 三百幾蚊."""
    rounded = (DIGIT.plus + cross("x", "0").plus) @ cardinal(language)
    return rounded + say("odd", language) + delete("_") + table("currencies", language).ques


def rate(language: str) -> Fst:
    """Return the verbaliser of a unit after a slash: kg → 每公斤."""
    return insert("每") + (table("units", language) | table("rates", language))


def money(language: str) -> Fst:
    """Return the verbaliser of prices without small change: 1.5_億_us$ → 一點五億美元."""
    lower_place = NONZERO @ DIGITS + union("", "千", "百")  # $1萬2 and $1萬2千
    scale = (table("scales", language) + lower_place.ques).ques
    return amount(language) + delete("_") + scale + delete("_") + table("currencies", language)


def date(language: str) -> Fst:
    """Return the verbaliser of year/month/day, of which the year or the day may be empty.

    2024/12/25 → 二零二四年十二月二十五日.
    """
    count = UNPAD @ cardinal(language)
    day = count + say("day", language)
    return (DIGITS + insert("年")).ques + delete("/") + count + cross("/", "月") + day.ques


def hour(language: str) -> Fst:
    """Return the verbaliser of the hour of a clock time: 02 → 兩點."""
    return (UNPAD @ quantity(language) + insert("點")).optimize()


def minutes(language: str) -> Fst:
    """Return the verbaliser of two digits of minutes or seconds: 05 → 零五, 45 → 四十五."""
    return (("0" + DIGIT) @ DIGITS | between(10, 59) @ cardinal(language)).optimize()


def clock(language: str) -> Fst:
    """Return the verbaliser of clock times: 14:05 → 十四點零五分, 3:30 → 三點半, 9:00 → 九點."""
    early = UNPAD @ between(1, 12) @ hour(language)
    late = UNPAD @ (between(13, 24) | "0") @ hour(language)
    past = delete(":") + minutes(language) + insert("分")
    seconds = delete(":") + minutes(language) + insert("秒")
    half = cross(":30", "半")
    return union(
        hour(language) + delete(union("", ":00", ":00:00")),
        hour(language) + other_than(union(":00", ":30")) @ past + delete(":00").ques,
        hour(language) + past + other_than(":00") @ seconds,
        early + (half | sometimes(":30" @ past)) + delete(":00").ques,
        late + (":30" @ past | sometimes(half)) + delete(":00").ques,
    ).optimize()


def time(clock_time: Fst, language: str) -> Fst:
    """Return the verbaliser of times with the part of the day: "pm 3:30" → 下午三點半.

    Args:
        clock_time: The language's verbaliser of clock times.
        language: The language that names the parts of the day.
    """
    rest = (":" + DIGIT.plus).star
    parts = [
        ("am", between(1, 5) | "12" | "0", "small_hours"),
        ("am", between(6, 11), "morning"),
        ("pm", union("12"), "noon"),
        ("pm", between(1, 6), "afternoon"),
        ("pm", between(7, 11), "evening"),
    ]
    twelve_hour = union(
        *(
            delete(f"{half} ") + say(part, language) + (UNPAD @ hours + rest) @ clock_time
            for half, hours, part in parts
        )
    ).optimize()
    after_noon = union(*(cross(f" {h + 12}", f"pm {h}") for h in range(1, 12))) + rest
    as_written = delete(" ") + clock_time
    needless_pm = delete("pm ") + (between(13, 24) + rest) @ clock_time
    return as_written | needless_pm | twelve_hour | rarely(after_noon @ twelve_hour)


def floor(language: str) -> Fst:
    """Return the verbaliser of what stands before /F: 12 → 十二樓, g → 地下, b2 → 地庫二樓."""
    storey = UNPAD @ INTEGER @ cardinal(language) + insert("樓")
    return storey | table("floors", language) + storey.ques


def phone(digit: Fst) -> Fst:
    """Return the verbaliser of phone numbers, which says each digit by the transducer `digit`."""
    plus = delete("+") | sometimes(cross("+", "加"))
    return (digit | plus | delete(union(*" -()"))).plus
