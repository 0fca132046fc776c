"""OpenAI's transcription API."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Form, Request, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, PlainTextResponse, Response

from lmforge.audio.segment import HOP, SAMPLE_RATE, split_windows
from lmforge.core.errors import UserError
from lmforge.decode.alignment import WordTiming
from lmforge.server.limits import MAX_AUDIO_SECONDS
from lmforge.server.served_build import Recognition, ServedBuild, join_recognitions
from lmforge.server.service import SpeechService
from lmforge.server.uploads import decode_upload

MAX_SEGMENT_SECONDS = 7.0  # the longest that a subtitle should stay on the screen

_LANGUAGES = {"yue": "cantonese", "cmn": "chinese", "en": "english"}  # as Whisper names them
_CLIENT_GONE = 499

router = APIRouter()


class Segment(NamedTuple):
    """A subtitle: its times in seconds, and its text in written form."""

    start: float
    end: float
    text: str


@router.post("/v1/audio/transcriptions")
async def transcribe(
    request: Request,
    service: SpeechService,
    file: UploadFile,
    response_format: Annotated[
        Literal["json", "text", "srt", "vtt", "verbose_json"], Form()
    ] = "json",
    stream: Annotated[bool, Form()] = False,
) -> Response:
    """Transcribe a file. `model`, `language`, `prompt` and `temperature` are ignored."""
    if stream:
        raise UserError("`stream` is not supported; the WebSocket at /v1/stream gives live results")
    build = service.build
    samples = await run_in_threadpool(decode_upload, file.file, MAX_AUDIO_SECONDS)
    parts = []
    for frame, window in split_windows(samples):  # a job each, so that uploads take turns
        if await request.is_disconnected():
            return Response(status_code=_CLIENT_GONE)
        job = partial(build.transcribe, window, frame * HOP / SAMPLE_RATE)
        parts.append(await asyncio.wrap_future(service.workers.uploads.submit(job)))
    recognition = join_recognitions(parts)
    stored = await service.keep_search(samples, recognition)

    if response_format == "json":
        return JSONResponse({"text": recognition.best.text, **stored})
    if response_format == "text":
        return PlainTextResponse(f"{recognition.best.text}\n")
    segments = [segment for part in parts for segment in _make_segments(part)]
    if response_format == "verbose_json":
        details = _format_details(build, recognition, segments, len(samples) / SAMPLE_RATE)
        return JSONResponse(details | stored)
    return PlainTextResponse(format_subtitles(segments, response_format))


def split_at_pauses(words: Sequence[WordTiming]) -> list[Sequence[WordTiming]]:
    """Cut words at their longest pauses, until no run lasts over MAX_SEGMENT_SECONDS."""
    if len(words) < 2 or words[-1].end - words[0].start <= MAX_SEGMENT_SECONDS:
        return [words] if words else []
    cut = max(range(1, len(words)), key=lambda index: words[index].start - words[index - 1].end)
    return split_at_pauses(words[:cut]) + split_at_pauses(words[cut:])


def format_subtitles(segments: Sequence[Segment], kind: str) -> str:
    """Return an "srt" or a "vtt" file."""
    header, point = ("WEBVTT\n\n", ".") if kind == "vtt" else ("", ",")

    def format_time(time: float) -> str:
        seconds, milliseconds = divmod(round(1000 * time), 1000)
        minutes, seconds = divmod(seconds, 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours:02}:{minutes:02}:{seconds:02}{point}{milliseconds:03}"

    return header + "".join(
        f"{number}\n{format_time(start)} --> {format_time(end)}\n{text}\n\n"
        for number, (start, end, text) in enumerate(segments, 1)
    )


def _make_segments(part: Recognition) -> Iterator[Segment]:
    """Yield a window's subtitles. Each is a slice of its text, so that the spacing is the same."""
    text = part.best.text
    end = 0
    for words in split_at_pauses(part.words):
        start = end
        for timing in words:
            end = text.index(timing.word, end) + len(timing.word)
        yield Segment(words[0].start, words[-1].end, text[start:end].strip())


def _format_details(
    build: ServedBuild, recognition: Recognition, segments: Sequence[Segment], seconds: float
) -> dict[str, object]:
    """Return `verbose_json`, with the alternatives too."""
    return {
        "task": "transcribe",
        "language": _LANGUAGES.get(build.locale.language, build.locale.language),
        "duration": round(seconds, 2),
        "text": recognition.best.text,
        "segments": [{"id": index, **each._asdict()} for index, each in enumerate(segments)],
        "words": [word._asdict() for word in recognition.words],
        "alternatives": recognition.list_alternatives(),
    }
