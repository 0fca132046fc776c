"""Prompted recording: queries to read aloud, the checks on a take, and its storage."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, Form, HTTPException, UploadFile
from pydantic import BaseModel, Field

from lmforge.audio.segment import frame_rms, is_silent
from lmforge.core.arrays import Float32s
from lmforge.core.errors import InputError
from lmforge.server.limits import MAX_TAKE_SECONDS
from lmforge.server.service import AnyService
from lmforge.server.store import ClipStore
from lmforge.server.uploads import decode_upload

RECORDING_COLUMNS = ("speaker", "gender", "age", "place", "text")
PROMPTS_PER_DRAW = 50

_MIN_SPEECH_FRAMES = 8  # 160 ms, so that the click of a key is not taken for speech
_MIN_LEVEL = 0.003  # root mean square: -50 dBFS
_MIN_LEVEL_OVER_NOISE = 3.0  # about 10 dB
_CLIPPING_LEVEL = 0.98
_MAX_CLIPPED_SAMPLES = 32  # 2 ms
_EDGE_FRAMES = 3

Fault = Literal["silent", "clipped", "cut off"]

router = APIRouter()


class Take(BaseModel):
    """A recording of a prompt, with what its speaker chose to tell. No field is free text."""

    file: UploadFile
    text: str
    consent: Literal["yes"]
    speaker: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,39}$")]
    gender: Literal["", "female", "male", "other"] = ""
    age: Literal["", "18-29", "30-44", "45-59", "60+"] = ""
    place: Literal["", "quiet", "office", "street", "transport", "shop"] = ""


def find_fault(samples: Float32s) -> Fault | None:
    """Return why a take is unfit for training, or None if it is fit.

    It is silent if nothing stands out from the background for as long as a syllable, clipped if
    its peaks hit full scale, and cut off if it starts or ends in the middle of speech.
    """
    levels = frame_rms(samples)
    if is_silent(samples) or len(levels) < _MIN_SPEECH_FRAMES:
        return "silent"
    if np.count_nonzero(np.abs(samples) >= _CLIPPING_LEVEL) > _MAX_CLIPPED_SAMPLES:
        return "clipped"
    speech = np.sort(levels)[-_MIN_SPEECH_FRAMES]
    audible = levels[levels > 0]  # a microphone may give zeros while it starts
    threshold = max(_MIN_LEVEL, _MIN_LEVEL_OVER_NOISE * np.percentile(audible, 10))
    if speech < threshold:
        return "silent"
    edge = max(levels[:_EDGE_FRAMES].min(), levels[-_EDGE_FRAMES:].min())
    return "cut off" if edge > max(threshold, speech / 4) else None


def draw_prompts(counts: dict[str, float], size: int, rng: np.random.Generator) -> list[str]:
    """Return up to `size` different queries, each drawn in proportion to its count."""
    if not counts:
        return []
    queries = list(counts)
    weights = np.array(list(counts.values()))
    drawn = rng.choice(len(queries), min(size, len(queries)), False, weights / weights.sum())
    return [queries[index] for index in drawn]


async def _get_store(service: AnyService) -> ClipStore:
    if not service.recordings:
        raise HTTPException(404, "this server was given no folder for recordings")
    return service.recordings


@router.get("/v1/prompts", dependencies=[Depends(_get_store)])
def list_prompts(service: AnyService) -> dict[str, object]:
    """Return some prompts, each in spoken form and in written form."""
    build = service.build
    drawn = draw_prompts(build.prompts, PROMPTS_PER_DRAW, np.random.default_rng())
    service.offered.update(drawn)
    write = build.denormalizer.written
    return {"prompts": [{"spoken": text, "written": write(text)} for text in drawn]}


@router.post("/v1/recordings/check", dependencies=[Depends(_get_store)])
def check_take(file: UploadFile) -> dict[str, object]:
    """Return a take's fault, if it has one. Nothing is stored."""
    return {"fault": find_fault(decode_upload(file.file, MAX_TAKE_SECONDS))}


@router.post("/v1/recordings", status_code=201)
def keep_take(
    service: AnyService,
    store: Annotated[ClipStore, Depends(_get_store)],
    take: Annotated[Take, Form()],
) -> dict[str, object]:
    """Store a take, and answer only when it is on the disk."""
    if take.text not in service.build.prompts and take.text not in service.offered:
        raise InputError("`text` is not the spoken form of a prompt")
    samples = decode_upload(take.file.file, MAX_TAKE_SECONDS)
    fault = find_fault(samples)
    if fault:
        raise InputError(f"the take is {fault}; record it again")
    return {"id": store.add(samples, take.model_dump(include=set(RECORDING_COLUMNS)))["id"]}
