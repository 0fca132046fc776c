"""Remove the readings that the source dictionaries give by mistake.

There are two kinds. In a misaligned word, a character has its neighbour's syllable: 構詞法 as
`kau3 faat3 faat3`. A stray reading is one in a character's own entry that nothing bears out, such
as 賣 as `juk6`: it is misaligned, archaic, or meant for a character that looks the same. However
low its probability, a strong language model will use it, and write 燒賣 for 燒肉.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from lmforge.lexicon.dictionary import Pronunciation, Pronunciations, rank_pronunciations
from lmforge.lexicon.syllables import Syllable

MIN_WORDS_TO_JUDGE = 10  # a character in fewer words may well have a reading that none shows
# Real readings that occur only in names or alone, so that no word bears them out. Model-written.
READINGS_WITHOUT_WORDS = (
    "區au 單sim 地deng 溺niu 乜me 篩si 骰tau 框hong 跛bo 援jyun 婉wun 舐lem 呵ha"
).split()

CharacterEntries = Mapping[str, Sequence[Pronunciation]]


def drop_misaligned_readings(
    words: Mapping[str, Pronunciations], characters: CharacterEntries
) -> dict[str, Pronunciations]:
    """Return the words, less the readings in which a character has another one's syllable.

    Args:
        words: Each word's readings, which have one syllable for each character.
        characters: The readings in each character's own entry.

    Returns:
        Each word's remaining readings, renormalised. There may be none.
    """
    own_syllables = {
        character: {syllable[:-1] for reading in readings for syllable in reading}
        for character, readings in characters.items()
    }

    def is_misaligned(word: str, reading: Pronunciation) -> bool:
        for character, syllable in zip(word, reading, strict=True):
            owners = [other for other in word if syllable[:-1] in own_syllables.get(other, ())]
            if owners and character in own_syllables and character not in owners:
                return True
        return False

    return {
        word: rank_pronunciations({r: p for r, p in readings.items() if not is_misaligned(word, r)})
        for word, readings in words.items()
    }


def drop_stray_readings(
    characters: CharacterEntries,
    words: Mapping[str, Pronunciations],
    labels: Iterable[tuple[str, str]],
    syllables: Mapping[str, Syllable],
) -> dict[str, list[Pronunciation]]:
    """Return the characters' entries, less the readings that no word or label bears out.

    Only a character in many words is judged, and tones are ignored. Its first reading stays. So
    does a variant that differs from an attested reading in one part only, as 你 `lei5` does.

    Args:
        characters: The readings in each character's own entry, the usual one first.
        words: Each word's readings, which have one syllable for each character.
        labels: A character and its syllable, for each labelled place in running text.
        syllables: The parts of each toneless syllable.
    """
    word_counts = Counter(character for word in words for character in set(word))
    attested: dict[str, set[str]] = defaultdict(set)
    for word, word_readings in words.items():
        for reading in word_readings:
            for character, syllable in zip(word, reading, strict=True):
                attested[character].add(syllable[:-1])
    for character, syllable in labels:
        attested[character].add(syllable[:-1])
    for entry in READINGS_WITHOUT_WORDS:
        attested[entry[0]].add(entry[1:])

    kept = {}
    for character, readings in characters.items():
        if word_counts[character] < MIN_WORDS_TO_JUDGE:
            kept[character] = list(readings)
            continue
        known = [syllables[toneless] for toneless in attested[character] & syllables.keys()]
        kept[character] = [
            reading
            for rank, reading in enumerate(readings)
            if rank == 0 or any(_is_variant(syllables[reading[0][:-1]], other) for other in known)
        ]
    return kept


def _is_variant(first: Syllable, second: Syllable) -> bool:
    """Return whether two syllables differ in at most one of onset, glide, nucleus and coda."""
    parts = ("onset", "glide", "nucleus", "coda")
    differing = [part for part in parts if getattr(first, part) != getattr(second, part)]
    return len(differing) <= 1
