"""Who may ask, and how much they may send. It stands before every route and the stream."""

import ipaddress
import json
import secrets
import socket
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from microdet.server.settings import Settings, is_loopback

MAX_JSON_BYTES = 1_000_000
_UPLOAD_PATHS = ("/v1/detect", "/v1/preview")
_PUBLIC_PATHS = ("/", "/healthz", "/readyz", "/docs", "/openapi.json")


def problem(status: int, cause: str, headers: dict[str, str] | None = None) -> Response:
    # Escaped to ASCII, since the cause may quote input that is not valid Unicode.
    return Response(json.dumps({"detail": " ".join(cause.split())}), status, headers, "application/json")


class Guards:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._exposed = not is_loopback(settings.host)
        own = [settings.host, *([socket.gethostname()] if self._exposed else [])]
        self._hosts = {name.lower() for name in (*own, *settings.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        if refusal := self._refusal(connection):
            return await refusal(scope, receive, send)
        limit = self._settings.max_upload_mb * 1e6 if scope["path"] in _UPLOAD_PATHS else MAX_JSON_BYTES
        declared, received = int(connection.headers.get("content-length", 0)), 0

        async def limited() -> Message:
            nonlocal received
            if declared <= limit:
                message = await receive()
                received += len(message.get("body", b""))
                if received <= limit:
                    return message
            raise HTTPException(413, f"the body is past the limit of {limit / 1e6:g} MB")

        return await self._app(scope, limited if scope["type"] == "http" else receive, send)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        headers, path = connection.headers, connection.scope["path"]
        public = path in _PUBLIC_PATHS or path.startswith("/console/")
        host = headers.get("host", "")
        if not self._is_ours(host):
            return problem(403, f'host "{host}" is not this service\'s name; add it to allowed_hosts')
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower().partition("://")[2] != host.lower()
        # A browser sends no Origin for an image, but says here that another site asked. Links to pages are fine.
        embedded = headers.get("sec-fetch-site") in ("cross-site", "same-site") and not public
        if foreign or embedded:
            return problem(403, "requests from the pages of other origins are refused")
        if (token := self._settings.token) and not public:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer":
                # A browser cannot set a header on a WebSocket.
                given = (
                    connection.query_params.get("token", "")
                    if connection.scope["type"] == "websocket"
                    else ""
                )
            if not secrets.compare_digest(given.encode(), token.encode()):
                cause = 'the token is missing or wrong: send "Authorization: Bearer TOKEN"'
                return problem(401, cause, {"WWW-Authenticate": "Bearer"})
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # Rebinding a name is what lets a foreign page in; an address cannot be rebound.
            return (
                name in self._hosts
                or is_loopback(name)
                or (self._exposed and bool(ipaddress.ip_address(name)))
            )
        except ValueError:
            return False
