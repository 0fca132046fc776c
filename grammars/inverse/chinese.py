"""The inverse grammar of Cantonese and Mandarin. Each rule returns tokens with their costs.

A number of two characters or more is written in figures. A single numeral is so only before a firm
unit, as in 五公斤, since most are part of a word or, like 一個, are hardly numbers at all.
"""

import re
from collections.abc import Iterable

from pynini import Fst, accep, cross, escape, union
from pynini.lib import byte
from pynini.lib.pynutil import delete, insert

from lmforge.grammars import cantonese, mandarin
from lmforge.grammars.common import ANYTHING, DIGIT, INTEGER, NONZERO, between, other_than, rewrite
from lmforge.grammars.inverse import NUMERALS, POWERS
from lmforge.grammars.inverse.common import (
    BARE,
    CUED,
    DIGIT_STRING,
    FIXED,
    KEPT,
    MINUTES,
    PREFERRED,
    TIE,
    WORD,
    cost,
    cue_words,
    exclude,
    group_by_form,
    invert,
    list_added_readings,
    list_cues,
    project_input,
    replace,
    restrict,
    words,
)
from lmforge.grammars.inverse.numerals import NUMERAL, ONE_CHARACTER, ChineseNumbers
from lmforge.grammars.tables import read_word_sets

_DENOMINATORS = (*range(2, 21), 32, 64)  # a transducer needs a path for each, to swap the parts
_MAX_DEDICATION = 5  # characters, such as 某某某紀念, in a school named for an anniversary
_WEEKDAYS = "一二三四五六"
_HAS_NUMERAL = re.compile(f"(?=..).*[{NUMERALS}半]")
# Words that are better read as numbers: 九九九, 八號風球, and 幾年, which ends a rough amount.
_IS_NUMBER = re.compile(f"[零一二三四五六七八九]{{3}}$|[{NUMERALS}]+[號号]|[幾几]")


def rules(numbers: ChineseNumbers) -> Fst:
    """Return the tokens of every class, but for those that go with Latin letters."""
    converted = (amounts, money, percentages, fractions, arithmetic, digit_strings, dates, times)
    return union(*(rule(numbers) for rule in (*converted, kept, names)))


def leads(numbers: ChineseNumbers) -> Fst:
    """Return the tokens after which a new number may start at once: years, and weekdays."""
    weekday = cue_words("written", "weekday") + union(*_WEEKDAYS)
    return cost(numbers.year, CUED) | cost(weekday, FIXED)


def dictionary_words(dictionary: Iterable[str]) -> Fst:
    """Return the words that hold a numeral, and those that only begin like a classifier."""
    false_cues = list_cues("after", "other") | read_word_sets("after_learned")["other"]
    listed = (
        word for word in dictionary if _HAS_NUMERAL.match(word) and not _IS_NUMBER.match(word)
    )
    return cost(words({*listed, *false_cues}), WORD)


def amounts(numbers: ChineseNumbers) -> Fst:
    """Return numbers alone, and with a unit or a classifier: 四百五十呎 → 450呎."""
    small = numbers.small
    unit = numbers.unit
    compound = exclude(numbers.ranged(numbers.number, numbers.to), ONE_CHARACTER)
    # 三百一晚 is a rate, and 七點九打波 a time, so a mere classifier decides neither.
    is_unsure = ANYTHING + union(words("百 千 萬") + "一", words("點") + NUMERAL)
    noun = unit | numbers.classifier
    several = exclude(numbers.single, words("一 兩"))
    counted = union(
        exclude(compound, is_unsure) + noun,
        (compound | exclude(numbers.single, accep("一")) | numbers.elided) + unit,
        cross("一", "1") + exclude(unit, cue_words("written", "not_after_one")),
        several + cue_words("written", "numbered"),
        cross("一座", "1座") + small + words("樓"),
    )
    parted = small + cue_words("written", "parted") + numbers.digit ** (1, 2)  # 一米七五
    below_zero = replace("零下 負", "-") + (small | numbers.decimal) + words("度 攝氏度")
    return union(
        cost(exclude(compound, NUMERAL + numbers.to + NUMERAL), BARE),
        cost("第" + exclude(numbers.ranged(small, numbers.to), ONE_CHARACTER), CUED),
        cost(counted | parted | below_zero, CUED),
        cost(numbers.decimal + cue_words("written", "measured"), CUED - TIE),
    )


