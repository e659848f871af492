import pytest

from refnet.corpus.examples import convert
from refnet.corpus.invented import corpus
from refnet.corpus.turns import Turn
from refnet.corpus.unanswerable import asked_first, asks_for_quotes, borrowed, lendable, wrong_passages

THINGS = [first + second for first in ("bal", "dor", "fim", "gus", "hep") for second in ("ak", "om", "ul", "ix")] * 2


def fact(thing):
    return f"The {thing} is kept in a wooden box under the stairs."


def among(examples):
    return list(borrowed(examples, lendable(examples)))


def asked(thing, question="Where is the {} kept?", response=None, background=None):
    turn = Turn("", background or fact(thing), [question.format(thing)], response or fact(thing), thing)
    return convert(turn, 20, training=True).example


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({}, True),
        ({"question": "where is it"}, True),
        ({"question": "I lost my {}."}, False),
        ({"response": "Oh!"}, False),
    ],
)
def test_only_questions_with_quoted_answers_lend(changes, expected):
    assert asks_for_quotes([asked(thing, **changes) for thing in THINGS]) is expected


def test_a_borrowed_question_is_about_another_document_and_has_no_answer():
    added = among([asked(thing, "Where is the {}?") for thing in THINGS])
    assert 2 <= len(added) <= 9
    for example in added:
        assert example.context[3] in THINGS and example.context[3] not in example.background
        assert (example.answerable, example.response, example.b_start, example.training_flaw()) == (
            False,
            None,
            -1,
            None,
        )


def test_a_question_after_a_greeting_is_lent_and_a_lone_turn_borrows_one():
    lenders = [convert(Turn("", fact(thing), ["Hello", f"Where is {thing}?"], thing), 20).example for thing in THINGS]
    (found,) = borrowed([asked("zebra")], lendable(lenders))
    assert found.context[2] in THINGS and found.answerable is False


def test_every_fifth_later_turn_is_also_asked_first_and_keeps_its_answer():
    later = [convert(Turn("", fact(thing), ["Hi.", "Hello.", f"{thing}?"], thing), 20).example for thing in THINGS[:12]]
    found = [(e.turns, e.context, e.response) for e in asked_first([asked("gusom"), *later])]
    assert found == [([f"{thing}?"], [thing, "?"], [thing]) for thing in THINGS[:12:5]]


def test_questions_that_fit_every_document_are_not_borrowed():
    turns = corpus({"train": 100})["train"]
    examples = [convert(Turn("", t["background"], t["context"], t["response"], span=t["span"]), 300)[0] for t in turns]
    assert asks_for_quotes(examples) and not among(examples)


def test_a_long_document_gives_one_wrong_passage_for_each_answer():
    long = "\n\n".join(map(fact, THINGS[:20]))
    (wrong,) = wrong_passages([asked("gusom", background=long), asked("gusom")])
    assert wrong.answerable is False and "gusom" in wrong.context and "gusom" not in wrong.background


def test_no_question_is_borrowed_for_its_own_document():
    assert not among([asked("balak", f"Which {{}} did {thing} sell to us?") for thing in THINGS])


@pytest.mark.parametrize("span", ["", "a wooden box under the stairs"])
def test_an_answer_that_occurs_often_is_placed_where_it_is_asked_about_and_no_passage_with_it_is_wrong(span):
    paragraphs = [
        f"{fact(thing)} Nobody has seen it for a long time, and it may well be gone." for thing in THINGS[:20]
    ]
    turn = Turn("", "\n\n".join(paragraphs), ["Where is the gusom?"], "a wooden box under the stairs", span=span)
    example = convert(turn, 40, training=True).example
    assert example.source.startswith(fact("gusom"))
    assert example.background[example.b_start : example.b_end + 1] == example.span
    assert not list(wrong_passages([example]))
