from types import SimpleNamespace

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
from refnet.pretrained.head import Span
from refnet.pretrained.reader import Reader
from refnet.reader_responses import quoting
from refnet.responses import Quote, Response, Token, describe
from refnet.scoring.scorer import Scorer
from refnet.settings import DATA, SEARCH, Settings, with_role
from refnet.web.report import Report

pytestmark = pytest.mark.slow
FIRST = "article:first-child"
SEARCHED = {
    "plates": "The plates and cups don't match.",
    "beach": "😀 Sand, and the cups of sandy plates.",
    "curly": "I don’t like a thousand cafe\u0301s (a+b) in 東京都.",
}
NOTHING = Response("", [], "", "", [], 0.0, [])


def model_with(model, **settings):
    """As much of a model as a report on given responses needs."""
    return SimpleNamespace(settings=model.settings.replace(**settings))


def turn(name, background, context=("Why?",), limit=100, **fields):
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
    example = turn(HOSTILE, HOSTILE, [HOSTILE, HOSTILE], response=HOSTILE, references=[HOSTILE, f"{HOSTILE}!"])
    browser.open(written(tmp_path, tiny_model, [example]))
    browser.enter("[type=search]", HOSTILE)
    browser.find("h3 a").click()
    assert browser.texts(".linked h3, .turns p:last-child, .references p:first-child") == [HOSTILE] * 3
    assert HOSTILE in browser.texts("#run")[0] and browser.driver.title == "RefNet report"
    browser.run("document.body.append(Object.assign(document.createElement('style'), {textContent: '*{top:0}'}))")
    assert "Content Security Policy" in browser.errors()[0]


def test_search(browser, tiny_model, tmp_path):
    prepared = EXAMPLES[0]._replace(example_id="tokens", context="i do n't , really".split())
    examples = [*(turn(name, text) for name, text in SEARCHED.items()), prepared]
    examples.append(turn("C_0f06ab_q#12", "Don came."))
    browser.open(written(tmp_path, model_with(tiny_model, max_bac_enc_steps=50), examples, [NOTHING] * 5))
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
        ('"don"', ["C_0f06ab_q#12"], ["Don"]),
        ('"do"', [], []),
        ("6ab_q#12", ["C_0f06ab_q#12"], ["6ab_q#12"]),
        ("urly", ["curly"], ["urly"]),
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
    outside = turn("outside", story, ["Hello.", "Is the ship slow?"], 9, response="Ending is", span="Ending is")
    cut = turn("cut", story, response="Ending is", span="Ending is")
    inside = turn("inside", story[:19], response="Ship is slow", span="Ship is slow")
    examples = [outside, cut, inside, turn("none", "The ship.", answerable=False)]
    responses = answers(tiny_model, examples)[0]
    browser.open(written(tmp_path, tiny_model, examples, [*responses[:3], responses[3].at_threshold(2)]))
    cards = [browser.text(f"article:nth-child({n})").lower() for n in range(1, 5)]
    assert all("only a part" in card and "outside that part ending is" in card for card in cards[:2])
    assert "part" not in cards[2] and "".join(browser.texts(".document .gold")) == "Ship is slow"
    assert "declined to answer (rightly)" in cards[3] and "unanswerable" in cards[3]
    assert browser.texts(f"{FIRST} .turns p") == ["Hello.", "Is the ship slow?"]
    assert browser.texts(".response > .text") == [response.text for response in responses]
    assert browser.listed("show", "gold-unread") == ["outside", "cut"]


def test_filters_list_the_errors_and_a_declined_card_unfolds(browser, tiny_model, tmp_path):
    turns = {"right": True, "wrongly-silent": True, "silent": False, "rash": False, "rash-too": False, "unknown": None}
    examples = [
        turn(name, "The ship sails.", response="The ship" * bool(answerable), answerable=answerable)
        for name, answerable in turns.items()
    ]
    sails = quoting(examples[0], Span(2, 2, 9, 14, 1.68467), Settings())
    responses = [sails._replace(confidence=0.4996 if n in (1, 2, 5) else 0.9).at_threshold(0.5) for n in range(6)]
    browser.open(written(tmp_path, model_with(tiny_model, answerability=True, min_confidence=0.5), examples, responses))
    assert "declines below a confidence of 0.5 " in browser.text("#about")
    assert "p × F / (p × F + 1 − p)" in browser.texts("#confidence")[0] and "search score 1.68" in browser.text(FIRST)
    assert browser.texts("[name=show] option") == [
        "All (6)",
        "Declined (3)",
        "Wrongly declined (1)",
        "Unanswerable, but answered (2)",
        "Gold span outside what was read (0)",
    ]
    assert browser.listed("show", "wrongly-answered") == ["rash", "rash-too"]
    browser.enter("[name=show]", "wrongly-declined")
    browser.reload()
    assert browser.texts("h3") == ["wrongly-silent"] and browser.texts(".document .quoted") == []
    assert "(wrongly) confidence 0.4996 needed 0.5000 What it would have said REFERENCE" in browser.text(FIRST)
    browser.click("article summary")
    browser.wait_for(".document .quoted")
    assert browser.text(".response .text") == "sails"
    browser.enter("[name=show]", "")
    browser.enter("[type=search]", "declined")
    assert browser.texts("h3") == ["wrongly-silent", "silent", "unknown"]
    assert browser.texts("[name=show] option")[::3] == ["All (3)", "Unanswerable, but answered (0)"]


