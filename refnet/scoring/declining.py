"""The confidence below which it pays to decline."""

from typing import Sequence

import numpy as np

EVEN = 0.5  # the confidence at which a model expects as much from answering as from declining
_STANDARD_ERRORS = 3  # among hundreds of thresholds, one often gains two by chance


def best_threshold(confidences: Sequence[float], gains: Sequence[float]) -> float:
    """From what each turn gains by being declined. It is 0 if none gains.

    Otherwise it is EVEN, unless a threshold midway between two turns gains more by over three standard errors.
    """
    if max(gains, default=0) <= 0:
        return 0.0
    levels, level_of = np.unique(confidences, return_inverse=True)
    possible = levels < 1  # no threshold lies above full confidence
    gained, variance = (np.cumsum([0, *np.bincount(level_of, each)[possible]]) for each in (gains, np.square(gains)))
    even = int(np.searchsorted(levels, EVEN))
    merit = gained - gained[even] - _STANDARD_ERRORS * np.sqrt(abs(variance - variance[even]))
    declined = int(merit.argmax())
    if merit[declined] < 1e-6:
        return EVEN
    return float(np.mean([*levels, 1][declined - 1 : declined + 1])) if declined else 0.0
