"""Turn typed Jyutping or Pinyin, with English words among it, into emissions for the search."""

import re
import unicodedata
import warnings
from collections.abc import Container, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from lmforge.core.errors import InputError
from lmforge.core.han import HAN
from lmforge.decode.emissions import BLANK, Emissions
from lmforge.lexicon.lexicon import Lexicon
from lmforge.lexicon.phones import PhoneSet
from lmforge.lexicon.pronounce import pronounce
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.typed import expand_tones, fill_unmarked_tones, split_typed
from lmforge.normalize.normalizer import Normalizer

MAX_LINE_LENGTH = 4000  # characters
_MAX_REMEMBERED = 20_000  # syllables and words

# The cost, in nats, of decoding something other than what was typed.
OTHER_TONE = 10.0  # tone sandhi, or a reading that the lexicon lacks
UNMARKED_TONE = 4.0  # a syllable with no tone, in a line that has tones
OTHER_PHONE = 7.0  # in an English word that the graph lacks, so that the nearest words come out
DELETION = 40.0  # the last resort, for a syllable that no word of the graph has

_HAN = re.compile(f"([{HAN}])5?")  # converters leave a character that they cannot read as it is
_READING = re.compile(f"[{HAN}]/|(?<=[a-z'])/\\S+")  # all but the syllables of `pronounce`'s output
_CHUNK = re.compile(r"\w+(?:(?:['*·-]|(?<=u):)\w+)*(?:(?<=u):)?")
_UNTONED = re.compile(r"[a-z'·-]+")

TokenCosts = dict[int, float]  # the cost of each token that is possible at a frame


