"""The checks that every request passes first: Host, Origin, the token, and the limits."""

import asyncio
import ipaddress
import logging
import secrets
import socket
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lmforge.core.errors import UserError, option
from lmforge.server.limits import (
    MAX_BODY_SECONDS,
    MAX_JSON_BYTES,
    MAX_REQUESTS,
    MAX_STREAMS,
    MAX_UPLOAD_BYTES,
)

STATIC = Path(__file__).with_name("static")
PAGES = {"/": "search.html", "/record": "record.html"}
MIN_TOKEN_LENGTH = 16

_COOKIE = "lmforge_token"
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    """Who may use the server. Make one with `check`.

    Attributes:
        token: What every request must carry, or None if only this machine can connect.
        origins: The sites, beside the server's own, whose pages may call it.
        names: The host names that it answers to.
    """

    token: str | None
    origins: tuple[str, ...]
    names: frozenset[str]

    @classmethod
    def check(cls, host: str, token: str | None, origins: Sequence[str]) -> "Access":
        """Return the rules for a server that listens on `host`.

        Raises:
            UserError: An origin is malformed, or the token is weak, or missing where it is needed.
        """
        origins = tuple(map(_parse_origin, origins))
        names = {host.lower(), *(_parse_host(urlsplit(origin).netloc) for origin in origins)}
        remedy = f"{MIN_TOKEN_LENGTH} or more ASCII characters, as `openssl rand -hex 16` prints"
        if token is None and not all(map(_is_loopback, names)):
            problem = "other machines could use this server, so it needs a "
            raise UserError(problem + option("token") + f" of {remedy}")
        if token is not None:
            if len(token) < MIN_TOKEN_LENGTH or not token.isascii():
                raise UserError(option("token") + f" must be {remedy}")
            machine = socket.gethostname().lower()
            names |= {machine, f"{machine}.local"}
        return cls(token, origins, frozenset(names))

    def allows_host(self, header: str) -> bool:
        """Return False for a name that another site could point here, in DNS rebinding."""
        name = _parse_host(header)
        is_address = _parse_address(name) is not None
        return name in self.names or _is_loopback(name) or (is_address and self.token is not None)

    def allows_origin(self, origin: str | None, host: str) -> bool:
        """Return False for a request from another site's page. Programs send no Origin."""
        return origin is None or origin in (f"http://{host}", f"https://{host}", *self.origins)

    def accepts(self, token: str | None) -> bool:
        """Return whether a request that carries this token may go on."""
        return not self.token or secrets.compare_digest(self.token.encode(), (token or "").encode())


def make_error(status: int, message: str) -> Response:
    """Return an error in the form of OpenAI's, which every route uses."""
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": None}
    return JSONResponse({"error": error}, status)


class Guard:
    """ASGI middleware that refuses what `Access` or the limits forbid, before it is read."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._active: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        connection = HTTPConnection(scope)
        answer = self._check_source(connection)
        if not answer and not _is_open(connection):
            answer = self._check_token(connection) or self._check_load(connection)
        if answer:
            await answer(scope, receive, send_with_headers)
            return
        if scope["type"] == "http":
            receive = _limit_body(connection, receive)
        self._active[scope["type"]] += 1
        try:
            await self._app(scope, receive, send_with_headers)
        except Exception as error:  # its message could quote a query, so that is left out
            frames = "".join(traceback.format_tb(error.__traceback__))
            logger.error(f"a request failed with {type(error).__name__}:\n{frames}")
        finally:
            self._active[scope["type"]] -= 1

    def _check_source(self, connection: HTTPConnection) -> Response | None:
        host = connection.headers.get("host", "")
        if not self._access.allows_host(host):
            return make_error(403, "this host name is not among the server's origins")
        if not self._access.allows_origin(connection.headers.get("origin"), host):
            return make_error(403, "this page's site is not among the server's origins")
        return None

    def _check_token(self, connection: HTTPConnection) -> Response | None:
        """Refuse a request with no token. A page's token moves from its address to a cookie."""
        path = connection.scope["path"]
        in_address = connection.query_params.get("token")
        _, _, bearer = connection.headers.get("authorization", "").partition(" ")
        if not self._access.accepts(in_address or bearer or connection.cookies.get(_COOKIE)):
            if path in PAGES:
                return HTMLResponse((STATIC / "token.html").read_bytes(), 401)
            return make_error(401, "give the server's token, as `Authorization: Bearer TOKEN`")
        if in_address and path in PAGES:
            redirect = RedirectResponse(path, 303)
            is_secure = connection.scope["scheme"] == "https"
            redirect.set_cookie(_COOKIE, in_address, httponly=True, secure=is_secure)
            return redirect
        return None

    def _check_load(self, connection: HTTPConnection) -> Response | None:
        kind = connection.scope["type"]
        limit, noun = (MAX_REQUESTS, "requests") if kind == "http" else (MAX_STREAMS, "streams")
        if self._active[kind] >= limit:
            return make_error(503, f"the server is at its limit of {limit} {noun}; try again")
        max_bytes, problem = _get_body_limit(connection)
        if int(connection.headers.get("content-length", 0)) > max_bytes:
            return make_error(413, problem)
        return None


def _is_open(connection: HTTPConnection) -> bool:
    """Return True for what holds nothing of the build: the health check, scripts and styles."""
    path = connection.scope["path"]
    is_read = connection.scope.get("method") in ("GET", "HEAD")
    return is_read and (path == "/health" or path.startswith("/static/"))


def _get_body_limit(connection: HTTPConnection) -> tuple[int, str]:
    """Return the most bytes that a request's body may have, and the refusal of more."""
    if connection.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return MAX_UPLOAD_BYTES, f"the upload is over the limit of {MAX_UPLOAD_BYTES >> 20} MB"
    return MAX_JSON_BYTES, f"the request is over the limit of {MAX_JSON_BYTES >> 10} KB"


def _limit_body(connection: HTTPConnection, receive: Receive) -> Receive:
    """Return a `receive` that refuses a body that grows too large or comes too slowly."""
    remaining, problem = _get_body_limit(connection)
    deadline: float | None = asyncio.get_running_loop().time() + MAX_BODY_SECONDS

    async def receive_within_limits() -> Message:
        nonlocal remaining, deadline
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise HTTPException(
                408, f"the request took over {MAX_BODY_SECONDS} s to send"
            ) from None
        remaining -= len(message.get("body", b""))
        if remaining < 0:
            raise HTTPException(413, problem)
        if not message.get("more_body"):
            deadline = None
        return message

    return receive_within_limits


def _parse_origin(text: str) -> str:
    """Return a site's address as a browser writes it in the Origin header."""
    scheme, _, site = text.lower().rstrip("/").partition("://")
    if scheme not in _DEFAULT_PORTS or not _parse_host(site) or set(site) & set("/?#@* "):
        raise UserError(f"{text} is not an origin; write one like https://search.example.com")
    return f"{scheme}://{site.removesuffix(_DEFAULT_PORTS[scheme])}"


def _parse_host(header: str) -> str:
    """Return the name or address in `host:port`, or the empty string if there is none."""
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""


def _parse_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _parse_address(name)
    return address.is_loopback if address else name == "localhost"
