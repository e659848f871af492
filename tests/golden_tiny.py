"""Compares this machine's results with the published graph's. It needs no pytest, so it also runs in the image."""

import json
import logging
import sys
from pathlib import Path

import numpy as np

import refnet
from refnet.batcher import Batch
from refnet.data import Dataset
from refnet.losses import Losses
from refnet.model import Model
from refnet.storage import checkpoints

TINY = Path(__file__).with_name("tiny")
VARIANTS = ("mlp-matching", "mlp-plain", "rnn-matching")
EXAMPLES = list(Dataset([TINY / "examples.bin"]))


def expected(variant):
    return json.loads((TINY / variant / "expected.json").read_text())


def load(variant="mlp-matching", **options):
    options = {**expected(variant)["hparams"], **options}
    return refnet.load(checkpoint=TINY / variant / "model.ckpt-0", vocab_path=TINY / "vocab", **options)


def answers(model, examples=EXAMPLES):
    """The responses in the examples' order, and the losses."""
    losses = Losses()
    return [response for _, response in model.answer_all(examples, losses)], losses.means()


def close(actual, wanted, tolerance, name=""):
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, err_msg=name)


def check(variant):
    wanted, loaded = expected(variant), load(variant)
    responses, losses = answers(loaded)
    for name, value in wanted["losses"].items():
        close(losses[name], value, 1e-4, name)
    for response, golden in zip(responses, wanted["greedy"]):
        assert (response.actions, response.response, response.spans) == (
            golden["actions"],
            golden["response"],
            golden["spans"],
        )
        starts = np.cumsum([0] + [a[1] - a[0] + 1 if isinstance(a, list) else 1 for a in response.actions])
        p_ref = [response.tokens[start].switch[2] for start in starts if start < len(response.tokens)]
        close(p_ref, golden["p_ref"][: len(p_ref)], 1e-4, "p_ref")

    model = Model(loaded.settings, training=True)
    model.set_weights(checkpoints.read(loaded.checkpoint, for_training=True))
    batch = Batch(EXAMPLES, loaded.vocab, loaded.settings)
    gradients, norm = model.session.run([model.update.gradients, model.update.norm], model.feed(batch))
    golden = {name.split(":")[0]: value for name, value in np.load(TINY / variant / "gradients.npz").items()}
    assert set(gradients) == set(golden)
    for name, value in golden.items():
        close(gradients[name], value, 1e-4, name)
    close(norm, wanted["gradient_norm"], 1e-4, "norm")
    close([model.run_train_step(batch)["total_loss"] for _ in range(6)], wanted["total_loss_by_step"], 1e-3)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        for each in VARIANTS:
            check(each)
            print(f"{each}: losses, gradients, six training steps and greedy actions match the published code")
    except refnet.UserError as error:
        sys.exit(f"Error: {error}")
