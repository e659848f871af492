"""Answer over HTTP, with a page to talk in."""

import threading
from typing import Any

from refnet.api import opened
from refnet.settings import Flags
from refnet.storage import saved_reader
from refnet.util import UserError, log, needing_extra
from refnet.web.answer_queue import MAX_WAITING
from refnet.web.app import WebApp, is_loopback
from refnet.web.chat import chat_page

# Each connection under way has a thread. These many can be slow, or wait for the model, before another has to queue.
_THREADS = 3 * MAX_WAITING
_SILENT_SECONDS = 10


def _listening(host: str, port: int) -> Any:
    with needing_extra("serve", "--mode=serve"):
        from cheroot import wsgi
    server = wsgi.Server(
        (host, port), None, _THREADS, request_queue_size=1024, timeout=_SILENT_SECONDS, shutdown_timeout=2
    )
    server.keep_alive_conn_limit, server.max_request_header_size = _THREADS, 1 << 16
    server.error_log = lambda *_, **__: None  # type: ignore[method-assign]  # it would show what clients sent
    try:
        server.prepare()
    except OSError as error:
        cause = "the port is in use" if "in use" in str(error) else str(error)
        raise UserError(f"cannot listen on {host}, port {port}: {cause}. Choose another --port or --host") from None
    return server


def run(flags: Flags) -> None:
    saved = saved_reader.named_by(flags)
    settings = saved.settings_with(flags.settings)
    server = _listening(flags.host, flags.port)
    try:
        model = opened(saved, settings)
        model.respond("The first answer is slow.", "Which is?")
        address, port = server.bind_addr[:2]
        server.wsgi_app = WebApp(model, saved.reading, chat_page(settings), is_loopback(address))
        if not is_loopback(address):
            log.warning("There is no login: anyone who can reach this port can use the model.")
        print(
            f"Serving {saved.checkpoint} on http://{f'[{address}]' if ':' in address else address}:{port}/", flush=True
        )
        # A signal is raised in the main thread, which must not be in the middle of taking a request then.
        serving = threading.Thread(target=server.serve, name="server", daemon=True)
        serving.start()
        serving.join()
    finally:
        server.stop()  # which lets the requests under way finish
