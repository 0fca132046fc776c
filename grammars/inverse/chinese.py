"""The inverse grammar of Cantonese and Mandarin numbers.

A number of two characters or more is written in figures. A single numeral is so only before a firm
unit, as in 五公斤, since most are part of a word or, like 一個, are hardly numbers at all.
"""

import re
from functools import cached_property

from pynini import Fst, accep, cross, escape, union
from pynini.lib import utf8
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import cantonese, mandarin, numerals
from lmforge.grammars.common import (
    ANYTHING,
    DIGIT,
    INTEGER,
    NONZERO,
    between,
    other_than,
    rewrite,
)
from lmforge.grammars.inverse import NUMERALS, POWERS
from lmforge.grammars.inverse.common import (
    BARE,
    CUED,
    DIGIT_STRING,
    FIXED,
    KEPT,
    PREFERRED,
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
from lmforge.grammars.tables import read_word_sets
from lmforge.tokenize.word_list import load_shipped_words

MAX_DIGITS = 12

_HAS_NUMERAL = re.compile(f"[{NUMERALS}半]")
_OPENS_AMOUNT = re.compile(f"[{NUMERALS}多餘點]|來個")
_DAY_PARTS = ("small_hours", "morning", "noon", "afternoon", "evening")
_DENOMINATORS = (*range(2, 21), 32, 64)  # a transducer needs a path for each to swap the parts
_YEAR = (union("19", "20") + DIGIT**2).optimize()
_TIE = 0.1


def list_dictionary_words(language: str) -> set[str]:
    """Return the words that hold a numeral, and those that only begin like a classifier."""
    listed = (word for word in load_shipped_words(language) if _HAS_NUMERAL.search(word))
    false_cues = list_cues("after", "other") | read_word_sets("after_learned")["other"]
    return {word for word in listed if len(word) > 1} | false_cues


class ChineseRules:
    """The inverse rules of one Chinese language. Each method returns weighted tokens.

    Args:
        language: "yue" or "cmn".

    Attributes:
        digit: One digit, as in a phone number.
        digits: Digits one by one.
        integer: A cardinal said in full.
        small: The same, below 10,000.
        number: An amount in any form: full, clipped, decimal, or in 萬 and 億.
        compound: An amount that takes two characters or more.
        single: An amount that takes one.
    """

    def __init__(self, language: str) -> None:
        self.language = language
        self.numeral = union(*NUMERALS).optimize()
        self.digit = (
            invert(numerals.NUMERAL | mandarin.CLEAR_NUMERAL) | cross("〇", "0")
        ).optimize()
        self.digits = self.digit.plus.optimize()
        written = INTEGER @ DIGIT ** (1, MAX_DIGITS)
        said = invert(numerals.quantity(language) | numerals.cardinal(language), written)
        self.integer = (_complete_tens() @ said).optimize()
        self.small = restrict(self.integer, DIGIT ** (1, 4))
        self.point = replace("點", ".")
        self.decimal = (self.small + self.point + self.digits).optimize()
        self.clipped = (_complete_clipped() @ self.integer).optimize()
        self.number = self._make_number()
        self.compound = exclude(self.number, utf8.VALID_UTF8_CHAR)
        self.single = (utf8.VALID_UTF8_CHAR @ self.small).optimize()
        self.to = words(self._list_phrases("to"))

    def _make_number(self) -> Fst:
        small = self.small | restrict(self.clipped, DIGIT ** (3, 4))
        several = restrict(small, DIGIT ** (2, 4))
        scaled = union(
            several + words("萬"),
            small + words("億 萬億"),
            small + words("億") + delete("零").ques + self.small + words("萬"),
            self.decimal + words("千 萬 百萬 千萬 億 萬億"),
        )
        return (scaled | cost(self.integer | self.clipped | self.decimal, _TIE)).optimize()

    def _list_phrases(self, *names: str) -> list[str]:
        return [said for said, name in list_readings("phrases", self.language) if name in names]

    @cached_property
    def classifier(self) -> Fst:
        """Any word that a number may count or label."""
        cues = list_cues("after", "classifier", "label", "address", "room", "route", "money")
        return words(cue for cue in cues if not (_OPENS_AMOUNT.match(cue) or cue.isascii()))

    @cached_property
    def unit(self) -> Fst:
        """A word before which even one numeral is an amount. The user's own take their sign."""
        readings = (
            reading
            for name in ("units", "currencies")
            for reading, _ in list_readings(name, self.language)
            if len(reading) > 1 and not (re.search("[a-z]", reading) or reading[0] in NUMERALS)
        )
        shipped = words({*readings, *list_cues("written", "unit")} - list_cues("written", "vague"))
        added = map_readings(list_added_readings("units", self.language))
        return (added | cost(shipped, _TIE)).optimize()

    @cached_property
    def code(self) -> Fst:
        """A number in a name, as of a route or a model: 二十一, 九六八, 十七點五."""
        whole = exclude(self.small, words("兩")) | self.digit + self.digits
        part = self.digits | restrict(self.small, DIGIT**2)
        return (whole + (self.point + part).star).optimize()

    def make_rules(self) -> Fst:
        """Return all the tokens, but for those that go with Latin letters."""
        return union(
            self.amounts(),
            self.money(),
            self.percentages(),
            self.fractions(),
            self.arithmetic(),
            self.digit_strings(),
            self.dates(),
            self.times(),
            self.kept(),
        )

    def make_leads(self) -> Fst:
        """Return the tokens after which a new number may start at once: years, and weekdays."""
        weekday = words(list_cues("written", "weekday")) + union(*"一二三四五六")
        return cost(restrict(self.digits, _YEAR), CUED) | cost(weekday, FIXED)

    def _with_range(self, number: Fst, link: Fst) -> Fst:
        """Return a number, which may end a range. 三至五百 is none, as its ends share 百."""
        low = exclude(self.small | self.decimal, utf8.VALID_UTF8_CHAR)
        short = restrict(number, DIGIT ** (1, 2) + ("." + DIGIT.plus).ques)
        return ((low + link).ques + number | self.single + link + short).optimize()

    def amounts(self) -> Fst:
        """Return numbers alone, and with a unit or a classifier: 四百五十呎 → 450呎."""
        ranged = exclude(self._with_range(self.number, self.to), utf8.VALID_UTF8_CHAR)
        # 三百一晚 is a rate, and 七點九打波 a time, so a mere classifier decides neither.
        unsure = ANYTHING + union(words("百 千 萬") + "一", words("點") + self.numeral)
        counted = exclude(ranged, unsure) + self.classifier
        one = cross("一", "1") + exclude(self.unit, words(list_cues("written", "not_after_one")))
        below_hundred = self._with_range(restrict(self.small, DIGIT ** (1, 2)), self.to)
        height = cross("一米", "1米") + self.digit ** (1, 2) | (
            self.single + words("呎") + below_hundred + words("吋").ques
        )
        return union(
            cost(ranged, BARE),
            cost(words("第") + exclude(below_hundred | self.small, utf8.VALID_UTF8_CHAR), CUED),
            cost(counted | ranged + self.unit | one | height, CUED),
            cost(self.decimal + words(list_cues("written", "measured")), CUED),
            cost(exclude(self.single, accep("一")) + self.unit | self._elided() + self.unit, CUED),
            cost(replace("零下 負", "-") + (self.small | self.decimal) + words("度 攝氏度"), CUED),
        )

    def _elided(self) -> Fst:
        """Return clipped amounts whose first 一 is left out too: 百五 → 150."""
        return (insert("一") + words("百 千 萬") + self.numeral) @ self.clipped

    def money(self) -> Fst:
        """Return prices in the local currency, and in the user's: 十二個八 → $12.8."""
        dollars = restrict(self.small, other_than("0", INTEGER))
        change = INTEGER + "." + DIGIT.ques + NONZERO
        number = self._with_range(self.number | self._elided(), cross(self.to, "-"))
        added = list_added_readings("currencies", self.language)
        signs = {form: [said for said in added if added[said] == form] for form in added.values()}
        if self.language == cantonese.YUE:
            signs["$"] = ["蚊"]
            price = invert((change + insert("__$")) @ cantonese.money())
            price = exclude(price, ANYTHING + words("點") + ANYTHING) + delete("子").ques
            with_change = insert("$") + (price | dollars + cross("蚊", ".") + self.digit)
        else:
            price = invert((change + insert("__¥")) @ mandarin.money())
            price = exclude(price, ANYTHING + words("點") + ANYTHING | self.numeral + "分")
            with_change = price + replace("錢").ques + insert("元")
        # After a long price, a classifier is likelier to open the next word: 十二個八維他奶.
        noun = other_than(project_input(self.unit) | words("年 年級"), self.classifier)
        is_long = self.numeral**2 + ANYTHING + other_than("一", self.numeral)
        with_change += ("一" + self.classifier).ques
        with_change |= is_long @ with_change + noun
        whole = (insert(escape(sign)) + number + replace(said) for sign, said in signs.items())
        return cost(union(with_change, *whole), PREFERRED)

    def percentages(self) -> Fst:
        """Return percentages: 百分之三點五 and 三點五個percent → 3.5%."""
        number = self._with_range(self.small | self.decimal, cross(self.to, "-"))
        shared = replace("百分之") + number + insert("%") | replace("千分之") + number + insert("‰")
        in_english = number + replace("個").ques + delete(" ").ques + replace("percent", "%")
        return cost(replace("負", "-").ques + (shared | in_english), PREFERRED)

    def fractions(self) -> Fst:
        """Return proper fractions, numerator first: 三分之一 → 1/3."""
        swapped = (
            delete(project_input(restrict(self.small, accep(str(denominator)))))
            + replace("分之")
            + restrict(self.small, between(1, denominator - 1))
            + insert(f"/{denominator}")
            for denominator in _DENOMINATORS
        )
        return cost((self.single + replace("又", " ")).ques + union(*swapped), CUED)

    def arithmetic(self) -> Fst:
        """Return scores, dimensions, sums and powers: 三比一 → 3:1, 四乘一百 → 4x100."""
        number = self.small | self.decimal
        operator = replace("加", "+") | replace("減", "-") | replace("乘 乘以", "×")
        operator |= replace("除 除以", "÷")
        power = replace(self._list_phrases("of"), "^") + self.small + replace("次方")
        rest = union(
            replace("比", ":") + number,
            (replace("乘", "x") + number).plus + self.unit.ques,
            (operator + self.small).plus + replace("等於", "=") + number,
            power,
        )
        return cost(number + rest, CUED)

    @cached_property
    def _pair(self) -> Fst:
        """Two digits, unless they make a rough amount, as 三四 and 三五 do."""
        rough = union("35", *(f"{digit}{digit + 1}" for digit in range(1, 9)))
        return restrict(self.digits, other_than(rough, DIGIT**2))

    def digit_strings(self) -> Fst:
        """Return routes, codes, phone numbers, years and versions: 九六零 → 960."""
        counting = union(*("123456789"[i:j] for i in range(7) for j in range(i + 3, 10)))
        several = self.digit**2 + self.digits
        uncued = restrict(several, other_than(counting, DIGIT.plus))
        year = restrict(self.digits, _YEAR)
        cues = words(list_cues("before", "phone", "stock", "room", "route"))
        pair_cues = list_cues("after", "year", "short_year", "discount", "generation", "route")
        version = self.code @ (DIGIT.plus + ("." + DIGIT.plus) ** (2, 3))
        return union(
            cost(uncued | restrict(self.digits, "0" + NONZERO), DIGIT_STRING),
            cost(uncued + self.classifier | cues + several | version, BARE),
            cost(self._pair + words(pair_cues) | self.single + words("巴士 小巴"), CUED),
            cost(year + (self.to | insert(" ")) + year + words("年").ques, CUED),
            cost(year + self.to + self.digit**2 + words("年").ques, CUED),
        )

    def dates(self) -> Fst:
        """Return months with their days, each as one token: 十月一號 → 10月1號."""
        count = exclude(self.small, words("兩"))
        month = restrict(count, between(1, 12))
        day = restrict(count, between(1, 31))
        days = (day + self.to).ques + day + words(self._list_phrases("day")).ques
        return cost((month + self.to).ques + month + "月" + (days | "份").ques, PREFERRED)

    def times(self) -> Fst:
        """Return clock times: 三點半 → 3:30. 七點九 may be 7:45 or 7.9, so alone it is 7點9."""
        verbalizer = cantonese.clock() if self.language == cantonese.YUE else mandarin.clock()
        minutes = (":" + union(*"012345") + DIGIT).optimize()
        said = invert(
            verbalizer, between(0, 24) + other_than(":00", minutes) | _with_seconds(minutes)
        )
        two = rewrite(cross("二", "兩"), "[BOS]", words("點"))
        clock = (two @ said).optimize()
        in_fives = ANYTHING + words("點") + union(*"一二三四五六七八九十", "十一")
        unmarked = (ANYTHING + insert("分")) @ clock
        hour = restrict(self.small, between(0, 24)) + words("點")
        clear = union(
            exclude(clock, in_fives),
            exclude(restrict(unmarked, ANYTHING + ":" + NONZERO + DIGIT), in_fives),
            (ANYTHING + words("點") + replace("搭 踏") + self.numeral.plus) @ clock,
            hour + words("鐘"),
            exclude(hour, words("一點 零點")),
            restrict(self.small, between(1, 24)) + self.to + hour,
        )
        day_part = words({*list_cues("before", "day_part"), *self._list_phrases(*_DAY_PARTS)})
        on_clock = restrict(self.small, between(1, 12)) + words("點")
        measured = words(list_cues("before", "amount", "signed") - list_cues("written", "vague"))
        rules = [
            cost(clear, CUED),
            cost(day_part + (clear | clock | hour | exclude(unmarked, in_fives)), PREFERRED),
            cost(on_clock + self.single + "分", PREFERRED),
        ]
        if self.language == cantonese.YUE:
            rules.append(cost(on_clock + restrict(self.small, between(1, 11)), CUED))
            rules.append(cost(measured + self.decimal, CUED + _TIE))
        return union(*rules)

    def kept(self) -> Fst:
        """Return the numerals that stay: rough amounts, lunar dates, and whatever has no value."""
        run = self.numeral.plus
        noun = self.classifier | project_input(self.unit) | words("點")
        year = project_input(restrict(self.digits, _YEAR))
        unread = other_than(year + ANYTHING, run + (words("點 分之") + run).star)
        power = union(*POWERS)
        rough = union(
            run.ques + power + words("多 餘 來") + run.ques + noun.ques,
            words("數") + power.plus + noun.ques,
            run + words("個 蚊 歲 點 呎 米") + words("幾"),
        )
        listed = run + ((self.to | words("、 或")) + run).plus + noun.ques
        counted = union(
            (self.numeral | run + words("百 千 萬") + "一") + self.classifier,
            run + words("個") + (self.numeral | "半") + (self.classifier | "月"),
        )
        lunar = words(list_cues("written", "lunar")) + run + ("月" + run.ques + noun.ques).ques
        weekdays = words(list_cues("written", "weekday")) + union(*"一二三四五六") ** (3, 6)
        return union(
            cost(unread | listed | counted, KEPT),
            cost(rough, PREFERRED),
            cost(
                lunar | run + "月初" + run | weekdays | words(list_cues("written", "fixed")), FIXED
            ),
        )


def _complete_tens() -> Fst:
    """Return a rule that spells tens as the verbaliser does: 廿 → 二十, 一十五 → 十五."""
    tens = cross("廿", "二十") | cross("卅", "三十") | cross("〇", "零")
    return rewrite(tens) @ rewrite(delete("一"), "[BOS]", "十")


def _complete_clipped() -> Fst:
    """Return a transducer that adds the last power of a clipped amount: 三百五 → 三百五十."""
    digit = union(*"一二三四五六七八九")
    places = (words(high) + digit + insert(low) for high, low in ("百十", "千百", "萬千"))
    return ANYTHING + union(*places)


def _with_seconds(minutes: Fst) -> Fst:
    return between(0, 24) + minutes + other_than(":00", minutes)
