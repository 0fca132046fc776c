"""Keep what people meant to ask: no half-typed queries, and one vote a day for each person."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lmforge.core.arrays import Bools, Int64s
from lmforge.core.batch import COUNT_SCALE
from lmforge.core.drops import Drops
from lmforge.engine.ops import hash_texts
from lmforge.ngram.support import NOBODY, SUPPORTED, compute_occurrence_support
from lmforge.pipeline.text_table import (
    TEXTS,
    TRAIN,
    drop_rows,
    has_role,
    make_drops,
    merge_table,
    replace_columns,
)

# `user` is a person id or one of the two marks below. `day` is an ordinal, or 0 if it is unknown.
# `time` is in seconds, and NaN if it is unknown.
PARSED = pa.schema([*TEXTS, ("user", pa.int32()), ("day", pa.int32()), ("time", pa.float64())])
LOG_KEYS = ("role", "text", "user", "day")
NO_USER_COLUMN = 0
BLANK_USER = -1

UNFINISHED = "half-typed"
REPEATED = "repeated by one person in a day"

MAX_TYPING_PAUSE = 10  # seconds
_ONE_PERSON = 1  # the id that all blank users share, since they may be one person who signed out
_LAST_CHARACTER = "\U0010ffff"


def compute_hygiene_key(rows: pa.Table) -> Int64s:
    """Return the key that brings together one person's rows, and one text's anonymous rows."""
    keys = np.array(rows["user"], np.int64)
    anonymous = keys <= NO_USER_COLUMN
    keys[anonymous] = hash_texts(rows.select(["text"]).filter(anonymous))
    return keys


def clean_log(rows: pa.Table, public: bool) -> pa.Table:
    """Return a row for each text, user and day, with half-typed queries and repeats dropped.

    Args:
        rows: PARSED rows, grouped by `compute_hygiene_key`.
        public: Whether every row has support, whoever typed it.

    Returns:
        The same columns, with `support` in place of `time`.
    """
    rows = drop_rows(rows, _find_half_typed(rows), UNFINISHED)
    rows = _cap_daily_repeats(merge_table(LOG_KEYS, rows.drop_columns("time")))
    support = np.full(len(rows), SUPPORTED) if public else _compute_support(rows)
    return rows.append_column("support", pa.array(support))


def _is_personal(rows: pa.Table) -> Bools:
    """Return which rows are usable queries of a known person."""
    return has_role(rows, TRAIN) & (np.asarray(rows["user"]) > NO_USER_COLUMN)


def _find_half_typed(rows: pa.Table) -> Bools:
    """Return which queries their user's next one extends, within MAX_TYPING_PAUSE."""
    timed = np.flatnonzero(_is_personal(rows) & ~np.isnan(np.asarray(rows["time"])))
    typed = rows.select(["user", "time", "text"]).take(timed)
    # Clocks are coarser than typing. Sorting by text puts a prefix before what extends it.
    order = pc.sort_indices(typed, [(name, "ascending") for name in typed.column_names])
    typed = typed.take(order)

    same_user = np.diff(np.asarray(typed["user"])) == 0
    soon = np.diff(np.asarray(typed["time"])) <= MAX_TYPING_PAUSE
    followed = np.flatnonzero(same_user & soon)
    text = pc.utf8_lower(typed["text"].take(followed))
    following = pc.utf8_lower(typed["text"].take(followed + 1))
    # A text's extensions sort between itself and itself followed by the last character.
    bound = pc.binary_join_element_wise(text, _LAST_CHARACTER, "")
    is_extended = np.zeros(len(typed), np.bool_)
    is_extended[followed] = pc.and_(pc.less(text, following), pc.less(following, bound))
    # If only a space was typed, or the request was sent again, the next query decides.
    is_resent = np.zeros(len(typed), np.bool_)
    is_resent[followed] = pc.equal(text, following)

    unfinished = np.zeros(len(rows), np.bool_)
    unfinished[timed[np.asarray(order)]] = pc.fill_null_backward(
        pa.array(is_extended, mask=is_resent)
    )
    return unfinished


def _cap_daily_repeats(rows: pa.Table) -> pa.Table:
    """Return the rows with each person's count capped at one, and the repeats as a drop."""
    personal = _is_personal(rows)
    counts = np.asarray(rows["count"])
    records = np.asarray(rows["records"])
    repeats = np.where(personal, records - 1, 0)
    capped = np.where(personal, np.minimum(counts, COUNT_SCALE), counts)
    rows = replace_columns(rows, count=capped, records=records - repeats)
    return pa.concat_tables([rows, make_drops(rows.schema, Drops({REPEATED: repeats.sum()}))])


def _compute_support(rows: pa.Table) -> Int64s:
    """Return who typed each row, where a row is all of one user's uses of a text in a day."""
    users = np.asarray(rows["user"], np.int64)
    support = np.where(users == BLANK_USER, _ONE_PERSON, users)
    unknown = users == NO_USER_COLUMN
    anonymous = rows.filter(unknown)
    # Each day's occurrences are other people than another day's.
    seeds = hash_texts(anonymous) + 2 * np.asarray(anonymous["day"])
    support[unknown] = compute_occurrence_support(seeds, np.asarray(anonymous["count"]))
    support[~has_role(rows, TRAIN)] = NOBODY
    return support