class SyllableParser:
    """Converts lines of typed syllables to emissions, for a graph over whole syllables.

    Args:
        phones: The phone set of whole syllables.
        tokens: The graph's tokens.
        words: The graph's words.
        lexicon: The pronunciations of those words.
        normalizer: Gives the spoken form of an English word that the graph lacks.
    """

    def __init__(
        self,
        phones: PhoneSet,
        tokens: Sequence[str],
        words: Container[str],
        lexicon: Lexicon,
        normalizer: Normalizer,
    ) -> None:
        self._phones = phones
        self._locale = phones.locale
        self._token_ids = {token: label for label, token in enumerate(tokens)}
        self._words = words
        self._lexicon = lexicon
        self._normalizer = normalizer
        english_phones = [self._token_ids[phone] for phone in ARPABET]
        self._substitutions = dict.fromkeys([BLANK, *english_phones], OTHER_PHONE)
        # A few thousand syllables make up every line, and parsing them anew outweighs the search.
        remember = lru_cache(_MAX_REMEMBERED)
        self._recall_costs = remember(self._get_syllable_costs)
        self._recall_items = remember(lambda chunk, tonal: tuple(self._split_chunk(chunk, tonal)))

    def parse(self, line: str) -> Emissions:
        """Convert one line to acoustic costs.

        Args:
            line: Syllables, with or without tones, and English words.

        Returns:
            A frame for each syllable or English phone, and a blank after each syllable or word.

        Raises:
            InputError: The line is too long, is Chinese text, or has something that is neither a
                syllable nor an English word.
        """
        items = self._parse_line(line)
        has_tones = any(item[-1].isdigit() for item in items)
        rows: list[tuple[TokenCosts, TokenCosts]] = []  # each frame's entry and self-loop costs
        for item, tonal in zip(items, fill_unmarked_tones(items, self._locale), strict=True):
            syllable = self._recall_costs(item, tonal, has_tones)
            may_be_english = item in self._words or not syllable
            phones = self._get_english_costs(item) if may_be_english else []
            # "hong" may be either. As a syllable it is held while the word's phones go by.
            rows.append((syllable | phones[0] if phones else syllable, {}))
            rows += ((phone, dict.fromkeys(syllable, 0.0)) for phone in phones[1:])
            rows.append(({BLANK: 0}, {}))

        emissions = Emissions(*np.full((2, len(rows), len(self._token_ids)), np.inf, np.float32))
        emissions.entry_costs[:, BLANK] = DELETION
        for frame, (entry_costs, self_loop_costs) in enumerate(rows):
            for token, cost in entry_costs.items():
                emissions.entry_costs[frame, token] = cost
            for token, cost in self_loop_costs.items():
                emissions.self_loop_costs[frame, token] = cost
        return emissions

    def _parse_line(self, line: str) -> list[str]:
        """Return a line's words and syllables, tone last, ignoring case, width and punctuation."""
        if len(line) > MAX_LINE_LENGTH:
            raise InputError(
                f"the line is longer than the limit of {MAX_LINE_LENGTH:,} characters; split it"
            )
        text = unicodedata.normalize("NFKC", line).lower().replace("’", "'")
        text = _READING.sub(" ", text)
        chunks = _CHUNK.findall(_HAN.sub(" ", text))
        characters = _HAN.findall(text)
        if len(characters) > len(chunks):
            raise InputError("this is text; lmforge pronounce gives its syllables")
        if characters:
            warnings.warn(f"{characters[0]} is not a syllable, and was passed over", stacklevel=2)
        has_tones = not all(map(_UNTONED.fullmatch, chunks))
        return [item for chunk in chunks for item in self._recall_items(chunk, has_tones)]

    def _split_chunk(self, chunk: str, line_has_tones: bool) -> Iterator[str]:
        """Yield the syllables or words of text that has no space in it."""
        if _UNTONED.fullmatch(chunk):
            for word in re.split("[·-]", chunk):
                yield from self._split_toneless(word, line_has_tones)
            return
        syllables = split_typed(chunk, self._locale)
        if not self._locale.romanization:
            raise InputError(f"{chunk} is not an English word; write numbers as they are said")
        if not syllables:
            raise InputError(
                f"{chunk} is neither {self._locale.romanization.title()} nor an English word; "
                "check its spelling and tone, and write numbers as they are said"
            )
        yield from syllables

    def _split_toneless(self, word: str, line_has_tones: bool) -> Sequence[str]:
        """Return letters as a known word or syllable, as several syllables, or as English."""
        if word in self._words or expand_tones(word, self._locale):
            return [word]
        syllables = None if line_has_tones else split_typed(word, self._locale)
        if syllables:
            return syllables
        spoken = self._normalizer.spoken(word)  # the build learned "kpop" as it is said: "k pop"
        return spoken.split() if isinstance(spoken, str) and spoken.isascii() else [word]

    def _get_syllable_costs(self, item: str, tonal: str, line_has_tones: bool) -> TokenCosts:
        """Return the cost of the item in each tone, or nothing if it is not a syllable.

        `tonal` is the item with the tone that it is taken to have, which costs nothing.
        """
        letters = item.rstrip("0123456789")
        if letters != item:
            other_tone_cost = OTHER_TONE
        else:
            other_tone_cost = UNMARKED_TONE if line_has_tones else 0.0
        units = self._phones.to_units(expand_tones(letters, self._locale))
        costs = {self._token_ids[unit]: other_tone_cost for unit in units}
        if tonal in self._token_ids:
            costs[self._token_ids[tonal]] = 0.0
        return costs

    def _get_english_costs(self, word: str) -> list[TokenCosts]:
        """Return a frame for each phone of an English word, or none if it has no pronunciation."""
        if word in self._words:
            substitutions = {}
            pronunciation = self._lexicon.readings[word][0].phones
        else:
            substitutions = self._substitutions
            _, guessed = pronounce(word, self._locale)[0]
            pronunciation = guessed or ()
        rows: list[TokenCosts] = []
        for previous, unit in pairwise(["", *self._phones.to_units(pronunciation)]):
            if unit == previous:
                rows.append({BLANK: 0})
            rows.append(substitutions | {self._token_ids[unit]: 0})
        return rows
