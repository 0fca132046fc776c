"""Write a sharded model as ARPA text in parts, without collecting it.

An n-gram's probability is in one shard and its back-off weight in another, so this takes one join.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from lmforge.core.errors import UserError, option
from lmforge.core.vocabulary import Vocabulary
from lmforge.engine.base import Broadcast
from lmforge.engine.blocks import pack_blocks, unpack_blocks
from lmforge.engine.cache import StageCache
from lmforge.engine.ops import make_table
from lmforge.engine.store import begin_folder
from lmforge.io.stores import list_folder, make_folder, write_bytes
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


def write_arpa_parts(stages: StageCache, mixture: Mixture, location: str) -> None:
    """Write the mixture as the files `location/*/part-*`, under a new folder or URI.

    Joined in the order of their names, they are one ARPA file. A part is named after its shard, so
    a task that runs twice writes it once. The header is written last, and shows that all is there.

    Raises:
        UserError: The folder is not empty.
    """
    if list_folder(location):
        raise UserError("this is not empty; give " + option("output") + " a new folder", location)
    sizes = get_written_sizes(count_ngrams_by_order(stages, mixture))
    vocabulary = stages.engine.broadcast(mixture.vocabulary)

    def write(name: str, text: bytes) -> None:
        make_folder(f"{location}/{name}")
        write_bytes(f"{location}/{name}/part-00000.txt", text)

    for order, size in enumerate(sizes, 1):
        write(f"{order:02}a", format_section(order))
        if size:
            folder = begin_folder(f"{location}/{order:02}b", private=False)
            owned = mixture.apply(partial(_emit_owned_weights, order), _OWNED)
            owned.apply_per_shard(partial(_write_part, vocabulary, order, folder), _OWNED).collect()
    write("99", format_footer())
    write("00", format_header(sizes))


def _emit_owned_weights(order: int, shard: Shard) -> Iterator[pa.Table]:
    """Yield the log-probabilities and back-off weights that a shard owns, with 0 for the rest."""
    ids, logprobs, backoffs = shard.extract_owned(order)
    weights = np.column_stack((logprobs, backoffs)).astype(np.float32)
    blocks = pack_blocks(shard.partitioner.of(ids), ids, weights)
    yield make_table(_OWNED, ((owner, *columns) for owner, columns in blocks))


def _write_part(
    vocabulary: Broadcast[Vocabulary], order: int, folder: str, rows: pa.Table
) -> list[pa.Table]:
    """Write a shard's ARPA lines, after summing the rows that belong to the same n-gram."""
    ids = unpack_blocks(rows["ids"], np.int32, order)
    weights = unpack_blocks(rows["weights"], np.float32, 2)
    ids, logprobs, backoffs = sum_owned_parts(NgramTable(ids, *weights.T))
    text = format_lines(vocabulary.value, ids, logprobs, backoffs)
    write_bytes(f"{folder}/part-{rows['shard'][0].as_py():05}.txt", bytes(text))
    return []
