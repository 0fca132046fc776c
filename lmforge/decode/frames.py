"""What the search reads: a cost for each token at each frame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Float32s
from lmforge.core.errors import UserError

BLANK = 0
MAX_FRAMES = 15_000  # five minutes at 20 ms


class Frames(NamedTuple):
    """Natural-log costs, (frames, tokens), with infinity for what cannot be heard.

    `onsets` is the cost of a token that begins at the frame, and of blank. `holds` is the cost of
    one that goes on from the frame before. For posteriors the two are the same array.
    """

    onsets: Float32s
    holds: Float32s


def check_posteriors(shape: tuple[int, ...], dtype: np.dtype[Any], tokens: int) -> None:
    """Refuse an array that cannot be posteriors over these tokens, without seeing its values."""
    if not np.issubdtype(dtype, np.floating):
        raise UserError(f"posteriors are floating-point numbers, and these are {dtype}")
    if not (len(shape) == 2 or (len(shape) == 3 and shape[0] == 1)):
        raise UserError(
            f"posteriors have the shape (frames, tokens), and these have {shape}; "
            "save each utterance as an array of its own"
        )
    frames, columns = shape[-2:]
    if columns != tokens:
        remedy = (
            "transpose them"
            if frames == tokens
            else "name the acoustic model's own inventory with --phones or --tokens"
        )
        raise UserError(
            f"the posteriors have {columns} columns, and there are {tokens} tokens "
            f"with blank; {remedy}"
        )
    if frames > MAX_FRAMES:
        raise UserError(f"{frames:,} frames is over the limit of {MAX_FRAMES:,}; split the audio")


def from_posteriors(
    posteriors: NDArray[Any], tokens: int, columns: Sequence[int] | None = None
) -> Frames:
    """From probabilities, log-probabilities or logits.

    `columns` gives the column of each of the graph's tokens, blank first, if the orders differ.
    The one past the last stands for a token that is never heard.
    """
    check_posteriors(posteriors.shape, posteriors.dtype, tokens)
    scores = np.asarray(posteriors, np.float32).reshape(-1, tokens)
    # Logits are all but never within [0, 1] throughout, and log-probabilities only for one token.
    if scores.size and scores.min() >= 0 and scores.max() < 1.01:
        with np.errstate(divide="ignore"):
            scores = np.log(scores)
    peaks = scores.max(axis=1, keepdims=True)
    if len(broken := np.flatnonzero(~np.isfinite(peaks))):
        raise UserError(
            f"frame {broken[0] + 1} holds NaN or infinity, or gives no token any probability; "
            "check the acoustic model's output, and cut off any padding"
        )
    costs = np.ascontiguousarray(peaks - scores)
    costs += np.log(np.exp(-costs).sum(axis=1, keepdims=True))
    if columns is not None:
        costs = np.pad(costs, ((0, 0), (0, 1)), constant_values=np.inf).take(columns, axis=1)
    return Frames(costs, costs)
