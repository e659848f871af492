import gc
import inspect
import shutil

import pytest
from hypothesis import HealthCheck, settings

import golden_tiny
from helpers import SMALL, named, succeeds, write_lines
from refnet.backend import building, tf
from refnet.corpus.invented import corpus
from refnet.kernels import bilstm

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# Most of the tests' time goes into building graphs. The command collects garbage as seldom as this, TensorFlow 1.15
# checks each op for deprecated arguments, and a BiLSTM that is unrolled less computes the same with far fewer ops.
gc.set_threshold(100_000)
tf.Graph.create_op = inspect.unwrap(tf.Graph.create_op)
STEPS_A_TURN, bilstm._STEPS_A_TURN = bilstm._STEPS_A_TURN, 2


@pytest.fixture
def fully_unrolled(monkeypatch):
    monkeypatch.setattr(bilstm, "_STEPS_A_TURN", STEPS_A_TURN)


@pytest.fixture(scope="session")
def tiny_model():
    return golden_tiny.load()


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    """18 training, 3 validation and 6 test turns."""
    folder = tmp_path_factory.mktemp("raw")
    for split, turns in corpus({"train": 6, "val": 1, "test": 2}).items():
        write_lines(folder / f"{split}.jsonl", turns)
    return folder


@pytest.fixture(scope="session")
def prepared(raw, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    succeeds("prepare", data_path=raw, output_dir=folder)
    return folder


@pytest.fixture(scope="session")
def _two_epochs(prepared, tmp_path_factory):
    root = tmp_path_factory.mktemp("log") / "first"
    succeeds("train", data_path=prepared, epoch_num=2, **SMALL, **named(root))
    return root


@pytest.fixture
def experiment(_two_epochs, tmp_path):
    """A copy, under an awkward name, of an experiment with checkpoints at steps 5 and 10."""
    root = tmp_path / "my [café] runs" / "copy (1)"
    shutil.copytree(_two_epochs, root)
    return root


@pytest.fixture
def graph():
    with building(tf.Graph()):
        tf.set_random_seed(0)
        yield
