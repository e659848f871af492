"""The two TensorFlows, a host program's own, and Pythons on which neither runs."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from helpers import ROOT
from refnet import backend
from refnet.backend import building, tf
from refnet.batcher import Read
from refnet.model import Model
from refnet.pretrained.files import find
from refnet.pretrained.reader import Reader
from refnet.storage import checkpoints
from refnet.storage.summaries import Summaries

tensorflow_2 = pytest.mark.skipif(not backend._VERSION_2, reason="needs TensorFlow 2")

SCRIPT = "import runpy; runpy.run_path('run_summarization.py', run_name='__main__')"
LOAD = "import refnet; refnet.load('log/demo')"
SETUP = "import runpy; runpy.run_path('setup.py')"
NO_LIBRARIES = "sys.path[:] = [path for path in sys.path if 'site-packages' not in path]"
TINY_MODEL = "sys.path.append('tests'); import golden_tiny; model = golden_tiny.load(); model.respond('a b', 'c')"


def python(*lines, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
    return subprocess.run(
        [sys.executable, "-c", "\n".join(["import sys", *lines])],
        cwd=ROOT,
        env={**environment, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def assert_is_the_one_message(result, cause):
    assert result.returncode == 1 and "Traceback" not in result.stdout
    for part in (cause, "make demo", "python3.14", "pip install '.[serve,pretrained]'"):
        assert part in result.stdout


@pytest.mark.parametrize("entry", [SCRIPT, LOAD, SETUP], ids=["script", "load", "setup"])
@pytest.mark.parametrize("minor", [12, 15])
def test_another_python_is_told_what_to_do(entry, minor):
    # The libraries go first, since they would believe the version too.
    before = ["import types", "sys.modules['setuptools'] = types.SimpleNamespace(find_packages=0, setup=0)"]
    result = python(NO_LIBRARIES, *before, f"sys.version_info = (3, {minor}, 0)", entry)
    assert_is_the_one_message(result, f"This is Python 3.{minor}.")


@pytest.mark.parametrize("entry", [SCRIPT, LOAD], ids=["script", "load"])
def test_so_is_a_python_without_tensorflow(entry):
    assert_is_the_one_message(python(NO_LIBRARIES, entry), "without tensorflow")


def test_a_program_can_catch_that_and_go_on():
    result = python(NO_LIBRARIES, "import refnet", "try: refnet.load('x')", "except refnet.UserError: print('caught')")
    assert (result.returncode, result.stdout) == (0, "caught\n")


def test_a_tensorflow_that_fails_to_load_gives_its_reason_and_what_it_printed(tmp_path):
    (tmp_path / "tensorflow.py").write_text("import os; os.write(2, b'its last words\\n'); raise TypeError('numpy')")
    result = python(SCRIPT, PYTHONPATH=str(tmp_path))
    assert_is_the_one_message(result, "cannot be imported (numpy)")
    assert "its last words" in result.stdout


@pytest.mark.slow
def test_loading_and_answering_print_nothing():
    result = python("import refnet; refnet.load", TINY_MODEL, TF_ENABLE_ONEDNN_OPTS="1")
    assert (result.returncode, result.stdout) == (0, "")


def test_only_the_warnings_that_we_cause_are_hidden(caplog):
    for module, level in ("refnet.model", logging.WARNING), ("host", logging.WARNING), ("refnet.api", logging.ERROR):
        exec("tf.logging.log(level, __name__)", {"__name__": module, "tf": tf, "level": level})
    assert caplog.messages == ["host", "refnet.api"]


@tensorflow_2
@pytest.mark.slow
def test_a_host_keeps_its_own_tensorflow():
    result = python(
        "import os, numpy, tensorflow as tf",
        "state = lambda: (tf.executing_eagerly(), tf.compat.v1.control_flow_v2_enabled(), tf.get_logger().level,"
        " tf.compat.v1.resource_variables_enabled(), os.environ.get('TF_CPP_MIN_LOG_LEVEL'))",
        "before = state()",
        TINY_MODEL,
        "assert state() == before",
        "tf.config.threading.set_inter_op_parallelism_threads(1)",  # refused once eager mode has started its threads
        "net = tf.keras.Sequential([tf.keras.layers.Dense(1)]); net.compile('sgd', 'mse')",
        "losses = net.fit(numpy.eye(2), numpy.array([5.0, 5.0]), epochs=2, verbose=0).history['loss']",
        "assert losses[1] < losses[0] and model.respond('a b', 'c').tokens",
    )
    assert result.returncode == 0, result.stdout


def control_flow(graph):
    with graph.as_default():
        array = tf.TensorArray(tf.int32, 3)
        tf.while_loop(lambda i, _: i < 3, lambda i, a: (i + 1, a.write(i, i)), (0, array))
        tf.cond(tf.placeholder(tf.bool, []), lambda: 1, lambda: 2)
    return {op.type for op in graph.get_operations()}


@tensorflow_2
def test_only_our_graph_gets_the_loops_of_tensorflow_1():
    ours = tf.Graph()
    with building(ours), ThreadPoolExecutor(1) as host:
        assert tf.get_default_graph() is ours
        assert {"StatelessWhile", "StatelessIf", "TensorListReserve"} <= host.submit(control_flow, tf.Graph()).result()
        kinds = control_flow(ours)
    assert {"NextIteration", "TensorArrayV3"} <= kinds and "StatelessIf" not in kinds


@pytest.mark.skipif(not (backend._VERSION_2 and backend.cuda_of_build()), reason="needs TensorFlow 2's GPU kernels")
@pytest.mark.parametrize("graph", ["training", "decoding", "encoder"])
def test_every_op_but_the_step_counters_has_a_gpu_kernel(tiny_model, monkeypatch, graph):
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    def has_kernel(op):
        def allows(constraint):
            given, allowed = op.node_def.attr[constraint.name], set(constraint.allowed_values.list.type)
            return not allowed or allowed.issuperset(given.list.type or [given.type])

        return any(k.device_type in ("GPU", "DEFAULT") and all(map(allows, k.constraint)) for k in kernels[op.type])

    monkeypatch.setattr("refnet.model.on_gpu", lambda _: True)
    settings = tiny_model.settings.replace(answerability=True, dropout=0.1, coverage=True)
    if graph == "encoder":
        session = Reader(find(str(ROOT / "tests" / "tiny_roberta")), settings, bfloat16=False)._bert.session
    else:
        session = Model(settings, graph == "training", read=Read(8, 8, 3)).session
    ops = session.graph.get_operations()
    kernels = {kind: get_registered_kernels_for_op(kind).kernel for kind in {op.type for op in ops}}
    assert [
        op.name
        for op in ops
        if not has_kernel(op) and not op.name.startswith("SaveV2") and op.outputs[0].dtype.name != "int32_ref"
    ] == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's list of the CPU's features")
@pytest.mark.parametrize(
    "one_dnn, flags, fast",
    [
        (True, "avx512f avx512_bf16", True),
        (True, "amx_bf16", True),
        (True, "avx512f", False),
        (False, "amx_bf16", False),
    ],
)
def test_bfloat16_is_fast_only_with_one_dnn_and_instructions_for_it(monkeypatch, one_dnn, flags, fast):
    port = SimpleNamespace(IsMklEnabled=lambda: one_dnn)
    monkeypatch.setitem(sys.modules, "tensorflow.python.util._pywrap_util_port", port)
    monkeypatch.setattr(backend, "Path", lambda _: SimpleNamespace(read_text=lambda: f"flags : fpu {flags}\n"))
    assert backend.fast_bfloat16.__wrapped__() == (fast and backend._VERSION_2)


@pytest.mark.parametrize("which", [0, 1], ids=["index", "data"])
@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:20] + bytes(9) + b[29:]])
def test_any_damage_to_a_checkpoint_is_known_as_that(tmp_path, which, damage):
    checkpoints.write(tmp_path / "model", {"seq2seq/w": np.arange(1, 99, dtype=np.float32)})
    file = checkpoints.files(tmp_path / "model")[which]
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(checkpoints.UnreadableCheckpoint, match="is damaged"):
        checkpoints.read(tmp_path / "model")


def test_a_fault_of_the_system_is_not_damage():
    assert not backend.is_damage(tf.errors.OpError(None, None, "model.index; Permission denied", tf.errors.UNKNOWN))
    assert not backend.is_damage(tf.errors.PermissionDeniedError(None, None, "model.index; Permission denied"))


def test_summaries_are_written_outside_any_graph(tmp_path):
    summaries = Summaries(tmp_path)
    summaries.add("train", {"loss": 0.5}, 3)
    summaries.close()
    (file,) = tmp_path.iterdir()
    events = tf.train.summary_iterator(str(file))
    assert [(e.step, v.tag, v.simple_value) for e in events for v in e.summary.value] == [(3, "train/loss", 0.5)]
