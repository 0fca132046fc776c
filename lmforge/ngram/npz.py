"""A model as plain arrays, which load far faster than ARPA and never through pickle."""

from collections.abc import Mapping
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from lmforge.core.errors import located
from lmforge.core.vocabulary import SPECIAL_WORDS, Vocabulary
from lmforge.ngram.model import HistoryProbs, Level, NgramModel

FORMAT = 1

_COLUMNS = ["contexts", "suffixes", "words", "logprobs", "backoffs"]
_TYPES = [np.dtype(name) for name in ("int32", "int32", "int32", "float32", "float32")]


def save_model(model: NgramModel, file: IO[bytes], history_probs: HistoryProbs = ()) -> None:
    """Write a model or a shard as an .npz archive. The same model gives the same bytes."""
    arrays: dict[str, Any] = {
        "format": np.array(FORMAT),
        "order": np.array(model.order),
        "vocabulary": np.frombuffer("\n".join(model.vocabulary.words).encode(), np.uint8),
    }
    for order, level in enumerate(model.levels, 1):
        arrays |= {f"{c}{order}": a for c, a in zip(_COLUMNS, vars(level).values(), strict=True)}
    arrays |= {f"masses{order}": mass for order, mass in enumerate(history_probs, 1)}
    np.savez(file, **arrays)


def load_model(file: IO[bytes], name: str) -> NgramModel:
    return load_with_history_probs(file, name)[0]


def load_with_history_probs(file: IO[bytes], name: str) -> tuple[NgramModel, HistoryProbs]:
    try:
        with np.load(file, allow_pickle=False) as arrays:
            if arrays["format"] > FORMAT:
                raise located("a later lmforge wrote this model; upgrade to read it", name)
            model = _model(arrays)
            names = (f"masses{order}" for order in range(1, model.order))
            return model, tuple(arrays[name] for name in names if name in arrays)
    except (BadZipFile, EOFError, KeyError, ValueError):
        raise located("this model is damaged; copy or build it again", name) from None


def _model(arrays: Mapping[str, NDArray[Any]]) -> NgramModel:
    words = tuple(arrays["vocabulary"].tobytes().decode().split("\n"))
    levels: list[Level] = []
    for order in range(1, int(arrays["order"]) + 1):
        columns = [arrays[f"{column}{order}"] for column in _COLUMNS]
        # Kernels do not check their indices, so these are checked here.
        below = len(levels[-1]) if levels else 1
        in_range = all(
            ids.min(initial=0) >= 0 and ids.max(initial=-1) < limit
            for ids, limit in zip(columns, (below, below, len(words)), strict=False)
        )
        rows = len(columns[0]) if levels else len(words)
        if not in_range or [(c.dtype, c.shape) for c in columns] != [(t, (rows,)) for t in _TYPES]:
            raise ValueError(f"order {order} is not a level")
        levels.append(Level(*columns))
    if not levels or words[: len(SPECIAL_WORDS)] != SPECIAL_WORDS:
        raise ValueError("no unigrams")
    return NgramModel(Vocabulary(words), tuple(levels))
