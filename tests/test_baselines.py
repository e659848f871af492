"""What defines each model, after a little training on the demo's corpus."""

from collections import Counter

import numpy as np
import pytest

from refnet.api import RefNet
from refnet.batcher import Batcher
from refnet.commands import demo
from refnet.corpus.examples import convert
from refnet.corpus.invented import corpus
from refnet.corpus.layouts import questions
from refnet.corpus.records import Record
from refnet.corpus.turns import Reading
from refnet.corpus.vocabulary import Vocab, write_vocab
from refnet.defaults import OWN_DATA_DEFAULTS
from refnet.model import Model
from refnet.settings import Settings
from refnet.storage import checkpoints, saved_model
from refnet.util import UserError

pytestmark = pytest.mark.slow
TRAIN, TEST = (
    [convert(*questions(Record(turn, ""), Reading()), 300).example for turn in turns]
    for turns in corpus({"train": 600, "test": 20}).values()
)


def trained(name, folder, epochs=2):
    """The model, found again from its checkpoint alone, after checking that training moved every variable."""
    write_vocab(folder / "vocab", Counter(word for e in TRAIN for word in e.background + e.response + e.context))
    settings = Settings(model=name, **OWN_DATA_DEFAULTS, **{**demo.SETTINGS, "lr": 0.01, "matching_layer": False})
    model, vocab = Model(settings, training=True), Vocab.read(folder / "vocab", settings.vocab_size)
    model.set_weights({})
    first = model.get_weights()
    for epoch in range(epochs):
        for batch in Batcher(TRAIN, vocab, settings, epoch):
            model.run_train_step(batch)
    last = model.get_weights()
    assert not [variable for variable in model.shapes if np.array_equal(first[variable], last[variable])]
    checkpoints.write(folder / "model.ckpt-1", last)
    saved = saved_model.find(None, folder / "model.ckpt-1", folder / "vocab")
    assert saved.settings.model == name
    return RefNet(saved, saved.settings_with({"same_start": True}))


def answers(model, examples=TEST):
    return [response for _, response in model.answer_all(examples)]


def share(truths):
    return np.mean(list(truths))


def frames_right(responses):
    return share(r.response.split()[:2] == e.response[:2] for r, e in zip(responses, TEST))


def test_s2s_is_blind_to_the_background(tmp_path):
    model = trained("s2s", tmp_path)
    responses = answers(model)
    assert frames_right(responses) > 0.9
    blind = answers(model, [example._replace(background=["x"]) for example in TEST])
    assert [response.response for response in blind] == [response.response for response in responses]


def test_s2sa_reads_the_background_and_writes_only_words_of_the_vocabulary(tmp_path):
    model = trained("s2sa", tmp_path)
    responses = answers(model)
    assert frames_right(responses) > 0.9
    assert {token.word for response in responses for token in response.tokens} <= set(model.vocab.words)
    assert answers(model, [TEST[0]._replace(background=["x"])])[0].score != pytest.approx(responses[0].score)


def test_gttp_copies_unknown_words_and_never_quotes(tmp_path):
    model = trained("gttp", tmp_path, epochs=3)
    responses = answers(model)
    assert share(r.response.split() == e.response for r, e in zip(responses, TEST)) > 0.8
    assert {token.word for response in responses for token in response.tokens} - set(model.vocab.words)
    assert not any(response.quotes for response in responses)
    with pytest.raises(UserError, match="no part for --actions=quote"):
        model.settings.replace(actions="quote")


def test_bidaf_writes_exactly_one_span(tmp_path):
    model = trained("bidaf", tmp_path, epochs=3)
    for width in (1, 3):
        model.settings = model.settings.replace(beam_size=width)
        responses = answers(model)
        assert all(len(r.actions) == 1 and r.text == r.quotes[0].text for r in responses)
        assert share(r.spans.split() == e.span for r, e in zip(responses, TEST)) > 0.8
