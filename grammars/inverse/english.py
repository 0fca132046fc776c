"""The inverse grammar of English, which every locale uses. Each rule returns tokens with costs.

Numbers from ten up are written in figures. Smaller ones are so only beside a cue, such as a unit.
"""

from pynini import Fst, escape, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import english
from lmforge.grammars.common import ANYTHING, DIGIT, INTEGER, NONZERO, between, other_than
from lmforge.grammars.inverse.common import (
    BARE,
    BREAK,
    CUED,
    DIGIT_STRING,
    FIXED,
    KEPT,
    MAX_DIGITS,
    MINUTES,
    PREFERRED,
    SPACE,
    TIE,
    cost,
    cue_words,
    exclude,
    group_by_form,
    invert,
    list_added_readings,
    list_cues,
    list_readings,
    map_readings,
    project_input,
    replace,
    restrict,
    words,
)

_COLUMNS = (english.EN, "en_one")
_CAPITALIZED_UNITS = ("kb", "mb", "gb", "tb", "v", "w")


class EnglishNumbers:
    """Transducers from English numbers to figures.

    Attributes:
        word: Accepts a cardinal's word, such as twenty or hundred.
        last_word: Accepts any word that may end a number, such as twenty or fourth.
        digits: Digits one by one.
        small: A cardinal below 1,000.
        short: One below 100.
        pairs: Three or four digits said in pairs, as in 1984 and 405.
        number: An amount in any form: whole, decimal, or in millions.
        code: A number in a name, as of a room or a model: fifteen, forty seventy, three point one.
    """

    def __init__(self) -> None:
        self.word = words(said for said, _ in list_readings("english_numbers", "cardinal"))
        ordinals = {said for said, _ in list_readings("english_numbers", "ordinal")} - {"second"}
        self.last_word = self.word | words(ordinals)
        digit = invert(english.DIGITS, DIGIT) | replace("oh", "0")
        self.digits = (digit + (delete(" ") + digit).star).optimize()
        integer = invert(english.cardinal(), INTEGER @ DIGIT ** (1, MAX_DIGITS))
        self.small = restrict(integer, DIGIT ** (1, 3))
        self.short = restrict(integer, DIGIT ** (1, 2))
        self.pairs = invert(english.in_pairs())

        point = replace([" point "], ".")
        scaled = self.small + (point + self.digits).ques + SPACE + words("million billion trillion")
        hundreds = restrict(self.pairs, DIGIT**2 + "00")
        plain = integer + (point + self.digits).ques | hundreds
        self.number = (scaled | cost(plain, TIE)).optimize()

        whole = self.small | self.pairs | cost(exclude(self.digits, words("oh")), TIE)
        part = self.digits | restrict(self.small, DIGIT**2)
        self.code = (whole + (point + part).star).optimize()


def rules(numbers: EnglishNumbers) -> Fst:
    """Return the tokens of every class, but for those that go with spelled letters."""
    classes = (amounts, money, codes, kept)
    return union(*(rule(numbers) for rule in classes), fractions(), dates(), times())


def amounts(numbers: EnglishNumbers) -> Fst:
    """Return numbers alone, and with a unit or a sign: five kilometers → 5 km."""
    number = numbers.number
    short = numbers.short
    minus = replace(["minus "], "-")
    unit = delete(" ") + map_readings(_list_units())
    several = exclude(short, words("zero one"))
    counted = words(list_cues("after", "english", "unit_of_time") - list_cues("written", "vague"))
    cued = union(
        minus.ques + (short + replace([" to "], "-")).ques + number + unit,
        several + SPACE + counted,
        several + words([" to ", " in "]) + short,
        numbers.small + (replace([" by "], "x") + numbers.small).plus,
        numbers.small + replace([" to the power of "], "^") + short,
    )
    below_ten = project_input(restrict(short, DIGIT))
    return cost(cued, CUED) | cost(exclude(number, below_ten) | minus + number, BARE)


def _list_units() -> dict[str, str]:
    """Return what follows the figures for each reading of a unit, with any space before it."""
    units = {"percent": "%", "per cent": "%"}
    for said, forms in list_readings("units", *_COLUMNS):
        sign = forms.split()[0]
        if sign in ("°c", "°f"):
            units[said] = sign.upper()
        elif said.split()[0] in list_cues("written", "unabbreviated"):
            units[said] = f" {said}"
        elif len(said.split()[0]) > 1:  # spelled units are left to the rule for codes
            units[said] = f" {sign.upper() if sign in _CAPITALIZED_UNITS else sign}"
    added = list_added_readings("units", *_COLUMNS)
    return units | {said: f" {form}" for said, form in added.items()}


