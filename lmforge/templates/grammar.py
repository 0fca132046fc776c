"""Read a template grammar: files of weighted patterns, and a list of names for each slot."""

import difflib
import random
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from lmforge.core.drops import Dropped
from lmforge.core.errors import InputError
from lmforge.core.han import join_words
from lmforge.io.files import find_files
from lmforge.io.side_tables import Cells, Schema, parse_rows, read_table
from lmforge.lexicon.lexicon import Entry
from lmforge.lexicon.phrases import PhraseList, read_name_files
from lmforge.normalize.normalizer import Normalizer
from lmforge.templates.patterns import (
    Alternation,
    Concatenation,
    Pattern,
    Slot,
    Wordings,
    can_be_empty,
    list_leaves,
    parse_pattern,
)

MAX_PATTERNS = 10_000
MAX_FILLINGS = 10_000_000  # each use of a slot times that slot's values, summed
MIN_WEIGHT = 1e-9
MAX_WEIGHT = 1e9

_NUMBER = re.compile(r"[-+]?[\d.,]+([eE][-+]?\d+)?")
_NUMBER_AT_END = re.compile(r"[\s,，;；:：]([\d.]+)$")


@dataclass(frozen=True)
class TemplateGrammar:
    """A distribution over sentences in spoken form.

    Attributes:
        patterns: The choice among all the patterns, by their weights.
        slots: The values of each slot that is used, with probabilities by their boosts.
        entries: Lexicon entries, for the values that came with a reading.
    """

    patterns: Alternation
    slots: dict[str, Wordings]
    entries: tuple[Entry, ...] = ()

    def count_fillings(self) -> int:
        """Return the number of values of the slot at each use of one, summed over the uses."""
        uses = (leaf for leaf, _ in list_leaves(self.patterns) if isinstance(leaf, Slot))
        return sum(len(self.slots[use.name].probabilities) for use in uses)

    def count_phrases(self) -> dict[str, float]:
        """Return how often each wording and each slot's value occurs in a sentence, on average."""
        slot_uses: defaultdict[str, float] = defaultdict(float)
        used: list[tuple[Wordings, float]] = []
        for leaf, probability in list_leaves(self.patterns):
            if isinstance(leaf, Slot):
                slot_uses[leaf.name] += probability
            else:
                used.append((leaf, probability))
        used += ((self.slots[name], uses) for name, uses in slot_uses.items())
        counts: defaultdict[str, float] = defaultdict(float)
        for wordings, uses in used:
            for text, probability in wordings.probabilities.items():
                counts[text] += uses * probability
        counts.pop("", None)
        return dict(counts)

    def sample(self, size: int) -> list[str]:
        """Return sentences in spoken form, drawn at random but the same on every run."""
        generator = random.Random(0)

        def draw(pattern: Pattern) -> list[str]:
            if isinstance(pattern, Concatenation):
                return [text for part in pattern.parts for text in draw(part)]
            if isinstance(pattern, Alternation):
                return draw(*generator.choices(pattern.options, pattern.probabilities))
            wordings = self.slots[pattern.name] if isinstance(pattern, Slot) else pattern
            texts = list(wordings.probabilities)
            return generator.choices(texts, list(wordings.probabilities.values()))

        return [join_words(list(filter(None, draw(self.patterns)))) for _ in range(size)]


