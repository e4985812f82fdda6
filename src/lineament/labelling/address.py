"""Where the page is served, and the guard that lets only its own user in."""

import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lineament.errors import LineamentError

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Address(NamedTuple):
    port: int
    token: str
    """The first part of every path. A cookie would be sent to every other program on this machine's ports too."""

    @property
    def url(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/{self.token}/"

    @staticmethod
    def last(work: Path) -> "Address | None":
        with suppress(OSError, ValueError):
            port, token = (work / "address").read_text(encoding="ascii").split()
            return Address(int(port), token)
        return None

    def keep(self, work: Path) -> None:
        """For its owner's eyes only. A tab that outlives the program then finds it again, and saves what it holds."""
        (file := work / "address").unlink(missing_ok=True)
        file.touch(0o600, exist_ok=False)
        file.write_text(f"{self.port} {self.token}\n", encoding="ascii")


def listen(work: Path, port: int | None) -> tuple[socket.socket, Address]:
    """On the given port, or at this work's last address if that is free, or else on any port with a new token."""
    if (last := Address.last(work)) and port in (None, last.port):
        with suppress(OSError):
            return _bound(last.port), last
    try:
        listener = _bound(port or 0)
    except OSError as error:
        raise LineamentError(f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port") from None
    return listener, Address(listener.getsockname()[1], secrets.token_urlsafe(18))


def _bound(port: int) -> socket.socket:
    listener = socket.create_server((LOOPBACK, port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small answer waits 40 ms
    return listener


class Guard:
    """Refuses a request without the token, for another host's name, or from another site's page."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        refusal = PlainTextResponse("Open the address that `lineament label` printed.", 403)
        await (self._app if self._admits(scope) else refusal)(scope, receive, send_guarded)

    def _admits(self, scope: Scope) -> bool:
        headers = Headers(scope=scope)
        host, token = headers.get("host", ""), scope["path"][1:].partition("/")[0]
        return (
            host.partition(":")[0] in (LOOPBACK, "localhost")  # on any port, which an SSH tunnel may change
            and headers.get("origin", f"http://{host}") == f"http://{host}"
            and secrets.compare_digest(token.encode(errors="replace"), self._token)
        )
