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
        self._lengths = np.arange(1, self.joint.shape[1] + 1)
        # [place, n]: the probability of a span of length n that starts at or before a place, and reaches it.
        started = _running(self.joint / max(self.joint.sum(), FLOOR))
        too_early = np.maximum(np.arange(1, len(started))[:, None] - self._lengths, 0)
        covering = started[1:] - started[too_early, self._lengths - 1]
        self.inside = covering.sum(1)  # the probability that each token is in the span
        self._covered = _running(covering)

    def overlap(self, first: int, more: int) -> float:
        """The F1 that a span can expect, if the right one is drawn from this distribution."""
        shared = self._covered[first + more + 1] - self._covered[first]
        return float(np.sum(2 * shared / (more + 1 + self._lengths)))

    def overlaps(self) -> np.ndarray:
        """Each span's `overlap`. With `@`, BLAS's threads would spin for long afterwards."""
        earned = np.einsum("tn,nl->tl", self._covered, 2 / np.add.outer(self._lengths, self._lengths))
        return earned[self._band.last + 1, self._lengths - 1] - earned[:-1]


def _running(values: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2 ... rows."""
    return np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, 0)])
