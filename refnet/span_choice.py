"""What the two pointers say about each span that may be quoted. Spans are indexed [first, last - first]."""

import numpy as np

FLOOR = 1e-30  # keeps the logarithm of an underflowed probability finite
_LIKELY_SPANS = 128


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

    def overlap(self, first: int, last: int) -> float:
        """About the F1 that a span can expect: twice its expected overlap, over its length and the expected one."""
        return float(2 * self.inside[first : last + 1].sum() / (last - first + 1 + self.inside.sum()))

    def expected_f1(self) -> np.ndarray:
        """For each of the likeliest spans, its F1 against the right one, averaged over which that is. 0 for others."""
        joint = self.joint.ravel()
        likely = np.argpartition(-joint, min(_LIKELY_SPANS, len(joint) - 1))[:_LIKELY_SPANS]
        first, more = np.divmod(likely, self.joint.shape[1])
        shared = np.minimum.outer(first + more, first + more) - np.maximum.outer(first, first) + 1
        expected = np.zeros_like(joint)
        expected[likely] = (2 * np.maximum(shared, 0) / np.add.outer(more + 1, more + 1)) @ joint[likely]
        return expected.reshape(self.joint.shape)
