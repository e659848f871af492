import numpy as np
import pytest

from refnet.batcher import Batch
from refnet.beam_search import Action, Hypothesis
from refnet.corpus.examples import convert
from refnet.corpus.tokens import tokenize
from refnet.corpus.turns import Turn
from refnet.corpus.vocabulary import STOP, Vocab
from refnet.data import Example
from refnet.pretrained.head import Verdict
from refnet.responses import describe
from refnet.settings import Settings

VOCAB = Vocab("i do n't know , . ( ) \" yes".split())
SOURCE = "İzmir's  Old\nBridge, by McAdam."


def response(*choices):
    batch = Batch([Example("x", tokenize(SOURCE), [], source=SOURCE, source_start=100)], VOCAB, Settings())
    words = [batch.word(0, index) for index in range(len(VOCAB) + len(batch.unknown_words[0]))]
    actions = [
        Action(choice if isinstance(choice, tuple) else words.index(choice), np.ones(3) / 3, copied=choice == "mcadam")
        for choice in (*choices, VOCAB.words[STOP])
    ]
    return describe(Hypothesis(actions=actions, attention=[np.arange(8) / 28] * 20), batch, 0)


def test_text_is_readable_and_quotes_keep_their_form():
    answer = response("yes", ",", "i", "do", "n't", "know", '"', (2, 3), '"', "(", "mcadam", ")", ".", "yes")
    assert answer.text == 'Yes, I don\'t know "Old\nBridge" (McAdam). Yes'
    assert answer.marked("<", ">").count('"<Old\nBridge>"') == 1
    (quote,) = answer.quotes
    assert SOURCE[quote.start - 100 : quote.end - 100] == quote.text == "Old\nBridge"
    assert answer.spans == "old bridge"
    assert [token.origin for token in answer.tokens[7:12]] == ["quoted", "quoted", "predicted", "predicted", "copied"]
    assert [place for place, _ in answer.tokens[0].attention] == [7, 6, 5]


def test_an_empty_response_is_a_full_stop():
    assert (response().text, response().response, response().actions) == (".", ".", [STOP])


@pytest.mark.parametrize(
    "source, span, quoted",
    [
        ("Keep an edge.It rusts in water.Then oil it.", (2, 5), "It rusts in water"),
        ("Call os.Exit or fmt.Println now.", (1, 3), "os.Exit or fmt.Println"),
        ("Keep an edge.It rusts.", (2, 2), "edge.It"),
    ],
)
def test_a_quote_leaves_out_the_end_of_a_sentence_that_lacks_a_space_after_it(source, span, quoted):
    batch = Batch([convert(Turn("", source, ["Why?"]), 300).example], VOCAB, Settings())
    answer = describe(Hypothesis(actions=[Action(span, np.ones(3))], attention=[np.ones(9)]), batch, 0)
    assert answer.text == source[answer.quotes[0].start : answer.quotes[0].end] == quoted
    assert answer.response == answer.spans == " ".join(tokenize(quoted))


@pytest.mark.parametrize(
    "certainty, of_head, expected", [(1, None, 1 / 2), (1, Verdict(0.2, 0.6), 3 / 8), (0.25, Verdict(0.9, 1), 1 / 5)]
)
def test_an_answer_heads_doubt_lowers_the_confidence(certainty, of_head, expected):
    example = Example("", ["a", "b"], ["c"])
    batch = Batch([example], Vocab(["a"]), Settings())
    quote = Hypothesis(actions=[Action((0, 1), np.ones(3), certainty=certainty)], attention=[np.ones(2)] * 2)
    assert describe(quote, batch, 0, 0.5, of_head).confidence == pytest.approx(expected)
