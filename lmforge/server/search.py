"""The routes for text, which need no PyTorch: correction, syllables, documents and choices."""

import unicodedata
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, BeforeValidator, Field

from lmforge.core.errors import InputError
from lmforge.core.han import is_han
from lmforge.server.limits import MAX_SYLLABLES_LENGTH, MAX_TEXT_LENGTH
from lmforge.server.service import AnyService

MAX_HYPOTHESES = 100

router = APIRouter()

Text = Annotated[str, Field(max_length=MAX_TEXT_LENGTH)]


class CorrectRequest(BaseModel):
    """Another recogniser's text, or its n-best list with the best first."""

    text: Annotated[
        list[Text],
        Field(max_length=MAX_HYPOTHESES),
        BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    ]
    recognizer: Text | None = None
    written: bool = True


class SyllablesRequest(BaseModel):
    """Typed Jyutping or Pinyin, which may lack tones and hold English words."""

    text: Annotated[str, Field(max_length=MAX_SYLLABLES_LENGTH)]


class SearchRequest(BaseModel):
    """A query in written form."""

    text: Text


class ChoiceRequest(BaseModel):
    """The id of a stored search, and the alternative that its user chose."""

    id: Text
    text: Text


@router.post("/v1/correct")
def correct(service: AnyService, body: CorrectRequest) -> dict[str, object]:
    """Return what `lmforge correct --written --json` prints."""
    if sum(map(len, body.text)) > MAX_TEXT_LENGTH:
        raise InputError(f"the texts are over the limit of {MAX_TEXT_LENGTH:,} characters in all")
    build = service.build
    correction = build.correct(body.text, body.recognizer)
    return asdict(correction.denormalize(build.denormalizer) if body.written else correction)


@router.post("/v1/syllables")
def decode_syllables(service: AnyService, body: SyllablesRequest) -> dict[str, object]:
    """Return the text of typed syllables, and its alternatives."""
    # The parser would pass over a character with a warning, and so put it in the log.
    if any(map(is_han, unicodedata.normalize("NFKC", body.text))):
        raise InputError("this has Chinese characters; give only syllables and English words")
    recognition = service.build.decode_syllables(body.text)
    return {"text": recognition.best.text, "alternatives": recognition.list_alternatives()}


@router.post("/v1/search")
def search(service: AnyService, body: SearchRequest) -> dict[str, object]:
    """Return the best documents. It is a POST, so that no proxy logs the query in an address."""
    return {"results": service.documents.search(body.text) if service.documents else []}


@router.post("/v1/choices", status_code=204)
async def choose(service: AnyService, body: ChoiceRequest) -> None:
    """Record which alternative was right."""
    await service.keep_choice(body.id, body.text)
