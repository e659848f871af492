"""Sessions, and cheap calls into them."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any, Callable, List, Mapping, Optional, Sequence, Set, Tuple

import numpy as np

from refnet.backend import CallableOptions, tf
from refnet.runtime.cores import cores
from refnet.runtime.devices import USE_THE_CPU, Gpu, choose_gpu, confined_to, device_warning
from refnet.util import UserError, log

# Or a process's first session would set the threads of all, and with them the order of sums.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")


_announced: Set[Tuple[Optional[Gpu], str]] = set()


def _announce(gpu: Optional[Gpu], note: str) -> None:
    if (gpu, note) in _announced:
        return
    _announced.update([(gpu, note), (gpu, "")])
    log.info("Device: %s%s", f"GPU {gpu.ordinal} ({gpu.name})" if gpu else "CPU", note)
    warning = device_warning(gpu)
    if warning:
        log.warning("%s", warning)


def new_session(gpu: Optional[int] = None, note: str = "") -> tf.Session:
    """Opens a session with a new graph, on the given GPU, else the first, else the CPU, and says which."""
    chosen = choose_gpu(gpu)
    config = confined_to(chosen)
    config.allow_soft_placement = True
    # A BiLSTM's directions fill two cores, and splitting each op as well would only cost.
    config.intra_op_parallelism_threads = 1 if cores() <= 2 else cores()
    config.inter_op_parallelism_threads = cores()
    # The graph is written in its fast form. Grappler would add seconds to the launch, and would
    # regroup sums into an op whose order of addition varies from run to run.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    try:
        session = tf.Session(graph=tf.Graph(), config=config)
    except tf.errors.OpError as error:
        if not chosen:
            raise
        raise UserError(f"TensorFlow could not open the {chosen.name}: {error.message}\n{USE_THE_CPU}") from None
    _announce(chosen if on_gpu(session) else None, note)
    return session


def on_gpu(session: tf.Session) -> bool:
    """Whether a session computes on a GPU."""
    return any(device.device_type == "GPU" for device in session.list_devices())


def saver(session: tf.Session, tensors: Mapping[str, Any], feed: Any = None) -> Callable[[Path], None]:
    """A function that writes these tensors under a checkpoint's prefix, straight from where they lie."""
    with tf.device("/cpu:0"):
        where, names = tf.placeholder(tf.string, []), list(tensors)
        save = tf.raw_ops.SaveV2(
            prefix=where, tensor_names=names, shape_and_slices=[""] * len(names), tensors=list(tensors.values())
        )
    return lambda prefix: session.run(save, {**(feed or {}), where: os.fsencode(prefix)})


def _run_options(spread: bool) -> tf.RunOptions:
    """Ops run in the calling thread unless `spread`. Waking others pays only for large ops, and with a core free."""
    return tf.RunOptions(inter_op_thread_pool=0 if spread else -1)


class Call:
    """`session.run` with its feeds and fetches looked up once, which otherwise takes as long as a small step."""

    def __init__(self, session: tf.Session, feeds: Any, fetches: Any, targets: Sequence[tf.Operation] = ()) -> None:
        self.feeds = tf.nest.flatten(feeds)
        # A fed tensor cannot be fetched as it is, and a handle is kept only if it is.
        self.fetches = [tf.identity(each) if each in self.feeds else each for each in tf.nest.flatten(fetches)]
        feed, fetch, target = ([each.name for each in group] for group in (self.feeds, self.fetches, targets))

        @lru_cache(maxsize=None)
        def prepared(spread: bool) -> Any:
            options = CallableOptions(feed=feed, fetch=fetch, target=target, run_options=_run_options(spread))
            return session._make_callable_from_options(options)

        self._prepared, self._preparing = prepared, threading.Lock()  # or two batches would each prepare it, in turn
        self._types = [tensor.dtype.as_numpy_dtype for tensor in self.feeds]

    def __call__(self, *values: Any, spread: bool = False) -> List[np.ndarray]:
        with self._preparing:
            run = self._prepared(spread)
        return run(*map(np.asarray, values, self._types))


@lru_cache(maxsize=None)
def _first_process() -> int:
    return os.getpid()


def refuse_after_fork() -> None:
    """A forked process has none of TensorFlow's threads, and would wait for them for ever."""
    if os.getpid() != _first_process():
        raise UserError(
            "a model cannot be used or loaded in a process that was forked after one was loaded: load it only after "
            "the fork, or use multiprocessing's spawn method"
        )
