"""The fast decoder and losses beside `literal`, on random weights."""

import numpy as np
import pytest

import literal
from golden_tiny import EXAMPLES, close
from refnet.backend import building, tf
from refnet.batcher import Batch
from refnet.corpus.vocabulary import START
from refnet.model import Model
from refnet.network.encoder import encode

VARIANTS = {
    "paper": {},
    "rnn": {"multi_hop_span_pre_mode": "rnn", "same_start": True},
    "luong": {"attention": "luong", "position_bias": True, "overlap_feature": True},
}


@pytest.fixture(scope="module", params=VARIANTS)
def case(request, tiny_model):
    """A model, a batch, and a literal decoder for each row."""
    settings = tiny_model.settings.replace(matching_layer=False, **VARIANTS[request.param])
    model, rng = Model(settings), np.random.RandomState(0)
    weights = {name: rng.normal(0, 0.5, shape) for name, shape in model.shapes.items()}
    model.set_weights(weights)
    batch = Batch(EXAMPLES, tiny_model.vocab, settings)
    background, context, *_ = batch.arrays
    with building(tf.Graph()), tf.Session() as session:
        with tf.variable_scope("seq2seq", reuse=tf.AUTO_REUSE, use_resource=False):
            encoding = encode(*tf.nest.map_structure(tf.constant, (background, context)), None, tf.identity, settings)
        ((m, _), (q, _)), (c, h) = session.run(encoding, {v: weights[v.op.name] for v in tf.global_variables()})
    decoders = [
        literal.Decoder(weights, ids, m[row, : len(ids)], q[row, : context.lengths[row]], c[row], h[row])
        for row, ids in enumerate(batch.backgrounds)
    ]
    return model, batch, decoders


@pytest.fixture
def third_step(case):
    """The rows' fast decisions after three tokens, and each row's literal step."""
    model, batch, decoders = case
    rows, steps = range(len(decoders)), [decoder.start(not model.settings.same_start) for decoder in decoders]
    with model.run_encoder(batch) as encoded:
        state = encoded.first_state
        for token in (START, 7, model.settings.vocab_size):
            state, decision = model.inference_step(encoded, rows, state, [token] * len(rows))
            steps = [decoder.step(step, token) for decoder, step in zip(decoders, steps)]
        yield encoded, rows, state, decision, steps


def test_both_attentions_and_the_state(case, third_step):
    _, _, state, decision, steps = third_step
    for row, (decoder, step) in enumerate(zip(case[2], steps)):
        close(state.h[row], step.h, 1e-5)
        close(decision.attention[row, : len(decoder.m)], step.attention, 1e-5)
        close(state.attended[row], np.concatenate([step.cb, step.cq]), 1e-5)
        close(decision.output[row], step.output, 1e-5)


def test_the_switcher(third_step):
    *_, decision, steps = third_step
    close(decision.switch, [step.switch for step in steps], 1e-5)


def test_a_word(case, third_step):
    (model, _, decoders), (encoded, rows, _, decision, steps) = case, third_step
    words, predicted, copied = model.run_word_head(encoded, rows, decision, 5)
    wanted = [[decoders[row].word(steps[row], word) for word in words[row]] for row in rows]
    close(predicted + copied, wanted, 1e-5)


def test_a_span(case, third_step):
    (model, _, decoders), (encoded, rows, _, decision, steps) = case, third_step
    for row, *pointers in zip(rows, *model.run_span_head(encoded, rows, decision)):
        close(np.stack(pointers)[:, : len(decoders[row].m)], decoders[row].span(steps[row].output), 1e-5)


def test_the_three_losses(case):
    model, batch, decoders = case
    *_, inputs, labels, _ = batch.arrays
    targets = [row[:length] for row, length in zip(labels.targets, inputs.lengths)]
    with model.run_encoder(batch) as encoded:
        sums = [encoded.terms[name][0] for name in ("switch", "generation", "reference")]
    close(sums, sum(map(literal.Decoder.loss_sums, decoders, batch.examples, targets)), 1e-3)
