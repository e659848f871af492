"""The whole model's gradient beside finite differences, and the experiments that people make with a model."""

import numpy as np
import pytest

from golden_tiny import EXAMPLES
from helpers import SMALL, decoded, fails, named, succeeds
from refnet import hybrid_decoder
from refnet.backend import tf
from refnet.batcher import Batch, Read
from refnet.model import Model
from refnet.network import encoder, heads, optimiser, standard
from refnet.network.layers import dropout
from refnet.settings import ARCHITECTURE, SETTINGS, Settings, with_role
from refnet.storage import checkpoints

NEEDS = {"position_bias": {"attention": "luong"}, "last_turn_alone": {"pretrained_encoder": "any"}}
WIDTHS = Read(3, 4, 2)


def variants():
    """Each value of each switch in the table, beside a small model without the matching layer."""
    for name in with_role(ARCHITECTURE):
        row = SETTINGS[name]
        for value in row.choices or {bool: [True], str: ["any"]}.get(row.kind, ()):
            if value != row.default or name == "matching_layer":
                yield pytest.param({name: value, **NEEDS.get(name, {})}, id=f"{name}={value}")


def invented_readings(examples):
    rng, lengths = np.random.RandomState(0), (min(len(example.background), 17) for example in examples)
    return [
        Read(rng.randn(n, WIDTHS.words), rng.randn(WIDTHS.question), rng.rand(n, WIDTHS.marks) / 4) for n in lengths
    ]


def assert_true_gradient(tiny_model, **changes):
    """For each variable, the slope along a direction between its gradient's and a random one."""
    settings = tiny_model.settings.replace(**{"matching_layer": False, **changes})
    encoded, rng = bool(settings.pretrained_encoder), np.random.RandomState(0)
    model = Model(settings, training=True, read=WIDTHS if encoded else None)
    weights = {name: rng.normal(0, 0.4, shape) for name, shape in model.shapes.items()}
    model.set_weights(weights)
    examples = [*EXAMPLES[:-1], EXAMPLES[-1]._replace(answerable=False)]
    feed = model.feed(Batch(examples, tiny_model.vocab, settings, reader=invented_readings if encoded else None))
    gradients = model.session.run(model.update.gradients, feed)
    assert set(gradients) == {name for name in weights if not name.startswith(standard.SCOPE)}

    def loss_at(name, value):
        assign = model.variables[name].initializer
        model.session.run(assign, {assign.inputs[1]: value})
        return model.session.run(model.loss, feed)

    for name, gradient in gradients.items():
        parts = gradient, rng.normal(size=gradient.shape)
        direction = sum(part / (np.linalg.norm(part) + 1e-12) for part in parts[: 1 + (gradient.size > 1)])
        up, down, _ = (loss_at(name, weights[name] + step * direction) for step in (0.004, -0.004, 0))
        assert np.sum(gradient * direction) == pytest.approx((up - down) / 0.008, rel=0.02, abs=5e-4), name
    return gradients


@pytest.mark.parametrize("changes", list(variants()))
def test_every_variant_has_its_true_gradient(tiny_model, changes):
    assert_true_gradient(tiny_model, **changes)


def test_the_gradient_follows_an_edit_of_the_step(tiny_model, monkeypatch):
    lstm, scores = hybrid_decoder._lstm, hybrid_decoder.additive_scores

    def gated(x, *others):
        return lstm(tf.nn.elu(x) * tf.get_variable("new_gate", x.shape[1:]), *others)

    monkeypatch.setattr(hybrid_decoder, "_lstm", gated)
    monkeypatch.setattr(hybrid_decoder, "additive_scores", lambda *arguments: 3 * scores(*arguments))
    gradients = assert_true_gradient(tiny_model)
    assert np.abs(gradients["seq2seq/hybrid_decoder/attention_decoder/new_gate"]).max() > 0.01


def test_dropout_differs_between_workers_and_steps_and_repeats_otherwise(graph):
    ones, settings = tf.ones([200]), Settings(dropout=0.5)
    with tf.Session() as session:
        first, again, *others = session.run([dropout(*at, settings)(ones) for at in ((1, 0), (1, 0), (1, 1), (2, 0))])
    assert (first == again).all() and set(first) == {0, 2}
    assert all(0.35 < np.mean(first != other) < 0.65 for other in others)


def test_another_optimiser_and_frozen_word_vectors_train_resume_and_decode(prepared, tmp_path, monkeypatch):
    small_variable, root = encoder.small_variable, tmp_path / "edited"
    vectors = np.random.RandomState(0).randn(30, SMALL["emb_dim"])  # float64, as NumPy reads GloVe

    def with_frozen_vectors(name, shape, settings):
        if name.startswith("embedding"):
            return tf.get_variable(name, initializer=vectors, trainable=False)
        return small_variable(name, shape, settings)

    monkeypatch.setattr(optimiser, "optimiser", tf.train.AdagradOptimizer)
    monkeypatch.setattr(encoder, "small_variable", with_frozen_vectors)
    succeeds("train", data_path=prepared, epoch_num=1, vocab_size=30, **SMALL, **named(root))
    assert "Resuming" in succeeds("train", epoch_num=2, **named(root)).err
    first, last = (checkpoints.read(root / f"train/model.ckpt-{step}", for_training=True) for step in (5, 10))
    np.testing.assert_allclose(last["seq2seq/embedding/embedding"], vectors, rtol=1e-6)
    sums = [name for name in last if name.endswith("/Adagrad")]
    assert sums and all((last[name] >= first[name]).all() for name in sums)
    assert len(decoded(root, tmp_path / "out")[0]) == 6


def test_a_warm_start_may_add_a_part_but_not_change_a_size(experiment, prepared, tmp_path):
    flags = {"data_path": prepared, "init_from": experiment, "max_steps": 1, "lr": 1e-9, **named(tmp_path / "child")}
    assert "hidden_dim" in fails("train", hidden_dim=16, **flags)
    said = succeeds("train", multi_hop_span_pre_mode="rnn", **flags).err
    assert "Starting afresh: seq2seq/reference_decoding/gru_cell/" in said
    assert "Not used of the parent: seq2seq/reference_decoding/W_mlp" in said
    parent, child = (
        checkpoints.read(tmp_path / f"child/{name}") for name in ("data/initial.ckpt", "train/model.ckpt-1")
    )
    assert len(parent.keys() & child.keys()) > 20
    for name in parent.keys() & child.keys():
        np.testing.assert_allclose(child[name], parent[name], atol=1e-6)


def test_dropout_spares_the_marks_after_a_questions_vector(graph):
    text = encoder.EncodedText(tf.zeros([1, 2, 1]), tf.ones([1, 2], tf.bool))
    read = Read(tf.zeros([1, 2, 3]), tf.constant([[1.0, 1, 1, 20, 300]]), None)
    logit = heads.answerable_logit(encoder.Encoding((text,), None), None, read, tf.zeros_like)
    with tf.Session() as session:
        session.run([variable.assign(tf.ones(variable.shape)) for variable in tf.global_variables()])
        assert session.run(logit) == [321]
