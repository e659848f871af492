"""Our server around any WSGI application, on a free port of loopback."""

import threading
from contextlib import contextmanager
from unittest import mock

import pytest


@contextmanager
def serving(app):
    module = pytest.importorskip("refnet.web.server")
    with mock.patch.object(module, "_THREADS", 8):
        server = module.listening("127.0.0.1", 0)
    server.wsgi_app, server.shutdown_timeout, server.expiration_interval = app, 0.1, 0.02
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        yield server.bind_addr[1]
    finally:
        server.stop()
