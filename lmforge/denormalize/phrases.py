"""Cut typed queries into the phrases whose written form a build learns.

A token is a Latin word or code, a run of Han numerals, or any other character. A phrase is up to
four tokens, such as `HKTVmall`, `8號風球` or `滙豐`. Phrases in Han numerals count too, since they
are the evidence that a number is to stay as it is said.
"""

from itertools import product
from string import ascii_letters, digits

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Bytes, Int32s, Int64s
from lmforge.denormalize.forms import END
from lmforge.grammars.inverse import NUMERALS
from lmforge.grammars.tables import read_list
from lmforge.tokenize.word_model import to_code_points

MAX_TOKENS = 4
ENGLISH_DIGITS = {row["written"]: row["cardinal"] for row in read_list("english_numbers")[:10]}

# The kinds of token. One of several characters has the highest kind among them.
_KINDS = _MARK, _HAN, _VARIANT, _WORD, _NUMBER = range(5)
_FIRST_HAN = 0x3400
_LAST_HAN = 0x9FFF
_FIRST_RARE_HAN = 0x20000


class PhraseCutter:
    """Finds the phrases of many queries at once.

    Args:
        variants: Characters that have several spellings, and those spellings.
        initials: Characters that open a name which may also be typed in Latin letters.
    """

    def __init__(self, variants: str, initials: str) -> None:
        self._kinds = np.full(_LAST_HAN + 2, _MARK, np.uint8)
        self._kinds[_FIRST_HAN : _LAST_HAN + 1] = _HAN
        for characters, kind in (
            (END, _HAN),
            (variants, _VARIANT),
            (ascii_letters, _WORD),
            (digits + NUMERALS + initials, _NUMBER),
        ):
            codes = to_code_points(characters)
            self._kinds[codes[codes <= _LAST_HAN]] = kind

    def cut(self, queries: pa.Array) -> tuple[pa.Array, Int64s]:
        """Return every phrase of the queries, and the index of the query that each is from."""
        codes = to_code_points(END.join([*queries.to_pylist(), ""]))
        starts, ends, kinds = self._tokenize(codes)
        is_end = codes[starts] == ord(END)
        # Like a figure, the `two` that ends a title is counted together with that end.
        spelled = rf"(?i)\b({'|'.join(ENGLISH_DIGITS.values())})$"
        has_spelled = np.asarray(pc.match_substring_regex(queries, spelled), np.bool_)
        kinds[np.flatnonzero(is_end)[has_spelled] - 1] = _NUMBER
        rows = np.cumsum(is_end) - is_end

        firsts = []
        lasts = []
        shapes = np.zeros(len(kinds), np.int64)
        for size in range(1, MAX_TOKENS + 1):
            count = max(0, len(kinds) - size + 1)
            shapes = shapes[:count] * len(_KINDS) + kinds[size - 1 :]
            is_wanted = np.array(list(map(_is_phrase, product(_KINDS, repeat=size))))
            found = np.flatnonzero(is_wanted[shapes] & (rows[:count] == rows[size - 1 :]))
            firsts.append(found)
            lasts.append(found + size - 1)
        first = np.concatenate(firsts)
        return _slice(codes, starts[first], ends[np.concatenate(lasts)]), rows[first]

    def _tokenize(self, codes: Int32s) -> tuple[Int64s, Int64s, Bytes]:
        """Return where each token starts and ends, and its kind."""

        def is_among(characters: str) -> Bools:
            return np.isin(codes, to_code_points(characters), kind="table")

        # The text closes with END, so nothing that matters is rolled round from end to start.
        is_plain = is_among(ascii_letters + digits)
        before = np.roll(is_plain, 1)
        after = np.roll(is_plain, -1)
        is_code = is_plain | is_among("-.:/&',") & before & after | is_among("$€£¥") & after
        is_suffix = is_among("%+#") & ~after
        for _ in range(2):  # for c++
            is_code |= is_suffix & np.roll(is_code, 1)
        is_numeral = is_among(NUMERALS)
        goes_on = is_code & np.roll(is_code, 1) | is_numeral & np.roll(is_numeral, 1)

        starts = np.flatnonzero(~goes_on)
        ends = np.append(starts[1:], len(codes))[: len(starts)]
        common = np.where(codes >= _FIRST_RARE_HAN, _FIRST_HAN, np.minimum(codes, _LAST_HAN + 1))
        kinds = np.maximum.reduceat(self._kinds[common], starts)
        is_token = codes[starts] != ord(" ")
        return starts[is_token], ends[is_token], kinds[is_token]


def _is_phrase(kinds: tuple[int, ...]) -> bool:
    """Return True if tokens of these kinds make a phrase.

    A word's form does not depend on the Han around it. That of a number or a variant does.
    """
    if _MARK in kinds:
        return False
    is_pair = len(kinds) == 2 and max(kinds) == _VARIANT
    return is_pair or min(kinds) >= _WORD or _NUMBER in (kinds[0], kinds[-1])


def _slice(codes: Int32s, starts: Int64s, ends: Int64s) -> pa.Array:
    """Return slices of a text as strings. No slice has a line break, which parts them meanwhile."""
    lengths = ends - starts + 1
    offsets = np.cumsum(lengths)
    positions = np.arange(lengths.sum()) + np.repeat(starts - offsets + lengths, lengths)
    gathered = codes.take(positions, mode="clip")
    gathered[offsets - 1] = ord("\n")
    text = gathered.tobytes().decode("utf-32-le")
    return pc.split_pattern(pa.array([text], pa.string()), "\n").flatten()[: len(starts)]
