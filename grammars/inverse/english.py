"""The inverse grammar of English numbers, which every locale uses.

Numbers from ten up are written in figures. Smaller ones are so only beside a cue, such as a unit.
"""

from functools import cached_property

from pynini import Fst, escape, union
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import english
from lmforge.grammars.common import ANYTHING, DIGIT, INTEGER, NONZERO, between, other_than
from lmforge.grammars.english import EN
from lmforge.grammars.inverse.common import (
    BARE,
    CUED,
    DIGIT_STRING,
    FIXED,
    KEPT,
    PREFERRED,
    SPACE,
    after_cue,
    cost,
    exclude,
    invert,
    list_added_readings,
    list_cues,
    list_readings,
    map_readings,
    replace,
    restrict,
    words,
)

MAX_DIGITS = 12

_COLUMNS = (EN, "en_one")
_TIE = 0.1


class EnglishRules:
    """The inverse rules of English. Each method returns weighted tokens.

    Attributes:
        number_word: A cardinal's word, such as twenty or hundred.
        digits: Digits one by one.
        small: A cardinal below 1,000.
        number: An amount in any form: whole, decimal, or in millions.
        pairs: Three or four digits said in pairs, as in 1984 and 405.
    """

    def __init__(self) -> None:
        self.number_word = words(said for said, _ in list_readings("english_numbers", "cardinal"))
        digit = invert(english.DIGITS, DIGIT) | replace("oh", "0")
        self.digits = (digit + (delete(" ") + digit).star).optimize()
        integer = invert(english.cardinal(), INTEGER @ DIGIT ** (1, MAX_DIGITS))
        self.small = restrict(integer, DIGIT ** (1, 3))
        self.pairs = invert(english.in_pairs())
        self.point = replace([" point "], ".")
        decimal = self.small + self.point + self.digits
        scaled = (self.small | decimal) + SPACE + words("million billion trillion")
        hundreds = restrict(self.pairs, DIGIT**2 + "00")
        self.number = (scaled | cost(integer | decimal | hundreds, _TIE)).optimize()
        self.year = invert(english.year(), between(11, 20) + DIGIT**2)

    @cached_property
    def code(self) -> Fst:
        """A number in a name, as of a room or a model: fifteen, forty seventy, three point one."""
        whole = self.small | self.pairs | cost(exclude(self.digits, words("oh")), _TIE)
        part = self.digits | restrict(self.small, DIGIT**2)
        return (whole + (self.point + part).star).optimize()

    def make_rules(self) -> Fst:
        """Return all the tokens, but for those that go with spelled letters."""
        return union(
            self.amounts(),
            self.money(),
            self.fractions(),
            self.codes(),
            self.dates(),
            self.times(),
            self.kept(),
        )

    def amounts(self) -> Fst:
        """Return numbers alone, and with a unit or a sign: five kilometers → 5 km."""
        units = {}
        as_said = list_cues("written", "unabbreviated")
        for said, forms in list_readings("units", *_COLUMNS):
            symbol = forms.split()[0]
            if said.split()[0] in as_said and symbol not in ("°c", "°f"):
                units[said] = f" {said}"
            elif len(said.split()[0]) > 1:  # spelled units are left to the rule for codes
                is_capital = symbol[0] == "°" or symbol in ("kb", "mb", "gb", "tb", "v", "w")
                units[said] = ("" if symbol[0] == "°" else " ") + (
                    symbol.upper() if is_capital else symbol
                )
        units |= {
            said: f" {form}" for said, form in list_added_readings("units", *_COLUMNS).items()
        }
        units |= {"percent": "%", "per cent": "%"}
        unit = delete(" ") + map_readings(units)
        short = restrict(self.small, DIGIT ** (1, 2))
        sign = replace(["minus "], "-").ques
        number = sign + (short + replace([" to "], "-")).ques + self.number
        return union(
            cost(exclude(self.number, words(self._list_units())), BARE),
            cost(replace(["minus "], "-") + self.number, BARE),
            cost(number + unit, CUED),
            cost(short + words([" to "]) + short, CUED),
            cost(self.small + (replace([" by "], "x") + self.small).plus, CUED),
            cost(self.small + replace([" to the power of "], "^") + short, CUED),
        )

    @staticmethod
    def _list_units() -> list[str]:
        """Return the words for zero to nine."""
        return [
            said for said, form in list_readings("english_numbers", "cardinal") if len(form) == 1
        ]

    def money(self) -> Fst:
        """Return prices: three dollars fifty → $3.50. Pounds may be a weight, so they stay."""
        signs = {said: forms.split()[0] for said, forms in list_readings("currencies", *_COLUMNS)}
        leading = {said: sign for said, sign in signs.items() if sign in ("$", "€")}
        leading |= list_added_readings("currencies", *_COLUMNS)
        whole = [
            insert(escape(sign))
            + self.number
            + replace(f" {s}" for s in leading if leading[s] == sign)
            for sign in sorted(set(leading.values()))
        ]
        change = (INTEGER @ DIGIT ** (1, 6)) + "." + other_than("00", DIGIT**2)
        price = invert((change + insert("__$")) @ english.money())
        price = exclude(price, ANYTHING + words("point") + ANYTHING)
        conjunction = ANYTHING + words("dollar dollars") + replace([" and"]) + ANYTHING
        with_change = insert("$") + (price | (conjunction + words("cents")) @ price)
        named = self.number + SPACE + words(signs.keys() - leading.keys())
        return cost(union(with_change, *whole), PREFERRED) | cost(named, CUED)

    def fractions(self) -> Fst:
        """Return proper fractions: three quarters → 3/4, two and a third → 2 1/3."""
        proper = union(*(f"{n}/{d}" for d in (*range(2, 11), 16) for n in range(1, d)))
        alone = invert((insert(" ") + proper) @ english.fraction())
        mixed = invert(english.fraction(), between(1, 99) + " " + proper)
        return cost(exclude(alone, words(["one half", "one quarter"])) | mixed, CUED)

    def codes(self) -> Fst:
        """Return numbers that are names: room four oh five → room 405."""
        cues = list_cues(
            "before", "brand", "english", "numbered", "room", "route", "phone", "stock"
        )
        cues -= list_cues("before", "function") | list_cues("written", "vague")
        cue = words(cue for cue in cues if cue.isascii())
        version = restrict(self.code, DIGIT.plus + ("." + DIGIT.plus).plus)
        several = restrict(self.digits, DIGIT**3 + DIGIT.star)
        return union(
            cost(after_cue(cue + delete(" ")) + self.code, CUED),
            cost(self.pairs | version, BARE + 2 * _TIE),
            cost(exclude(several, words("oh") + (SPACE + words("oh")).star), DIGIT_STRING),
        )

    def dates(self) -> Fst:
        """Return dates, years, decades and ordinals: july fourth → july 4."""
        ordinal = invert(english.ordinal(), INTEGER @ DIGIT ** (1, 3))
        day = restrict(ordinal, between(1, 31))
        month = words(said for said, _ in list_readings("months", EN))
        teen = ANYTHING + "1" + DIGIT
        suffix = union(
            *(
                other_than(teen, ANYTHING + last) + insert(ending)
                for last, ending in (("1", "st"), ("2", "nd"), ("3", "rd"))
            ),
            (teen | other_than(teen, ANYTHING + union(*"4567890"))).optimize() + insert("th"),
        )
        suffixed = ordinal @ suffix
        decade = invert(english.decade(), (between(11, 20).ques + NONZERO + "0").optimize())
        ranked = words(list_cues("written", "ranked"))
        return union(
            cost(self.year | exclude(decade, words("tens")) + insert("s"), CUED),
            cost(month + SPACE + day + (insert(",") + SPACE + self.year).ques, CUED),
            cost(day @ suffix + words([" ", " of "]) + month, CUED),
            cost(restrict(suffixed, DIGIT**2 + ANYTHING), BARE),
            cost(suffixed + SPACE + ranked, CUED),
        )

    def times(self) -> Fst:
        """Return clock times: three thirty p m → 3:30 pm."""
        minutes = ":" + other_than("00", union(*"012345") + DIGIT)
        hour = between(1, 12)
        marked = hour + minutes.ques + union(" am", " pm")
        with_seconds = between(0, 24) + minutes + minutes + insert(" ")
        plain = invert((hour + (minutes | ":00") + insert(" ")) @ english.time())
        late = invert((between(13, 23) + minutes + insert(" ")) @ english.time())
        return union(
            cost(invert(english.time(), marked) | invert(with_seconds @ english.time()), PREFERRED),
            cost(words(["at "]) + (plain | late), PREFERRED),
            cost(exclude(plain, ANYTHING + words("eleven twelve")) | late, BARE),
        )

    def kept(self) -> Fst:
        """Return the number words that stay: those that make no one number, and listed names."""
        link = words([" ", " point "]) + self.number_word
        scale = words("hundred thousand million billion")
        run = self.number_word + link.star
        listed = (self.number_word + SPACE).star + scale + words([" and "]) + run
        fixed = words(name.replace("_", " ") for name in list_cues("written", "english"))
        return cost(run | listed, KEPT) | cost(fixed, FIXED)
