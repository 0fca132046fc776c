"""Read the pairs that the corrector is tuned on: references, and what was recognised."""

from collections.abc import Sequence
from itertools import islice

from rapidfuzz import fuzz

from lmforge.core.errors import InputError
from lmforge.correction.fitting import Pair
from lmforge.io.files import Location, read_lines
from lmforge.normalize.script.model import convert_with_opencc

MIN_PAIRS = 20
MAX_PAIRS = 50_000
MAX_TEXT_LENGTH = 2000  # characters

_MIN_SIMILARITY = 30  # in percent, on average; unrelated sentences have about 10
_LAYOUT = "write a reference, a tab and what was recognised on each line"


def read_pairs(path: Location, encoding: str = "utf-8") -> list[Pair]:
    """Return a file's pairs. Any cells after the second are the rest of an n-best list.

    Raises:
        InputError: A line has no tab, or the pairs fail `check_pairs`.
    """
    pairs = []
    numbered = (each for each in enumerate(read_lines(path, encoding), 1) if each[1].strip())
    for number, line in islice(numbered, MAX_PAIRS + 1):
        reference, *hypotheses = line.split("\t")
        if not hypotheses:
            raise InputError(f"there is no tab; {_LAYOUT}", path, number)
        pairs.append(Pair(reference, [hypotheses[0], *filter(str.strip, hypotheses[1:])]))
    try:
        check_pairs(pairs)
    except InputError as error:
        raise error.at(path) from None
    return pairs


def check_pairs(pairs: Sequence[Pair]) -> None:
    """Refuse pairs that cannot be tuned on.

    Raises:
        InputError: They are too few, too many or too long, or their two sides are not alike.
    """
    if len(pairs) > MAX_PAIRS:
        raise InputError(f"there are over {MAX_PAIRS:,} pairs; give a sample of them")
    if len(pairs) < MIN_PAIRS:
        problem = f"tuning needs {MIN_PAIRS} pairs, and there are {len(pairs)}"
        raise InputError(f"{problem}; a few hundred do best")
    for number, pair in enumerate(pairs, 1):
        if max(map(len, (pair.reference, *pair.hypotheses))) > MAX_TEXT_LENGTH:
            problem = f"pair {number} is over the limit of {MAX_TEXT_LENGTH:,} characters"
            raise InputError(f"{problem}; split it into sentences")
    similarity = sum(fuzz.ratio(p.reference, p.hypotheses[0], processor=_fold) for p in pairs)
    if similarity < _MIN_SIMILARITY * len(pairs) or not any(_fold(p.reference) for p in pairs):
        raise InputError(f"the two sides are hardly alike, as if one held ids; {_LAYOUT}")


def _fold(text: str) -> str:
    """Return the letters and digits of a text, in one script and one case."""
    return "".join(filter(str.isalnum, convert_with_opencc(text, "t2s").lower()))
