"""Lines of Jyutping or Pinyin, with English words among them, as frames for the search."""

import re
import unicodedata
import warnings
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

import numpy as np

from lmforge.core.errors import UserError
from lmforge.core.han import HAN
from lmforge.decode.frames import BLANK, Frames
from lmforge.lexicon.lexicon import Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.lexicon.pronounce import pronounce
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.typed import split_typed, tonal_syllables, with_unmarked_tones
from lmforge.normalize.normalizer import Normalizer

MAX_LINE = 4000  # characters

# The cost of hearing something other than what was typed.
OTHER_TONE = 10.0  # tone sandhi, or a reading that the lexicon lacks
UNMARKED_TONE = 4.0  # a syllable with no tone, in a line that has tones
OTHER_PHONE = 7.0  # in an English word that the graph lacks, so that the nearest words come out
NOTHING = 40.0  # the last resort, for a syllable that no word of the graph has

_HAN = re.compile(f"([{HAN}])5?")  # converters leave a character that they cannot read as it is
_READING = re.compile(f"[{HAN}]/|(?<=[a-z'])/\\S+")  # all but the syllables of `pronounce`'s output
_CHUNK = re.compile(r"\w+(?:(?:['*·-]|(?<=u):)\w+)*(?:(?<=u):)?")
_UNTONED = re.compile(r"[a-z'·-]+")

Row = dict[int, float]  # the cost of each token that can be heard at a frame


class SyllableReader:
    """For a graph over whole syllables with these tokens and words, and its lexicon."""

    def __init__(
        self,
        phones: PhoneSet,
        tokens: Sequence[str],
        words: Container[str],
        lexicon: Lexicon,
        normalizer: Normalizer,
    ) -> None:
        self._phones, self._locale = phones, phones.locale
        self._ids = {token: number for number, token in enumerate(tokens)}
        self._words, self._lexicon, self._normalizer = words, lexicon, normalizer
        self._near = dict.fromkeys([BLANK, *map(self._ids.__getitem__, ARPABET)], OTHER_PHONE)

    def frames(self, line: str) -> Frames:
        """A frame for each syllable or phone, and a blank one after each syllable or word."""
        items = self._items(line)
        toned = any(item[-1].isdigit() for item in items)
        rows: list[tuple[Row, Row]] = []
        for item, marked in zip(items, with_unmarked_tones(items, self._locale), strict=True):
            syllable = self._syllable(item, marked, toned)
            is_word = item in self._words or not syllable
            first, *later = (self._english(item) if is_word else []) or [{}]
            # "hong" may be either. As a syllable it is held while the word's phones go by.
            rows.append((syllable | first, {}))
            rows += ((row, dict.fromkeys(syllable, 0.0)) for row in later)
            rows.append(({BLANK: 0}, {}))

        frames = Frames(*np.full((2, len(rows), len(self._ids)), np.inf, np.float32))
        frames.onsets[:, BLANK] = NOTHING
        for frame, both in enumerate(rows):
            for costs, row in zip(frames, both, strict=True):
                for token, cost in row.items():
                    costs[frame, token] = cost
        return frames

    def _items(self, line: str) -> list[str]:
        """Syllables with any tone last, and words. Case, width and punctuation do not matter."""
        if len(line) > MAX_LINE:
            raise UserError(f"lines may have {MAX_LINE:,} characters; split this one")
        text = _READING.sub(" ", unicodedata.normalize("NFKC", line).lower().replace("’", "'"))
        chunks = _CHUNK.findall(_HAN.sub(" ", text))
        if han := _HAN.findall(text):
            if len(han) > len(chunks):
                raise UserError("this is text; lmforge pronounce gives its syllables")
            warnings.warn(f"{han[0]} is not a syllable, and was passed over", stacklevel=2)
        toned = not all(map(_UNTONED.fullmatch, chunks))
        return [item for chunk in chunks for item in self._split(chunk, toned)]

    def _split(self, chunk: str, toned: bool) -> Iterator[str]:
        if _UNTONED.fullmatch(chunk):
            for word in re.split("[·-]", chunk):
                if word in self._words or tonal_syllables(word, self._locale):
                    yield word
                elif not toned and (syllables := split_typed(word, self._locale)):
                    yield from syllables
                else:  # the build learned "kpop" as it is said: "k pop"
                    said = self._normalizer.spoken(word)
                    yield from said.split() if isinstance(said, str) and said.isascii() else [word]
        elif syllables := split_typed(chunk, self._locale):
            yield from syllables
        else:
            raise UserError(
                f"{chunk} is neither {self._locale.romanisation.title()} nor an English word; "
                "check its spelling and tone, and write numbers as they are said"
            )

    def _syllable(self, item: str, marked: str, toned: bool) -> Row:
        """Empty if the item is no syllable."""
        letters = item.rstrip("0123456789")
        other = OTHER_TONE if letters != item else UNMARKED_TONE if toned else 0.0
        units = self._phones.spell(tonal_syllables(letters, self._locale))
        row = {self._ids[unit]: other for unit in units}
        return row | {self._ids[marked]: 0.0} if marked in self._ids else row

    def _english(self, word: str) -> list[Row]:
        """Empty if the word cannot be read."""
        if word in self._words:
            near, reading = {}, self._lexicon.readings[word][0].phones
        else:
            near, reading = self._near, pronounce(word, self._locale)[0][1] or ()
        rows: list[Row] = []
        for before, unit in pairwise(["", *self._phones.spell(reading)]):
            if unit == before:
                rows.append({BLANK: 0})
            rows.append(near | {self._ids[unit]: 0})
        return rows
