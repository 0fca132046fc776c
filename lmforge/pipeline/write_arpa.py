"""Write a sharded model as ARPA text in parts, without collecting it.

An n-gram's probability is in one shard and its back-off weight in another, so this takes one join.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Shared
from lmforge.engine.blocks import from_blocks, in_blocks
from lmforge.engine.cache import Stages
from lmforge.engine.ops import table
from lmforge.ngram.arpa.writer import (
    arpa_footer,
    arpa_header,
    arpa_lines,
    arpa_section,
    written_sizes,
)
from lmforge.ngram.sharding.model_shard import Shard
from lmforge.pipeline.estimate import Mixture
from lmforge.pipeline.prune import ngram_counts

_OWNED = pa.schema({"shard": pa.int32(), "ids": pa.binary(), "weights": pa.binary()})
_LINES = pa.schema({"line": pa.string()})
_LINES_AT_ONCE = 8192


def write_arpa_parts(stages: Stages, mixture: Mixture, location: str) -> None:
    """The files `location/*/part-*`, joined in the order of their names, are the ARPA file."""
    engine, sizes = stages.engine, written_sizes(ngram_counts(stages, mixture))
    vocabulary = engine.broadcast(mixture.vocabulary)

    def write(name: str, text: bytes) -> None:
        engine.write_lines(engine.distribute(_lines(text)), f"{location}/{name}")

    write("00", arpa_header(sizes))
    for order, size in enumerate(sizes, 1):
        write(f"{order:02}a", arpa_section(order))
        if size:
            owned = mixture.apply(partial(_owned, order), _OWNED)
            lines = owned.apply_per_shard(partial(_joined, vocabulary, order), _LINES)
            engine.write_lines(lines, f"{location}/{order:02}b")
    write("99", arpa_footer())


def _lines(text: bytes) -> pa.Table:
    return table(_LINES, [(text.decode().removesuffix("\n"),)])


def _owned(order: int, shard: Shard) -> Iterator[pa.Table]:
    ids, logprobs, backoffs = shard.sharding.owned(shard.model, shard.index, order)
    weights = np.column_stack((logprobs, backoffs)).astype(np.float32)
    blocks = in_blocks(shard.sharding.of(ids), ids, weights)
    yield table(_OWNED, ((owner, *columns) for owner, columns in blocks))


def _joined(vocabulary: Shared[Vocabulary], order: int, rows: pa.Table) -> Iterator[pa.Table]:
    ids = from_blocks(rows["ids"], np.int32, order)
    by_ngram = np.lexsort(ids.T[::-1])
    ids, weights = ids[by_ngram], from_blocks(rows["weights"], np.float32, 2)[by_ngram]
    firsts = np.flatnonzero(np.diff(ids, axis=0, prepend=-1).any(axis=1))
    ids, (logprobs, backoffs) = ids[firsts], np.add.reduceat(weights, firsts).T.copy()
    for start in range(0, len(ids), _LINES_AT_ONCE):
        part = slice(start, start + _LINES_AT_ONCE)
        yield _lines(bytes(arpa_lines(vocabulary.value, ids[part], logprobs[part], backoffs[part])))
