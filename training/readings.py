"""Make the dictionaries of Jyutping and Pinyin, their context models and their syllable lists.

Usage: python -m training.readings DATA [--held-out]

With --held-out nothing is written: each fifth of the labelled text is read by what the rest taught.
"""

import gzip
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from lmforge.lexicon.context import SHARED, Reader, parts
from lmforge.lexicon.dictionary import Dictionary, Reading, Readings, format_readings, ranked
from lmforge.lexicon.english import loanwords
from lmforge.lexicon.sharing import ARPABET
from lmforge.lexicon.syllables import toneless_syllables
from training.readings_context import fit_context
from training.readings_sources import Labelled, Sources, cantonese, mandarin

TABLES = Path(__file__).parent.parent / "lmforge" / "lexicon" / "data"
FOLDS = 5
# The least probability of a character's first listed reading, of any that stays, and of a word's.
LEAST_FIRST, LEAST, LEAST_OF_WORD = 0.05, 0.002, 0.05
IN_USE = 1e-7  # of running words

Table = Mapping[str, Readings]
Usage = Mapping[str, Mapping[Reading, float]]


def assemble(sources: Sources, counts: Counter[str], readings: Table) -> Dictionary:
    return Dictionary(
        (w, str(counts[w] + 1), sources.classes.get(w, ""), format_readings(readings.get(w, {})))
        for w in sorted({*counts, *readings})
    )


def listed_readings(sources: Sources) -> Table:
    """The dictionaries' readings that are well formed. A character has all that its words use."""
    legal = toneless_syllables(sources.locale)

    def well_formed(reading: Reading) -> bool:
        return all(syllable[:-1] in legal for syllable in reading)

    words = {
        word: ranked({r: p for r, p in readings.items() if len(r) == len(word) and well_formed(r)})
        for word, readings in sources.words.items()
    }
    characters = {
        character: dict.fromkeys(filter(well_formed, readings), 1.0)
        for character, readings in sources.characters.items()
    }
    for word, readings in words.items():
        for reading in readings:
            for character, syllable in zip(word, reading, strict=True):
                characters.setdefault(character, {}).setdefault((syllable,), 1.0)
    return {word: readings for word, readings in (words | characters).items() if readings}


def word_counts(sources: Sources, listed: Table) -> Counter[str]:
    counts = sources.counts
    for _ in range(sources.recount):
        entries = assemble(sources, counts, listed)
        paths = (entries.best_path(entries.lattice(line)) for line in sources.text)
        counts = Counter(word for path in paths for word in path if word in listed)
    return counts


def amended(entries: Dictionary, listed: Table, labelled: list[Labelled], trust: float) -> Table:
    """Words' readings after the labels have voted."""
    votes: dict[str, Counter[Reading]] = defaultdict(Counter)
    for text, syllables, _ in labelled:
        start = 0
        for part, _ in parts(text, entries):
            if len(part) > 1 and any(start + i in syllables for i in range(len(part))):
                usual = next(iter(listed[part]))
                said = tuple(syllables.get(start + i, s) for i, s in enumerate(usual))
                if all((s,) in listed[c] for c, s in zip(part, said, strict=True)):
                    votes[part][said] += 1
            start += len(part)
    table = dict(listed)
    for word, cast in votes.items():
        shares = ranked({r: trust * listed[word].get(r, 0) + cast[r] for r in listed[word] | cast})
        table[word] = ranked({r: p for r, p in shares.items() if p >= LEAST_OF_WORD})
    return table


def learn(
    sources: Sources, listed: Table, counts: Counter[str], labelled: list[Labelled]
) -> Reader:
    table = amended(assemble(sources, counts, listed), listed, labelled, sources.trust)
    entries = assemble(sources, counts, table)
    return Reader(entries, fit_context(labelled, entries))


def by_position(reader: Reader, text: str) -> Iterator[tuple[str, Readings]]:
    """Each character of the text, with the probabilities of its readings there."""
    for part, readings in reader.read(text):
        if len(part) == 1:
            yield part, readings
            continue
        for offset, character in enumerate(part):
            own: dict[Reading, float] = defaultdict(float)
            for reading, probability in readings.items():
                own[reading[offset],] += probability
            yield character, own


