"""The inverse grammar of spelled letters, and of the codes, hosts and names that hold them."""

import re
from string import ascii_lowercase

from pynini import Fst, union
from pynini.lib import byte
from pynini.lib.pynutil import delete, insert, join

from lmforge.grammars.common import ANYTHING, other_than
from lmforge.grammars.inverse.common import (
    BARE,
    BREAK,
    CUED,
    FIXED,
    OTHER,
    PREFERRED,
    SPACE,
    TIE,
    YEAR,
    cost,
    cue_words,
    exclude,
    list_added_readings,
    list_cues,
    list_readings,
    map_readings,
    replace,
    restrict,
    words,
)
from lmforge.grammars.inverse.numerals import ChineseNumbers

MAX_HOST_WORDS = 3  # words before these are taken for the rest of the query

_CAPITAL = map_readings({letter: letter.upper() for letter in ascii_lowercase})
_LETTERS = join(_CAPITAL, delete(" ")).optimize()
_GAP = delete(" ").ques


def letters(has_articles: bool) -> Fst:
    """Return spelled letters as one word in capitals: d s e → DSE, h and m → H&M.

    Args:
        has_articles: Whether the text is English, so that an opening `a` may be the article.
    """
    no_word = exclude(_CAPITAL, words("a i"))
    spelled = exclude(_LETTERS, words(["a", "i a"])) + words("'s").ques
    rule = cost(spelled | no_word + replace([" and "], "&") + no_word, CUED)
    if not has_articles:
        return rule
    known = words(" ".join(word) for word in list_cues("capitals", "spelled", "capitals"))
    consonant = exclude(_CAPITAL, words("a e i o u"))
    noun = known @ _LETTERS | consonant + (delete(" ") + consonant).plus
    return rule | cost(exclude(words("a") + SPACE + noun, known), PREFERRED)


def english_codes(number: Fst, has_articles: bool) -> Fst:
    """Return codes of letters and English numbers: h five n one → H5N1.

    Args:
        number: Reads a number in a name.
        has_articles: Whether the text is English, so that an opening `a` may be the article.
    """
    spelled = exclude(_LETTERS, words(["a", "i", "i a"]))
    opening = spelled if has_articles else spelled | replace("a", "A")
    return cost(_alternate(opening, spelled, number, delete(" ")), BARE)


def chinese_codes(numbers: ChineseNumbers) -> Fst:
    """Return codes and models with Chinese numbers: e二十二a → E22A, iphone八 → iphone 8."""
    code = exclude(_alternate(_LETTERS, _LETTERS, numbers.code, _GAP), words("一d"))  # 一啲
    brand = cue_words("before", "brand") + _GAP + insert(BREAK)
    code |= brand + exclude(numbers.code, words("一"))
    # A classifier after a code does not make an amount of its number: p s四手掣.
    noun = other_than(cue_words("after", "money", "discount"), numbers.classifier)
    labeled = exclude(code, ANYTHING + byte.ALPHA + "一") + noun | code + cue_words(
        "after", "route"
    )
    # One numeral that touches a Latin word was most likely typed as a figure: dota二.
    word = byte.ALPHA + byte.ALPHA.plus
    figure = exclude(numbers.single, words("零 一 兩"))
    touching = word + insert(BREAK) + figure | figure + insert(BREAK) + word
    return cost(code | labeled, BARE) | cost(touching, OTHER + BARE)


def _alternate(opening: Fst, spelled: Fst, number: Fst, gap: Fst) -> Fst:
    """Return letters and numbers in turn. A year beside an acronym is no part of it: DSE 2024."""
    acronym = byte.ALPHA**2
    later = (gap + spelled + gap + number).star
    code = union(
        opening + gap + number + later + (gap + spelled).ques,
        number + gap + spelled + (gap + number + (gap + spelled).ques).ques,
    )
    has_year = ANYTHING + (acronym + YEAR | YEAR + acronym) + ANYTHING
    return restrict(code.optimize(), other_than(has_year))


def hosts(english_number: Fst, chinese_number: Fst) -> Fst:
    """Return host names: open rice dot com → openrice.com.

    Args:
        english_number: Reads a number in a label.
        chinese_number: The same, in Han numerals.
    """
    lower = map_readings({letter: letter for letter in ascii_lowercase})
    spelled = join(lower, delete(" "))
    word = cost(other_than(words("dot"), byte.ALPHA + byte.ALPHA.plus) @ lower.plus, TIE)
    content = exclude(word, cue_words("before", "function") | cue_words("written", "go_to"))
    part = (content | spelled | english_number).optimize()
    parts = (part + (delete(" ") + part) ** (0, MAX_HOST_WORDS - 1)).optimize()
    numbered = (parts + _GAP).ques + chinese_number
    label = (word | parts | numbered + (_GAP + part).ques).optimize()
    dot = replace([" dot "], ".") | _GAP + replace("點", ".") + _GAP
    # Spoken form has no space between a Chinese number and the dot after it.
    dotted = label + dot | numbered + replace(["dot "], ".")
    suffixes = list_cues("urls", "suffix")
    suffix = map_readings({said: name for name in suffixes for said in (name, " ".join(name))})
    return cost(dotted.optimize().plus + suffix, PREFERRED)


def names(language: str) -> Fst:
    """Return listed names that are said in pieces, and the user's own: seven eleven → 7-11."""
    forms: dict[str, str] = {}
    for said, written in list_readings("names", "yue", "cmn", "en"):
        form = written.split()[0]
        is_in_pieces = re.search("[a-z]", said) and not re.fullmatch("[a-z]+", said)
        if is_in_pieces and "." not in form and said not in list_cues("written", "vague"):
            forms.setdefault(said, form if re.search("[a-z]{2}", said) else form.upper())
    return cost(map_readings(forms | list_added_readings("names", language, "en")), FIXED)
