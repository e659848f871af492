import pytest
from hypothesis import given
from hypothesis import strategies as st

from refnet.corpus.examples import convert
from refnet.corpus.layouts import questions
from refnet.corpus.records import Record
from refnet.corpus.spans import locate_span
from refnet.corpus.tokens import tokenize
from refnet.corpus.turns import Reading

FILLER = " ".join(f"Filler{n}" for n in range(100))
LONG = f"{FILLER} The Ferry leaves at noon. {FILLER} Tickets cost nine crowns each. {FILLER}"


def converted(limit=300, training=False, setting="oracle", **fields):
    return convert(*questions(Record({"context": "", **fields}, "here"), Reading(setting)), limit, training)


def indices(**fields):
    example = converted(**fields).example
    return example.b_start, example.b_end, example.r_start, example.r_end


@pytest.mark.parametrize(
    "background, span, wanted",
    [
        ("In 1985 it got 5 stars", 5, (4, 4)),
        ("See THE  old\nBridge", " the old bridge ", (1, 3)),
        ("İİİİİİ x old bridge y", "old bridge", (2, 3)),
        ("old bridge, old bridge", "old bridge", (0, 1)),
    ],
)
def test_given_spans(background, span, wanted):
    assert indices(background=background, response=f"Yes {span}", span=span) == (*wanted, 1, 1 + wanted[1] - wanted[0])


@pytest.mark.parametrize("offset, first", [(None, 1), (-1, 1), (7, 1), (20, 5), (19, 5), (9999, 5), ("20.0", 5)])
def test_holl_e_offsets_choose_among_occurrences(offset, first):
    fields = {"oracle_reduced": "İİİİİİ a cat, and a cat", "answer_start_oracle_reduced": offset}
    assert indices(response="a cat", span="a cat", **fields) == (first, first + 1, 0, 1)


@given(st.lists(st.text("abİé'.", min_size=1, max_size=4), min_size=1, max_size=8), st.data())
def test_a_span_at_its_offset_covers_its_own_tokens(words, data):
    first = data.draw(st.integers(0, len(words) - 1))
    end = data.draw(st.integers(first + 1, len(words)))
    before, span, text = "".join(word + "  " for word in words[:first]), " ".join(words[first:end]), "  ".join(words)
    start = len(tokenize(before))
    assert locate_span(span, text, tokenize(text), len(before)) == (start, start + len(tokenize(span)) - 1)


def test_curly_quotes_give_the_same_tokens_and_keep_their_form_in_the_source():
    plain = converted(4, background='Well, it\'s "old"', response="it's", span="it's", context="it's").example
    curly = converted(4, background="Well, it’s “old”", response="it’s", span="it's", context="it’s").example
    assert curly[:9] == plain[:9] and "it’s" in curly.source


def test_a_span_that_is_not_there_is_named():
    example, problem = converted(background="a b", response="c", span="c")
    assert (example.span, example.b_start, problem) == (["c"], -1, "span not in the background")


@pytest.mark.parametrize(
    "response, span",
    [
        ("Well, it opens at nine daily!", "it opens at nine"),
        ("Nine.", "nine"),
        ("It opens late, I think", ""),
        (".", ""),
    ],
)
def test_found_spans(response, span):
    example = converted(background="They say it opens at nine on Monday.", response=response).example
    assert (" ".join(example.span), example.span_found) == (span, True)
    assert example.background[example.b_start : example.b_end + 1] == span.split()


def test_a_long_background_gives_the_window_that_matches_the_context():
    example, _ = converted(40, background=LONG, context=["Hello", "What do tickets cost?"])
    assert example.shortened and len(example.background) <= 40
    assert "Tickets cost nine crowns each." in example.source
    assert LONG[example.source_start :].startswith(example.source)
    assert tokenize(example.source) == example.background


def test_only_in_training_may_the_span_choose_the_window():
    fields = {"background": LONG, "context": "When is the ferry?", "response": "Tickets cost nine crowns each."}
    trained_on, tested_on = (converted(40, training, **fields).example for training in (True, False))
    assert trained_on.background[trained_on.b_start : trained_on.b_end + 1] == trained_on.response
    assert tested_on.background == converted(40, **{**fields, "response": None}).example.background
    assert (tested_on.b_start, tested_on.span) == (-1, tested_on.response)


def test_holl_e_is_left_for_the_papers_cut():
    example, _ = converted(40, setting="mixed-long", full_reduced=LONG, response="x")
    assert not example.shortened and example.background == tokenize(LONG)


def test_a_models_unknown_word_comes_back_as_one_token_and_a_blank_response_is_none():
    example = converted(background="a", context=["It is [UNK]."], response=" ").example
    assert (example.context, example.response) == (["it", "is", "[unk]", "."], None)