def test_an_encoders_answers_are_said_to_be_its_own(browser, tmp_path, monkeypatch):
    def span(example):
        token, start = example.background.index("1990s"), example.text.index("1990")
        return Span(token, token, start, start + 4, 2.0 if example.example_id == "a" else -2.0)

    monkeypatch.setattr(Reader, "best_spans", lambda _, examples: list(map(span, examples)))
    background = "It is 1990s work. " * 12 + "The tower is 1990s work."
    record = {"background": background, "context": ["Hi", "The tower?"], "response": "Old"}
    data = write_lines(tmp_path / "mine.jsonl", [{**record, "example_id": name} for name in "ab"])
    reader, out = ROOT / "tests" / "tiny_roberta", tmp_path / "out"
    succeeds("decode", reader=reader, data_path=data, max_bac_enc_steps=20, output_dir=out)
    assert read_json(out / "scores.json")["reader"] == str(reader)
    browser.open((out / "report.html").as_uri(), 320)
    assert browser.text("#credit") == f"These are the answers of the encoder {reader} alone, not RefNet's."
    assert browser.text("#about").startswith(f"{reader} · declines below a confidence of 0.5 ") and browser.fits_width()
    browser.click(".quote")
    assert browser.texts(f"{FIRST} .token, .source") == ["1990", "1990"] and browser.texts("#why output") == []
    assert "Only the last turn was read" in browser.text(FIRST) and "search score" not in browser.text(FIRST)
    assert "p × F" not in browser.texts("#confidence")[0] and browser.listed("show", "wrongly-declined") == ["b"]


def test_turns_that_were_in_training_are_counted_and_listed(browser, experiment, raw, tmp_path):
    seen, new = (read_lines(raw / f"{split}.jsonl")[:2] for split in ("train", "test"))
    data = write_lines(tmp_path / "mixed.jsonl", [*new, *seen])
    succeeds("decode", data_path=data, output_dir=tmp_path / "out", **named(experiment))
    browser.open((tmp_path / "out" / "report.html").as_uri())
    assert browser.text("#cautions").startswith("2 of the 4 scored turns were also in training")
    assert browser.listed("show", "trained") == [record["example_id"] for record in seen]


def test_neighbouring_quotes_stay_apart_and_odd_capitals_keep_their_tokens(browser, tiny_model, tmp_path):
    def response(text, words, origin, actions, *quotes):
        tokens = [Token(word, origin, (0.2, 0.2, 0.6), []) for word in words.split()]
        return Response(text, quotes, words, "", actions, 0.0, tokens)

    responses = [
        response(
            "😀 The Ship sails",
            "😀 the ship sails",
            "quoted",
            [[0, 1], [2, 3]],
            Quote("😀 The", 0, 5, 0),
            Quote("Ship sails", 6, 16, 6),
        ),
        response("[UNK], I", "[UNK] , i", "predicted", [0, 5, 6]),
        response("FIsh swim", "ﬁsh swim", "predicted", [5, 6]),
    ]
    examples = [turn(name, "😀 The Ship sails") for name in ("same", "same", "same~2")]
    browser.open(written(tmp_path, tiny_model, examples, responses))
    sources = browser.each(".document .quoted", "[node.textContent, node.dataset.number, node.className]")
    assert sources == [["😀 The", "1", "quoted"], ["Ship sails", "2", "quoted even"]]
    assert browser.texts(".token") == "😀 The Ship sails [UNK] , I ﬁsh swim".split()
    assert browser.each("h3 a", "node.hash") == ["#example=same", "#example=same%7E3", "#example=same%7E2"]
    browser.run("document.querySelector('article:last-child .token').focus()")
    assert "No new span could be quoted" in browser.text("#why")


def test_decode_shows_the_n_best_and_every_score_and_setting(browser, experiment, tmp_path):
    record = {"background": "It is foggy here.", "context": ["Hi", "Well?"], "response": "It is foggy."}
    data = write_lines(tmp_path / "mine.jsonl", [{**record, "references": ["Foggy here."]}])
    out = tmp_path / "out"
    succeeds("decode", data_path=data, beam_size=4, n_best=3, output_dir=out, **named(experiment))
    (line,), scores = read_lines(out / "output.jsonl"), read_json(out / "scores.json")
    browser.open((out / "report.html").as_uri(), 320)
    assert line["question"] == "Well?" and browser.fits_width()
    assert browser.texts(".response > .text") == [each["text"] for each in line["n_best"]]
    shown = list(map(float, browser.texts(".response .figures b")))
    golden_tiny.close(shown, [each[name] for each in line["n_best"] for name in ("confidence", "score")], 0.006)
    assert browser.texts(".references p") == ["It is foggy.", "Foggy here."]
    assert {"-multi_ref_rouge_l", "answer_f1"} <= set(browser.each("option", "node.value"))
    single, several = browser.each(".own .figures", "node.getBoundingClientRect().toJSON()")
    assert browser.texts(".own .label") == ["Single-ref", "Multi-ref"] and several["top"] > single["bottom"] + 10
    assert browser.smallest_target() >= 44 and "No scored turn was also in training" in browser.text("#notes")
    assert f"ANSWER F1 {scores['answer_f1']:.2f} n = 1" in browser.text("#scores")
    assert all(fact in browser.texts("#run")[0] for fact in [*scores["search"], str(data), "generation"])


@pytest.mark.parametrize(
    "model, switcher, weights", [("gttp", ["predict", "copy"], 3), ("s2sa", [], 3), ("s2s", [], 0), ("bidaf", [], 0)]
)
def test_a_baseline_shows_only_what_it_has(browser, tiny_model, tmp_path, model, switcher, weights):
    settings, example = tiny_model.settings.replace(model=model, min_dec_steps=1), turn("one", "It is foggy here.")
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
