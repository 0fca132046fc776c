"""The web application: its routes, pages and errors, and the server that runs it."""

import logging
import socket
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser
from starlette.types import ASGIApp

from lmforge.core.errors import UserError
from lmforge.server import recording, search, transcriptions, vosk
from lmforge.server.guard import PAGES, STATIC, Access, Guard, make_error
from lmforge.server.limits import MAX_MESSAGE_BYTES, MAX_TAKE_SECONDS, MAX_UPLOAD_BYTES
from lmforge.server.service import AnyService, Service, describe_invalid

MAX_SHUTDOWN_SECONDS = 5

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # or a large upload would go to a temporary file
logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it quotes malformed uploads

router = APIRouter()


@router.get("/")
@router.get("/record")
async def get_page(request: Request) -> Response:
    """Return the search page or the recording page."""
    return FileResponse(STATIC / PAGES[request.scope["path"]])


@router.api_route("/health", methods=["GET", "HEAD"])
async def get_health() -> dict[str, str]:
    """Answer once the build is loaded."""
    return {"status": "ok"}


@router.get("/v1/status")
async def get_status(service: AnyService) -> dict[str, object]:
    """Return what this server can do, and what it stores."""
    build = service.build
    return {
        "locale": build.locale.name,
        "romanization": build.locale.romanization,
        "built": build.built,
        "speech": build.has_speech,
        "documents": len(service.documents or ()),
        "prompts": len(build.prompts),
        "stores_searches": service.searches is not None,
        "stores_recordings": service.recordings is not None,
        "max_upload_bytes": MAX_UPLOAD_BYTES,
        "max_take_seconds": MAX_TAKE_SECONDS,
    }


def make_app(service: Service, access: Access) -> ASGIApp:
    """Return the ASGI application, behind its guard."""
    app = FastAPI(openapi_url=None)  # its pages would load scripts from another site
    app.state.service = service
    for routes in (router, transcriptions.router, vosk.router, search.router, recording.router):
        app.include_router(routes)
    app.mount("/static", StaticFiles(directory=STATIC))
    for kind in (HTTPException, RequestValidationError, UserError, Exception):
        app.add_exception_handler(kind, _answer_error)
    guarded = Guard(app, access)
    if not access.origins:
        return guarded
    return CORSMiddleware(guarded, access.origins, allow_methods=["POST"], allow_headers=["*"])


def run_app(
    app: ASGIApp, listener: socket.socket, certificate: Path | None, key: Path | None
) -> None:
    """Serve on a listening socket until the process is interrupted."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        log_level="error",  # below that, it logs addresses, which may hold the token
        access_log=False,
        server_header=False,
        ws_max_size=MAX_MESSAGE_BYTES,
        ws_per_message_deflate=False,
        timeout_graceful_shutdown=MAX_SHUTDOWN_SECONDS,
        ssl_certfile=certificate,
        ssl_keyfile=key,
    )
    uvicorn.Server(config).run([listener])


async def _answer_error(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return make_error(error.status_code, error.detail)
    if isinstance(error, RequestValidationError):
        if isinstance(error.body, bytes):
            return make_error(415, "send JSON, with `Content-Type: application/json`")
        return make_error(400, describe_invalid(error.errors()))
    if isinstance(error, UserError):
        return make_error(400, error.problem)
    return make_error(500, "the server failed; its log has the details")
