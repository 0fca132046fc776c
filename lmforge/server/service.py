"""The state that the routes share, and how they get it."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from fastapi.requests import HTTPConnection

from lmforge.core.arrays import Float32s
from lmforge.server.documents import DocumentSearch
from lmforge.server.served_build import Recognition, ServedBuild
from lmforge.server.store import ClipStore, Row
from lmforge.server.watcher import BuildWatcher
from lmforge.server.workers import Workers

SEARCH_COLUMNS = ("recognized", "confidence", "text")
MAX_REMEMBERED = 10_000  # searches whose result can still be chosen

logger = logging.getLogger(__name__)


@dataclass
class Service:
    """One server's build, documents, stores and threads.

    Attributes:
        watcher: Holds the build.
        documents: What the search page finds, if any were given.
        searches: Where spoken searches are kept, if a folder was named.
        recordings: Where prompted recordings are kept, if a folder was named.
        workers: The threads for speech.
        offered: The prompts that have been shown, which stay valid after a rebuild.
    """

    watcher: BuildWatcher
    documents: DocumentSearch | None = None
    searches: ClipStore | None = None
    recordings: ClipStore | None = None
    workers: Workers = field(default_factory=Workers)
    offered: set[str] = field(default_factory=set)
    _recent: OrderedDict[str, tuple[Row, dict[str, str]]] = field(default_factory=OrderedDict)

    @property
    def build(self) -> ServedBuild:
        """The newest build."""
        return self.watcher.current

    async def keep_search(self, samples: Float32s, recognition: Recognition) -> dict[str, str]:
        """Store a spoken search if a folder was named, and return its `id` for the reply.

        The recogniser's guess is not a transcript, so `text` stays empty until the user chooses.
        """
        if not self.searches or not recognition.alternatives:
            return {}
        best = recognition.best
        cells = {"recognized": best.spoken, "confidence": f"{best.confidence:.4f}"}
        try:
            row = await asyncio.to_thread(self.searches.add, samples, cells)
        except OSError as error:  # the user still gets her result
            logger.warning(f"a search was not stored: {error}")
            return {}
        spoken_forms = {each.text: each.spoken for each in recognition.alternatives}
        self._recent[row["id"]] = (row, spoken_forms)
        if len(self._recent) > MAX_REMEMBERED:
            self._recent.popitem(last=False)
        return {"id": row["id"]}

    async def keep_choice(self, key: str, text: str) -> None:
        """Store the alternative that the user chose as the transcript of her search."""
        row, spoken_forms = self._recent.get(key, ({}, {}))
        if not self.searches or text not in spoken_forms:
            raise HTTPException(404, "no recent search has this id and this alternative")
        if row.get("text") != spoken_forms[text]:
            await asyncio.to_thread(self.searches.append, row | {"text": spoken_forms[text]})
            row["text"] = spoken_forms[text]


def describe_invalid(errors: Sequence[Mapping[str, Any]]) -> str:
    """Return the first of pydantic's errors in one line, without the input that caused it."""
    names = [part for part in errors[0]["loc"] if isinstance(part, str) and part.isidentifier()]
    return f"`{names[-1]}`: {errors[0]['msg']}" if names else str(errors[0]["msg"])


async def _get_service(connection: HTTPConnection) -> Service:
    service: Service = connection.app.state.service
    return service


AnyService = Annotated[Service, Depends(_get_service)]


async def _require_speech(service: AnyService) -> Service:
    if not service.build.has_speech:
        raise HTTPException(501, "this server has no acoustic model, so it takes only text")
    return service


SpeechService = Annotated[Service, Depends(_require_speech)]
