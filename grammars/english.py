"""The English grammar. Every word has spaces around it, and spare ones are tidied later."""

from functools import cache

from pynini import Fst, cross, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars.common import (
    DIGIT,
    INTEGER,
    NONZERO,
    PADDED,
    ROUND,
    UNGROUP,
    UNPAD,
    ClassGrammar,
    other_than,
    ranged,
    rarely,
    rewrite,
    roman,
    sometimes,
    table,
)

EN = "en"

NUMBER_WORD = table("english_numbers", "cardinal")
UNIT = NONZERO @ NUMBER_WORD
BELOW_HUNDRED = (NONZERO + DIGIT) @ NUMBER_WORD | (
    (other_than("1", NONZERO) + insert("0")) @ NUMBER_WORD + UNIT
)
DIGITS = (DIGIT @ NUMBER_WORD).plus.optimize()
PAIR = (BELOW_HUNDRED | cross("0", " oh ") + UNIT).optimize()  # the end of 1905, 7:05 or room 405


def rules() -> dict[str, ClassGrammar]:
    """Return the English rule for each semiotic class."""
    return {
        "cardinal": ClassGrammar(number()),
        "decimal": ClassGrammar(number()),
        "ordinal": ClassGrammar(
            UNPAD @ ordinal() + delete(union("", "st", "nd", "rd", "th")), "{number}"
        ),
        "digits": ClassGrammar(DIGITS),
        "code": ClassGrammar(code()),
        "model": ClassGrammar(code(), "{number}"),
        "host_number": ClassGrammar(code()),
        "numeral": ClassGrammar(number(), "{number}"),
        "year": ClassGrammar(year()),
        "decade": ClassGrammar(decade(), "{number}"),
        "fraction": ClassGrammar(fraction(), "{whole} {numerator}/{denominator}"),
        "power": ClassGrammar(power(), "{base}^{exponent}"),
        "percent": ClassGrammar(
            amount() + (cross("%", " percent ") | cross("‰", " per mille ")), "{amount}{sign}"
        ),
        "score": ClassGrammar(
            number() + (cross(":", " to ") | sometimes(delete(":"))) + number(), "{first}:{second}"
        ),
        "money": ClassGrammar(money(), "{amount}_{scale}_{currency}"),
        "measure": ClassGrammar(counted("units"), "{amount}_{unit}"),
        "money_modifier": ClassGrammar(money_modifier(), "{amount}_{scale}_{currency}"),
        "measure_modifier": ClassGrammar(
            amount() + delete("_") + table("units", "en_one"), "{amount}_{unit}"
        ),
        "rate": ClassGrammar(rate(), "{unit}"),
        "date": ClassGrammar(date(), "{month}/{day}/{year}"),
        "day_and_month": ClassGrammar(date(), "{first}/{second}/"),
        "time": ClassGrammar(time(), "{clock} {half}"),
        "phone": ClassGrammar((DIGITS | cross("+", " plus ") | delete(union(*" -()"))).plus),
        "floor": ClassGrammar(floor(), "{level}"),
        "version": ClassGrammar(version()),
        "roman": ClassGrammar(roman() @ cardinal(), "{numeral}"),
        "regnal": ClassGrammar(insert(" the ") + roman() @ ordinal(), "{numeral}"),
        "symbol": ClassGrammar(table("symbols", EN), "{name}"),
    }


@cache
def cardinal() -> Fst:
    """Return the verbaliser of integers of up to 15 digits: 204 → two hundred (and) four."""
    tail = BELOW_HUNDRED | delete("0") + UNIT
    conjunction = insert("") | sometimes(insert(" and "))
    three_digits = delete("0") + tail | UNIT + insert(" hundred ") + (
        delete("00") | conjunction + tail
    )
    fifteen_digits = insert("")
    for scale in ("trillion", "billion", "million", "thousand", ""):
        fifteen_digits += delete("000") | three_digits + insert(f" {scale} ")
    positive = (insert("0").star + NONZERO + DIGIT.star) @ fifteen_digits.optimize()
    return (UNGROUP @ (positive | "0" @ NUMBER_WORD)).optimize()


@cache
def number() -> Fst:
    """Return the verbaliser of any number: 3.14 → three point one four, 007 → zero zero seven."""
    return (cardinal() + (cross(".", " point ") + DIGITS).ques | PADDED @ DIGITS).optimize()


def amount() -> Fst:
    """Return the verbaliser of a number or a range of numbers: 2-3 → two to three."""
    return number() | ranged(number(), EN)


def last_word_as(column: str) -> Fst:
    """Return a rule that inflects a number's last word: twenty one → twenty first.

    Args:
        column: The form's column in lists/english_numbers.tsv: "ordinal" or "plural".
    """
    change = NUMBER_WORD.copy().invert() @ table("english_numbers", column)
    return rewrite(change.optimize(), right=union(" ").star + "[EOS]")


@cache
def ordinal() -> Fst:
    """Return the verbaliser of ordinals: 21 → twenty first."""
    return (cardinal() @ last_word_as("ordinal")).optimize()


def in_pairs() -> Fst:
    """Return the verbaliser of digits in pairs: 1984 → nineteen eighty four, 405 → four oh five."""
    return (UNIT | BELOW_HUNDRED) + (PAIR | cross("00", " hundred "))