def count_usage(reader: Reader, texts: Iterable[str]) -> Usage:
    usage: dict[str, dict[Reading, float]] = defaultdict(lambda: defaultdict(float))
    for text in texts:
        for character, readings in by_position(reader, text):
            for reading, probability in readings.items():
                usage[character][reading] += probability
    return usage


def weighted_characters(sources: Sources, reader: Reader, usage: Usage) -> Table:
    """Each character's readings by their use in text.

    A reading repeats the character's arcs in the search graph, so a rare one stays only if a word
    in use needs it.
    """
    entries = reader.entries
    needed = {
        pair
        for word, row in entries.rows.items()
        if len(word) > 1 and int(row[1]) - 1 > IN_USE * entries.total
        for reading in list(entries.readings(word))[:1]
        for pair in zip(word, reading, strict=True)
    }
    table = {}
    for character in entries.characters:
        alone = dict(reader.read(character))[character]  # counts as one use, for rare characters
        shares = ranked({r: p + usage.get(character, {}).get(r, 0) for r, p in alone.items()})
        table[character] = ranked(
            {
                reading: max(shares[reading], LEAST if rank else LEAST_FIRST)
                for rank, reading in enumerate(entries.readings(character))
                if rank < sources.always_kept
                or shares[reading] >= 2 * LEAST
                or (character, *reading) in needed
            }
        )
    return table


def write(name: str, header: str, rows: Iterable[Iterable[str]]) -> None:
    text = f"# {header}\n" + "".join("\t".join(row) + "\n" for row in rows)
    packed = gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode()
    (TABLES / name).write_bytes(packed)


def save(sources: Sources, reader: Reader) -> None:
    name, usage = sources.locale.romanisation, count_usage(reader, sources.text)
    characters = weighted_characters(sources, reader, usage)
    write(
        f"{name}_words.tsv.gz",
        "word, count, word class, readings",
        (
            (*row[:3], format_readings(characters[word])) if word in characters else row
            for word, row in reader.entries.rows.items()
        ),
    )
    write(
        f"{name}_context.tsv.gz",
        "character, feature, reading, weight",
        sorted(
            (character, feature, " ".join(reading), f"{weight:.2f}")
            for character, features in reader.weights.items()
            for feature, weights in features.items()
            for reading, weight in weights.items()
            if character == SHARED or {reading} < characters[character].keys()
        ),
    )
    uses: dict[str, float] = defaultdict(float)
    for character, readings in sorted(characters.items()):
        for reading in readings:
            for syllable in reading:
                uses[syllable] += usage.get(character, {}).get(reading, 0)
    words = (reader.entries.readings(word) for word in reader.entries.rows if len(word) > 1)
    for readings in (*words, *loanwords(sources.locale).values()):
        uses |= {s: uses[s] for reading in readings for s in reading if s not in ARPABET}
    total = sum(uses.values())
    rows = ((syllable, f"{uses[syllable] / total:.2g}") for syllable in sorted(uses))
    write(f"{name}_syllables.tsv", "syllable, share of running text", rows)


def held_out_accuracy(sources: Sources, listed: Table, counts: Counter[str]) -> float:
    """Over labelled characters that have several readings."""
    hits = []
    for fold in range(FOLDS):
        held = {
            e.source for e in sources.labelled if e.source is not None and e.source % FOLDS == fold
        }
        reader = learn(
            sources, listed, counts, [e for e in sources.labelled if e.source not in held]
        )
        for text, syllables, _ in (e for e in sources.labelled if e.source in held):
            for position, (character, readings) in enumerate(by_position(reader, text)):
                if position in syllables and len(listed.get(character, ())) > 1:
                    hits.append(max(readings, key=readings.__getitem__) == (syllables[position],))
    return sum(hits) / len(hits)


def main(data: Path, held_out: bool) -> None:
    for load in (cantonese, mandarin):
        sources = load(data)
        listed = listed_readings(sources)
        counts = word_counts(sources, listed)
        if held_out:
            print(f"{sources.locale.name}: {held_out_accuracy(sources, listed, counts):.2%} right")
        else:
            save(sources, learn(sources, listed, counts, sources.labelled))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--held-out" in sys.argv[2:])
