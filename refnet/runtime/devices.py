"""The GPUs that the driver sees, and whether this build of TensorFlow can use them."""

import ctypes
from typing import List, NamedTuple

from refnet.backend import build_info
from refnet.util import UserError

_AMPERE = 8  # the first compute capability that CUDA 10 cannot run
_COMPUTE_CAPABILITY_MAJOR = 75  # its CUdevice_attribute
_TOO_NEW = """this TensorFlow was built for CUDA 10, which hangs or gives wrong numbers on the {name}.
Build the image for newer GPUs:
    docker build --build-arg BASE=nvcr.io/nvidia/tensorflow:23.03-tf1-py3 -t refnet .
or run on the CPU: leave out --gpus, or set CUDA_VISIBLE_DEVICES=-1."""


class Gpu(NamedTuple):
    name: str
    generation: int


def visible_gpus() -> List[Gpu]:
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
        for gpu in visible_gpus():
            if gpu.generation >= _AMPERE:
                raise UserError(_TOO_NEW.format(name=gpu.name))
