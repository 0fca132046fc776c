"""Live recognition of one stream of audio.

The encoder reads a whole utterance at once, so a partial result is a decode of the utterance so
far. The final decode starts at a pause, and is usually done when the endpointer confirms it.
"""

import asyncio
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import numpy as np
import soxr

from lmforge.audio.segment import SAMPLE_RATE
from lmforge.audio.vad import Endpointer, Utterance
from lmforge.server.served_build import Recognition
from lmforge.server.service import Service
from lmforge.server.store import PCM_SCALE
from lmforge.server.workers import Lane

# From one partial result to the next, an utterance must grow by both of these. The share keeps
# the total work in proportion to its length.
MIN_GROWTH_SECONDS = 0.25
MIN_GROWTH_SHARE = 0.1
MAX_LAG_SECONDS = 1.5  # a client that outruns its partial results by this much waits for one


class Final(NamedTuple):
    """An utterance that has ended, and what was recognised in it."""

    utterance: Utterance
    recognition: Recognition


class _Decode(NamedTuple):
    start: float
    seconds: float
    future: Future[Recognition]


class Stream:
    """Takes 16-bit mono PCM in chunks of any size, and gives partial and final results.

    Attributes:
        seconds: How much audio it has taken.
    """

    def __init__(self, service: Service, sample_rate: float) -> None:
        self.seconds = 0.0
        self._service = service
        self._sample_rate = sample_rate
        self._resampler = soxr.ResampleStream(sample_rate, SAMPLE_RATE, 1)
        self._endpointer = Endpointer()
        self._odd_byte = b""
        self._decodes: list[_Decode] = []  # of the current utterance, the shortest first

    @property
    def partial(self) -> str:
        """The latest text of the current utterance."""
        for _, _, future in reversed(self._decodes):
            if future.done() and not future.cancelled():
                return future.result().best.text
        return ""

    async def accept(self, pcm: bytes) -> list[Final]:
        """Take more audio, and return the results of the utterances that end within it."""
        ended = await asyncio.to_thread(self._find_endpoints, pcm)
        finals = [await self._finalize(utterance) for utterance in ended]
        utterance = self._endpointer.peek()
        if utterance:
            await self._decode_ahead(utterance)
        return finals

    async def finish(self) -> list[Final]:
        """End the current utterance now, and return its result if there is one."""
        ended = self._find_endpoints(b"", is_last=True) + self._endpointer.flush()
        self._resampler.clear()
        return [await self._finalize(utterance) for utterance in ended]

    def cancel(self) -> None:
        """Drop the decodes that have not started."""
        for decode in self._decodes:
            decode.future.cancel()

    def _find_endpoints(self, pcm: bytes, is_last: bool = False) -> list[Utterance]:
        pcm = self._odd_byte + pcm
        count = len(pcm) // 2
        self._odd_byte = pcm[2 * count :]
        self.seconds += count / self._sample_rate
        samples = np.frombuffer(pcm, "<i2", count) / np.float32(PCM_SCALE)
        return self._endpointer.accept(self._resampler.resample_chunk(samples, is_last))

    async def _decode_ahead(self, utterance: Utterance) -> None:
        """Start the final decode at a pause, and otherwise a partial one if it is due."""
        workers = self._service.workers
        if self._endpointer.is_paused:
            self._decode(utterance, workers.finals)
            return
        last = self._decodes[-1] if self._decodes else None
        growth = utterance.seconds - (last.seconds if last else 0.0)
        is_due = growth >= max(MIN_GROWTH_SECONDS, MIN_GROWTH_SHARE * utterance.seconds)
        if last and not last.future.done():
            if growth > MAX_LAG_SECONDS:
                await asyncio.wrap_future(last.future)
        elif is_due and workers.has_time_for_partial:
            self._decode(utterance, workers.partials)

    async def _finalize(self, utterance: Utterance) -> Final:
        future = self._decode(utterance, self._service.workers.finals)
        recognition = await asyncio.wrap_future(future)
        self._decodes.clear()
        return Final(utterance, recognition)

    def _decode(self, utterance: Utterance, lane: Lane) -> Future[Recognition]:
        """Return the decode of an utterance, and start it unless that has been done."""
        span = (utterance.start, utterance.seconds)
        if not self._decodes or self._decodes[-1][:2] != span:
            self.cancel()
            job = partial(self._service.build.transcribe, utterance.samples, utterance.start)
            self._decodes.append(_Decode(*span, lane.submit(job)))
        return self._decodes[-1].future
