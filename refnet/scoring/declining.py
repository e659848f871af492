"""The confidence below which it pays to decline."""

from typing import Sequence

import numpy as np


def best_threshold(confidences: Sequence[float], gains: Sequence[float]) -> float:
    """The threshold at which the turns below it gain most by being declined: midway between two of them, or 0."""
    levels, level_of = np.unique(confidences, return_inverse=True)
    gained = np.cumsum(np.bincount(level_of, gains))[levels < 1]  # no threshold lies above full confidence
    declined = int(np.argmax([0, *gained]))
    return float(np.mean([*levels, 1][declined - 1 : declined + 1])) if declined else 0.0
