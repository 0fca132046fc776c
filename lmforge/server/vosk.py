"""Vosk's WebSocket protocol: an optional `config`, then PCM with a reply to each message."""

import asyncio
from contextlib import suppress
from typing import Annotated

import numpy as np
from fastapi import APIRouter, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, Field, ValidationError

from lmforge.core.errors import InputError, UserError
from lmforge.server.limits import (
    MAX_AUDIO_SECONDS,
    MAX_IDLE_SECONDS,
    MAX_OPEN_SECONDS,
    MAX_SAMPLE_RATE,
    MIN_SAMPLE_RATE,
)
from lmforge.server.served_build import Recognition, join_recognitions
from lmforge.server.service import Service, SpeechService, describe_invalid

router = APIRouter()

Reply = dict[str, object]


class Config(BaseModel):
    """A stream's settings. Vosk's others, such as `phrase_list`, are ignored."""

    sample_rate: Annotated[float, Field(ge=MIN_SAMPLE_RATE, le=MAX_SAMPLE_RATE)] = 16_000
    words: bool = True
    max_alternatives: Annotated[int, Field(ge=0)] = 0


class Command(BaseModel):
    """A text message. `reset` ends the utterance, and `eof` ends the stream too."""

    config: Config | None = None
    reset: bool = False
    eof: bool = False


@router.websocket("/v1/stream")
async def recognize_stream(socket: WebSocket, service: SpeechService) -> None:
    """Hold one conversation. A fault of the client's ends it with an `error` message."""
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            await _converse(socket, service)
        except UserError as error:
            await socket.send_json({"error": error.problem})
            await socket.close(status.WS_1008_POLICY_VIOLATION)
        else:
            await socket.close()


async def _converse(socket: WebSocket, service: Service) -> None:
    from lmforge.server.stream import Stream  # needs the extra `audio`

    deadline = asyncio.get_running_loop().time() + MAX_OPEN_SECONDS
    config = Config()
    stream = Stream(service, config.sample_rate)
    try:
        while True:
            message = await _receive(socket, deadline)
            if isinstance(message, bytes):
                if stream.seconds + len(message) / 2 / config.sample_rate > MAX_AUDIO_SECONDS:
                    raise InputError(f"the stream is over the limit of {MAX_AUDIO_SECONDS} s")
                finals = await stream.accept(message)
                if not finals:
                    await socket.send_json({"partial": stream.partial})
                    continue
            elif message.config:
                if stream.seconds:
                    raise InputError("send `config` before any audio")
                config = message.config
                stream = Stream(service, config.sample_rate)
                continue
            else:
                finals = await stream.finish()

            recognition = join_recognitions([final.recognition for final in finals])
            reply = _format_final(recognition, config)
            if finals:
                samples = np.concatenate([final.utterance.samples for final in finals])
                reply |= await service.keep_search(samples, recognition)
            await socket.send_json(reply)
            if isinstance(message, Command) and message.eof:
                return
    finally:
        stream.cancel()


async def _receive(socket: WebSocket, deadline: float) -> bytes | Command:
    """Return the next message: audio, or a command."""
    try:
        async with asyncio.timeout_at(deadline), asyncio.timeout(MAX_IDLE_SECONDS):
            message = await socket.receive()
    except TimeoutError:
        limits = f"be idle for {MAX_IDLE_SECONDS} s, or open for {MAX_OPEN_SECONDS} s"
        raise InputError(f"the stream timed out; it may not {limits}") from None
    if message["type"] == "websocket.disconnect":
        raise WebSocketDisconnect
    if message.get("bytes") is not None:
        return bytes(message["bytes"])
    try:
        command = Command.model_validate_json(message["text"])
    except ValidationError as error:
        raise InputError(describe_invalid(error.errors())) from None
    if not (command.config or command.reset or command.eof):
        raise InputError("a text message needs `config`, `reset` or `eof`; send audio as binary")
    return command


def _format_final(recognition: Recognition, config: Config) -> Reply:
    """Return a final result. As in Vosk, it has `text` or else `alternatives`."""
    confidence = recognition.best.confidence
    best: Reply = {"text": recognition.best.text, "confidence": confidence}
    if config.words and recognition.words:
        best["result"] = [word._asdict() | {"conf": confidence} for word in recognition.words]
    if not config.max_alternatives:
        return best
    return {"alternatives": [best, *recognition.list_alternatives()[1 : config.max_alternatives]]}
