"""Translation rules, and the ordered set of them with its word list and classes."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

EDGE = 0  # the class of the marks that end a clause, and of a line's two ends
EDGE_MARKS = frozenset("，。！？；：…,!?;\n")
MAX_CLASSES = 100  # numbered ones
MAX_NAMED_CLASSES = 60
MAX_REPEATS = 8  # words in a repeated slot
ANY_WORD = "any"  # the named class that every word is in

_PROTECTED_CLASS = "protected name"  # a rule file cannot spell it, so it cannot clash
_PROTECTED_SHARE = 5e-5  # of running words: a protected name is segmented as a word this common


class Slot(NamedTuple):
    """A place in a rule for any word of a named class or, if it `repeats`, for a run of them."""

    name: str
    repeats: bool = False

    def __str__(self) -> str:
        return f"<{self.name}>+" if self.repeats else f"<{self.name}>"


# A neighbour is a word, a numbered class, a named class, or anything.
Neighbor = str | int | Slot | None


@dataclass(frozen=True)
class Rule:
    """A rewrite of the words `source` as `target`, where its neighbours match.

    Attributes:
        source: The words to replace, and slots; none for an insertion.
        target: The words to write; none for a deletion. A slot of the source stands for the words
            that it matched, so a rule can move them.
        after: What must stand on the left: a word, a class, or None for anything.
        before: What must stand on the right, likewise.
        gain: The character edits that it saved in training, if it was learned.
        keeps: Whether it only shields its source from all later rules. `target` is then empty.
    """

    source: tuple[str | Slot, ...]
    target: tuple[str | Slot, ...]
    after: Neighbor = None
    before: Neighbor = None
    gain: int | None = field(default=None, compare=False)
    keeps: bool = False

    def __str__(self) -> str:
        """Return the rule as a line of a rule file, without its gain."""
        source = " ".join(map(str, self.source))
        target = " ".join(map(str, self.target))
        if self.keeps:
            text = f"keep {source}"
        elif source and target:
            text = f"replace {source} with {target}"
        else:
            text = f"delete {source}" if source else f"insert {target}"
        for side, neighbor in (("after", self.after), ("before", self.before)):
            if isinstance(neighbor, int):
                text += f" {side} <{neighbor or 'edge'}>"
            elif neighbor is not None:
                text += f" {side} {neighbor}"
        return text

    def sought(self) -> list[str]:
        """Return the words that the rule looks for, in its source and as neighbours."""
        return [item for item in (*self.source, self.after, self.before) if isinstance(item, str)]

    def written(self) -> list[str]:
        """Return the words that the rule writes, apart from those that it moves."""
        return [item for item in self.target if isinstance(item, str)]


@dataclass(frozen=True)
class RuleSet:
    """Rules in order, with the word list and the classes that they were learned with.

    Attributes:
        rules: The rules, in the order in which they apply.
        counts: The word list, by which text is segmented.
        classes: The numbered class of each word that has one.
        named_classes: The words of each named class. A word may be in several.
    """

    rules: tuple[Rule, ...]
    counts: Mapping[str, float]
    classes: Mapping[str, int]
    named_classes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def class_of(self, word: str) -> int | None:
        """Return a word's numbered class, `EDGE` for a clause's end, or None if it has none."""
        if not word or word in EDGE_MARKS:
            return EDGE
        return self.classes.get(word)

    def extend(self, added: "RuleSet") -> "RuleSet":
        """Return a copy in which a user's rules come first, with their words and classes.

        A word that those rules or classes name, and that neither list has, counts as a common one.
        """
        named = [word for rule in added.rules for word in rule.sought()]
        named_classes = dict(self.named_classes)
        for name, words in added.named_classes.items():
            named_classes[name] = tuple(dict.fromkeys((*named_classes.get(name, ()), *words)))
            named += words
        count = _PROTECTED_SHARE * sum(self.counts.values()) or 1.0
        new = {word: count for word in named if word[1:] and word not in self.counts}
        return RuleSet(
            (*added.rules, *self.rules),
            {**self.counts, **new, **added.counts},
            {**self.classes, **added.classes},
            named_classes,
        )

    def protect(self, names: Iterable[str]) -> "RuleSet":
        """Return a copy that leaves these names as they are, but for those of one character.

        Args:
            names: Names in Hong Kong's script and spelling.
        """
        protected = sorted({name for name in names if name[1:] and EDGE_MARKS.isdisjoint(name)})
        if not protected:
            return self
        count = _PROTECTED_SHARE * sum(self.counts.values()) or 1.0
        counts = {name: max(count, self.counts.get(name, 0)) for name in protected}
        return replace(
            self,
            rules=(Rule((Slot(_PROTECTED_CLASS),), (), keeps=True), *self.rules),
            counts={**self.counts, **counts},
            named_classes={**self.named_classes, _PROTECTED_CLASS: tuple(protected)},
        )
