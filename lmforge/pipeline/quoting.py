"""Which words a report may quote. A word that few people typed can be a whole private query."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import ONE
from lmforge.core.han import HAN, is_han
from lmforge.pipeline.engine import table, union
from lmforge.pipeline.preparing import Prepared
from lmforge.pipeline.stages import Stages, stage_key
from lmforge.pipeline.texts import DEV, TEST, TRAIN, WORDS, has_role


def rare_words(
    stages: Stages, prepared: Prepared, words: Iterable[str], given: Iterable[str], min_count: int
) -> set[str]:
    """Those of `words` that the sources hold, but under `min_count` times.

    A lone character tells nothing, and nor does a word of the `given` test text.
    """
    test_text = "\n".join(given)
    asked = sorted({w for w in words if len(w) > 1 and not _pattern(w).search(test_text)})
    if not asked or not prepared.sources:
        return set()
    texts = [source.stage for source in prepared.sources.values()]

    def rare() -> list[str]:
        found = union([text.data for text in texts]).map_batches(partial(_count, asked), WORDS)
        rows = found.sum_by_key("text").collect().to_pylist()
        return sorted(row["text"] for row in rows if row["count"] < min_count * ONE)

    key = stage_key([], [text.key for text in texts], asked, min_count)
    return set(stages.small("rare-words", key, rare))


def _pattern(word: str) -> re.Pattern[str]:
    """A Chinese word stands anywhere, and any other between spaces or characters."""
    edge, literal = f"[^\\s{HAN}]", re.escape(word)
    return re.compile(literal if is_han(word) else f"{literal}(?<!{edge}{literal})(?!{edge})")


def _count(words: list[str], rows: pa.Table) -> Iterator[pa.Table]:
    rows = rows.filter(has_role(rows, TRAIN, DEV, TEST))
    rows = rows.filter(pc.match_substring_regex(rows["text"], "|".join(map(re.escape, words))))
    counts: Counter[str] = Counter()
    for word in words:
        holding = rows.filter(pc.match_substring(rows["text"], word))
        texts, finds = holding["text"].to_pylist(), _pattern(word).search
        for text, count in zip(texts, holding["count"].to_pylist(), strict=True):
            if finds(text):
                counts[word] += count
    yield table(WORDS, counts.items())
