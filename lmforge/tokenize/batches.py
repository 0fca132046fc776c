"""Put spaces between the tokens of many lines at once, with no Python for each line."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int32s, Int64s
from lmforge.core.han import is_han
from lmforge.tokenize.word_model import to_code_points

# Takes the lines' code points and their offsets among those. Gives which ones start a token.
TokenMarker = Callable[[Int32s, Int64s], Bools]

_SPACE = ord(" ")
_LINE_FEED = ord("\n")


def insert_spaces(spoken: pa.StringArray, mark_tokens: TokenMarker) -> pa.StringArray:
    """Return lines in spoken form with a space before each token that is not yet set apart."""
    if not len(spoken):
        return spoken
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(spoken)], spoken), "")
    codes = to_code_points(whole[0].as_py())
    offsets = np.concatenate(([0], np.cumsum(pc.utf8_length(spoken), dtype=np.int64)))
    is_space = codes == _SPACE
    needs_space = mark_tokens(codes, offsets) & ~is_space & ~np.roll(is_space, 1)
    needs_space[offsets[offsets < len(codes)]] = False

    places = np.flatnonzero(needs_space)
    line_ends = offsets[1:-1] + np.searchsorted(places, offsets[1:-1])
    spaced = np.insert(np.insert(codes, places, _SPACE), line_ends, _LINE_FEED)
    return pc.split_pattern(pa.array([spaced.tobytes().decode("utf-32-le")]), "\n").values


def mark_mixed_tokens(codes: Int32s, _: Int64s) -> Bools:
    """Return which code points are Han, or follow one that is: where `split_mixed_tokens` cuts."""
    is_han_code = np.bincount(codes).astype(np.bool_)
    seen = np.flatnonzero(is_han_code)
    is_han_code[seen] = [is_han(chr(code)) for code in seen.tolist()]
    han: Bools = is_han_code[codes]
    return han | np.roll(han, 1)
