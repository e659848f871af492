import subprocess
import sys

import pytest
from browsing import HOSTILE

import golden_tiny
from golden_tiny import EXAMPLES, answers
from helpers import ROOT, named, read_json, read_lines, succeeds, write_lines
from refnet.batcher import Batch
from refnet.beam_search import beam_search
from refnet.corpus.examples import convert
from refnet.corpus.turns import Turn
from refnet.corpus.vocabulary import START
from refnet.model import Model
from refnet.output import line_of
from refnet.responses import Response, Token, describe
from refnet.scoring.scorer import Scorer
from refnet.settings import DATA, SEARCH, with_role
from refnet.web.report import Report

pytestmark = pytest.mark.slow
FIRST = "article:first-child"
SEARCHED = {
    "plates": "The plates and cups don't match.",
    "beach": "😀 Sand, and the cups of sandy plates.",
    "curly": "I don’t like a thousand cafe\u0301s (a+b) in 東京都.",
}


def raw(name, background, context=("Why?",), limit=100, **fields):
    return convert(Turn("", background, context, example_id=name, **fields), limit).example


def written(folder, model, examples, responses=None):
    """The address of a report on these examples."""
    scorer, path = Scorer(), folder / "report.html"
    with path.open("w", encoding="utf-8") as file:
        report = Report(file, model.settings)
        for example, response in zip(examples, responses or answers(model, examples)[0]):
            report.add(example, response, scorer.add(line_of(example, response)))
        search = model.settings.values(with_role(DATA, SEARCH))
        report.finish(scorer.scores(), {"checkpoint": HOSTILE, "input": [HOSTILE], "search": search})
    return path.as_uri()


@pytest.fixture(scope="module")
def many(tiny_model, tmp_path_factory):
    examples = [EXAMPLES[n % len(EXAMPLES)]._replace(example_id=f"n{n}") for n in range(60)]
    return written(tmp_path_factory.mktemp("many"), tiny_model, examples)


def test_the_pages_need_no_tensorflow():
    modules = ", ".join(f"refnet.web.{name}" for name in ("report", "compare", "chat"))
    code = f"import sys, {modules}; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def models_own(loaded, example, response):
    """For each token, the switcher where its action began and the attention, with the response fed token by token."""
    batch, model = Batch([example], loaded.vocab, loaded.settings), loaded._model
    with model.run_encoder(batch) as encoded:
        state, previous = encoded.first_state, START
        for action in response.actions:
            tokens = batch.backgrounds[0][action[0] : action[1] + 1] if isinstance(action, list) else [action]
            for index, token in enumerate(tokens):
                (state, decision), previous = model.inference_step(encoded, [0], state, [previous]), token
                if not index:
                    switch = decision.switch[0]
                yield switch, decision.attention[0]


def test_the_switcher_and_attention_are_the_models_own(browser, tiny_model, tmp_path):
    browser.open(written(tmp_path, tiny_model, EXAMPLES))
    shown = browser.each(
        "article",
        """[...node.querySelectorAll('.token')].map(token => {
            token.dispatchEvent(new Event('mouseenter'));
            const shares = name => [...why.querySelectorAll(`.${name} output`)].map(o => parseFloat(o.value) / 100);
            const places = [...node.querySelectorAll('[data-rank]')].map(word => {
                const before = new Range();
                before.setStart(word.parentNode, 0);
                before.setEndBefore(word);
                return [word.dataset.rank, String(before).split(' ').length - 1];
            });
            return [shares('switcher'), shares('attention'), places.sort().map(([, place]) => place)];
        })""",
    )
    weights_seen = 0
    for example, response, tokens in zip(EXAMPLES, answers(tiny_model)[0], shown):
        assert len(tokens) == len(response.tokens)
        for (switcher, weights, places), (switch, attention) in zip(tokens, models_own(tiny_model, example, response)):
            golden_tiny.close(switcher, switch, 6e-4)
            golden_tiny.close(weights, sorted(attention, reverse=True)[: len(weights)], 6e-4)
            golden_tiny.close([weight for weight in weights if weight], attention[places], 6e-4)
            weights_seen += len(weights)
    assert weights_seen > 100


