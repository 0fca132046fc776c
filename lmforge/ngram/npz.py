"""Store a model as plain arrays, which load far faster than ARPA and never through pickle."""

from collections.abc import Mapping
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from lmforge.core.errors import ArtifactError
from lmforge.core.vocabulary import SPECIAL_WORDS, Vocabulary
from lmforge.ngram.model import HistoryProbs, Level, NgramModel

FORMAT = 1

# The stored name and type of each field of a Level. The names are part of the format.
_COLUMNS = {
    "histories": ("contexts", np.int32),
    "suffixes": ("suffixes", np.int32),
    "words": ("words", np.int32),
    "logprobs": ("logprobs", np.float32),
    "backoffs": ("backoffs", np.float32),
}
_HISTORY_PROBS = "masses"


def save_model(model: NgramModel, file: IO[bytes], history_probs: HistoryProbs = ()) -> None:
    """Write a model or a shard as an .npz archive. The same model gives the same bytes."""
    arrays: dict[str, Any] = {
        "format": np.array(FORMAT),
        "order": np.array(model.order),
        "vocabulary": np.frombuffer("\n".join(model.vocabulary.words).encode(), np.uint8),
    }
    for order, level in enumerate(model.levels, 1):
        for field, (stored_name, _) in _COLUMNS.items():
            arrays[f"{stored_name}{order}"] = getattr(level, field)
    for order, probs in enumerate(history_probs, 1):
        arrays[f"{_HISTORY_PROBS}{order}"] = probs
    np.savez(file, **arrays)


def load_model(file: IO[bytes], name: str) -> NgramModel:
    """Return the model that `save_model` wrote. `name` stands for the file in errors.

    Raises:
        ArtifactError: The file is damaged, or in a later format.
    """
    model, _ = load_with_history_probs(file, name)
    return model


def load_with_history_probs(file: IO[bytes], name: str) -> tuple[NgramModel, HistoryProbs]:
    """Return a model as `load_model` does, and the history probabilities saved with it, if any."""
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT:
                raise ArtifactError("a later lmforge wrote this model; upgrade to read it", name)
            model = _read_model(arrays)
            keys = (f"{_HISTORY_PROBS}{order}" for order in range(1, model.order))
            return model, tuple(arrays[key] for key in keys if key in arrays)
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise ArtifactError("this model is damaged; copy or build it again", name) from None


def _read_model(arrays: Mapping[str, NDArray[Any]]) -> NgramModel:
    """Return the model in an archive, or raise ValueError. Kernels trust what is checked here."""
    words = tuple(arrays["vocabulary"].tobytes().decode().split("\n"))
    levels: list[Level] = []
    for order in range(1, int(arrays["order"]) + 1):
        level = Level(**{field: arrays[f"{name}{order}"] for field, (name, _) in _COLUMNS.items()})
        rows = level.words.size if levels else len(words)
        for field, (_, dtype) in _COLUMNS.items():
            column = getattr(level, field)
            if column.dtype != dtype or column.shape != (rows,):
                raise ValueError(f"the {field} of order {order} have the wrong type or shape")
        rows_below = len(levels[-1]) if levels else 1
        _check_range(level.histories, rows_below)
        _check_range(level.suffixes, rows_below)
        _check_range(level.words, len(words))
        levels.append(level)
    if not levels or words[: len(SPECIAL_WORDS)] != SPECIAL_WORDS:
        raise ValueError("there are no unigrams")
    return NgramModel(Vocabulary(words), tuple(levels))


def _check_range(indices: NDArray[np.int32], limit: int) -> None:
    if indices.min(initial=0) < 0 or indices.max(initial=-1) >= limit:
        raise ValueError("an index is out of range")
