"""No GPU is needed: the driver, TensorFlow's build and its sessions are mocks."""

import logging
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from refnet import backend
from refnet.backend import tf
from refnet.runtime import devices, sessions
from refnet.runtime.sessions import new_session
from refnet.runtime.workers import Workers
from refnet.storage import checkpoints
from refnet.util import UserError

V100, A100, H100, B200 = ("V100", 7), ("A100", 8), ("H100", 9), ("B200", 10)
NO_DEVICE, STUB, MISMATCH = 100, 34, 803


class Driver:
    """The calls of libcuda that we make. Each returns an error code, and writes its answer through a pointer."""

    def __init__(self, gpus, version, status):
        self.gpus, self.version, self.status = gpus, version, status

    def cuInit(self, flags):
        return self.status

    def cuDriverGetVersion(self, version):
        version._obj.value = self.version

    def cuDeviceGetCount(self, count):
        count._obj.value = len(self.gpus)

    def cuDeviceGet(self, device, ordinal):
        device._obj.value = ordinal

    def cuDeviceGetName(self, name, size, device):
        name.value = self.gpus[device.value][0].encode()

    def cuDeviceGetAttribute(self, value, attribute, device):
        value._obj.value = self.gpus[device.value][1]


@pytest.fixture
def machine(monkeypatch, caplog):
    """Sets up a machine, and returns the list that will hold the options of each session opened on it."""

    def set_up(*gpus, cuda=12, driver=12010, status=0, usable=True):
        configs = []

        def session(config, graph=None):
            configs.append(config)
            kinds = ["CPU", "GPU"] if gpus and cuda and usable and not status else ["CPU"]
            return SimpleNamespace(list_devices=lambda: [SimpleNamespace(device_type=kind) for kind in kinds])

        monkeypatch.setattr(devices, "cuda_of_build", lambda: cuda)
        monkeypatch.setattr(devices.ctypes, "CDLL", lambda name: Driver(gpus, driver, status))
        monkeypatch.setattr(tf, "Session", session)
        return configs

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    caplog.set_level(logging.INFO, "refnet")
    sessions._announced.clear()
    yield set_up
    sessions._announced.clear()


def listed(configs):
    return [config.gpu_options.visible_device_list for config in configs]


@pytest.mark.parametrize(
    "gpu, cuda, driver",
    [(V100, 10, 10000), (V100, 10, 12040), (A100, 12, 12000), (H100, 12, 13000)],
)
def test_every_session_of_a_process_opens_only_the_first_gpu(machine, caplog, gpu, cuda, driver):
    configs = machine(gpu, B200, cuda=cuda, driver=driver)
    new_session()
    new_session()
    assert listed(configs) == ["0", "0"]
    assert caplog.messages == [f"Device: GPU 0 ({gpu[0]})"]


def test_bfloat16_is_announced_after_a_plain_session_too(machine, caplog):
    machine(V100, cuda=10, driver=10000)
    for note in ("", ", with bfloat16", "", ", with bfloat16"):
        new_session(note=note)
    assert caplog.messages == [f"Device: GPU 0 ({V100[0]}){note}" for note in ("", ", with bfloat16")]


@pytest.mark.parametrize(
    "version_2, build, cuda",
    [
        (False, {"is_cuda_build": False}, None),
        (False, {"is_cuda_build": True, "cuda_version_number": "10.0"}, 10),
        (False, {"is_cuda_build": True}, 0),
        (True, {"build_info": {"is_cuda_build": False}}, None),
        (True, {"build_info": {"is_cuda_build": True}}, 12),
    ],
)
def test_each_tensorflow_tells_its_cuda_in_its_own_way(monkeypatch, version_2, build, cuda):
    monkeypatch.setattr(backend, "_VERSION_2", version_2)
    monkeypatch.setattr(backend, "build_info", SimpleNamespace(**build))
    assert backend.cuda_of_build() == cuda


@pytest.mark.skipif(not backend._VERSION_2, reason="TensorFlow 1.15 has no TF32")
@pytest.mark.parametrize("gpus, left_on", [([], True), ([V100], True), ([A100], False)])
def test_tf32_is_turned_off_only_where_it_would_round_our_products(machine, gpus, left_on):
    tf.config.experimental.enable_tensor_float_32_execution(True)
    machine(*gpus)
    new_session()
    assert tf.config.experimental.tensor_float_32_execution_enabled() == left_on


