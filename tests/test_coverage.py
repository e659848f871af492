import numpy as np
import pytest

from golden_tiny import EXAMPLES, close
from helpers import decoded, fails, named, recorded, succeeds
from refnet.batcher import Batch
from refnet.model import Model
from refnet.settings import Settings


@pytest.mark.parametrize("kind", ["refnet", "gttp"])
def test_its_loss_is_what_the_steps_of_a_search_attend_to_again(tiny_model, kind):
    model = Model(tiny_model.settings.replace(model=kind, coverage=True, matching_layer=False, same_start=True))
    rng, batch = np.random.RandomState(0), Batch(EXAMPLES, tiny_model.vocab, model.settings)
    weights = {name: rng.normal(0, 0.5, shape) for name, shape in model.shapes.items()}
    _, _, inputs, labels, _ = batch.arrays

    def attention_and_loss(changes):
        model.set_weights({**weights, **changes})
        with model.run_encoder(batch) as encoded:
            state, steps = encoded.first_state, []
            for tokens in inputs.ids.T:
                state, decision = model.inference_step(encoded, range(len(EXAMPLES)), state, tokens)
                steps.append(decision.attention)
        return np.stack(steps, 1), encoded.terms["coverage"]

    attention, loss = attention_and_loss({})
    again = np.minimum(attention, attention.cumsum(1) - attention).sum(2)
    close(loss, [again[labels.real_steps].sum(), labels.real_steps.sum()], 1e-3)
    unaware, _ = attention_and_loss({name: 0 * weights[name] for name in weights if name.endswith("/w_c")})
    close(attention[:, 0], unaware[:, 0], 1e-6)
    assert np.abs(attention[:, 1] - unaware[:, 1]).max() > 1e-3


@pytest.mark.slow
def test_it_is_added_to_a_parent_and_decodes_with_a_beam(experiment, prepared, tmp_path):
    root = tmp_path / "child"
    said = succeeds("train", data_path=prepared, init_from=experiment, coverage=True, max_steps=2, **named(root)).err
    assert "Starting afresh: seq2seq/hybrid_decoder/attention_decoder/w_c\n" in said and recorded(root)["coverage"]
    lines, scores = decoded(root, tmp_path / "out", beam_size=3)
    assert len(lines) == 6 and 0 < scores["coverage_loss"] <= 1


def test_it_needs_additive_attention_on_the_background(prepared, tmp_path):
    flags = {"data_path": prepared, "log_root": tmp_path}
    assert "--coverage needs --attention=additive" in fails("train", coverage=True, attention="luong", **flags)
    assert not any(Settings(model=model, coverage=True).coverage for model in ("s2s", "bidaf"))
