"""Progress on standard error: a bar on a terminal, and a plain line now and then anywhere else."""

import logging
import sys
import time
from typing import Any, Optional

from tqdm import tqdm

from refnet.util import log

_SECONDS_BETWEEN_LINES = 30
_LAYOUT = "{desc} {bar} {n}/{total}, {remaining} left{postfix}"


class Progress:
    """Counts up to `total`, in a `with` block. It is silent unless our log shows information."""

    def __init__(self, name: str, total: Optional[int], unit: str, done: int = 0) -> None:
        self._name, self._total, self._unit = name, total, unit
        self._done = self._first = done
        self._started = self._last_line = time.monotonic()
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
        now = time.monotonic()
        if self._bar is not None:
            self._bar.set_postfix_str(note, refresh=False)
            self._bar.update(count)
        elif announce or now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            parts = [f"{self._done:,}{f'/{self._total:,}' if self._total else ''} {self._unit}s", note]
            if self._total:
                left = (now - self._started) * (self._total - self._done) / (self._done - self._first)
                parts.append(f"{tqdm.format_interval(left)} left")
            log.info("%s: %s", self._name, ", ".join(filter(None, parts)))
