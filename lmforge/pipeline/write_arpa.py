"""Write a sharded model as ARPA text in parts, without collecting it.

An n-gram's probability is in one shard and its back-off weight in another, so this takes one join.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Broadcast
from lmforge.engine.blocks import pack_blocks, unpack_blocks
from lmforge.engine.cache import StageCache
from lmforge.engine.ops import make_table
from lmforge.ngram.arpa.writer import (
    format_footer,
    format_header,
    format_lines,
    format_section,
    get_written_sizes,
)
from lmforge.ngram.assemble import NgramTable
from lmforge.ngram.sharding.model_shard import Shard, sum_owned_parts
from lmforge.pipeline.estimate import Mixture
from lmforge.pipeline.prune import count_ngrams_by_order

_OWNED = pa.schema({"shard": pa.int32(), "ids": pa.binary(), "weights": pa.binary()})
_LINES = pa.schema({"line": pa.string()})
_LINES_AT_ONCE = 8192


def write_arpa_parts(stages: StageCache, mixture: Mixture, location: str) -> None:
    """Write the mixture as the files `location/*/part-*`, under a new folder or URI.

    Joined in the order of their names, they are one ARPA file.
    """
    engine = stages.engine
    sizes = get_written_sizes(count_ngrams_by_order(stages, mixture))
    vocabulary = engine.broadcast(mixture.vocabulary)

    def write(name: str, text: bytes) -> None:
        engine.write_lines(engine.distribute(_to_text_row(text)), f"{location}/{name}")

    write("00", format_header(sizes))
    for order, size in enumerate(sizes, 1):
        write(f"{order:02}a", format_section(order))
        if size:
            owned = mixture.apply(partial(_emit_owned_weights, order), _OWNED)
            lines = owned.apply_per_shard(partial(_join_and_format, vocabulary, order), _LINES)
            engine.write_lines(lines, f"{location}/{order:02}b")
    write("99", format_footer())


def _to_text_row(text: bytes) -> pa.Table:
    """Return many lines as one row, to which the engine adds the last line break."""
    return make_table(_LINES, [(text.decode().removesuffix("\n"),)])


def _emit_owned_weights(order: int, shard: Shard) -> Iterator[pa.Table]:
    """Yield the log-probabilities and back-off weights that a shard owns, with 0 for the rest."""
    ids, logprobs, backoffs = shard.partitioner.owned(shard.model, shard.index, order)
    weights = np.column_stack((logprobs, backoffs)).astype(np.float32)
    blocks = pack_blocks(shard.partitioner.of(ids), ids, weights)
    yield make_table(_OWNED, ((owner, *columns) for owner, columns in blocks))


def _join_and_format(
    vocabulary: Broadcast[Vocabulary], order: int, rows: pa.Table
) -> Iterator[pa.Table]:
    """Yield ARPA lines, after summing the rows that belong to the same n-gram."""
    ids = unpack_blocks(rows["ids"], np.int32, order)
    weights = unpack_blocks(rows["weights"], np.float32, 2)
    ids, logprobs, backoffs = sum_owned_parts(NgramTable(ids, *weights.T))
    for start in range(0, len(ids), _LINES_AT_ONCE):
        part = slice(start, start + _LINES_AT_ONCE)
        lines = format_lines(vocabulary.value, ids[part], logprobs[part], backoffs[part])
        yield _to_text_row(bytes(lines))
