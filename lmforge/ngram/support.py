"""Support: whether at least three people typed a text, a word or an n-gram.

Only "at least three" matters, so a set of people fits in one int64. It is NOBODY, one or two 31-bit
person ids packed side by side with the smaller above, or SUPPORTED. Merging is the union of sets.
So, like a sum, it gives the same result in any order, and on any engine.

Ids are hashes. Two people who share one count as one, which errs towards withholding.
"""

import numpy as np

from lmforge.core.arrays import Int32s, Int64s, kernel
from lmforge.core.batch import COUNT_SCALE

MIN_PEOPLE = 3
NOBODY = 0
SUPPORTED = -1

_ID_BITS = 31
_MAX_ID = (1 << _ID_BITS) - 1


def to_person_ids(hashes: Int64s) -> Int64s:
    """Return an id above zero for each hash of a user. An id is also that one person's support."""
    return hashes % _MAX_ID + 1


def compute_occurrence_support(text_hashes: Int64s, counts: Int64s) -> Int64s:
    """Return the support of texts whose users are unknown, taking each occurrence for a person.

    Args:
        text_hashes: A hash of each distinct text, from which its people's ids are made.
        counts: The texts' fixed-point counts. A count below one stands for one occurrence.
    """
    support = to_person_ids(text_hashes)
    repeated = np.flatnonzero(counts >= 2 * COUNT_SCALE)
    merge_support(support, repeated, to_person_ids(text_hashes[repeated] + 1))
    support[counts >= MIN_PEOPLE * COUNT_SCALE] = SUPPORTED
    return support


def group_support(size: int, groups: Int32s | Int64s, support: Int64s) -> Int64s:
    """Return the merged support of each of `size` groups, where support[i] is in groups[i]."""
    totals = np.full(size, NOBODY, np.int64)
    merge_support(totals, groups, support)
    return totals


def merge_support(totals: Int64s, rows: Int32s | Int64s, support: Int64s) -> None:
    """Merge support[i] into totals[rows[i]], in place."""
    # Writable and contiguous, so that Numba compiles one version for all callers.
    wide_rows = np.require(rows, np.int64, ("C", "W"))
    _merge(totals, wide_rows, np.require(support, np.int64, ("C", "W")))


@kernel
def _merge(totals: Int64s, rows: Int64s, support: Int64s) -> None:
    def add_person(people: int, person: int) -> int:
        if people == SUPPORTED or person == NOBODY:
            return people
        first = people >> _ID_BITS
        second = people & _MAX_ID
        if person in (first, second):
            return people
        if first != NOBODY:
            return SUPPORTED
        return min(person, second) << _ID_BITS | max(person, second)

    for i in range(len(rows)):
        people = SUPPORTED
        if support[i] != SUPPORTED:
            people = add_person(totals[rows[i]], support[i] >> _ID_BITS)
            people = add_person(people, support[i] & _MAX_ID)
        totals[rows[i]] = people
