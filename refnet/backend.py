"""TensorFlow, imported quietly, and every difference between 1.15 and 2. A host program can go on using it."""

import errno
import logging
import os
import re
import sys
import tempfile
import traceback
import warnings
import weakref
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator, Optional

from refnet.util import PYTHONS, unsupported

__all__ = [
    "CallableOptions",
    "building",
    "cuda_of_build",
    "fast_bfloat16",
    "is_damage",
    "outer_product",
    "tf",
    "turn_off_tf32",
]

_VERSION_2 = sys.version_info >= (3, 9)
_NATIVE_LOG_LINE = re.compile(rb"^(WARNING: All log messages before absl|[IWE]\d{4} ).*\n", re.MULTILINE)


def _is_shown(record: logging.LogRecord) -> bool:
    """TensorFlow's warnings are hidden only if RefNet's code led to them."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return record.levelno >= logging.ERROR or not any(name.startswith("refnet.") for name in callers)


@contextmanager
def _without_native_log() -> Iterator[None]:
    """TensorFlow 2's libraries log as they load, before they read their log level. All other output is passed on."""
    with tempfile.TemporaryFile() as held, open(os.dup(2), "wb") as stderr:
        os.dup2(held.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            held.seek(0)
            stderr.write(_NATIVE_LOG_LINE.sub(b"", held.read()))


if sys.version_info[:2] not in PYTHONS:
    raise unsupported()
for _library in ("tensorflow", "spacy", "tqdm"):
    if _library not in sys.modules and not find_spec(_library):
        raise unsupported(f", without {_library}")

logging.getLogger("tensorflow").addFilter(_is_shown)
with warnings.catch_warnings(), ExitStack() as _quiet:
    warnings.simplefilter("ignore")
    if "tensorflow" not in sys.modules and os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0" and _VERSION_2:
        _quiet.enter_context(_without_native_log())
    try:
        import tensorflow.compat.v1 as tf
        from tensorflow.core.protobuf.config_pb2 import CallableOptions
        from tensorflow.python.ops import control_flow_util
        from tensorflow.python.platform import build_info
    except Exception as error:  # a numpy or protobuf of the wrong release can raise anything
        raise unsupported(f", where TensorFlow cannot be imported ({error})") from None
if not tf.__version__.startswith("2." if _VERSION_2 else "1.15."):
    raise unsupported(f", with TensorFlow {tf.__version__}")

_our_graphs: "weakref.WeakSet[Any]" = weakref.WeakSet()
if _VERSION_2:
    # TensorFlow's own switch is one for the whole process. Every loop, cond and TensorArray asks this function instead.
    _uses_version_2 = control_flow_util.EnableControlFlowV2
    control_flow_util.EnableControlFlowV2 = lambda graph: graph not in _our_graphs and _uses_version_2(graph)


@contextmanager
def building(graph: tf.Graph) -> Iterator[None]:
    """Makes `graph` this thread's default. It gets TensorFlow 1's loops, conds and TensorArrays, and no other does."""
    _our_graphs.add(graph)
    with graph.as_default():
        yield


def outer_product(column: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
    """[N, 1] times [1, W]. As a product of matrices, TensorFlow 2 takes four times as long."""
    return column * row if _VERSION_2 else column @ row


def is_damage(error: Exception) -> bool:
    """Whether a checkpoint's reader failed on what the files hold, and not on a fault such as a refused permission."""
    kinds = tf.errors
    if type(error) is kinds.OpError:  # TensorFlow 2 loses the kind, but a fault still has the system's words for it
        return not any(f"; {os.strerror(code)}" in str(error) for code in errno.errorcode)
    of_version_1 = kinds.DataLossError, kinds.OutOfRangeError, kinds.NotFoundError, kinds.InvalidArgumentError
    return isinstance(error, (*of_version_1, IndexError, ValueError))


def _cpu_has(*features: str) -> bool:
    """Whether Linux lists any of these features for the CPU."""
    return sys.platform == "linux" and not set(features).isdisjoint(Path("/proc/cpuinfo").read_text().split())


@lru_cache(maxsize=None)
def fast_bfloat16() -> bool:
    """Whether oneDNN multiplies bfloat16 with instructions of the CPU. Without them it is slower than float32."""
    if not (_VERSION_2 and _cpu_has("avx512_bf16", "amx_bf16")):
        return False
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return bool(IsMklEnabled())


def cuda_of_build() -> Optional[int]:
    """The major version of CUDA that TensorFlow was built for: None for a CPU build, and 0 if it does not say."""
    if _VERSION_2:  # only the C headers of 2.22 name the version
        return 12 if build_info.build_info.get("is_cuda_build") else None
    version = getattr(build_info, "cuda_version_number", "")
    return int(version.partition(".")[0] or 0) if build_info.is_cuda_build else None


def turn_off_tf32() -> None:
    """Stops a GPU rounding the inputs of float32 products to 10 bits. TensorFlow has one switch for the whole process.

    Of the builds of 1.15 only NVIDIA's rounds them, which the Dockerfile turns off.
    """
    if _VERSION_2:
        tf.config.experimental.enable_tensor_float_32_execution(False)
