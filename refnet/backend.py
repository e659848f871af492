"""TensorFlow, imported quietly, and sessions on a device that it can really use."""

import ctypes
import os
import warnings
from functools import lru_cache
from typing import Any, Callable, List, NamedTuple, Optional, Sequence

import numpy as np

from refnet.util import UserError, log

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# A BiLSTM's directions fill two cores, and splitting each op as well would only cost.
_WHOLE_OPS = (os.cpu_count() or 1) <= 2
if _WHOLE_OPS:  # or a process's first session would set the threads of all, and with them the order of sums
    os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import tensorflow.compat.v1 as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions
    from tensorflow.python.platform import build_info
tf.logging.set_verbosity(tf.logging.ERROR)

__all__ = ["check_gpus", "keep_freed_memory", "new_session", "prepared_call", "tf"]

_AMPERE = 8  # the first compute capability that CUDA 10 cannot run
_COMPUTE_CAPABILITY_MAJOR = 75  # its CUdevice_attribute
_MALLOC_SETTINGS = {-1: -1, -4: 0, -8: 1}  # M_TRIM_THRESHOLD: never; M_MMAP_MAX; M_ARENA_MAX
_TOO_NEW = """this TensorFlow was built for CUDA 10, which hangs or gives wrong numbers on the {name}.
Build the image for newer GPUs:
    docker build --build-arg BASE=nvcr.io/nvidia/tensorflow:23.03-tf1-py3 -t refnet .
or run on the CPU: leave out --gpus, or set CUDA_VISIBLE_DEVICES=-1."""


class Gpu(NamedTuple):
    name: str
    generation: int


def _visible_gpus() -> List[Gpu]:
    """Asks the driver, since TensorFlow's own listing is what hangs on a GPU too new for it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, device, generation = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for ordinal in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(generation), _COMPUTE_CAPABILITY_MAJOR, device)
        gpus.append(Gpu(name.value.decode(), generation.value))
    return gpus


def check_gpus() -> None:
    """Refuses a GPU that this build of TensorFlow would get wrong."""
    if str(getattr(build_info, "cuda_version_number", "")).startswith("10"):
        for gpu in _visible_gpus():
            if gpu.generation >= _AMPERE:
                raise UserError(_TOO_NEW.format(name=gpu.name))


def keep_freed_memory() -> None:
    """Has glibc reuse the large tensors of one step in the next, rather than map and clear new pages.

    That takes a single arena, so it must come before any thread, even those of TensorFlow's checkpoint
    reader. It lasts for the whole process, so the command does it and `import refnet` does not.
    """
    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        for parameter, value in _MALLOC_SETTINGS.items():
            libc.mallopt(parameter, value)


@lru_cache(maxsize=None)
def _announce(device: str) -> None:
    log.info("Device: %s", device)


def new_session(graph: tf.Graph, gpu: Optional[int] = None) -> tf.Session:
    """Opens a session on the given GPU, else the first, else the CPU, and says which."""
    check_gpus()
    config = tf.ConfigProto(allow_soft_placement=True)
    config.gpu_options.allow_growth = True
    if _WHOLE_OPS:
        config.intra_op_parallelism_threads = 1
    if gpu is not None:
        config.gpu_options.visible_device_list = str(gpu)
    # The graph is written in its fast form. Grappler would add seconds to the launch, and would
    # regroup sums into an op whose order of addition varies from run to run.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    session = tf.Session(graph=graph, config=config)
    on_gpu = any(device.device_type == "GPU" for device in session.list_devices())
    _announce(f"GPU {gpu or 0} ({_visible_gpus()[gpu or 0].name})" if on_gpu else "CPU")
    return session


def prepared_call(session: tf.Session, feeds: Sequence[tf.Tensor], fetches: Sequence[tf.Tensor]) -> Callable[..., Any]:
    """`session.run` with its feeds and fetches looked up once, which otherwise takes as long as a small step."""
    options = CallableOptions(feed=[tensor.name for tensor in feeds], fetch=[tensor.name for tensor in fetches])
    options.run_options.inter_op_thread_pool = -1  # the calling thread: waking another costs more than it gains
    call, types = session._make_callable_from_options(options), [tensor.dtype.as_numpy_dtype for tensor in feeds]
    return lambda *values: call(*map(np.asarray, values, types))
