"""Run an acoustic model over clips, to give the posteriors that the decoder reads."""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmforge.audio.manifest import Clip
from lmforge.audio.segment import HOP, SAMPLE_RATE, is_silent, split_windows
from lmforge.core.arrays import Float32s, Float64s
from lmforge.core.errors import UserError
from lmforge.core.threads import map_in_order
from lmforge.decode.columns import ColumnMap
from lmforge.decode.emissions import Emissions

if TYPE_CHECKING:
    from lmforge.acoustic.model import AcousticModel

MAX_AUDIO_SECONDS = 2 * 3600  # of a file or an array to transcribe
MAX_UTTERANCE_SECONDS = 120  # longer audio is cut at pauses, into segments that are decoded apart


class SegmentPosteriors(NamedTuple):
    """The acoustic model's output for a stretch of a clip that is decoded as one utterance."""

    posteriors: NDArray[np.float16]  # natural logs, (frames, tokens)
    times: Float64s  # seconds into the clip: each frame's start, and then the last one's end


class ClipPosteriors(NamedTuple):
    """A clip with its posteriors. It has no segments if it is silent, or if there is an `error`."""

    clip: Clip
    segments: list[SegmentPosteriors]
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    error: str | None = None

    def make_emissions(self, column_map: ColumnMap) -> Emissions:
        """Return the emissions of a clip that lasts at most MAX_UTTERANCE_SECONDS."""
        if not self.segments:
            silence = np.empty((0, len(column_map.names)), np.float16)
            return column_map.make_emissions(silence)
        [segment] = self.segments
        return column_map.make_emissions(segment.posteriors)


def compute_posteriors(
    model: "AcousticModel", clips: Iterable[Clip], max_seconds: int
) -> Iterator[ClipPosteriors]:
    """Yield each clip's posteriors in order, computing one clip on each core.

    A clip that cannot be read, or lasts over `max_seconds`, has an `error` and stops no other.
    """
    unwanted = Event()
    try:
        yield from map_in_order(partial(_compute_clip, model, max_seconds, unwanted), clips)
    finally:
        unwanted.set()  # or Ctrl-C would wait for hours of audio


def compute_segments(model: "AcousticModel", samples: Float32s) -> Iterator[SegmentPosteriors]:
    """Cut 16 kHz audio into segments, and yield the posteriors of each that is not silent."""
    for first_frame, segment in split_windows(samples, MAX_UTTERANCE_SECONDS):
        if not is_silent(segment):
            posteriors, times = model.compute_posteriors(segment)
            offset = first_frame * HOP / SAMPLE_RATE
            yield SegmentPosteriors(posteriors.astype(np.float16), times + offset)


def _compute_clip(
    model: "AcousticModel", max_seconds: int, unwanted: Event, clip: Clip
) -> ClipPosteriors:
    from lmforge.acoustic.hub import use_one_thread
    from lmforge.audio.read import read_audio

    use_one_thread()
    start = time.thread_time()
    try:
        samples = read_audio(clip.path, max_seconds, clip.start, clip.end)
    except UserError as error:
        return ClipPosteriors(clip, [], error=str(error))
    segments = []
    for segment in compute_segments(model, samples):
        if unwanted.is_set():
            break
        segments.append(segment)
    return ClipPosteriors(clip, segments, len(samples) / SAMPLE_RATE, time.thread_time() - start)
