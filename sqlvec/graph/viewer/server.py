"""The viewer's HTTP server, which answers only to whoever has its URL.

The secret is in the path, and not in a cookie, which browsers send to every port of a host.
"""

from __future__ import annotations

import html
import logging
import os
import re
import secrets
import sys
import threading
from contextlib import ExitStack
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, Self

import msgspec

import sqlvec
from sqlvec import errors
from sqlvec.extras import require
from sqlvec.graph.arguments import check_count
from sqlvec.graph.caller_transaction import reading
from sqlvec.graph.viewer.requests import REQUESTS, Ask, Json, Request
from sqlvec.integrations.connections import (
    opened,
)

_LOOPBACK = "127.0.0.1"
# Any port, for tunnels. Another name is another site's, even if it has been pointed here.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
_LONGEST_REQUEST = 8 << 20
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def view(database: str | os.PathLike[str], port: int = 0) -> Viewer:
    """Serve a picture of the graph in `database` on loopback, from background threads.

    Open the result's `url` in a browser, and `close` it or use it in a `with`. Port 0 is any free
    one. It only reads.
    """
    return Viewer(database, port)


class Viewer:
    url: str  # which holds the secret

    def __init__(self, database: str | os.PathLike[str], port: int) -> None:
        if not isinstance(database, str | os.PathLike):
            raise errors.InterfaceError(f"expected a file's path, not {type(database).__name__}")
        if check_count("port", port) > 65535:
            raise errors.InvalidParameterValue(f"port must be at most 65535, not {port}")
        with ExitStack() as stack:
            # Questions have their own, since the first one waits for the model to load.
            browsing, asking = _Reader(database, stack), _Reader(database, stack)
            page = _page(Path(database).name)
            try:
                server = stack.enter_context(_Server(port, page, browsing, asking))
            except OSError as error:
                raise errors.OperationalError(
                    f"could not listen on port {port}: {error.strerror}"
                ) from None
            threading.Thread(
                target=server.serve_forever, args=(0.1,), name="sqlvec viewer", daemon=True
            ).start()
            stack.callback(server.shutdown)
            self.url = f"http://{_LOOPBACK}:{server.server_address[1]}/{server.secret}/"
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _Reader:
    """A connection that cannot write, and that answers each request from one snapshot."""

    def __init__(self, database: str | os.PathLike[str], stack: ExitStack) -> None:
        self._db = db = stack.enter_context(opened(database))
        self._turn = threading.Lock()
        stack.callback(db.cancel)
        db.execute("SET default_transaction_read_only = on")
        db.execute("SET default_transaction_isolation = 'repeatable read'")
        with reading(db):
            db.execute("SELECT FROM graph.entities LIMIT 0")

    def answer(self, request: Request) -> Json:
        with self._turn, self._db.transaction():
            return request.answer(self._db)


def _page(title: str) -> dict[str, bytes]:
    page = {file.name: file.read_bytes() for file in (files(__package__) / "page").iterdir()}
    escaped = html.escape(title).encode(errors="replace")
    page["index.html"] = page["index.html"].replace(b"{database}", escaped)
    # mpld3 brings D3. It is only located, since importing it would load matplotlib.
    package = find_spec("mpld3") or require("mpld3", "graph", "the viewer").__spec__
    page["d3.js"] = (Path(str(package.origin)).parent / "js" / "d3.v5.min.js").read_bytes()
    return page


class _Server(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64
    allow_reuse_address = sys.platform != "win32"  # where it lets another program take the port

    def __init__(
        self, port: int, page: dict[str, bytes], browsing: _Reader, asking: _Reader
    ) -> None:
        self.page, self.browsing, self.asking = page, browsing, asking
        self.secret = secrets.token_urlsafe(24)
        super().__init__((_LOOPBACK, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exception(), ConnectionError):
            logging.getLogger("sqlvec.viewer").error("a request failed: %r", error)


class _Refusal(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        self.status, self.message = status, message


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 30

    def do_GET(self) -> None:
        try:
            name = self._admitted_name()
            content = self._answer(name) if self.command == "POST" else self._file(name)
        except _Refusal as refusal:
            self._send(refusal.status, "text/plain", refusal.message.encode(errors="replace"))
        else:
            self._send(HTTPStatus.OK, *content)

    do_POST = do_GET  # It reads too, but the ids of what is shown are too many for a URL.

    def _admitted_name(self) -> str:
        if not _OWN_HOST.fullmatch(host := self.headers.get("Host", "")):
            raise _Refusal(HTTPStatus.FORBIDDEN, f"The viewer answers only as {_LOOPBACK}.")
        if self.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise _Refusal(HTTPStatus.FORBIDDEN, "The viewer answers only its own page.")
        start, path = f"/{self.server.secret}/", self.path.partition("?")[0]
        if not secrets.compare_digest(path[: len(start)].encode(), start.encode()):
            raise _Refusal(HTTPStatus.FORBIDDEN, "Open the whole URL that sqlvec view printed.")
        return path[len(start) :] or "index.html"

    def _file(self, name: str) -> tuple[str, bytes]:
        if name not in self.server.page:
            raise _Refusal(HTTPStatus.NOT_FOUND, "There is no such file.")
        return _MEDIA_TYPES[Path(name).suffix], self.server.page[name]

    def _answer(self, name: str) -> tuple[str, bytes]:
        if name not in REQUESTS:
            raise _Refusal(HTTPStatus.NOT_FOUND, "There is no such request.")
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", 0))) <= _LONGEST_REQUEST:
                raise _Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The request is too long.")
            body = self.rfile.read(length)
            request: Request = msgspec.json.decode(body, type=REQUESTS[name], strict=False)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise _Refusal(HTTPStatus.BAD_REQUEST, f"Bad request: {error}") from None
        reader = self.server.asking if isinstance(request, Ask) else self.server.browsing
        try:
            return "application/json", msgspec.json.encode(reader.answer(request))
        except sqlvec.Error as error:
            raise _Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, str(error)) from None

    def _send(self, status: HTTPStatus, media_type: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: each line would hold the secret."""