def read_grammar(
    paths: Sequence[str], slots: Mapping[str, Sequence[str]], encoding: str, normalizer: Normalizer
) -> TemplateGrammar:
    """Read a grammar, and put its text in spoken form.

    Args:
        paths: Files, folders or globs. Each row has a pattern, and optionally its weight.
        slots: The same for each slot's values, which are read as a list of names is.
        encoding: That of all the files.
        normalizer: Gives the spoken forms.

    Raises:
        InputError: Naming each line with a bad pattern, weight, slot or value; or the grammar is
            empty or over a limit.
    """
    normalize = cache(lambda written: _normalize(written, normalizer))

    def parse(cells: Cells) -> tuple[Pattern, float]:
        pattern = _to_spoken(parse_pattern(cells["pattern"]), normalize)
        _check_slots(pattern, list(slots))
        if can_be_empty(pattern):
            raise InputError("the pattern can give a query with no words; make one part required")
        return pattern, _parse_weight(cells.get("weight") or "1")

    weighted: list[tuple[Pattern, float]] = []
    files = find_files(paths)
    for path in files:
        room = MAX_PATTERNS - len(weighted)
        rows = list(islice(read_table(path, _PATTERNS, encoding), room + 1))
        if len(rows) > room:
            problem = f"there are over {MAX_PATTERNS:,} patterns; give whole queries as a `path`"
            raise InputError(problem, path)
        if not rows:
            raise InputError(f"there are no patterns in it; {_PATTERNS.layout}", path)
        weighted += (row for _, row in parse_rows(rows, parse, path))
    options, weights = zip(*weighted, strict=True)
    total = sum(weights)
    patterns = Alternation(options, tuple(weight / total for weight in weights))

    used = sorted({leaf.name for leaf, _ in list_leaves(patterns) if isinstance(leaf, Slot)})
    lists = {name: read_name_files(find_files(slots[name]), encoding, normalizer) for name in used}
    grammar = TemplateGrammar(
        patterns,
        {name: _weigh_by_boost(values) for name, values in lists.items()},
        tuple(entry for values in lists.values() for entry in values.entries),
    )
    fillings = grammar.count_fillings()
    if fillings > MAX_FILLINGS:
        raise InputError(
            f"each use of a slot times its values adds up to {fillings:,}, over the limit of "
            f"{MAX_FILLINGS:,}; merge patterns, as in (a|b){{slot}}",
            files[0],
        )
    return grammar


def _normalize(written: str, normalizer: Normalizer) -> str:
    """Return the spoken form of a wording, which is empty for spaces and punctuation."""
    spoken = normalizer.spoken(written)
    if not isinstance(spoken, Dropped):
        return spoken
    if any(map(str.isalnum, written)):
        raise InputError(f"{written[:30]!r} cannot be used ({spoken.reason}); correct or remove it")
    return ""


def _to_spoken(pattern: Pattern, normalize: Callable[[str], str]) -> Pattern:
    if isinstance(pattern, Concatenation):
        return Concatenation(tuple(_to_spoken(part, normalize) for part in pattern.parts))
    if isinstance(pattern, Alternation):
        options = tuple(_to_spoken(option, normalize) for option in pattern.options)
        return Alternation(options, pattern.probabilities)
    if isinstance(pattern, Slot):
        return pattern
    probabilities: defaultdict[str, float] = defaultdict(float)
    for written, probability in pattern.probabilities.items():
        probabilities[normalize(written)] += probability
    return Wordings(dict(probabilities))


def _check_slots(pattern: Pattern, known: list[str]) -> None:
    for leaf, _ in list_leaves(pattern):
        if isinstance(leaf, Slot) and leaf.name not in known:
            nearest = difflib.get_close_matches(leaf.name, known, n=1, cutoff=0)
            remedy = "give its list under the source's `slots`"
            if nearest:
                remedy += f", or write {{{nearest[0]}}}"
            raise InputError(f"there is no slot {{{leaf.name[:30]}}}; {remedy}")


def _parse_weight(cell: str) -> float:
    try:
        weight = float(unicodedata.normalize("NFKC", cell))
    except ValueError:
        weight = 0
    if not MIN_WEIGHT <= weight <= MAX_WEIGHT:
        limits = f"from {MIN_WEIGHT:g} to {MAX_WEIGHT:g}, such as 2.5"
        raise InputError(f"{cell[:30]!r} is not a weight; a pattern has one weight, {limits}")
    return weight


def _weigh_by_boost(values: PhraseList) -> Wordings:
    total = sum(phrase.boost for phrase in values.phrases)
    return Wordings({phrase.spoken: phrase.boost / total for phrase in values.phrases})


def _place_pattern(cells: list[str]) -> Cells:
    """Name the cells of a row with no header: a pattern and a weight, in either order."""
    pattern, *rest = filter(None, map(str.strip, cells))
    if rest and _NUMBER.fullmatch(pattern) and not _NUMBER.fullmatch(rest[0]):
        return {"pattern": rest[0], "weight": " ".join([pattern, *rest[1:]])}
    number = _NUMBER_AT_END.search(pattern)
    if number and not rest and any(map(str.isdigit, number[1])):
        raise InputError(
            f"{number[1]} could be a weight or a part of the query; put a tab before a weight, or "
            "add a tab and the weight 1"
        )
    return {"pattern": pattern, "weight": " ".join(rest)}


_PATTERNS = Schema(
    "write a pattern on each line, or head the patterns' column `pattern`",
    required={"pattern": "patterns template templates 句式 句型 模板"},
    optional={"weight": "weights count frequency probability 權重 权重 次數 次数"},
    place=_place_pattern,
    comments=("# ",),
)
