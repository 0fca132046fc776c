"""Make the dictionaries of Jyutping and Pinyin, their context models and their syllables' shares.

Usage: python -m tools.tables.readings DATA [--held-out]

With --held-out nothing is written: each fifth of the labelled text is read by what the rest taught.
"""

import gzip
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from lmforge.lexicon.context import Reader
from lmforge.lexicon.dictionary import (
    Dictionary,
    Pronunciation,
    Pronunciations,
    Row,
    blend,
    format_readings,
    rank_pronunciations,
)
from lmforge.lexicon.features import BREAK
from lmforge.lexicon.surnames import load_surnames
from lmforge.lexicon.syllables import load_syllable_shares, load_toneless_syllables
from tools.tables.readings_checks import drop_misaligned_readings, drop_stray_readings
from tools.tables.readings_context import fit_context, save_model
from tools.tables.readings_sources import (
    LabeledText,
    Sources,
    list_labeled_characters,
    load_cantonese,
    load_mandarin,
)
from tools.tables.readings_teacher import label_with_g2pm, sample_uses

TABLES = Path(__file__).parents[2] / "lmforge" / "lexicon" / "data"
FOLDS = 5
MIN_FIRST_PROBABILITY = 0.05  # of a character's first listed reading
MIN_PROBABILITY = 0.002  # of any other reading that a character keeps
MIN_WORD_PROBABILITY = 0.05  # of a word's reading, after the labels have voted
GUESS_SHARE = 0.35  # of an extra word's probability, for the reading that the model guessed
TEACHER_WEIGHT = 0.3  # of a label by g2pM, against one by people
MIN_SHARE_IN_USE = 1e-7  # of running words

ReadingTable = Mapping[str, Pronunciations]
ReadingCounts = Mapping[str, Mapping[Pronunciation, float]]  # expected uses, by character


def make_dictionary(sources: Sources, counts: Counter[str], readings: ReadingTable) -> Dictionary:
    """Return a dictionary of every word that has a count or a reading. Counts are raised by 1."""
    return Dictionary.of(
        Row(
            word,
            counts[word] + 1,
            sources.classes.get(word, ""),
            format_readings(readings.get(word, {})),
        )
        for word in sorted({*counts, *readings})
    )


def select_readings(sources: Sources) -> ReadingTable:
    """Return the source dictionaries' readings, less the ill-formed, misaligned and stray ones.

    A character also gets the syllables that its words give it, after its own readings.
    """
    syllables = load_toneless_syllables(sources.locale)

    def is_well_formed(reading: Pronunciation) -> bool:
        return all(syllable[:-1] in syllables for syllable in reading)

    entries = {
        character: list(filter(is_well_formed, readings))
        for character, readings in sources.characters.items()
    }
    well_formed_words = {
        word: {r: p for r, p in readings.items() if len(r) == len(word) and is_well_formed(r)}
        for word, readings in sources.words.items()
    }
    words = drop_misaligned_readings(well_formed_words, entries)
    labels = (
        (example.text[position], syllable)
        for example in sources.labeled
        for position, syllable in example.syllables.items()
    )
    entries = drop_stray_readings(entries, words, labels, syllables)

    characters = {character: dict.fromkeys(entry, 1.0) for character, entry in entries.items()}
    for surname, reading in load_surnames(sources.locale).items():
        characters[surname].setdefault(reading, 1.0)
    for word, readings in words.items():
        for reading in readings:
            for character, syllable in zip(word, reading, strict=True):
                characters.setdefault(character, {}).setdefault((syllable,), 1.0)
    return {word: readings for word, readings in (words | characters).items() if readings}


def count_words(sources: Sources, listed: ReadingTable) -> Counter[str]:
    """Return the words' counts, re-estimated by segmenting the text with the previous counts."""
    counts = sources.counts
    for _ in range(sources.recount_rounds):
        dictionary = make_dictionary(sources, counts, listed)
        words = dictionary.segment(BREAK.join(sources.text))
        counts = Counter(word for word in words if word in listed)
    return counts


