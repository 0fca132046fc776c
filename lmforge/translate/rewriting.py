"""Rules as arrays, and the kernel that applies them.

No rule crosses the edge of a clause, so each clause is rewritten alone. Rules are filed under a
word that they need. A clause looks only at its own words' rules, and skips to the next that fits.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.tokenize.segmenter import code_points
from lmforge.tokenize.word_model import CODE_POINTS, LETTER
from lmforge.translate.rules import EDGE, Neighbour, RuleSet

# The columns of a rule. It starts SHIFT words after the word that it is filed under.
NUMBER, SHIFT, AFTER, BEFORE, SOURCE, TARGET, END = range(7)
# The columns of a word in a clause. One that a rule wrote has no text of its own: SIZE is 0.
WORD, START, SIZE = range(3)
_ANY = -1  # a neighbour is this, a word's number, or -2 - class
_NO_CLASS = -1  # which that formula turns into _ANY, so no class fits it


class RuleTable(NamedTuple):
    """Words have numbers. The last two are a line's end and, as -1, any unlisted word."""

    classes: Int32s  # by word
    rule_starts: Int32s  # word w's rules are rules[rule_starts[w]:rule_starts[w + 1]], in order
    rules: Int32s  # (rules, 7)
    words: Int32s  # a rule's source is words[SOURCE:TARGET], and its target words[TARGET:END]
    spelling_starts: Int32s  # by word
    spellings: Int32s  # code points


def rule_table(rule_set: RuleSet, numbers: Mapping[str, int]) -> RuleTable:
    """`numbers` counts from 0, and covers every word that a rule names."""

    def code(neighbour: Neighbour) -> int:
        if isinstance(neighbour, str):
            return numbers[neighbour]
        return _ANY if neighbour is None else -2 - neighbour

    rows: list[tuple[int, ...]] = []
    words: list[int] = []
    for number, rule in enumerate(rule_set.rules):
        shift = not rule.source and isinstance(rule.after, str)
        key = code(rule.source[0] if rule.source else rule.after if shift else rule.before)
        source, target = len(words), len(words) + len(rule.source)
        words += (numbers[word] for word in rule.source + rule.target)
        neighbours = code(rule.after), code(rule.before)
        rows.append((key, number, shift, *neighbours, source, target, len(words)))
    classes = [*map(rule_set.class_of, numbers), EDGE, None]
    filed = np.array(sorted(rows), np.int32).reshape(-1, 8)
    return RuleTable(
        np.array([_NO_CLASS if n is None else n for n in classes], np.int32),
        np.searchsorted(filed[:, 0], np.arange(len(numbers) + 2)).astype(np.int32),
        filed[:, 1:].copy(),
        np.array(words, np.int32),
        np.cumsum([0, *map(len, numbers)], dtype=np.int32),
        code_points("".join(numbers)).copy(),
    )


@kernel
def rewrite(
    codes: Int32s, bounds: Int64s, words: Int32s, table: RuleTable, kinds: Bytes
) -> tuple[Int32s, Int64s]:
    """Translate code points that `Segmenter.cut` gave `bounds` and `words` for.

    Gives the new code points, and the firings, flat: a rule's number, then an offset in `codes`.
    """
    classes, rule_starts, rules, rule_words, spelling_starts, spellings = table
    line_end = len(classes) - 2
    text = [np.int32(0) for _ in range(0)]
    firings = [0 for _ in range(0)]

    last = -1
    while last < len(words):
        first, last = last, last + 1
        while last < len(words) and classes[words[last]] != EDGE:
            last += 1
        size = last - first + 1  # with an edge at each end
        clause = np.zeros((size, 3), np.int64)
        for i in range(first, last + 1):
            inside = 0 <= i < len(words)
            clause[i - first, WORD] = words[i] if inside else line_end
            clause[i - first, START] = bounds[max(i, 0)]
            clause[i - first, SIZE] = bounds[i + 1] - bounds[i] if inside else 0

        done = -1
        while size > 2:
            # The earliest rule after `done` that fits, and where: `fits` holds its number there.
            best, best_row = len(rules), 0
            fits = np.full(size, -1, np.int64)
            for i in range(size):
                word = clause[i, WORD]
                if word < 0:
                    continue
                for row in range(rule_starts[word], rule_starts[word + 1]):
                    number, start = rules[row, NUMBER], i + rules[row, SHIFT]
                    if number > best:
                        break
                    end = start + rules[row, TARGET] - rules[row, SOURCE]
                    if number <= done or start == 0 or end >= size:
                        continue
                    match = True
                    for wanted, at in ((rules[row, AFTER], start - 1), (rules[row, BEFORE], end)):
                        found = clause[at, WORD]
                        match &= wanted in (_ANY, found, -2 - classes[found])
                    for j in range(start, end):
                        match &= clause[j, WORD] == rule_words[rules[row, SOURCE] + j - start]
                    if match:
                        best, best_row, fits[start] = number, row, number
                        break
            if best == len(rules):
                break

            source, target, end = (
                rules[best_row, SOURCE],
                rules[best_row, TARGET],
                rules[best_row, END],
            )
            rewritten = np.zeros((size * (1 + end - target), 3), np.int64)
            filled = free = 0
            for i in range(size):
                if fits[i] == best and i >= free:
                    firings.append(best)
                    firings.append(clause[i, START])
                    free = i + target - source
                    for j in range(target, end):
                        rewritten[filled, WORD] = rule_words[j]
                        rewritten[filled, START] = clause[i, START]
                        filled += 1
                if i >= free:
                    for column in range(3):
                        rewritten[filled, column] = clause[i, column]
                    filled += 1
            clause, size, done = rewritten, filled, best

        for i in range(1, size):
            word, start, length = clause[i, WORD], clause[i, START], clause[i, SIZE]
            if length:
                spelling = codes[start : start + length]
            elif word != line_end:
                spelling = spellings[spelling_starts[word] : spelling_starts[word + 1]]
            else:
                continue
            # Words of letters or digits that a rule brought together must not become one.
            left, right = text[-1] if text else 0, spelling[0]
            if max(left, right) < CODE_POINTS and kinds[left] == kinds[right] == LETTER:
                text.append(np.int32(32))
            for code in spelling:
                text.append(code)
    return np.array(text, np.int32), np.array(firings, np.int64)
