"""Each thing that a model with an encoder has beyond the paper's must do its work."""

import random

import numpy as np
import pytest

from golden_tiny import EXAMPLES
from helpers import ROOT, named, read_json, succeeds, write_lines
from refnet.backend import tf
from refnet.batcher import Batch, Read
from refnet.data import Dataset
from refnet.defaults import first_settings
from refnet.model import Model
from refnet.network.standard import standardised
from refnet.pretrained.reader import Reader
from refnet.storage import checkpoints
from refnet.storage.experiment import Experiment

BERT = ROOT / "tests" / "tiny_bert"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """A model of a task that only the encoder's vectors can solve: RefNet's own vocabulary lacks its words."""
    folder, rng = tmp_path_factory.mktemp("learning"), random.Random(0)
    for split, count in (("train", 600), ("val", 32)):
        texts = [" ".join(rng.sample(["town", *"bcdef"], 6)) for _ in range(count)]
        turns = [{"background": text, "context": "what ?", "response": "town", "span": "town"} for text in texts]
        write_lines(folder / f"raw/{split}.jsonl", turns)
    (folder / "vocab").write_text("what 1\n")
    flags = {"pretrained_encoder": BERT, "hidden_dim": 8, "emb_dim": 16, "lr": 0.02, "dropout": 0, "epoch_num": 4}
    succeeds("train", data_path=folder / "raw", vocab_path=folder / "vocab", **flags, **named(folder / "run"))
    return folder / "run"


@pytest.fixture
def epochs(root):
    return read_json(root / "validation.json")["epochs"]


@pytest.mark.slow
def test_the_vectors_that_it_gets_are_standardised(root, graph):
    experiment = Experiment.open(root)
    reader = Reader.of_experiment(experiment.data.encoder_files(), experiment.settings)
    read = Read(*map(np.stack, zip(*reader(list(Dataset([root / "data/val.bin"]))))))
    with tf.variable_scope("seq2seq"):
        given = standardised(Read(*map(tf.constant, read)))
    weights = checkpoints.read(experiment.checkpoint(experiment.steps()[-1]))
    with tf.Session() as session:
        session.run([variable.assign(weights[variable.op.name]) for variable in tf.global_variables()])
        words, question, _ = session.run(given)
    assert abs(words.mean((0, 1))).mean() < 0.1 and abs(question.mean(0)).mean() < 0.05
    assert np.median(words.std((0, 1))) == pytest.approx(0.5, abs=0.05)


@pytest.mark.slow
def test_it_learns_from_the_encoders_vectors(epochs):
    assert epochs[-1]["f1"] > 90  # one word in six is chance


@pytest.mark.slow
def test_it_learns_which_words_a_response_takes(epochs):
    assert 0 < epochs[-1]["usage_loss"] < 0.95 * epochs[0]["usage_loss"]


@pytest.fixture(scope="module")
def at_step(tiny_model):
    """The loss and the largest change of a weight, in one step from the same weights under the encoder's defaults."""
    sizes = tiny_model.settings.values(["hidden_dim", "emb_dim", "vocab_size", "max_bac_enc_steps"])
    settings = first_settings({}, {**sizes, "pretrained_encoder": "any"}, True, True)
    model = Model(settings, training=True, read=Read(2, 2, 2))
    model.set_weights({})
    before = model.get_weights()

    def reader(examples):
        ones = (np.ones((len(example.background[: settings.max_bac_enc_steps]), 2)) for example in examples)
        return [Read(each, np.ones(2), each) for each in ones]

    def step(number):
        model.set_weights({**before, "global_step": number})
        loss = model.run_train_step(Batch(EXAMPLES, tiny_model.vocab, settings, reader=reader))["total_loss"]
        after = model.get_weights()
        return loss, max(np.abs(after[name] - before[name]).max() for name in model.shapes)

    return step


def test_each_step_drops_other_features(at_step):
    assert at_step(0)[0] == at_step(0)[0] != at_step(1)[0]


def test_the_rate_halves_down_to_a_tenth(at_step):
    # Adam's first step moves a weight by the rate itself.
    assert [at_step(step)[1] for step in (0, 350, 9000)] == pytest.approx([0.003, 0.0015, 0.0003], rel=0.01)
