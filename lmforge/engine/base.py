"""The protocols that the local engine and the Spark engine implement.

An engine maps batches, sums by key, applies a function per shard, broadcasts and collects.
Functions given to it must be pure, as a task may run twice, or on a thread beside others.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple, Protocol, Self, TypeVar

import pyarrow as pa

from lmforge.core.arrays import Int64s

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

BatchFunction = Callable[[pa.Table], Iterable[pa.Table]]
TaskFunction = Callable[[Iterator[pa.Table]], Iterable[pa.Table]]

BATCH_ROWS = 100_000
MIN_TASK_BYTES = 1 << 20  # less data than this does not repay a task
MAX_TASK_BYTES = 32 << 20
_BYTES_PER_FILE = 32 << 10  # what opening one costs, as if it were data


class Part(NamedTuple):
    """A Parquet file of a stage: its path or URI, its bytes, and any one shard that it holds."""

    location: str
    size: int
    shard: int | None = None


class Broadcast(Protocol[T_co]):
    """A broadcast value, which each worker loads once."""

    @property
    def value(self) -> T_co: ...


class Dataset(Protocol):
    """A distributed table of unordered rows, computed only when it is collected or saved."""

    @property
    def schema(self) -> pa.Schema: ...

    def map_batches(
        self, function: BatchFunction, schema: pa.Schema, *, in_python: bool = False
    ) -> Self:
        """Return the rows that the function yields for each batch. They must have the schema.

        `in_python` says that it runs Python for each row, so that threads cannot share its work.
        """

    def map_tasks(self, function: TaskFunction, schema: pa.Schema) -> Self:
        """Return the rows that the function yields, given all the batches of one task in turn."""

    def sum_by_key(self, *keys: str) -> Self:
        """Return one row for each distinct key, with every other column summed."""

    def apply_per_shard(self, function: BatchFunction, schema: pa.Schema) -> Self:
        """Call the function once for each value of the column `shard`, on all of its rows."""

    def union(self, other: Self) -> Self:
        """Return the rows of both datasets, with any duplicates."""

    def collect(self) -> pa.Table:
        """Compute the rows, and return them on the driver."""


class Query(NamedTuple):
    """The rows of an SQL query, and text that changes whenever they do."""

    rows: Dataset
    fingerprint: str


class Engine(Protocol):
    """What runs the tasks of a build: this machine's cores, or a Spark cluster."""

    @property
    def is_local(self) -> bool:
        """Whether every task runs on this machine, as this user."""

    @property
    def min_tasks(self) -> int:
        """How many tasks keep its cores busy, if there is the data for them."""

    def distribute(self, table: pa.Table, tasks: int = 1, size: int = 0) -> Dataset:
        """Return a small table from the driver as a dataset, spread over that many tasks.

        `size` is roughly the bytes that its rows stand for, as a list of files does.
        """

    def broadcast(self, value: T) -> Broadcast[T]:
        """Send a picklable value to every worker once."""

    def read(self, parts: Sequence[Part], schema: pa.Schema) -> Dataset:
        """Return the rows of some Parquet files, with only the schema's columns."""

    def query(self, sql: str) -> Query:
        """Return the result of a query of the engine's tables.

        Raises:
            UserError: The query is not valid, or the engine has no tables.
        """

    def shards_for(self, tokens: int) -> int:
        """Return how many shards keep each task's n-grams within its memory."""

    def has_room_for_fork(self, tokens: int) -> bool:
        """Return whether a fork of the driver may run tasks on such a text, beside the workers."""


def pack_files(files: Sequence[T], sizes: Sequence[int], min_tasks: int) -> list[list[T]]:
    """Return neighbouring files in packs of about the same bytes, each of which is a task."""
    costs = [size + _BYTES_PER_FILE for size in sizes]
    task_bytes = min(max(-(-sum(costs) // min_tasks), MIN_TASK_BYTES), MAX_TASK_BYTES)
    packs: defaultdict[int, list[T]] = defaultdict(list)
    start = 0
    for file, cost in zip(files, costs, strict=True):
        packs[(start + cost // 2) // task_bytes].append(file)
        start += cost
    return list(packs.values())


def map_each(function: BatchFunction, batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Yield the rows that the function gives for each batch, without the empty batches."""
    for batch in batches:
        yield from filter(len, function(batch))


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
