"""The server's latency from the end of speech to the final result, alone and with four clients.

Clients send real speech over Vosk's protocol, at the pace of a microphone, and never say that they
have finished. So the latency includes endpointing. No other tool serves this model.
"""

import asyncio
import json
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import psutil
from websockets.asyncio.client import connect

from benchmarks.harness import LMFORGE, Bench, Row
from lmforge.audio.manifest import read_manifest
from lmforge.audio.read import read_audio
from lmforge.audio.segment import HOP, SAMPLE_RATE, frame_rms
from tools.doc_tables import ROOT

CLIPS_PER_CLIENT = 9
CHUNK_SECONDS = 0.1
TAIL_SECONDS = 1.5  # of the clip's own ending and then silence, after the speech
SPEECH_SHARE = 0.1  # speech ends with the last frame that is this loud, against the loudest


class Timing(NamedTuple):
    """What one client saw of one clip, in seconds."""

    latency: float  # from the end of speech to its final result, or infinity if none came
    lag: float  # the longest that a chunk waited for its reply
    partials: int  # how many different ones came
    speech: float


def run(bench: Bench) -> Iterator[Row]:
    clips = read_manifest(str(bench.data / "speech/yue_common_voice/test.tsv"))
    audio = [read_audio(clip.path, 60) for clip in clips[: 4 * CLIPS_PER_CLIENT]]
    bench.run(f"{LMFORGE} build {ROOT}/recipes/demo.toml -o served")
    command = f"exec {LMFORGE} serve served --port 0"
    with subprocess.Popen(
        command, shell=True, cwd=bench.work, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(line.split()[-1] for line in server.stderr if "serving at" in line)
            for clients in (1, 4):
                shares = [audio[client::4] for client in range(clients)]
                yield from _measure(psutil.Process(server.pid), address, shares)
        finally:
            server.terminate()


def _measure(
    server: psutil.Process, address: str, shares: Sequence[Sequence[np.ndarray]]
) -> Iterator[Row]:
    """Run a client for each share of the clips, all at once, and describe what they saw."""
    url = f"{address.replace('http', 'ws')}v1/stream"

    async def speak_in_turn(clips: Sequence[np.ndarray]) -> list[Timing]:
        return [await _speak(url, clip) for clip in clips]

    async def speak_together() -> list[list[Timing]]:
        return await asyncio.gather(*map(speak_in_turn, shares))

    server.cpu_percent()
    timings = [timing for client in asyncio.run(speak_together()) for timing in client]
    cores = server.cpu_percent() / 100
    latencies = [timing.latency for timing in timings]
    rate = sum(timing.partials for timing in timings) / sum(timing.speech for timing in timings)
    who = "One client" if len(shares) == 1 else f"{len(shares)} clients at once"
    yield Row(
        f"{who}: from the end of speech to the final result, {len(timings)} clips",
        f"median {statistics.median(latencies):.2f} s; slowest {max(latencies):.2f} s",
    )
    yield Row(
        f"{who}: the furthest behind real time; new partial results; the server's load",
        f"{max(timing.lag for timing in timings):.2f} s; {rate:.1f} a second; "
        f"{cores:.1f} cores and {server.memory_info().rss / 1e6:,.0f} MB",
    )


async def _speak(url: str, samples: np.ndarray) -> Timing:
    """Send one clip in real time, and time the replies."""
    levels = frame_rms(samples)
    speech = (np.flatnonzero(levels >= SPEECH_SHARE * levels.max())[-1] + 1) * HOP / SAMPLE_RATE
    count = round((speech + TAIL_SECONDS) / CHUNK_SECONDS)
    size = count * round(CHUNK_SECONDS * SAMPLE_RATE)
    pcm = (np.pad(samples, (0, size))[:size].clip(-1, 1) * 32767).astype("<i2")

    latency = np.inf
    lag = 0.0
    partials = set()
    async with connect(url, proxy=None) as socket:
        start = time.perf_counter()
        for number, chunk in enumerate(np.split(pcm, count), 1):
            captured = start + number * CHUNK_SECONDS
            await asyncio.sleep(captured - time.perf_counter())
            await socket.send(chunk.tobytes())
            reply = json.loads(await socket.recv())
            lag = max(lag, time.perf_counter() - captured)
            if reply.get("text"):
                latency = time.perf_counter() - start - speech
            elif reply.get("partial"):
                latency = np.inf  # an earlier result was not the last
                partials.add(reply["partial"])
    return Timing(latency, lag, len(partials), speech)