def money(numbers: EnglishNumbers) -> Fst:
    """Return prices: three dollars fifty → $3.50. Pounds may be a weight, so their name stays."""
    signs = {said: forms.split()[0] for said, forms in list_readings("currencies", *_COLUMNS)}
    leading = {said: sign for said, sign in signs.items() if sign in ("$", "€")}
    leading |= list_added_readings("currencies", *_COLUMNS)
    number = (numbers.short + replace([" to "], "-")).ques + numbers.number
    whole = (
        insert(escape(sign)) + number + delete(" ") + replace(said)
        for sign, said in group_by_form(leading).items()
    )
    change = (INTEGER @ DIGIT ** (1, 6)) + "." + other_than("00", DIGIT**2)
    price = invert((change + insert("__$")) @ english.money())
    price = exclude(price, ANYTHING + words("point") + ANYTHING)
    without_and = ANYTHING + words("dollar dollars") + replace([" and"]) + ANYTHING + words("cents")
    with_change = insert("$") + (price | without_and @ price)
    named = numbers.number + SPACE + words(signs.keys() - leading.keys())
    return cost(union(with_change, *whole), PREFERRED) | cost(named, CUED)


def fractions() -> Fst:
    """Return proper fractions: three quarters → 3/4, two and a third → 2 1/3."""
    proper = union(*(f"{n}/{d}" for d in (*range(2, 11), 16) for n in range(1, d))).optimize()
    verbalizer = english.fraction()
    alone = invert((insert(" ") + proper) @ verbalizer)
    return cost(alone | invert(verbalizer, between(1, 99) + " " + proper), CUED)


def codes(numbers: EnglishNumbers) -> Fst:
    """Return numbers that are names: room four oh five → room 405."""
    cues = list_cues("before", "brand", "english", "numbered", "room", "route", "phone", "stock")
    cues |= list_cues("written", "labeled")
    cues -= list_cues("before", "function") | list_cues("written", "vague")
    cue = words(cue for cue in cues if cue.isascii()) + delete(" ") + insert(BREAK)
    version = restrict(numbers.code, DIGIT.plus + ("." + DIGIT.plus).plus)
    several = restrict(numbers.digits, other_than(union("0").plus, DIGIT**3 + DIGIT.star))
    return union(
        cost(cue + numbers.code, BARE + TIE),
        cost(numbers.pairs | version, BARE + 2 * TIE),
        cost(several, DIGIT_STRING),
    )


def dates() -> Fst:
    """Return dates, years, decades and ordinals: july fourth → july 4."""
    year = invert(english.year(), between(11, 20) + DIGIT**2)
    decade = invert(english.decade(), between(11, 20).ques + NONZERO + "0")
    ordinal = invert(english.ordinal(), INTEGER @ DIGIT ** (1, 3))
    suffixed = (ordinal @ _add_ordinal_suffix()).optimize()
    day = restrict(ordinal, between(1, 31))
    month = words(said for said, _ in list_readings("months", english.EN))
    cued = union(
        year,
        exclude(decade, words("tens")) + insert("s"),
        month + SPACE + day + (insert(",") + SPACE + year).ques,
        day @ _add_ordinal_suffix() + words([" ", " of "]) + month,
        suffixed + SPACE + cue_words("written", "ranked"),
    )
    return cost(cued, CUED) | cost(restrict(suffixed, DIGIT**2 + ANYTHING), BARE)


def _add_ordinal_suffix() -> Fst:
    """Return a transducer from figures to an ordinal: 21 → 21st, 11 → 11th."""
    teen = ANYTHING + "1" + DIGIT
    endings = {"1": "st", "2": "nd", "3": "rd"}
    irregular = {end: other_than(teen, ANYTHING + last) for last, end in endings.items()}
    regular = other_than(union(*irregular.values()), DIGIT.plus)
    return union(regular + insert("th"), *(form + insert(end) for end, form in irregular.items()))


def times() -> Fst:
    """Return clock times: three thirty p m → 3:30 pm."""
    verbalizer = english.time()
    past = other_than(":00", MINUTES)
    marked = invert(verbalizer, between(1, 12) + past.ques + union(" am", " pm"))
    with_seconds = invert((between(0, 24) + past + past + insert(" ")) @ verbalizer)
    plain = invert((between(1, 23) + MINUTES + insert(" ")) @ verbalizer)
    at = words(["at "])
    return cost(at.ques + (marked | with_seconds) | at + plain, PREFERRED) | cost(plain, BARE)


def kept(numbers: EnglishNumbers) -> Fst:
    """Return the number words that stay: those that make no one number, and listed names."""
    run = (numbers.word + words([" ", " point "])).star + numbers.last_word
    scale = words("hundred thousand million billion")
    joined = (numbers.word + SPACE).star + scale + words([" and "]) + run
    return cost(run | joined, KEPT) | cost(cue_words("written", "fixed_english"), FIXED)
