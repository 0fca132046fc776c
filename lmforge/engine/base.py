"""The protocols that the local engine and the Spark engine implement.

An engine maps batches, sums by key, applies a function per shard, broadcasts and collects. It also
keeps finished stages as Parquet. Functions given to it must be pure, as a task may run twice.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Protocol, Self, TypeVar

import pyarrow as pa

from lmforge.core.arrays import Int64s

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

BatchFunction = Callable[[pa.Table], Iterable[pa.Table]]

BATCH_ROWS = 100_000


class Broadcast(Protocol[T_co]):
    """A broadcast value, which each worker loads once."""

    @property
    def value(self) -> T_co: ...


class Dataset(Protocol):
    """A distributed table of unordered rows, computed only when it is collected or saved."""

    @property
    def schema(self) -> pa.Schema: ...

    def map_batches(self, function: BatchFunction, schema: pa.Schema) -> Self:
        """Return the rows that the function yields for each batch. They must have the schema."""

    def sum_by_key(self, *keys: str) -> Self:
        """Return one row for each distinct key, with every other column summed."""

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        """Call the function once for each value of the column `shard`, on all of its rows."""

    def union(self, other: Self) -> Self:
        """Return the rows of both datasets, with any duplicates."""

    def collect(self) -> pa.Table:
        """Compute the rows, and return them on the driver."""

    def save(self, location: str) -> None:
        """Compute the rows, and write them to a folder as Parquet with a manifest."""


class Engine(Protocol):
    """What runs the tasks of a build: a pool of processes, or a Spark cluster."""

    def distribute(self, table: pa.Table, tasks: int = 1) -> Dataset:
        """Return a small table from the driver as a dataset, spread over that many tasks."""

    def broadcast(self, value: T) -> Broadcast[T]:
        """Send a picklable value to every worker once."""

    def load(self, location: str, schema: pa.Schema) -> Dataset | None:
        """Return the dataset that `save` wrote there, or None if it is missing or damaged."""

    def write_lines(self, data: Dataset, location: str) -> None:
        """Write the column `line` as text files in a new folder."""

    def shards_for(self, tokens: int) -> int:
        """Return how many shards keep each task's n-grams within its memory."""


def apply_per_group(
    data: Dataset,
    key: Callable[[pa.Table], Int64s],
    groups: int,
    function: BatchFunction,
    schema: pa.Schema,
) -> Dataset:
    """Call the function on at most `groups` tables, with all the rows of one key in the same table.

    Args:
        data: The rows.
        key: Gives a well-spread number, zero or more, for each row of a batch.
        groups: How many tasks share the rows.
        function: Takes the rows of one task.
        schema: That of the function's results.
    """
    numbered = data.schema.append(pa.field("shard", pa.int32()))
    spread = data.map_batches(partial(_number_groups, key, groups), numbered)
    return spread.apply_per_shard(partial(_call_on_group, function), schema)


def _number_groups(
    key: Callable[[pa.Table], Int64s], groups: int, rows: pa.Table
) -> Iterator[pa.Table]:
    yield rows.append_column("shard", pa.array(key(rows) % groups, pa.int32()))


def _call_on_group(function: BatchFunction, rows: pa.Table) -> Iterable[pa.Table]:
    return function(rows.drop_columns("shard"))
