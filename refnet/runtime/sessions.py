"""Sessions, cheap calls into them, and tensors that stay on the device between calls."""

import os
import threading
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Iterator, List, Optional, Sequence, Set, Tuple

import numpy as np

from refnet.backend import CallableOptions, tf
from refnet.runtime.cores import cores
from refnet.runtime.devices import USE_THE_CPU, Gpu, choose_gpu, confined_to, device_warning
from refnet.runtime.graph import make_lean
from refnet.util import UserError, log

# Or a process's first session would set the threads of all, and with them the order of sums.
os.environ.setdefault("TF_OVERRIDE_GLOBAL_THREADPOOL", "1")


@lru_cache(maxsize=None)
def _announce(gpu: Optional[Gpu]) -> None:
    log.info("Device: %s", f"GPU {gpu.ordinal} ({gpu.name})" if gpu else "CPU")
    warning = device_warning(gpu)
    if warning:
        log.warning("%s", warning)


def new_session(gpu: Optional[int] = None, whole_ops: bool = True) -> tf.Session:
    """Opens a session with a new graph, on the given GPU, else the first, else the CPU, and says which."""
    chosen = choose_gpu(gpu)
    config = confined_to(chosen)
    config.allow_soft_placement = True
    # A BiLSTM's directions fill two cores, and splitting each op as well would only cost.
    config.intra_op_parallelism_threads = 1 if whole_ops and cores() <= 2 else cores()
    config.inter_op_parallelism_threads = cores()
    # The graph is written in its fast form. Grappler would add seconds to the launch, and would
    # regroup sums into an op whose order of addition varies from run to run.
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.OptimizerOptions.L0
    try:
        session = tf.Session(graph=make_lean(tf.Graph()), config=config)
    except tf.errors.OpError as error:
        if not chosen:
            raise
        raise UserError(f"TensorFlow could not open the {chosen.name}: {error.message}\n{USE_THE_CPU}") from None
    _announce(chosen if on_gpu(session) else None)
    return session


def on_gpu(session: tf.Session) -> bool:
    """Whether a session computes on a GPU."""
    return any(device.device_type == "GPU" for device in session.list_devices())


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


class Held:
    """Tensors that one run computes and later runs read, by their handles, without their leaving the device."""

    def __init__(self, session: tf.Session, tensors: Any) -> None:
        self._tensors = tensors
        self._users: Set[object] = set()  # one for each `holding` under way
        self.keep = [tf.raw_ops.GetSessionHandle(value=tensor) for tensor in tf.nest.flatten(tensors)]
        self.handles = [tf.placeholder(tf.string, []) for _ in self.keep]
        self._free = Call(session, self.handles, [], [tf.raw_ops.DeleteSessionTensor(handle=h) for h in self.handles])

    @contextmanager
    def holding(self, call: Call, values: Sequence[Any]) -> Iterator[Tuple[List[np.ndarray], List[np.ndarray]]]:
        """Makes a call whose fetches start with `keep`. Yields the values of `handles`, and of its other fetches."""
        user, handles = object(), []
        self._users.add(user)
        try:
            fetched = call(*values, spread=self.leaves_a_core)
            handles = fetched[: len(self.handles)]
            yield handles, fetched[len(handles) :]
        finally:
            self._users.remove(user)
            if handles:
                self._free(*handles)

    @property
    def leaves_a_core(self) -> bool:
        """Whether there are more cores than batches under way."""
        return len(self._users) < cores()

    def rows(self, rows: tf.Tensor, everyone: tf.Tensor) -> Any:
        """Some rows of each tensor that `handles` stand for. Nothing is copied for `everyone`, in order."""
        like = tf.nest.flatten(self._tensors)
        whole = [tf.raw_ops.GetSessionTensor(handle=h, dtype=tensor.dtype) for h, tensor in zip(self.handles, like)]
        some = tf.cond(everyone, lambda: whole, lambda: [tf.gather(tensor, rows) for tensor in whole], strict=True)
        for part, tensor in zip(some, like):
            part.set_shape(tensor.shape)
        return tf.nest.pack_sequence_as(self._tensors, some)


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
