"""The GPUs that the driver sees, the one that a process takes, and why TensorFlow may be unable to use it."""

import ctypes
import os
from typing import Any, List, NamedTuple, Optional

from refnet.backend import cuda_of_build, tf, turn_off_tf32
from refnet.util import UserError

_AMPERE, _HOPPER = 8, 9  # major compute capabilities: the first that CUDA 10 cannot run, and the last with kernels
_COMPUTE_CAPABILITY_MAJOR = 75  # its CUdevice_attribute
_NO_FAULT = (0, 34, 100)  # from cuInit: success, a stub of the library, no device
_OLDEST_DRIVER = {10: 410, 11: 450, 12: 525}  # by major version of CUDA

_WITH_CUDA = """install RefNet on Python 3.14 with CUDA's libraries, or build the image that has them:
    pip install '.[cuda]'
    docker build --build-arg BASE=python:3.14-slim -t refnet ."""
USE_THE_CPU = "To run on the CPU, leave out --gpus, or set CUDA_VISIBLE_DEVICES=-1."
_TOO_NEW = """this TensorFlow was built for CUDA 10, which hangs or gives wrong numbers on the {name}.
To use it, {advice}
{cpu}"""
_OLD_DRIVER = """the driver of the {name} is too old for this TensorFlow, which was built for CUDA {cuda}.
Install NVIDIA's driver {needed} or later.
On a data-centre GPU, an image on NVIDIA's base can also make up for an old driver:
    docker run ... --entrypoint /opt/nvidia/nvidia_entrypoint.sh refnet refnet --mode=...
{cpu}"""
_CPU_BUILD = """The {name} is not used: this is TensorFlow's CPU build.
To use it, {advice}
CUDA_VISIBLE_DEVICES=-1 turns this warning off."""
_PASSED_OVER = """The {name} is not used: TensorFlow lacks one of CUDA's libraries, or finds the GPU too old.
TF_CPP_MIN_LOG_LEVEL=0 shows which, and CUDA_VISIBLE_DEVICES=-1 turns this warning off.
If it is a library, {advice}"""
_DRIVER_FAULT = """No GPU is used: NVIDIA's driver did not start (CUDA error {code}).
Check that nvidia-smi works; a driver that has been updated needs a reboot."""
_AFTER_HOPPER = """The {name} is newer than any GPU that this TensorFlow has kernels for.
It may take minutes to start, or fail.
Check its numbers with tests/golden_tiny.py before you rely on them."""


class Gpu(NamedTuple):
    ordinal: int
    name: str
    generation: int


def _driver() -> Any:
    """CUDA's driver library, unless there is none or the user has hidden every GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def visible_gpus() -> List[Gpu]:
    """Asks the driver, since TensorFlow's own listing opens every GPU, and hangs on one too new for it."""
    driver = _driver()
    count, device, generation = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if not driver or driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for ordinal in range(count.value):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceGetAttribute(ctypes.byref(generation), _COMPUTE_CAPABILITY_MAJOR, device)
        gpus.append(Gpu(ordinal, name.value.decode(), generation.value))
    return gpus


def _cuda_of_driver() -> int:
    """The newest major version of CUDA that the driver runs."""
    version = ctypes.c_int()
    _driver().cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def choose_gpu(ordinal: Optional[int] = None) -> Optional[Gpu]:
    """The given GPU, else the first, if TensorFlow is to try one. Refuses one on which it would go wrong."""
    cuda = cuda_of_build()
    gpus = [] if cuda is None else visible_gpus()
    if not gpus:
        return None
    if (ordinal or 0) >= len(gpus):
        raise UserError(f"this machine has more workers than visible GPUs ({len(gpus)}). Start one worker for each GPU")
    gpu = gpus[ordinal or 0]
    if cuda == 10 and gpu.generation >= _AMPERE:
        raise UserError(_TOO_NEW.format(name=gpu.name, advice=_WITH_CUDA, cpu=USE_THE_CPU))
    if cuda in _OLDEST_DRIVER and _cuda_of_driver() < cuda:
        raise UserError(_OLD_DRIVER.format(name=gpu.name, cuda=cuda, needed=_OLDEST_DRIVER[cuda], cpu=USE_THE_CPU))
    return gpu


def confined_to(gpu: Optional[Gpu]) -> tf.ConfigProto:
    """Options under which a session opens no other GPU. That GPU is set to compute in full float32.

    Even a session that computes on the CPU needs them: 1.15's XLA devices ignore `device_count` and open every GPU
    that is not ruled out here. They also fail on a listed GPU that does not exist, so without one none is listed.
    """
    config = tf.ConfigProto()
    config.gpu_options.allow_growth = True
    if gpu:
        config.gpu_options.visible_device_list = str(gpu.ordinal)
        if gpu.generation >= _AMPERE:
            turn_off_tf32()
    return config


def device_warning(used: Optional[Gpu]) -> Optional[str]:
    """What to tell a user whose session runs on this GPU, or on none."""
    if used:
        return _AFTER_HOPPER.format(name=used.name) if used.generation > _HOPPER else None
    gpus = visible_gpus()
    if gpus:
        reason = _CPU_BUILD if cuda_of_build() is None else _PASSED_OVER
        return reason.format(name=gpus[0].name, advice=_WITH_CUDA)
    driver = _driver()
    code = driver.cuInit(0) if driver else 0
    return None if code in _NO_FAULT else _DRIVER_FAULT.format(code=code)
