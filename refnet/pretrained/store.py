"""What an encoder has read, kept on disk so that each example meets it once."""

import io
import os
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Dict, Iterator, List, Optional, Tuple

import numpy as np

from refnet.batcher import Read
from refnet.util import cause_of, log

RESERVED_BYTES = 2_000_000_000  # left free for checkpoints, or half of what was free if that is less


class Store:
    """One file without a name, in `folder`, which the system frees however the process ends. Threads may share it.

    Memory holds only where each entry lies. When the disk has no room it keeps no more, and is `full`.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._file: Optional[IO[bytes]] = None
        self._places: Dict[bytes, Tuple[int, int]] = {}  # the first byte, and the one after the last
        self._size = self._reserved = 0
        self.full = False

    def __contains__(self, key: bytes) -> bool:
        return key in self._places

    def get(self, key: bytes) -> Optional[Read]:
        with self._lock:
            if not self._file or key not in self._places:
                return None
            start, end = self._places[key]
            content = io.BytesIO(os.pread(self._file.fileno(), end - start, start))
        return Read(*(np.load(content) for _ in Read._fields))

    def put(self, key: bytes, read: Read) -> None:
        content = io.BytesIO()
        for array in read:
            np.save(content, array)
        with self._lock:
            if self.full or key in self._places:
                return
            try:
                self._append(key, content.getvalue())
            except OSError as error:
                self.full = True
                self._give_back_half()
                log.warning(
                    f"{self._folder} cannot hold all of the encoder's vectors ({cause_of(error)}), so training will be "
                    "slower: the other examples are read again in each epoch"
                )

    def _append(self, key: bytes, content: bytes) -> None:
        disk = os.statvfs(str(self._folder))
        free = disk.f_bavail * disk.f_frsize
        if not self._file:
            self._file = tempfile.TemporaryFile(buffering=0, dir=str(self._folder))  # noqa: SIM115
            self._reserved = min(RESERVED_BYTES, free // 2)
        if free - len(content) < self._reserved or os.pwrite(self._file.fileno(), content, self._size) < len(content):
            raise OSError("the disk is nearly full")
        self._places[key] = self._size, self._size + len(content)
        self._size += len(content)

    def _give_back_half(self) -> None:
        """Makes room for checkpoints, which the reserve does not do under a quota. It frees at most half a reserve."""
        self._size -= min(self._size, RESERVED_BYTES) // 2
        self._places = {key: place for key, place in self._places.items() if place[1] <= self._size}
        if self._file:
            self._file.truncate(self._size)

    def close(self) -> None:
        with self._lock:
            if self._file:
                self._file.close()
            self._file, self._places, self.full = None, {}, True


_open: List[Store] = []


@contextmanager
def remembering(folder: Path) -> Iterator[None]:
    """Encoders that are loaded in this block share a store. In a grid's block, its runs go on using the grid's."""
    with closing(Store(folder)) as store:
        _open.append(store)
        try:
            yield
        finally:
            _open.remove(store)


def current_store() -> Optional[Store]:
    return _open[0] if _open else None
