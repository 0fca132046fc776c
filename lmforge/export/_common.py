"""What the export targets share."""

from collections.abc import Sequence

from lmforge.lexicon.lexicon import Entry, Lexicon


def list_entries(lexicon: Lexicon, words: Sequence[str]) -> list[Entry]:
    """Return the lexicon's entries for these words, in the order of the words."""
    return [entry for word in words for entry in lexicon.readings.get(word, ())]
