"""The transducer of a whole line, from spoken to written form. It accepts any text.

Each token is read behind a tag, which a filter lets stand only where a token may start. None starts
inside a Latin word or between two numerals, so a number is converted whole or not at all.
"""

from collections.abc import Iterable

import pynini
from pynini import Fst, accep, cross, union
from pynini.lib import byte, utf8
from pynini.lib.pynutil import add_weight, delete, join

from lmforge.grammars.common import ADDITIONS, ANYTHING, DIGIT, other_than
from lmforge.grammars.english import EN
from lmforge.grammars.inverse import BREAK_BYTE, POWERS, chinese, english, latin
from lmforge.grammars.inverse.common import BREAK, CUT, OTHER, cost, restrict
from lmforge.grammars.inverse.english import EnglishNumbers
from lmforge.grammars.inverse.numerals import NUMERAL, ChineseNumbers
from lmforge.grammars.tables import Additions

# Like the break, which is the usual tag, these are bytes that UTF-8 never has.
_WORD_TAG = 254  # opens a dictionary word whose numeral touches the numeral before it
_LEAD_TAG = 253  # closes a token that any numeral may follow


def compile_line(language: str, dictionary: Iterable[str], additions: Additions = ()) -> Fst:
    """Return a transducer of UTF-8 bytes, whose best path writes a line's tokens.

    Its output has a break before each token, and after the last. The arc that writes one reads
    nothing, so a path shows which input each token came from.

    Args:
        language: "yue", "cmn" or "en".
        dictionary: The language's words. Those that hold a numeral are mostly no numbers.
        additions: What the user adds to the word lists.
    """
    reset = ADDITIONS.set(additions)
    try:
        english_numbers = EnglishNumbers()
        tokens = _make_tokens(language, dictionary, english_numbers)
    finally:
        ADDITIONS.reset(reset)
    line = (tokens.star + BREAK).rmepsilon().arcsort("ilabel")
    tagged = pynini.compose(_make_filter(english_numbers), line)
    tags = [(tag, 0) for tag in (BREAK_BYTE, _WORD_TAG, _LEAD_TAG)]
    return _share_prefixes(tagged.relabel_pairs(ipairs=tags))


def join_tokens(grammar: Fst) -> Fst:
    """Return the transducer without breaks in its output. A space parts two Latin tokens."""
    spaces = pynini.cdrewrite(cross(BREAK, " "), byte.ALNUM, byte.ALNUM, ANYTHING)
    return (grammar @ spaces).relabel_pairs(opairs=[(BREAK_BYTE, 0)]).arcsort("ilabel")


def _make_tokens(language: str, dictionary: Iterable[str], english_numbers: EnglishNumbers) -> Fst:
    """Return the union of every token, with its tags."""
    is_english = language == EN
    latin_word = join(byte.ALNUM.plus, union(*"'-./_@:=&").plus)  # such as don't, or a link
    host_number = restrict(english_numbers.short, DIGIT**2)
    rules = [
        cost(latin_word | utf8.VALID_UTF8_CHAR, OTHER),
        english.rules(english_numbers),
        latin.letters(is_english),
        latin.english_codes(english_numbers.code, is_english),
        latin.names(language),
    ]
    if is_english:
        return BREAK + union(*rules, latin.hosts(host_number, Fst()), cost(NUMERAL.plus, OTHER))
    numbers = ChineseNumbers(language)
    hosts = latin.hosts(host_number, restrict(numbers.code, DIGIT.plus))
    rules += [chinese.rules(numbers), latin.chinese_codes(numbers), hosts]
    word_tag = BREAK | add_weight(cross(f"[{_WORD_TAG}]", BREAK), CUT)
    lead_tag = add_weight(delete(f"[{_LEAD_TAG}]"), CUT).ques
    return union(
        BREAK + union(*rules, chinese.leads(numbers) + lead_tag),
        word_tag + chinese.dictionary_words(dictionary),
    )


def _make_filter(english_numbers: EnglishNumbers) -> Fst:
    """Return an acceptor of the tagged lines in which no token starts where none may."""
    word_tag = accep(f"[{_WORD_TAG}]")
    power = union(*POWERS)
    edge = union(BREAK, " ")
    forbidden = union(
        byte.ALNUM + BREAK + byte.ALNUM,
        NUMERAL + BREAK + NUMERAL,
        # Beside a power of ten, a word's numeral is surely part of the number.
        power + word_tag + other_than(union(*"幾几"), NUMERAL),
        NUMERAL + word_tag + power,
        edge + english_numbers.word + BREAK + " " + BREAK + english_numbers.last_word + edge,
    )
    return other_than(ANYTHING + forbidden + ANYTHING).arcsort("olabel")


def _share_prefixes(grammar: Fst) -> Fst:
    """Return the grammar determinised as an automaton of its arcs, which halves the search."""
    encoder = pynini.EncodeMapper("standard", encode_labels=True, encode_weights=True)
    encoded = grammar.rmepsilon().encode(encoder)
    return pynini.determinize(encoded).minimize().decode(encoder).arcsort("ilabel")
