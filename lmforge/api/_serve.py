"""The server: a build behind a search page and the usual speech protocols."""

import logging
import socket
import ssl
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lmforge.asr.loading import open_acoustic
from lmforge.builds.folder import BuildDir
from lmforge.core.errors import MissingDependency, UserError, option
from lmforge.core.locale import DEFAULT_ACOUSTIC, Locale
from lmforge.metrics.webscore import read_document_table

if TYPE_CHECKING:
    from lmforge.asr.loading import SpeechModel

_SERVER_PACKAGES = ("av", "fastapi", "onnxruntime", "python_multipart", "uvicorn", "websockets")
_MAX_PORT = 65_535

logger = logging.getLogger("lmforge.server")


def serve(
    folder: Path | str,
    *,
    acoustic: Path | str = DEFAULT_ACOUSTIC,
    documents: Path | str | None = None,
    encoding: str = "utf-8",
    store: Path | str | None = None,
    recordings: Path | str | None = None,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    origins: Sequence[str] = (),
    certificate: Path | None = None,
    key: Path | None = None,
) -> None:
    """Serve a build until the process is interrupted. News goes to the logger `lmforge.server`.

    Args:
        folder: The build. It is loaded again whenever it is rebuilt or tuned.
        acoustic: A folder from `train_acoustic`, or a Hugging Face CTC model. If the default,
            the shipped model, cannot be used, only text is served.
        documents: What the search page finds: a table with `text`, and perhaps `title` and `url`.
        encoding: That of the documents.
        store: A folder in which to keep every spoken search. Without it, none is kept.
        recordings: A folder for prompted recordings. Without it, their page is off.
        host: The address to listen on.
        port: The port, or 0 for any free one.
        token: What clients must present. It is needed unless `host` and `origins` are loopback.
        origins: The addresses under which people reach the server or a page that calls it.
        certificate: A PEM file, for HTTPS.
        key: Its private key, if that is in a file of its own.

    Raises:
        MissingDependency: The extra `server` is not installed.
        UserError: The arguments are unsafe, the port is taken, or an input cannot be read.
    """
    if not all(map(find_spec, _SERVER_PACKAGES)):
        raise MissingDependency(
            "the server needs FastAPI: install lmforge with its extra, [server]"
        )
    from lmforge.server.app import make_app, run_app
    from lmforge.server.documents import DocumentSearch
    from lmforge.server.guard import Access
    from lmforge.server.recording import RECORDING_COLUMNS
    from lmforge.server.served_build import ServedBuild
    from lmforge.server.service import SEARCH_COLUMNS, Service
    from lmforge.server.store import ClipStore
    from lmforge.server.watcher import BuildWatcher

    # All that can fail at once comes before the slow loading.
    folder = Path(folder)
    access = Access.check(host, token, origins)
    locale = BuildDir(folder).locale
    _check_certificate(certificate, key)
    for name, place in (("store", store), ("recordings", recordings)):
        if place and Path(place).resolve().is_relative_to(folder.resolve()):
            problem = "a build is replaced and passed around; give "
            raise UserError(problem + option(name) + " a folder outside it", place)
    with _listen(host, port) as listener:
        table = list(read_document_table(documents, encoding)) if documents else []
        searches = ClipStore(Path(store), "searches", SEARCH_COLUMNS) if store else None
        takes = ClipStore(Path(recordings), "recordings", RECORDING_COLUMNS) if recordings else None

        logger.info(f"loading {folder}" + (f" and {len(table):,} documents" if table else ""))
        model = _open_speech(acoustic, locale)
        watcher = BuildWatcher(folder, partial(ServedBuild.load, acoustic=model))
        service = Service(
            watcher, DocumentSearch(table, locale) if table else None, searches, takes
        )
        for clips in filter(None, (searches, takes)):
            logger.info(f"keeping speech in {clips.manifest}")
        logger.info(f"serving at {_format_address(listener, certificate is not None)}")
        with watcher.watch():
            run_app(make_app(service, access), listener, certificate, key)


def _open_speech(source: Path | str, locale: Locale) -> "SpeechModel | None":
    """Load the acoustic model and the endpointer's. Only the default model may be missing."""
    from lmforge.audio.vad import load_vad_model

    try:
        model = open_acoustic(source, locale)
        load_vad_model()
    except UserError as error:
        if source != DEFAULT_ACOUSTIC:
            raise
        logger.warning("serving text only: " + error.message)
        return None
    return model


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    if certificate is None:
        if key is not None:
            raise UserError(option("key") + " needs " + option("certificate"))
        return
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
    except OSError:
        problem = "give a PEM certificate, with its private key in the same file or as "
        raise UserError(problem + option("key"), certificate) from None


def _listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= _MAX_PORT:
        raise UserError(option("port") + f" must be from 0 to {_MAX_PORT}")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (")[0].lower()
        remedy = "give another " + option("port") + " or " + option("host")
        raise UserError(f"cannot listen on {host}, port {port} ({reason}); " + remedy) from None
    # Connections inherit these: no delay for small replies, and an end to those whose peer is gone.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return listener


def _format_address(listener: socket.socket, is_secure: bool) -> str:
    host, port, *_ = listener.getsockname()
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    elif ":" in host:
        host = f"[{host}]"
    return f"{'https' if is_secure else 'http'}://{host}:{port}/"
