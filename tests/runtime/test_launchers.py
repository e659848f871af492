import sys

import pytest

from refnet.runtime.workers import Workers
from refnet.util import UserError


@pytest.mark.parametrize("size", ["HOROVOD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE"])
def test_each_launchers_workers_need_horovod(monkeypatch, size):
    monkeypatch.setitem(sys.modules, "horovod.tensorflow", None)
    monkeypatch.setenv(size, "1")
    assert Workers.join().size == 1
    monkeypatch.setenv(size, "2")
    with pytest.raises(UserError, match="needs Horovod"):
        Workers.join()
