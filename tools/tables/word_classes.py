"""Make the word classes that the opening translation rules name.

Usage: python -m tools.tables.word_classes DATA

Parts of speech come from jieba's dictionary. Names are jieba's, and the titles of Cantonese
Wikipedia's articles on places and companies, as far as a function word seems to stand inside them.
"""

import gzip
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import opencc

from lmforge.core.locale import YUE_HK
from lmforge.normalize.script.variants import canonicalize_variants
from lmforge.tokenize.word_list import load_packaged_words, load_shipped_words
from lmforge.translate.learning import MIN_CANTONESE_COUNT
from lmforge.translate.translator import make_rule_segmenter
from tools.tables.readings_sources import read_jieba
from tools.tables.readings_words import HAN_RUN
from tools.tables.script import read_column

TABLE = Path(__file__).parents[2] / "lmforge" / "translate" / "data" / "word_classes.tsv.gz"
# The tags of each class, by their first letters in Peking University's set.
CLASS_TAGS = {
    "noun": ("n",),
    "verb": ("v",),
    "adjective": ("a",),
    "pronoun": ("r",),
    "nominal": ("n", "r", "m", "q", "t", "s", "f", "j", "b", "vn"),
}
NAME_PART_TAGS = (
    "n",
    "a",
    "j",
    "b",
    "s",
    "f",
    "z",
    "v",
    "m",
    "l",
    "i",
)  # of words longer than one character
# Any other character may be part of a name. These seldom are, and often stand before one.
NOT_NAME_PARTS = frozenset(
    "的了在是有去到從往向把被讓給跟與及或我你他她它們這那哪每不沒很也都就還要想看找走回進個條座間喜"
)
PLACE_ENDINGS = tuple("街路徑村邨苑灣站園橋山道")
NAME_TAGS = ("ns", "nt", "nrt")
PROPER_TOPIC = re.compile(
    r"係[^。，]{0,25}(國家?|城市|首都|省|縣|島|鎮|村|山|地方|公司|品牌|車站|屋邨|屋苑)[。，]"
)
FUNCTION_WORDS = frozenset(
    "的了在是也不他她它那這很沒說看吃來還給被把讓和及與或但已便才吧嗎啊著別跟找拿比"
)
MAX_NAME_LENGTH = 6


def list_classes(word: str, tag: str) -> Iterator[str]:
    """Yield the classes of a word with this part of speech."""
    # jieba tags many lone characters as surnames, whatever they usually are.
    if len(word) > 1 or not tag.startswith("nr"):
        yield from (name for name, tags in CLASS_TAGS.items() if tag.startswith(tags))
    if NOT_NAME_PARTS.isdisjoint(word):
        if len(word) == 1 or tag.startswith(NAME_PART_TAGS):
            yield "namepart"
    elif len(word) > 1 and tag.startswith("n"):
        yield "namepart"
    if len(word) > 1 and word.endswith(PLACE_ENDINGS) and tag.startswith("n"):
        yield "place"


def find_names(data: Path, standard: dict[str, float]) -> set[str]:
    """Return the names of places and bodies that segmentation would cut a function word out of."""
    path = data / "documents/yue_wikipedia.tsv.gz"
    documents = zip(read_column(path, 1), read_column(path, 2), strict=True)
    names = [title for title, text in documents if PROPER_TOPIC.search(text[:120])]
    tagged = [word for word, (n, tag) in read_jieba().items() if tag in NAME_TAGS and n > 3]
    names += opencc.OpenCC("s2hk").convert("\n".join(tagged)).split("\n")
    segmenter = make_rule_segmenter(standard)
    return {
        name
        for name in canonicalize_variants("\n".join(names), YUE_HK).split("\n")
        if HAN_RUN.fullmatch(name)
        and 1 < len(name) <= MAX_NAME_LENGTH
        and name not in standard
        and not FUNCTION_WORDS.isdisjoint(segmenter.segment(name))
    }


def main(data: Path) -> None:
    """Write a line for each class, with its words."""
    standard = load_packaged_words("lmforge.translate", "standard_words")
    cantonese = load_shipped_words(YUE_HK.language)
    words = sorted(
        {*standard, *(word for word, n in cantonese.items() if n >= MIN_CANTONESE_COUNT)}
    )
    simplified = opencc.OpenCC("t2s").convert("\n".join(words)).split("\n")
    classes: dict[str, list[str]] = {"name": sorted(find_names(data, standard))}
    for word, key in zip(words, simplified, strict=True):
        # What jieba lacks is mostly nouns in formal text. Elsewhere it can only be part of a name.
        _, tag = read_jieba().get(key, (0, "n" if word in standard else "z"))
        for name in list_classes(word, tag):
            classes.setdefault(name, []).append(word)
    lines = (f"{name}\t{' '.join(members)}\n" for name, members in sorted(classes.items()))
    TABLE.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
