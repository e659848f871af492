"""Losses and scores for TensorBoard."""

from pathlib import Path
from typing import Any, Mapping, Optional

from refnet.backend import tf


class Summaries:
    """An event file, opened when there is something to write."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._writer: Optional[Any] = None

    def add(self, group: str, values: Mapping[str, Any], step: int) -> None:
        """Writes the values that are fractional numbers, as `group/name`."""
        if self._writer is None:
            with tf.Graph().as_default():  # it refuses to open in eager mode
                self._writer = tf.summary.FileWriter(self._folder)
            # TensorBoard drops what it has for later steps, which a resumed run is about to repeat.
            self._writer.add_session_log(tf.SessionLog(status=tf.SessionLog.START), step + (group != "train"))
        numbers = {f"{group}/{name}": value for name, value in values.items() if isinstance(value, float)}
        summary = tf.Summary(value=[tf.Summary.Value(tag=tag, simple_value=value) for tag, value in numbers.items()])
        self._writer.add_summary(summary, step)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