def add_teacher_labels(sources: Sources, dictionary: Dictionary) -> Sources:
    """Return the sources with g2pM's labels for a sample of the text that is meant for it."""
    if not sources.teacher_text:
        return sources
    uses = sample_uses(sources.teacher_text, list_labeled_characters(sources.labeled), dictionary)
    taught = [
        LabeledText(text, {index: syllable}, None, TEACHER_WEIGHT, votes=False)
        for text, index, syllable in label_with_g2pm(uses)
    ]
    return replace(sources, labeled=sources.labeled + taught)


def reweight_words(
    dictionary: Dictionary, listed: ReadingTable, labeled: list[LabeledText], prior_weight: float
) -> ReadingTable:
    """Return the readings after each labelled use of a word has voted for one of them.

    Args:
        dictionary: Segments the labelled text.
        listed: The readings before the vote.
        labeled: The text that votes.
        prior_weight: How many votes a word's listed readings are worth together.
    """
    votes: dict[str, dict[Pronunciation, float]] = defaultdict(lambda: defaultdict(float))
    for example in filter(lambda example: example.votes, labeled):
        text, syllables, *_ = example
        start = 0
        for part in dictionary.segment(text):
            if (
                len(part) > 1
                and part in listed
                and any(start + i in syllables for i in range(len(part)))
            ):
                usual = next(iter(listed[part]))
                label = tuple(syllables.get(start + i, s) for i, s in enumerate(usual))
                if all((s,) in listed[c] for c, s in zip(part, label, strict=True)):
                    votes[part][label] += 1
            start += len(part)
    table = dict(listed)
    for word, counts in votes.items():
        prior = listed[word]
        posterior = rank_pronunciations(
            {r: prior_weight * prior.get(r, 0) + counts.get(r, 0) for r in {**prior, **counts}}
        )
        table[word] = rank_pronunciations(
            {r: p for r, p in posterior.items() if p >= MIN_WORD_PROBABILITY}
        )
    return table


def train_reader(
    sources: Sources, listed: ReadingTable, counts: Counter[str], labeled: list[LabeledText]
) -> Reader:
    """Return a reader whose word readings and context model are fitted to the labelled text."""
    draft = make_dictionary(sources, counts, listed)
    table = reweight_words(draft, listed, labeled, sources.prior_weight)
    dictionary = make_dictionary(sources, counts, table)
    model = fit_context(labeled, dictionary, sources.word_label_weight)
    return Reader(dictionary, model, load_surnames(sources.locale))


def read_characters(reader: Reader, text: str) -> Iterator[tuple[str, Pronunciations]]:
    """Yield each character of the text, with the probabilities of its readings there."""
    for part, readings in reader.read(text):
        if len(part) == 1:
            yield part, readings
            continue
        for offset, character in enumerate(part):
            marginal: dict[Pronunciation, float] = defaultdict(float)
            for reading, probability in readings.items():
                marginal[reading[offset],] += probability
            yield character, marginal


def add_extra_words(sources: Sources, reader: Reader) -> Reader:
    """Return the reader with those of the extra words that it would misread.

    A word is left out if it gives a character an unlisted reading. Otherwise it keeps the model's
    reading too, in second place.
    """
    entries = reader.entries
    rows = []
    for word, reading in sources.extra_words.items():
        is_listed = all((s,) in entries.readings(c) for c, s in zip(word, reading, strict=True))
        if is_listed and word not in entries.rows:
            guesses = (max(p, key=p.__getitem__) for _, p in read_characters(reader, word))
            guess = tuple(syllable for (syllable,) in guesses)
            if guess != reading:
                readings = blend({reading: 1.0}, {guess: 1.0}, GUESS_SHARE)
                rows.append(Row(word, 1, "", format_readings(readings)))
    return replace(reader, entries=entries.replace_rows(rows))


def count_readings(reader: Reader, texts: Iterable[str]) -> ReadingCounts:
    """Return the expected number of uses of each character's readings in the texts."""
    counts: dict[str, dict[Pronunciation, float]] = defaultdict(lambda: defaultdict(float))
    for text in texts:
        for character, readings in read_characters(reader, text):
            for reading, probability in readings.items():
                counts[character][reading] += probability
    return counts


