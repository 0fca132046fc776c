"""Run an acoustic model over clips, to give the frames that the decoder reads."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial
from threading import Event
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from lmforge.audio.manifest import Clip
from lmforge.audio.segment import HOP, SAMPLE_RATE, is_silent, split_windows
from lmforge.core.arrays import Float32s, Float64s
from lmforge.core.cpu_time import measure_cpu_time
from lmforge.core.errors import UserError
from lmforge.core.threads import map_in_order

MAX_AUDIO_SECONDS = 2 * 3600  # of a file or an array to transcribe
MAX_UTTERANCE_SECONDS = 120  # longer audio is cut at pauses, into segments that are decoded apart


class FrameModel(Protocol):
    """An acoustic model, as far as it runs without a build."""

    def compute_frames(self, samples: Float32s) -> tuple[Float32s, Float64s]:
        """Return the `frames` and `times` of `SegmentFrames`, for 16 kHz audio."""


class SegmentFrames(NamedTuple):
    """The acoustic model's output for a stretch of a clip that is decoded as one utterance."""

    frames: NDArray[np.float16]  # a row for each: CTC log-posteriors, or a GMM-HMM's features
    times: Float64s  # seconds into the clip: each frame's start, and then the last one's end


class ClipFrames(NamedTuple):
    """A clip with its frames. It has no segments if it is silent, or if there is an `error`."""

    clip: Clip
    segments: list[SegmentFrames]
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    error: str | None = None

    @property
    def frames(self) -> NDArray[np.float16]:
        """The frames of a clip that lasts at most MAX_UTTERANCE_SECONDS."""
        if not self.segments:
            return np.empty((0, 0), np.float16)
        [segment] = self.segments
        return segment.frames


def compute_frames(
    model: FrameModel, clips: Iterable[Clip], max_seconds: int
) -> Iterator[ClipFrames]:
    """Yield each clip's frames in order, computing one clip on each core.

    A clip that cannot be read, or lasts over `max_seconds`, has an `error` and stops no other.
    """
    unwanted = Event()
    try:
        yield from map_in_order(partial(_compute_clip, model, max_seconds, unwanted), clips)
    finally:
        unwanted.set()  # or Ctrl-C would wait for hours of audio


def compute_segments(model: FrameModel, samples: Float32s) -> Iterator[SegmentFrames]:
    """Cut 16 kHz audio into segments, and yield the frames of each that is not silent."""
    for first_frame, segment in split_windows(samples, MAX_UTTERANCE_SECONDS):
        if not is_silent(segment):
            frames, times = model.compute_frames(segment)
            offset = first_frame * HOP / SAMPLE_RATE
            yield SegmentFrames(frames.astype(np.float16), times + offset)


def use_one_thread() -> None:
    """Limit PyTorch, if a model has loaded it, to one core in this thread.

    A clip on each core is the fastest split.
    """
    if torch := sys.modules.get("torch"):
        torch.get_num_threads()  # a thread's first call would otherwise undo the next
        torch.set_num_threads(1)


def _compute_clip(model: FrameModel, max_seconds: int, unwanted: Event, clip: Clip) -> ClipFrames:
    from lmforge.audio.read import read_audio

    use_one_thread()
    start = measure_cpu_time()
    try:
        samples = read_audio(clip.path, max_seconds, clip.start, clip.end)
    except UserError as error:
        return ClipFrames(clip, [], error=str(error))
    segments = []
    for segment in compute_segments(model, samples):
        if unwanted.is_set():
            break
        segments.append(segment)
    return ClipFrames(clip, segments, len(samples) / SAMPLE_RATE, measure_cpu_time() - start)
