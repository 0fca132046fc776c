"""Keep what people meant to ask: no half-typed queries, and one vote a day for each person."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.engine.ops import hash_texts
from lmforge.ngram.support import NOBODY, SUPPORTED, compute_occurrence_support
from lmforge.pipeline.text_table import (
    DROPPED,
    SUPPORTED_TEXTS,
    TRAIN,
    has_role,
    mark_dropped,
    merge_rows,
    replace_columns,
)

# `user` is a person id or one of the two marks below. `day` is an ordinal, or 0 if it is unknown.
LOGGED = pa.schema([*SUPPORTED_TEXTS, ("user", pa.int64()), ("day", pa.int64())])
# `time` is in seconds, and NaN if it is unknown.
TIMED = LOGGED.append(pa.field("time", pa.float64()))
NO_USER_COLUMN = 0
BLANK_USER = -1

UNFINISHED = "half-typed"
REPEATED = "repeated by one person in a day"

MAX_TYPING_PAUSE = 10  # seconds
_KEYS = ("role", "text", "user", "day")
_ONE_PERSON = 1  # the id that all blank users share, since they may be one person who signed out


def compute_hygiene_key(rows: pa.Table) -> Int64s:
    """Return the key that brings together one person's rows, and one text's anonymous rows."""
    users = np.asarray(rows["user"])
    anonymous = users <= NO_USER_COLUMN
    keys = users.copy()
    keys[anonymous] = hash_texts(rows.filter(anonymous))
    return keys


def clean_log(public: bool, rows: pa.Table) -> Iterator[pa.Table]:
    """Yield a LOGGED row for each text, user and day, with half-typed queries and repeats dropped.

    Args:
        public: Whether every row has support, whoever typed it.
        rows: TIMED rows, grouped by `compute_hygiene_key`.
    """
    rows = mark_dropped(rows, _find_half_typed(rows), UNFINISHED)
    for merged in merge_rows(_KEYS, rows.select(LOGGED.names)):
        support = pa.repeat(SUPPORTED, len(merged)) if public else _compute_support(merged)
        yield from _cap_daily_repeats(replace_columns(merged, support=support))


def _is_personal(rows: pa.Table) -> Bools:
    """Return which rows are usable queries of a known person."""
    return has_role(rows, TRAIN) & (np.asarray(rows["user"]) > NO_USER_COLUMN)


def _find_half_typed(rows: pa.Table) -> Bools:
    """Return which queries their user's next one extends, within MAX_TYPING_PAUSE."""
    unfinished = np.zeros(len(rows), np.bool_)
    timed = np.flatnonzero(_is_personal(rows) & ~np.isnan(np.asarray(rows["time"])))
    typed = rows.select(["user", "time", "text"]).take(timed)
    # Clocks are coarser than typing. Sorting by text puts a prefix before what extends it.
    order = pc.sort_indices(typed, [(name, "ascending") for name in typed.column_names])
    typed = typed.take(order)
    row_numbers = timed[np.asarray(order)]

    same_user = np.diff(np.asarray(typed["user"])) == 0
    soon = np.diff(np.asarray(typed["time"])) <= MAX_TYPING_PAUSE
    followed = np.flatnonzero(same_user & soon)[::-1]
    texts = pc.utf8_lower(typed["text"])
    pairs = zip(texts.take(followed).to_pylist(), texts.take(followed + 1).to_pylist(), strict=True)
    for row, (text, following) in zip(followed, pairs, strict=True):
        if following == text:  # a space was typed, or the request was sent again
            unfinished[row_numbers[row]] = unfinished[row_numbers[row + 1]]
        else:
            unfinished[row_numbers[row]] = following.startswith(text)
    return unfinished


def _compute_support(rows: pa.Table) -> Int64s:
    """Return who typed each row, where a row is all of one user's uses of a text in a day."""
    users = np.asarray(rows["user"])
    support = np.where(users == BLANK_USER, _ONE_PERSON, users)
    unknown = users == NO_USER_COLUMN
    anonymous = rows.filter(unknown)
    # Each day's occurrences are other people than another day's.
    seeds = hash_texts(anonymous) + 2 * np.asarray(anonymous["day"])
    support[unknown] = compute_occurrence_support(seeds, np.asarray(anonymous["count"]))
    support[~has_role(rows, TRAIN)] = NOBODY
    return support


def _cap_daily_repeats(rows: pa.Table) -> Iterator[pa.Table]:
    """Yield the rows with each person's count capped at one, and then the repeats as drops."""
    personal = _is_personal(rows)
    counts = np.asarray(rows["count"])
    records = np.asarray(rows["records"])
    repeats = np.where(personal, records - 1, 0)
    capped = np.where(personal, np.minimum(counts, COUNT_SCALE), counts)
    yield replace_columns(rows, count=capped, records=records - repeats)

    repeated = replace_columns(rows, records=repeats).filter(repeats > 0)
    size = len(repeated)
    yield replace_columns(
        repeated,
        role=pa.repeat(DROPPED, size),
        text=pa.repeat(REPEATED, size),
        count=pa.repeat(0, size),
    )
