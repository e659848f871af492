"""A batch that stays on the device during a search, and calls that work on some of its rows."""

from contextlib import contextmanager
from typing import Any, Callable, ContextManager, Iterator, List, NamedTuple, Sequence, Tuple

import numpy as np

from refnet.backend import tf
from refnet.runtime.cores import cores
from refnet.runtime.sessions import Call

_ROWS_A_CALL = 32  # the copies for all of a wide beam's would miss the cache
_flat = tf.nest.flatten


class Holding(NamedTuple):
    handles: Sequence[np.ndarray]
    examples: int


class Held:
    """Tensors that one run computes and later runs read. `rows` has their rows for the examples that a call names."""

    def __init__(self, session: tf.Session, tensors: Any, batch_size: int) -> None:
        self._session, self._most_rows, like = session, max(batch_size, _ROWS_A_CALL), _flat(tensors)
        self._under_way: List[None] = []  # an item for each batch
        self._keep = [tf.raw_ops.GetSessionHandle(value=tensor) for tensor in like]
        handles = [tf.placeholder(tf.string, []) for _ in like]
        self._free = Call(session, handles, [], [tf.raw_ops.DeleteSessionTensor(handle=h) for h in handles])

        everyone, rows = tf.placeholder(tf.bool, []), tf.placeholder(tf.int64, [None])
        self._where = (*handles, everyone, rows)
        whole = [tf.raw_ops.GetSessionTensor(handle=h, dtype=tensor.dtype) for h, tensor in zip(handles, like)]
        some = tf.cond(everyone, lambda: whole, lambda: [tf.gather(tensor, rows) for tensor in whole], strict=True)
        for part, tensor in zip(some, like):
            part.set_shape(tensor.shape)
        self.rows = tf.nest.pack_sequence_as(tensors, some)

    @staticmethod
    def fed(tensors: Any) -> Any:
        """Placeholders like a nest of tensors."""
        return tf.nest.map_structure(lambda tensor: tf.placeholder(tensor.dtype, tensor.shape), tensors)

    def keeping(self, feeds: Any, fetches: Any) -> Callable[[Any], ContextManager[Tuple[Holding, Any]]]:
        """A call that computes the tensors, and holds them for a block. It yields them with its other fetches."""
        call, count = Call(self._session, feeds, (self._keep, fetches)), len(self._keep)

        @contextmanager
        def run(values: Any) -> Iterator[Tuple[Holding, Any]]:
            self._under_way.append(None)
            fetched, values = [], _flat(values)
            try:
                fetched = call(*values, spread=len(self._under_way) < cores())
                yield Holding(fetched[:count], len(values[0])), tf.nest.pack_sequence_as(fetches, fetched[count:])
            finally:
                self._under_way.pop()
                if fetched:
                    self._free(*fetched[:count])

        return run

    def on_rows(self, by_row: Any, fetches: Any, *shared: tf.Tensor, large: bool = False) -> Callable[..., Any]:
        """A call that reads `rows`. It takes a few at a time, since it copies them unless they are the whole batch.

        A lone row gets a second core only if the call is `large`.
        """
        call = Call(self._session, (self._where, by_row, shared), fetches)

        def run(holding: Holding, rows: Sequence[int], values: Any, *shared_values: Any) -> Any:
            everyone = len(rows) <= self._most_rows and list(rows) == list(range(holding.examples))
            size = self._most_rows if len(rows) <= holding.examples else self._most_rows // 2  # a beam's are all copies
            where, arrays = (*holding.handles, everyone), (rows, *_flat(values))
            spread = (large or len(rows) > 1) and len(self._under_way) < cores()
            parts = [
                call(*where, *(array[start : start + size] for array in arrays), *shared_values, spread=spread)
                for start in range(0, len(rows), size)
            ]
            joined = parts[0] if len(parts) == 1 else [*map(np.concatenate, zip(*parts))]
            return tf.nest.pack_sequence_as(fetches, joined)

        return run