def weight_characters(sources: Sources, reader: Reader, counts: ReadingCounts) -> ReadingTable:
    """Return each character's readings, weighted by their use in text.

    A reading repeats the character's arcs in the search graph. So a rare one stays only if it is
    among the first in the character's own entry, or a word in use or a surname needs it.
    """
    dictionary = reader.entries
    inventory = load_syllable_shares(sources.locale).keys()
    needed = {
        pair
        for word, row in dictionary.rows.items()
        if len(word) > 1 and row.occurrences - 1 > MIN_SHARE_IN_USE * dictionary.total
        for reading in list(dictionary.readings(word))[:1]
        for pair in zip(word, reading, strict=True)
    }
    needed |= {(surname, *reading) for surname, reading in reader.surnames.items()}
    table = {}
    for character in dictionary.characters:
        alone = dict(reader.read(character))[character]  # counts as one use, for rare characters
        uses = counts.get(character, {})
        shares = rank_pronunciations(
            {reading: p + uses.get(reading, 0) for reading, p in alone.items()}
        )
        own_entry = sources.characters.get(character, ())
        kept = {}
        for rank, reading in enumerate(dictionary.readings(character)):
            is_leading = rank < sources.always_kept and reading in own_entry
            is_used = shares[reading] >= 2 * MIN_PROBABILITY or (character, *reading) in needed
            if rank == 0:
                kept[reading] = max(shares[reading], MIN_FIRST_PROBABILITY)
            elif (is_leading or is_used) and inventory >= set(reading):
                kept[reading] = max(shares[reading], MIN_PROBABILITY)
        table[character] = rank_pronunciations(kept)
    return table


def write_table(name: str, header: str, rows: Iterable[Iterable[str]]) -> None:
    """Write one of the lexicon's shipped tables, compressed if its name ends in .gz."""
    text = f"# {header}\n" + "".join("\t".join(row) + "\n" for row in rows)
    content = gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode()
    (TABLES / name).write_bytes(content)


def write_tables(sources: Sources, reader: Reader) -> None:
    """Write a locale's dictionary, context model and syllable shares."""
    name = sources.locale.romanization
    counts = count_readings(reader, sources.text)
    characters = weight_characters(sources, reader, counts)
    rows = (
        reader.entries.rows[character]._replace(readings=format_readings(readings))
        for character, readings in characters.items()
    )
    write_table(
        f"{name}_words.tsv.gz",
        "word, count, word class, readings",
        (map(str, row) for _, row in sorted(reader.entries.replace_rows(rows).rows.items())),
    )
    save_model(reader.model, TABLES / f"{name}_context.npz")

    # Only the shares are learned. The list of syllables is fixed, since it gives the phone sets'
    # units, and so the columns of users' acoustic models.
    uses = dict.fromkeys(load_syllable_shares(sources.locale), 0.0)
    for character, readings in sorted(characters.items()):
        for reading in readings:
            for syllable in reading:
                uses[syllable] += counts.get(character, {}).get(reading, 0)
    total = sum(uses.values())
    shares = ((syllable, f"{uses[syllable] / total:.2g}") for syllable in sorted(uses))
    write_table(f"{name}_syllables.tsv", "syllable, share of running text", shares)


def cross_validate(sources: Sources, listed: ReadingTable, counts: Counter[str]) -> float:
    """Return the held-out accuracy on the labelled characters that have several readings."""
    hits = []
    for fold in range(FOLDS):
        training = []
        held_out = []
        for example in sources.labeled:
            is_held_out = example.document is not None and example.document % FOLDS == fold
            (held_out if is_held_out else training).append(example)
        reader = train_reader(sources, listed, counts, training)
        for text, syllables, *_ in held_out:
            for position, (character, readings) in enumerate(read_characters(reader, text)):
                if position in syllables and len(listed.get(character, ())) > 1:
                    hits.append(max(readings, key=readings.__getitem__) == (syllables[position],))
    return sum(hits) / len(hits)


def main(data: Path, held_out: bool) -> None:
    """Write both locales' tables or, with `held_out`, print their cross-validated accuracy."""
    for load in (load_cantonese, load_mandarin):
        sources = load(data)
        listed = select_readings(sources)
        counts = count_words(sources, listed)
        sources = add_teacher_labels(sources, make_dictionary(sources, counts, listed))
        if held_out:
            print(f"{sources.locale.name}: {cross_validate(sources, listed, counts):.2%} right")
        else:
            reader = train_reader(sources, listed, counts, sources.labeled)
            write_tables(sources, add_extra_words(sources, reader))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--held-out" in sys.argv[2:])
