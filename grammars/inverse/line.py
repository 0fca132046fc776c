"""The transducer of a whole line, from spoken to written form. It accepts any text.

Each token is read behind a tag, which a filter inserts wherever a token may start. No token starts
inside a Latin word or between two numerals, so a number is converted whole or not at all.
"""

import pynini
from pynini import Fst, accep, cross, union
from pynini.lib import byte, utf8
from pynini.lib.pynutil import add_weight, delete

from lmforge.grammars.common import ADDITIONS, DIGIT, other_than
from lmforge.grammars.english import EN
from lmforge.grammars.inverse import BREAK_BYTE, NUMERALS, POWERS, latin
from lmforge.grammars.inverse.chinese import ChineseRules, list_dictionary_words
from lmforge.grammars.inverse.common import (
    BREAK,
    CUT,
    OTHER,
    WORD,
    cost,
    restrict,
    words,
)
from lmforge.grammars.inverse.english import EnglishRules
from lmforge.grammars.tables import Additions

# Tags, like the break, are bytes that UTF-8 never has.
_WORD_TAG = 254  # opens a dictionary word whose numeral touches the numeral before it
_LEAD_TAG = 253  # closes a token that any numeral may follow


def compile_line(language: str, additions: Additions = ()) -> Fst:
    """Return a transducer of UTF-8 bytes, whose best path writes a line's tokens.

    Its output has a break before each token, and after the last. The arc that writes one reads
    nothing, so the path shows which input each token came from.
    """
    reset = ADDITIONS.set(additions)
    try:
        english = EnglishRules()
        tokens = _make_tokens(language, english)
    finally:
        ADDITIONS.reset(reset)
    line = (tokens.star + BREAK).rmepsilon()
    tagged = pynini.compose(_make_filter(english.number_word), line.arcsort("ilabel"))
    tags = [(tag, 0) for tag in (BREAK_BYTE, _WORD_TAG, _LEAD_TAG)]
    return _share_prefixes(tagged.relabel_pairs(ipairs=tags))


def _share_prefixes(grammar: Fst) -> Fst:
    """Return the grammar determinised as an automaton of its arcs, which halves the search."""
    encoder = pynini.EncodeMapper("standard", encode_labels=True, encode_weights=True)
    encoded = grammar.rmepsilon().encode(encoder)
    return pynini.determinize(encoded).minimize().decode(encoder).arcsort("ilabel")


def _make_tokens(language: str, english: EnglishRules) -> Fst:
    """Return the union of every token, with its tags."""
    is_english = language == EN
    other = (byte.ALNUM.plus + ("'" + byte.ALPHA.plus).star) | utf8.VALID_UTF8_CHAR
    host_number = restrict(english.small, DIGIT ** (1, 2)) + delete(" ")
    rules = [
        cost(other, OTHER),
        english.make_rules(),
        latin.letters(is_english),
        latin.english_codes(english.code, is_english),
        latin.names(language),
    ]
    tagged = []
    if not is_english:
        chinese = ChineseRules(language)
        dictionary = cost(words(list_dictionary_words(language)), WORD)
        leads = chinese.make_leads()
        host_number |= restrict(chinese.code, DIGIT.plus)
        rules += [chinese.make_rules(), latin.chinese_codes(chinese.code, chinese.classifier)]
        tagged = [
            (BREAK | add_weight(cross(f"[{_WORD_TAG}]", BREAK), CUT)) + dictionary,
            BREAK + leads + add_weight(delete(f"[{_LEAD_TAG}]"), CUT).ques,
        ]
    rules.append(latin.hosts(host_number))
    return union(BREAK + union(*rules), *tagged)


def _make_filter(number_word: Fst) -> Fst:
    """Return an acceptor of the tagged lines in which no token starts where none may."""
    anything = byte.BYTE.star
    word_tag = accep(f"[{_WORD_TAG}]")
    numeral = union(*NUMERALS, DIGIT)
    power = union(*POWERS)
    forbidden = union(
        byte.ALNUM + BREAK + byte.ALNUM,
        union(*NUMERALS) + BREAK + union(*NUMERALS),
        power + word_tag + other_than(union(*"幾几"), numeral),
        numeral + word_tag + power,
        union(BREAK, " ") + number_word + BREAK + " " + BREAK + number_word + union(BREAK, " "),
    )
    return other_than(anything + forbidden + anything).arcsort("olabel")


def join_tokens(grammar: Fst) -> Fst:
    """Return the grammar without breaks in its output: a space parts two Latin tokens."""
    spaces = pynini.cdrewrite(cross(BREAK, " "), byte.ALNUM, byte.ALNUM, byte.BYTE.star)
    return (grammar @ spaces).relabel_pairs(opairs=[(BREAK_BYTE, 0)]).arcsort("ilabel")
