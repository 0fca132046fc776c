"""The input of the search: the acoustic cost of each token at each frame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError, option

BLANK = 0
MAX_FRAMES = 15_000  # five minutes at 20 ms
NAME_THE_INVENTORY = (
    "name the acoustic model's own inventory with " + option("phones") + " or " + option("tokens")
)


class Emissions(NamedTuple):
    """Acoustic costs in nats, of shape (frames, tokens), with infinity for an impossible token.

    For posteriors, the two arrays are the same.

    Attributes:
        entry_costs: The cost of a token that begins at the frame, and of the blank.
        self_loop_costs: The cost of a token that continues from the frame before.
    """

    entry_costs: Float32s
    self_loop_costs: Float32s


def check_posteriors(shape: tuple[int, ...], dtype: np.dtype[Any], num_tokens: int) -> None:
    """Check from its header alone that an array can be posteriors over so many tokens.

    Args:
        shape: The array's shape, which must be (frames, tokens) or (1, frames, tokens).
        dtype: The array's type.
        num_tokens: The number of tokens, with the blank.

    Raises:
        InputError: The type or the shape is wrong, or there are over MAX_FRAMES frames.
    """
    if not np.issubdtype(dtype, np.floating):
        raise InputError(f"posteriors are floating-point numbers, and these are {dtype}")
    if not (len(shape) == 2 or (len(shape) == 3 and shape[0] == 1)):
        raise InputError(
            f"posteriors have the shape (frames, tokens), and these have {shape}; "
            "save each utterance as an array of its own"
        )
    num_frames, num_columns = shape[-2:]
    if num_columns != num_tokens:
        remedy = "transpose them" if num_frames == num_tokens else NAME_THE_INVENTORY
        raise InputError(
            f"the posteriors have {num_columns} columns, and there are {num_tokens} tokens "
            "with blank; " + remedy
        )
    if num_frames > MAX_FRAMES:
        raise InputError(
            f"{num_frames:,} frames is over the limit of {MAX_FRAMES:,}; split the audio"
        )


def make_emissions(
    posteriors: NDArray[Any],
    num_tokens: int,
    columns: Sequence[int] | None = None,
    tag_columns: Sequence[int] = (),
) -> Emissions:
    """Convert CTC probabilities, log-probabilities or logits to normalised costs.

    Args:
        posteriors: An array of shape (frames, tokens) or (1, frames, tokens).
        num_tokens: The number of columns that it must have.
        columns: The column of each of the graph's tokens, blank first, if the orders differ.
            The column `num_tokens` stands for a token that the model lacks.
        tag_columns: Columns that are not spoken, whose probability is added to the blank's.

    Returns:
        The costs, in the order of the graph's tokens.

    Raises:
        InputError: The type or the shape is wrong, or a frame is not a distribution.
    """
    check_posteriors(posteriors.shape, posteriors.dtype, num_tokens)
    scores = np.asarray(posteriors, np.float32).reshape(-1, num_tokens)
    # Logits are all but never within [0, 1] throughout, and log-probabilities only for one token.
    if scores.size and scores.min() >= 0 and scores.max() < 1.01:
        with np.errstate(divide="ignore"):
            scores = np.log(scores)
    peaks = scores.max(axis=1, keepdims=True)
    bad_frames = np.flatnonzero(~np.isfinite(peaks))
    if len(bad_frames):
        raise InputError(
            f"frame {bad_frames[0] + 1} holds NaN or infinity, or gives no token any probability; "
            "check the acoustic model's output, and cut off any padding"
        )
    costs = np.ascontiguousarray(peaks - scores)
    costs += np.log(np.exp(-costs).sum(axis=1, keepdims=True))
    if tag_columns:
        blank = BLANK if columns is None else columns[BLANK]
        costs[:, blank] = -np.logaddexp.reduce(-costs[:, [blank, *tag_columns]], axis=1)
    if columns is not None:
        costs = np.pad(costs, ((0, 0), (0, 1)), constant_values=np.inf).take(columns, axis=1)
    return Emissions(costs, costs)
