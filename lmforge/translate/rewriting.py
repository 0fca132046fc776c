"""Rules as arrays, and the kernel that applies them.

No rule crosses the edge of a clause, so each clause is rewritten alone. Rules are filed under a
word that they need. A clause looks only at its own words' rules, and skips to the next that fits.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.tokenize.segmenter import to_code_points
from lmforge.tokenize.word_model import CODE_POINTS, LETTER
from lmforge.translate.rules import EDGE, Neighbor, RuleSet

# The columns of a rule. It starts SHIFT words after the word that it is filed under.
NUMBER, SHIFT, AFTER, BEFORE, SOURCE, TARGET, END = range(7)
# The columns of a word in a clause. One that a rule wrote has no text of its own: SIZE is 0.
WORD, START, SIZE = range(3)
_ANY = -1  # a neighbour is this, a word's number, or -2 - class
_NO_CLASS = -1  # which that formula turns into _ANY, so no class fits it


class RuleTable(NamedTuple):
    """A rule set as arrays over word ids, for the rewriting kernel.

    The last two ids are a line's end and, as -1, any unlisted word.
    """

    classes: Int32s  # by word
    rule_starts: Int32s  # word w's rules are rules[rule_starts[w]:rule_starts[w + 1]], in order
    rules: Int32s  # (rules, 7)
    words: Int32s  # a rule's source is words[SOURCE:TARGET], and its target words[TARGET:END]
    spelling_starts: Int32s  # by word
    spellings: Int32s  # code points


def build_rule_table(rule_set: RuleSet, numbers: Mapping[str, int]) -> RuleTable:
    """Return a rule set compiled to arrays.

    Args:
        rule_set: The rules and word classes.
        numbers: Each word's id, counting from 0 in order. It covers every word that a rule names.
    """

    def encode(neighbor: Neighbor) -> int:
        if isinstance(neighbor, str):
            return numbers[neighbor]
        return _ANY if neighbor is None else -2 - neighbor

    rows: list[tuple[int, ...]] = []
    words: list[int] = []
    for number, rule in enumerate(rule_set.rules):
        shift = 0
        if rule.source:
            key = encode(rule.source[0])
        elif isinstance(rule.after, str):
            key = encode(rule.after)
            shift = 1
        else:
            key = encode(rule.before)
        source = len(words)
        target = len(words) + len(rule.source)
        words += (numbers[word] for word in rule.source + rule.target)
        neighbors = encode(rule.after), encode(rule.before)
        rows.append((key, number, shift, *neighbors, source, target, len(words)))
    classes = [*map(rule_set.class_of, numbers), EDGE, None]
    sorted_rows = np.array(sorted(rows), np.int32).reshape(-1, 8)
    return RuleTable(
        np.array([_NO_CLASS if n is None else n for n in classes], np.int32),
        np.searchsorted(sorted_rows[:, 0], np.arange(len(numbers) + 2)).astype(np.int32),
        sorted_rows[:, 1:].copy(),
        np.array(words, np.int32),
        np.cumsum([0, *map(len, numbers)], dtype=np.int32),
        to_code_points("".join(numbers)).copy(),
    )


@kernel
def rewrite(
    codes: Int32s, bounds: Int64s, words: Int32s, table: RuleTable, kinds: Bytes
) -> tuple[Int32s, Int64s]:
    """Apply the rules to segmented text, clause by clause.

    Args:
        codes: The text's code points.
        bounds: Its words' offsets, from `Segmenter.cut`.
        words: Its words' ids, likewise.
        table: The rules.
        kinds: The kind of each code point, from the segmenter's model.

    Returns:
        The translation's code points, and the firings as one flat array: for each, the rule's
        number and then its offset in `codes`.
    """
    classes, rule_starts, rules, rule_words, spelling_starts, spellings = table
    line_end = len(classes) - 2
    text = [np.int32(0) for _ in range(0)]
    firings = [0 for _ in range(0)]

    last = -1
    while last < len(words):
        first = last
        last += 1
        while last < len(words) and classes[words[last]] != EDGE:
            last += 1
        size = last - first + 1  # with an edge at each end
        clause = np.zeros((size, 3), np.int64)
        for i in range(first, last + 1):
            inside = 0 <= i < len(words)
            clause[i - first, WORD] = words[i] if inside else line_end
            clause[i - first, START] = bounds[max(i, 0)]
            clause[i - first, SIZE] = bounds[i + 1] - bounds[i] if inside else 0

        last_rule = -1
        while size > 2:
            # Find the earliest rule after the last that fits, and mark the words where it starts.
            next_rule = len(rules)
            next_row = 0
            matching_rule = np.full(size, -1, np.int64)
            for i in range(size):
                word = clause[i, WORD]
                if word < 0:
                    continue
                for row in range(rule_starts[word], rule_starts[word + 1]):
                    number = rules[row, NUMBER]
                    start = i + rules[row, SHIFT]
                    if number > next_rule:
                        break
                    end = start + rules[row, TARGET] - rules[row, SOURCE]
                    if number <= last_rule or start == 0 or end >= size:
                        continue
                    match = True
                    for wanted, at in ((rules[row, AFTER], start - 1), (rules[row, BEFORE], end)):
                        found = clause[at, WORD]
                        match &= wanted in (_ANY, found, -2 - classes[found])
                    for j in range(start, end):
                        match &= clause[j, WORD] == rule_words[rules[row, SOURCE] + j - start]
                    if match:
                        next_rule = number
                        next_row = row
                        matching_rule[start] = number
                        break
            if next_rule == len(rules):
                break

            source = rules[next_row, SOURCE]
            target = rules[next_row, TARGET]
            end = rules[next_row, END]
            rewritten = np.zeros((size * (1 + end - target), 3), np.int64)
            filled = 0
            resume = 0
            for i in range(size):
                if matching_rule[i] == next_rule and i >= resume:
                    firings.append(next_rule)
                    firings.append(clause[i, START])
                    resume = i + target - source
                    for j in range(target, end):
                        rewritten[filled, WORD] = rule_words[j]
                        rewritten[filled, START] = clause[i, START]
                        filled += 1
                if i >= resume:
                    for column in range(3):
                        rewritten[filled, column] = clause[i, column]
                    filled += 1
            clause = rewritten
            size = filled
            last_rule = next_rule

        for i in range(1, size):
            word = clause[i, WORD]
            start = clause[i, START]
            length = clause[i, SIZE]
            if length:
                spelling = codes[start : start + length]
            elif word != line_end:
                spelling = spellings[spelling_starts[word] : spelling_starts[word + 1]]
            else:
                continue
            # Words of letters or digits that a rule brought together must not become one.
            left = text[-1] if text else 0
            right = spelling[0]
            if max(left, right) < CODE_POINTS and kinds[left] == kinds[right] == LETTER:
                text.append(np.int32(32))
            for code in spelling:
                text.append(code)
    return np.array(text, np.int32), np.array(firings, np.int64)