@cache
def year() -> Fst:
    """Return the verbaliser of years: 1984 → nineteen eighty four, 2005 → two thousand five."""
    early = NONZERO + "00" + DIGIT
    return union(
        early @ cardinal(),
        other_than(early, DIGIT**4) @ in_pairs(),
        sometimes(("20" + NONZERO + DIGIT) @ cardinal()),
        PAIR,
    ).optimize()


def decade() -> Fst:
    """Return the verbaliser of decades: 1980 → nineteen eighties."""
    return year() @ last_word_as("plural")


@cache
def code() -> Fst:
    """Return the verbaliser of numbers that are names: 15 → fifteen, 4070 → forty seventy.

    Five digits or more are said one by one.
    """
    short = INTEGER @ DIGIT ** (1, 2)
    whole = short | ROUND @ (DIGIT**3 | NONZERO + "000" + DIGIT.ques)
    paired = other_than(whole, NONZERO + DIGIT ** (2, 3))
    integer = union(
        whole @ cardinal(),
        paired @ (in_pairs() | sometimes(DIGITS)),
        other_than(whole | paired, DIGIT.plus) @ DIGITS,
    )
    return (integer + (cross(".", " point ") + DIGITS).ques).optimize()


def version() -> Fst:
    """Return the verbaliser of version numbers: 3.11.2 → three point eleven point two."""
    part = DIGIT.plus @ number()
    return part + (cross(".", " point ") + part).plus


def fraction() -> Fst:
    """Return the verbaliser of fractions: 3/4 → three quarters, 2 1/3 → two and a third."""
    named = union("2", "4")
    part = cross("2", " half ") | cross("4", " quarter ") | other_than(named) @ ordinal()
    parts = union(
        cross("2", " halves "),
        other_than("2") @ part @ rewrite(cross(union(" ").plus, "s"), right="[EOS]"),
    )
    several = other_than("1") @ cardinal() + delete("/") + parts
    alone = delete(" ") + (cross("1/", " one ") + part | several)
    return alone | cardinal() + cross(" ", " and ") + (cross("1/", " a ") + part | several)


def power() -> Fst:
    """Return the verbaliser of powers: 10^2 → ten squared, or ten to the power of two."""
    named = cross("2", " squared ") | cross("3", " cubed ")
    exponent = insert(" to the power of ") + cross("-", " minus ").ques + cardinal()
    return number() + delete("^") + (named | sometimes(exponent))


def counted(name: str) -> Fst:
    """Return the verbaliser of an amount and its noun: 1_kg → one kilogram, 2_kg → two kilograms.

    Args:
        name: The word list that has the nouns: "units" or "currencies".
    """
    one = cross("1_", " one ") + table(name, "en_one")
    return one | other_than("1") @ amount() + delete("_") + table(name, EN)


def rate() -> Fst:
    """Return the verbaliser of a unit after a slash: kg → per kilogram."""
    return insert(" per ") + (table("units", "en_one") | table("rates", "en_one"))


def money() -> Fst:
    """Return the verbaliser of prices: $5 million → five million dollars, $3.50, $0.99."""
    whole = rewrite(cross("__", "_")) @ counted("currencies")
    scaled = amount() + delete("_") + table("scales", EN) + delete("_") + table("currencies", EN)
    cents = BELOW_HUNDRED | delete("0") + UNIT | (NONZERO + insert("0")) @ BELOW_HUNDRED
    several = other_than(union(*"01")) @ cardinal()
    dollars = cross("1", " one dollar ") | several + insert(" dollars ")
    with_cents = union(
        dollars
        + delete(".")
        + (cents + (insert("") | sometimes(insert(" cents "))) | delete("00")),
        delete("0.") + cents + insert(" cents "),
    )
    decimal = (DIGIT | ",").plus + "." + DIGIT ** (1, 2) + "__$"
    return union(
        with_cents + delete("__$"), other_than(decimal) @ whole, rarely(decimal @ whole), scaled
    )


def money_modifier() -> Fst:
    """Return the verbaliser of a price before its noun: $5m (house) → five million dollar."""
    scale = table("scales", EN).ques
    return amount() + delete("_") + scale + delete("_") + table("currencies", "en_one")


def date() -> Fst:
    """Return the verbaliser of month/day/year: 12/25/2024 → december twenty fifth, and the year."""
    month = UNPAD @ table("months", EN)
    return month + delete("/") + (UNPAD @ ordinal()).ques + delete("/") + year().ques


def time() -> Fst:
    """Return the verbaliser of times: 3:30 pm → three thirty p m, 9:00 → nine o'clock."""
    hour = UNPAD @ cardinal()
    past = delete(":") + PAIR
    seconds = delete(":00") | past + insert(" seconds ")
    half = cross(" am", " a m ") | cross(" pm", " p m ")
    return union(
        hour + past + seconds.ques + (half | delete(" ")),
        hour + delete(":00") ** (0, 2) + half,
        hour + delete(" "),
        hour + cross(":00", " o'clock ") + seconds.ques + delete(" "),
    )


def floor() -> Fst:
    """Return the verbaliser of what stands before /F: 12 → twelfth floor, b2 → basement two."""
    return UNPAD @ ordinal() + insert(" floor ") | table("floors", EN) + cardinal().ques
