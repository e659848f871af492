"""Progress on standard error: a bar on a terminal, and a plain line now and then anywhere else."""

import logging
import sys
import time
from collections import deque
from typing import Any, Optional

from tqdm import tqdm

from refnet.util import log

_SECONDS_BETWEEN_LINES = 30
_LEAST_SECONDS, _LEAST_DONE = 2, 3
_LAYOUT = "{desc} {bar} {n}/{total}{postfix}"


class Pace:
    """Tells the time left, once the work has settled to a pace. Its first steps can be a hundred times slower."""

    def __init__(self) -> None:
        self._started, self._seconds, self._done = time.monotonic(), 0.0, 0
        self._marks = deque([(0.0, 0)])  # seconds and work done, from half the time so far on
        self._settled = False

    def advance(self, count: int = 1) -> None:
        """The pace has settled when neither half of the time so far did over twice the work of the other."""
        self._seconds, self._done = time.monotonic() - self._started, self._done + count
        if not self._settled:
            self._marks.append((self._seconds, self._done))
            while len(self._marks) > 1 and self._marks[1][0] <= self._seconds / 2:
                self._marks.popleft()
            less, more = sorted((self._marks[0][1], self._done - self._marks[0][1]))
            self._settled = self._seconds >= _LEAST_SECONDS and less >= max(_LEAST_DONE, more / 2)

    def time_for(self, work: int) -> str:
        """How long so much more will take, as in "04:10". Empty while that cannot be told."""
        return tqdm.format_interval(self._seconds * work / self._done) if self._settled else ""


class Progress:
    """Counts up to `total`, in a `with` block. It is silent unless our log shows information.

    A job that is counted in several blocks gives each the same `pace`.
    """

    def __init__(self, name: str, total: Optional[int], unit: str, done: int = 0, pace: Optional[Pace] = None) -> None:
        self._name, self._total, self._unit, self._done = name, total, unit, done
        self._pace, self._last_line = pace or Pace(), time.monotonic()
        on_terminal = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = None
        if on_terminal:
            layout = _LAYOUT if total else None
            self._bar = tqdm(None, name, total, False, initial=done, unit=unit, dynamic_ncols=True, bar_format=layout)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: Any) -> None:
        if self._bar is not None:
            self._bar.close()

    def advance(self, count: int = 1, note: str = "", announce: bool = False) -> None:
        """Counts work done. With `announce`, a plain line does not wait for its turn."""
        self._done += count
        self._pace.advance(count)
        left = self._pace.time_for(self._total - self._done) if self._total else ""
        left, now = left and f"{left} left", time.monotonic()
        if self._bar is not None:
            self._bar.set_postfix_str(", ".join(filter(None, (left, note))), refresh=False)
            self._bar.update(count)
        elif announce or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            done = f"{self._done:,}{f'/{self._total:,}' if self._total else ''} {self._unit}s"
            log.info("%s: %s", self._name, ", ".join(filter(None, (done, note, left))))
