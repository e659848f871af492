"""The confidence below which it pays to decline."""

from typing import Any, Dict, Sequence, Tuple

import numpy as np

from refnet.scoring.lines import Line
from refnet.scoring.scorer import Scorer, answer_score


def _declined(line: Line) -> Line:
    return line._replace(response=(), spans=(), text="", answerable=False)


def best_threshold(confidences: Sequence[float], gains: Sequence[float]) -> float:
    """The threshold at which the turns below it gain most by being declined: midway between two of them, or 0."""
    levels, level_of = np.unique(confidences, return_inverse=True)
    gained = np.cumsum(np.bincount(level_of, gains))[levels < 1]  # no threshold lies above full confidence
    declined = int(np.argmax([0, *gained]))
    return float(np.mean([*levels, 1][declined - 1 : declined + 1])) if declined else 0.0


def scores_at_best_threshold(answers: Sequence[Tuple[Line, float]]) -> Dict[str, Any]:
    """For responses with their confidences: the `min_confidence` with the best `answer_f1`, and the scores there."""
    gains = [(answer_score(_declined(line)) or 0) - (answer_score(line) or 0) for line, _ in answers]
    threshold, scorer = best_threshold([confidence for _, confidence in answers], gains), Scorer()
    for line, confidence in answers:
        scorer.add(line if confidence >= threshold else _declined(line))
    return {**scorer.scores(), "min_confidence": threshold}
