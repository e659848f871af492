import json
import re
import threading
from io import BytesIO

import pytest
from browsing import HOSTILE
from serving import serving

import golden_tiny
import refnet
from helpers import ROOT, named, start
from refnet.corpus.turns import Reading
from refnet.web.app import WebApp
from refnet.web.chat import chat_page

pytestmark = pytest.mark.slow
DOCUMENT = "😀 𝒳 " * 20 + "The film is slow but the 😀 ending is great. " + "Zara saves the ship. " * 9 + HOSTILE
LONG = "".join(f"Line {number} is about the film.\n" for number in range(400))
QUESTION = "how was the ending ?"


class Site:
    """The real application. It notes the contexts that it is sent, and answers only while it is `awake`."""

    def __init__(self, model):
        self.contexts, self.awake = [], threading.Event()
        self.awake.set()
        self.restart(model)

    def restart(self, model):
        self._app = WebApp(model, Reading(), chat_page(model.settings), True)

    def __call__(self, request, start_response):
        body = b"".join(iter(lambda: request["wsgi.input"].read(1 << 16), b""))
        if body:
            self.contexts.append(json.loads(body)["context"])
            self.awake.wait()
        return self._app({**request, "wsgi.input": BytesIO(body)}, start_response)


@pytest.fixture
def site(browser, tiny_model):
    """With its page open. Each has a port of its own, so the browser remembers nothing of another."""
    site = Site(tiny_model)
    with serving(site) as port:
        site.address = f"http://127.0.0.1:{port}/"
        browser.open(site.address)
        yield site
        site.awake.set()


def ask(browser, question, until=".answer", count=1):
    browser.enter("#question", question)
    browser.find("#question").send_keys(browser.keys.ENTER)
    browser.wait_for(until, count)


def talk(browser):
    browser.enter("#editor", DOCUMENT)
    ask(browser, QUESTION)


def choose(browser, path, content):
    path.write_bytes(content)
    browser.find("#file").send_keys(str(path))


def error(browser):
    browser.wait_for("#error:not(:empty)")
    return browser.text("#error")


def test_a_first_visit_has_a_sample_and_fits_the_smallest_phone(browser, site):
    browser.open(site.address, 320, 568)
    assert "plain English prose" in browser.text("#advice") and "Confidence, from 0 to 1" in browser.text("#advice")
    assert browser.text("#credit") == "" and browser.in_window("#sample")
    browser.click("#sample")
    first = browser.texts("#suggestions button")[0]
    browser.press("ENTER")
    browser.wait_for(".answer")
    assert site.contexts == [[first]] and first not in browser.texts("#suggestions button")
    for shown in ("#document", "#editor"):
        assert browser.each(shown, "node.clientHeight / parseFloat(getComputedStyle(node).lineHeight)")[0] > 6
        assert browser.lines("h1, h2") == [1, 1, 1] and browser.smallest_target() >= 44 and browser.fits_width()
        browser.run("edit.click()")


def test_quotes_and_the_window_light_up_and_survive_a_reload(browser, site, tiny_model):
    first = tiny_model.respond(DOCUMENT, QUESTION)
    talk(browser)
    assert browser.texts(".answer .text") == [first.text] and browser.texts("#document") == [DOCUMENT]
    assert "".join(browser.texts("#document .read")) == DOCUMENT[slice(*first.window)]
    assert "Only a part" in browser.text(".answer") and browser.contrast(".unread") >= 4.5
    colour = "(node.classList.remove('even'), getComputedStyle(node).backgroundColor)"  # as a lone quote has it
    assert browser.each("#document .quoted", colour)[0] == browser.each(".answer .quoted", colour)[0]
    ask(browser, HOSTILE, count=2)
    assert site.contexts[1] == [QUESTION, first.response, HOSTILE]
    browser.enter("#question", "half a")
    browser.open(site.address, scheme="dark")
    assert browser.texts(".asked") == [QUESTION, HOSTILE] and browser.value("#question") == "half a"
    browser.find(".cite").send_keys(browser.keys.ENTER)
    assert "".join(browser.texts(".source")) == first.quotes[0].text and browser.contrast(".unread") >= 4.5


def test_a_question_that_is_cut_says_so(browser, site, tiny_model):
    browser.enter("#editor", "The film is slow.")
    ask(browser, "so " * (tiny_model.settings.max_con_enc_steps + 2))
    assert "its first 2 tokens went unread" in browser.text(".answer")


def test_a_decline_has_the_present_threshold_and_adds_only_its_question(browser, site):
    site.restart(golden_tiny.load(min_confidence=0.99))
    browser.enter("#editor", "The film is slow.")
    ask(browser, "one")
    ask(browser, "two", count=2)
    said = r"No answer was found in the document\. confidence 0\.\d\d needed 0\.99"
    assert site.contexts[1] == ["one", "two"] and re.fullmatch(said, browser.text(".answer"))


def test_an_encoders_answer_is_said_to_be_its_own(browser, site):
    reader = refnet.load(reader=ROOT / "tests" / "tiny_roberta", min_confidence=0)
    site.restart(reader)
    talk(browser)
    assert re.fullmatch(
        "These are the answers of the encoder .*tiny_roberta alone, not RefNet's.", browser.text("#credit")
    )
    assert browser.texts(".quoted") == [reader.respond(DOCUMENT, QUESTION).text] * 2


