"""The written rules that every learned rule file opens with, and the classes that they name.

They protect names, move words and translate formal function words, none of which short colloquial
pairs can teach. Learning starts from their output.
"""

import gzip
from collections.abc import Mapping
from importlib.resources import files

from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.translate.rule_file import parse_rules
from lmforge.translate.rules import Rule, RuleSet
from lmforge.translate.translator import make_rule_segmenter

OPENING = "opening.rules"
EVERYDAY_WORDS = "everyday_words.tsv"
FORMAL_CLASS = "formal"  # its words are kept, so no rule is learned for them
_NAME_CLASS = "name"
_NAME_COUNT = 30.0  # in the word list, where the commonest word has about 300,000
_EVERYDAY_COUNT = 5.0  # of a listed word that the word list lacks
_PLACE_CLASS = "place"
_PLACE_SUFFIX_COUNT = 3000.0  # so that 苑 stands alone, and does not end an unlisted word


def load_opening_rules(counts: Mapping[str, float]) -> RuleSet:
    """Return the opening rules over a word list, to which their own words and names are added."""
    packed = (files("lmforge.translate") / "data" / "word_classes.tsv.gz").read_bytes()
    table = gzip.decompress(packed).decode()
    # A second [classes] section adds to the file's own.
    text = (files("lmforge.rules") / OPENING).read_text(encoding="utf-8") + "[classes]\n"
    for line in table.splitlines():
        name, words = line.split("\t")
        text += f"<{name}> {words}\n"
    opening = parse_rules(text, OPENING)
    names = {w: max(counts.get(w, 0), _NAME_COUNT) for w in opening.named_classes[_NAME_CLASS]}
    members = {name: tuple(sorted(set(words))) for name, words in opening.named_classes.items()}
    translations = _load_everyday_words()
    listed = dict.fromkeys((word for words in members.values() for word in words), 1.0)
    listed |= dict.fromkeys(translations, _EVERYDAY_COUNT)
    counts = {**listed, **opening.counts, **counts, **names}
    for word in members[_PLACE_CLASS]:
        if len(word) == 1:
            counts[word] = max(counts[word], _PLACE_SUFFIX_COUNT)
    split = make_rule_segmenter(counts).segment
    by_word = (Rule((word,), tuple(split(target))) for word, target in translations.items())
    return RuleSet((*opening.rules, *by_word), counts, {}, members)


def _load_everyday_words() -> dict[str, str]:
    """Return the written list's Cantonese for each of its Standard Chinese words."""
    table = (files("lmforge.rules") / EVERYDAY_WORDS).read_text(encoding="utf-8")
    lines = canonicalize_variants(table, YUE_HK).splitlines()
    rows = (line.split() for line in lines if not line.startswith("#"))
    return {word: cantonese for cantonese, *words in rows for word in words}
