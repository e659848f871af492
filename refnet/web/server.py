"""Cheroot, made to read every request to its end. Importing this needs the extra `serve`."""

import io
import re
import time
from contextlib import suppress
from typing import Any, Iterator

from cheroot import wsgi

from refnet.util import UserError
from refnet.web.answer_queue import MAX_WAITING

# Each connection under way has a thread. These many can be slow, or wait for the model, before another has to queue.
_THREADS = 3 * MAX_WAITING
_SILENT_SECONDS = 10
_DISCARDING_SECONDS = 30
_BLOCK_BYTES = _MAX_HEADER_BYTES = 1 << 16
_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]+)[ \t]*(;.*)?\r\n")


def _exactly(stream: io.BufferedReader, size: int) -> Iterator[bytes]:
    while size:
        block = stream.read(min(size, _BLOCK_BYTES)) if size > 0 else b""
        if not block:
            raise ValueError("the body has another length")
        size -= len(block)
        yield block


def _chunks(stream: io.BufferedReader) -> Iterator[bytes]:
    """Cheroot's own reader leaves the trailer for the next request, and holds a chunk of any size in memory."""
    while True:
        size = _CHUNK_SIZE.fullmatch(stream.readline(_MAX_HEADER_BYTES))
        if not size:
            raise ValueError("a chunk has no size")
        if not int(size[1], 16):
            break
        yield from _exactly(stream, int(size[1], 16))
        if stream.read(2) != b"\r\n":
            raise ValueError("a chunk has another size")
    line, room = b"", _MAX_HEADER_BYTES
    while line != b"\r\n":
        line = stream.readline(room)
        room -= len(line)
        if not line:
            raise ValueError("the trailer has no end")


class _Body:
    """A request's body, as `wsgi.input`."""

    def __init__(self, request: Any) -> None:
        stream, length = request.conn.rfile, int(request.inheaders.get(b"Content-Length", 0))
        self._request, self._left = request, b""
        self._blocks = _chunks(stream) if request.chunked_read else _exactly(stream, length)

    def read(self, size: int) -> bytes:
        """Up to `size` bytes, and none only at the end."""
        try:
            block = self._left or next(self._blocks, b"")
        except (OSError, ValueError):
            self._request.close_connection = True  # nobody knows where the next request starts
            raise
        self._left = block[size:]
        return block[:size]

    def discard(self) -> None:
        """Unread bytes would pass for the next request, or reset the connection before the client has its answer."""
        deadline = time.monotonic() + _DISCARDING_SECONDS
        with suppress(OSError, ValueError):
            while self.read(_BLOCK_BYTES):
                if time.monotonic() > deadline:
                    self._request.close_connection = True
                    return


class _Gateway(wsgi.Gateway_10):
    """Answers first, so that a refusal does not wait for the body."""

    req: Any
    env: Any

    def respond(self) -> None:
        self.req.rfile = self.env["wsgi.input"] = body = _Body(self.req)
        try:
            super().respond()
        except ConnectionError:  # the client has gone. What is left unsent would be tried again, with a traceback
            with suppress(OSError):
                self.req.conn.wfile.close()
            raise
        body.discard()


def listening(host: str, port: int) -> Any:
    """A server that holds the port. Give it a `wsgi_app`, and call `serve`."""
    server: Any = wsgi.Server(
        (host, port), None, _THREADS, request_queue_size=1024, timeout=_SILENT_SECONDS, shutdown_timeout=2
    )
    server.gateway, server.keep_alive_conn_limit, server.max_request_header_size = _Gateway, _THREADS, _MAX_HEADER_BYTES
    server.error_log = lambda *_, **__: None  # it would show what clients sent
    try:
        server.prepare()
    except OSError as error:
        cause = "the port is in use" if "in use" in str(error) else str(error)
        raise UserError(f"cannot listen on {host}, port {port}: {cause}. Choose another --port or --host") from None
    return server
