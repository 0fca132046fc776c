"""Train on tokenised text that is too large for memory, through shards on disk."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.batch import COUNT_SCALE, Batch
from lmforge.engine.cache import CachedDataset, StageCache
from lmforge.engine.local import LocalEngine
from lmforge.ngram.arpa.writer import write_arpa
from lmforge.ngram.estimation.config import check_total
from lmforge.ngram.text.encode import encode
from lmforge.pipeline.count import CountConfig, count_sources, count_words
from lmforge.pipeline.estimate import MixtureSpec, mix_sources
from lmforge.pipeline.prune import collect_model, count_ngrams_by_order
from lmforge.pipeline.text_table import TEXTS, TRAIN, WORDS, replace_columns, to_batch
from lmforge.pipeline.write_arpa import write_arpa_parts


def spill_sentences(
    stages: StageCache, engine: LocalEngine, batches: Iterable[Batch]
) -> CachedDataset:
    """Write the text to disk, and return the stage of its distinct sentences."""
    rows = engine.spill(_to_rows(batches), TEXTS).map_batches(_normalize_spaces, TEXTS)
    return stages.run("tokens", "", "text", TEXTS, lambda: rows.sum_by_key("role", "text"))


def _to_rows(batches: Iterable[Batch]) -> Iterator[pa.Table]:
    total = 0.0
    for batch in batches:
        total += batch.counts.sum(dtype=float) / COUNT_SCALE
        check_total(total)  # before the engine's sums overflow
        role = pa.repeat(TRAIN, len(batch))
        records = np.ones(len(batch), np.int64)
        yield pa.table([role, batch.text, batch.counts, records], schema=TEXTS)


def _normalize_spaces(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows with one space between tokens, so that equal sentences are equal texts."""
    sentences = encode([to_batch(rows)])
    words = pa.array(sentences.vocabulary.words).take(sentences.ids)
    marked = pa.LargeListArray.from_arrays(sentences.starts, words)
    yield replace_columns(rows, text=pc.binary_join(marked, " "))


def collect_word_counts(text: CachedDataset) -> dict[str, int]:
    """Return the fixed-point count of each word of the text."""
    rows = text.data.map_batches(count_words, WORDS).sum_by_key("text").collect()
    return dict(zip(rows["text"].to_pylist(), rows["count"].to_pylist(), strict=True))


def write_model(
    stages: StageCache, text: CachedDataset, config: CountConfig, size: int | None, file: BinaryIO
) -> list[int]:
    """Write the ARPA file, and return each order's size. Only a pruned model is ever whole."""
    counted = count_sources(stages, "n-grams", {"text": text}, config)
    mixture = mix_sources(stages, "the model", MixtureSpec(counted), {})
    sizes = count_ngrams_by_order(stages, mixture)
    if size is not None and size < sum(sizes):
        model = collect_model(stages, "the model", mixture, size)
        write_arpa(model, file)
        return list(map(len, model.levels))
    with stages.progress("Writing"):
        parts = Path(stages.folder, "arpa")
        write_arpa_parts(stages, mixture, str(parts))
        for path in sorted(parts.glob("*/part-*")):
            with path.open("rb") as part:
                shutil.copyfileobj(part, file)
            path.unlink()
    return sizes
