"""Voice activity detection with Silero's model, and an endpointer on top of it."""

from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from typing import NamedTuple

import numpy as np
import onnxruntime

from lmforge.audio.segment import SAMPLE_RATE, WINDOW_SECONDS
from lmforge.core.arrays import Float32s
from lmforge.core.errors import MissingDependency

FRAME = 512  # samples: 32 ms
PAUSE_FRAMES = 7  # the silence that stays at the end of an utterance
ENDPOINT_FRAMES = 20  # the silence that ends one

_MODEL_FILE = "silero_vad/data/silero_vad_16k_sequence.onnx"
_CONTEXT = 64  # samples of the frame before, which the model also reads
_LEAD_FRAMES = 14  # kept before the onset, which the model notices late
_MIN_SPEECH_FRAMES = 3  # less is a click
_MAX_FRAMES = int(WINDOW_SECONDS * SAMPLE_RATE) // FRAME
_ONSET_PROBABILITY = 0.5
_OFFSET_PROBABILITY = 0.35


@cache
def load_vad_model() -> onnxruntime.InferenceSession:
    """Return the model in the package silero-vad, whose own wrappers cannot stream blocks."""
    try:
        path = distribution("silero-vad").locate_file(_MODEL_FILE)
    except PackageNotFoundError:
        problem = "endpointing needs silero-vad: install lmforge with its extra, [audio]"
        raise MissingDependency(problem) from None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


class VoiceActivityDetector:
    """Cuts one stream of 16 kHz audio into frames, and gives each one's probability of speech."""

    def __init__(self) -> None:
        self._pending = np.zeros(_CONTEXT, np.float32)
        self._state = dict.fromkeys("hc", np.zeros((1, 1, 128), np.float32))

    def accept(self, samples: Float32s) -> list[tuple[Float32s, float]]:
        """Return the frames that these samples complete, with their probabilities."""
        self._pending = np.concatenate([self._pending, samples])
        if len(self._pending) < _CONTEXT + FRAME:
            return []
        rows = np.lib.stride_tricks.sliding_window_view(self._pending, _CONTEXT + FRAME)[::FRAME]
        self._pending = self._pending[len(rows) * FRAME :]
        probabilities, self._state["h"], self._state["c"] = load_vad_model().run(
            ["speech_probs", "hn", "cn"], {"input": np.ascontiguousarray(rows), **self._state}
        )
        return list(zip(rows[:, _CONTEXT:], probabilities.ravel().tolist(), strict=True))


class Utterance(NamedTuple):
    """A stretch of speech with a little silence on each side, and its start in the stream."""

    samples: Float32s
    start: float  # seconds

    @property
    def seconds(self) -> float:
        """Its length."""
        return len(self.samples) / SAMPLE_RATE


class Endpointer:
    """Finds the utterances in one stream of 16 kHz audio, however it is cut into chunks.

    An utterance ends after ENDPOINT_FRAMES of silence, or when it fills the encoder's window. It
    stops growing earlier, at a pause of PAUSE_FRAMES, so decoding need not wait for the endpoint.
    """

    def __init__(self) -> None:
        self._detector = VoiceActivityDetector()
        self._frames: list[Float32s] = []
        self._position = 0  # frames since the stream began
        self._speech_frames = 0
        self._silent_frames = 0  # since the last speech

    @property
    def is_paused(self) -> bool:
        """Whether the current utterance is complete, unless the speaker goes on."""
        return self._silent_frames >= PAUSE_FRAMES

    def accept(self, samples: Float32s) -> list[Utterance]:
        """Take more audio, and return the utterances that end within it."""
        ended = []
        for frame, probability in self._detector.accept(samples):
            self._frames.append(frame)
            self._position += 1
            is_speaking = self._speech_frames and not self._silent_frames
            if probability >= (_OFFSET_PROBABILITY if is_speaking else _ONSET_PROBABILITY):
                self._speech_frames += 1
                self._silent_frames = 0
            elif self._speech_frames:
                self._silent_frames += 1
            else:
                del self._frames[:-_LEAD_FRAMES]
            if self._silent_frames >= ENDPOINT_FRAMES or len(self._frames) >= _MAX_FRAMES:
                ended += self.flush()
        return ended

    def peek(self) -> Utterance | None:
        """Return the current utterance so far, or None if nobody has spoken."""
        if self._speech_frames < _MIN_SPEECH_FRAMES:
            return None
        start = (self._position - len(self._frames)) * FRAME / SAMPLE_RATE
        return Utterance(np.concatenate(self._frames[: self._count_frames()]), start)

    def flush(self) -> list[Utterance]:
        """End the current utterance now, and return it if there is one."""
        utterance = self.peek()
        del self._frames[: self._count_frames()]
        self._speech_frames = 0
        self._silent_frames = 0
        return [utterance] if utterance else []

    def _count_frames(self) -> int:
        """Return the length of the current utterance, without the silence beyond a pause."""
        return len(self._frames) - max(self._silent_frames - PAUSE_FRAMES, 0)