def test_writing_a_checkpoint_opens_no_other_gpu(machine, monkeypatch, tmp_path):
    real_session, configs = tf.Session, machine(A100, A100)
    monkeypatch.setattr(tf, "Session", lambda config: configs.append(config) or real_session())
    checkpoints.write(tmp_path / "model.ckpt-1", {"weight": 1.0})
    assert listed(configs) == ["0"] and dict(configs[0].device_count) == {"GPU": 0}


def test_a_worker_opens_its_own_gpu(machine, caplog):
    configs = machine(A100, H100)
    new_session(1)
    assert listed(configs) == ["1"]
    assert caplog.messages == ["Device: GPU 1 (H100)"]


@pytest.mark.parametrize("status", [NO_DEVICE, STUB])
@pytest.mark.parametrize("worker", [None, 1])
def test_without_a_gpu_none_is_listed_and_nothing_is_wrong(machine, caplog, status, worker):
    configs = machine(status=status)
    new_session(worker)
    assert listed(configs) == [""]
    assert caplog.messages == ["Device: CPU"]


@pytest.mark.parametrize("hidden", ["", "-1"])
@pytest.mark.parametrize("trouble", [{"cuda": None}, {"cuda": 10}, {"driver": 11040}, {"status": MISMATCH}])
def test_hidden_gpus_get_no_warning(machine, monkeypatch, caplog, hidden, trouble):
    configs = machine(A100, **trouble)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)
    new_session()
    assert listed(configs) == [""]
    assert caplog.messages == ["Device: CPU"]


@pytest.mark.parametrize(
    "gpu, trouble, device, words",
    [
        (A100, {"cuda": None}, "CPU", ["A100", "CPU build", "'.[cuda]'", "BASE=python:3.14"]),
        (A100, {"usable": False}, "CPU", ["A100", "libraries", "'.[cuda]'"]),
        (V100, {"cuda": 10, "usable": False}, "CPU", ["V100", "libraries", "TF_CPP_MIN_LOG_LEVEL=0"]),
        (A100, {"status": MISMATCH}, "CPU", ["CUDA error 803", "nvidia-smi"]),
        (B200, {}, "GPU 0 (B200)", ["B200 is newer", "golden_tiny.py"]),
    ],
)
def test_trouble_with_a_gpu_is_explained_once(machine, caplog, gpu, trouble, device, words):
    machine(gpu, **trouble)
    new_session()
    new_session()
    announcement, warning = caplog.records
    assert announcement.getMessage() == f"Device: {device}"
    assert warning.levelno == logging.WARNING
    assert all(word in warning.getMessage() for word in words)


@pytest.mark.parametrize(
    "trouble, advice",
    [({"cuda": 10}, "--build-arg BASE=python:3.14"), ({"driver": 11080}, "driver 525 or later.*nvidia_entrypoint.sh")],
)
def test_a_gpu_that_would_go_wrong_is_refused_before_a_session_opens(machine, trouble, advice):
    configs = machine(A100, **trouble)
    with pytest.raises(UserError, match=f"(?s)A100.*{advice}.*CUDA_VISIBLE_DEVICES"):
        new_session()
    assert not configs


def test_a_gpu_that_cannot_be_opened_is_named_with_the_cause(machine, monkeypatch):
    def full(**_):
        raise tf.errors.InternalError(None, None, "out of memory")

    machine(A100)
    monkeypatch.setattr(tf, "Session", full)
    with pytest.raises(UserError, match="A100: out of memory"):
        new_session()


def test_a_worker_without_a_gpu_of_its_own_is_refused_as_it_joins(machine, monkeypatch):
    machine(A100, A100)
    horovod = SimpleNamespace(init=lambda: None, local_rank=lambda: 2)
    monkeypatch.setitem(sys.modules, "horovod", SimpleNamespace(tensorflow=horovod))
    monkeypatch.setitem(sys.modules, "horovod.tensorflow", horovod)
    monkeypatch.setenv("HOROVOD_SIZE", "3")
    with pytest.raises(UserError, match=r"more workers than visible GPUs \(2\)"):
        Workers.join()


@pytest.mark.slow
def test_a_result_does_not_depend_on_which_session_the_process_opened_first():
    def product(before):
        program = (
            f"from refnet.runtime.sessions import new_session, tf; {before}"
            "session = new_session(); session.__enter__();"
            "x = tf.random_normal([20_000, 16], seed=1); gram = tf.matmul(x, x, transpose_a=True);"
            "print(session.run(gram).tolist())"
        )
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
        return subprocess.check_output(
            [sys.executable, "-c", program], cwd=Path(backend.__file__).parent.parent, env=environment
        )

    assert product("tf.Session();") == product("")