def test_nothing_is_discarded_without_asking(browser, site, tmp_path):
    def state():
        return browser.texts("#document, .asked")

    talk(browser)
    browser.click("#edit")
    browser.find("#editor").send_keys("!")
    for control, question in [("#save", "discards the conversation"), ("#cancel", "Discard your changes")]:
        browser.click(control)
        assert question in browser.reply(False)
    browser.reload()
    assert browser.value("#editor") == "!" + DOCUMENT
    browser.click("#cancel")
    browser.reply(True)
    browser.click("#restart")
    browser.reply(False)
    choose(browser, tmp_path / "other.txt", b"Another text.")
    assert "the present document and the conversation" in browser.reply(False)
    assert state() == [DOCUMENT, QUESTION] and browser.in_window("#document")

    browser.click("#restart")
    browser.reply(True)
    assert state() == [DOCUMENT]
    browser.click("#edit")
    browser.enter("#editor", "Another text.")
    browser.click("#save")
    assert state() == ["Another text."]


def test_a_slow_answer_shows_can_be_cancelled_and_outlives_typing(browser, site):
    site.awake.clear()
    browser.enter("#editor", DOCUMENT)
    ask(browser, "one", ".unanswered")
    assert browser.text("#unanswered") == "one Waiting for the answer… Cancel" and browser.value("#question") == ""
    browser.click(".unanswered button")
    browser.wait_for(".unanswered", 0)
    assert (browser.value("#question"), browser.text("#error")) == ("one", "")

    ask(browser, "two", ".unanswered")
    ask(browser, "three", "#error:not(:empty)")
    browser.click(".unanswered button")
    assert browser.text("#unanswered") == "two Not answered. Ask again"
    browser.click(".unanswered button")
    browser.click("#edit")
    browser.press("END", "ADD")
    site.awake.set()
    browser.wait_for(".answer")
    assert (browser.texts(".asked"), browser.value("#question")) == (["two"], "three")
    assert "+" in browser.value("#editor:focus")


def test_a_file_that_will_not_do_is_refused_as_it_is_opened(browser, site, tmp_path):
    talk(browser)
    browser.run("document.getElementById('open').focus()")
    for name, content, cause in [
        ("empty.txt", b"\xef\xbb\xbf \r\n", "empty.txt is empty."),
        ("paper.pdf", b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "Only plain text is read, and paper.pdf"),
        ("letter.docx", b"PK\x03\x04\x14\x00", "Only plain text is read, and letter.docx"),
        ("latin.txt", "café".encode("latin-1"), "latin.txt is not UTF-8"),
        ("wide.txt", "café".encode("utf-16"), "wide.txt is not UTF-8"),
        ("lines.txt", b"a\n" * 3_400_000, "lines.txt is too long. The server takes 10,000,000 characters"),
    ]:
        choose(browser, tmp_path / name, content)
        assert error(browser).startswith(cause)
        assert browser.texts("#document, .asked") == [DOCUMENT, QUESTION] and browser.texts(":focus") == ["Open a file"]


def test_a_long_file_has_its_name_opens_at_its_top_and_keeps_its_place(browser, site, tmp_path):
    browser.enter("#editor", LONG)
    ask(browser, "Line 399?")
    assert browser.each("#document", "node.scrollTop")[0] > 1000
    choose(browser, tmp_path / "film.txt", LONG.encode())
    browser.reply(True)
    browser.wait_for("#name:not(:empty)")
    assert browser.text("#name") == "film.txt" and browser.each("#document", "node.scrollTop") == [0]
    browser.run("const box = document.getElementById('document'); box.scrollTop = box.scrollHeight / 2")
    place = browser.each("#document", "node.scrollTop")
    browser.click("#edit")
    assert browser.each("#editor", "node.scrollTop") == place
    assert LONG[browser.each("#editor", "node.selectionStart")[0] :].startswith(("Line 200", "Line 201"))
    browser.click("#cancel")
    assert browser.each("#document", "node.scrollTop") == place


def test_a_file_too_large_for_the_tabs_storage_survives_a_reload(browser, site, tmp_path):
    site.awake.clear()
    browser.run("document.getElementById('document').style.display = 'none'")  # laying it out is slow
    choose(browser, tmp_path / "large.txt", (b"The film is slow. " + b" " * 6000) * 1000)
    browser.wait_for("#name:not(:empty)")
    ask(browser, QUESTION, ".unanswered")
    browser.reload()
    assert browser.each("#document", "node.textContent.length") == [6_018_000]
    assert browser.text("#unanswered") == f"{QUESTION} Not answered. Ask again"


def test_files_and_errors_with_the_real_server(browser, experiment, tmp_path):
    with start("serve", port=0, **named(experiment)) as server:
        try:
            browser.open(re.search(r"http://\S+", next(line for line in server.stdout if "Serving" in line)).group())
            ask(browser, "Well?", count=0)
            assert error(browser) == "Paste or open a document first."
            choose(browser, tmp_path / "good.txt", "\ufeffA café.\r\nIt is foggy.".encode())
            browser.wait_for("#name:not(:empty)")
            ask(browser, "Well?")
            assert browser.texts("#document") == ["A café.\nIt is foggy."]
            browser.run("talk.background = 'long '.repeat(2.1e6)")
            ask(browser, "And?")
            assert error(browser).startswith("The server answered 413: the body is longer")
        finally:
            server.terminate()
    ask(browser, "Still there?")
    assert "cannot be reached" in error(browser) and browser.value("#question") == "Still there?"
