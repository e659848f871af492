"""Answer over HTTP, with a page to talk in."""

import threading

from refnet.api import opened
from refnet.settings import Flags
from refnet.storage import saved_reader
from refnet.util import log, needing_extra
from refnet.web.app import WebApp
from refnet.web.chat import chat_page
from refnet.web.hosts import is_loopback, public_site


def run(flags: Flags) -> None:
    public = public_site(flags.public_host)
    saved = saved_reader.named_by(flags)
    settings = saved.settings_with(flags.settings)
    with needing_extra("serve", "--mode=serve"):
        from refnet.web.server import listening
    server = listening(flags.host, flags.port)
    try:
        model = opened(saved, settings)
        model.respond("The first answer is slow.", "Which is?")
        address, port = server.bind_addr[:2]
        server.wsgi_app = WebApp(model, saved.reading, chat_page(settings), is_loopback(address), public)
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
