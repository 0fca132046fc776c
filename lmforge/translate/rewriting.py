"""Rules as arrays, and the kernel that applies them.

No rule crosses the edge of a clause, so each clause is rewritten alone. Rules are filed under a
word that they need. A clause looks only at its own words' rules, and skips to the next that fits.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lmforge.core.arrays import Bytes, Int32s, Int64s, kernel
from lmforge.tokenize.word_model import CODE_POINTS, LETTER, to_code_points
from lmforge.translate.rules import (
    ANY_WORD,
    EDGE,
    MAX_CLASSES,
    MAX_REPEATS,
    Neighbor,
    Rule,
    RuleSet,
    Slot,
)

# The columns of a rule. It starts SHIFT items after the word that it is filed under. REPEATED is
# the index in its source of the slot that repeats, or -1.
NUMBER, SHIFT, AFTER, BEFORE, SOURCE, TARGET, END, REPEATED, KEEPS = range(9)
# The columns of a word in a clause. One that a rule wrote has no text of its own: SIZE is 0.
WORD, START, SIZE = range(3)
_UNLISTED = -1  # the id of a word that is not listed, or that a rule has kept
# A condition on a word is _ANY, its id, -2 - its numbered class, or _NAMED - its named class.
_ANY = -1
_NAMED = -3 - MAX_CLASSES
_NO_CLASS = -1  # which that formula turns into _ANY, so no class fits it


class RuleTable(NamedTuple):
    """A rule set as arrays over word ids, for the rewriting kernel.

    The last two ids are a line's end and, as -1, any unlisted word. A rule's source is
    `words[SOURCE:TARGET]`, as conditions. Its target is `words[TARGET:END]`, where -1 - n stands
    for what item n of the source matched.
    """

    classes: Int32s  # by word
    named_classes: Int64s  # by word: a bit for each
    rule_starts: Int32s  # word w's rules are rules[rule_starts[w]:rule_starts[w + 1]], in order
    rules: Int32s  # (rules, 9)
    words: Int32s
    spelling_starts: Int32s  # by word
    spellings: Int32s  # code points


def build_rule_table(rule_set: RuleSet, numbers: Mapping[str, int]) -> RuleTable:
    """Return a rule set compiled to arrays.

    Args:
        rule_set: The rules and word classes.
        numbers: Each word's id, counting from 0 in order. It covers every word that a rule or a
            class names.
    """
    bits = {name: bit for bit, name in enumerate(rule_set.named_classes)}

    def encode(condition: Neighbor) -> int:
        if isinstance(condition, Slot):
            return _ANY if condition.name == ANY_WORD else _NAMED - bits[condition.name]
        if isinstance(condition, str):
            return numbers[condition]
        return _ANY if condition is None else -2 - condition

    rows: list[tuple[int, ...]] = []
    words: list[int] = []
    for number, rule in enumerate(rule_set.rules):
        source = len(words)
        words += map(encode, rule.source)
        target = len(words)
        if rule.keeps:
            words += (-1 - index for index in range(len(rule.source)))
        for item in rule.target:
            words.append(-1 - rule.source.index(item) if isinstance(item, Slot) else numbers[item])
        repeats = [isinstance(item, Slot) and item.repeats for item in rule.source]
        repeated = repeats.index(True) if any(repeats) else -1
        keys, shift = _choose_anchor(rule, rule_set)
        neighbors = encode(rule.after), encode(rule.before)
        columns = (number, shift, *neighbors, source, target, len(words), repeated, rule.keeps)
        rows += ((numbers[key], *columns) for key in dict.fromkeys(keys))

    classes = [*map(rule_set.class_of, numbers), EDGE, None]
    named_classes = np.zeros(len(classes), np.int64)
    for name, members in rule_set.named_classes.items():
        named_classes[[numbers[word] for word in members]] |= 1 << bits[name]
    sorted_rows = np.array(sorted(rows), np.int32).reshape(-1, KEEPS + 2)
    return RuleTable(
        np.array([_NO_CLASS if n is None else n for n in classes], np.int32),
        named_classes,
        np.searchsorted(sorted_rows[:, 0], np.arange(len(numbers) + 2)).astype(np.int32),
        sorted_rows[:, 1:].copy(),
        np.array(words, np.int32),
        np.cumsum([0, *map(len, numbers)], dtype=np.int32),
        to_code_points("".join(numbers)).copy(),
    )


def _choose_anchor(rule: Rule, rule_set: RuleSet) -> tuple[Sequence[str], int]:
    """Return the words that a rule is filed under, and how many items after them it starts.

    They are the words that fit the narrowest item of its source or, for an insertion, a neighbour.
    """
    anchors: list[tuple[Sequence[str], int]] = []
    for index, item in enumerate(rule.source):
        if isinstance(item, str):
            anchors.append(([item], -index))
        elif not item.repeats and item.name != ANY_WORD:
            anchors.append((rule_set.named_classes[item.name], -index))
    if not rule.source:
        sides = ((rule.after, 1), (rule.before, 0))
        anchors = [([neighbor], shift) for neighbor, shift in sides if isinstance(neighbor, str)]
    return min(anchors, key=lambda anchor: len(anchor[0]))


@kernel
def _fits(condition: int, word: int, classes: Int32s, named_classes: Int64s) -> bool:
    """Return whether a word satisfies a condition."""
    if condition <= _NAMED:
        return bool(named_classes[word] >> (_NAMED - condition) & 1)
    return condition in (_ANY, word, -2 - classes[word])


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
    classes, named_classes, rule_starts, rules, rule_words, spelling_starts, spellings = table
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
            extra_words = np.zeros(size, np.int64)  # that its repeated slot takes there, beyond one
            for i in range(size):
                word = clause[i, WORD]
                if word < 0:
                    continue
                for row in range(rule_starts[word], rule_starts[word + 1]):
                    number = rules[row, NUMBER]
                    if number > next_rule:
                        break
                    if number <= last_rule:
                        continue
                    source = rules[row, SOURCE]
                    items = rules[row, TARGET] - source
                    repeated = rules[row, REPEATED]
                    match = False
                    # A repeated slot takes as many words as it can.
                    for extra in range(MAX_REPEATS - 1 if repeated >= 0 else 0, -1, -1):
                        start = i + rules[row, SHIFT]
                        if 0 <= repeated < -rules[row, SHIFT]:
                            start -= extra
                        end = start + items + extra
                        match = (
                            start > 0
                            and end < size
                            and _fits(
                                rules[row, AFTER], clause[start - 1, WORD], classes, named_classes
                            )
                            and _fits(rules[row, BEFORE], clause[end, WORD], classes, named_classes)
                        )
                        j = 0
                        while match and j < items + extra:
                            item = j if j <= repeated else max(repeated, j - extra)
                            found = clause[start + j, WORD]
                            match = (item == repeated and found == _UNLISTED) or _fits(
                                rule_words[source + item], found, classes, named_classes
                            )
                            j += 1
                        if match:
                            next_rule = number
                            next_row = row
                            matching_rule[start] = number
                            extra_words[start] = extra
                            break
                    if match:
                        break
            if next_rule == len(rules):
                break

            source = rules[next_row, SOURCE]
            target = rules[next_row, TARGET]
            end = rules[next_row, END]
            repeated = rules[next_row, REPEATED]
            rewritten = np.zeros((size * (1 + end - target), 3), np.int64)
            filled = 0
            resume = 0
            for i in range(size):
                if matching_rule[i] == next_rule and i >= resume:
                    firings.append(next_rule)
                    firings.append(clause[i, START])
                    extra = extra_words[i]
                    resume = i + target - source + extra
                    for j in range(target, end):
                        if rule_words[j] >= 0:
                            rewritten[filled, WORD] = rule_words[j]
                            rewritten[filled, START] = clause[i, START]
                            filled += 1
                            continue
                        item = -1 - rule_words[j]
                        first_moved = i + item + (extra if item > repeated else 0)
                        last_moved = first_moved + (extra if item == repeated else 0)
                        for moved in range(first_moved, last_moved + 1):
                            for column in range(3):
                                rewritten[filled, column] = clause[moved, column]
                            if rules[next_row, KEEPS] and clause[moved, SIZE]:
                                rewritten[filled, WORD] = _UNLISTED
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
