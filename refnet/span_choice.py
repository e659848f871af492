"""What the two pointers say about each span that may be quoted. Spans are indexed [first, last - first]."""

import numpy as np

FLOOR = 1e-30  # keeps the logarithm of an underflowed probability finite


class Band:
    """The spans of one background that are short enough."""

    def __init__(self, length: int, max_span_len: int) -> None:
        last = np.arange(length)[:, None] + np.arange(min(max_span_len + 1, length))
        self.allowed, self.last = last < length, np.minimum(last, length - 1)


class Spans:
    """The distribution start_i end_j over a band."""

    def __init__(self, band: Band, start: np.ndarray, end: np.ndarray) -> None:
        self._band = band
        self.joint = start[: len(band.last), None].astype(np.float64) * end[band.last] * band.allowed
        # A token is in the span if that starts at or before it, and has not ended before it.
        starting, ending = self.joint.sum(1), np.bincount(band.last.ravel(), self.joint.ravel())
        self.inside = (np.cumsum(starting - ending) + ending) / max(starting.sum(), FLOOR)

    def overlaps(self) -> np.ndarray:
        """About the F1 that each span can expect: twice its expected overlap, over its length plus the expected one."""
        shared = np.cumsum(self.inside[self._band.last], 1)
        return 2 * shared / (np.arange(1, shared.shape[1] + 1) + self.inside.sum())
