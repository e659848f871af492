import numpy as np
import pytest

import golden_tiny
from golden_tiny import EXAMPLES, answers
from refnet.batcher import Batch
from refnet.model import Model, NotFinite
from refnet.settings import Settings
from refnet.storage import checkpoints
from refnet.storage.architecture import architecture

SWITCHER_BIAS = "seq2seq/hybrid_decoder/attention_decoder/calculate_switcher/Linear/Bias"
NO_SPAN = {"span": (), "b_start": -1, "b_end": -1, "r_start": -1, "r_end": -1}


@pytest.mark.parametrize("variant", golden_tiny.VARIANTS)
def test_equals_the_published_graph(fully_unrolled, variant):
    golden_tiny.check(variant)


def test_the_form_for_a_gpu_equals_it_too(monkeypatch):
    monkeypatch.setattr("refnet.model.on_gpu", lambda _: True)
    assert "BlockLSTM" in {op.type for op in golden_tiny.load()._model.session.graph.get_operations()}
    golden_tiny.check("mlp-matching")


def test_an_example_does_not_depend_on_its_batch(tiny_model):
    examples = [*EXAMPLES, EXAMPLES[0]._replace(context=[]), EXAMPLES[1]._replace(background=[], **NO_SPAN)]

    def terms(some):
        with tiny_model._model.run_encoder(Batch(some, tiny_model.vocab, tiny_model.settings)) as encoded:
            return np.stack(list(encoded.terms.values()))

    for example, together in zip(examples, answers(tiny_model, examples)[0]):
        (alone,), _ = answers(tiny_model, [example])
        assert alone.actions == together.actions
        assert alone.score == pytest.approx(together.score, abs=1e-4)
    np.testing.assert_allclose(sum(terms([example]) for example in examples), terms(examples), rtol=1e-5)


@pytest.fixture(scope="module")
def _training(tiny_model):
    return Model(tiny_model.settings, training=True)


@pytest.fixture
def training(_training, tiny_model):
    _training.set_weights(checkpoints.read(tiny_model.checkpoint))
    return _training


def assert_finite_step(model, batch):
    losses = model.run_train_step(batch)
    assert np.isfinite(list(losses.values())).all()
    assert all(np.isfinite(value).all() for value in model.get_weights().values())
    return losses


def test_empty_contexts_are_finite(training, tiny_model):
    assert_finite_step(training, Batch([e._replace(context=[]) for e in EXAMPLES], tiny_model.vocab, training.settings))


def test_a_batch_without_spans_has_no_reference_loss(training, tiny_model):
    batch = Batch([e._replace(**NO_SPAN) for e in EXAMPLES], tiny_model.vocab, training.settings)
    assert assert_finite_step(training, batch)["reference_loss"] == 0


@pytest.mark.parametrize("column", range(3))
def test_a_saturated_switcher_is_finite(training, tiny_model, column):
    training.set_weights({**training.get_weights(), SWITCHER_BIAS: 1e4 * np.eye(3)[column]})
    assert assert_finite_step(training, Batch(EXAMPLES, tiny_model.vocab, training.settings))["switch_loss"] > 1


def test_a_step_that_is_not_finite_changes_nothing(training, tiny_model):
    training.set_weights({**training.get_weights(), SWITCHER_BIAS: np.full(3, np.nan)})
    before = training.get_weights()
    with pytest.raises(NotFinite):
        training.run_train_step(Batch(EXAMPLES, tiny_model.vocab, training.settings))
    np.testing.assert_equal(training.get_weights(), before)


def test_the_optional_parts_train_and_are_recognised(tiny_model, tmp_path):
    parts = {"attention": "luong", "position_bias": True, "overlap_feature": True, "matching_layer": False}
    model = Model(tiny_model.settings.replace(**parts), training=True)
    model.set_weights({})
    first = model.get_weights()
    batch = Batch(EXAMPLES, tiny_model.vocab, model.settings)
    losses = [model.run_train_step(batch)["total_loss"] for _ in range(60)]
    assert losses[-1] < 0.8 * losses[0]

    last = model.get_weights()
    checkpoints.write(tmp_path / "model.ckpt-60", last)
    weights = checkpoints.read(tmp_path / "model.ckpt-60")
    for name, value in weights.items():
        assert not np.array_equal(last[name], first[name]), name
        np.testing.assert_array_equal(value, last[name])
    found = architecture(weights, tmp_path)
    assert found == {name: getattr(model.settings, name) for name in found}
    assert found["max_bac_enc_steps"] == 17


def test_a_batch_with_nothing_to_learn_from_has_no_loss(training, tiny_model):
    batch = Batch(
        [e._replace(response=None, answerable=False, **NO_SPAN) for e in EXAMPLES], tiny_model.vocab, training.settings
    )
    assert assert_finite_step(training, batch)["total_loss"] == 0


def test_a_seed_gives_the_parts_that_two_models_share_the_same_first_weights(tiny_model):
    def first_weights(**changes):
        model = Model(tiny_model.settings.replace(matching_layer=False, **changes))
        model.set_weights({})
        return model.get_weights()

    ours, other_model, other_seed = first_weights(), first_weights(model="s2sa"), first_weights(seed=2)
    name = "seq2seq/hybrid_decoder/attention_decoder/lstm_cell/kernel"
    assert (ours[name] == other_model[name]).all() and (ours[name] != other_seed[name]).all()
    forward = "seq2seq/context_encoder/bidirectional_rnn/fw/lstm_cell/kernel"
    assert (ours[forward] != ours[forward.replace("/fw/", "/bw/")]).all()


def test_settings_keep_no_trace_of_a_model_that_they_had():
    assert vars(Settings(model="gttp").replace(model="refnet")) == vars(Settings(model="refnet"))
