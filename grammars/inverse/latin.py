"""The inverse grammar of spelled letters, and of the codes, hosts and names that hold them."""

import re
from string import ascii_lowercase

from pynini import Fst, union
from pynini.lib.pynutil import delete, join

from lmforge.grammars.common import ANYTHING, DIGIT, other_than
from lmforge.grammars.inverse.common import (
    BARE,
    CUED,
    FIXED,
    LATIN_WORD,
    LETTER,
    PREFERRED,
    SPACE,
    after_cue,
    cost,
    exclude,
    list_added_readings,
    list_cues,
    map_readings,
    replace,
    restrict,
    words,
)
from lmforge.grammars.tables import read_list

MAX_HOST_WORDS = 3  # words before these are taken for the rest of the query

_CAPITAL = union(*(replace(letter, letter.upper()) for letter in ascii_lowercase)).optimize()
_LETTERS = join(_CAPITAL, delete(" ")).optimize()
_GAP = delete(" ").ques


def letters(has_articles: bool) -> Fst:
    """Return spelled letters as one word in capitals: d s e → DSE, h and m → H&M.

    Args:
        has_articles: Whether the text is English, so that an opening `a` may be the article.
    """
    no_word = exclude(_CAPITAL, words("a i"))
    rules = [
        cost(exclude(_LETTERS, words(["a", "i a"])) + words("'s").ques, CUED),
        cost(no_word + replace([" and "], "&") + no_word, CUED),
    ]
    if has_articles:
        listed = list_cues("capitals", "spelled", "capitals")
        known = words(" ".join(word) for word in listed)
        consonants = exclude(_CAPITAL, words("a e i o u"))
        rest = known @ _LETTERS | consonants + (delete(" ") + consonants).plus
        rules.append(cost(exclude(words("a") + SPACE + rest, known), PREFERRED))
    return union(*rules)


def english_codes(number: Fst, has_articles: bool) -> Fst:
    """Return codes of letters and English numbers: h five n one → H5N1.

    Args:
        number: Reads a number in a name.
        has_articles: Whether the text is English, so that an opening `a` may be the article.
    """
    spelled = exclude(_LETTERS, words(["a", "i", "i a"]))
    opening = spelled if has_articles else spelled | replace("a", "A")
    return cost(_alternate(opening, spelled, number, delete(" ")), BARE)


def chinese_codes(number: Fst, classifier: Fst) -> Fst:
    """Return codes and models with Chinese numbers: e二十二a → E22A, iphone八 → iphone 8.

    Args:
        number: Reads a number in a name.
        classifier: Words that may follow the code, and so do not make its number an amount.
    """
    brand = after_cue(words(list_cues("before", "brand")))
    codes = _alternate(_LETTERS, _LETTERS, number, _GAP) | brand + number
    label = other_than(words(list_cues("after", "money", "discount")), classifier)
    return cost(codes | exclude(codes, ANYTHING + LETTER + "一") + label, BARE)


def _alternate(opening: Fst, spelled: Fst, number: Fst, gap: Fst) -> Fst:
    """Return letters and numbers in turn. A year beside an acronym is no part of it: DSE 2024."""
    year = union("19", "20") + DIGIT**2
    beside_year = LETTER**2 + year | year + LETTER**2
    later = (gap + spelled + gap + number).star
    code = union(
        opening + gap + number + later + (gap + spelled).ques,
        number + gap + spelled + (gap + number + (gap + spelled).ques).ques,
    )
    return restrict(code.optimize(), other_than(ANYTHING + beside_year + ANYTHING))


def hosts(number: Fst) -> Fst:
    """Return host names: open rice dot com → openrice.com.

    Args:
        number: Reads a number in a label.
    """
    lower = union(*(replace(letter, letter) for letter in ascii_lowercase)).optimize()
    spelled = join(lower, delete(" "))
    word = other_than(words("dot"), LETTER + LATIN_WORD) @ lower.plus
    content = exclude(word, words(list_cues("before", "function") | list_cues("written", "go_to")))
    dot = replace("dot", ".") + _GAP
    # Each part takes the space after it, which only a Chinese number does without.
    figure = number + _GAP
    part = ((content | spelled) + (delete(" ") | _GAP + figure) | figure).optimize()
    any_part = ((word | spelled) + (delete(" ") | _GAP + figure) | figure).optimize()
    first = word + delete(" ") | part ** (1, MAX_HOST_WORDS)
    suffixes = list_cues("urls", "suffix")
    suffix = map_readings({form: name for name in suffixes for form in (name, " ".join(name))})
    return cost(first + (dot + any_part.plus).star + dot + suffix, PREFERRED)


def names(language: str) -> Fst:
    """Return listed names that no rule would put together, and the user's: seven eleven → 7-11."""
    forms = {}
    for row in read_list("names"):
        form = row["written"].split()[0]
        for said in "|".join(row[column] for column in ("yue", "cmn", "en")).split("|"):
            is_pieces = re.search("[a-z]", said) and not re.fullmatch("[a-z]+", said)
            if (
                is_pieces
                and "." not in form
                and said.replace(" ", "_") not in list_cues("written", "vague")
            ):
                forms.setdefault(said, form if re.search("[a-z]{2}", said) else form.upper())
    forms |= list_added_readings("names", language, "en")
    return cost(map_readings(forms), FIXED)
