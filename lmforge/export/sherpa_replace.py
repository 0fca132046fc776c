"""The export for sherpa-onnx's homophone replacer, which rewrites a model's text into names.

The replacer looks each character up in a lexicon, joins the syllables' bytes, and takes the best
path through one transducer. Where the path copies ASCII, the original character is restored byte by
byte. Where it outputs other bytes, those replace the text. So:

- the lexicon has only single characters, since a rule that matched part of a word would split its
  bytes;
- no syllable has fewer bytes than its character, or some of those would be lost;
- a rule starts only where a syllable does, or `aa3` would match the end of `gaa3`.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import count, islice, product
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from lmforge.builds.folder import BuildDir
from lmforge.builds.frequencies import PhraseFrequencies, estimate_name_frequencies
from lmforge.core.errors import InputError
from lmforge.core.han import HAN, is_han
from lmforge.core.locale import Locale
from lmforge.export.homophones import HomophoneModel, blur_syllable, read_syllables
from lmforge.export.options import ExportOptions, ExportResult
from lmforge.export.phrase_writer import PhraseWriter
from lmforge.graph.fst import Arc, Fst, make_fst
from lmforge.graph.storage import save_fst, save_lines
from lmforge.graph.tokens.han import list_other_script_forms
from lmforge.lexicon.added import PART_SHARE
from lmforge.lexicon.dictionary import load_dictionary
from lmforge.normalize.script.convert import convert_each
from lmforge.normalize.script.variants import load_usual_variants

# A rule is made only if it matches no other word of the dictionary, and matches general text less
# often than the build's model has the name. A short list makes its names seem very common, so there
# is a fixed limit too.
MAX_RIVAL_FREQUENCY = 1e-5

# Copying a syllable costs 1, so the rules that cover most of the text win, and then the closest.
_OWN_COST = 0.5
_EXACT_COST = 0.7
_NEAR_COST = 0.9
_PADDING = "_"
_LETTERS = f"{ascii_lowercase}{_PADDING}".encode()
_HAN_RUN = re.compile(f"[{HAN}]{{2,}}")

# For each place in a name, the syllables that may stand there, as the lexicon writes them.
Pattern = tuple[frozenset[str], ...]


class Replacement(NamedTuple):
    """A rule of the replacer. With no text, it protects what it matches from other rules."""

    pattern: Pattern
    text: str | None
    cost: float


class _Matcher:
    """Makes patterns in which syllables of one sound stand for each other.

    Args:
        locale: Gives the dictionary.
        lexicon: The replacer's syllable for each character.
        sound_of: Maps a tonal syllable to its sound.
    """

    def __init__(
        self, locale: Locale, lexicon: Mapping[str, str], sound_of: Callable[[str], str]
    ) -> None:
        self._sound_of = cache(lambda syllable: sound_of(syllable.lstrip(_PADDING)))
        sounds = {character: self._sound_of(syllable) for character, syllable in lexicon.items()}
        self._syllables: dict[str, set[str]] = defaultdict(set)
        for character, syllable in lexicon.items():
            self._syllables[sounds[character]].add(syllable)
        # The replacer reads a word character by character, whatever its true pronunciation is.
        self._homophones = HomophoneModel(
            locale, lambda word: {tuple(map(sounds.get, word, word)): 1.0}
        )

    def make_pattern(
        self, name: str, readings: Sequence[set[str]], frequency: float
    ) -> tuple[Pattern, bool]:
        """Return the pattern for a name's readings, and whether it is safe to replace by it."""
        choices = [set(map(self._sound_of, syllables)) for syllables in readings]
        pattern = tuple(
            frozenset().union(*(self._syllables[sound] for sound in sounds)) for sounds in choices
        )
        likelihoods = self._homophones.compute_likelihoods(name, choices)
        are_rivals_rare = likelihoods.rivals <= min(frequency, MAX_RIVAL_FREQUENCY)
        return pattern, are_rivals_rare and not likelihoods.has_rival_word


def write_sherpa_replace(folder: Path, build: BuildDir, options: ExportOptions) -> ExportResult:
    """Write replace.fst and lexicon.txt for the Chinese parts of the build's listed names.

    Raises:
        UserError: The build lists no Chinese name.
    """
    build.locale.require_han("sherpa-onnx's homophone replacer")
    writer = PhraseWriter(build.locale, options)
    names: dict[str, float] = defaultdict(float)
    frequencies = estimate_name_frequencies(build, PhraseFrequencies.of(build))
    written = convert_each([name.written for name in frequencies], build.locale)
    for text, frequency in zip(written, frequencies.values(), strict=True):
        for run in _HAN_RUN.findall(text):
            names[run] += frequency
    if not names:
        problem = "it lists no Chinese names to write; build it again with a list of names"
        raise InputError(problem, build.path)

    lexicon = _make_lexicon(build)
    rules = _make_rules(build, names, lexicon, writer)
    fst = _compile_rules(rules)
    save_fst(folder / "replace.fst", fst)
    save_lines(folder / "lexicon.txt", (f"{key} {lexicon[key]}" for key in sorted(lexicon)))
    replaced = {rule.text for rule in rules if rule.cost == _OWN_COST}
    ranked = sorted(names, key=names.__getitem__, reverse=True)
    spellings = zip(ranked, writer.convert_each(ranked), strict=True)
    missing = tuple(name for name, text in spellings if text not in replaced)
    summary = f"{len(names) - len(missing):,} names, in {writer.script.capitalize()} characters"
    return ExportResult(summary, missing=missing, states=fst.num_states, arcs=fst.num_arcs)


