"""Run an acoustic model over clips, to give the posteriors that the decoder reads."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.audio.manifest import Clip
from lmforge.core.arrays import Float64s
from lmforge.core.errors import UserError
from lmforge.core.threads import ordered_map
from lmforge.decode.columns import Layout
from lmforge.decode.emissions import Frames, from_posteriors

if TYPE_CHECKING:
    from lmforge.acoustic.model import AcousticModel

UTTERANCE_SECONDS = 120  # longer audio is cut at pauses, and decoded part by part


class Part(NamedTuple):
    """The acoustic model's output for a stretch of a clip that is decoded as one utterance."""

    posteriors: NDArray[np.float16]  # natural logs, (frames, tokens)
    times: Float64s  # seconds into the clip: each frame's start, and then the last one's end

    def frames(self, layout: Layout) -> Frames:
        """Return the posteriors as the decoder takes them."""
        return from_posteriors(self.posteriors, len(layout.names), layout.columns)


class Sound(NamedTuple):
    """A clip with its posteriors. It has no parts if it is silent, or if there is an `error`."""

    clip: Clip
    parts: list[Part]
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    error: str | None = None


def hear(model: "AcousticModel", clips: Iterable[Clip], most_seconds: int) -> Iterator[Sound]:
    """Yield each clip's posteriors in order, computing one clip on each core.

    A clip that cannot be read, or lasts over `most_seconds`, has an `error` and stops no other.
    """
    unwanted = Event()
    try:
        yield from ordered_map(partial(_hear, model, most_seconds, unwanted), clips)
    finally:
        unwanted.set()  # or Ctrl-C would wait for hours of audio


def _hear(model: "AcousticModel", most_seconds: int, unwanted: Event, clip: Clip) -> Sound:
    from lmforge.acoustic.hub import on_one_core
    from lmforge.audio.read import read_audio
    from lmforge.audio.segment import HOP, RATE, is_silent, windows

    on_one_core()
    start = time.thread_time()
    try:
        samples = read_audio(clip.path, most_seconds, clip.start, clip.end)
    except UserError as error:
        return Sound(clip, [], error=str(error))
    parts = []
    for frame, part in windows(samples, UTTERANCE_SECONDS):
        if not (unwanted.is_set() or is_silent(part)):
            posteriors, times = model.posteriors(part)
            parts.append(Part(posteriors.astype(np.float16), times + frame * HOP / RATE))
    return Sound(clip, parts, len(samples) / RATE, time.thread_time() - start)
