"""Read and write rule files: ordered text that a person can read and edit.

Format 2 adds named classes, slots and `keep` to format 1, so one parser reads both.
"""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

from lmforge.core.errors import InputError
from lmforge.core.han import is_han
from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.translate.rules import (
    ANY_WORD,
    EDGE,
    MAX_CLASSES,
    MAX_NAMED_CLASSES,
    Neighbor,
    Rule,
    RuleSet,
    Slot,
)

FORMAT_VERSION = 2
SHIPPED = "cantonese.rules"

_PREAMBLE = """\
# Standard Chinese to written Cantonese. Rules apply in order, each to the result of the last:
#
#   replace WORDS with WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#   delete WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#   insert WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#   keep WORDS [after NEIGHBOUR] [before NEIGHBOUR]
#
# A neighbour is a word, a class such as <3> or <noun>, or the <edge> of a clause. Among the WORDS,
# <noun> is any word of that class, <any> any word, and <noun>+ a run of them. Write it again after
# `with` to move those words. A rule's gain is the number of character edits that it saved in the
# training pairs.
"""
_VERSION = re.compile(r"lmforge rules (\d{1,9})")
_VERBS = ("replace", "delete", "insert", "keep")
_RULE = re.compile(
    rf"(?P<verb>{'|'.join(_VERBS)}) (?P<words>.+?)(?: with (?P<target>.+?))?"
    r"(?: after (?P<after>\S+))?(?: before (?P<before>\S+))?"
)
_KEYWORDS = frozenset(("with", "after", "before"))
_COUNT = re.compile(r"\d{1,15}(\.\d+)?")
_CLASS = re.compile(r"<(\d{1,9})>")
_SLOT = re.compile(r"<(?!edge>)(?P<name>[a-z][a-z_-]*)>(?P<repeats>\+?)")
_WORD = re.compile(r"[\w']+")
_CLASS_WORDS_PER_LINE = 20


def format_rules(rule_set: RuleSet) -> str:
    """Return the text of a rule file, which `parse_rules` reads back."""
    lines = [f"lmforge rules {FORMAT_VERSION}", _PREAMBLE, "[rules]"]
    lines += (f"{r}" if r.gain is None else f"{r}  # gain {r.gain}" for r in rule_set.rules)
    if rule_set.named_classes:
        lines += ("", "[classes]", "# A class, and words that are in it.")
    for name, words in rule_set.named_classes.items():
        for start in range(0, len(words), _CLASS_WORDS_PER_LINE):
            lines.append(" ".join([f"<{name}>", *words[start : start + _CLASS_WORDS_PER_LINE]]))
    lines += ("", "[words]", "# Word, count, and class if it has one.")
    for word, count in sorted(rule_set.counts.items(), key=lambda item: (-item[1], item[0])):
        number = rule_set.classes.get(word)
        lines.append(f"{word} {count:.15g}" + (f" <{number}>" if number else ""))
    return "\n".join(lines) + "\n"


def parse_rules(text: str, name: str, base: RuleSet | None = None) -> RuleSet:
    """Return the rule set in the text of a rule file.

    Args:
        text: The file's content, which may have been edited by hand.
        name: The file's name, for errors.
        base: A rule set that the file adds to. The result is then the two together.

    Raises:
        InputError: If the version is wrong, a line is malformed, or a rule could never fire.
    """
    lines = _content_lines(canonicalize_variants(text.removeprefix("\ufeff"), YUE_HK))
    _check_version(next(lines, (None, "", "")), name)
    rules: dict[int, Rule] = {}
    counts: dict[str, float] = {}
    classes: dict[str, int] = {}
    named_classes: dict[str, list[str]] = {}
    section = ""
    for number, line, comment in lines:
        try:
            if line in ("[rules]", "[classes]", "[words]"):
                section = line
            elif section == "[rules]":
                rules[number] = _parse_rule(line, comment)
            elif section == "[classes]":
                _parse_named_class(line, named_classes)
            elif section == "[words]":
                _parse_word(line, counts, classes)
            else:
                raise ValueError("a line [rules], [classes] or [words] must come before this one")
        except ValueError as error:
            raise InputError(str(error), name, number) from None
    members = {label: tuple(words) for label, words in named_classes.items()}
    rule_set = RuleSet(tuple(rules.values()), counts, classes, members)
    if base:
        rule_set = base.extend(rule_set)
        if len(rule_set.named_classes) > MAX_NAMED_CLASSES:
            room = MAX_NAMED_CLASSES - len(base.named_classes)
            raise InputError(f"there is room for {room} new named classes at most", name)
    _check_rules_can_fire(rules, rule_set, name)
    return rule_set


def _check_rules_can_fire(rules: Mapping[int, Rule], rule_set: RuleSet, name: str) -> None:
    """Raise an InputError, with its line, for a rule that names an unlisted word or class."""
    used_classes = {EDGE, *rule_set.classes.values()}
    produced_words: set[str] = set()
    for number, rule in rules.items():
        for word in rule.sought():
            if (
                len(word) > 1
                and any(map(is_han, word))
                and not (word in rule_set.counts or word in produced_words)
            ):
                remedy = f"add a line such as '{word} 100' under [words], or write it as its words"
                raise InputError(f"{word} is not a listed word; {remedy}", name, number)
        for neighbor in (rule.after, rule.before):
            if isinstance(neighbor, int) and neighbor not in used_classes:
                raise InputError(f"no word under [words] has the class <{neighbor}>", name, number)
        for item in (*rule.source, rule.after, rule.before):
            if isinstance(item, Slot) and item.name not in (ANY_WORD, *rule_set.named_classes):
                raise InputError(f"no line under [classes] opens with <{item.name}>", name, number)
        produced_words.update(rule.written())


