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
        """The F1 that each span can expect, if the right one is drawn from this distribution."""
        # The right span has each length n with its own P_n(token is inside), and F1 = 2 overlap / (our length + n).
        count, longest = self.joint.shape
        places, lengths = np.arange(count + 1)[:, None], np.arange(1, longest + 1)
        started = _running(self.joint / max(self.joint.sum(), FLOOR))
        inside = started[1:] - started[np.maximum(places[1:] - lengths, 0), lengths - 1]
        # What the tokens before each place earn. With `@`, BLAS's threads would spin for long afterwards.
        earned = np.einsum("tn,nl->tl", _running(inside), 2 / np.add.outer(lengths, lengths))
        return earned[self._band.last + 1, lengths - 1] - earned[:-1]


def _running(values: np.ndarray) -> np.ndarray:
    """The sums of the first 0, 1, 2 ... rows."""
    return np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, 0)])
