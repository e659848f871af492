"""TensorFlow, imported quietly."""

import os
import warnings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    import tensorflow.compat.v1 as tf
    from tensorflow.core.protobuf.config_pb2 import CallableOptions
    from tensorflow.python.platform import build_info
tf.logging.set_verbosity(tf.logging.ERROR)

__all__ = ["CallableOptions", "build_info", "tf"]
