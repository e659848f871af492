"""TensorFlow, imported quietly, and every difference between 1.15 and 2. A host program's use of it is unchanged."""

import logging
import os
import sys
import traceback
import warnings
import weakref
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterator

from refnet.util import UserError

__all__ = ["CallableOptions", "Defun", "build_info", "building", "fast_bfloat16", "tf"]

_TENSORFLOW_OF_PYTHON = {(3, 6): "1.15.", (3, 7): "1.15.", (3, 8): "1.15.", (3, 14): "2."}
_UNSUPPORTED = """RefNet runs on Python 3.14 with TensorFlow 2.22, or on Python 3.6 to 3.8 with TensorFlow 1.15.
This is Python {python}{fault}. In a clone of RefNet, either let make fetch a Python and set up .venv:
    make demo
or install RefNet on Python 3.14:
    python3.14 -m venv .venv-3.14 && .venv-3.14/bin/pip install '.[serve,pretrained]'"""


def _unsupported(fault: str = "") -> UserError:
    return UserError(_UNSUPPORTED.format(python="{}.{}".format(*sys.version_info), fault=fault))


def _is_shown(record: logging.LogRecord) -> bool:
    """TensorFlow's warnings are hidden only if RefNet's code led to them."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    return record.levelno >= logging.ERROR or not any(name.startswith("refnet.") for name in callers)


if sys.version_info[:2] not in _TENSORFLOW_OF_PYTHON:
    raise _unsupported()
if "tensorflow" not in sys.modules:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
for _library in ("tensorflow", "spacy", "tqdm"):
    if not find_spec(_library):
        raise _unsupported(f", without {_library}")
logging.getLogger("tensorflow").addFilter(_is_shown)
try:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import tensorflow.compat.v1 as tf
        from tensorflow.core.protobuf.config_pb2 import CallableOptions
        from tensorflow.python.framework.function import Defun
        from tensorflow.python.ops import control_flow_util
        from tensorflow.python.platform import build_info
except Exception as error:  # a numpy or protobuf of the wrong release can raise anything
    raise _unsupported(f", where TensorFlow cannot be imported ({error})") from None
if not tf.__version__.startswith(_TENSORFLOW_OF_PYTHON[sys.version_info[:2]]):
    raise _unsupported(f", with TensorFlow {tf.__version__}")

_VERSION_2 = tf.__version__.startswith("2.")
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


@lru_cache(maxsize=None)
def fast_bfloat16() -> bool:
    """Whether oneDNN multiplies bfloat16 with instructions of the CPU. Without them it is slower than float32."""
    if not _VERSION_2 or sys.platform != "linux":
        return False
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    return IsMklEnabled() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(Path("/proc/cpuinfo").read_text().split())