def _make_lexicon(build: BuildDir) -> dict[str, str]:
    """Return the commonest syllable of each character, in both scripts and all variant forms."""
    dictionary = load_dictionary(build.locale)
    uses: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for word, entries in build.lexicon().readings.items():
        if len(word) == 1 and is_han(word):
            forms = {word, *list_other_script_forms(word, build.locale)}
            weight = 1 + dictionary.character_counts[word]
            for form, entry in product(forms, entries):
                if len(entry.phones) == 1:
                    uses[form][entry.phones[0]] += weight * entry.probability
    for variant, usual in load_usual_variants(build.locale.script).items():
        if usual in uses:
            uses.setdefault(variant, uses[usual])
    return {
        character: max(counts, key=counts.__getitem__).rjust(len(character.encode()), _PADDING)
        for character, counts in uses.items()
    }


def _make_rules(
    build: BuildDir, names: Mapping[str, float], lexicon: Mapping[str, str], writer: PhraseWriter
) -> list[Replacement]:
    """Return the rules that are unlikely to do harm, of up to three for each name.

    The first matches what the lexicon makes of the name itself. If it cannot replace that, as when
    two names sound the same, it protects it, so a name that is right stays right. The second takes
    the name's other readings, and the third any tones and merged sounds.
    """
    locale = build.locale
    exact = _Matcher(locale, lexicon, str)
    near = _Matcher(locale, lexicon, partial(blur_syllable, locale=locale))
    claims: dict[tuple[Pattern, float], dict[str, bool]] = defaultdict(dict)
    for (name, frequency), text in zip(names.items(), writer.convert_each(names), strict=True):
        if not all(character in lexicon for character in text):
            continue
        own = [{lexicon[character]} for character in text]
        syllables = read_syllables(name, locale)
        readings = [
            own_syllables | {syllable, *_list_added_readings(build, character)}
            for own_syllables, syllable, character in zip(own, syllables, name, strict=True)
        ]
        tiers = [(exact, own, _OWN_COST), (near, readings, _NEAR_COST)]
        if readings != own:
            tiers.append((exact, readings, _EXACT_COST))
        for matcher, choices, cost in tiers:
            pattern, is_safe = matcher.make_pattern(name, choices, frequency)
            claims[pattern, cost][text] = is_safe

    rules = []
    for (pattern, cost), safety_by_text in claims.items():
        if len(safety_by_text) == 1 and all(safety_by_text.values()):
            rules.append(Replacement(pattern, next(iter(safety_by_text)), cost))
        elif cost == _OWN_COST:
            rules.append(Replacement(pattern, None, cost))
    return rules


def _list_added_readings(build: BuildDir, character: str) -> list[str]:
    """Return the syllables that the user's lists and entries give a character."""
    shipped = load_dictionary(build.locale).readings(character)
    return [
        entry.phones[0]
        for entry in build.lexicon().readings.get(character, ())
        if entry.probability > shipped.get(entry.phones, 0) + PART_SHARE / 2
    ]


def _compile_rules(rules: Iterable[Replacement]) -> Fst:
    """Return a transducer over bytes that applies the rules, and copies everything else.

    The rules' patterns form a trie from state 0, which is where syllables start.
    """
    start, inside_syllable = range(2)
    new_states = count(2)
    arcs = []
    for byte in range(1, 256):
        if byte in _LETTERS:
            arcs.append(Arc(start, inside_syllable, byte, byte, 1.0))
            arcs.append(Arc(inside_syllable, inside_syllable, byte, byte, 0.0))
        else:
            arcs.append(Arc(start, start, byte, byte, 0.0))
            arcs.append(Arc(inside_syllable, start, byte, byte, 0.0))

    children: dict[tuple[int, frozenset[str], bool], int] = {}
    for pattern, text, cost in rules:
        copies = text is None
        node = start
        for syllables in pattern:
            edge = (node, syllables, copies)
            if edge not in children:
                num_states, steps = _make_acceptor(syllables)
                states = [node, *islice(new_states, num_states - 1)]
                for source, target, byte in steps:
                    olabel = byte if copies else 0
                    arcs.append(Arc(states[source], states[target], byte, olabel, 0.0))
                children[edge] = states[1]
            node = children[edge]
        for byte in (text or "").encode():
            arcs.append(Arc(node, next(new_states), 0, byte, 0.0))
            node = arcs[-1].target
        arcs.append(Arc(node, start, 0, 0, cost))
    return make_fst(arcs, {start: 0.0, inside_syllable: 0.0})


@cache
def _make_acceptor(syllables: frozenset[str]) -> tuple[int, list[tuple[int, int, int]]]:
    """Return the minimal acceptor of the syllables' bytes, from its state 0 to its state 1.

    Returns:
        The number of its states, and the source, target and byte of each arc.
    """
    # sherpa-onnx takes any tone above 4 for a missing one, and appends a 1: ngo5 becomes ngo51.
    loaded = frozenset((f"{s}1" if s[-1] > "4" else s).encode() for s in syllables)
    remainders = [loaded, frozenset([b""])]  # for each state, what it has yet to read
    steps = []
    for source, remainder in enumerate(remainders):
        for byte in sorted({rest[0] for rest in remainder if rest}):
            after = frozenset(rest[1:] for rest in remainder if rest[0] == byte)
            if after not in remainders:
                remainders.append(after)
            steps.append((source, remainders.index(after), byte))
    return len(remainders), steps
