"""Data-parallel training under `horovodrun`. Without it there is one worker, and all this does nothing."""

import os
from typing import Any, List, Optional

from refnet.backend import tf
from refnet.runtime.devices import choose_gpu
from refnet.runtime.sessions import new_session
from refnet.util import UserError


class Workers:
    """The processes that train one experiment. Each draws the same batches and takes its share of rows."""

    def __init__(self, horovod: Any = None) -> None:
        self._horovod = horovod
        self.rank: int = horovod.rank() if horovod else 0
        self.size: int = horovod.size() if horovod else 1
        self.gpu: Optional[int] = horovod.local_rank() if horovod else None

    @classmethod
    def join(cls) -> "Workers":
        """Joins the other workers, if a launcher started several."""
        if all(os.environ.get(name, "1") == "1" for name in ("HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE")):
            return cls()
        try:
            import horovod.tensorflow as horovod
        except ImportError as error:
            raise UserError(f"training with several workers needs Horovod with TensorFlow support: {error}") from None
        horovod.init()
        choose_gpu(horovod.local_rank())  # a refusal should come before an experiment is made
        return cls(horovod)

    def share(self, rows: int) -> range:
        """This worker's rows of a batch."""
        return range(self.rank, rows, self.size)

    def sum(self, tensors: List[Any]) -> List[Any]:
        """Each tensor summed over the workers. Sparse gradients keep their rows apart."""
        if not self._horovod:
            return tensors
        return [self._horovod.allreduce(tensor, op=self._horovod.Sum) for tensor in tensors]

    def meet(self, ending: bool = False) -> bool:
        """Returns once every worker has called it, with whether any is `ending`."""
        if not self._horovod:
            return ending
        with new_session(self.gpu) as session:
            return bool(session.run(self.sum([tf.constant(float(ending))]))[0])