def money(numbers: ChineseNumbers) -> Fst:
    """Return prices in the local currency, and in the user's own: 十二個八 → $12.8."""
    signs = group_by_form(list_added_readings("currencies", numbers.language))
    change = INTEGER + "." + DIGIT.ques + NONZERO
    is_decimal = ANYTHING + words("點") + ANYTHING
    if numbers.language == cantonese.YUE:
        signs.setdefault("$", []).append("蚊")
        price = exclude(invert((change + insert("__$")) @ cantonese.money()), is_decimal)
        clipped = numbers.small + cross("蚊", ".") + (numbers.digit | cross("半", "5"))
        price = insert("$") + (price + delete(union(*"子仙")).ques | clipped)
    else:
        price = invert((change + insert("__¥")) @ mandarin.money())
        price = exclude(price, is_decimal | NUMERAL + "分") + replace("錢").ques + insert("元")
    # A classifier is likelier to open the next word, as in 十二個八維他奶, but for 一個五星級.
    dollars = other_than(words("一 兩 三"), NUMERAL.plus)
    is_long = dollars + words("個 塊") + other_than("一", NUMERAL)
    noun = other_than(words("年 年級"), numbers.counter)
    with_change = price + ("一" + numbers.classifier).ques | is_long @ price + noun
    number = numbers.ranged(numbers.number | numbers.elided, cross(numbers.to, "-"))
    whole = (insert(escape(sign)) + number + replace(said) for sign, said in signs.items())
    return cost(union(with_change, *whole), PREFERRED)


def percentages(numbers: ChineseNumbers) -> Fst:
    """Return percentages: 百分之三點五 and 三點五個percent → 3.5%."""
    number = numbers.ranged(numbers.small | numbers.decimal, cross(numbers.to, "-"))
    forms = union(
        replace("百分之") + number + insert("%"),
        replace("千分之") + number + insert("‰"),
        number + replace("個").ques + delete(" ").ques + replace("percent", "%"),
    )
    return cost(replace("負", "-").ques + forms, PREFERRED)


def fractions(numbers: ChineseNumbers) -> Fst:
    """Return proper fractions, numerator first: 三分之一 → 1/3."""
    count = restrict(numbers.small, DIGIT ** (1, 2))
    swapped = (
        delete(project_input(restrict(count, accep(str(denominator)))) + "分之")
        + restrict(count, between(1, denominator - 1))
        + insert(f"/{denominator}")
        for denominator in _DENOMINATORS
    )
    return cost((numbers.single + cross("又", " ")).ques + union(*swapped), CUED)


def arithmetic(numbers: ChineseNumbers) -> Fst:
    """Return scores, dimensions, sums and powers: 三比一 → 3:1, 四乘一百 → 4x100."""
    number = numbers.small | numbers.decimal
    signs = {"加": "+", "減": "-", "乘 乘以": "×", "除 除以": "÷"}
    operator = union(*(replace(said, sign) for said, sign in signs.items()))
    rest = union(
        cross("比", ":") + number + numbers.classifier.ques,
        (cross("乘", "x") + number).plus + numbers.unit.ques,
        (operator + numbers.small).plus + replace("等於", "=") + number,
        replace(numbers.list_phrases("of"), "^") + numbers.small + delete("次方"),
    )
    return cost(number + rest, CUED)


def digit_strings(numbers: ChineseNumbers) -> Fst:
    """Return routes, codes, phone numbers, years and versions: 九六零 → 960."""
    digits = numbers.digits
    year = numbers.year
    several = numbers.digit**2 + digits
    # Digits that count upwards are a rough amount, unless a cue says otherwise: 三四, 七八九.
    upwards = union("35", *("123456789"[i:j] for i in range(8) for j in range(i + 2, 10)))
    uncued = restrict(several, other_than(upwards))
    pair = restrict(digits, other_than(upwards, DIGIT**2))
    kinds = ("phone", "stock", "room", "route")
    cued = cue_words("before", *kinds) + several | several + cue_words("after", *kinds)
    pair_cues = cue_words("after", "year", "short_year", "discount", "generation", "route")
    years = year + ((numbers.to | insert(" ")) + year | numbers.to + numbers.digit**2)
    version = restrict(numbers.code, DIGIT.plus + ("." + DIGIT.plus) ** (2, 3))
    return union(
        cost(uncued | restrict(digits, "0" + NONZERO), DIGIT_STRING),
        cost(uncued + numbers.classifier | cued | version, BARE),
        cost(pair + pair_cues | years + words("年").ques, CUED),
    )