@cache
def load_shipped_rules() -> RuleSet:
    """Return the shipped Cantonese rules, which are parsed once."""
    return parse_rules((files("lmforge.rules") / SHIPPED).read_text(encoding="utf-8"), SHIPPED)


def _content_lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield the number, single-spaced content and comment of each line that has content."""
    for number, line in enumerate(text.split("\n"), 1):
        content, _, comment = line.partition("#")
        words = content.split()
        if words:
            yield number, " ".join(words), comment


def _check_version(first: tuple[int | None, str, str], name: str) -> None:
    """Raise an InputError unless the file's first line names a format that this release reads."""
    number, line, _ = first
    match = _VERSION.fullmatch(line)
    if not match:
        problem = f"a rule file opens with 'lmforge rules {FORMAT_VERSION}'; learn-rules makes one"
        raise InputError(problem, name, number)
    if not 1 <= int(match[1]) <= FORMAT_VERSION:
        problem = (
            f"this lmforge reads rules up to format {FORMAT_VERSION}, not {match[1]}; upgrade it"
        )
        raise InputError(problem, name, number)


def _parse_rule(line: str, comment: str) -> Rule:
    """Return the rule on a line of [rules], or raise a ValueError that says how to write it."""
    match = _RULE.fullmatch(line)
    words = match["words"].split() if match else []
    written = (match["target"] or "").split() if match else []
    if not match or (match["verb"] == "replace") != bool(written) or _KEYWORDS & {*words, *written}:
        raise ValueError(
            "write 'replace WORDS with WORDS', 'delete WORDS', 'insert WORDS' or 'keep WORDS', then"
            " 'after NEIGHBOUR', 'before NEIGHBOUR' or both, in that order and with spaces between"
        )
    source = tuple(map(_parse_item, words))
    target = tuple(map(_parse_item, written))
    after = _parse_neighbor(match["after"])
    before = _parse_neighbor(match["before"])
    if match["verb"] == "insert":
        if not isinstance(after, str) and not isinstance(before, str):
            raise ValueError("an insertion needs a word as its neighbour on one side")
        target = source
        source = ()
    _check_slots(source, target)
    gain = re.match(r"\s*gain\s+(\d{1,15})", comment)
    keeps = match["verb"] == "keep"
    return Rule(source, target, after, before, int(gain[1]) if gain else None, keeps)


def _parse_item(text: str) -> str | Slot:
    """Return a word or a slot of a rule's source or target, or raise a ValueError."""
    slot = _SLOT.fullmatch(text)
    if slot:
        return Slot(slot["name"], bool(slot["repeats"]))
    if not _WORD.fullmatch(text):
        raise ValueError(
            f"{text} is not a word; a mark or a numbered class can only be a neighbour"
        )
    return text


def _check_slots(source: tuple[str | Slot, ...], target: tuple[str | Slot, ...]) -> None:
    """Raise a ValueError unless it is clear which words each of a rule's slots stands for."""
    repeated = [item for item in source if isinstance(item, Slot) and item.repeats]
    is_anchored = not source or any(item not in (*repeated, Slot(ANY_WORD)) for item in source)
    if len(repeated) > 1 or not is_anchored:
        raise ValueError(
            "a rule may look for one class with +, and needs a word or a listed class beside it"
        )
    for item in target:
        if isinstance(item, Slot) and not source.count(item) == target.count(item) == 1:
            raise ValueError(f"to move {item}, write it once on each side of 'with'")


def _parse_neighbor(text: str | None) -> Neighbor:
    """Return a neighbour condition: a word or mark, a class, or None if there is none."""
    if text == "<edge>":
        return EDGE
    if text is None or len(text) == 1 or _WORD.fullmatch(text):
        return text
    slot = _SLOT.fullmatch(text)
    if slot and not slot["repeats"]:
        return Slot(slot["name"])
    return _parse_class(text, "a neighbour is one word, one mark, <edge>, a named class or")


def _parse_named_class(line: str, named_classes: dict[str, list[str]]) -> None:
    """Add the words on a line of [classes] to their class, or raise a ValueError."""
    label, *words = line.split()
    slot = _SLOT.fullmatch(label)
    if not slot or slot["repeats"] or not words or not all(map(_WORD.fullmatch, words)):
        raise ValueError("write a class in lower case and its words, as in '<colour> 紅 黃 藍'")
    named_classes.setdefault(slot["name"], []).extend(words)
    if len(named_classes) > MAX_NAMED_CLASSES:
        raise ValueError(f"there may be {MAX_NAMED_CLASSES} named classes at most")


def _parse_class(text: str, expected: str) -> int:
    """Return the number in a class such as `<3>`, or raise a ValueError that opens `expected`."""
    match = _CLASS.fullmatch(text)
    if not match or not 1 <= int(match[1]) <= MAX_CLASSES:
        raise ValueError(f"{expected} a class from <1> to <{MAX_CLASSES}>, not {text}")
    return int(match[1])


def _parse_word(line: str, counts: dict[str, float], classes: dict[str, int]) -> None:
    """Add a line of [words] to `counts` and `classes`, or raise a ValueError."""
    word, *rest = line.split()
    counted = bool(rest and _COUNT.fullmatch(rest[0]) and float(rest[0]))
    if word in _VERBS and not counted:
        raise ValueError("this rule is among the words; move it above the line [words]")
    if not counted:
        raise ValueError("write a word, a count above 0 and perhaps a class, as in '今日 50 <3>'")
    counts[word] = counts.get(word, 0) + float(rest[0])
    if rest[1:]:
        classes[word] = _parse_class(" ".join(rest[1:]), "the line may end in")
