import pytest

from refnet.corpus.examples import convert
from refnet.corpus.turns import Turn
from refnet.data import Example
from refnet.passage_choice import from_surest_passages, surest
from refnet.responses import Response
from refnet.settings import Settings


def response(confidence):
    return Response("", [], "", "", [], 0, [], confidence=confidence)


@pytest.mark.parametrize(
    "confidences, settings, chosen",
    [
        ((0.6, 0.99, 0.7), {"min_confidence": 0.5}, 1),
        ((0.8, 0.82, 0.1), {"min_confidence": 0.5}, 0),  # the better match settles a near tie
        ((0.45, 0.1, 0.6), {"min_confidence": 0.5}, 0),  # a poor match must be far surer
        ((0.01, 0.4, 0.3), {"min_confidence": 0.5}, 0),  # none holds an answer
        ((0.01, 0.4, 0.3), {"answerability": True}, 0),
        ((0.01, 0.4, 0.3), {}, 1),
    ],
)
def test_the_surest_passage_answers(confidences, settings, chosen):
    answers = [(Example(str(n), [], [], passage_score=1 - n / 4), response(c)) for n, c in enumerate(confidences)]
    assert surest(answers, Settings(**settings)) is answers[chosen]


def test_an_answer_head_chooses_the_passage_for_refnet():
    sure, unsure = (response(own)._replace(head_confidence=head) for own, head in ((0.6, 0.9), (0.99, 0.3)))
    assert surest([(Example("", [], []), each) for each in (unsure, sure)], Settings())[1] is sure


def test_each_example_gets_one_response_and_counts_once_in_the_losses():
    text = "\n\n".join(f"The {colour} door of the house is locked every night." for colour in ("red", "blue", "green"))
    long, short = (convert(Turn("", each, ["Which door?"], "The blue door"), 12).example for each in (text, "A door."))
    seen = []

    def answer(examples):
        seen.extend(examples)
        return ((each, response(0.9 if each.background[1] == "blue" else 0.1)) for each in examples)

    found = [example for example, _ in from_surest_passages(answer, [short, long] * 100, Settings())]
    assert found[::2] == [short] * 100 and (len(seen), sum(bool(each.response) for each in seen)) == (400, 200)
    assert all(text[slice(*each.window)].startswith("The blue") and each.response for each in found[1::2])