def dates(numbers: ChineseNumbers) -> Fst:
    """Return months with their days, each as one token: 十月一號 → 10月1號."""
    count = exclude(numbers.small, words("兩"))
    month = restrict(count, between(1, 12))
    day = restrict(count, between(1, 31))
    days = (day + numbers.to).ques + day + words(numbers.list_phrases("day")).ques
    return cost((month + numbers.to).ques + month + "月" + (days | "份").ques, PREFERRED)


def times(numbers: ChineseNumbers) -> Fst:
    """Return clock times: 三點半 → 3:30. 七點九 may be 7:45 or 7.9, so alone it is 7點9."""
    is_cantonese = numbers.language == cantonese.YUE
    past = MINUTES.ques + other_than(":00", MINUTES)
    said = invert(cantonese.clock() if is_cantonese else mandarin.clock(), between(0, 24) + past)
    clock = (rewrite(cross("二", "兩"), "[BOS]", words("點")) @ said).optimize()
    in_fives = ANYTHING + words("點") + union(*"一二三四五六七八九十", "十一")
    unmarked = exclude((ANYTHING + insert("分")) @ clock, in_fives)
    hour = restrict(numbers.small, between(0, 24)) + words("點")
    clear = union(
        exclude(clock, in_fives),
        restrict(unmarked, ANYTHING + ":" + NONZERO + DIGIT),  # 七點零五 may be 7.05
        (ANYTHING + words("點") + replace("搭 踏") + NUMERAL.plus) @ clock,
        hour + words("鐘"),
        exclude(hour, words("一點")),
        restrict(numbers.small, between(1, 24)) + numbers.to + hour,
    )
    day_part = numbers.day_part
    on_dial = restrict(numbers.small, between(1, 12)) + words("點")
    either = [numbers.single + "分", accep("十") @ numbers.small]
    if is_cantonese:
        fives = restrict(exclude(numbers.small, words("兩")), between(1, 11))
        either += [fives, exclude(fives, accep("一")) + numbers.counter]
    measured = words(list_cues("before", "amount", "signed") - list_cues("written", "vague"))
    return union(
        cost(day_part + (clear | clock | hour | unmarked) | clear, PREFERRED),
        cost(day_part.ques + on_dial + union(*either), CUED),
        cost(on_dial + numbers.single + "分", PREFERRED),
        cost(measured + numbers.decimal, CUED + TIE),
    )


def kept(numbers: ChineseNumbers) -> Fst:
    """Return the numerals that stay: rough amounts, lunar dates, and what has no value."""
    run = NUMERAL.plus
    unit = project_input(numbers.unit)
    noun = (numbers.classifier | unit | words("點")).optimize()
    counter = numbers.counter
    power = union(*POWERS)
    more = words("多 餘 來 出頭")
    rough = union(
        (run.ques + power + more + run.ques | run + more + power.plus) + noun.ques,
        (run + power).ques + words("數") + power.plus + noun.ques,
        run + words("個 蚊 歲 呎 米") + words("幾"),
        numbers.day_part.ques + run + words("點") + words("幾 零 多 零鐘 多鐘"),
    )
    unread = union(
        other_than(project_input(numbers.year) + ANYTHING, run + (words("點 分之") + run).star),
        run + ((numbers.to | words("、 或")) + run).plus + noun.ques,
        (NUMERAL | run + words("百 千 萬") + "一" | "零" + NUMERAL) + counter,
        run + words("個") + (NUMERAL | "半") + (counter | unit | "月"),
        words("一個") + NUMERAL + other_than(NUMERAL | words("毫"), ONE_CHARACTER),
    )
    fixed = union(
        cue_words("written", "fixed"),
        cue_words("written", "lunar") + run + ("月" + run.ques + noun.ques).ques,
        run + "月初" + run,
        cue_words("written", "weekday") + union(*_WEEKDAYS) ** (3, 6),
        "第" + NUMERAL + noun,
    )
    return cost(unread, KEPT) | cost(rough, PREFERRED) | cost(fixed, FIXED)


def names(numbers: ChineseNumbers) -> Fst:
    """Return the names of people, places and institutions, which stay: 十四鄉, 第十二中學."""
    han = other_than(NUMERAL | byte.BYTE | numbers.classifier, ONE_CHARACTER)
    institution = cue_words("written", "institution")
    shapes = union(
        NUMERAL**2 + han.ques + cue_words("written", "name_ending"),
        "第" + NUMERAL.plus + institution,
        NUMERAL.plus + words("周年 週年") + ONE_CHARACTER ** (0, _MAX_DEDICATION) + institution,
    )
    return cost(shapes, KEPT)
