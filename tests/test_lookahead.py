from collections import Counter
from unittest.mock import Mock

import numpy as np
import pytest

import golden_tiny
import refnet
from golden_tiny import EXAMPLES, TINY, answers
from refnet.corpus.vocabulary import START, STOP
from refnet.hybrid_decoder import Decision, State
from refnet.lookahead import Lookahead
from refnet.storage import checkpoints

SWITCHER_BIAS = "seq2seq/hybrid_decoder/attention_decoder/calculate_switcher/Linear/Bias"
SEARCHES = [{}, {"avoid_loops": True}, {"no_repeat_ngram": 2, "min_dec_steps": 5}, {"min_word_probability": 0.05}]


@pytest.fixture(scope="module")
def wordy(tmp_path_factory):
    """The tiny model, with a switcher that seldom quotes."""
    checkpoint = tmp_path_factory.mktemp("wordy") / "model.ckpt-0"
    weights = checkpoints.read(TINY / "mlp-plain" / "model.ckpt-0")
    checkpoints.write(checkpoint, {**weights, SWITCHER_BIAS: weights[SWITCHER_BIAS] + np.float32([1, 1, 0])})
    return checkpoint


@pytest.mark.parametrize("batch_size", [1, 3])
def test_guessing_saves_calls_of_the_word_head_and_changes_no_response(wordy, batch_size, monkeypatch):
    hparams, calls = {**golden_tiny.expected("mlp-plain")["hparams"], "batch_size": batch_size}, Counter()
    monkeypatch.setattr("refnet.model._CACHED_WEIGHTS", 5 * hparams["hidden_dim"])
    loaded = refnet.load(None, wordy, TINY / "vocab", **hparams)
    model, plain = loaded._model, loaded.settings
    assert model.guesses

    def count(name):
        real = getattr(model, name)
        monkeypatch.setattr(model, name, lambda *given: calls.update([(name, model.guesses)]) or real(*given))

    count("run_word_head")
    count("inference_step")
    for search in SEARCHES:
        loaded.settings, results = plain.replace(**search), []
        for model.guesses in (False, True):
            results.append(answers(loaded, EXAMPLES)[0])
        for without, ahead in zip(*results):
            assert (ahead.actions, ahead.text) == (without.actions, without.text)
            assert (ahead.score, ahead.confidence) == pytest.approx((without.score, without.confidence), abs=1e-4)
    assert calls["run_word_head", True] < calls["run_word_head", False]  # so some guesses were right
    assert calls["inference_step", True] > calls["inference_step", False]  # and some wrong


def test_the_head_offers_one_more_word_for_each_that_a_guess_could_rule_out():
    decision = Decision(np.float32([[1, 0, 0]]), np.zeros((1, 2)), np.zeros((1, 3)))
    state = State(*np.zeros((3, 1, 2)))
    model = Mock(
        guesses=True, **{"guess_word.side_effect": [7, 8, STOP], "inference_step.return_value": (state, decision)}
    )
    model.run_word_head.side_effect = lambda _, rows, __, top: [np.full((len(rows), top), 0)]
    steps = Lookahead(model, Mock(first_state=state), greedy=True)
    offered = []
    for token in (START, 7, 8):
        steps.step([0], state, [token])
        offered.append(steps.words([0], decision, top=2)[0].shape)
    assert (offered, model.run_word_head.call_count, model.inference_step.call_count) == ([(1, 4)] * 3, 1, 3)
