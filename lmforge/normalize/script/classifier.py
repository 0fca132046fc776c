"""Logistic regressions that choose, by its context, which character a typed one stands for.

A *context* is a fixed number of characters, as a row of code points: the neighbours of the typed
character, and then letters that describe its line. A *feature* is some of them, picked by a
template: with the context 我哋食左飯未呀, "{2}*{4}" gives the feature 食*飯. Training and the files
know a feature by that name. Scoring knows it by a hash that is linear in its code points, so one
matrix product gives the hashes of all the features of a batch.
"""

import gzip
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Int64s
from lmforge.core.hashing import GOLDEN
from lmforge.normalize.batches import CodePoints, from_code_points
from lmforge.normalize.script.variants import TABLES

WEIGHT_UNIT = 0.1  # weights are stored as whole multiples of this, in nats
ABSENT = "\0"  # in a context, a description that does not apply

Hashes = NDArray[np.uint64]

_MAX_NAME_LENGTH = 5
_MULTIPLIERS = np.full(_MAX_NAME_LENGTH, GOLDEN, np.uint64).cumprod(dtype=np.uint64)


def _hash_names(names: Sequence[str]) -> Hashes:
    """Return each feature's polynomial hash. `ABSENT` at the end of a name adds nothing to it."""
    codes = np.array(names, f"U{_MAX_NAME_LENGTH}").view(np.uint32)
    hashes: Hashes = codes.reshape(-1, _MAX_NAME_LENGTH).astype(np.uint64) @ _MULTIPLIERS
    return hashes


class FeatureSet:
    """The features of contexts of one layout.

    Args:
        width: The number of characters in a context.
        templates: A format string for each feature, whose fields are the context's columns.
    """

    def __init__(self, width: int, templates: Sequence[str]) -> None:
        self.width = width
        self._templates = templates
        self._constants = _hash_names(self._fill(np.zeros(width, np.uint32)))
        units = [_hash_names(self._fill(unit)) for unit in np.eye(width, dtype=np.uint32)]
        self._multipliers = np.array(units) - self._constants

    def name(self, context: CodePoints) -> list[str]:
        """Return the names of one context's features."""
        names = (name.rstrip(ABSENT) for name in self._fill(context))
        return [name for name in names if name]

    def hash(self, contexts: CodePoints) -> Hashes:
        """Return the hashes [context, feature] of the contexts' features."""
        return contexts.astype(np.uint64) @ self._multipliers + self._constants

    def _fill(self, context: CodePoints) -> list[str]:
        characters = from_code_points(context)
        return [template.format(*characters) for template in self._templates]


class Classifier:
    """One character's weights: for each feature, those of its later candidates against its first.

    Args:
        row: Cells parted by tabs. Each has weights with commas between, and then the names of the
            features that have those weights.
    """

    def __init__(self, row: str) -> None:
        cells = [cell.partition(" ") for cell in row.split("\t")]
        weights = np.array([values.split(",") for values, _, _ in cells], np.int32)
        sizes = [names.count(" ") + 1 for _, _, names in cells]
        hashes = _hash_names(" ".join([names for _, _, names in cells]).split(" "))
        order = hashes.argsort()
        self._hashes = hashes[order]
        self._weights = weights.repeat(sizes, axis=0)[order].T.copy()

    def score(self, features: Hashes) -> Int64s:
        """Return the log odds [later candidate, context] against the first, in `WEIGHT_UNIT`s."""
        rows = self._hashes[:-1].searchsorted(features)
        is_known = self._hashes.take(rows) == features
        log_odds: Int64s = (self._weights.take(rows, axis=1) * is_known).sum(axis=2)
        return log_odds


@cache
def load_classifier(table: str, typed: str) -> Classifier:
    """Return a typed character's classifier, from the shipped table "script" or "homophone"."""
    return Classifier(_load_rows(table)[typed])


@cache
def _load_rows(table: str) -> dict[str, str]:
    """Return each character's row of a table of weights, still unparsed."""
    text = gzip.decompress((TABLES / f"{table}_weights.tsv.gz").read_bytes()).decode()
    return {line[0]: line[2:] for line in text.removesuffix("\n").split("\n")}


def group_by_character(typed: CodePoints) -> list[tuple[str, Int64s]]:
    """Return each distinct character, with the indices at which it occurs."""
    order = typed.argsort()
    ordered = typed[order]
    changes = (ordered[1:] != ordered[:-1]).nonzero()[0] + 1
    edges = [0, *changes.tolist(), len(typed)] if len(typed) else []
    return [(chr(ordered[start]), order[start:end]) for start, end in pairwise(edges)]