def test_hostile_text_is_text(browser, tiny_model, tmp_path):
    turn = raw(HOSTILE, HOSTILE, [HOSTILE, HOSTILE], response=HOSTILE, references=[HOSTILE, f"{HOSTILE}!"])
    browser.open(written(tmp_path, tiny_model, [turn]))
    browser.enter("[type=search]", HOSTILE)
    browser.find("h3 a").click()
    assert browser.texts(".linked h3, .turns p:last-child, .references p:first-child") == [HOSTILE] * 3
    assert HOSTILE in browser.texts("#run")[0] and browser.driver.title == "RefNet report"
    browser.run("document.body.append(Object.assign(document.createElement('style'), {textContent: '*{top:0}'}))")
    assert "Content Security Policy" in browser.errors()[0]


def test_search(browser, tiny_model, tmp_path):
    prepared = EXAMPLES[0]._replace(example_id="tokens", context="i do n't , really".split())
    examples = [*(raw(name, text) for name, text in SEARCHED.items()), prepared]
    silent = answers(tiny_model)[0][0].at_threshold(2)
    browser.open(written(tmp_path, golden_tiny.load(max_bac_enc_steps=50), examples, [silent] * 4))
    for query, names, matches in [
        ("sand", ["beach"], ["Sand", "sand"]),
        ('"sand"', ["beach"], ["Sand"]),
        ("don’t", ["plates", "curly", "tokens"], ["don't", "don’t", "do n't"]),
        ("“plates and cups”", ["plates"], ["plates and cups"]),
        ('"don\'t, really"', ["tokens"], ["do n't , really"]),
        ("CUPS match", ["plates"], ["cups", "match"]),
        ('"cups plates"', [], []),
        ("café (a+b) 京都", ["curly"], ["cafe\u0301", "(a+b)", "京都"]),
        ("\\ [", [], []),
        ("beach", ["beach"], ["beach"]),
    ]:
        browser.enter("[type=search]", query)
        assert (browser.texts("article h3"), browser.texts(".match")) == (names, matches), query


def test_reload_and_back_restore_the_controls_and_the_list(browser, many):
    def state():
        return browser.each("input, select", "node.value"), browser.texts("h3, .status"), browser.texts(".linked h3")

    browser.open(many)
    states = [state()]
    for step in (
        lambda: browser.find("[type=search]").send_keys("the"),
        lambda: browser.enter("[name=sort]", "-rouge_l"),
        lambda: browser.find("main > .pager button:last-child").click(),
        lambda: browser.find("article:last-child h3 a").click(),
    ):
        step()
        assert state() != states[-1]
        states.append(state())
    browser.reload()
    while states:
        assert state() == states.pop()
        if states:
            browser.back()


def test_links_orders_and_jumps(browser, many):
    browser.open(f"{many}#example=n57&sort=nonsense&page=-3")
    assert browser.text(".status") == "51–60 of 60" and browser.in_window(".linked h3")
    browser.enter(".toolbar [type=number]", "2")
    assert browser.text(".status") == "26–50 of 60"
    browser.enter("[name=sort]", "confidence")
    confidences = list(map(float, browser.texts(".response .figures span:first-child b")))
    assert confidences == sorted(confidences) and confidences[0] < confidences[-1]


def test_by_keyboard_in_a_small_dark_window(browser, many):
    browser.open(f"{many}#example=n7", 390, 640, "dark")
    browser.press("TAB")
    if browser.texts(".document:focus"):
        browser.press("TAB")
    browser.press("ARROW_RIGHT")
    assert browser.texts(":focus") == browser.texts(".linked .token")[1:2]
    assert browser.in_window("#why") and browser.in_window(":focus") and browser.fits_width()
    browser.press("ESCAPE")
    assert browser.each("#why", "node.hidden") == [True]
    browser.run("document.querySelector('.linked .cite').focus()")
    browser.press("ENTER")
    assert "".join(browser.texts(".source")).lower() == browser.texts(".linked .quote")[0].lower()
    assert browser.each("body", "getComputedStyle(node).backgroundColor") == ["rgb(18, 21, 27)"]


def test_windows_gold_spans_and_declined_turns(browser, tiny_model, tmp_path):
    story = "😀 The Ship is slow. " + "Zara saves it. " * 20 + "The Ending is great."
    outside = raw("outside", story, ["Hello.", "Is the ship slow?"], 9, response="Ending is", span="Ending is")
    cut = raw("cut", story, response="Ending is", span="Ending is")
    inside = raw("inside", story[:19], response="Ship is slow", span="Ship is slow")
    examples = [outside, cut, inside, raw("none", "The ship.", answerable=False)]
    responses = answers(tiny_model, examples)[0]
    browser.open(written(tmp_path, tiny_model, examples, [*responses[:3], responses[3].at_threshold(2)]))
    cards = [browser.text(f"article:nth-child({n})").lower() for n in range(1, 5)]
    assert all("only a window" in card and "not in the window ending is" in card for card in cards[:2])
    assert "window" not in cards[2] and "".join(browser.texts(".document .gold")) == "Ship is slow"
    assert "declined to answer (rightly)" in cards[3] and "unanswerable" in cards[3]
    assert browser.texts(f"{FIRST} .turns p") == ["Hello.", "Is the ship slow?"]
    assert browser.texts(".response > .text")[:3] == [response.text for response in responses[:3]]


