import json
import re
import threading
from contextlib import contextmanager
from io import BytesIO

import pytest
from browsing import HOSTILE

import golden_tiny
from helpers import named, start
from refnet.corpus.turns import Reading
from refnet.web.app import WebApp
from refnet.web.chat import chat_page

pytestmark = pytest.mark.slow
DOCUMENT = "😀 𝒳 " * 20 + "The film is slow but the 😀 ending is great. " + "Zara saves the ship. " * 9 + HOSTILE
QUESTION = "how was the ending ?"


@contextmanager
def serving(model):
    """The address of the real application, and the contexts that it is sent."""
    app, contexts = WebApp(model, Reading(), chat_page(model.settings), True), []

    def recording(request, start_response):
        body = request["wsgi.input"].read(int(request.get("CONTENT_LENGTH") or 0))
        contexts.extend([json.loads(body)["context"]] if body else [])
        return app({**request, "wsgi.input": BytesIO(body)}, start_response)

    server = pytest.importorskip("cheroot.wsgi").Server(("127.0.0.1", 0), recording, shutdown_timeout=0.1)
    server.prepare()
    threading.Thread(target=server.serve, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.bind_addr[1]}/", contexts
    finally:
        server.stop()


def ask(browser, question, until=".answer", count=1):
    browser.enter("#question", question)
    browser.find("#question").send_keys(browser.keys.ENTER)
    browser.wait_for(until, count)


def test_quotes_and_the_window_light_up_and_survive_a_reload(browser, tiny_model):
    first = tiny_model.respond(DOCUMENT, QUESTION)
    with serving(tiny_model) as (address, contexts):
        browser.open(address, 390, 700)
        browser.enter("#editor", DOCUMENT)
        ask(browser, QUESTION)
        assert browser.texts(".answer .text") == [first.text] and browser.texts("#document") == [DOCUMENT]
        assert "".join(browser.texts("#document .read")) == DOCUMENT[slice(*first.window)]
        assert "Only a window" in browser.text(".answer")
        ask(browser, HOSTILE, count=2)
        assert contexts[1] == [QUESTION, first.response, HOSTILE]
        browser.reload()
        assert browser.texts(".asked") == [QUESTION, HOSTILE]
        assert browser.fits_width() and browser.in_window("#ask")
        browser.find(".cite").send_keys(browser.keys.ENTER)
        assert "".join(browser.texts(".source")) == first.quotes[0].text
        browser.find("#edit").click()
        browser.find("#editor").send_keys("!")
        assert browser.texts(".answer") == []


def test_a_declined_turn_adds_only_its_question(browser):
    with serving(golden_tiny.load(min_confidence=1.0)) as (address, contexts):
        browser.open(address)
        browser.enter("#editor", "The film is slow.")
        ask(browser, "one")
        ask(browser, "two", count=2)
        assert contexts[1] == ["one", "two"] and browser.text(".answer").startswith("Declined")


def test_files_and_errors_with_the_real_server(browser, experiment, tmp_path):
    def error():
        browser.wait_for("#error:not(:empty)")
        return browser.text("#error")

    (tmp_path / "latin.txt").write_bytes("café".encode("latin-1"))
    (tmp_path / "good.txt").write_bytes("\ufeffA café.\r\nIt is foggy.".encode())
    with start("serve", port=0, **named(experiment)) as server:
        try:
            browser.open(re.search(r"http://\S+", next(line for line in server.stdout if "Serving" in line)).group())
            ask(browser, "Well?", count=0)
            assert error() == "Paste or open a document first."
            browser.find("#file").send_keys(str(tmp_path / "latin.txt"))
            assert "latin.txt is not UTF-8" in error()
            browser.run("talk.background = 'long '.repeat(2.1e6)")
            ask(browser, "Well?", count=0)
            assert error().startswith("The server answered 413: the body is longer")
            browser.find("#file").send_keys(str(tmp_path / "good.txt"))
            browser.wait_for("#open:enabled")
            ask(browser, "Well?")
            assert browser.texts("#document") == ["A café.\nIt is foggy."]
        finally:
            server.terminate()
    ask(browser, "Still there?")
    assert "cannot be reached" in error() and browser.each("#question", "node.value") == ["Still there?"]
