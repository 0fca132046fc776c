"""Readers of Chinese numbers, and of the words that follow them."""

import re

from pynini import Fst, cross, union
from pynini.lib import utf8
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import mandarin, numerals
from lmforge.grammars.common import ANYTHING, DIGIT, INTEGER, other_than, rewrite
from lmforge.grammars.inverse import NUMERALS
from lmforge.grammars.inverse.common import (
    MAX_DIGITS,
    TIE,
    YEAR,
    cost,
    exclude,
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

NUMERAL = union(*NUMERALS).optimize()
ONE_CHARACTER = utf8.VALID_UTF8_CHAR

_DAY_PARTS = ("small_hours", "morning", "noon", "afternoon", "evening")
_GOES_ON_AMOUNT = re.compile(f"[{NUMERALS}多餘點]|來個")


class ChineseNumbers:
    """Transducers from one Chinese language's numbers to figures.

    Attributes:
        language: "yue" or "cmn".
        digit: One digit, as in a phone number.
        digits: Digits one by one.
        year: Four of them that make a modern year.
        small: A cardinal below 10,000, said in full.
        single: One that takes a single character.
        decimal: A small cardinal with a fraction.
        number: An amount in any form: full, clipped (三百五), decimal, or in 萬 and 億.
        elided: A clipped amount whose first 一 is left out too: 百五.
        code: A number in a name, as of a route or a model: 二十一, 九六八, 十七點五.
        day_part: The words for the parts of the day.
        to: The words that make a range.
        classifier: Any word that a number may count or label.
        unit: A word before which even one numeral is an amount. The user's own take their sign.
        counter: A classifier that is no unit.
    """

    def __init__(self, language: str) -> None:
        self.language = language
        self.digit = invert(numerals.NUMERAL | mandarin.CLEAR_NUMERAL) | cross("〇", "0")
        self.digits = self.digit.optimize().plus.optimize()
        self.year = restrict(self.digits, YEAR)

        verbalizer = numerals.quantity(language) | numerals.cardinal(language)
        in_full = invert(verbalizer, INTEGER @ DIGIT ** (1, MAX_DIGITS))
        integer = (_complete_tens() @ in_full).optimize()
        clipped = (_complete_clipped() @ integer).optimize()
        self.small = restrict(integer, DIGIT ** (1, 4))
        self.single = (ONE_CHARACTER @ self.small).optimize()
        self.decimal = (self.small + replace("點", ".") + self.digits).optimize()
        self.elided = ((insert("一") + words("百 千 萬") + NUMERAL) @ clipped).optimize()
        scaled = self._make_scaled(self.small | restrict(clipped, DIGIT ** (3, 4)))
        self.number = (scaled | cost(integer | clipped | self.decimal, TIE)).optimize()

        whole = exclude(self.small, words("兩")) | self.digit + self.digits
        part = self.digits | restrict(self.small, DIGIT**2)
        self.code = (whole + (replace("點", ".") + part).star).optimize()

        self.to = words(self.list_phrases("to"))
        self.day_part = words({*list_cues("before", "day_part"), *self.list_phrases(*_DAY_PARTS)})
        cues = list_cues("after", "classifier", "label", "address", "room", "route", "money")
        self.classifier = words(c for c in cues if not (_GOES_ON_AMOUNT.match(c) or c.isascii()))
        self.unit = self._make_unit()
        self.counter = other_than(project_input(self.unit) + ANYTHING, self.classifier)

    def list_phrases(self, *names: str) -> list[str]:
        """Return the readings of some phrases of lists/phrases.tsv."""
        return [said for said, name in list_readings("phrases", self.language) if name in names]

    def ranged(self, number: Fst, link: Fst) -> Fst:
        """Return a number that may end a range. 三至五百 is none, as its ends share 百."""
        low = exclude(self.small | self.decimal, ONE_CHARACTER)
        short = restrict(number, DIGIT ** (1, 2) + ("." + DIGIT.plus).ques)
        return ((low + link).ques + number | self.single + link + short).optimize()

    def _make_scaled(self, small: Fst) -> Fst:
        """Return the large amounts that keep their 萬 or 億: 五百萬 → 500萬."""
        return union(
            restrict(small, DIGIT ** (2, 4)) + words("萬"),
            small + words("億 萬億"),
            small + words("億") + delete("零").ques + self.small + words("萬"),
            self.decimal + words("千 萬 百萬 千萬 億 萬億"),
        )

    def _make_unit(self) -> Fst:
        readings = {
            reading
            for name in ("units", "currencies")
            for reading, _ in list_readings(name, self.language)
            if (len(reading) > 1 or name == "currencies")
            and not (re.search("[a-z]", reading) or reading[0] in NUMERALS)
        }
        shipped = words((readings | list_cues("written", "unit")) - list_cues("written", "vague"))
        added = map_readings(list_added_readings("units", self.language))
        return (added | cost(shipped, TIE)).optimize()


def _complete_tens() -> Fst:
    """Return a rule that spells tens as the verbaliser does: 廿 → 二十, 一十五 → 十五."""
    tens = cross("廿", "二十") | cross("卅", "三十") | cross("〇", "零")
    return rewrite(tens) @ rewrite(delete("一"), "[BOS]", "十")


def _complete_clipped() -> Fst:
    """Return a transducer that adds the last power of a clipped amount: 三百五 → 三百五十."""
    digit = union(*"一二三四五六七八九")
    places = (words(high) + digit + insert(low) for high, low in ("百十", "千百", "萬千"))
    return ANYTHING + union(*places)
