"""A row of a table for each system: means, intervals and p-values, by a paired bootstrap over the examples.

A system's score on a resample is the mean of its runs' scores on it. So the test asks whether these runs would
differ on other examples too, and the deviation beside it shows what another seed could do.
"""

from typing import Any, Dict, List, Optional, Sequence

import numpy as np

from refnet.scoring.scorer import NAMES, scores_of

RESAMPLES, SEED = 1000, 0


def _resampled(statistics: np.ndarray) -> np.ndarray:
    """From statistics [runs, examples, columns], the scores [runs, resamples, NAMES]. All runs get the same draws."""
    runs, examples, _ = statistics.shape
    rng = np.random.RandomState(SEED)
    by_example = np.concatenate(statistics, 1)
    sums = []
    for _ in range(RESAMPLES // 100):  # in parts, which bounds the memory
        drawn = [np.bincount(rng.randint(examples, size=examples), minlength=examples) for _ in range(100)]
        sums.append(np.array(drawn, float) @ by_example)
    return scores_of(np.stack(np.split(np.concatenate(sums), runs, 1)))


def _p_value(difference: float, resampled: np.ndarray) -> Optional[float]:
    """Two-sided: how often a resample's difference is as far from the usual one as the observed one is from 0."""
    resampled = resampled[~np.isnan(resampled)]
    if np.isnan(difference) or not len(resampled):
        return None
    as_far = np.abs(resampled - resampled.mean()) >= abs(difference) - 1e-9
    return round((1 + int(as_far.sum())) / (1 + len(resampled)), 4)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the runs that have each score."""
    counts = (~np.isnan(values)).sum(0)
    return np.nansum(values, 0) / np.where(counts, counts, np.nan)


def compared(systems: Sequence[Sequence[np.ndarray]], names: Sequence[str]) -> List[Dict[str, Any]]:
    """For systems whose runs' `Scorer.statistics` are in one order: each score's mean, sd, low, high and p."""
    statistics = np.stack([run for runs in systems for run in runs])
    ends = np.cumsum([len(runs) for runs in systems])[:-1]
    observed = np.split(scores_of(statistics.sum(1)), ends)
    resampled = [_mean(runs) for runs in np.split(_resampled(statistics), ends)]

    def cell(row: int, column: int) -> Dict[str, Optional[float]]:
        runs, draws = observed[row][:, column], resampled[row][:, column]
        runs = runs[~np.isnan(runs)]
        if not len(runs):
            return dict.fromkeys(("mean", "sd", "low", "high", "p"))
        low, high = np.nanpercentile(draws, [2.5, 97.5])
        figures = {"mean": runs.mean(), "sd": runs.std(ddof=1) if len(runs) > 1 else 0, "low": low, "high": high}
        p = _p_value(runs.mean() - _mean(observed[0])[column], draws - resampled[0][:, column]) if row else None
        return {**{name: round(float(value), 2) for name, value in figures.items()}, "p": p}

    return [{name: cell(row, NAMES.index(name)) for name in names} for row in range(len(systems))]