def test_neighbouring_quotes_stay_apart_and_odd_capitals_keep_their_tokens(browser, tiny_model, tmp_path):
    def response(text, words, origin, actions):
        tokens = [Token(word, origin, (0.2, 0.2, 0.6), []) for word in words.split()]
        return Response(text, [], words, "", actions, 0.0, tokens)

    responses = [
        response("😀 The Ship sails", "😀 the ship sails", "quoted", [[0, 1], [2, 3]]),
        response("[UNK], I", "[UNK] , i", "predicted", [0, 5, 6]),
        response("FIsh swim", "ﬁsh swim", "predicted", [5, 6]),
    ]
    browser.open(written(tmp_path, tiny_model, [raw("same", "😀 The Ship sails")] * 3, responses))
    sources = browser.each(".document .quoted", "[node.textContent, node.dataset.number, node.className]")
    assert sources == [["😀 The", "1", "quoted"], ["Ship sails", "2", "quoted even"]]
    assert browser.texts(".token") == "😀 The Ship sails [UNK] , I ﬁsh swim".split()
    assert browser.each("h3 a", "node.hash") == ["#example=same", "#example=same%7E2", "#example=same%7E3"]
    browser.run("document.querySelector('article:last-child .token').focus()")
    assert "No new span could be quoted" in browser.text("#why")


def test_decode_shows_the_n_best_and_every_score_and_setting(browser, experiment, tmp_path):
    record = {"background": "It is foggy here.", "context": ["Hi", "Well?"], "response": "It is foggy."}
    data = write_lines(tmp_path / "mine.jsonl", [{**record, "references": ["Foggy here."]}])
    out = tmp_path / "out"
    succeeds("decode", data_path=data, beam_size=4, n_best=3, output_dir=out, **named(experiment))
    (line,), scores = read_lines(out / "output.jsonl"), read_json(out / "scores.json")
    browser.open((out / "report.html").as_uri(), 390)
    assert line["question"] == "Well?" and browser.fits_width()
    assert browser.texts(".response > .text") == [each["text"] for each in line["n_best"]]
    shown = list(map(float, browser.texts(".response .figures b")))
    golden_tiny.close(shown, [each[name] for each in line["n_best"] for name in ("confidence", "score")], 0.006)
    assert browser.texts(".references p") == ["It is foggy.", "Foggy here."]
    assert {"-multi_ref_rouge_l", "answer_f1"} <= set(browser.each("option", "node.value"))
    assert "multi-ref" in browser.text("article header")
    assert f"ANSWER F1 {scores['answer_f1']:.2f} n = 1" in browser.text("#scores")
    assert all(fact in browser.texts("#run")[0] for fact in [*scores["search"], str(data), "generation"])


@pytest.mark.parametrize(
    "model, switcher, weights", [("gttp", ["predict", "copy"], 3), ("s2sa", [], 3), ("s2s", [], 0), ("bidaf", [], 0)]
)
def test_a_baseline_shows_only_what_it_has(browser, tiny_model, tmp_path, model, switcher, weights):
    settings, example = tiny_model.settings.replace(model=model, min_dec_steps=1), raw("one", "It is foggy here.")
    untrained, batch = Model(settings), Batch([example], tiny_model.vocab, settings)
    untrained.set_weights({})
    with untrained.run_encoder(batch) as encoded:
        ((best,),) = beam_search(untrained, batch, encoded, settings)
    browser.open(written(tmp_path, untrained, [example], [describe(best, batch, 0)]))
    browser.run("document.querySelector('.token').focus()")
    assert browser.texts(".switcher > :nth-child(3n + 1)") == switcher
    assert len(browser.texts("#why .attention output")) == weights
    assert ("quoted" in browser.text(".legend")) == (model == "bidaf")
    assert "nothing was scored" in browser.text("#notes")
